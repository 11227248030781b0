"""What the target's measure tends to with unlimited data, which decides whether any n can meet it."""

import math
from typing import NamedTuple

from excessrisk_analysis.planning.curve import FEWEST, Curve, NoAnswer, falling_from
from excessrisk_analysis.planning.target import Target
from excessrisk_sim.errors import NoTheory
from excessrisk_sim.estimators.fixed import FixedOptions
from excessrisk_sim.numerics.montecarlo import UNKNOWN, Estimate
from excessrisk_sim.run.experiment import Experiment
from excessrisk_sim.theory.capabilities import HasLimit
from excessrisk_sim.theory.prediction import VANISHING_SCORE

CLEARLY = 3  # standard errors
POINTS_OF_N = 10_000  # a limit that has no formula is integrated over as many points as a sample of this size would be
FAR_OUT = 500  # times the size from which a curve only improves
SIZE_RATIO = 4  # of the sizes from which an unknown floor is extrapolated
FLOOR_SECONDS = 1.0  # roughly, at each of them


class Floor(NamedTuple):
    value: Estimate
    n: int | None = None  # the largest size from which it was extrapolated, if theory does not know it


def limit_of(curve: Curve) -> Estimate:
    """UNKNOWN if the estimator's limit rule is."""
    experiment = curve.experiment
    quantity = curve.quantity
    floor = experiment.theory.prediction.floor
    if quantity.follows_excess and not math.isnan(floor):
        return Estimate(floor + quantity.offset, experiment.theory.prediction.unshared_se)
    try:
        limit = experiment.estimator.limit if isinstance(experiment.estimator, HasLimit) else None
    except NoTheory:
        limit = None
    if limit is None or limit.largest().max() < VANISHING_SCORE:
        return UNKNOWN
    options = FixedOptions.of(experiment.problem.population.coordinates.to_user(limit))
    family = curve.settings.family
    estimator = family.estimators["fixed"](options, experiment.problem, experiment.design)
    fixed = Experiment(estimator, experiment.panel, experiment.seed, family.theory)
    at_limit = Curve(fixed, curve.settings, quantity, curve.workshop)
    mean = at_limit.draws(max(min(POINTS_OF_N, curve.largest), 1), FEWEST).mean
    return Estimate(mean.value, math.hypot(mean.se, quantity.shared_error))


def floor_of(curve: Curve, limit: Estimate) -> Floor:
    """Return the limit if it is known, and otherwise extrapolate the mean in 1/n from three large sizes."""
    if not math.isnan(limit.value):
        return Floor(limit)
    n = max(min(FAR_OUT * falling_from(curve.experiment), curve.largest), curve.smallest)
    sizes = [max(n // SIZE_RATIO**step, curve.smallest) for step in range(3)]
    if len(set(sizes)) < len(sizes):
        raise NoAnswer(f"The floor is unknown, and sizes up to {n:,} are too few to extrapolate it.")
    means = [curve.draws(size, curve.affordable(size, FLOOR_SECONDS)).mean for size in sizes]
    if not all(math.isfinite(mean.value) for mean in means):
        raise NoAnswer(f"The floor is unknown, and the fits at n = {sizes[-1]:,} to {n:,} give no mean for it.")
    floor = _extrapolate(sizes[:2], means[:2])
    coarser = _extrapolate(sizes[1:], means[1:])
    # If the mean falls like 1/√n instead, `floor` is too high by its difference from `coarser`.
    rate_error = max(abs(coarser.value - floor.value) - math.hypot(floor.se, coarser.se), 0)
    return Floor(Estimate(floor.value, math.hypot(floor.se, rate_error)), n)


def _extrapolate(sizes: list[int], means: list[Estimate]) -> Estimate:
    """Return the intercept of the line in 1/n through two means. The larger size comes first."""
    # floor = m₀ − (m₁ − m₀)·n₁/(n₀ − n₁)
    slope = sizes[1] / (sizes[0] - sizes[1])
    value = means[0].value - slope * (means[1].value - means[0].value)
    return Estimate(value, math.hypot((1 + slope) * means[0].se, slope * means[1].se))


def require_reachable(curve: Curve, target: Target, limit: Estimate) -> None:
    """Otherwise say what can be reached."""
    quantity = curve.quantity
    title = quantity.title
    # The risk comes down to its limit, and so never reaches a bound that equals it.
    is_at_bound = quantity.follows_excess and limit.value == target.at_most
    if is_at_bound or (math.isfinite(limit.value) and target.distance(limit.value) > CLEARLY * limit.se):
        side = "below" if limit.value < target.at_least else "above"
        tends_to = f"the {title} tends to {limit.value:.4g}"
        advice = f"Only a bound {side} that can be met."
        if quantity.follows_excess and limit.value > quantity.best.value and side == "above":
            tends_to = f"the {title} tends to a floor of {limit.value:.4g}"
            advice += " --above-floor plans for a distance from it."
        raise NoAnswer(f"The target is unreachable, and cannot be met: with unlimited data, {tends_to}. {advice}")
    best = quantity.best
    if quantity.kind is None or not (quantity.kind.best_is_a_bound or quantity.follows_excess):
        return
    is_lower_better = quantity.kind.better == "lower"
    beyond = best.value - target.at_most if is_lower_better else target.at_least - best.value
    if beyond >= CLEARLY * best.se:
        raise NoAnswer(
            f"The target is unreachable, and cannot be met by any rule: the best possible {title} is "
            f"{best.value:.4g}. Only a bound {'above' if is_lower_better else 'below'} that can be met."
        )
