"""The Bayes rule and the Bayes risk."""

import math

import numpy as np
import pytest

from excessrisk_sim.populations import bayes_risk as bayes
from helpers import CURVED, HEAVY, REFERENCE, experiment


@pytest.mark.parametrize("case", REFERENCE["bayes_risks"], ids=lambda case: case["name"])
def test_reference_bayes_risks(case):
    assert experiment(case["population"], "lda").truth.bayes.risk == pytest.approx(case["bayes_risk"], abs=5e-7)


@pytest.mark.parametrize("population", [CURVED, HEAVY, {"dim": 6, "separation": 2, "df": 3, "prior": 0.2}])
def test_quadrature_agrees_with_the_quadratic_bayes_rule(population):
    risk = experiment(population, "lda", weight=1.5).truth
    assert bayes.integrated_bayes_risk(risk.problem)[0] == pytest.approx(risk.bayes.risk, abs=1e-10)


def test_with_t_classes_the_bayes_region_can_be_bounded():
    risk = experiment({"dim": 2, "separation": 2, "df": 3, "prior": 0.2}, "lda").truth
    assert list(risk.bayes_rule(np.array([[2.0, 0], [100.0, 0]]))[0] > 0) == [True, False]


def test_uninformative_features_do_not_cost_determinism():
    def threenorm(p):
        a = 2 / math.sqrt(p)
        mixture = {"components": [{"mean": [a] * p}, {"mean": [-a] * p}]}
        return experiment({"class0": {"mean": [a, -a] * (p // 2)}, "class1": mixture}, "lda").truth

    assert threenorm(20).bayes.risk == pytest.approx(threenorm(2).bayes.risk, abs=1e-10)
    assert threenorm(20).bayes.error < 1e-9


def test_sobol_points_report_an_honest_error():
    population = {
        "class0": {"df": 4, "mean": [0] * 6},
        "class1": {"df": 4, "mean": [1, 1, 0, 0, 0, 0], "scale": [1, 2, 3, 1.5, 1.5, 1.5]},
    }
    risk = experiment(population, "lda").truth
    value, error = bayes.integrated_bayes_risk(risk.problem)
    assert 0 < error < 1e-4
    assert abs(value - risk.bayes.risk) < 4 * error


@pytest.mark.parametrize(("p", "distance", "prior"), [(6, 8, 0.01), (3, 10, 0.5), (6, 12, 0.5), (8, 1, 0.3)])
def test_sobol_points_find_a_small_overlap(p, distance, prior):
    far = {"mean": [distance] + [0] * (p - 1), "cov": {"ar1": 0.5}}
    risk = experiment({"prior": prior, "class0": {"mean": [0] * p}, "class1": far}, "lda").truth
    value, error = bayes.integrated_bayes_risk(risk.problem)
    assert abs(value - risk.bayes.risk) < 4 * error < 0.01 * risk.bayes.risk
