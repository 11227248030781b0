"""A measure across the scenarios, in a few sentences however many there are."""

import math

from excessrisk_analysis import fallbacks
from excessrisk_analysis.report.notation import EXACT_DIGITS
from excessrisk_analysis.report.ranking import Entry, Ranking, Scenario, Standings
from excessrisk_analysis.results import Results
from excessrisk_analysis.wording import MOST_SIZES_LISTED, in_range, listing, rounded, sizes_in_words, with_error

MOST_NAMED = 3  # estimators or cases in one sentence


def sentences(results: Results, measure: Standings) -> list[str]:
    """The first can stand alone."""
    rankings = measure.rankings()
    unranked = _explain_unranked(results, measure)
    if not rankings:
        return [levels(results, measure)[0] + unranked]
    if len(rankings) == 1:
        return [_only_ranking(results, measure, *rankings[0]) + _left_out(measure) + unranked]
    found = [_tally(results, measure) + _left_out(measure) + unranked, _largest_lead(results, measure)]
    if measure.better == "nearer":  # the nearest may still be far
        found += levels(results, measure)
    return [sentence for sentence in found if sentence]


def _explain_unranked(results: Results, measure: Standings) -> str:
    unranked = [scenario for scenario in measure.scenarios if scenario.obstacle]
    if not unranked:
        return ""
    first = unranked[0]
    if len(unranked) == 1:
        return f" No estimator is ranked {_where(results, first)}, because {first.obstacle}."
    count = f"{len(unranked):,} of {len(measure.scenarios):,} scenarios"
    return f" In {count} no estimator is ranked: {_where(results, first)}, for example, {first.obstacle}."


def _left_out(measure: Standings) -> str:
    """Names the estimators that never have a value, as a model with no probabilities has no Brier score."""
    has_value: dict[str, bool] = {}
    for scenario in measure.scenarios:
        for name, entry in scenario.entries.items():
            has_value[name] = has_value.get(name, False) or not math.isnan(measure.centre(entry.row))
    names = [name for name, has in has_value.items() if not has]
    if not names:
        return ""
    who = listing(names) if len(names) <= MOST_NAMED else f"{len(names):,} estimators"
    return f" That leaves out {who}, for which it has no value."


def _best_value(measure: Standings) -> str:
    if measure.better == "nearer":
        return f"the {measure.average} {measure.title} nearest the ideal"
    return f"the {'highest' if measure.better == 'higher' else 'lowest'} {measure.average} {measure.title}"


def _where(results: Results, scenario: Scenario) -> str:
    return results.labels[scenario.case].after(f"at n = {scenario.n:,}")


def _aside(ranking: Ranking) -> str:
    pair = [ranking.best, ranking.runner_up]
    if any(row.defined < row.replicates for row, _ in pair):
        return " (where both have a value)"
    return " (fallback rules play a part)" if any(fallbacks.notable(cell) for _, cell in pair) else ""


def _margin(ranking: Ranking) -> str:
    return "an infinite margin" if math.isinf(ranking.lead.value) else with_error(*ranking.lead)


def _only_ranking(results: Results, measure: Standings, scenario: Scenario, ranking: Ranking) -> str:
    best = ranking.best.row
    runner_up = ranking.runner_up.row.estimator
    value = f"{_where(results, scenario)}, {rounded(measure.centre(best))}"
    if ranking.lead.value == 0:
        return f"{best.estimator} and {runner_up} share {_best_value(measure)} {value}{_aside(ranking)}."
    outcome = "which is beyond the Monte Carlo error"
    if ranking.tied == [runner_up]:
        outcome = "which is within the Monte Carlo error"
    elif ranking.tied:
        outcome = f"but is within the Monte Carlo error of {listing(ranking.tied)}"
    elif ranking.unjudged:
        outcome = f"but there is no standard error for its lead over {listing(ranking.unjudged)}"
    return (
        f"{best.estimator} has {_best_value(measure)} {value}. "
        f"It leads {runner_up} by {_margin(ranking)}, {outcome}{_aside(ranking)}."
    )


def _tally(results: Results, measure: Standings) -> str:
    """Who wins where, counting only the leads that are beyond the Monte Carlo error."""
    ranked = [scenario for scenario, _ in measure.rankings()]
    wins: dict[str, list[Scenario]] = {}
    close = []
    for scenario, ranking in measure.rankings():
        if ranking.is_clear:
            wins.setdefault(ranking.best.row.estimator, []).append(scenario)
        else:
            close.append(scenario)
    best = _best_value(measure)
    if not wins:
        return f"In none of the {len(ranked):,} scenarios does an estimator have {best} beyond the Monte Carlo error."
    if len(wins) == 1 and not close:
        [winner] = wins
        everywhere = "at every n" if len(results.record.cases) == 1 else f"in all {len(ranked):,} scenarios"
        if len(ranked) < len(measure.scenarios):
            everywhere = f"in all {len(ranked):,} scenarios that are ranked"
        return f"{winner} has {best} {everywhere}, beyond the Monte Carlo error."

    places = {name: _named_place(results, won, measure.scenarios) for name, won in wins.items()}
    if len(wins) <= MOST_NAMED and all(places.values()):
        elsewhere = _named_place(results, close, measure.scenarios) or "elsewhere"
    else:
        places = _counted_places(wins, len(ranked))
        elsewhere = f"in the other {len(close):,}" if len(close) > 1 else "in one"
    first, *others = places
    winners = _clauses([f"{first} has {best} {places[first]}", *(f"{name} {places[name]}" for name in others)])
    if close:
        lacks_error = any(ranking.unjudged for _, ranking in measure.rankings())
        doubt = " or has no standard error" if lacks_error else ""
        return f"{winners}; {elsewhere} the lead is within the Monte Carlo error{doubt}."
    return f"{winners}, each beyond the Monte Carlo error."


def _counted_places(wins: dict[str, list[Scenario]], total: int) -> dict[str, str]:
    first, *others = sorted(wins, key=lambda name: -len(wins[name]))
    places = {first: f"in {len(wins[first]):,} of {total:,} scenarios"}
    places |= {name: f"in {len(wins[name]):,}" for name in others[: MOST_NAMED - 1]}
    rest = sum(len(wins[name]) for name in others[MOST_NAMED - 1 :])
    return places | {"other estimators": f"in {rest:,}"} if rest else places


def _named_place(results: Results, some: list[Scenario], scenarios: list[Scenario]) -> str:
    """`some` among all `scenarios`, by their sizes or their cases; empty if a few words cannot say it."""
    if not some:
        return ""
    if len(results.record.cases) == 1:
        sizes = [scenario.n for scenario in some]
        spanned = [scenario.n for scenario in scenarios if sizes[0] <= scenario.n <= sizes[-1]]
        return f"at n = {sizes_in_words(sizes)}" if len(sizes) <= MOST_SIZES_LISTED or sizes == spanned else ""
    cases = {scenario.case for scenario in some}
    labels = [str(results.labels[case]) for case in sorted(cases)]
    are_whole_cases = len(some) == sum(scenario.case in cases for scenario in scenarios)
    can_be_listed = len(labels) <= MOST_NAMED and not any("," in label for label in labels)
    return f"for {listing(labels)}" if are_whole_cases and can_be_listed else ""


def _clauses(parts: list[str]) -> str:
    """Unlike `listing`, for parts that may hold an "and" of their own."""
    *others, final = parts
    return ", ".join([*others, f"and {final}"]) if others else final


def _largest_lead(results: Results, measure: Standings) -> str:
    """A lead over mostly fallback rules says little of the estimators, so any other comes first."""

    def interest(pair: tuple[Scenario, Ranking]) -> tuple[bool, float]:
        ranking = pair[1]
        is_own = not (fallbacks.dominant(ranking.best.cell) or fallbacks.dominant(ranking.runner_up.cell))
        return is_own, ranking.lead.value

    clear = [(scenario, ranking) for scenario, ranking in measure.rankings() if ranking.is_clear]
    if not clear:
        return ""
    scenario, ranking = max(clear, key=interest)
    opening = "The largest lead" if len(clear) > 1 else "The clear lead"
    if any(other.lead.value > ranking.lead.value for _, other in clear):
        opening = "Where most fits are ordinary, the largest lead"
    return (
        f"{opening} is that of {ranking.best.row.estimator} over {ranking.runner_up.row.estimator} "
        f"{_where(results, scenario)}, by {_margin(ranking)}{_aside(ranking)}."
    )


def levels(results: Results, measure: Standings) -> list[str]:
    """How large the measure is, where there is nothing to rank."""
    known: dict[str, list[tuple[Scenario, Entry]]] = {}
    for scenario in measure.scenarios:
        for name, entry in scenario.entries.items():
            if not math.isnan(measure.centre(entry.row)):
                known.setdefault(name, []).append((scenario, entry))
    subject = f"The {measure.average} {measure.title}"
    if not known:
        return [f"{subject} has no value in any scenario."]
    if len(known) == 1 and len(results.record.cases) == 1:
        [(name, curve)] = known.items()
        return [f"{subject} of {name} is {_course(measure, [entry for _, entry in curve])}."]

    values = {name: [measure.centre(entry.row) for _, entry in own] for name, own in known.items()}
    if len(values) > MOST_NAMED:
        everything = [value for own in values.values() for value in own]
        return [f"{subject} is {in_range(everything)} across the estimators and scenarios."]
    return [f"{subject} is {listing(f'{in_range(own)} for {name}' for name, own in values.items())}."]


def _course(measure: Standings, curve: list[Entry]) -> str:
    """The values at the smallest and the largest n, and that of the Bayes rule."""
    ends = {entry.row.n: measure.centre(entry.row) for entry in (curve[0], curve[-1])}
    text = listing(f"{rounded(value, EXACT_DIGITS)} at n = {n:,}" for n, value in ends.items())
    ideal = curve[0].row.best
    return f"{text}, against {rounded(ideal, EXACT_DIGITS)} for the Bayes rule" if math.isfinite(ideal) else text
