"""What a plan must reach: bounds on one measure, for its mean or with an assurance."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from excessrisk_analysis.wording import setting
from excessrisk_sim.errors import InputError
from excessrisk_sim.measures.excess_risk import EXCESS
from excessrisk_sim.numerics.compiled import Floats

SMALLEST_EXCESS = 1e-100
LEAST_ASSURANCE = 0.0001


@dataclass(frozen=True)
class Target:
    measure: str  # its name, or EXCESS
    at_least: float = -math.inf
    at_most: float = math.inf
    assurance: float | None = None
    above_floor: bool = False  # `at_most` is counted from the floor

    @classmethod
    def of(cls, excess: Any, above_floor: Any, measure: Any, at_least: Any, at_most: Any, assurance: Any) -> Target:
        """From the arguments of `plan`."""
        if sum(value is not None for value in (excess, above_floor, measure)) != 1:
            raise InputError("give one target: --excess, --above-floor, or --measure with --at-least or --at-most")
        if assurance is not None and not (
            _is_number(assurance) and LEAST_ASSURANCE <= assurance <= 1 - LEAST_ASSURANCE
        ):
            raise InputError(f"assurance must be a probability from 0.0001 to 0.9999, such as 0.8 (found {assurance})")
        if measure is not None:
            return cls(str(measure), *_bounds(at_least, at_most), assurance)
        if at_least is not None or at_most is not None:
            raise InputError("--at-least and --at-most are bounds for a --measure")
        name = "excess" if above_floor is None else "above_floor"
        most = excess if above_floor is None else above_floor
        if not (_is_number(most) and most >= SMALLEST_EXCESS):
            raise InputError(f"{name} must be a number above 0 (found {most})")
        return cls(EXCESS, at_most=float(most), assurance=assurance, above_floor=above_floor is not None)

    def distance(self, values: Any) -> Floats:
        """How far outside the bounds each value lies: negative within them, and infinite if it is undefined."""
        with np.errstate(invalid="ignore"):  # an infinite value less the bound that is missing
            distances = np.fmax(self.at_least - np.asarray(values), np.asarray(values) - self.at_most)
        return np.where(np.isnan(distances), np.inf, distances)

    @property
    def bounds(self) -> list[float]:
        return [bound for bound in (self.at_least, self.at_most) if math.isfinite(bound)]

    def bounds_in_words(self) -> str:
        if len(self.bounds) == 2:
            return f"between {setting(self.at_least)} and {setting(self.at_most)}"
        if math.isfinite(self.at_least):
            return f"at least {setting(self.at_least)}"
        return f"at most {setting(self.at_most)}" + (" above its floor" if self.above_floor else "")

    def in_words(self, title: str) -> str:
        """Completes "The target is"."""
        if self.assurance is None:
            return f"that the {title} is {self.bounds_in_words()} on average"
        return f"that the {title} is {self.bounds_in_words()} with a probability of {setting(100.0 * self.assurance)}%"


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def _bounds(at_least: Any, at_most: Any) -> tuple[float, float]:
    if at_least is None and at_most is None:
        raise InputError("a measure needs a bound: give --at-least, --at-most or both")
    for name, bound in ("at_least", at_least), ("at_most", at_most):
        if bound is not None and not _is_number(bound):
            raise InputError(f"{name} must be a finite number (found {bound})")
    low = -math.inf if at_least is None else float(at_least)
    high = math.inf if at_most is None else float(at_most)
    if low >= high:
        raise InputError(f"at_least must be below at_most (found {at_least} and {at_most})")
    return low, high
