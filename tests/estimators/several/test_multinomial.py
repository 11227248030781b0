"""Multinomial logistic regression, against scikit-learn, a linear program, simulation and the two-class code."""

import json
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from excessrisk_sim.errors import InputError, NoTheory
from excessrisk_sim.estimators.several.logistic import any_rank
from excessrisk_sim.estimators.several.logistic.estimator import Multinomial
from excessrisk_sim.rules.status import Status
from helpers import CURVED, HEAVY, ROOT, SKEWED, experiment, rows_of

PRIORS = [0.5, 0.3, 0.14, 0.06]
MEANS = [[0, 0, 5], [1.5, 0, 5], [0, 2, 5.5], [1, 2, 4.5]]
COMMON = {"classes": [{"prior": p, "mean": m, "cov": [1, 2, 0.5]} for p, m in zip(PRIORS, MEANS, strict=True)]}
UNEQUAL = {"classes": [each | {"cov": [1 + k, 2, 0.5]} for k, each in enumerate(COMMON["classes"])]}
MIXED = {"classes": [{"prior": 0.5, "mean": MEANS[0], "df": 6, "scale": {"ar1": 0.6}}, *UNEQUAL["classes"][1:]]}
ONE_APART = {"classes": [{"mean": [40, 0]}, {"mean": [0, 0]}, {"mean": [1, 1]}]}
TWENTY = {"classes": [{"mean": [k % 5 / 2, k // 5 / 2]} for k in range(20)]}
WEIGHTS = [1, 2, 0.5, 4]


def with_ties(n, *, rng):
    """A rare binary feature, a constant one and a duplicate."""
    y = rng.integers(3, size=n)
    rounded = np.round(rng.standard_normal(n) + y)
    return np.column_stack([rounded, rng.random(n) < 0.1, np.full(n, 0.1), 2 * rounded]), y


def with_rare_feature(n, *, rng):
    x, y = with_ties(n, rng=rng)
    return x[:, :2], y


TIES = {"model": "python", "dim": 4, "labels": 3, "target": with_ties}
RARE_FEATURE = {"model": "python", "dim": 2, "labels": 3, "target": with_rare_feature}


def fits(each, n, count, first=0):
    """(x, y, status, coefficients) of each replicate, in standard coordinates."""
    for sample in each.samples(each.sampler(n), first, count):
        fitted = each.estimator.fit(sample)
        affine = fitted.rules.affine.reshape(len(sample), sample.counts.shape[1], -1)
        yield from zip(rows_of(sample).mT, sample.labels(slice(None)), fitted.status, affine, strict=True)


def scores(affine, x):
    """Less their mean over the classes."""
    values = affine[:, 0] + x @ affine[:, 1:].T
    return values - values.mean(axis=1, keepdims=True)


def scikit_scores(x, y, ridge):
    standardised = StandardScaler().fit_transform(x)
    is_binary = len(set(y)) == 2  # there its one slope is the difference of two, with twice their penalty
    alpha = ridge / (1 + is_binary)
    model = LogisticRegression(alpha=alpha, solver="newton-cg", tol=1e-12, max_iter=1000).fit(standardised, y)
    values = model.decision_function(standardised)
    return np.outer(values, [-0.5, 0.5]) if is_binary else values - values.mean(axis=1, keepdims=True)


def is_separated(x, y):
    """Whether margins between 0 and 1 can have a positive sum."""
    labels = np.unique(y)
    rows = np.column_stack([np.ones(len(y)), x])
    contrasts = [
        (1.0 * (labels == own) - (labels == other), a) for a, own in zip(rows, y, strict=True) for other in labels
    ]
    margins = np.array([np.kron(*pair) for pair in contrasts])
    limits = np.repeat([0, 1], len(margins))
    return (
        -optimize.linprog(-margins.sum(axis=0), np.vstack([-margins, margins]), limits, bounds=(None, None)).fun > 0.5
    )


def gradient(affine, x, y, ridge):
    """Of the documented objective, on standardised features."""
    residuals = (y[:, None] == np.unique(y)) - special.softmax(scores(affine, x), axis=1)
    scaler = StandardScaler().fit(x)
    slopes = (affine[:, 1:] - affine[:, 1:].mean(axis=0)) * scaler.scale_
    return np.column_stack([residuals.sum(axis=0), residuals.T @ scaler.transform(x) - ridge * slopes])


@pytest.mark.filterwarnings("ignore:.*[lL]ine [sS]earch", "ignore:Rounding errors")
@pytest.mark.parametrize(
    ("population", "n", "ridge"),
    [(COMMON, 400, 0), (MIXED, 1500, 0), (TWENTY, 600, 0), (TIES, 300, 0), (UNEQUAL, 100, 2), (TIES, 30, 2)],
)
def test_the_fit_is_scikit_learns(population, n, ridge):
    for x, y, status, affine in fits(experiment(population, {"method": "logistic", "ridge": ridge}), n, 3):
        assert status == Status.ok
        assert scores(affine, x) == pytest.approx(scikit_scores(x, y, ridge), abs=1e-6)


@pytest.mark.filterwarnings("ignore:.*[lL]ine [sS]earch", "ignore:Rounding errors", "ignore:The number of unique")
@pytest.mark.parametrize("n", [3, 12])
def test_a_draw_that_lacks_a_class_is_fitted_on_the_others(n):
    each = experiment(COMMON, {"method": "logistic", "ridge": 0.5})
    lacking = [(x, y, affine) for x, y, _, affine in fits(each, n, 20) if 1 < len(set(y)) < 4]
    assert len(lacking) > 5
    for x, y, affine in lacking:
        assert scores(affine[np.unique(y)], x) == pytest.approx(scikit_scores(x, y, 0.5), abs=1e-6)


def test_costs_and_a_known_prior_move_the_intercepts():
    plain = fits(experiment(COMMON, "logistic", sampling="balanced"), 30, 5)
    known = {"method": "logistic", "prior": "known"}
    moved = fits(experiment(COMMON, known, sampling="balanced", weight=WEIGHTS), 30, 5)
    for (_, y, _, before), (*_, after) in zip(plain, moved, strict=True):
        assert (after - before)[:, 0] == pytest.approx(np.log(np.multiply(WEIGHTS, PRIORS) * 30 / np.bincount(y)))
        assert np.array_equal(after[:, 1:], before[:, 1:])


@pytest.mark.parametrize(
    ("population", "n", "expected"),
    [
        (COMMON, 25, {Status.ok, Status.separated}),
        (COMMON, 3, {Status.separated}),
        (ONE_APART, 60, {Status.separated}),
        (TIES, 50, {Status.ok, Status.separated}),
        (RARE_FEATURE, 50, {Status.ok, Status.separated}),
    ],
)
def test_separation_is_that_of_a_linear_program_and_gets_the_small_ridge(population, n, expected):
    met = set()
    for x, y, status, affine in fits(experiment(population, "logistic"), n, 30):
        if len(set(y)) > 1:
            met.add(status)
            assert status == (Status.separated if is_separated(x, y) else Status.ok)
            ridge = 1e-6 if status == Status.separated else 0
            assert gradient(affine[np.unique(y)], x, y, ridge) == pytest.approx(0, abs=1e-6 if not ridge else 1e-10)
    assert met == expected


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    counts=st.lists(st.integers(1, 12), min_size=2, max_size=6),
    dim=st.integers(1, 6),
    spread=st.sampled_from([0, 1, 8]),
    decimals=st.sampled_from([0, 8]),
    seed=st.integers(0, 1000),
)
def test_any_sample_has_the_right_status_and_a_rule_that_ignores_labels_and_units(counts, dim, spread, decimals, seed):
    rng = np.random.default_rng(seed)
    counts = np.array(counts)
    y = np.repeat(np.arange(len(counts)), counts)
    x = np.round(rng.standard_normal((len(y), dim)) + spread * rng.standard_normal((len(counts), dim))[y], decimals)
    fit = any_rank.fit(x.T, counts, 0)
    assert fit.status == (Status.separated if is_separated(x, y) else Status.ok)
    units = 10.0 ** rng.integers(-5, 5, dim)
    mirrored = any_rank.fit((x[::-1] * units).T, counts[::-1], 0)
    points = rng.standard_normal((5, dim))
    expected = scores(fit.affine, points)
    assert mirrored.status == fit.status
    assert scores(mirrored.affine[::-1], points * units) == pytest.approx(
        expected, abs=1e-6 * (1 + abs(expected).max())
    )


@pytest.mark.parametrize(("n", "ridge"), [(30, 0), (500, 0), (30, 1)])
def test_no_digit_depends_on_the_batch(n, ridge):
    each = experiment(UNEQUAL, {"method": "logistic", "ridge": ridge})
    together = [affine for *_, affine in fits(each, n, 12)]
    alone = [affine for index in range(12) for *_, affine in fits(each, n, index + 1, index)]
    assert np.array_equal(together, alone)


@pytest.mark.parametrize(("population", "ridge"), [(MIXED, 0), (MIXED, 3), (ONE_APART, 1e-3), (ONE_APART, 1e-9)])
def test_the_start_leaves_no_trace(population, ridge):
    for x, y, status, affine in fits(experiment(population, {"method": "logistic", "ridge": ridge}), 200, 20):
        from_zero = any_rank.fit(x.T, np.bincount(y), ridge)
        assert status == from_zero.status == Status.ok
        assert affine == pytest.approx(from_zero.affine, abs=1e-6 * abs(affine).max())


def on_two_classes(each, **changes):
    return Multinomial(each.estimator.options.model_copy(update=changes), each.problem, each.design)


@pytest.mark.parametrize("ridge", [0, 1.5])
def test_two_classes_get_the_two_class_fit_with_half_the_ridge(ridge):
    each = experiment(CURVED, {"method": "logistic", "prior": "known", "ridge": ridge}, weight=3)
    sample = next(each.samples(each.sampler(150), 0, 10))
    both = on_two_classes(each, ridge=2 * ridge).fit(sample).rules
    assert (both[1::2] - both[::2]).affine == pytest.approx(each.estimator.fit(sample).rules.affine, abs=1e-7)


@pytest.mark.parametrize("population", [CURVED, SKEWED, HEAVY, {"dim": 3, "separation": 2, "df": 1.5}])
def test_two_classes_get_the_two_class_limit(population):
    each = experiment(population, {"method": "logistic", "prior": "known"}, weight=3, sampling="balanced")
    both = on_two_classes(each).limit.affine
    assert both[1] - both[0] == pytest.approx(each.estimator.limit.affine[0], abs=5e-4)


@pytest.mark.parametrize("separation", [0.5, 3, 10])
def test_two_classes_get_the_two_class_variance(separation):
    each = experiment({"dim": 3, "separation": separation, "prior": 0.2, "cov": {"ar1": 0.5}}, "logistic")
    x = np.random.default_rng(0).standard_normal((6, 3))
    a = np.column_stack([np.ones(6), x])
    expected = (a @ each.estimator._population_fit.inverse * a).sum(axis=1)
    assert on_two_classes(each).score_variance(x, 0, 1) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("prior", "keys"),
    [
        ("estimated", {}),
        ("estimated", {"sampling": "stratified"}),
        ("known", {"sampling": "balanced", "weight": WEIGHTS}),
        ("known", {"training": {"prior": [0.2, 0.2, 0.3, 0.3]}}),
    ],
)
def test_simulated_scores_have_the_limit_and_the_variance(prior, keys):
    wide = {"classes": [{"prior": p, "mean": [*m, 1], "cov": {"ar1": 0.3}} for p, m in zip(PRIORS, MEANS, strict=True)]}
    each = experiment(wide, {"method": "logistic", "prior": prior}, **keys)
    n = 2000
    x = np.vstack([np.zeros(4), np.eye(4)])
    errors = np.array([scores(affine - each.estimator.limit.affine, x) for *_, affine in fits(each, n, 1500)])
    for j, k in combinations(range(4), 2):
        squares = n * (errors[:, :, j] - errors[:, :, k]) ** 2
        assert squares.mean(axis=0) == pytest.approx(each.estimator.score_variance(x, j, k), rel=0.15)


@pytest.mark.parametrize(("population", "keys"), [(MIXED, {}), (COMMON, {"training": {"label_noise": 0.2}})])
def test_a_wrong_model_has_a_limit_but_no_variance(population, keys):
    each = experiment(population, "logistic", weight=WEIGHTS, **keys)
    fitted = np.array([affine for *_, affine in fits(each, 50_000, 30)])
    limit = each.estimator.limit.affine
    assert (abs(fitted.mean(axis=0) - limit) <= 4 * fitted.std(axis=0) / np.sqrt(30) + 1e-12).all()
    assert 0 < np.std([estimate.affine for estimate in each.estimator.limit_estimates], axis=0).max() < 2e-3
    with pytest.raises(NoTheory, match="not true"):
        each.estimator.score_variance(np.zeros((1, 3)), 0, 1)


@pytest.mark.parametrize(
    ("population", "reason"), [(TIES, "Gaussian"), ({"classes": [{"mean": k, "df": 1} for k in range(3)]}, "no mean")]
)
def test_fits_need_no_theory(population, reason):
    each = experiment(population, "logistic")
    assert {status for *_, status, _ in fits(each, 300, 10)} == {Status.ok}
    with pytest.raises(NoTheory, match=reason):
        _ = each.estimator.limit


def test_a_class_that_is_far_apart_leaves_no_variance():
    with pytest.raises(NoTheory, match="overlap too little"):
        experiment(ONE_APART, "logistic").estimator.score_variance(np.zeros((1, 2)), 1, 2)


def test_firths_penalty_is_refused():
    with pytest.raises(InputError, match="two classes only"):
        experiment(COMMON, {"method": "logistic", "firth": True})


@pytest.mark.parametrize("sampling", ["mixture", "stratified"])
def test_the_variance_gives_the_reference_constant_of_an_equilateral_triangle(sampling):
    scenarios = json.loads((ROOT / "tests/data/several-classes.json").read_text())["scenarios"]
    [scenario] = [each for each in scenarios if each["name"] == "equilateral"]
    [expected] = [c["value"] for c in scenario["constants"] if (c["method"], c["sampling"]) == ("logistic", sampling)]
    each = experiment(scenario["population"], "logistic", sampling=sampling)
    # The three faces are alike. That of classes 0 and 1 is x₁ = 1.5 with x₂ below the centre, and there |∇g| = 3.
    nodes, weights = np.polynomial.legendre.leggauss(60)
    along = np.sqrt(3) / 2 + 5 * (nodes - 1)
    x = np.column_stack(
        [np.full(60, 1.5), along, np.ones((60, 2))]
    )  # v is quadratic, so 1 stands for a normal variable
    v = each.estimator.score_variance(each.problem.population.coordinates.points_from_user(x), 0, 1)
    q = np.exp(-(1.5**2 + along**2) / 2) / (2 * np.pi) / 3
    assert 3 / 2 * (5 * weights) @ (q / 3 * v) == pytest.approx(expected, rel=2e-5)
