"""Exact quantiles of more values than fit in memory.

The first values bracket each quantile. Only what falls in a bracket is kept, and the brackets narrow as values come.
"""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from excessrisk_sim.numerics.compiled import Floats

PILOT = 2**19  # values that are sorted in memory: 4 MB
MARGIN = 4.0  # over √count, in level: eight standard errors at the median, and more in the tails
WIDENING = 4  # of the margin, after a bracket has missed its quantile
FULL_BRACKET = 2  # times the values that its margin calls for; it is then narrowed

Chunks = Callable[[], Iterable[Floats]]


def quantiles(chunks: Chunks, levels: Sequence[float], margin: float = MARGIN) -> list[float]:
    """As `numpy.quantile`, but infinite values are welcome."""
    running = Quantiles(levels, margin)
    for chunk in chunks():
        running.add(chunk)
    return running.values(chunks)


class Quantiles:
    """Takes values in parts, so that one pass over the replicates can serve many columns. None may be NaN."""

    def __init__(self, levels: Sequence[float], margin: float = MARGIN) -> None:
        self._levels = levels
        self._margin = margin
        self._count = 0
        self._first: list[Floats] = []
        self._brackets: list[_Bracket] = []

    def add(self, values: Floats) -> None:
        self._count += len(values)
        if self._brackets:
            for bracket in self._brackets:
                bracket.add(values)
            return
        self._first.append(values)
        if self._count > PILOT:
            pilot = self._sorted_pilot()
            self._brackets = [_Bracket(pilot, level, self._margin) for level in self._levels]
            self._first = []

    def values(self, again: Chunks) -> list[float]:
        """`again` gives the same values once more. It is needed only if their order was far from random."""
        if not self._count:
            return [math.nan for _ in self._levels]
        ranks = [(self._count - 1) * level for level in self._levels]
        if not self._brackets:
            pilot = self._sorted_pilot()
            return [_interpolate(pilot[math.floor(rank)], pilot[math.ceil(rank)], rank) for rank in ranks]
        found = [bracket.quantile() for bracket in self._brackets]
        if np.isnan(found).any():
            return quantiles(again, self._levels, self._margin * WIDENING)
        return found

    def _sorted_pilot(self) -> Floats:
        pilot = np.concatenate(self._first)
        pilot.sort()
        return pilot


def _interpolate(low: float, high: float, rank: float) -> float:
    if math.isnan(low) or math.isnan(high):
        return math.nan
    if math.isinf(low):
        return float(low)
    return float(low + (high - low) * (rank % 1))


class _Bracket:
    """Values equal to either end are counted, not kept, since ties may be most of the data."""

    def __init__(self, pilot: Floats, level: float, margin: float) -> None:
        self._level = level
        self._margin = margin
        self._count = len(pilot)
        self._low = -math.inf
        self._high = math.inf
        self._below = 0
        self._at_low = 0
        self._at_high = 0
        self._inside: list[Floats] = []
        self._kept = 0
        self._narrow(pilot)

    @property
    def _reach(self) -> float:
        """The margin, in ranks."""
        return self._margin * math.sqrt(self._count)

    def add(self, values: Floats) -> None:
        reached = values >= self._low
        near = values[reached & (values <= self._high)]
        self._count += len(values)
        self._below += len(values) - int(np.count_nonzero(reached))
        self._take(near)
        if self._kept > FULL_BRACKET * 2 * self._reach:
            self._narrow(np.sort(np.concatenate(self._inside)))

    def _take(self, near: Floats) -> None:
        self._at_low += int(np.count_nonzero(near == self._low))
        if self._high > self._low:
            self._at_high += int(np.count_nonzero(near == self._high))
        inside = near[(near > self._low) & (near < self._high)]
        if len(inside):
            self._inside.append(inside)
            self._kept += len(inside)

    def _narrow(self, inside: Floats) -> None:
        """Move each end to the margin, where that lies among these sorted values, which are all that were kept."""
        place = self._level * self._count - self._below - self._at_low
        first = math.floor(place - self._reach)
        last = math.ceil(place + self._reach)
        if 0 <= first < len(inside) and inside[first] > self._low:
            self._low = float(inside[first])
            start = int(np.searchsorted(inside, self._low, side="left"))
            self._below += self._at_low + start
            self._at_low = 0
        else:
            start = 0
        if 0 <= last < len(inside) and inside[last] < self._high:
            self._high = float(inside[last])
            self._at_high = 0
        stop = int(np.searchsorted(inside, self._high, side="right"))
        self._inside = []
        self._kept = 0
        self._take(inside[start:stop])

    def quantile(self) -> float:
        """NaN if it lies outside the bracket."""
        rank = (self._count - 1) * self._level
        inside = np.sort(np.concatenate([np.empty(0), *self._inside]))
        values = np.r_[np.nan, self._low, inside, self._high, np.nan]
        counts = np.r_[self._below, self._at_low, np.ones(len(inside)), self._at_high]
        places = np.searchsorted(np.cumsum(counts), [math.floor(rank), math.ceil(rank)], side="right")
        low, high = values[places]
        return _interpolate(low, high, rank)
