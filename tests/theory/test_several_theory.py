"""The floor, the constant and the verdict for three or more classes."""

import math

import numpy as np
import pytest

import excessrisk as er
from excessrisk_analysis import verdict
from excessrisk_sim.errors import NoTheory
from excessrisk_sim.estimators.several.qda import SeveralQda
from excessrisk_sim.measures.several.truth import SeveralTruth
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.theory.capabilities import HasNumericalLimit
from excessrisk_sim.theory.several import faces
from excessrisk_sim.theory.several.asymptotics import SeveralAsymptotics
from helpers import CURVED, WIDE, experiment, run, study
from helpers_several_risk import SCENARIOS

CONSTANTS = [(name, constant) for name, scenario in SCENARIOS.items() for constant in scenario["constants"]]
PUBLISHED = SCENARIOS["published_qda"]["population"]
TRIANGLE = SCENARIOS["equilateral"]["population"]
STUDENT = {"classes": [{"mean": mean, "df": 8} for mean in ([0, 0], [2, 0], [0, 2])]}


@pytest.fixture
def quickly(monkeypatch):
    """Only as many lines as the promised error takes."""
    monkeypatch.setattr(faces, "CHEAP_AIM", faces.FIRM_AIM)


def on_a_line(outer_prior):
    """The middle class touches the face between the others where its prior is e^(−1/2) of theirs."""
    priors = [outer_prior, 1 - 2 * outer_prior, outer_prior]
    return {"classes": [{"mean": [x, 0], "prior": prior} for x, prior in zip([-1, 0, 1], priors, strict=True)]}


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize(
    ("name", "given"), CONSTANTS, ids=[f"{name} {each['method']} {each['sampling']}" for name, each in CONSTANTS]
)
def test_the_constant_is_the_reference_value(name, given):
    scenario = SCENARIOS[name]
    keys = {"sampling": given["sampling"], "weight": scenario.get("weights", 1)}
    prediction = experiment(scenario["population"], given["method"], **keys).theory.prediction
    assert (prediction.floor, prediction.reason) == (0, "")
    assert prediction.constant_se < 0.003 * prediction.constant
    error = math.hypot(prediction.constant_se, given.get("se", 0))
    assert abs(prediction.constant - given["value"]) < 4 * error + given.get("tolerance", 0) / 4


@pytest.mark.usefixtures("quickly")
@pytest.mark.parametrize("population", [CURVED, WIDE, {"class0": {"mean": 0}, "class1": {"mean": 1, "cov": 3}}])
def test_two_classes_have_their_exact_constant(population):
    two = experiment(population, "qda", weight=2)
    estimator = SeveralQda(two.estimator.options, two.problem, two.design)
    prediction = SeveralAsymptotics(estimator, two.design, SeveralTruth(two.problem)).prediction
    assert abs(prediction.constant - two.theory.prediction.constant) < 4 * prediction.constant_se


def test_the_faces_share_the_constant():
    thirds = dict.fromkeys([(0, 1), (0, 2), (1, 2)], 1 / 3)
    assert experiment(TRIANGLE, "lda").theory.face_shares() == pytest.approx(thirds, rel=0.005)
    assert list(experiment(SCENARIOS["collinear"]["population"], "lda").theory.face_shares()) == [(0, 1), (1, 2)]
    with pytest.raises(NoTheory, match="true model"):
        experiment(PUBLISHED, "lda").theory.face_shares()


@pytest.mark.parametrize(
    ("population", "method", "reason"),
    [
        (on_a_line(1 / (2 + math.exp(-0.5))), "lda", "tie along a whole face"),
        (
            {"classes": [{"mean": 0, "cov": cov, "prior": prior} for cov, prior in [(3, 0.9), (1, 0.05), (2, 0.05)]]},
            "qda",
            "No two classes meet",
        ),
        (
            {"classes": [{"mean": [0, 0], "cov": [1, 2]}, {"mean": [0, 0], "cov": [2, 1]}, {"mean": [9, 0]}]},
            "qda",
            "does not settle",
        ),
        ({"classes": [{"mean": [0, 0], "cov": cov} for cov in (1, 2, 3)]}, "lda", "no limit rule"),
        (STUDENT, "lda", "tends to the Bayes rule without being one"),
    ],
)
def test_there_is_a_reason_where_there_is_no_constant(population, method, reason):
    prediction = experiment(population, method).theory.prediction
    assert math.isnan(prediction.constant)
    assert reason in prediction.reason
    assert math.isnan(prediction.floor) if reason == "no limit rule" else prediction.floor == 0


def test_an_exact_floor_is_where_the_curve_ends():
    each = experiment(PUBLISHED, "lda")
    excess = each.simulate(10**12, 0, 100).columns["excess"]
    assert each.theory.prediction.floor == pytest.approx(excess.mean(), rel=1e-4)
    assert each.theory.prediction.floor_se < 1e-9


@pytest.mark.parametrize(
    ("population", "estimator", "n"),
    [
        (SCENARIOS["five_classes_p10"]["population"], "naive_bayes", 10**6),
        ({"classes": [STUDENT["classes"][0] | {"scale": 4}, *STUDENT["classes"][1:]]}, "lda", 5000),
    ],
    ids=["lines", "points"],
)
def test_the_error_of_an_integrated_floor_cancels_above_it(population, estimator, n):
    results = run(population, estimator, n, replicates=200)
    [row] = results.summary.itertuples()
    [curve] = results.record.cases[0].curves
    assert 0 < curve.floor_se < 0.01 * curve.floor
    assert row.mean_excess_se == pytest.approx(math.hypot(curve.floor_se, row.scaled_excess_se / row.n))
    assert results.verdicts.verdict[0] == "no_prediction"

    each = experiment(population, estimator)
    sample = next(each.sampler(row.n).draw(0, 200, each.estimator.reads))
    plain = each.panel.columns(each.estimator.fit(sample), sample, None)["excess"]
    plain_se = plain.std() / math.sqrt(len(plain))
    assert abs(plain.mean() - row.mean_excess) < 4 * math.hypot(plain_se, row.mean_excess_se)
    if each.truth.classes:
        assert row.scaled_excess_se < n * plain_se / 5


class NoisyLimit(HasNumericalLimit):
    def __init__(self, exact, seed):
        rng = np.random.default_rng(seed)
        self._estimates = [exact + Scores(0.01 * rng.normal(size=exact.affine.shape)) for _ in range(8)]

    @property
    def limit(self):
        return sum(self._estimates[1:], self._estimates[0]) * (1 / 8)

    @property
    def limit_estimates(self):
        return self._estimates


def test_the_error_of_a_numerical_limit_is_that_of_its_floor():
    lda = experiment(PUBLISHED, "lda")
    errors = []
    for seed in range(60):
        prediction = SeveralAsymptotics(NoisyLimit(lda.estimator.limit, seed), lda.design, lda.truth).prediction
        assert prediction.floor_se == pytest.approx(prediction.unshared_se)
        errors.append((prediction.floor - lda.theory.prediction.floor) / prediction.floor_se)
    assert 0.7 < np.sqrt(np.mean(np.square(errors))) < 1.6


@pytest.mark.parametrize("given", SCENARIOS["published_qda"]["fixed_rules"][:2], ids=["exact", "simulated"])
def test_a_fixed_rule_stays_at_its_floor(given):
    fixed = {"method": "fixed"} | {key: given[key] for key in ("intercept", "linear", "quadratic") if key in given}
    [row] = run(PUBLISHED, [fixed], 100, replicates=300).summary.itertuples()
    assert ("Exact" in row.note) == ("quadratic" not in given)
    assert abs(row.mean_risk - given["risk"]["value"]) <= 4 * row.mean_risk_se + 1e-11
    assert abs(row.scaled_excess) <= 4 * row.scaled_excess_se


@pytest.mark.slow
def test_the_published_constant_is_confirmed_and_a_wrong_one_refuted():
    results = run(PUBLISHED, "qda", [2000, 20_000], replicates=15_000)
    [judged] = results.verdicts.itertuples()
    assert judged.verdict == "confirmed"
    assert 0 < judged.predicted_se < 0.003 * judged.predicted

    [curve] = results.curves
    assert verdict.judge(curve.cells, "", False, True, 0.02 * judged.predicted).verdict == "inconclusive"
    assert results.record.cases[0].curves[0].asymptotic_from < 20_000
    for factor in 0.9, 1.1:
        for row in curve.cells:
            row.predicted = factor * judged.predicted
        assert verdict.judge(curve.cells, "", False, True, judged.predicted_se).verdict == "refuted"


@pytest.mark.parametrize(("factor", "expected"), [(1, "confirmed"), (0.8, "refuted")])
def test_a_declared_constant_gets_a_verdict(factor, expected):
    """The rule is the Bayes rule, with one boundary moved by a fixed multiple of 1/√n."""

    def moved(x, y, *, weight, rng):
        return np.array([-2, 0, -2 + 1 / math.sqrt(len(y))]), np.array([[-2.0], [0], [2]])

    density = math.exp(-0.5) / math.sqrt(2 * math.pi) / 3
    estimator = {"estimator": moved, "limit": "bayes", "constant": factor * density / 4}
    population = {"classes": [{"mean": -2}, {"mean": 0}, {"mean": 2}]}
    results = run(population, [estimator], [120, 400], replicates=600)
    assert results.summary.floor[0] == 0
    assert results.summary.scaled_quadratic.isna().all()
    assert results.verdicts.verdict[0] == expected


def test_a_near_tie_is_never_taken_for_a_refutation():
    """The curve rests for long at the value of the tie, which is far from C."""
    results = run(on_a_line(1 / (2 + math.exp(-0.5)) + 1e-5), "lda", [3000, 10_000, 30_000], replicates=20_000)
    [judged] = results.verdicts.itertuples()
    assert (results.summary.ratio > 1.5).all()
    assert math.isnan(judged.limit)
    assert judged.verdict == "inconclusive"


def test_numerical_errors_reach_the_prediction_and_the_efficiency():
    table = er.predict(study(TRIANGLE, ["lda", "qda"]))
    [row] = run(TRIANGLE, ["lda", "qda"], 100, replicates=20).efficiency.itertuples()
    assert (table.predicted_se > 0).all()
    assert row.predicted_se / row.predicted == pytest.approx(math.hypot(*(table.predicted_se / table.predicted)))
