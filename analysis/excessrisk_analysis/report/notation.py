"""The numbers of a column, written in one notation and on one scale."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from excessrisk_analysis.wording import ERROR_DIGITS, SETTING_DIGITS, fixed, last_place, round_error, setting

EXACT_DIGITS = 4  # of a value without a standard error
MEAN_DIGITS = 3  # at least, of the typical value in a table of means
MOST_MEAN_DIGITS = 6
UNSCALED_DIGITS = 8  # a column that needs no more is not scaled
MOST_DIGITS = 11  # a column that needs more on any scale gives each number its own power of ten
POWER_STEP = 3
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Places(NamedTuple):
    """The powers of ten of the first and the last digit to be written."""

    first: int
    last: int

    def digits(self, power: int) -> int:
        """How many are written in units of 10^power, with the zeros that lead up to the decimal point."""
        return max(self.first - power, 0) + 1 + max(power - self.last, 0)


@dataclass(frozen=True)
class Notation:
    power: int = 0  # the column is in units of 10^power
    scientific: bool = False

    @classmethod
    def for_all(cls, numbers: Sequence[Places]) -> Notation:
        def width(power: int) -> int:
            return max((places.digits(power) for places in numbers), default=0)

        if width(0) <= UNSCALED_DIGITS:
            return cls()
        largest = max(places.first for places in numbers)
        power = POWER_STEP * (largest // POWER_STEP)
        if width(power) > MOST_DIGITS:
            return cls(scientific=True)
        return cls(power)

    def title(self, title: str) -> str:
        return f"{title} ({_times_ten_to(self.power)})" if self.power else title

    def number(self, value: float, last: int) -> str:
        """Down to the place of 10^last."""
        if not math.isfinite(value):
            return _not_finite(value)
        if self.scientific:
            return _scientific(value, MEAN_DIGITS)
        return fixed(value / 10.0**self.power, self.power - last)

    def estimate(self, value: float, se: float) -> str:
        if not math.isfinite(value):
            return _not_finite(value)
        if not _has_error(se):
            if value == 0:
                return "0"
            if self.scientific:
                return _scientific(value, EXACT_DIGITS)
            return self.number(value, last_place(value, EXACT_DIGITS))
        places = _places(value, se)
        shown = Notation(places.first) if self.scientific else self
        text = f"{shown.number(value, places.last)} ± {shown.number(round_error(value, se)[0], places.last)}"
        return f"({text}){_times_ten_to(places.first)}" if self.scientific else text


def for_estimates(estimates: Sequence[tuple[float, float]]) -> Notation:
    """For values with their standard errors, each rounded to its own."""
    known = [(value, se) for value, se in estimates if math.isfinite(value) and (value or _has_error(se))]
    return Notation.for_all([_places(value, se) for value, se in known])


def for_means(centres: Sequence[float], spreads: Sequence[float]) -> tuple[Notation, int]:
    """For a table whose numbers all end at one place, and that place."""
    sizes = [abs(value) for value in centres if math.isfinite(value) and value]
    widths = [abs(value) for value in spreads if math.isfinite(value) and value]
    typical = max(statistics.median(sizes or [0.0]), statistics.median(widths or [0.0])) or 1.0
    last = last_place(typical, MEAN_DIGITS)
    if widths:  # the typical spread has two digits, and even the smallest has one
        last = min(last, last_place(statistics.median(widths), ERROR_DIGITS), last_place(min(widths), 1))
    last = max(last, last_place(typical, MOST_MEAN_DIGITS))
    first = last_place(max([typical, *sizes, *widths]), 1)
    return Notation.for_all([Places(first, last)]), last


def settings(values: Sequence[Any]) -> list[str]:
    """Values from the study file, with powers of ten for all the numbers or for none."""
    texts = [setting(value) for value in values]
    if not any(isinstance(value, float) and "e" in text for value, text in zip(values, texts, strict=True)):
        return texts
    return [_shortest_scientific(value) if isinstance(value, float) else setting(value) for value in values]


def _has_error(se: float) -> bool:
    return 0 < se < math.inf


def _places(value: float, se: float) -> Places:
    if not _has_error(se):
        return Places(last_place(value, 1), last_place(value, EXACT_DIGITS))
    first = math.floor(math.log10(max(abs(value), se)))
    return Places(first, round_error(value, se)[1])


def _not_finite(value: float) -> str:
    if math.isnan(value):
        return ""
    return "infinite" if value > 0 else "−infinite"


def _times_ten_to(power: int) -> str:
    return f"×10{str(power).translate(_SUPERSCRIPTS)}"


def _scientific(value: float, digits: int) -> str:
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    return mantissa + _times_ten_to(int(power)) if value else "0"


def _shortest_scientific(value: float) -> str:
    mantissa, power = f"{value:.{SETTING_DIGITS - 1}e}".split("e")
    return f"{float(mantissa):g}{_times_ten_to(int(power))}" if value else "0"
