import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from excessrisk_sim.numerics.matrices import dense
from excessrisk_sim.rules.scores import Scores
from helpers import CURVED, HEAVY, REFERENCE, SKEWED, S, experiment


@pytest.mark.parametrize("case", REFERENCE["fixed_rules"], ids=lambda case: case["id"])
def test_reference_quadratic_rules(case):
    each = experiment(case["population"], case["estimator"])
    assert each.truth.bayes.risk + each.theory.prediction.floor == pytest.approx(
        case["risk"], abs=case["tolerance"], rel=0
    )


@pytest.mark.parametrize("gap", [2, 1e-3, 1e-6])
def test_a_tiny_excess_keeps_its_digits(gap):
    each = experiment(S | {"separation": gap}, {"method": "fixed", "intercept": 1e-8 * gap, "linear": [gap, 0]})
    assert each.theory.prediction.floor == pytest.approx(stats.norm.pdf(gap / 2) * gap * 1e-16 / 4, rel=1e-7, abs=0)


@given(st.floats(0.05, 12), st.floats(0.01, 0.99), st.floats(-6, 1), st.integers(0, 1000))
def test_linear_excess_against_mpmath(separation, prior, log_size, seed):
    risk = experiment({"dim": 3, "separation": separation, "prior": prior}, "lda", weight=2).truth
    rule = risk.bayes_rule.affine + 10**log_size * np.random.default_rng(seed).normal(size=4)
    with mp.workdps(400):
        half, prior = mp.mpf(separation) / 2, mp.mpf(prior)

        def exact(c, *b):
            length = mp.norm(b)
            return (1 - prior) * mp.ncdf((c - half * b[0]) / length) + 2 * prior * mp.ncdf(-(c + half * b[0]) / length)

        expected = exact(*map(mp.mpf, rule[0])) - exact(mp.log(2 * prior / (1 - prior)), 2 * half)
    assert risk.excess(Scores(rule))[0] == pytest.approx(float(expected), rel=1e-7, abs=1e-290)


@pytest.mark.parametrize("df", [1, 2, 2.5, 30])
def test_a_t_risk_keeps_its_digits_near_the_centre_of_a_class(df):
    risk = experiment({"dim": 1, "separation": 2, "df": df}, "lda").truth
    gaps = 10.0 ** np.arange(-12, 2)
    with mp.workdps(50):

        def centred(x):
            return mp.sign(x) * mp.betainc(0.5, df / 2, 0, x**2 / (df + x**2), regularized=True) / 2

        expected = [float(1 + centred(mp.mpf(1 + gap) - 1) - centred(mp.mpf(1 + gap) + 1)) / 2 for gap in gaps]
    np.testing.assert_allclose(risk.risks(Scores.of(1 + gaps, np.ones((len(gaps), 1)))), expected, atol=1e-15, rtol=0)


@pytest.mark.parametrize("population", [CURVED, HEAVY, SKEWED])
@pytest.mark.parametrize("quadratic", [None, [[0.3, 0.1], [0.1, -0.4]]])
def test_against_a_large_test_set(population, quadratic):
    each = experiment(
        population, {"method": "fixed", "intercept": -1, "linear": [1, 0.2], "quadratic": quadratic}, weight=2
    )
    rng, errors = np.random.default_rng(0), []
    for label in 0, 1:
        law = population[f"class{label}"]
        for part in law.get("components", [law]):
            scale = dense(part.get("cov", part.get("scale")), 2)
            x = stats.multivariate_t(part["mean"], scale, part.get("df", np.inf)).rvs(400_000, rng)
            score = -1 + x @ [1, 0.2] + ((x @ np.array(quadratic or np.zeros((2, 2)))) * x).sum(axis=1)
            cost = 2 * population["prior"] if label else 1 - population["prior"]
            errors.append(cost * part.get("share", 1) * ((score > 0) != label))
    total = np.sum(errors, axis=0)
    assert abs(each.truth.bayes.risk + each.theory.prediction.floor - total.mean()) < 4 * stats.sem(total)
