"""The fitted methods on samples with ties, against plain versions."""

import math
import tracemalloc
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, optimize, special, stats
from sklearn.linear_model import LogisticRegression

from excessrisk_sim.estimators.logistic.any_rank import SEPARATED_LOG_ODDS
from excessrisk_sim.estimators.logistic.estimator import _Start
from excessrisk_sim.populations.base import Population
from excessrisk_sim.populations.coordinates import Coordinates
from excessrisk_sim.populations.problem import Problem
from excessrisk_sim.rules.status import Status
from excessrisk_sim.sampling.designs import Balanced, RandomSizes
from excessrisk_sim.sampling.sampler import sampler_for, with_moments_of_rows
from helpers import S, experiment, rows_of

# Each gives some columns, from the labels and the columns so far.
COLUMNS = {
    "normal": lambda rng, y, _: [rng.normal(y)],
    "binary": lambda rng, y, _: [rng.random(len(y)) < 0.3 + 0.3 * y],
    "rare": lambda rng, y, _: [rng.random(len(y)) < 0.02 + 0.03 * y],
    "count": lambda rng, y, _: [rng.poisson(1 + y)],
    "one-hot": lambda rng, y, _: list(np.eye(3)[rng.binomial(2, 0.2 + 0.3 * y)].T),
    "constant": lambda rng, y, _: [np.full(len(y), 0.7)],
    "zero": lambda rng, y, _: [0 * y],
    "label": lambda rng, y, _: [y],
    "huge": lambda rng, y, _: [1e9 * rng.poisson(1 + y)],
    "tiny": lambda rng, y, _: [1e-5 * rng.poisson(0.1 + 0 * y)],
    "sum": lambda rng, y, earlier: [sum(earlier, 0.1 + 0 * y)],
    "close": lambda rng, y, earlier: [earlier[-1] + 1e-3 * rng.normal(size=len(y))],
}
KINDS = [
    ("binary",),
    ("constant",),
    ("label", "normal"),
    ("rare", "normal", "rare", "normal"),
    ("constant", "binary", "count", "zero"),
    ("one-hot", "one-hot", "count"),
    ("normal", "count", "sum", "sum", "sum", "binary"),
    ("binary",) * 8,
    ("normal", "close", "rare"),
    ("huge", "tiny", "normal"),
]
SIZES = [4, 9, 25, 120]
PLUG_INS = [
    {"method": "lda"},
    {"method": "lda", "shrinkage": 0.3, "divisor": "mle"},
    {"method": "qda"},
    {"method": "qda", "shrinkage": 0.3},
    {"method": "naive_bayes", "divisor": "mle"},
]
LOGISTIC = [
    {"method": "logistic"},
    {"method": "logistic", "ridge": 0.5},
    {"method": "logistic", "firth": True},
    {"method": "logistic", "firth": True, "ridge": 2},
]


def name_of(value):
    return " ".join(map(str, value.values() if isinstance(value, dict) else value))


def columns_of(kinds, rng, y):
    columns = []
    for kind in kinds:
        columns += COLUMNS[kind](rng, y, columns)
    return np.array(columns, float)


@dataclass(frozen=True, eq=False)
class Tied(Population):
    kinds: tuple

    @classmethod
    def of(cls, kinds):
        dim = len(columns_of(kinds, np.random.default_rng(0), np.arange(2)))
        centre = np.resize([0.3, 0, -1.1], dim)
        unit = np.resize([0.7, 1, 0.13, 30], dim)
        return cls((0.6, 0.4), Coordinates(centre, unit), repr(kinds).encode(), kinds)

    def draw(self, rng, sizes, rows):
        for replicate, counts in zip(rows, sizes, strict=True):
            x = columns_of(self.kinds, rng, np.repeat([0, 1], counts))
            replicate[:] = self.coordinates.points_from_user(x.T).T

    def with_label_noise(self, flips):
        raise NotImplementedError


@cache
def _loaded(items):
    return experiment(S, dict(items)).estimator


def estimator_on(kinds, options, weight=1.0, design=RandomSizes):
    loaded = _loaded(tuple(options.items()))
    population = Tied.of(kinds)
    return type(loaded)(loaded.options, Problem(population, (1.0, weight)), design(population))


def fitted(estimator, n, count, seed=0):
    """(x, y, status, rule) of the replicates that have both classes."""
    for sample in sampler_for(estimator.design, seed, n).draw(0, count, estimator.reads):
        fits = estimator.fit(sample)
        for r, x in enumerate(rows_of(sample)):
            if not sample.one_class[r]:
                yield x.T, np.repeat([0, 1], sample.counts[r]), fits.status[r], fits.rules[r : r + 1]


def varies(x):
    return np.ptp(x, axis=0) > 0


def standardised(x):
    return (x - x.mean(axis=0))[:, varies(x)] / x.std(axis=0)[varies(x)]


def shrunk(cov, options):
    shrinkage = 1 if options["method"] == "naive_bayes" else options.get("shrinkage", 0)
    return (1 - shrinkage) * cov + shrinkage * np.diag(cov.diagonal())


def correlation(cov):
    spreads = np.sqrt(cov.diagonal())
    return cov / np.outer(spreads, spreads), spreads


def is_invertible(cov):
    return np.linalg.eigvalsh(correlation(cov)[0])[0] > 1e-13


def check_prior_rule(y, status, rule):
    assert status == Status.singular
    assert rule.intercept[0] == (1 if y.mean() > 0.5 else -1)
    assert not rule.linear.any()


def check_lda(options, x, y, status, rule):
    used = varies(x[y == 0]) | varies(x[y == 1])
    means = np.array([x[y == k].mean(axis=0) for k in (0, 1)])
    slopes = np.zeros(x.shape[1])
    if not used.any():
        check_prior_rule(y, status, rule)
        return
    residuals = (x - means[y])[:, used]
    cov = shrunk(residuals.T @ residuals, options) / (len(y) - (0 if "divisor" in options else 2))
    matrix, spreads = correlation(cov)
    slopes[used] = np.linalg.pinv(matrix, 1e-13) @ ((means[1] - means[0])[used] / spreads) / spreads
    assert status == (Status.ok if used.all() and is_invertible(cov) else Status.singular)
    assert not rule.linear[0, ~used].any()
    np.testing.assert_allclose(rule.linear[0], slopes, atol=1e-8 + 1e-5 * np.abs(slopes).max())
    if rule.linear.any():
        assert rule(means).mean() == pytest.approx(special.logit(y.mean()), abs=1e-6)


def check_qda(options, x, y, status, rule):
    scores = special.logit(y.mean())
    for label, sign in enumerate([-1, 1]):
        own = x[y == label]
        if not varies(own).all():
            check_prior_rule(y, status, rule)
            return
        cov = shrunk(np.atleast_2d(np.cov(own.T, bias="divisor" in options)), options)
        if not is_invertible(cov):
            check_prior_rule(y, status, rule)
            return
        law = stats.multivariate_normal(own.mean(axis=0), stats.Covariance.from_cholesky(np.linalg.cholesky(cov)))
        scores += sign * law.logpdf(x)
    assert status == Status.ok
    np.testing.assert_allclose(rule(x)[0], scores, atol=1e-5 * (1 + np.abs(scores).max()))


def basis_of(x):
    """Orthonormal columns with the span of (1, x)."""
    return linalg.orth(np.column_stack([np.ones(len(x)), standardised(x)]), 1e-9)


def separable_rows(x, y):
    """By a linear program: maximise Σ t over 0 ≤ t ≤ 1, with every row's margin at least its t."""
    n = len(y)
    signed = np.column_stack([np.ones(n), standardised(x)]) * (2 * y - 1)[:, None]
    size = signed.shape[1]
    costs = np.r_[np.zeros(size), -np.ones(n)]
    bounds = [(None, None)] * size + [(0, 1)] * n
    return optimize.linprog(costs, np.hstack([-signed, np.eye(n)]), np.zeros(n), bounds=bounds).x[size:] > 0.5


def check_maximum_likelihood(x, y, status, scores):
    separable = separable_rows(x, y)
    margins = scores * (2 * y - 1)
    assert status == (Status.separated if separable.any() else Status.ok)
    if separable.all():
        assert margins.min() == pytest.approx(1, abs=1e-5)
        return
    assert (margins[separable] > SEPARATED_LOG_ODDS - 1e-5).all()
    residuals = (y - special.expit(scores))[~separable]
    np.testing.assert_allclose(residuals @ basis_of(x[~separable]), 0, atol=1e-6)


def check_ridge(ridge, x, y, scores):
    features = np.column_stack([standardised(x), np.zeros(len(y))])  # scikit-learn needs at least one
    model = LogisticRegression(alpha=ridge, solver="newton-cg", tol=1e-9).fit(features, y)
    np.testing.assert_allclose(scores, model.decision_function(features), atol=1e-5)


def check_firth(ridge, x, y, scores):
    """The modified score equations hold."""
    design = np.column_stack([np.ones(len(y)), standardised(x)]) if ridge else basis_of(x)
    penalty = ridge * np.diag(np.arange(design.shape[1]) > 0)
    theta = np.linalg.lstsq(design, scores, rcond=1e-9)[0]
    probabilities = special.expit(scores)
    weighted = design * np.sqrt(probabilities * (1 - probabilities))[:, None]
    leverages = np.diag(weighted @ np.linalg.solve(weighted.T @ weighted + penalty, weighted.T))
    residuals = y - probabilities + leverages * (0.5 - probabilities)
    np.testing.assert_allclose(residuals @ design, penalty @ theta, atol=1e-5)


def check_logistic(options, x, y, status, rule):
    scores = rule(x)[0]
    assert not rule.linear[0, ~varies(x)].any()
    if "firth" in options:
        assert status == Status.ok
        check_firth(options.get("ridge", 0), x, y, scores)
    elif "ridge" in options:
        assert status == Status.ok
        check_ridge(options["ridge"], x, y, scores)
    else:
        check_maximum_likelihood(x, y, status, scores)


CHECKS = {"lda": check_lda, "qda": check_qda, "naive_bayes": check_qda, "logistic": check_logistic}


def check(kinds, options, n, count, seed=0):
    for replicate in fitted(estimator_on(kinds, options), n, count, seed):
        CHECKS[options["method"]](options, *replicate)


@pytest.mark.parametrize("kinds", KINDS, ids=name_of)
@pytest.mark.parametrize("options", PLUG_INS + LOGISTIC, ids=name_of)
def test_fits_match_plain_versions(options, kinds):
    for n in SIZES:
        check(kinds, options, n, 6)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    kinds=st.lists(st.sampled_from(sorted(set(COLUMNS) - {"close", "huge", "tiny"})), min_size=1, max_size=7),
    options=st.sampled_from(PLUG_INS + LOGISTIC),
    n=st.integers(3, 60),
    seed=st.integers(0, 1000),
)
def test_any_mix_of_columns_matches_plain_versions(kinds, options, n, seed):
    check(tuple(kinds), options, n, 3, seed)


@pytest.mark.parametrize(("kinds", "n"), [(("binary",) * 3, 15), (("rare",) * 10 + ("normal",) * 2, 60)])
def test_no_fit_fails_in_many_samples_that_are_mostly_ties(kinds, n):
    estimator = estimator_on(kinds, {"method": "logistic"})
    found = {Status(status) for _, _, status, _ in fitted(estimator, n, 1000, seed=1)}
    assert Status.separated in found
    assert Status.failed not in found


@pytest.mark.parametrize("n", [6, 40])
@pytest.mark.parametrize("options", PLUG_INS + LOGISTIC, ids=name_of)
def test_no_digit_depends_on_the_batch(options, n):
    estimator = estimator_on(("rare", "normal", "binary", "count", "binary", "normal"), options, design=Balanced)
    sampler = sampler_for(estimator.design, 0, n)
    together = estimator.fit(next(sampler.draw(0, 20, estimator.reads)))
    for r in range(20):
        alone = estimator.fit(next(sampler.draw(r, r + 1, estimator.reads)))
        assert alone.status[0] == together.status[r]
        np.testing.assert_array_equal(alone.rules.affine[0], together.rules.affine[r])


@pytest.mark.parametrize("options", PLUG_INS + LOGISTIC, ids=name_of)
def test_a_fold_of_cross_validation_is_fitted_as_any_sample_is(options):
    estimator = estimator_on(("rare", "normal", "binary"), options, design=Balanced)
    [sample] = sampler_for(estimator.design, 0, 40).draw(0, 10, "rows")
    x = rows_of(sample)[:, :, ::2].copy()
    labels = sample.labels(slice(None))[:, ::2]
    fold = sample.of_rows(x, labels, slice(0, 10), tag=0)
    fits = estimator.fit(fold if estimator.reads == "rows" else with_moments_of_rows(fold, estimator.reads))
    for r in range(10):
        CHECKS[options["method"]](options, x[r].T, labels[r].astype(int), fits.status[r], fits.rules[r : r + 1])


@pytest.mark.parametrize("kinds", KINDS, ids=name_of)
@pytest.mark.parametrize("options", LOGISTIC, ids=name_of)
def test_the_start_leaves_no_trace(options, kinds):
    usual = estimator_on(kinds, options, design=Balanced)
    other = estimator_on(kinds, options, design=Balanced)
    size = usual.dim + 1
    other._start = _Start(np.random.default_rng(0).normal(size=size) * 3, np.eye(size), np.eye(size))
    [sample] = sampler_for(usual.design, 0, 30).draw(0, 30, "rows")
    first = usual.fit(sample)
    second = other.fit(sample)
    assert Status.failed not in first.status
    np.testing.assert_array_equal(first.status, second.status)
    assert ((first.rules - second.rules).largest() < 1e-5 * (1 + first.rules.largest())).all()


def test_a_rare_feature_in_one_class_decides_alone_and_the_other_rows_get_their_own_fit():
    weight = 3
    estimator = estimator_on(("rare", "normal"), {"method": "logistic", "prior": "known"}, weight, Balanced)
    seen = 0
    for x, y, status, rule in fitted(estimator, 60, 20):
        rare = x[:, 0] > x[:, 0].min()
        if len(set(y[rare])) != 1:
            assert status == Status.ok
            continue
        seen += 1
        model = LogisticRegression(alpha=1e-12, solver="newton-cg", tol=1e-10).fit(x[~rare, 1:], y[~rare])
        scores = rule(x)[0] - math.log(weight) - special.logit(0.4)
        assert status == Status.separated
        np.testing.assert_allclose(scores[~rare], model.decision_function(x[~rare, 1:]), atol=1e-6)
        assert (scores * (2 * y - 1))[rare].min() >= SEPARATED_LOG_ODDS - 1e-6
    assert seen > 3


@pytest.mark.parametrize("options", [{"method": "logistic"}, {"method": "logistic", "ridge": 1}], ids=name_of)
def test_logistic_regression_on_few_rows_needs_no_square_matrix(options):
    dim = 2000
    estimator = estimator_on(("binary",) * dim, options, design=Balanced)
    [sample] = sampler_for(estimator.design, 0, 10).draw(0, 1, "rows")
    estimator.fit(sample)  # compiles
    tracemalloc.start()
    fits = estimator.fit(sample)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < dim**2  # bytes: an eighth of such a matrix
    assert (fits.decisions(rows_of(sample)) == sample.labels(slice(None))).all()
