"""Naive Bayes on thousands of features."""

import tracemalloc

import numpy as np
import pytest

from excessrisk_sim.estimators.family import WIDE
from excessrisk_sim.run.experiment import Experiment
from helpers import experiment

MEASURES = ["log_loss", "training_error", {"measure": "cv_error", "folds": 3}]


def draw(n, *, rng, dim, labels):
    y = rng.integers(labels, size=n)
    return rng.standard_normal((n, dim)) * (1 + y[:, None] / 9) + (np.arange(dim) < 5) * y[:, None], y


def population(dim, labels=2):
    return {"model": "python", "dim": dim, "labels": labels, "target": draw, "params": {"dim": dim, "labels": labels}}


@pytest.mark.parametrize(("labels", "weight"), [(2, 3), (3, [1, 3, 2])])
@pytest.mark.parametrize("options", [{}, {"prior": "known", "divisor": "mle"}])
@pytest.mark.parametrize("n", [5, 40])
def test_it_is_the_usual_naive_bayes(labels, weight, options, n):
    usual = experiment(
        population(6, labels), {"method": "naive_bayes", **options}, weight=weight, measures=MEASURES, points=512
    )
    wide = WIDE["naive_bayes"](usual.estimator.options, usual.problem, usual.design)
    ours = Experiment(wide, usual.panel, usual.seed, type(usual.theory)).simulate(n, 0, 30).columns
    for name, values in usual.simulate(n, 0, 30).columns.items():
        np.testing.assert_allclose(ours[name], values, rtol=1e-6, atol=1e-8, err_msg=name)


def test_it_forms_no_square_matrix():
    each = experiment(population(8000), "naive_bayes", points=64)
    tracemalloc.start()
    columns = each.simulate(30, 0, 2).columns
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not columns["status"].any()
    assert peak < 8000**2
