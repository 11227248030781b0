"""What must be said beside an answer, lest it mislead."""

import math
from collections.abc import Iterator

from excessrisk_analysis import fallbacks
from excessrisk_analysis.planning.limits import Floor
from excessrisk_analysis.planning.pilot_range import PilotRange
from excessrisk_analysis.planning.quantity import Quantity
from excessrisk_analysis.planning.search import PRECISION, Answer, Search
from excessrisk_analysis.planning.target import Target
from excessrisk_analysis.wording import setting, with_error
from excessrisk_sim.measures.calibration import CalibrationSlope

LIKE_A_PERCENTAGE = 0.1  # a bound on the risk from here up, if it asks for nothing
FAR = 1.25  # the ratio of the larger of two sizes to the smaller
FEW = 3  # observations; a smaller difference is never far
NOTABLY_UNDEFINED = 0.01
ROUGH = 3 * PRECISION


def without_data(quantity: Quantity) -> str:
    return (
        "The target is met with no data: from the prevalence and the costs alone, without any data, "
        f"the {quantity.title} is {quantity.trivial:.3g}. So this n does not make a model worth building; choose a "
        "stricter target or another measure."
    )


def on_percentages(quantity: Quantity, asked: Target, needs_no_data: bool) -> Iterator[str]:
    if quantity.kind is None or not quantity.kind.is_proportion:
        return
    for bound in asked.bounds:
        is_suspect = needs_no_data and bound >= LIKE_A_PERCENTAGE if quantity.follows_excess else bound > 1
        if is_suspect:
            yield f"{setting(bound)} looks like a percentage; for {setting(bound)}%, give {setting(bound / 100)}."


def on_answer(search: Search, answer: Answer, floor: Floor | None) -> Iterator[str]:
    target = search.target
    quantity = search.curve.quantity
    if search.lacks_error:
        yield f"The tail of the {quantity.title} is too heavy for an honest interval, and n may be too low."
    elif answer.relative_error > ROUGH:
        yield f"The Monte Carlo error of n is about {answer.relative_error:.0%}; a more precise search would be slow."
    if answer.high == search.curve.smallest:
        yield "The target is met at every n."
    point = search.near(answer.n)
    shares = fallbacks.Shares(fallback_draws=point.fallback_draws, fallback_share=math.nan)
    if fallbacks.notable(shares):
        yield f"At that n: {fallbacks.remark(shares)}."
    treatment = "the mean leaves out" if target.assurance is None else "count as misses"
    if point.failure_rate:
        failure_rate = fallbacks.format_percent(point.failure_rate)
        yield f"At that n, {failure_rate} of the fits failed, which {treatment} ({point.error})."
    undefined = point.undefined - point.failure_rate
    if undefined >= NOTABLY_UNDEFINED:
        yield f"The {quantity.title} is undefined in {undefined:.0%} of the draws, which {treatment}."
    if quantity.kind is CalibrationSlope and target.assurance is None:
        yield "A few fits can rule the mean slope; an assurance of 0.5 plans for the median."
    if floor and floor.n:
        estimate = with_error(*floor.value)
        yield f"The floor is unknown. It was extrapolated from sizes up to {floor.n:,} as {estimate}."


def on_theory(n_theory: int | None, answer: Answer) -> Iterator[str]:
    if n_theory is None or abs(n_theory - answer.n) < FEW:
        return
    if n_theory * FAR < answer.low or n_theory > FAR * answer.high:
        yield (
            f"The theory's n of {n_theory:,} is far from the simulated {answer.n:,}, since it holds only in large "
            "samples. Use the simulated one."
        )


def on_pilot(found: PilotRange, worst_auc: float) -> Iterator[str]:
    if found.high is None:
        yield f"The pilot also allows a best AUC of {worst_auc:.3f}, at which no n was found to meet the target."
