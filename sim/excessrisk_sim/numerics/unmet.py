"""What a run did not meet, and how much its standard error must allow for that.

A sample that misses a long tail or a rare event has both a shifted mean and a small spread, so its usual standard
error is too small exactly when that matters. The constants here were fitted for the coverage of 95% intervals.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from excessrisk_sim.numerics.compiled import Floats

UNMET_EVENTS = 2  # allowed for at most; beyond that, the events that were met speak for the rest
LIGHT_TAIL = 0.2  # a tail index up to this needs no allowance
BOUNDED_TAIL = 0.4
HEAVIEST_TAIL = 0.6  # beyond this index no standard error is given
LARGEST_WIDENING = 3  # at that index
# The concentration of the variance (kurtosis over count) at which a tail has been explored, and at which it has not.
EXPLORED = 0.01
UNEXPLORED = 0.03
FEWEST_FOR_TAIL = 25
# For the other measures, whose index is taken from their distance from the median.
MEASURE_TAIL_SLOPE = 4  # of the factor on a standard error, against the index above LIGHT_TAIL
MAX_MEASURE_TAIL_INDEX = 1.0  # from here on, a Pareto distribution has no mean


class RareEvent(NamedTuple):
    """A kind of sample whose chance is known, with the mean excess risk and the mean controls that it gives."""

    name: str
    chance: float
    excess: float
    controls: dict[str, float]  # empty where `excess` is only a bound
    measures: dict[str, float] = {}  # noqa: RUF012  (never changed) the mean of each where it was defined


def rare_event_allowance(chances: Sequence[float], costs: Sequence[float], count: int) -> float:
    """For one event, its cost times its chance, or times 2/count if that is less.

    Events too rare to be met all shift the mean, and so add up. Those that are met add like noise, in squares.
    """
    expected = count * np.array(chances)
    if_unmet = expected @ np.array(costs)
    if_met = UNMET_EVENTS * math.hypot(*(np.sqrt(np.minimum(expected, 1)) * costs))
    return float(min(if_unmet, if_met)) / count


def tail_index(risks: Iterable[Floats], count: int, trivial_risk: float) -> float:
    """Hill's estimate of 1/α, where the largest risks fall off like a Pareto law of index α.

    It is taken from the risks and not their excess, so it is near 0 while errors add a little to the Bayes risk, and
    large where they multiply it, as they do when the classes are far apart. Risks that come near that of
    guessing have little room left to grow, so then the index is capped.
    """
    size = _get_tail_size(count)
    largest = np.empty(0)
    for chunk in risks:
        largest = np.sort(np.concatenate([largest, chunk]))[-size:]
    if count < FEWEST_FOR_TAIL or not largest[-1] > 0:
        return 0.0
    index = compute_hill_index(largest)
    return min(index, BOUNDED_TAIL) if largest[-1] >= trivial_risk / 2 else index


def tail_widening(index: float, concentration: float) -> float:
    """The factor on a standard error for a tail of this index; NaN if no factor would make it honest."""
    heaviness = (index * _get_unexplored_weight(concentration) - LIGHT_TAIL) / (HEAVIEST_TAIL - LIGHT_TAIL)
    if heaviness > 1:
        return math.nan
    return 1 / (1 - max(heaviness, 0) * (1 - 1 / LARGEST_WIDENING))


def compute_measure_widening(values: Floats, concentration: float, is_bounded: bool) -> float:
    """Return the factor on the standard error of a mean of `values` for their tail; NaN if none would be honest.

    The index is Hill's, of the distance from the median plus the interdecile range. It therefore depends on neither
    the origin nor the unit, and is below `LIGHT_TAIL` for a normal distribution.
    """
    if concentration <= EXPLORED or len(values) < FEWEST_FOR_TAIL:
        return 1.0
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9])
    distances = np.sort(np.abs(values - median)) + (high - low)
    # Where most values are tied, as for a count or an indicator, the others are not a Pareto tail.
    is_discrete = np.mean(np.isclose(values, median, rtol=1e-9, atol=0)) > 0.5
    index = 0.0 if is_discrete else compute_hill_index(distances[-_get_tail_size(len(values)) :])
    index *= _get_unexplored_weight(concentration)
    if index > MAX_MEASURE_TAIL_INDEX and not is_bounded:
        return math.nan
    return 1 + MEASURE_TAIL_SLOPE * max(min(index, MAX_MEASURE_TAIL_INDEX) - LIGHT_TAIL, 0)


def compute_hill_index(largest: Floats) -> float:
    """Return the mean log ratio of the largest values, in ascending order, to the first of them."""
    return float(np.log(largest[1:]).mean() - math.log(largest[0])) if largest[0] > 0 else math.inf


def _get_tail_size(count: int) -> int:
    return 1 + int(min(count / 5, 3 * math.sqrt(count)))


def _get_unexplored_weight(concentration: float) -> float:
    return min((concentration - EXPLORED) / (UNEXPLORED - EXPLORED), 1.0)
