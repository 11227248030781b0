"""The rows of the result tables. A record's fields are its table's columns, in order; docs/results.md defines them.

In a table, the columns that name the case come first. A number that is not known is NaN.
"""

from dataclasses import dataclass, fields
from math import isfinite, isnan, nan
from typing import get_args

from excessrisk_sim.rules.status import Status

MEASURE_LEVELS = (0.1, 0.2, 0.5, 0.8, 0.9)  # of the quantiles in a `MeasureRow`


@dataclass(kw_only=True)
class SummaryRow:
    """One cell: an estimator on one case at one n."""

    estimator: str
    n: int
    replicates: int
    bayes_risk: float
    floor: float
    mean_excess: float = nan
    mean_excess_se: float = nan
    scaled_excess: float = nan
    scaled_excess_se: float = nan
    plain_scaled_excess: float = nan
    plain_scaled_excess_se: float = nan
    predicted: float
    ratio: float = nan
    scaled_quadratic: float = nan
    scaled_quadratic_se: float = nan
    scaled_remainder: float = nan
    scaled_remainder_se: float = nan
    excess_q50: float = nan
    excess_q80: float = nan
    excess_q95: float = nan
    one_class: int = 0
    singular: int = 0
    separated: int = 0
    failed: int = 0
    unconverged: int = 0
    ok_scaled_excess: float = nan
    ok_scaled_excess_se: float = nan
    one_class_share: float = nan
    singular_share: float = nan
    separated_share: float = nan
    unconverged_share: float = nan
    fallback_draws: float = nan
    fallback_share: float = nan
    tail_index: float = nan
    top_share: float = nan
    heavy_tailed: bool = False
    variance_reduction: float = nan
    dropped_controls: int = 0
    explained: float = nan
    rounding: float
    bayes_risk_se: float
    stopped: str
    complete: bool
    note: str = ""
    mean_risk: float = nan
    mean_risk_se: float = nan
    sd_risk: float = nan
    integration_noise: float = nan
    failure_rate: float = nan

    @property
    def lacks_error(self) -> bool:
        """Whether the cell has a mean but no standard error."""
        return isfinite(self.mean_risk) and isnan(self.mean_risk_se)

    @property
    def has_bayes_risk(self) -> bool:
        return not isnan(self.bayes_risk)

    @property
    def is_outside_expansion(self) -> bool:
        """Whether the predicted E[ℰ] = floor + C/n is negative, as a large negative C makes it at a small n."""
        return self.floor + self.predicted / self.n < 0

    def clear_excess(self) -> None:
        """Empty every column that speaks of the excess risk."""
        for field in fields(self):
            if "excess" in field.name or field.name == "rounding":
                setattr(self, field.name, nan)

    def draws_with(self, cause: Status) -> int:
        return int(getattr(self, cause.name))

    def share_of(self, cause: Status) -> float:
        """The share of the mean that is due to such draws. A failed fit has no part in it."""
        if cause is Status.failed:
            return nan
        return float(getattr(self, f"{cause.name}_share"))


@dataclass(kw_only=True)
class EfficiencyRow:
    """One cell against the baseline's cell of the same case and n."""

    n: int
    estimator: str
    baseline: str
    efficiency: float = nan
    efficiency_se: float = nan
    predicted: float = nan
    difference: float = nan
    difference_se: float = nan
    fallback_draws: float = nan
    fallback_share: float = nan
    note: str = ""
    predicted_se: float = nan


@dataclass(kw_only=True)
class VerdictRow:
    """One curve: an estimator on one case, at every n."""

    estimator: str
    predicted: float
    limit: float
    limit_se: float
    verdict: str
    reason: str
    decay_rate: float
    decay_rate_se: float
    # For a rule with a declared limit:
    declaration: str = ""
    measured_constant: float = nan
    measured_constant_se: float = nan
    declaration_p: float = nan
    floor_estimate: float = nan
    floor_upper: float = nan
    predicted_se: float = nan  # of its numerical integration


@dataclass(kw_only=True)
class MeasureRow:
    """One measure in one cell."""

    estimator: str
    n: int
    measure: str  # the user's name for it
    replicates: int
    mean: float = nan
    mean_se: float = nan
    sd: float = nan
    q10: float = nan
    q20: float = nan
    q50: float = nan
    q80: float = nan
    q90: float = nan
    defined: int = 0
    best: float = nan
    difference: float = nan  # from the first estimator of the case
    difference_se: float = nan
    failure_rate: float = nan
    heavy_tailed: bool = False  # the mean is infinite or has no standard error, so the median describes the cell
    integration_noise: float = nan
    required_points: float = nan  # the value of `points` that would give the quantiles, where noise hides them
    note: str = ""

    def put_quantiles(self, values: list[float]) -> None:
        self.q10, self.q20, self.q50, self.q80, self.q90 = values


Record = SummaryRow | EfficiencyRow | VerdictRow | MeasureRow


def columns_of(kind: type[Record]) -> list[str]:
    return [field.name for field in fields(kind)]


RESULT_COLUMNS = {name for kind in get_args(Record) for name in columns_of(kind)}
