"""What every measure and every evaluator must do."""

import pickle

import numpy as np
import pytest
from scipy import stats

from excessrisk_sim.measures.base import Measure
from excessrisk_sim.measures.evaluators import EVALUATORS, Contour, Evaluator, Linear, Series, evaluator_for
from excessrisk_sim.measures.several.table import SEVERAL_MEASURES
from excessrisk_sim.measures.table import MEASURES
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.sampling.designs import Balanced
from excessrisk_sim.sampling.sampler import sampler_for
from helpers import (
    CURVED,
    EVERY_ESTIMATOR,
    HEAVY,
    LOGISTIC,
    SKEWED,
    S,
    assert_concatenation_equal,
    concrete_subclasses,
    experiment,
    rows_of,
)
from helpers_pilots import pilot, pilot_frame

FAMILIES = {"common": S | {"prior": 0.3}, "curved": CURVED, "t": HEAVY, "mixture": SKEWED, "logistic": LOGISTIC}
FAMILIES["pilot"] = pilot(pilot_frame(dim=2), prior=0.3)
EXPERIMENTS = {name: experiment(population, "lda", weight=2) for name, population in FAMILIES.items()}
RNG = np.random.default_rng(0)
RULES_BY_DEGREE = {
    1: Scores(RNG.normal(size=(6, 3))),
    2: Scores.of(RNG.normal(size=6), RNG.normal(size=(6, 2)), RNG.normal(size=(6, 2, 2))),
}
APPLICABLE = [
    (kind, family, degree)
    for kind in EVALUATORS
    for family, each in EXPERIMENTS.items()
    for degree in RULES_BY_DEGREE
    if kind.of(each.problem, degree)
]


def test_every_measure_is_in_the_table():
    assert concrete_subclasses(Measure) == {*MEASURES.values(), *SEVERAL_MEASURES.values()}


def test_every_evaluator_is_in_the_table_and_is_covered():
    assert concrete_subclasses(Evaluator) == set(EVALUATORS) == {kind for kind, _, _ in APPLICABLE}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("options", EVERY_ESTIMATOR, ids=lambda options: options["method"])
def test_values_depend_on_their_own_replicate_alone_and_change_no_other(family, options):
    if "perturbation" in options["method"] and family in ("t", "mixture", "logistic", "pilot"):
        pytest.skip("needs Gaussian classes")
    measures = [{"measure": "cv_error", "folds": 3} if key == "cv_error" else key for key in MEASURES]
    each = experiment(FAMILIES[family], options, weight=2, measures=measures, points=256)
    for n in 1, 30:
        whole = each.simulate(n, 1, 7).columns
        on_a_worker = pickle.loads(pickle.dumps(each))
        parts = [on_a_worker.simulate(n, *span).columns for span in [(1, 2), (2, 7)]]
        assert_concatenation_equal(parts, whole)
        for name, values in (
            experiment(FAMILIES[family], options, weight=2, points=256).simulate(n, 1, 7).columns.items()
        ):
            np.testing.assert_array_equal(whole[name], values)
    for measure in each.panel.measures:
        if measure.key not in ("coefficient_error", "ppv", "npv"):
            assert np.isfinite(whole[measure.name][whole["status"] == 0]).all(), measure.name


@pytest.mark.parametrize("family", ["common", "curved"])
def test_the_bayes_rule_has_the_best_value(family):
    truth = EXPERIMENTS[family].truth
    rule = truth.problem.population.coordinates.to_user(truth.bayes_rule)
    fixed = {
        "method": "fixed",
        "intercept": rule.intercept[0],
        "linear": rule.linear[0],
        "quadratic": rule.curvature[0],
    }
    each = experiment(FAMILIES[family], fixed, weight=2, measures=list(MEASURES))
    columns = each.simulate(200, 0, 100).columns
    for measure in each.panel.measures:
        values = columns[measure.name]
        noise = 4 * stats.sem(values) + 1e-8
        assert values.mean() == pytest.approx(measure.best.value, abs=noise, nan_ok=True), measure.name


@pytest.mark.parametrize(("kind", "family", "degree"), APPLICABLE)
def test_risks_against_counted_errors(kind, family, degree):
    each = EXPERIMENTS[family]
    rules = RULES_BY_DEGREE[degree]
    [sample] = sampler_for(Balanced(each.problem.population), 0, 200_000).draw(0, 1, "rows")
    zeros, ones = np.split(rows_of(sample)[0].T, 2)
    prior = FAMILIES[family]["prior"]
    losses = (1 - prior) * (rules(zeros) > 0) + 2 * prior * (rules(ones) <= 0)

    evaluator = kind.of(each.problem, degree)
    risks = evaluator.risks(rules)
    unmet = 5 / len(zeros)  # errors too rare for the sample to hold
    assert (np.abs(risks - losses.mean(axis=1)) < 4.5 * stats.sem(losses, axis=1) + unmet).all()
    accuracy = 1e-8 if family == "logistic" else 1e-12
    excess = evaluator.excess(rules, each.truth.bayes.risk)
    np.testing.assert_allclose(excess, risks - each.truth.bayes.risk, atol=accuracy)
    for scale in 1e-100, 1e100:
        np.testing.assert_allclose(evaluator.risks(rules * scale), risks, atol=1e-12)


@pytest.mark.parametrize(
    ("family", "degree", "kind"), [("common", 1, Series), ("curved", 1, Linear), ("common", 2, Contour)]
)
def test_the_most_exact_evaluator_is_chosen(family, degree, kind):
    assert type(evaluator_for(EXPERIMENTS[family].problem, degree)) is kind
