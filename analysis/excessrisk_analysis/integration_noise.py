"""Separates the noise of the test points from the spread between fits.

A value that is integrated over points is the fit's true value plus noise. The noise is part of a mean's standard
error, but must not appear in a standard deviation or a quantile.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from excessrisk_sim.measures.excess_risk import EXCESS, HALF_DIFFERENCE_PREFIX, NOISE
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import Columns
from excessrisk_sim.study.settings import MAX_POINTS

# Ratios of the noise variance to the variance between fits.
NEGLIGIBLE_RATIO = 0.1  # quantiles spread by under 5%, and are left as they are
MAX_CORRECTED_RATIO = 0.25  # up to this they are rescaled; beyond it the noise also changes their shape

MAX_VARIANCE_ERROR = 0.2  # relative standard error that the noise may give a reported variance
MAX_UNBOUNDED_PROPORTION = 0.1  # of replicates in which half of the points give no value
PILOT_DEGREES_OF_FREEDOM = 8  # replicates share a pilot's rows, so their noise is worth few independent values
INTERDECILE_SDS = 2 * float(special.ndtri(0.9))  # of a normal distribution


class Noise(NamedTuple):
    ratio: float = 0.0  # to the variance between fits, among all replicates or the central 80%, whichever is larger
    bounded_ratio: float = 0.0  # the same, but with that variance taken as no smaller than its standard error
    variance: float = 0.0
    net_variance_se: float = 0.0  # the error that the noise gives the variance between fits

    @property
    def hides_quantiles(self) -> bool:
        return self.ratio > MAX_CORRECTED_RATIO

    def compute_sd(self, observed_variance: float) -> float:
        """Return the standard deviation between fits; NaN if the noise leaves it undetermined."""
        net_variance = observed_variance - self.variance
        if self.hides_quantiles and not self.net_variance_se < MAX_VARIANCE_ERROR * net_variance:
            return math.nan
        return math.sqrt(max(net_variance, 0))

    def correct_quantiles(self, quantiles: dict[float, float]) -> dict[float, float]:
        """Return quantiles by level without the noise, or only the median where that is not possible."""
        if self.hides_quantiles:
            return {level: value if level == 0.5 else math.nan for level, value in quantiles.items()}
        if self.ratio <= NEGLIGIBLE_RATIO:
            return quantiles
        centre = get_centre(quantiles[0.1], quantiles[0.5], quantiles[0.9])
        return {level: remove_noise(value, centre, self.ratio) for level, value in quantiles.items()}

    def get_required_points(self, points: int) -> float:
        """Return the number of points at which the noise would be negligible, given the number that was used."""
        if not (points and math.isfinite(self.bounded_ratio)):
            return math.nan
        return float(2 ** math.ceil(math.log2(points * max(self.bounded_ratio / NEGLIGIBLE_RATIO, 2))))


def get_centre(q10: float, q50: float, q90: float) -> float:
    """Return a robust estimate of the mean."""
    return (q10 + 2 * q50 + q90) / 4 if math.isfinite(q90 - q10) else q50


def remove_noise(values: Any, centre: float, ratio: float) -> Any:
    """Shrink values towards their centre, so that their variance is that between fits."""
    return centre + (values - centre) / math.sqrt(1 + ratio)


def estimate_noise(
    chunk: Columns, column: str, variance: float, deciles: tuple[float, float], count: int, is_pilot: bool
) -> Noise:
    """Estimate the noise in `column` from a cell's first chunk of replicates.

    `variance` and `deciles`, at 0.1 and 0.9, are those of the `count` stored values. `is_pilot` says that the test
    points are the rows that a pilot has left.
    """
    variances = _get_noise_variances(chunk, column, is_pilot)
    if variances is None:
        return Noise()
    is_known = np.isfinite(chunk[column]) & ~np.isnan(variances)
    values = chunk[column][is_known]
    variances = variances[is_known]
    is_bounded = np.isfinite(variances)
    if not variances.any():
        return Noise()
    if is_bounded.mean() < 1 - MAX_UNBOUNDED_PROPORTION:
        return Noise(math.inf, math.inf, math.inf, math.inf)

    if not math.isfinite(variance):  # some values are infinite, and the noise can only move the others
        variance = float(values.var())

    # Outlying fits can make up most of the variance, while the noise makes up most of the spread of the others.
    low, high = deciles
    is_central = is_bounded & (values >= low) & (values <= high)
    noise_count = min(int(is_bounded.sum()), PILOT_DEGREES_OF_FREEDOM if is_pilot else count)
    overall = _compare_variances(float(variances[is_bounded].mean()), variance, noise_count, count)
    if not (is_central.any() and math.isfinite(high - low)):
        return overall
    central_variance = ((high - low) / INTERDECILE_SDS) ** 2
    central = _compare_variances(float(variances[is_central].mean()), central_variance, noise_count, count)
    return overall._replace(
        ratio=float(np.fmax(overall.ratio, central.ratio)),
        bounded_ratio=float(np.fmax(overall.bounded_ratio, central.bounded_ratio)),
    )


def _get_noise_variances(chunk: Columns, column: str, is_pilot: bool) -> Floats | None:
    """Return an unbiased estimate for each replicate, or NaN where it has none."""
    if HALF_DIFFERENCE_PREFIX + column not in chunk:
        return chunk.get(NOISE) if column == EXCESS else None
    differences: Floats = chunk[HALF_DIFFERENCE_PREFIX + column]
    is_finite = np.isfinite(differences)
    if is_pilot and is_finite.any():  # what the two halves of the pilot differ by is the same in every replicate
        differences = differences - differences[is_finite].mean()
    return differences**2


def _compare_variances(noise: float, observed: float, noise_count: int, count: int) -> Noise:
    if not noise:
        return Noise()
    net = observed - noise
    # Var(s²) = 2·σ⁴/count for normal values; the part that the fits alone would have is left out.
    se = math.sqrt(2 * (max(observed, noise) ** 2 - max(net, 0) ** 2) / count + 2 * noise**2 / noise_count)
    return Noise(math.inf if net <= 0 else noise / net, noise / max(net, se / 2), noise, se)


def format_noise_note(required_points: float, is_pilot: bool) -> str:
    """Say why quantiles are empty, and what would give them."""
    if is_pilot:
        return "Too few of the pilot's rows are left to tell the spread between fits from test-set noise."
    cause = "Test-set noise hides the spread between fits, so its quantiles are not given"
    if math.isnan(required_points):
        return f"{cause}; they need a larger value of `points`."
    if required_points > MAX_POINTS:
        return f"{cause}; they need more than the maximum of `points: {MAX_POINTS}`, or a posterior."
    return f"{cause}; `points: {required_points:.0f}` should give them."
