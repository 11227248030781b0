"""The Bayes risk of mixtures with many components."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats

import excessrisk as er
from excessrisk_sim.populations import bayes_risk as bayes
from excessrisk_sim.populations.line_risk import Line
from helpers import experiment, study


def mixtures(means0, means1, covs):
    classes = [
        [{"mean": list(mean), "cov": cov} for mean, cov in zip(means, covs, strict=True)] for means in (means0, means1)
    ]
    return {"class0": {"components": classes[0]}, "class1": {"components": classes[1]}}


def scattered(count, dim, seed=0):
    rng = np.random.default_rng(seed)
    means0, means1 = (2 * rng.normal(size=(2, count, dim))).tolist()
    return mixtures(means0, means1, rng.uniform(0.2, 1.5, (count, dim)).tolist())


@pytest.mark.parametrize("dim", [1, 2, 3])
def test_far_apart_pairs_have_the_mean_of_their_own_risks(dim):
    rng = np.random.default_rng(dim)
    centres = 20 * rng.normal(size=(30, dim))
    centres[:, 0] = 60 * np.arange(30)
    gaps = rng.normal(size=(30, dim))
    variances = rng.uniform(0.01, 2, (30, dim))
    risk = experiment(mixtures(centres.tolist(), (centres + gaps).tolist(), variances.tolist()), "lda").truth
    expected = stats.norm.cdf(-np.sqrt((gaps**2 / variances).sum(axis=1)) / 2).mean()
    assert abs(risk.bayes.risk - expected) < max(1e-10, 4 * risk.bayes.error)
    assert risk.bayes.error < (1e-9 if dim <= 2 else 2e-4)


def test_overlapping_components_give_one_risk_along_either_axis():
    population = scattered(30, 2)
    swapped = {
        name: {"components": [{key: value[::-1] for key, value in each.items()} for each in law["components"]]}
        for name, law in population.items()
    }
    first, second = (experiment(each, "lda").truth for each in (population, swapped))
    assert first.bayes == pytest.approx(second.bayes, abs=2e-10, rel=0)


def test_two_ties_within_one_step_are_found():
    tie = 0.02
    # A narrow class 1 just rises above a wide class 0, between −tie and tie.
    mass = math.exp(tie**2 * 3 / 8) / 2
    line = Line(np.array([0, 1]), np.log([1, mass]), np.zeros(2), np.array([2.0, 1.0]), np.full(2, np.inf))
    expected = mass * 2 * stats.norm.sf(tie) + 1 - 2 * stats.norm.sf(tie / 2)
    assert line.risk(1) == pytest.approx(expected, abs=1e-14, rel=0)


def test_a_very_narrow_component_is_not_stepped_over():
    variance = 1e-8
    spike = {"components": [{"mean": [1, 1], "cov": variance}, {"mean": [0, 0]}]}
    risk = experiment({"class0": {"mean": [0, 0]}, "class1": spike}, "lda").truth
    # Class 0 leads by this density at the spike, which is cut off at that height.
    lead = stats.norm.pdf(1) ** 2 / 4
    peak = 1 / (8 * math.pi * variance)
    assert risk.bayes.risk - 1 / 4 == pytest.approx(
        lead * 2 * math.pi * variance * (1 + math.log(peak / lead)), rel=1e-3
    )


def test_a_population_is_integrated_once_for_each_weight(monkeypatch):
    integrated = []
    integrate = bayes._Informative.by_quadrature
    monkeypatch.setattr(bayes, "_INTEGRALS", {})
    monkeypatch.setattr(bayes._Informative, "by_quadrature", lambda space: integrated.append(space) or integrate(space))
    grid = {"sampling": ["mixture", "balanced"], "weight": [1, 2], "seed": [1, 2]}
    table = er.predict(study(scattered(3, 2), ["lda", "qda"], grid=grid))
    assert len(integrated) == table.bayes_risk.nunique() == 2

    sent = pickle.dumps(experiment(scattered(3, 2), "lda").truth)
    monkeypatch.setattr(bayes, "_INTEGRALS", {})
    assert pickle.loads(sent).bayes.risk == table.bayes_risk[0]
    assert len(integrated) == 2
