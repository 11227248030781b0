"""The risk of rules for three or more classes: exactly, and on random lines."""

import math
import pickle

import numpy as np
import pytest
from scipy import special

from excessrisk_sim.measures.several.truth import SeveralTruth
from excessrisk_sim.measures.two.truth import TwoClassTruth
from excessrisk_sim.rules.scores import Scores
from helpers import CURVED, WIDE, experiment, run
from helpers_several_risk import SCENARIOS, problem_of, rule_on, truth_of

FIXED_RULES = [(name, rule) for name, scenario in SCENARIOS.items() for rule in scenario["fixed_rules"]]
PUBLISHED = SCENARIOS["published_qda"]["population"]
TRIANGLE = SCENARIOS["equilateral"]["population"]
UNEQUAL = {"classes": [{"mean": [0, 0, 0]}, {"mean": [2, 0, 0], "cov": 2}, {"mean": [0, 2, 1], "cov": [1, 3, 0.5]}]}
ON_A_LINE = [{"mean": [-2], "prior": 0.2}, {"mean": [0], "cov": 2, "prior": 0.5}, {"mean": [3], "prior": 0.3}]


def on_lines(truth, rule, reference=None):
    return truth.lines.integrated(lambda lines: truth.lines.added_risk(lines, rule, reference), effort=0.05)


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_bayes_risk_is_the_reference_value(name):
    risk, error = truth_of(name).bayes
    assert error < (3e-4 if name in ("five_classes_p10", "concentric_p10") else 1e-9)
    assert risk == pytest.approx(SCENARIOS[name]["bayes_risk"]["value"], abs=4 * error + 1e-11)


@pytest.mark.parametrize(("name", "given"), FIXED_RULES, ids=[f"{name} {rule['name']}" for name, rule in FIXED_RULES])
def test_a_fixed_rule_has_the_reference_risk(name, given):
    truth = truth_of(name)
    rule = rule_on(truth, given["intercept"], given["linear"], given.get("quadratic"))
    excess = given["risk"]["value"] - SCENARIOS[name]["bayes_risk"]["value"]
    value, se = on_lines(truth, rule)
    assert abs(value - excess) < 4 * se < 0.06 * excess
    is_exact = truth.class_count == 3 and "quadratic" not in given
    assert truth.risks(rule)[0] == pytest.approx(given["risk"]["value"] if is_exact else np.nan, abs=1e-13, nan_ok=True)


@pytest.mark.parametrize(
    ("intercept", "slopes", "cuts"),
    [
        ([-1, 0, -1.5], [-1, 0, 1], [-1, 1.5]),
        ([0, 0, 0], [-1, 0, 1], [0, 0]),  # the middle class leads at one point, which is its mean
        ([0, -np.inf, -1], [0, 5, 1], [1, 1]),
        ([0, 0, -1], [0, 0, 1], [1, 1]),  # a tie goes to the earlier class
        ([0, 1, 0], [0, 0, 1], [-np.inf, 1]),
        ([-1, -1, 1], [0, 0, 0], [-np.inf, -np.inf]),
        ([0, 0, 0], [0, 0, 0], [np.inf, np.inf]),
        ([-np.inf, 0, -np.inf], [1, 2, 3], [-np.inf, np.inf]),
    ],
)
@pytest.mark.parametrize("scale", [1, 2.0**-900, 2.0**900])
def test_rules_that_cut_a_line_in_degenerate_ways(intercept, slopes, cuts, scale):
    truth = SeveralTruth(problem_of(ON_A_LINE))
    rule = rule_on(truth, intercept, np.array(slopes)[:, None]) * scale
    edges = np.array([-np.inf, *cuts, np.inf])
    expected = 1.0
    for label, each in enumerate(ON_A_LINE):
        low, high = special.ndtr((edges[label : label + 2] - each["mean"][0]) / math.sqrt(each.get("cov", 1)))
        expected -= each["prior"] * (high - low)
    assert truth.risks(rule)[0] == pytest.approx(expected, abs=1e-14)
    value, se = on_lines(truth, rule)
    assert abs(truth.bayes.risk + value - expected) < 4 * se + 1e-12


def test_lines_agree_with_the_formula_on_random_problems():
    rng = np.random.default_rng(1)
    errors = []
    for dim in [2, 3, 5] * 6:
        roots = rng.normal(size=(3, dim, dim))
        classes = [{"mean": rng.normal(size=dim), "cov": root @ root.T + 0.1 * np.eye(dim)} for root in roots]
        truth = SeveralTruth(problem_of(classes, list(rng.uniform(1, 4, 3))))
        rule, reference = (Scores(rng.normal(size=(3, dim + 1))) for _ in range(2))
        value, se = on_lines(truth, rule, reference)
        errors.append((value - truth.risks(rule)[0] + truth.risks(reference)[0]) / se)
    assert np.abs(errors).max() < 4
    assert 0.5 < np.std(errors) < 1.6


def test_classes_with_one_density_still_have_lines():
    truth = SeveralTruth(problem_of([{"mean": [0, 0]}, {"mean": [0, 0]}, {"mean": [2, 1]}], [1, 2, 1]))
    rule = Scores(np.random.default_rng(2).normal(size=(3, 3)))
    value, se = on_lines(truth, rule)
    assert abs(value - truth.excess(rule)[0]) < 4 * se < 0.02 * value


@pytest.mark.parametrize("population", [CURVED, WIDE])
@pytest.mark.parametrize("size", [0.1, 1e-4])
def test_two_classes_have_their_exact_excess(population, size):
    problem = experiment(population, "qda", weight=2).problem
    two = TwoClassTruth(problem)
    several = SeveralTruth(problem)
    dim = problem.population.dim
    rng = np.random.default_rng(3)
    score = two.bayes_rule + Scores.of(1, rng.normal(size=dim), rng.normal(size=(dim, dim))) * size
    value, se = on_lines(several, Scores.joined([score * 0.0, score]))
    assert abs(value - two.excess(score)[0]) < 4 * se < 0.25 * value
    assert abs(several.bayes.risk - two.bayes.risk) < 4 * several.bayes.error + 1e-11


def test_nearly_equal_covariances_leave_a_tiny_error_in_the_bayes_risk():
    classes = [{"mean": [0, 0, 0]}, {"mean": [2, 0, 0]}, {"mean": [0, 2, 0], "cov": 1.001}]
    truth = SeveralTruth(problem_of(classes))
    floor = truth.excess(truth.classes.pooled().bayes_scores)[0]
    assert 0 < truth.bayes.error < 0.01 * floor < 1e-8
    assert vars(pickle.loads(pickle.dumps(truth)))["bayes"] == truth.bayes


@pytest.mark.parametrize(("population", "method"), [(PUBLISHED, "qda"), (TRIANGLE, "lda")])
def test_the_excess_stays_precise_as_n_grows(population, method):
    each = experiment(population, method)
    for n in 10**4, 10**9:
        columns = each.simulate(n, 0, 1500).columns
        scaled = n * columns["excess"]
        assert scaled.min() > 0
        assert abs(scaled.mean() - each.theory.prediction.constant) < 4 * scaled.std() / math.sqrt(len(scaled))
        assert n * math.sqrt(columns["noise"].mean()) < 0.2 * scaled.mean()


@pytest.mark.parametrize("points", [None, 16, 4096])
def test_the_noise_column_is_the_variance_that_lines_add(points):
    given = SCENARIOS["published_qda"]["fixed_rules"][1]
    fixed = {"method": "fixed"} | {key: given[key] for key in ("intercept", "linear", "quadratic")}
    count = 300 if points == 4096 else 2000
    columns = experiment(PUBLISHED, fixed, points=points).simulate(100, 0, count).columns
    assert columns["noise"].mean() == pytest.approx(columns["excess"].var(), rel=0.3)
    excess = given["risk"]["value"] - SCENARIOS["published_qda"]["bayes_risk"]["value"]
    assert abs(columns["excess"].mean() - excess) < 4 * math.sqrt(columns["noise"].mean() / count)


def test_a_probed_model_is_integrated_on_the_same_lines():
    population = SCENARIOS["square"]["population"]
    model = {"method": "sklearn", "class": "sklearn.discriminant_analysis.QuadraticDiscriminantAnalysis"}
    theirs = experiment(population, model).simulate(2000, 0, 5).columns["excess"]
    ours = [experiment(population, {"method": "qda", "divisor": each}) for each in ("unbiased", "mle")]
    assert any(theirs == pytest.approx(each.simulate(2000, 0, 5).columns["excess"], rel=1e-5) for each in ours)


def test_line_noise_is_flagged_where_it_widens_the_quantiles():
    assert "Test-set noise" in run(PUBLISHED, "qda", 1000, replicates=300, points=16, out="few").summary.note[0]
    assert "Test-set noise" not in run(PUBLISHED, "qda", 1000, replicates=300, out="usual").summary.note[0]


@pytest.mark.parametrize("method", ["lda", "qda", "naive_bayes"])
def test_no_digit_depends_on_the_batch(method):
    each = experiment(PUBLISHED, method)
    whole = each.simulate(12, 0, 60).columns["excess"]
    parts = [each.simulate(12, start, stop).columns["excess"] for start, stop in [(0, 1), (1, 38), (38, 60)]]
    assert np.array_equal(whole, np.concatenate(parts))


@pytest.mark.parametrize("method", ["lda", "qda"])
def test_a_large_shift_changes_nothing(method):
    moved = {"classes": [each | {"mean": [1e6 + x for x in each["mean"]]} for each in PUBLISHED["classes"]]}
    here, there = (experiment(population, method) for population in (PUBLISHED, moved))
    assert there.truth.bayes.risk == pytest.approx(here.truth.bayes.risk, abs=1e-9)
    excess = [each.simulate(10**6, 0, 1000).columns["excess"] - each.theory.prediction.floor for each in (here, there)]
    assert abs(excess[0].mean() - excess[1].mean()) < 4 * math.sqrt(2 / 1000) * excess[0].std()
    assert excess[1].std() == pytest.approx(excess[0].std(), rel=0.2)


def test_the_error_of_the_bayes_risk_enters_only_where_it_is_used():
    """LDA's risk is exact, and QDA's excess is integrated directly."""
    results = run(UNEQUAL, ["lda", "qda"], 10**8, replicates=200)
    lda, qda = results.summary.itertuples()
    error = lda.bayes_risk_se
    assert lda.mean_excess_se >= error > 10 * lda.mean_risk_se
    assert lda.scaled_excess_se == pytest.approx(lda.n * lda.mean_risk_se)
    assert qda.mean_risk_se >= error > 1000 * qda.mean_excess_se
    assert results.efficiency.difference_se[0] >= error
