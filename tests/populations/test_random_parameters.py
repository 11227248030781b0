"""Populations whose parameters are drawn anew for each replicate."""

import numpy as np
import pytest
from scipy.special import expit, ndtr

import excessrisk as er
from excessrisk_sim.study.loading import prepared
from helpers import get_measure, run, study


def setup(*, rng, dim):
    direction = rng.standard_normal(dim)
    return {"shift": rng.choice([1.0, 3.0]) * direction / np.linalg.norm(direction)}


def draw(n, *, rng, dim, shift):
    y = rng.random(n) < 0.5
    return rng.standard_normal((n, dim)) + np.outer(y - 0.5, shift), y


def posterior(x, dim, shift):
    return np.column_stack([expit(-x @ shift), expit(x @ shift)])


def draw_with_own_means(n, *, rng, dim):
    return draw(n, rng=rng, dim=dim, **setup(rng=rng, dim=dim))


def draw_with_own_correlation(n, *, rng, dim):
    x, y = draw(n, rng=rng, dim=dim, shift=np.ones(dim))
    correlation = rng.uniform(-0.8, 0.8)
    x[:, 1] = correlation * x[:, 0] + np.sqrt(1 - correlation**2) * x[:, 1]
    return x, y


def draw_clusters(n, *, rng, dim):
    x, y = draw(n, rng=rng, dim=dim, shift=np.ones(dim))
    return x + 3 * rng.standard_normal((n // 32 + 1, dim))[np.arange(n) // 32], y


def create_population(target, dim=3, **keys):
    return {"model": "python", "dim": dim, "target": target, "params": {"dim": dim}, **keys}


@pytest.mark.parametrize(
    ("target", "dim"), [(draw_with_own_means, 3), (draw_with_own_means, 1000), (draw_with_own_correlation, 2)]
)
def test_distribution_that_changes_between_calls_is_refused(target, dim):
    with pytest.raises(er.InputError, match=r"changes between calls.*`setup`"):
        prepared(study(create_population(target, dim)))


def test_clustered_rows_and_training_schemes_are_accepted():
    prepared(study(create_population(draw_clusters)))
    prepared(study(create_population(draw_clusters), training={"target": draw_with_own_means}))


@pytest.mark.parametrize("has_posterior", [False, True])
def test_each_replicate_is_trained_and_tested_on_its_own_parameters(has_posterior):
    population = create_population(draw, setup=setup, posterior=posterior if has_posterior else None)
    results = run(population, "lda", 1000, replicates=200, measures=["auc", "error"])
    [cell] = results.summary.itertuples()
    bayes_risks = ndtr(-np.array([1, 3]) / 2)
    assert cell.mean_risk == pytest.approx(bayes_risks.mean() + 0.001, abs=4 * cell.mean_risk_se)
    assert cell.sd_risk == pytest.approx(bayes_risks.std(), rel=0.05)
    risk = get_measure(results, "risk").iloc[0]
    np.testing.assert_allclose([risk.q20, risk.q80], bayes_risks[::-1], atol=0.01)
    auc = get_measure(results, "auc").iloc[0]
    np.testing.assert_allclose([auc.q20, auc.q80], ndtr(np.array([1, 3]) / np.sqrt(2)), atol=0.01)
    if has_posterior:
        assert cell.bayes_risk == pytest.approx(bayes_risks.mean(), abs=4 * cell.bayes_risk_se)
        assert 0 < cell.mean_excess < 0.003
        assert auc.best == pytest.approx(ndtr(np.array([1, 3]) / np.sqrt(2)).mean(), abs=0.01)
    replayed = er.replay(study(population, "lda", 1000, measures=["auc", "error"]), "lda", 1000, 7)
    assert replayed.risk == results.replicates().risk[7]


def test_setup_must_return_a_dict():
    with pytest.raises(er.InputError, match=r"population\.setup: .* not a dict"):
        prepared(study(create_population(draw, setup=lambda *, rng, dim: 1.0)))
