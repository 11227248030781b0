"""The risk and the other measures, as their figures need them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from excessrisk_analysis.columns import RISK
from excessrisk_analysis.integration_noise import MAX_CORRECTED_RATIO
from excessrisk_analysis.records import MeasureRow, SummaryRow
from excessrisk_analysis.report.figures.omissions import naming
from excessrisk_analysis.report.ranking import is_shown_by_median
from excessrisk_analysis.results import Results
from excessrisk_analysis.wording import file_stems

MEAN_REACH = 1  # how far a mean may lie outside all the quantiles, in units of their range, and still set the axis
WIDE_RANGE = 30  # positive values that differ by a larger factor get a logarithmic axis
BAYES_LINE: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 0.9}
PARTLY_UNDEFINED = "undefined in some replicates"


class Value(NamedTuple):
    """A measure in one cell."""

    row: MeasureRow
    cell: SummaryRow

    @property
    def is_drawn(self) -> bool:
        return self.row.defined > 0 and not math.isnan(self.row.q50)

    @property
    def is_partial(self) -> bool:
        return self.row.defined < self.row.replicates


@dataclass(frozen=True)
class Measured:
    name: str
    stem: str  # of its figures' file names
    title: str
    has_mean: bool  # where it may have none, its median stands alone
    values: dict[int, dict[str, list[Value]]]  # by case and estimator, in order of n

    @property
    def best_label(self) -> str:
        return "Bayes risk" if self.name == RISK else "Bayes rule"

    def cases(self) -> list[int]:
        """Those that have something to draw."""
        return [case for case in self.values if any(value.is_drawn for value in self.in_case(case))]

    def in_case(self, case: int) -> list[Value]:
        return [value for curve in self.values[case].values() for value in curve]

    def sizes(self, case: int) -> list[int]:
        return sorted({value.row.n for value in self.in_case(case) if value.is_drawn})

    def best(self, case: int) -> float:
        """The Bayes rule's value; NaN if it has no finite one."""
        return next((value.row.best for value in self.in_case(case) if math.isfinite(value.row.best)), math.nan)


def all_measured(results: Results) -> list[Measured]:
    """The risk comes first."""
    by_name: dict[str, dict[int, dict[str, list[Value]]]] = {}
    for curve in results.curves:
        cells = {cell.n: cell for cell in curve.cells}
        for name, rows in curve.measures.items():
            in_case = by_name.setdefault(name, {}).setdefault(curve.case, {})
            in_case[curve.estimator] = [Value(row, cells[row.n]) for row in rows]

    found = []
    for (name, values), stem in zip(by_name.items(), file_stems(by_name), strict=True):
        kind = results.kind_of(name)
        title = kind.title if name == kind.key else name
        rows = [value.row for curves in values.values() for curve in curves.values() for value in curve]
        found.append(Measured(name, stem, title, not is_shown_by_median(kind.key, rows), values))
    return found


def infinity_remark(values: Iterable[Value]) -> str:
    rows = [value.row for value in values]
    infinite = [row.estimator for row in rows if math.isinf(row.mean) and not row.heavy_tailed]
    return naming("Some or all of the values are infinite for {}.", infinite)


def integration_remark(values: Iterable[Value]) -> str:
    noisy = [value.row.estimator for value in values if value.row.integration_noise > MAX_CORRECTED_RATIO]
    return naming("Where test-set noise hides the spread of {}, only the centre is drawn.", noisy)


class Scale(NamedTuple):
    """The values that an axis holds."""

    low: float
    high: float

    @classmethod
    def of(cls, quantiles: list[float], means: list[float]) -> Scale:
        """Every finite quantile, and the means that a few huge values have not carried far from them."""
        held = [value for value in quantiles if math.isfinite(value)]
        near = [value for value in means if math.isfinite(value)]
        if held and np.ptp(held) > 0:
            reach = MEAN_REACH * np.ptp(held)
            near = [value for value in near if min(held) - reach <= value <= max(held) + reach]
        return cls(min(held + near, default=0.0), max(held + near, default=1.0))

    @property
    def is_wide(self) -> bool:
        return self.low > 0 and self.high > WIDE_RANGE * self.low

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high
