"""The tables of the excess risk and its theory, rounded to their standard errors."""

import math
from collections.abc import Sequence

from excessrisk_analysis import fallbacks
from excessrisk_analysis.declared import CONTRADICTED
from excessrisk_analysis.records import SummaryRow
from excessrisk_analysis.report import design, prose
from excessrisk_analysis.report.layout import Column, Table, counts, create_comparable_columns, estimates, exact, words
from excessrisk_analysis.results import CurveResults, Results
from excessrisk_analysis.summary import CAUSES
from excessrisk_analysis.wording import listing, sizes_in_words
from excessrisk_sim.rules.status import Status

SMALLEST_PERCENT = 0.01
STOP_REMARKS = {"partial": "partial", "cap": "cap reached", "near_zero": "mean near 0"}


def scaled_title(results: Results) -> str:
    if any(row.floor > 0 for row in results.cells()):
        return "n·(E[ℰ] − floor)"
    return "n·E[ℰ]"


def subject(results: Results, cases: Sequence[int], estimators: list[str]) -> list[Column]:
    """The columns with which each of these tables begins."""
    return [*design.case_columns(results, cases, numbered=True), words("Estimator", estimators)]


def main(results: Results) -> Table:
    rows = results.cells()
    cases = [curve.case for curve in results.curves for _ in curve.cells]
    excess = {"E[ℰ]": [(row.mean_excess, row.mean_excess_se) for row in rows]}
    if any(row.floor != 0 for row in rows):
        excess["Floor"] = [(row.floor, 0.0) for row in rows]
    scaled = {
        scaled_title(results): [(row.scaled_excess, row.scaled_excess_se) for row in rows],
        "Predicted": [(row.predicted, 0.0) for row in rows],
        "Plain average": [(row.plain_scaled_excess, row.plain_scaled_excess_se) for row in rows],
    }
    columns = [
        *subject(results, cases, [row.estimator for row in rows]),
        counts("n", [row.n for row in rows]),
        counts("Replicates", [row.replicates for row in rows]),
        *_risk_columns(results, rows),
        *create_comparable_columns(excess),
        *create_comparable_columns(scaled),
        words("Note", [_cell_note(row) for row in rows]),
    ]
    caption = "The excess risk in every cell, ± one standard error. The plain average uses no theory."
    if any(math.isnan(row.floor) and row.has_bayes_risk for row in rows):
        caption += " Where the floor is unknown (empty), nothing is subtracted."
    if not results.has_excess:
        caption = "The mean risk in every cell, ± one standard error."
    elif results.cases_without_bayes_risk():
        caption += " A case without a posterior has only its risk."
    return Table.of("results", caption, columns)


def _risk_columns(results: Results, rows: list[SummaryRow]) -> list[Column]:
    """Where some case has nothing else to show."""
    if not results.cases_without_bayes_risk():
        return []
    return [estimates("Mean risk", [(row.mean_risk, row.mean_risk_se) for row in rows])]


def _cell_note(row: SummaryRow) -> str:
    remarks = []
    if row.failed:
        remarks.append(f"{fallbacks.format_percent(row.failure_rate)} failed")
    if row.is_outside_expansion:
        remarks.append("expansion does not apply at this n")
    if fallbacks.notable(row):
        remarks.append(fallbacks.remark(row))
    if row.unconverged:
        remarks.append(f"{row.unconverged:,} unconverged")
    if row.lacks_error:
        remarks.append("no standard error")
    if row.stopped in STOP_REMARKS:
        remarks.append(STOP_REMARKS[row.stopped])
    if math.isnan(row.floor) and row.has_bayes_risk:
        remarks.append("floor unknown, not subtracted")
    if row.heavy_tailed:
        remarks.append("heavy tail")
    if row.dropped_controls:
        remarks.append("control dropped")
    return ", ".join(remarks)


def theory(results: Results) -> Table:
    curves = prose.with_excess(results)
    cases = [curve.case for curve in curves]
    verdicts = [curve.verdict for curve in curves]
    columns = [
        *subject(results, cases, [curve.estimator for curve in curves]),
        design.bayes_risk_column(results, cases),
        exact("Floor", [curve.cells[0].floor for curve in curves]),  # it does not depend on n
        *create_comparable_columns(
            {
                "Predicted C": [(row.predicted, row.predicted_se) for row in verdicts],
                "Simulated limit": [(row.limit, row.limit_se) for row in verdicts],
            }
        ),
        words("Verdict", [row.verdict.replace("_", " ") for row in verdicts]),
        words("Note", [_curve_note(curve) for curve in curves]),
    ]
    return Table.of("theory", "Population and theory, with the simulated limit ± one standard error.", columns)


def _curve_note(curve: CurveResults) -> str:
    sizes = [row.n for row in curve.cells if fallbacks.notable(row)]
    notes = [f"fallback rules at n = {sizes_in_words(sizes)}"] if sizes else []
    if curve.verdict.declaration == CONTRADICTED:
        notes.insert(0, "declared floor contradicted")
    elif curve.verdict.declaration:
        notes.insert(0, "floor declared" if math.isnan(curve.verdict.predicted) else "floor and C declared")
    return ", ".join(notes)


def efficiency(results: Results) -> Table:
    cases = [case for case, _ in results.comparisons()]
    comparisons = [comparison for _, comparison in results.comparisons()]
    rows = [comparison.row for comparison in comparisons]
    mean = "Mean risk" if results.cases_without_bayes_risk() else "E[ℰ]"
    columns = [
        *subject(results, cases, [row.estimator for row in rows]),
        words("Baseline", [row.baseline for row in rows]),
        counts("n", [row.n for row in rows]),
        *create_comparable_columns(
            {
                "Efficiency": [(row.efficiency, row.efficiency_se) for row in rows],
                "Predicted": [(row.predicted, 0.0) for row in rows],
            }
        ),
        estimates(f"{mean} − baseline", [(row.difference, row.difference_se) for row in rows]),
        words("Note", [comparison.note_without_floor for comparison in comparisons]),
    ]
    caption = "Paired comparison with the baseline, ± one standard error. An efficiency below 1 favours the baseline."
    if not results.has_excess:
        caption = (
            "Paired comparison with the baseline, ± one standard error. A difference above 0 favours the baseline."
        )
    with_floor = dict.fromkeys(comparison.with_floor for comparison in comparisons if comparison.with_floor)
    if with_floor:
        caption += f" There is no efficiency where {listing(with_floor, 'or')} has a floor."
    return Table.of("efficiency", caption, columns)


def exceptional(results: Results) -> Table:
    cases = []
    met: list[tuple[SummaryRow, Status]] = []
    for curve in results.curves:
        for row in curve.cells:
            causes = [Status[name] for name in CAUSES if row.draws_with(Status[name])]
            met += [(row, cause) for cause in causes]
            cases += [curve.case for _ in causes]
    rows = [row for row, _ in met]
    columns = [
        *subject(results, cases, [row.estimator for row in rows]),
        counts("n", [row.n for row in rows]),
        words("Cause", [cause.name.replace("_", " ") for _, cause in met]),
        counts("Draws", [row.draws_with(cause) for row, cause in met]),
        Column("Of draws", [_percent(row.draws_with(cause) / row.replicates) for row, cause in met]),
        Column("Of the mean", [_percent(row.share_of(cause)) for row, cause in met]),
        *_risk_columns(results, rows),
        *create_comparable_columns(
            {
                scaled_title(results): [(row.scaled_excess, row.scaled_excess_se) for row in rows],
                "Without any": [(row.ok_scaled_excess, row.ok_scaled_excess_se) for row in rows],
            }
        ),
    ]
    counted = "All but the failed fits count" if any(row.failed for row in rows) else "All count"
    caption = f"Exceptional draws by cause. {counted} in the mean"
    caption += "; the last column shows it without any of them." if any(columns[-1].cells) else "."
    return Table.of("exceptional", caption, columns)


def _percent(share: float) -> str:
    if math.isnan(share):
        return ""
    if 0 < 100 * share < SMALLEST_PERCENT:
        return f"<{SMALLEST_PERCENT}%"
    return f"{share:.2%}"
