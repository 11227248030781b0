"""The finding with which a report opens: a few sentences, however many cases there are."""

import math
from collections import Counter

from excessrisk_analysis import fallbacks
from excessrisk_analysis.report import comparison, declarations, prose, training
from excessrisk_analysis.report.notation import EXACT_DIGITS
from excessrisk_analysis.report.ranking import Standings
from excessrisk_analysis.results import CurveResults, Results
from excessrisk_analysis.wording import in_range, rounded, with_error

FEWEST_SIZES = 3  # two always lie on a line, so they cannot show that a curve has settled
DECIDED = ("confirmed", "refuted")


def sentences(results: Results, measures: list[Standings]) -> list[str]:
    """`measures` begins with the risk."""
    risk, *others = measures
    of_risk = comparison.sentences(results, risk)
    if theory_leads(results):
        body = _verdicts(results) + (of_risk[:1] if risk.rankings() else [])
    elif others:
        body = of_risk + _other_measures(results, others)
    else:
        body = of_risk + efficiency(results)
        if any(map(_can_test, results.curves)):
            body.append(prose.verdict_count(results))
    return [
        *_warnings(results),
        *declarations.sentences(results),
        *body,
        *training.sentences(results),
        *prose.without_excess(results),
        *_fallbacks(results),
    ]


def theory_leads(results: Results) -> bool:
    """Whether the study is above all a test of the constants.

    Its sizes must be able to test them all, and settle at least half. Even then, a study of several estimators is
    first a comparison, unless a prediction fails.
    """
    curves = results.curves
    if declarations.declared_curves(results):  # which have an opening of their own
        return False
    decided = [curve.verdict.verdict for curve in curves if curve.verdict.verdict in DECIDED]
    if results.measure_names[1:] or not all(map(_can_test, curves)) or 2 * len(decided) < len(curves):
        return False
    return len(results.estimators) == 1 or "refuted" in decided


def _other_measures(results: Results, measures: list[Standings]) -> list[str]:
    """The first that the study asks for, and the calibration slope, whose size says more than its ranking."""
    first, *later = measures
    slopes = [measure for measure in later if measure.is_slope]
    found = [" ".join(comparison.sentences(results, first))]
    if slopes:
        return found + comparison.levels(results, slopes[0])
    return found + [comparison.sentences(results, measure)[0] for measure in later[:1]]


def _can_test(curve: CurveResults) -> bool:
    has_constant = curve.verdict.verdict != "no_prediction"
    return has_constant and len(curve.cells) >= FEWEST_SIZES and prose.spans_enough(curve)


def _warnings(results: Results) -> list[str]:
    cells = results.cells()
    failed = sum(row.failed > 0 for row in cells)
    sentences = []
    if not results.complete:
        sentences.append("This run is partial: some cells lack replicates.")
    if failed:
        sentences.append(f"Fits failed in {failed:,} of {len(cells):,} cells, which give no winner or verdict.")
    return sentences


def _fallbacks(results: Results) -> list[str]:
    cells = results.cells()
    replaced = sum(fallbacks.dominant(row) for row in cells)
    return [f"Fallback rules make up most of {replaced:,} of {len(cells):,} cells."] if replaced else []


def _verdicts(results: Results) -> list[str]:
    """The count of verdicts, and then the numbers behind the most telling ones."""
    count = prose.verdict_count(results)
    refuted = [curve for curve in results.curves if curve.verdict.verdict == "refuted"]
    confirmed = [curve for curve in results.curves if curve.verdict.verdict == "confirmed"]
    if refuted:
        worst = max(refuted, key=lambda curve: abs(curve.verdict.limit - curve.verdict.predicted))
        return [count, ("At worst, for " if len(refuted) > 1 else "For ") + _limit(worst, results)]
    if len(confirmed) == 1:
        return [count, "For " + _limit(confirmed[0], results)]
    return [count, f"The confirmed constants are {in_range([curve.verdict.predicted for curve in confirmed])}."]


def _limit(curve: CurveResults, results: Results) -> str:
    base = "its floor" if curve.cells[0].floor > 0 else "the Bayes risk"
    row = curve.verdict
    return (
        f"{prose.subject(curve, results)}, n times the mean risk above {base} tends to "
        f"{with_error(row.limit, row.limit_se)}, and the prediction is {rounded(row.predicted, EXACT_DIGITS)}."
    )


def efficiency(results: Results) -> list[str]:
    """For two estimators, if it is known at the largest n of every case."""
    last = [curve.comparisons[-1].row for curve in results.curves if curve.comparisons]
    pairs = Counter((row.estimator, row.baseline) for row in last)
    if len(pairs) != 1 or not all(math.isfinite(row.efficiency) for row in last):
        return []
    [(estimator, baseline)] = pairs
    values = in_range([row.efficiency for row in last])
    aside = ", with some fallback rules" if any(map(fallbacks.notable, last)) else ""
    return [f"At the largest n, the efficiency of {estimator} against {baseline} is {values}{aside}."]
