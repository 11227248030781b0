"""How the answer for a model of a pilot moves over the pilot's own uncertainty about the strength of its predictors.

n is not monotone in the strength. Classes that nearly coincide leave little to lose, and far-apart ones are easy, so
the largest n may lie anywhere, and its peak can be narrow.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

LEVEL = 0.9
GRID = 7  # strengths, evenly spaced
REFINEMENTS = 3  # each halves the gaps on both sides of the worst strength so far


class PilotRange(NamedTuple):
    strengths: tuple[float, float]  # the confidence interval
    low: int
    high: int | None  # None if there is a strength at which no n was found
    worst: float  # the strength that needs the most


def over_interval(
    interval: tuple[float, float], own: dict[float, float], size_at: Callable[[float], float]
) -> PilotRange | None:
    """`own` has the answer at the pilot's strength. A size is infinite where there is none."""
    sizes = own | {float(strength): size_at(float(strength)) for strength in np.linspace(*interval, GRID)}
    for _ in range(REFINEMENTS):
        tried = sorted(sizes)
        place = max(range(len(tried)), key=lambda index: sizes[tried[index]])
        if math.isinf(sizes[tried[place]]):
            break
        for neighbour in tried[max(place - 1, 0) : place + 2]:
            halfway = (neighbour + tried[place]) / 2
            if halfway not in sizes:
                sizes[halfway] = size_at(halfway)
    worst = max(sizes, key=sizes.__getitem__)
    if math.isinf(min(sizes.values())):
        return None
    return PilotRange(
        interval, int(min(sizes.values())), None if math.isinf(sizes[worst]) else int(sizes[worst]), worst
    )
