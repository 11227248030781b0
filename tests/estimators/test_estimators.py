import math

import numpy as np
import pytest
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from excessrisk_sim.rules.status import Status
from helpers import CURVED, HEAVY, REFERENCE, SKEWED, WIDE, S, experiment, fit_rows, fits_with_rows, scaled


@pytest.mark.parametrize("population", [S, CURVED, SKEWED, HEAVY, WIDE])
@pytest.mark.parametrize(
    ("options", "model"),
    [
        ({"method": "lda", "divisor": "mle"}, LinearDiscriminantAnalysis(solver="lsqr")),
        (
            {"method": "qda", "divisor": "mle"},
            QuadraticDiscriminantAnalysis(solver="eigen")
            if hasattr(QuadraticDiscriminantAnalysis(), "solver")
            else None,
        ),
        ({"method": "naive_bayes", "divisor": "mle"}, GaussianNB(var_smoothing=0)),
        ({"method": "logistic"}, LogisticRegression(alpha=0, solver="newton-cholesky", tol=1e-13)),
    ],
    ids=["lda", "qda", "naive_bayes", "logistic"],
)
def test_against_scikit_learn(population, options, model):
    if model is None:
        pytest.skip("this scikit-learn divides QDA's covariances by n_k − 1")
    for x, y, status, rule in fits_with_rows(experiment(population, options, weight=3), 150, 4):
        model.fit(x, y)
        odds = (
            np.diff(model.predict_log_proba(x))[:, 0]
            if options["method"] == "naive_bayes"
            else model.decision_function(x)
        )
        assert status == Status.ok
        np.testing.assert_allclose(rule(x)[0], odds + math.log(3), rtol=1e-6, atol=1e-6)


def plain_plug_in(x, y, pooled, shrinkage, prior):
    """The definition, with unbiased divisors, at the training rows."""
    classes = [x[y == 0], x[y == 1]]
    scatters = [(part - part.mean(axis=0)).T @ (part - part.mean(axis=0)) for part in classes]
    score = math.log(prior / (1 - prior))
    for sign, part, scatter in zip((-1, 1), classes, scatters, strict=True):
        cov = sum(scatters) / (len(x) - 2) if pooled else scatter / (len(part) - 1)
        score += sign * stats.multivariate_normal(
            part.mean(axis=0), (1 - shrinkage) * cov + shrinkage * np.diag(np.diag(cov))
        ).logpdf(x)
    return score


@pytest.mark.parametrize("method", ["lda", "qda"])
@pytest.mark.parametrize(("n", "shrinkage"), [(60, 0), (60, 0.3), (8, 0.3), (8, 1)])
def test_shrinkage_and_a_known_prior_against_the_definition(method, n, shrinkage):
    each = experiment(
        WIDE | {"prior": 0.3}, {"method": method, "shrinkage": shrinkage, "prior": "known"}, sampling="balanced"
    )
    for x, y, status, rule in fits_with_rows(each, n, 3):
        assert status == Status.ok
        np.testing.assert_allclose(
            rule(x)[0], plain_plug_in(x, y, method == "lda", shrinkage, 0.3), rtol=1e-7, atol=1e-7
        )


@pytest.mark.parametrize("n", [3, 6, 10])
def test_singular_lda_uses_the_pseudo_inverse_of_the_correlations(n):
    for x, y, status, rule in fits_with_rows(experiment(WIDE, "lda", sampling="balanced"), n, 3):
        means = np.array([x[y == 0].mean(axis=0), x[y == 1].mean(axis=0)])
        cov = (x - means[y]).T @ (x - means[y]) / (n - 2)
        unit = np.outer(*[np.sqrt(np.diag(cov))] * 2)
        assert status == Status.singular
        np.testing.assert_allclose(
            rule.linear[0], np.linalg.pinv(cov / unit, 1e-10) / unit @ (means[1] - means[0]), rtol=1e-6
        )


def test_small_fits_by_hand():
    fits = fit_rows("logistic", [0, 0, 0, 0, 1, 1, 1, 1], [1, 0, 0, 0, 1, 1, 1, 0])
    np.testing.assert_allclose(fits.rules.affine[0], [-math.log(3), 2 * math.log(3)], rtol=1e-8)
    fits = fit_rows("logistic", [-2, -1, 1, 2], [0, 0, 1, 1])
    assert (fits.status[0], fits.rules.intercept[0]) == (Status.separated, pytest.approx(0, abs=1e-12))
    for divisor, threshold in ("unbiased", -0.235203), ("mle", -0.073469):
        c, b = fit_rows({"method": "lda", "divisor": divisor}, [-2, 0, 0, 1, 2, 3], [0, 0, 1, 1, 1, 1]).rules.affine[0]
        assert -c / b == pytest.approx(threshold, abs=1e-6)


@pytest.mark.parametrize(
    ("population", "method", "n", "share"),
    [
        (S | {"prior": 0.1}, "lda", 10, 0.9**10),
        (S, "qda", 8, 74 / 256),
        ({"dim": 4, "separation": 0}, "logistic", 10, 0.5),
    ],
)
def test_shares_of_exceptional_draws(population, method, n, share):
    columns = experiment(population, method).simulate(n, 0, 20_000).columns
    assert np.isfinite(columns["excess"]).all()
    assert abs((columns["status"] > 0).mean() - share) < 4 * math.sqrt(share * (1 - share) / 20_000)


def test_constant_fallback_rules():
    for x, y, status, rule in fits_with_rows(experiment(S, "qda", weight=3), 4, 60):
        assert status == (Status.singular if 0 < y.sum() < 4 else Status.one_class)
        assert set(rule(x)[0] > 0) == {3 * y.sum() > 4 - y.sum()}


@pytest.mark.parametrize("case", REFERENCE["small_samples"], ids=lambda case: case["estimator"])
def test_reference_small_samples(case):
    each = experiment(case["population"], case["estimator"], sampling="stratified")
    value, se = scaled(each, case["n"], 30_000)
    assert abs(value - case["scaled_excess"]) < 3.5 * math.hypot(se, case["se"])
    share = (each.simulate(case["n"], 0, 10_000).columns["status"] > 0).mean()
    assert share == pytest.approx(case.get("separated_share", 1), abs=0.016)


@pytest.mark.parametrize("method", ["lda", "logistic", "naive_bayes", "qda"])
def test_units_and_origins_do_not_matter(method):
    moved = {f"class{k}": {"mean": [800 + (2 * k - 1) * 1e-3, 800], "cov": [1e-6, 1e6]} for k in (0, 1)}
    plain, other = experiment(S, method), experiment(moved, method)
    assert other.truth.bayes.risk == pytest.approx(plain.truth.bayes.risk, rel=1e-9)
    assert other.theory.prediction.constant == pytest.approx(plain.theory.prediction.constant, rel=1e-8)
    samples = [each.simulate(8, 0, 4000).columns["excess"].round(9) for each in (plain, other)]
    assert stats.ks_2samp(*samples).pvalue > 1e-3
