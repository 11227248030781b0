"""The methods paragraph of a report."""

from collections.abc import Iterable, Iterator

from excessrisk_analysis.report.design import NEGLIGIBLE_BAYES_SE, Design
from excessrisk_analysis.report.ranking import FALSE_WINNER, MAX_UNDEFINED_PROPORTION, Standings, title_of
from excessrisk_analysis.results import Results
from excessrisk_analysis.wording import figure, short_path
from excessrisk_sim.estimators.base import Learner
from excessrisk_sim.estimators.table import ESTIMATORS
from excessrisk_sim.options.words import listing
from excessrisk_sim.populations.priors import priors_in_words
from excessrisk_sim.populations.problem import costs_in_words
from excessrisk_sim.rules.status import Status


def paragraph(design: Design, measures: list[Standings], table_number: int) -> str:
    """`table_number` is that of the design table."""
    results = design.results
    table = f"Table {table_number}"
    sentences = [
        *_cases(design, table),
        *_population(design, table),
        *_training(design, table),
        *_measures(design),
        *(_describe_ranking(measures) if len(results.estimators) > 1 else []),
        *_simulation(design),
        *_exceptions(results),
    ]
    versions = listing(f"{name} {number}" for name, number in results.record.versions.items() if name != "code")
    return " ".join([*sentences, f"Computations used {versions}."])


def _common(texts: Iterable[str]) -> str:
    """What every case says; empty if they differ."""
    first, *others = dict.fromkeys(texts)
    return "" if others else first


def _cases(design: Design, table: str) -> Iterator[str]:
    studied = f"We studied the {len(design.cases):,} cases of {table}"
    if len(design.cases) == 1:
        if design.has_populations:
            yield f"{table} gives the distribution of each class."
    elif design.has_populations:
        yield f"{studied}, which gives the distribution of each class."
    elif design.values:
        yield f"{studied}, which varied {listing(map(short_path, design.values))}."
    else:
        yield f"{studied}."


def _population(design: Design, table: str) -> Iterator[str]:
    descriptions = [settings.population.describe() for settings in design.settings]
    if not design.has_populations:
        first = descriptions[0]
        yield _common(descriptions) or f"In the first case, {first[0].lower()}{first[1:]}"
    yield from _priors_and_costs(design, table)
    if any(settings.population.decides_sizes for settings in design.settings):
        yield "The prior of a population that draws its own labels was estimated from a large draw."


def _priors_and_costs(design: Design, table: str) -> Iterator[str]:
    if all(len(case.priors) == 2 for case in design.cases):
        prior = _common(f"{case.priors[1]:g}" for case in design.cases) or f"as in {table}"
        weight = _common(f"{case.weights[1]:g}" for case in design.cases) or f"the weight in {table}"
        yield f"The prior of class 1 was {prior}, and missing it cost {weight} against 1 for a false alarm."
        return
    priors = _common(priors_in_words(case.priors) for case in design.cases) or f"the priors were as in {table}"
    costs = _common(costs_in_words(case.weights) for case in design.cases) or f"the costs were the weights in {table}"
    yield f"{priors[0].upper()}{priors[1:]}, and {costs}."


def _training(design: Design, table: str) -> Iterator[str]:
    sizes = _common(listing(f"{n:,}" for n in settings.sizes) for settings in design.settings)
    of_size = f"size n = {sizes}" if sizes else f"the sizes in {table}"
    ways = dict.fromkeys(settings.design.phrase for settings in design.settings)
    yield f"Training samples of {of_size} were drawn {', or '.join(ways)}."
    yield from _training_law(design, table)

    estimators = []
    for name in design.results.estimators:
        texts = [method.describe() for each in design.settings for method in each.estimators if method.name == name]
        if name in design.estimators:
            estimators.append(f"{name} (see {table})")
        else:
            estimators.append(f"{name} ({_common(texts) or f'in the first case, {texts[0]}'})")
    same_draws = ", on the same draws" if len(estimators) > 1 else ""
    yield f"We evaluated {listing(estimators)}{same_draws}."


def _training_law(design: Design, table: str) -> Iterator[str]:
    if design.has_trainings:
        yield f"{table} says how their law differed from the population, on which the rules were judged."
    elif any(design.trainings):
        yield f"{design.trainings[0]} The rules were judged on the population itself."


def _measures(design: Design) -> Iterator[str]:
    results = design.results
    options = {each.name: each.describe() for settings in design.settings for each in settings.measures}
    definitions = []
    for name in results.measure_names:
        definition = ", ".join(filter(None, [results.kind_of(name).definition, options.get(name)]))
        definitions.append(f"{title_of(results, name)} ({definition})")
    yield f"For each fitted rule we computed the {listing(definitions)}."


def _describe_ranking(measures: list[Standings]) -> Iterator[str]:
    yield (
        "An estimator was called best only if it led every other in a one-sided t test, at the level "
        f"{FALSE_WINNER:g} divided by the number of estimators."
    )
    yield "Means were compared in pairs on the same draws."
    unpaired = "unpaired, with the sum of the two standard errors"
    if by_median := [measure.title for measure in measures if measure.by_median and measure.better != "neither"]:
        yield f"For the {listing(by_median)}, medians were compared instead, {unpaired}."
    if any(measure.better == "nearer" and not measure.by_median for measure in measures):
        yield f"Means on opposite sides of the ideal value were compared {unpaired}."
    if any(scenario.obstacle for measure in measures for scenario in measure.scenarios):
        yield (
            "No estimator was ranked where a fit failed, or where the measure was undefined in over "
            f"{MAX_UNDEFINED_PROPORTION:.0%} of an estimator's replicates."
        )


def _simulation(design: Design) -> Iterator[str]:
    results = design.results
    summary = results.summary
    fewest = summary["replicates"].min()
    most = summary["replicates"].max()
    replicates = f"{most:,}" if fewest == most else f"between {fewest:,} and {most:,}"
    precision = _common(figure(settings.precision) for settings in design.settings)
    goal = f", aiming at a relative standard error of {precision}" if precision else ""
    seed = _common(f"seed {settings.seed}" for settings in design.settings) or "the seed varied with the case"
    yield f"Each cell had {replicates} replicates{goal} ({seed})."
    yield from _judging(design)
    error = summary["bayes_risk_se"].max()
    if error > NEGLIGIBLE_BAYES_SE:
        yield f"The Bayes risk came from numerical integration; the standard errors include its error of {error:.1g}."
    if (summary["variance_reduction"] > 1).any():
        yield (
            "Means used cross-fitted control variates built from the influence function, and the known probability of "
            "a class too small to fit, wherever these improved on the plain average."
        )
    if summary["scaled_quadratic"].notna().any() and (results.verdicts["declaration"] != "").any():
        yield (
            "Where the Bayes rule was declared as the limit, each fitted score was scaled to the mean square of the "
            "Bayes score, and the constant was measured as n times the mean quadratic approximation to its excess risk."
        )
    if any(cell.exact for _, _, cell in results.record.cells()):
        yield "Where the law of a rule was known, its means were exact."


def _judging(design: Design) -> Iterator[str]:
    results = design.results
    if results.has_excess:
        yield "The excess risk of each rule was computed from the population, with no test set."
    if any(row.integration_noise > 0 and row.has_bayes_risk for row in results.cells()):
        has_lines = any(each.population.class_count > 2 and each.population.is_gaussian for each in design.settings)
        over = "fresh random lines or points" if has_lines else "fresh points"
        yield f"Where it had no closed form, it was integrated over {over} with the true class probabilities."
    populations = [settings.population for settings in design.settings]
    subsampled = [each.is_finite for each in populations]
    if any(subsampled):
        opening = "Each" if all(subsampled) else "Where the pilot's own rows were used, each"
        yield (
            f"{opening} rule was judged on all the rows that it was not trained on, the same for every estimator. "
            "Unless the subset was a simple random one, their classes were weighted to the prior. Standard errors are "
            "conditional on this pilot: they measure the choice of subsets, and not how another pilot would differ."
        )
    if any(not (each.has_posterior or each.is_finite) for each in populations):
        opening = "Where there was no posterior, each" if results.has_excess or any(subsampled) else "Each"
        yield (
            f"{opening} rule was judged on fresh labelled rows, the same for every estimator. "
            "Standard errors include their noise. Standard deviations and quantiles are net of it, or are not given."
        )


def _exceptions(results: Results) -> Iterator[str]:
    """What was done about the draws that gave no ordinary fit."""
    summary = results.summary
    exceptional = summary[[status.name for status in Status if status != Status.ok]].to_numpy().sum()
    fits = summary["replicates"].sum()
    yield f"No draw was redrawn or dropped, and {exceptional:,} of {fits:,} fits were exceptional."
    if summary["failed"].any():
        yield f"Of those, {summary['failed'].sum():,} failed; the values of their cells are over the other fits."
    used = {curve.method for case in results.record.cases for curve in case.curves}
    learners = [kind for method, kind in ESTIMATORS.items() if method in used and issubclass(kind, Learner)]
    if learners:
        yield "A class that was absent from a sample was never predicted."
        yield from filter(None, (kind.options_type.fallback for kind in learners))
        yield "Standard errors allow for rare samples of known chance and for heavy tails, which a run may not meet."
    if summary["unconverged"].any():
        yield "A fit that stopped before converging was used as it stood."
