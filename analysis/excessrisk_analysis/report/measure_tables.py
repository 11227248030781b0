"""The tables that papers print: a measure by scenario and estimator, and the best estimator of each scenario."""

import math
from collections.abc import Sequence

from excessrisk_analysis import fallbacks
from excessrisk_analysis.integration_noise import MAX_CORRECTED_RATIO
from excessrisk_analysis.report import design, layout, notation
from excessrisk_analysis.report.layout import Column, Table
from excessrisk_analysis.report.ranking import Entry, Ranking, Scenario, Standings
from excessrisk_analysis.results import Results

ABSENT = "–"
FALLBACK_MARK = "†"
NOISE_MARK = "‡"
NOTES = {
    "[": "[k]: from only k of the replicates.",
    FALLBACK_MARK: f"{FALLBACK_MARK} Fallback rules play a part.",
    NOISE_MARK: f"{NOISE_MARK} Test-set noise hides the spread between fits.",
    ABSENT: f"{ABSENT} Does not apply.",
}


def means(results: Results, measure: Standings, name: str) -> Table:
    """Scenarios are rows and estimators are columns. Every number ends at the same decimal place."""
    scenarios = measure.scenarios
    entries = [entry for scenario in scenarios for entry in scenario.entries.values()]
    centres = [measure.centre(entry.row) for entry in entries]
    spreads = [value for entry in entries for value in _spread(measure, entry)]
    ideals = [next(iter(scenario.entries.values())).row.best for scenario in scenarios]
    style, last = notation.for_means(centres + ideals, spreads)

    def cell(entry: Entry | None) -> str:
        if entry is None:
            return ABSENT
        centre = measure.centre(entry.row)
        if math.isnan(centre):
            return _why_no_value(entry)
        text = style.number(centre, last)
        spread = [style.number(value, last) for value in _spread(measure, entry)]
        if math.isfinite(centre) and all(spread):
            text += f" ({', '.join(spread)})"
        return text + _marks(measure, entry)

    columns = []
    for estimator in results.estimators:
        if any(estimator in scenario.entries for scenario in scenarios):
            cells = [cell(scenario.entries.get(estimator)) for scenario in scenarios]
            bold = frozenset(row for row, scenario in enumerate(scenarios) if estimator in _leaders(scenario))
            columns.append(Column(style.title(estimator), cells, is_text=True, bold=bold, can_stack=True))
    shown = "".join(text for column in columns for text in column.cells)
    notes = [note for mark, note in NOTES.items() if mark in shown]

    bayes = Column(style.title("Bayes rule"), [style.number(ideal, last) for ideal in ideals])
    spread_words = "10th and 90th percentiles" if measure.by_median else "SD"
    samples = _training_samples(entries) + _only_size(scenarios)
    caption = f"{measure.average.capitalize()} {measure.title} ({spread_words}) over {samples}."
    return Table.of(name, caption, [*_scenario_columns(results, scenarios), *columns, bayes], notes)


def winners(results: Results, measure: Standings, name: str) -> Table:
    scenarios = [scenario for scenario, _ in measure.rankings()]
    rankings = [ranking for _, ranking in measure.rankings()]
    columns = [
        *_scenario_columns(results, scenarios),
        layout.words("Best", [ranking.best.row.estimator for ranking in rankings]),
        layout.words("Runner-up", [ranking.runner_up.row.estimator for ranking in rankings]),
        layout.estimates("Lead", [ranking.lead for ranking in rankings]),
        layout.words("Beyond error", [_outcome(ranking) for ranking in rankings]),
        layout.words("Note", [_ranking_note(ranking) for ranking in rankings]),
    ]
    error = "an upper bound on its standard error" if measure.by_median else "one paired standard error"
    caption = (
        f"The best estimator by {measure.average} {measure.title}{_only_size(scenarios)}, and its lead ± {error}. "
        "Whether the lead is beyond the Monte Carlo error allows for picking the best of several."
    )
    return Table.of(name, caption, columns)


def _scenario_columns(results: Results, scenarios: Sequence[Scenario]) -> list[Column]:
    cases = design.case_columns(results, [scenario.case for scenario in scenarios])
    if _only_size(scenarios):
        return cases
    return [*cases, layout.counts("n", [scenario.n for scenario in scenarios])]


def _only_size(scenarios: Sequence[Scenario]) -> str:
    """For the caption, where a column of n would repeat one number."""
    sizes = {scenario.n for scenario in scenarios}
    return f" at n = {sizes.pop():,}" if len(sizes) == 1 and len(scenarios) > 1 else ""


def _spread(measure: Standings, entry: Entry) -> list[float]:
    return [entry.row.q10, entry.row.q90] if measure.by_median else [entry.row.sd]


def _leaders(scenario: Scenario) -> list[str]:
    if scenario.ranking is None:
        return []
    return [scenario.ranking.best.row.estimator, *scenario.ranking.tied]


def _why_no_value(entry: Entry) -> str:
    if entry.cell.failure_rate == 1:
        return "failed"
    return "undefined [0]" if entry.row.replicates else "not run"


def _marks(measure: Standings, entry: Entry) -> str:
    row, cell = entry
    marks = ""
    if fallbacks.notable(cell) and row.defined == row.replicates:  # otherwise they are the ones left out
        marks += FALLBACK_MARK
    if row.integration_noise > MAX_CORRECTED_RATIO and any(map(math.isnan, _spread(measure, entry))):
        marks += NOISE_MARK
    if row.defined < row.replicates or not cell.complete:
        marks += f" [{row.defined:,}]"
    if cell.failed:
        marks += f" ({fallbacks.format_percent(cell.failure_rate)} failed)"
    return marks


def _training_samples(entries: list[Entry]) -> str:
    fewest = min(entry.row.replicates for entry in entries)
    most = max(entry.row.replicates for entry in entries)
    count = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
    return "1 training sample" if most == 1 else f"{count} training samples"


def _outcome(ranking: Ranking) -> str:
    if ranking.is_clear:
        return "yes"
    return "no" if ranking.tied else "unknown"


def _ranking_note(ranking: Ranking) -> str:
    remarks = [_pair_remark(ranking)]
    others = [name for name in ranking.tied if name != ranking.runner_up.row.estimator]
    if others:
        remarks.append(f"within error of {', '.join(others)}")
    if ranking.unjudged:
        remarks.append(f"no standard error against {', '.join(ranking.unjudged)}")
    return "; ".join(filter(None, remarks))


def _pair_remark(ranking: Ranking) -> str:
    """What qualifies the values of the best and the runner-up; empty if nothing does."""
    remarks = []
    for row, cell in ranking.best, ranking.runner_up:
        if row.defined < row.replicates:
            remarks.append(f"{row.estimator}: defined in {row.defined:,} of {row.replicates:,}")
        elif fallbacks.notable(cell):
            remarks.append(f"{row.estimator}: {fallbacks.remark(cell)}")
    return "; ".join(remarks)
