"""The findings of a study, in sentences."""

import math
from collections import Counter
from itertools import takewhile

from excessrisk_analysis import fallbacks
from excessrisk_analysis.crossings import Crossing, crossings
from excessrisk_analysis.efficiency import Comparison
from excessrisk_analysis.integration_noise import MAX_CORRECTED_RATIO, format_noise_note
from excessrisk_analysis.records import SummaryRow
from excessrisk_analysis.report.ranking import MAX_UNDEFINED_PROPORTION, title_of
from excessrisk_analysis.results import CurveResults, Results
from excessrisk_analysis.verdict import SPAN, TOO_FEW, TOO_SMALL
from excessrisk_analysis.wording import listing, sizes_in_words, with_error
from excessrisk_sim.populations.pilot.options import LOGISTIC_IS_TRUE

MOST_LISTED = 4  # findings of one kind; more than that are counted instead
DISTINCT_SES = 2  # standard errors beyond which a difference is reported as one
DEFINITIONS = (
    "The excess risk ℰ is a fitted rule's risk minus the Bayes risk, and the floor is what remains of it with "
    "unlimited data. The boundary prediction is that n·(E[ℰ] − floor) tends to the constant C."
)


def subject(curve: CurveResults, results: Results) -> str:
    return results.labels[curve.case].after(curve.estimator)


def _limited(sentences: list[str], summary: str) -> list[str]:
    """The sentences, or a summary of them with the first as an example."""
    if len(sentences) <= MOST_LISTED:
        return sentences
    return [f"{summary} For example, {sentences[0]}"]


def _by_case_and_name(results: Results) -> list[CurveResults]:
    return sorted(results.curves, key=lambda curve: (curve.case, curve.estimator))


def is_untestable(results: Results) -> bool:
    """Whether every curve that has a constant is inconclusive because its sizes span too little."""
    predicted = [curve for curve in results.curves if curve.verdict.verdict != "no_prediction"]
    return all(curve.verdict.verdict == "inconclusive" and not spans_enough(curve) for curve in predicted)


def spans_enough(curve: CurveResults) -> bool:
    return curve.cells[-1].n >= SPAN * curve.cells[0].n


def verdict_count(results: Results) -> str:
    counts = Counter(curve.verdict.verdict for curve in results.curves)
    unpredicted = counts.pop("no_prediction", 0)
    if not counts:
        return "The theory gives no prediction here."
    if is_untestable(results):
        return f"These sample sizes cannot test the boundary prediction, which needs them to span a factor of {SPAN}."
    if counts.total() == 1:
        [outcome] = counts
    elif len(counts) == 1:
        [kind] = counts
        outcome = f"{kind} for both curves" if counts.total() == 2 else f"{kind} for all {counts.total():,} curves"
    else:
        parts = [f"{kind} for {counts[kind]:,}" for kind in ("confirmed", "refuted", "inconclusive") if counts[kind]]
        outcome = f"{listing(parts)} of {counts.total():,} curves"
    rest = f"; there is none for {unpredicted:,} more" if unpredicted else ""
    return f"The boundary prediction is {outcome}{rest}."


def without_excess(results: Results) -> list[str]:
    """Of the cases that have no Bayes risk."""
    cases = results.cases_without_bayes_risk()
    if not cases:
        return []
    if not results.has_excess:
        return ["Without a posterior the Bayes risk is unknown, so the rules are compared by their risk."]
    labels = [str(results.labels[case]) for case in cases]
    can_be_listed = len(cases) <= MOST_LISTED and not any("," in label for label in labels)
    which = listing(labels) if can_be_listed else f"{len(cases):,} of the {len(results.cases):,} cases"
    return [f"For {which}, there is no posterior and so no Bayes risk; the rules are compared by their risk."]


def with_excess(results: Results) -> list[CurveResults]:
    return [curve for curve in results.curves if curve.cells[0].has_bayes_risk]


def failures(results: Results) -> list[str]:
    messages = [failure.format(hides_directories=True) for failure in results.failure_records]
    return _limited(messages, f"Fits failed in {len(messages)} cells.")


def findings(results: Results) -> list[str]:
    """Those on the excess risk and its theory."""
    return [*surprises(results), *_verdicts(results, "confirmed"), *_floors(results), *comparisons(results)]


def surprises(results: Results) -> list[str]:
    """Every verdict other than `confirmed`, with its reason."""
    inconclusive = [] if is_untestable(results) else _verdicts(results, "inconclusive")
    return [*_verdicts(results, "refuted"), *_verdicts(results, "no_prediction"), *inconclusive]


def _verdicts(results: Results, kind: str) -> list[str]:
    curves = [curve for curve in with_excess(results) if curve.verdict.verdict == kind]
    if not curves:
        return []
    words = kind.replace("_", " ")
    sentences = [f"{subject(curve, results)}: {words}. {curve.verdict.reason}" for curve in curves]
    return _limited(sentences, f"{words.capitalize()}: {_counted(curves)}. verdicts.csv has each reason.")


def _counted(curves: list[CurveResults]) -> str:
    """How many curves there are, by estimator and by the usual reasons."""
    by_estimator = Counter(curve.estimator for curve in curves)
    estimators = listing(f"{count} of {name}" for name, count in by_estimator.most_common())
    causes = []
    for cause in TOO_SMALL, TOO_FEW:
        count = sum(cause in curve.verdict.reason for curve in curves)
        if count:
            causes.append(f"{cause} in {count}")
    text = f"{len(curves)} curves, {estimators}"
    return f"{text}: {listing(causes)}" if causes else text


def _floors(results: Results) -> list[str]:
    known = []
    unknown = []
    for curve in with_excess(results):
        floor = curve.cells[0].floor
        if floor > 0:
            name = subject(curve, results)
            known.append(f"{name} does not tend to the Bayes rule: a floor of {floor:.3g} remains at any n.")
        elif math.isnan(floor) and curve.estimator not in unknown:
            unknown.append(curve.estimator)
    sentences = _limited(known, f"{len(known)} curves have a floor.")
    if unknown:
        with_floor = {curve.estimator for curve in with_excess(results) if not math.isnan(curve.cells[0].floor)}
        names = listing([f"{name} in some cases" if name in with_floor else name for name in unknown])
        sentences.append(f"The floor is unknown for {names}, so nothing is subtracted: the scaled excess is n·E[ℰ].")
    return sentences


def cautions(results: Results) -> list[str]:
    """What a reader must know about single cells before trusting them."""
    sentences = []
    for curve in results.curves:
        for row in curve.cells:
            caution = _cell_caution(row)
            if caution:
                sentences.append(f"{subject(curve, results)} at n = {row.n:,}: {caution}")
    table = "excess risk" if results.has_excess else "risk in every cell"
    notes = _limited(sentences, f"{len(sentences)} cells have a note in the table of the {table}.")
    return _fallback_cautions(results) + notes + _noise_cautions(results)


def qualify_ranking(results: Results) -> list[str]:
    """Return what must be read together with any ranking of the estimators."""
    is_comparison = len({curve.estimator for curve in results.curves}) > 1
    uses = {case.settings["population"].get("use") for case in results.record.cases}
    return [LOGISTIC_IS_TRUE] if is_comparison and "logistic" in uses else []


def explain_missing_values(results: Results, measure: str) -> list[str]:
    """For each estimator, quote the note of a cell in which the measure is often undefined or has no usable mean."""
    sentences: dict[str, str] = {}
    for curve in results.curves:
        for row, cell in zip(curve.measures.get(measure, []), curve.cells, strict=False):
            undefined_count = row.replicates - cell.failed - row.defined
            if row.note and (row.heavy_tailed or undefined_count > MAX_UNDEFINED_PROPORTION * row.replicates):
                where = f"{title_of(results, measure)} of {subject(curve, results)} at n = {row.n:,}"
                sentences.setdefault(curve.estimator, f"The {where}: {row.note}")
    return _limited(list(sentences.values()), f"{len(sentences)} estimators have a note in measures.csv.")


def _noise_cautions(results: Results) -> list[str]:
    sentences = []
    for is_pilot in False, True:
        noisy = [
            (curve.case, row)
            for curve in results.curves
            if results.record.cases[curve.case].has_finite_population == is_pilot
            for rows in curve.measures.values()
            for row in rows
            if row.integration_noise > MAX_CORRECTED_RATIO
        ]
        if noisy:
            cell_count = len({(case, row.estimator, row.n) for case, row in noisy})
            measures = listing(dict.fromkeys(row.measure for _, row in noisy))
            points = max((row.required_points for _, row in noisy if row.required_points > 0), default=math.nan)
            note = format_noise_note(points, is_pilot)
            sentences.append(f"For {measures} in {cell_count:,} of {len(results.cells()):,} cells: {note}")
    return sentences


def _cell_caution(row: SummaryRow) -> str:
    # A cell of nothing but fallback rules has its own caution, which explains the missing error.
    unexplained = row.lacks_error and row.fallback_draws < 1
    notes = []
    if row.note and (row.heavy_tailed or row.dropped_controls or row.is_outside_expansion or unexplained):
        notes.append(row.note)
    if row.stopped == "cap":
        notes.append(f"It stopped at the cap of {row.replicates:,} replicates, before the precision was assured.")
    elif row.stopped == "near_zero":
        notes.append("It stopped short of the precision, because its mean cannot be told from 0.")
    return " ".join(notes)


def _fallback_cautions(results: Results) -> list[str]:
    sentences = []
    for curve in _by_case_and_name(results):
        affected = [row for row in curve.cells if fallbacks.notable(row)]
        if not affected:
            continue
        first = affected[0]
        alike = list(takewhile(lambda row: row.fallback_draws == 1, affected)) or [first]
        later = affected[len(alike) :]
        sizes = sizes_in_words([row.n for row in alike])
        sentence = f"{subject(curve, results)} at n = {sizes}: {fallbacks.remark(first)}."
        if dominated := [row.n for row in later if fallbacks.dominant(row)]:
            sentence += f" They make up most of the draws or of the mean at n = {sizes_in_words(dominated)}."
        later = [row for row in later if not fallbacks.dominant(row)]
        if later:
            sentence += f" They also play a part at n = {sizes_in_words([row.n for row in later])}."
        sentences.append(sentence)
    return _limited(sentences, f"Fallback rules play a part in {len(sentences)} curves; the tables say where.")


def comparisons(results: Results) -> list[str]:
    """How each estimator fares against the baseline: where their curves last cross, and how they end."""
    curves = [curve for curve in _by_case_and_name(results) if curve.comparisons]
    return _last_crossings(curves, results) + _endings(curves, results)


def _fallback_aside(comparison: Comparison) -> str:
    if not comparison.fallback_note:
        return ""
    return f" At n = {comparison.row.n:,}, {comparison.fallback_note}."


def _last_crossings(curves: list[CurveResults], results: Results) -> list[str]:
    sentences = []
    for curve in curves:
        found = crossings([each.row for each in curve.comparisons])
        if not found:
            continue
        last = found[-1]
        asides = [_fallback_aside(each) for each in curve.comparisons if each.row.n in (last.before.n, last.after.n)]
        sentences.append(_crossing(last, subject(curve, results)) + "".join(asides))
    return _limited(sentences, f"{len(sentences)} pairs of curves cross.")


def _crossing(crossing: Crossing, name: str) -> str:
    before, after = crossing
    verb = "overtakes" if after.difference < 0 else "falls behind"
    where = f"between n = {before.n:,} and {after.n:,}"
    if crossing.point is not None:
        two_digits = float(f"{crossing.point:.2g}")
        where += f", near n = {two_digits:,.0f}"
    return f"{name} {verb} {after.baseline} {where}."


def _endings(curves: list[CurveResults], results: Results) -> list[str]:
    sentences = []
    efficiencies = []
    for curve in curves:
        last = curve.comparisons[-1]
        if math.isfinite(last.row.difference):
            quantity = "excess risk" if curve.cells[0].has_bayes_risk else "risk"
            sentences.append(_ending(last, subject(curve, results), quantity))
        if math.isfinite(last.row.efficiency):
            efficiencies.append(last.row.efficiency)
    summary = f"There are {len(sentences)} comparisons at the largest n"
    if efficiencies:
        summary += f", with efficiencies from {min(efficiencies):.3g} to {max(efficiencies):.3g}"
    return _limited(sentences, f"{summary}.")


def _ending(comparison: Comparison, name: str, quantity: str) -> str:
    row = comparison.row
    baseline_at_n = f"{row.baseline} at n = {row.n:,}"
    aside = _fallback_aside(comparison)
    if math.isfinite(row.efficiency):
        value = with_error(row.efficiency, row.efficiency_se)
        predicted = f" (predicted {row.predicted:.3g})" if math.isfinite(row.predicted) else ""
        return f"{name} has efficiency {value} against {baseline_at_n}{predicted}.{aside}"
    if fallbacks.dominant(row) or math.isnan(row.difference_se):
        reason = comparison.note_without_floor or "no standard error"
        return f"{name} cannot be compared with {baseline_at_n} ({reason})."
    if abs(row.difference) <= DISTINCT_SES * row.difference_se:
        gap = with_error(row.difference, row.difference_se)
        return f"{name} cannot be told from {baseline_at_n}: the difference is {gap}.{aside}"
    gap = with_error(abs(row.difference), row.difference_se)
    side = "lower" if row.difference < 0 else "higher"
    return f"{name} has a mean {quantity} {gap} {side} than that of {baseline_at_n}.{aside}"
