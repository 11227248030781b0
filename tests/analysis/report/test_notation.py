"""A column has one notation and one scale, and its numbers read back as they were."""

import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from excessrisk_analysis.report import layout, notation

DIGITS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")


def power_in(text):
    found = re.search("×10([^)]+)", text)
    return int(found[1].translate(DIGITS)) if found else 0


def test_small_values_share_the_scale_in_the_title():
    column = layout.estimates("E", [(0.0008838, 0.0000019), (0.00017591, 0.00000019)])
    assert (column.title, column.cells) == ("E (×10⁻⁶)", ["883.8 ± 1.9", "175.91 ± 0.19"])


def test_ordinary_and_missing_values_are_not_scaled():
    column = layout.estimates("E", [(0.48394, 0.0012), (0.25, 0), (0, 0), (math.nan, math.nan), (math.inf, math.nan)])
    assert (column.title, column.cells) == ("E", ["0.4839 ± 0.0012", "0.2500", "0", "", "infinite"])


@given(st.lists(st.tuples(st.floats(-14, 9), st.floats(-5, 1), st.sampled_from([-1, 1])), min_size=1, max_size=5))
def test_any_column_reads_back(exponents):
    values = [(sign * 10**size, 10 ** (size + relative)) for size, relative, sign in exponents]
    column = layout.estimates("E", values)
    assert len({"×" in cell for cell in column.cells}) == 1
    for cell, (value, se) in zip(column.cells, values, strict=True):
        unit = 10.0 ** (power_in(column.title) + power_in(cell))
        shown_value, shown_se = map(float, re.match(r"\(?(\S+) ± ([\d.]+)", cell).groups())
        resolution = 1.01e-4 * abs(value)  # a value has at most five digits, and its error is rounded up to the last
        assert shown_value * unit == pytest.approx(value, abs=max(0.06 * se, resolution / 2))
        assert 0 < shown_se * unit == pytest.approx(se, abs=max(0.06 * se, resolution))


def test_settings_have_powers_of_ten_throughout_or_not_at_all():
    assert notation.settings([0.00001, 0.5, None]) == ["0.00001", "0.5", ""]
    assert notation.settings([1e-12, 0.5]) == ["1×10⁻¹²", "5×10⁻¹"]


def test_one_huge_mean_changes_the_notation_of_the_whole_table():
    style, last = notation.for_means([0.25, 0.5, 3e14], [0.1, 0.1, 9e15])
    assert [style.number(value, last) for value in (0.25, 3e14)] == ["2.50×10⁻¹", "3.00×10¹⁴"]
