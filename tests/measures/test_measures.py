"""Each measure against closed forms, mpmath, scikit-learn's metrics and plain loops."""

import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats
from sklearn import metrics
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, SGDClassifier

import excessrisk as er
from excessrisk_sim.measures import evaluators
from excessrisk_sim.rules.status import Status
from helpers import HEAVY, POPULATIONS, SKEWED, S, experiment, fits_with_rows, study

OF_SCORES = ["auc", "brier", "log_loss", "mape", "calibration_slope", "calibration_intercept"]
RATES = ["error", "sensitivity", "specificity", "ppv", "npv", "net_benefit"]


def measured(population, estimator, measures, n=50, count=1, **keys):
    return experiment(population, estimator, measures=measures, **keys).simulate(n, 0, count).columns


@pytest.mark.parametrize("case", POPULATIONS["gaussian_measures"])
def test_reference_values(case):
    names = [name for name in case["measures"] if name != "risk"]
    columns = measured(case["population"], {"method": "fixed", **case["fixed"]}, names, weight=case["weight"])
    for name in names:
        assert columns[name][0] == pytest.approx(case["measures"][name], abs=1e-5 if name == "mape" else 1e-8), name


@settings(max_examples=25)
@given(st.floats(0.3, 9), st.floats(0.02, 0.9), st.floats(-3, 3), st.floats(-2, 2), st.sampled_from([-1, 1, 1]))
def test_one_feature_against_adaptive_quadrature(separation, prior, log_slope, threshold, sign):
    slope = sign * 10**log_slope
    rule = {"method": "fixed", "intercept": -slope * threshold, "linear": slope}
    found = measured({"dim": 1, "separation": separation, "prior": prior}, rule, OF_SCORES)

    def expected(of_zero, of_one, step=threshold):
        def integrand(x):
            densities = np.exp(-((x + np.array([0.5, -0.5]) * separation) ** 2) / 2) / math.sqrt(2 * math.pi)
            u = slope * (x - threshold)
            return (1 - prior) * densities[0] * of_zero(u, x) + prior * densities[1] * of_one(u, x)

        cuts = np.clip(step + np.array([-30, -3, 0, 3, 30]) / abs(slope), -15, 15)
        return integrate.quad(integrand, -16, 16, points=cuts, epsabs=1e-12, limit=500, full_output=True)[0]

    def gap(u, x):
        return abs(special.expit(u) - special.expit(separation * x + special.logit(prior)))

    brier = expected(lambda u, x: special.expit(u) ** 2, lambda u, x: special.expit(-u) ** 2)
    log_loss = expected(lambda u, x: np.logaddexp(0, u), lambda u, x: np.logaddexp(0, -u))
    assert found["brier"][0] == pytest.approx(brier, abs=1e-8)
    assert found["log_loss"][0] == pytest.approx(log_loss, abs=1e-8, rel=1e-8)
    assert found["mape"][0] == pytest.approx(expected(gap, gap), abs=1e-7)
    assert found["auc"][0] == pytest.approx(float(mp.ncdf(sign * separation / math.sqrt(2))))
    assert found["calibration_slope"][0] == pytest.approx(separation / slope)
    a = found["calibration_intercept"][0]
    score = expected(lambda u, x: -special.expit(a + u), lambda u, x: special.expit(-a - u), threshold - a / slope)
    assert abs(score) < 1e-8


def labelled_sample(population, size):
    rng = np.random.default_rng(0)
    y = rng.random(size) < population["prior"]
    laws_by_class = [population[f"class{label}"] for label in (0, 1)]
    x = np.empty((size, 2))
    densities = []
    frozen = []
    for label, law in enumerate(laws_by_class):
        parts = law.get("components", [law])
        shares = [part.get("share", 1) for part in parts]
        matrices = [part.get("cov", part.get("scale")) for part in parts]
        matrices = [[[1, m["ar1"]], [m["ar1"], 1]] if isinstance(m, dict) else m for m in matrices]
        own = [
            stats.multivariate_t(part["mean"], matrix, part.get("df", np.inf))
            for part, matrix in zip(parts, matrices, strict=True)
        ]
        picks = rng.choice(len(parts), size, p=shares)
        for index, each in enumerate(own):
            rows = (y == label) & (picks == index)
            x[rows] = each.rvs(rows.sum(), rng)
        frozen.append((shares, own))
    densities = [sum(share * each.pdf(x) for share, each in zip(*pair, strict=True)) for pair in frozen]
    ones = population["prior"] * densities[1]
    return x, y, ones / (ones + (1 - population["prior"]) * densities[0])


def by_scikit_learn(y, u, posterior, weight):
    p = special.expit(u)
    predicted = u + math.log(weight) > 0
    return {
        "error": 1 - metrics.accuracy_score(y, predicted),
        "sensitivity": metrics.recall_score(y, predicted),
        "specificity": metrics.recall_score(~y, ~predicted),
        "ppv": metrics.precision_score(y, predicted),
        "npv": metrics.precision_score(~y, ~predicted),
        "net_benefit": (y & predicted).mean() - (~y & predicted).mean() / weight,
        "auc": metrics.roc_auc_score(y, u),
        "brier": metrics.brier_score_loss(y, p),
        "log_loss": metrics.log_loss(y, p),
        "mape": np.abs(p - posterior).mean(),
        "calibration_slope": LogisticRegression(alpha=0, tol=1e-8).fit(u[:, None], y).coef_[0, 0],
        "calibration_intercept": optimize.brentq(lambda a: (y - special.expit(a + u)).sum(), -10, 10),
    }


@pytest.mark.parametrize("population", [SKEWED, HEAVY])
def test_a_quadratic_rule_against_scikit_learns_metrics(population):
    rule = {"method": "fixed", "intercept": -0.8, "linear": [1.1, 0.2], "quadratic": [[0.15, 0.05], [0.05, -0.1]]}
    columns = measured(population, rule, RATES + OF_SCORES, count=100, weight=2)
    x, y, posterior = labelled_sample(population, 1_000_000)
    u = -0.8 + x @ rule["linear"] + ((x @ np.array(rule["quadratic"])) * x).sum(axis=1) - math.log(2)
    batches = [by_scikit_learn(y[k::20], u[k::20], posterior[k::20], 2) for k in range(20)]
    for name in RATES + OF_SCORES:
        theirs = [batch[name] for batch in batches]
        se = math.hypot(stats.sem(theirs), columns[name].std() / 10)
        assert abs(columns[name].mean() - np.mean(theirs)) < 4 * se, name


@pytest.mark.parametrize(
    "population", [{"dim": 2, "separation": 1.5}, {"dim": 10, "separation": 2.5, "prior": 0.03}], ids=["2", "10"]
)
def test_integration_has_negligible_bias_and_little_noise(population, monkeypatch):
    """The same fits, judged exactly and then at points."""
    exact = measured(population, "lda", OF_SCORES, n=300, count=1500)
    monkeypatch.setattr(evaluators, "EXACT_LAWS", [])
    each = experiment(population, "lda", measures=OF_SCORES)
    integrated = each.simulate(300, 0, 1500).columns
    for measure in each.panel.measures:
        defined = np.isfinite(exact[measure.name])
        errors = (integrated[measure.name] - exact[measure.name])[defined]
        spread = exact[measure.name][defined].std()
        # A hundredth of the spread between fits is the standard error of a mean over 10,000 of them.
        assert abs(errors.mean()) < 3.5 * math.hypot(stats.sem(errors), measure.shared_error) + spread / 100, (
            measure.name
        )
        assert 0 < errors.std() < spread / 2, measure.name


def test_fallback_rules_have_a_ranking_but_no_probabilities():
    names = ["auc", "brier", "calibration_slope", "coefficient_error", "sensitivity"]
    for method, n, fallback in ("logistic", 8, Status.separated), ("qda", 6, Status.singular):
        columns = measured(S | {"prior": 0.25}, method, names, n=n, count=200)
        status = columns["status"]
        assert {Status.ok, Status.one_class, fallback} == set(status)
        assert np.isfinite([columns["auc"], columns["sensitivity"]]).all()
        assert (columns["auc"][status == Status.one_class] == 0.5).all()
        for name in "brier", "calibration_slope":
            np.testing.assert_array_equal(np.isfinite(columns[name]), status == Status.ok)
    pseudo_inverse = measured({"dim": 9, "separation": 2}, "lda", names, n=8, count=20, sampling="balanced")
    assert np.isfinite(pseudo_inverse["brier"]).all()


@pytest.mark.parametrize("population", [S, SKEWED])
def test_a_constant_score_has_no_calibration_slope(population):
    columns = measured(population, {"method": "fixed", "intercept": -1}, [*OF_SCORES, "ppv"])
    prior = population.get("prior", 0.5)
    brier = prior * special.expit(1) ** 2 + (1 - prior) * special.expit(-1) ** 2
    assert (columns["auc"][0], columns["brier"][0]) == pytest.approx((0.5, brier), abs=0.004)
    assert np.isnan([columns[name] for name in ("calibration_slope", "ppv")]).all()
    assert columns["calibration_intercept"][0] == pytest.approx(special.logit(prior) + 1, abs=1e-4)


def test_a_scikit_learn_model_is_judged_by_its_own_probabilities():
    def judged(name, **params):
        estimator = {"method": "sklearn", "class": name, "params": params, "decision": "predict"}
        return measured(S, estimator, OF_SCORES, n=200, count=3, weight=3, points=2**15)

    theirs = judged("sklearn.linear_model.LogisticRegression", alpha=0, tol=1e-10)
    ours = measured(S, "logistic", OF_SCORES, n=200, count=3, weight=3)
    for name in OF_SCORES:
        np.testing.assert_allclose(theirs[name], ours[name], atol=1e-5)

    hinge = judged("sklearn.svm.LinearSVC")
    assert (np.isfinite(hinge["auc"]).all(), np.isnan(hinge["brier"]).all()) == (True, True)

    options = {"loss": "modified_huber", "alpha": 0.1, "random_state": 0}
    clipped = judged("sklearn.linear_model.SGDClassifier", **options)
    assert (np.isposinf(clipped["log_loss"]).all(), np.isnan(clipped["calibration_slope"]).all()) == (True, True)
    rows = er.rows(study(S), "lda", 200, 0)
    model = SGDClassifier(**options).fit(rows[["x1", "x2"]].to_numpy(), rows.y)
    test = er.rows(study(S), "lda", 400_000, 0)
    losses = (test.y - model.predict_proba(test[["x1", "x2"]].to_numpy())[:, 1]) ** 2
    assert abs(clipped["brier"][0] - losses.mean()) < 4 * losses.sem()


def test_the_coefficient_error_is_in_the_users_units():
    population = {"class0": {"mean": [0, 5], "cov": [4, 9]}, "class1": {"mean": [2, 8], "cov": [4, 9]}}
    [error] = measured(population, {"method": "fixed", "linear": [1, 0]}, "coefficient_error")["coefficient_error"]
    assert error == pytest.approx((1 - 2 / 4) ** 2 + (3 / 9) ** 2)
    assert np.isnan(measured(population, "qda", "coefficient_error")["coefficient_error"]).all()


@pytest.mark.parametrize("population", [S, SKEWED, HEAVY])
@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"method": "lda", "divisor": "mle"}, LinearDiscriminantAnalysis(solver="lsqr")),
        ({"method": "logistic"}, LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-10)),
        ({"method": "sklearn", "class": "sklearn.linear_model.LogisticRegression"}, LogisticRegression()),
    ],
    ids=["lda", "logistic", "sklearn"],
)
def test_training_and_leave_one_out_errors_against_a_plain_loop(population, options, model):
    each = experiment(population, options, measures=["training_error", {"measure": "cv_error", "folds": "loo"}])
    columns = each.simulate(60, 1, 3).columns
    for index, (x, y, _, _) in enumerate(list(fits_with_rows(experiment(population, options), 60, 3))[1:]):
        assert columns["training_error"][index] == pytest.approx(1 - model.fit(x, y).score(x, y))
        wrong = [model.fit(np.delete(x, k, 0), np.delete(y, k)).predict(x[k : k + 1])[0] != y[k] for k in range(60)]
        assert columns["cv_error"][index] == pytest.approx(np.mean(wrong))


@pytest.mark.parametrize("population", [S, SKEWED | {"prior": 0.5}])
def test_cross_validation_is_unbiased_for_the_error_of_a_smaller_sample(population):
    """Four stratified folds of 8 + 8 rows leave 6 + 6."""
    keys = {"sampling": "balanced", "count": 20_000}
    folded = measured(population, "lda", [{"measure": "cv_error", "folds": 4}], n=16, **keys)["cv_error"]
    smaller, same = (measured(population, "lda", "error", n=n, **keys)["error"] for n in (12, 16))
    se = math.hypot(stats.sem(folded), stats.sem(smaller))
    assert abs(folded.mean() - smaller.mean()) < 3.5 * se < folded.mean() - same.mean()


@pytest.mark.parametrize(
    ("rows", "count", "training", "left_out"),
    [(12, 2000, (0.21, 1.3), (18.54, 7.6)), (50, 500, (1.22, 0.9), (2.97, 1.7)), (400, 40, (1.83, 0.5), (1.97, 0.5))],
)
def test_fukunagas_table_5_9(rows, count, training, left_out):
    """Fukunaga (1990), in per cent with the printed standard deviations."""
    one = {"mean": [3.86, 3.10, 0.84, 0.84, 1.64, 1.08, 0.26, 0.01]}
    one["cov"] = [8.41, 12.06, 0.12, 0.22, 1.49, 1.77, 0.35, 2.73]
    names = ["training_error", {"measure": "cv_error", "folds": "loo"}]
    population = {"class0": {"mean": [0] * 8}, "class1": one}
    columns = measured(population, {"method": "qda", "prior": "known"}, names, 2 * rows, count, sampling="balanced")
    for name, (mean, sd) in ("training_error", training), ("cv_error", left_out):
        assert abs(100 * columns[name].mean() - mean) < sd / 2


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"measures": ["acu"]}, "auc"),
        ({"measures": ["auc", "AUC"]}, "twice"),
        ({"measures": [{"measure": "auc", "name": "status"}]}, "another column"),
        ({"measures": [{"measure": "auc", "folds": 3}]}, "unknown key"),
        ({"measures": [{"measure": "cv_error", "folds": 1}]}, "or loo"),
        ({"measures": "training_error", "sample_sizes": 1e9}, "rows must be drawn"),
        ({"measures": "cv_error", "sample_sizes": 3, "estimators": {"method": "logistic", "firth": True}}, "firth"),
        ({"points": 3}, "at least"),
        ({"cases": [{"name": "a"}, {"name": "a", "weight": 2}]}, "twice"),
    ],
)
def test_refusals(keys, words):
    with pytest.raises(er.InputError, match=words):
        er.check(study() | keys)
