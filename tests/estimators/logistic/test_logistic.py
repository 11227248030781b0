"""Logistic fits against other solvers, and on hard samples."""

import math

import numpy as np
import pytest
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression

from excessrisk_sim.estimators.logistic.estimator import _Start
from excessrisk_sim.rules.status import Status
from excessrisk_sim.sampling.sampler import sampler_for
from helpers import CURVED, WIDE, S, experiment, fits_with_rows, rows_of


@pytest.mark.parametrize(("n", "ridge"), [(200, 3), (6, 0.5), (14, 1e-5), (50, 1e6)])
def test_ridge_against_scikit_learn(n, ridge):
    for x, y, status, rule in fits_with_rows(
        experiment(WIDE, {"method": "logistic", "ridge": ridge}, sampling="balanced"), n, 4
    ):
        model = LogisticRegression(alpha=ridge, solver="newton-cholesky", tol=1e-14, max_iter=500).fit(
            x / x.std(axis=0), y
        )
        assert status == Status.ok
        np.testing.assert_allclose(
            rule.linear[0] * x.std(axis=0), model.coef_[0], rtol=1e-6, atol=1e-7 * np.abs(model.coef_).max()
        )


@pytest.mark.parametrize(("n", "ridge"), [(12, 0), (600, 0), (12, 2), (2, 1)])
def test_firth_against_direct_maximisation(n, ridge):
    each = experiment(CURVED, {"method": "logistic", "firth": True, "ridge": ridge}, sampling="balanced")
    for x, y, status, rule in fits_with_rows(each, n, 5):
        a, penalty = np.column_stack([np.ones(n), x]), ridge * np.r_[0, x.var(axis=0)]

        def loss(theta, a=a, y=y, penalty=penalty):
            p = special.expit(a @ theta)
            information = (a.T * (p * (1 - p))) @ a + np.diag(penalty)
            return (
                np.logaddexp(0, (1 - 2 * y) * (a @ theta)).sum()
                + penalty @ theta**2 / 2
                - np.linalg.slogdet(information)[1] / 2
            )

        best = optimize.minimize(loss, np.zeros(3), method="BFGS", jac="3-point", options={"gtol": 1e-8})
        assert status == Status.ok
        np.testing.assert_allclose(rule.affine[0], best.x, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("population", "n"), [(WIDE, 7), (WIDE, 22), ({"dim": 2, "separation": 5}, 60), (S, 8)])
def test_separation_against_linear_and_quadratic_programs(population, n):
    seen = 0
    for x, y, status, rule in fits_with_rows(experiment(population, "logistic", weight=5, sampling="balanced"), n, 25):
        signed = (2 * y - 1)[:, None] * np.column_stack([np.ones(n), x / x.std(axis=0)])
        feasible = optimize.linprog(np.zeros(signed.shape[1]), -signed, -np.ones(n), bounds=(None, None))
        assert (status == Status.separated) == feasible.success
        if feasible.success:
            # Optimality: margins of at least 1, and slopes that are a positive combination of the rows at margin 1.
            theta, seen = rule.affine[0] * np.r_[1, x.std(axis=0)], seen + 1
            margins = signed @ theta
            assert margins.min() == pytest.approx(1, abs=1e-7)
            assert optimize.nnls(signed[margins < 1 + 1e-6].T, np.r_[0, theta[1:]])[1] < 1e-6 * np.linalg.norm(theta)
    assert seen > 3


@pytest.mark.parametrize("options", [{}, {"ridge": 0.01}, {"firth": True}])
@pytest.mark.parametrize(
    ("population", "n"), [(S, 15), (WIDE, 40), (WIDE, 1500), ({"dim": 3, "separation": 2, "df": 1}, 300)]
)
def test_logistic_fits_do_not_depend_on_the_start(population, n, options):
    usual, other = (experiment(population, {"method": "logistic", **options}) for _ in range(2))
    size = usual.problem.population.dim + 1
    other.estimator._start = _Start(np.random.default_rng(0).normal(size=size) * 5, np.eye(size), np.eye(size))
    sample = next(sampler_for(usual.design, 0, n).draw(0, 1000, "rows"))
    first, second = usual.outcomes(sample)[0], other.outcomes(sample)[0]
    np.testing.assert_array_equal(first.status, second.status)
    assert Status.failed not in first.status
    assert ((first.rules - second.rules).largest() < 1e-6 * first.rules.largest()).all()


def collinear(p):
    return {f"class{k}": {"mean": [2 * k] * p, "cov": {"ar1": 0.999999}} for k in (0, 1)}


@pytest.mark.parametrize(
    ("population", "options", "n"),
    [
        ({"dim": 3, "separation": 40, "df": 1}, {}, 30),
        ({"dim": 3, "separation": 6, "df": 1}, {}, 30),
        ({"dim": 2, "separation": 6, "prior": 0.05}, {"ridge": 100}, 50),
        ({"dim": 2, "separation": 20}, {"ridge": 1}, 20),
        ({"dim": 2, "separation": 20}, {"ridge": 1e-9}, 20),
        ({"dim": 2, "separation": 12, "df": 1}, {"ridge": 1}, 20),
        ({"dim": 2, "separation": 2, "df": 1}, {"firth": True}, 20),
        ({"dim": 4, "separation": 15}, {"firth": True}, 40),
        (collinear(2), {"firth": True}, 10),
        (collinear(12), {"firth": True}, 30),
        (collinear(12), {}, 200),
    ],
)
def test_hard_logistic_fits_end_where_the_gradient_vanishes(population, options, n):
    each = experiment(population, {"method": "logistic", **options})
    for sample in sampler_for(each.design, 0, n).draw(0, 5000, "rows"):
        fits, _ = each.outcomes(sample)
        assert Status.failed not in fits.status
        ok = fits.status == Status.ok
        a, theta = np.concatenate([np.ones((ok.sum(), 1, n)), rows_of(sample)[ok]], axis=1), fits.rules.affine[ok]
        signs, scores = np.where(np.arange(n) >= sample.counts[ok, :1], 1, -1), (theta[:, None] @ a)[:, 0]
        residuals = signs * special.expit(-signs * scores)
        if options.get("firth"):
            weighted = a * np.sqrt(special.expit(scores) * special.expit(-scores))[:, None]
            residuals += (np.linalg.qr(weighted.mT)[0] ** 2).sum(axis=2) * (0.5 - special.expit(scores))
        terms = a * residuals[:, None]
        gradient = terms.sum(axis=2) - options.get("ridge", 0) * a.var(axis=2) * theta
        assert (np.abs(gradient) < 1e-5 * np.abs(terms).sum(axis=2)).all()


def nearly_singular(dim, **law):
    matrix = {"scale" if law else "cov": {"equicorrelated": 0.999999}}
    return {"class0": {"mean": [0] * dim, **matrix, **law}, "class1": {"mean": [2] * dim, **matrix, **law}}


@pytest.mark.parametrize(
    ("population", "n", "count"), [(nearly_singular(5), 12, 20_000), ({"dim": 1, "separation": 2}, 2, 500_000)]
)
def test_a_tiny_gap_between_the_classes_still_gets_margin_one(population, n, count):
    each = experiment(population, "logistic", sampling="balanced")
    for sample in sampler_for(each.design, 0, n).draw(0, count, "rows"):
        fits, _ = each.outcomes(sample)
        scores = fits.rules.intercept[:, None] + (fits.rules.linear[:, None] @ rows_of(sample))[:, 0]
        margins = (scores * np.where(np.arange(n) >= n // 2, 1, -1)).min(axis=1)
        assert Status.failed not in fits.status
        np.testing.assert_allclose(margins[fits.status == Status.separated], 1, atol=1e-5)


@pytest.mark.parametrize("law", [{}, {"df": 1}])
def test_firth_on_nearly_singular_square_samples_has_its_closed_form(law):
    """With as many coefficients as rows, every leverage is 1 and every fitted probability is ¾ or ¼."""
    each = experiment(nearly_singular(5, **law), {"method": "logistic", "firth": True}, sampling="balanced")
    [sample] = sampler_for(each.design, 0, 6).draw(0, 500, "rows")
    fits, _ = each.outcomes(sample)
    scores = fits.rules.intercept[:, None] + (fits.rules.linear[:, None] @ rows_of(sample))[:, 0]
    assert (fits.status == Status.ok).all()
    np.testing.assert_allclose(scores / math.log(3), np.tile([-1, -1, -1, 1, 1, 1], (500, 1)), atol=1e-4)
