"""Tests that every call of a user's `draw` samples the same distribution.

If `draw` also draws parameters, such as the class means, then the test rows of a replicate come from another
distribution than its training rows. Proportions of rows then vary between calls by more than sampling noise.
Clustered rows have such overdispersion too, but theirs decreases as the calls get larger.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from excessrisk_sim.numerics.batches import power_of_two
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.populations.python.population import FEWEST_AT_ONCE, MOST_AT_ONCE, Drawn
from excessrisk_sim.user_code.functions import retry_on_fault

SEED = 5
CALL_COUNT = 32
FALSE_ALARM_PROBABILITY = 1e-8
MIN_EXPECTED_COUNT = 10  # of rows in a call, for the chi-square approximation
SIZE_RATIO = 16  # of the two call sizes that distinguish clusters from parameters
MIN_VARIANCE_RATIO = 1 / 4  # of large calls to small: about 1 for parameters, and 1/SIZE_RATIO for clusters
MAX_TESTED_ENTRIES = 2**20  # of x in one call


def require_fixed_distribution(population: Drawn) -> None:
    """Raise `Fault` if the distribution differs between calls with the same params."""
    rng = np.random.default_rng(SEED)
    row_count = max(FEWEST_AT_ONCE, power_of_two(MAX_TESTED_ENTRIES / population.dim, MOST_AT_ONCE))
    with population.drawing():
        source = retry_on_fault(lambda: population.draw_parameters(rng))
        quartiles = np.quantile(retry_on_fault(lambda: source.sample(rng, row_count)).x, [0.25, 0.5, 0.75], axis=0)

        def draw_proportions(size: int, call_count: int) -> Floats:
            return np.array([_draw_proportions(source, rng, size, quartiles) for _ in range(call_count)])

        is_overdispersed = _find_overdispersion(draw_proportions(row_count, CALL_COUNT), row_count)
        if not is_overdispersed.any():
            return
        if row_count >= SIZE_RATIO * FEWEST_AT_ONCE:
            large, small = (
                _compute_half_covariance(draw_proportions(size, 2 * CALL_COUNT))[is_overdispersed].sum()
                for size in (row_count, row_count // SIZE_RATIO)
            )
            if large < MIN_VARIANCE_RATIO * small:
                return
    raise population.target.fault(
        "draws from a distribution that changes between calls, so a rule would be tested on another distribution "
        "than it was trained on. Draw random parameters, such as class means, in a `setup` function"
    )


def _draw_proportions(source: Drawn, rng: np.random.Generator, row_count: int, quartiles: Floats) -> Floats:
    """Return the mean of z = 1[label]·(1[condition] − ½) in two random halves of one call.

    The shape is (2, classes, conditions). The first condition always holds, and the others are on the location, the
    spread and the correlation of the features. Subtracting ½ keeps the class sizes from adding noise to all of them.
    """
    x, y = retry_on_fault(lambda: source.sample(rng, row_count))
    lower, median, upper = quartiles
    is_high = x > median
    conditions = np.hstack(
        [np.ones((row_count, 1), bool), is_high, (x > lower) & (x <= upper), is_high[:, 1:] == is_high[:, :-1]]
    )
    groups = rng.permutation(row_count) % 2 * source.class_count + y
    is_member = groups == np.arange(2 * source.class_count)[:, None]
    sums = is_member.astype(np.float32) @ (conditions.astype(np.float32) - 0.5)
    return np.asarray(sums.reshape(2, source.class_count, -1) / (row_count / 2), float)


def _compute_half_products(proportions: Floats) -> Floats:
    centred = proportions - proportions.mean(axis=0)
    return np.asarray(centred[:, 0] * centred[:, 1])


def _compute_half_covariance(proportions: Floats) -> Floats:
    """Return the variance of each expected value between calls, without the sampling noise."""
    return np.asarray(_compute_half_products(proportions).mean(axis=0))


def _find_overdispersion(proportions: Floats, row_count: int) -> NDArray[np.bool_]:
    """Return a mask of the means that vary too much. `proportions` has shape (calls, 2, classes, conditions)."""
    by_call = proportions.mean(axis=1)
    mean = by_call.mean(axis=0)
    variances = mean[:, :1] / 2 - mean**2  # E z² = P(label)/4
    rarer_side = mean[:, :1] - np.abs(mean)
    rarer_side[:, 0] = np.minimum(2 * mean[:, 0], 1 - 2 * mean[:, 0])
    is_testable = row_count * rarer_side >= MIN_EXPECTED_COUNT
    dof = len(by_call) - 1
    # χ² = Σ (z̄ − its mean)²/(Var z/m), for calls of m rows
    chi_squares = dof * by_call.var(axis=0, ddof=1) * row_count / np.where(is_testable, variances, np.inf)
    is_overdispersed = chi_squares > special.chdtri(dof, FALSE_ALARM_PROBABILITY / mean.size)
    # Many features may each vary too little for that test. The halves of a call still covary in sum.
    totals = _compute_half_products(proportions).sum(axis=(1, 2))
    critical_value = -special.stdtrit(dof, FALSE_ALARM_PROBABILITY)
    if totals.mean() > critical_value * totals.std(ddof=1) / np.sqrt(len(totals)):
        return np.ones(mean.shape, bool)
    return np.asarray(is_overdispersed)
