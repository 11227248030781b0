"""What a report says of the rules whose limit, and perhaps whose constant, the user declared."""

import math

from excessrisk_analysis.declared import CONTRADICTED
from excessrisk_analysis.report import prose, tables
from excessrisk_analysis.report.layout import Table, counts, create_comparable_columns, words
from excessrisk_analysis.results import CurveResults, Results
from excessrisk_analysis.wording import with_error

MOST_SENTENCES = 2


def declared_curves(results: Results) -> list[CurveResults]:
    return [curve for curve in results.curves if curve.verdict.declaration]


def sentences(results: Results) -> list[str]:
    """For the opening of a report, with bad news first."""
    curves = sorted(declared_curves(results), key=lambda curve: not _is_bad_news(curve))
    found = [f"For {prose.subject(curve, results)}, {_finding(curve)}." for curve in curves if _finding(curve)]
    if len(found) > MOST_SENTENCES:
        return [_count_outcomes(curves), found[0]]
    return found


def _count_outcomes(curves: list[CurveResults]) -> str:
    failed_count = sum(map(_is_bad_news, curves))
    outcomes = [curve.verdict.verdict for curve in curves if not math.isnan(curve.verdict.predicted)]
    sentences = []
    if failed_count:
        sentences.append(f"The declared limit or constant fails for {failed_count:,} of {len(curves):,} curves.")
    elif not outcomes:
        sentences.append(f"None of the {len(curves):,} declared limits was contradicted.")
    if outcomes:
        confirmed_count = outcomes.count("confirmed")
        confirmed = {0: "none was", 1: "1 was"}.get(confirmed_count, f"{confirmed_count:,} were")
        inconclusive_count = outcomes.count("inconclusive")
        inconclusive = f", and the verdict is inconclusive for {inconclusive_count:,}" if inconclusive_count else ""
        sentences.append(f"Of the {len(outcomes):,} declared constants, {confirmed} confirmed{inconclusive}.")
    return " ".join(sentences)


def _is_bad_news(curve: CurveResults) -> bool:
    return curve.verdict.declaration == CONTRADICTED or curve.verdict.verdict == "refuted"


def _finding(curve: CurveResults) -> str:
    row = curve.verdict
    if row.declaration == CONTRADICTED:
        return "the fits contradict the declared limit at these sample sizes"
    if row.verdict in ("confirmed", "refuted"):
        limit = f"n times the mean excess risk tends to {with_error(row.limit, row.limit_se)}"
        return f"the declared constant {row.predicted:g} is {row.verdict}: {limit}"
    clauses = []
    if row.verdict == "inconclusive":
        clauses.append(f"the declared constant {row.predicted:g} is neither confirmed nor refuted")
    if not math.isnan(row.measured_constant):
        clauses.append(f"the measured constant is {with_error(row.measured_constant, row.measured_constant_se)}")
    return ", and ".join(clauses)


def table(results: Results) -> Table:
    curves = declared_curves(results)
    rows = [curve.verdict for curve in curves]
    last = [curve.cells[-1] for curve in curves]
    columns = [
        *tables.subject(results, [curve.case for curve in curves], [curve.estimator for curve in curves]),
        words("Declared limit", [row.declaration for row in rows]),
        counts("n", [cell.n for cell in last]),
        *create_comparable_columns(
            {
                "Declared C": [(row.predicted, 0.0) for row in rows],
                "Measured n·E[Q]": [(row.measured_constant, row.measured_constant_se) for row in rows],
                "Remainder": [(cell.scaled_remainder, cell.scaled_remainder_se) for cell in last],
            }
        ),
    ]
    caption = "Rules declared to tend to the Bayes rule, with the measured constant and the remainder n·E[ℰ − Q]."
    return Table.of("declared", caption, columns)
