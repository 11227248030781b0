"""The mean of a measure, or of a paired difference, where some values may be undefined or infinite."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from excessrisk_sim.measures.undefined import CAUSE_PREFIX, UndefinedCause
from excessrisk_sim.numerics import unmet
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import NEGLIGIBLE_ALLOWANCE, UNKNOWN, Columns, Estimate, Tally

MAX_TAIL_VALUES = 2**16


class Shift(NamedTuple):
    """A rare kind of sample: its chance, and how far its values lie from the mean."""

    chance: float
    offset: float


class Mean:
    """Running totals of values that are not NaN."""

    def __init__(self, is_bounded: bool = False) -> None:
        self.count = 0
        self._is_bounded = is_bounded
        self._first_values = np.empty(0)  # the finite ones, from which the tail is estimated
        self._finite = Tally()
        self._infinite: set[float] = set()

    def add(self, values: Floats) -> None:
        self.count += len(values)
        is_finite = np.isfinite(values)
        if not is_finite.all():
            self._infinite.update(np.unique(values[~is_finite]).tolist())
            values = values[is_finite]
        self._finite.add(values)
        if len(self._first_values) < MAX_TAIL_VALUES:
            self._first_values = np.concatenate([self._first_values, values])

    @property
    def value(self) -> float:
        """Infinite if any value is, and NaN if they are so in both directions."""
        return sum(self._infinite) if self._infinite else self._finite.estimate.value

    @property
    def sd(self) -> float:
        return math.nan if self._infinite else self._finite.estimate.se * math.sqrt(self.count)

    @property
    def tail_widening(self) -> float:
        """The factor on the standard error for the tail; NaN if that is too heavy for one."""
        if self._infinite:
            return 1.0
        return unmet.compute_measure_widening(self._first_values, self._finite.concentration, self._is_bounded)

    def estimate(self, shifts: Mapping[str, Shift]) -> Estimate:
        """The standard error allows for skewness, the tail and rare samples, as that of the excess risk does."""
        if not self.count:
            return UNKNOWN
        se = self.sd / math.sqrt(self.count)
        if math.isnan(se):
            return Estimate(self.value, math.nan)
        chances = [shift.chance for shift in shifts.values()]
        costs = [abs(shift.offset) for shift in shifts.values()]
        allowance = unmet.rare_event_allowance(chances, costs, self.count)
        if allowance <= NEGLIGIBLE_ALLOWANCE * se:
            allowance = 0.0
        if allowance or self._finite.concentration > unmet.EXPLORED:
            se *= self._finite.skew_widening(controlled=False) * self.tail_widening
        return Estimate(self.value, math.hypot(se, allowance))


def defined(values: Floats) -> Floats:
    undefined = np.isnan(values)
    return values[~undefined] if undefined.any() else values


def count_causes(chunk: Columns, column: str) -> Counter[UndefinedCause]:
    """Count the reasons why `column` is undefined in these replicates."""
    codes, counts = np.unique(defined(chunk.get(CAUSE_PREFIX + column, np.empty(0))), return_counts=True)
    return Counter({UndefinedCause(int(code)): int(count) for code, count in zip(codes, counts, strict=True)})
