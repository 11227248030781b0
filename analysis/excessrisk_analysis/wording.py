"""Numbers, names and lists as people read them."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from excessrisk_sim.paths import get_display_name

SETTING_DIGITS = 6  # of a value from the study file, which should read as it was typed
ERROR_DIGITS = 2  # of a standard error or a standard deviation
MOST_DECIMALS = 7  # with more, or with a value of LARGEST_PLAIN, a power of ten is easier to read
LARGEST_PLAIN = 1e7
SMALLEST_PLAIN = 0.01  # from here on a value has no power of ten, however small its error
MAX_DIGITS = 5  # of a value with a standard error; a smaller error is rounded up to one unit of the last digit
STEM_CHARACTERS = 60  # of a name that goes into that of a file
MOST_SIZES_LISTED = 3  # more are given as a range


def figure(value: Any, digits: int = 4) -> str:
    """A value as text; empty if it is missing."""
    if value is None or value is pd.NA:
        return ""
    if not isinstance(value, float):
        return str(value)
    return "" if math.isnan(value) else f"{value:.{digits}g}"


def setting(value: Any) -> str:
    """A number or a word from the study file; empty if the case has no such key."""
    if isinstance(value, float) and 10.0**-MOST_DECIMALS <= abs(value) < LARGEST_PLAIN:
        return np.format_float_positional(value, SETTING_DIGITS, fractional=False, trim="-")
    return get_display_name(figure(value, SETTING_DIGITS))


def last_place(value: float, digits: int) -> int:
    """The power of ten of the last digit, when the value is rounded to so many."""
    return int(f"{value:.{digits - 1}e}".partition("e")[2]) - digits + 1


def round_error(value: float, se: float) -> tuple[float, int]:
    """Return the standard error to print, and the power of ten of the last digit of it and of the value."""
    last = last_place(se, ERROR_DIGITS)
    if value:
        last = max(last, last_place(value, MAX_DIGITS))
    return max(se, 10.0**last), last


def with_error(value: float, se: float) -> str:
    """The standard error to two digits, and the value to the same place."""
    if not 0 < se < math.inf:
        return figure(value)
    se, last = round_error(value, se)
    decimals = -last
    if (decimals <= MOST_DECIMALS or abs(value) >= SMALLEST_PLAIN) and abs(value) < LARGEST_PLAIN:
        return f"{fixed(value, decimals)} ± {fixed(se, decimals)}"
    power = math.floor(math.log10(max(abs(value), se)))
    unit = 10.0**power
    return f"({with_error(value / unit, se / unit)})e{power}"


def fixed(value: float, decimals: int) -> str:
    """Negative `decimals` round to tens, hundreds and so on."""
    rounded = round(float(value), decimals) + 0.0  # the sum turns −0 into 0
    return f"{rounded:.{max(decimals, 0)}f}"


def rounded(value: float, digits: int = 3) -> str:
    """For a sentence: so many digits, with the zeros among them."""
    if math.isinf(value):
        return "infinite"
    decimals = -last_place(value, digits)
    if value == 0 or decimals > MOST_DECIMALS or abs(value) >= LARGEST_PLAIN:
        return f"{value:.{digits}g}"
    return fixed(value, decimals)


def in_range(values: list[float]) -> str:
    ends = dict.fromkeys([rounded(min(values)), rounded(max(values))])
    return " to ".join(ends)


def short_path(path: str) -> str:
    return re.sub(r"^(population|estimators|training(?=\.label_noise))\.", "", path)


def listing(items: Iterable[Any], conjunction: str = "and") -> str:
    *others, final = map(str, items)
    return f"{', '.join(others)} {conjunction} {final}" if others else final


def sizes_in_words(sizes: list[int]) -> str:
    if len(sizes) > MOST_SIZES_LISTED:
        return f"{sizes[0]:,} to {sizes[-1]:,}"
    return listing(f"{n:,}" for n in sizes)


def file_stems(names: Iterable[str]) -> list[str]:
    """Safe on every file system and in LaTeX, and distinct even where capitals are not."""
    stems: list[str] = []
    for number, name in enumerate(names):
        stem = re.sub(r"[^a-z0-9]+", "_", name.lower())[:STEM_CHARACTERS].strip("_")
        while not stem or stem in stems:
            stem += f"_{number}"
        stems.append(stem)
    return stems


def spaced_words(name: str) -> str:
    """With a space wherever a name such as DecisionTreeClassifier or naive_bayes may be broken."""
    return re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=_)(?=[A-Za-z])", " ", name)
