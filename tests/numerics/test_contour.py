"""The tails of quadratic forms."""

import math

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from excessrisk_sim.numerics import contour


def chance(lam, beta, c, df=math.inf):
    return contour.probabilities(np.array([lam], float), np.array([beta], float), np.array([c], float), df, True)[0]


@pytest.mark.parametrize("p", [1, 2, 3, 10, 100, 1000])
@pytest.mark.parametrize("level", [1e-30, 1e-6, 0.3, 0.9])
def test_chi_square_and_f_tails(p, level):
    assert chance([1] * p, [0] * p, -stats.chi2.isf(level, p)) == pytest.approx(level, rel=1e-11)
    for df in 1, 4.5, 1e7:
        point = stats.f.isf(max(level, 1e-6), p, df)
        assert chance([1] * p, [0] * p, -p * point, df) == pytest.approx(stats.f.sf(point, p, df), rel=1e-8)


def by_roots(lam, beta, c, law=stats.norm):
    """P(λz² + βz + c > 0)"""
    with mp.workdps(60):
        lam, beta, c = map(mp.mpf, (lam, beta, c))
        if (discriminant := beta**2 - 4 * lam * c) <= 0:
            return float(lam > 0)
        low, high = sorted(float((-beta + sign * mp.sqrt(discriminant)) / (2 * lam)) for sign in (-1, 1))
    return law.cdf(low) + law.sf(high) if lam > 0 else law.cdf(high) - law.cdf(low)


SIGNED = st.builds(lambda sign, power: sign * 10**power, st.sampled_from([-1, 1]), st.floats(-12, 2))


@given(SIGNED, SIGNED, SIGNED, st.sampled_from([math.inf, 1, 3, 40]))
def test_one_dimension_against_its_roots(lam, beta, c, df):
    law = {math.inf: stats.norm, 1: stats.cauchy}.get(df) or stats.t(df)
    assert chance([lam], [beta], c, df) == pytest.approx(by_roots(lam, beta, c, law), abs=1e-12)


@pytest.mark.parametrize("df", [math.inf, 2.5])
def test_multiscale_forms_converge_and_their_tails_add_up(df):
    rng = np.random.default_rng(1)
    for p in 2, 3, 30:
        lam, beta = (
            rng.normal(size=(2, 4000, p)) * 10.0 ** rng.uniform(-12, 2, (2, 4000, p)) * (rng.random((2, 4000, p)) > 0.1)
        )
        c = rng.normal(size=4000) * 10.0 ** rng.uniform(-6, 3, 4000)
        above = contour.probabilities(lam, beta, c, df, True)
        assert ((above >= 0) & (above <= 1)).all()
        np.testing.assert_allclose(
            above + contour.probabilities(-lam[:, ::-1] * 3, beta[:, ::-1] * 3, -c * 3, df, True), 1, atol=1e-12
        )


def test_t_risk_is_the_gaussian_risk_averaged_over_the_scale():
    lam, beta, c, df = np.array([0.7, -0.2, 0.0]), np.array([1.0, 0.5, -2.0]), -1.3, 5

    def given_scale(w):
        return chance(lam / w, beta / math.sqrt(w), c) * stats.gamma.pdf(w, df / 2, scale=2 / df)

    assert chance(lam, beta, c, df) == pytest.approx(integrate.quad(given_scale, 0, np.inf, epsabs=1e-13)[0], abs=1e-11)


@pytest.mark.parametrize("df", [math.inf, 2.5])
@pytest.mark.parametrize("p", [2, 3, 30])
def test_both_tails_of_multiscale_forms_against_simulation(p, df):
    """Tails that add up to 1 may still both be wrong, since the larger is computed from the smaller."""
    rng = np.random.default_rng(2)
    points = stats.multivariate_t(np.zeros(p), df=df).rvs(100_000, rng)
    for _ in range(20):
        lam, beta = rng.normal(size=(2, p)) * 10.0 ** rng.uniform(-12, 2, (2, p))
        values = points**2 @ lam + points @ beta
        # The level comes from one half of the points, and its tail is counted in the other.
        for level in np.quantile(values[:50_000], [0.03, 0.3, 0.7, 0.97]):
            above = values[50_000:] > level
            tolerance = 4.5 * stats.sem(above)
            assert chance(lam, beta, -level, df) == pytest.approx(above.mean(), abs=tolerance)
            assert chance(-lam, -beta, level, df) == pytest.approx(1 - above.mean(), abs=tolerance)
