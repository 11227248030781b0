"""From two cells with the same draws to a row of `efficiency.csv`."""

import math
from dataclasses import dataclass

import numpy as np

from excessrisk_analysis import fallbacks
from excessrisk_analysis.pairing import Pairing, pair
from excessrisk_analysis.records import EfficiencyRow
from excessrisk_analysis.summary import CellSummary, divided
from excessrisk_sim.numerics import montecarlo
from excessrisk_sim.numerics.montecarlo import Estimate

CLEAR_OF_ZERO = 2  # standard errors; nearer to 0, a mean makes a ratio meaningless


@dataclass(frozen=True)
class Comparison:
    """A row, and the parts of its note, which a report uses in different places."""

    row: EfficiencyRow
    fallback_note: str = ""  # on the fallback rules of either cell
    obstacle: str = ""  # why there is no efficiency, if neither fallback rules nor a floor are the reason
    with_floor: str = ""  # the estimator whose floor is the reason

    @property
    def note_without_floor(self) -> str:
        return _joined(self.fallback_note, self.obstacle)


def compare(baseline: CellSummary, other: CellSummary) -> Comparison:
    """The ratio by the delta method, and the difference in mean excess risk, both paired."""
    row = EfficiencyRow(n=other.row.n, estimator=other.row.estimator, baseline=baseline.row.estimator)
    if baseline.row.floor == 0 and other.row.floor == 0:
        row.predicted = divided(baseline.row.predicted, other.row.predicted)
        errors = [divided(cell.curve.predicted_se, cell.row.predicted) for cell in (baseline, other)]
        row.predicted_se = abs(row.predicted) * math.hypot(*errors)
    if baseline.average is None or other.average is None:
        return Comparison(row)
    if failed := [cell.row.estimator for cell in (baseline, other) if cell.failure]:
        row.note = f"fits of {failed[0]} failed"
        return Comparison(row, obstacle=row.note)

    means = pair(baseline, other)
    row.fallback_draws = np.fmax(baseline.row.fallback_draws, other.row.fallback_draws)
    row.fallback_share = np.fmax(baseline.row.fallback_share, other.row.fallback_share)
    row.difference, row.difference_se = _difference(baseline, other, means)
    if not (_obstacle(baseline) or _obstacle(other)):
        row.efficiency = means.first.value / means.second.value
        row.efficiency_se = means.se(row.efficiency) / means.second.value
    return _with_note(row, [baseline, other])


def difference(baseline: CellSummary, other: CellSummary) -> Estimate:
    """The other's mean risk less the baseline's."""
    return _difference(baseline, other, pair(baseline, other))


def _difference(baseline: CellSummary, other: CellSummary, means: Pairing) -> Estimate:
    value = (means.second.value - means.first.value) + (other.curve.baseline - baseline.curve.baseline)
    if not baseline.case.has_bayes_risk:
        return Estimate(value, means.se())
    # The Bayes risk cancels only between rules whose risks were found in the same way.
    of_bayes_risk = (other.formula_share - baseline.formula_share) * baseline.case.bayes_risk_se
    return Estimate(value, math.hypot(means.se(), of_bayes_risk, baseline.curve.anchor_se, other.curve.anchor_se))


def _obstacle(cell: CellSummary) -> str:
    """Why a cell can be in no ratio. A ratio compares estimation errors, so a mean must be that and nothing else."""
    name = cell.row.estimator
    if not cell.case.has_bayes_risk:
        return "no Bayes risk, so no efficiency"
    if cell.row.floor > 0:
        return f"{name} has a floor"
    if math.isnan(cell.row.floor):
        return f"the floor of {name} is unknown"
    if fallbacks.dominant(cell.row):
        return f"{name} is mostly fallback rules"
    if math.isnan(cell.best.se):
        return f"{name} has no standard error"
    noise = max(CLEAR_OF_ZERO * cell.best.se, montecarlo.ROUNDING * cell.row.bayes_risk)
    if not cell.best.value > noise:
        return f"the excess risk of {name} cannot be told from 0"
    return ""


def _with_note(row: EfficiencyRow, cells: list[CellSummary]) -> Comparison:
    remarks = [f"{cell.row.estimator}: {fallbacks.remark(cell.row)}" for cell in cells if fallbacks.notable(cell.row)]
    fallback_note = _joined(*remarks)
    obstructed = [cell for cell in cells if _obstacle(cell)]
    if not obstructed or fallbacks.dominant(row):  # dominant fallback rules are reason enough
        row.note = fallback_note
        return Comparison(row, fallback_note)

    first = obstructed[0]
    row.note = _joined(fallback_note, _obstacle(first))
    if not first.case.has_bayes_risk:  # a report says that once, and not in every row
        return Comparison(row, fallback_note)
    if first.row.floor > 0:
        return Comparison(row, fallback_note, with_floor=first.row.estimator)
    return Comparison(row, fallback_note, obstacle=_obstacle(first))


def _joined(*notes: str) -> str:
    return "; ".join(note for note in notes if note)
