"""The logistic model with Gaussian features, where a linear score u and the true log odds t are jointly normal.

With z and v independent standard normals, t = t̄ + s·z and u = mean + along·z + across·v.
"""

import math
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from excessrisk_sim.measures.laws import ExactLaw, Nodes, Normal, mean_absolute_difference
from excessrisk_sim.numerics import linalg
from excessrisk_sim.numerics.compiled import Floats, kernel
from excessrisk_sim.numerics.quadrature import SIGMOID_EDGES, TRAPEZOID_REACH, Step, normal_nodes, trapezoid_step
from excessrisk_sim.populations.base import Population
from excessrisk_sim.populations.logistic.gaussian_features import GaussianFeatures
from excessrisk_sim.populations.logistic.log_odds import NormalLogOdds
from excessrisk_sim.rules.scores import Scores

STEEPEST = 35  # s; beyond it, the odds in `_class_probabilities` could overflow
LARGEST_LOG_ODDS = 400
PROBIT_VARIANCE = math.pi / 8  # σ(t) is close to Φ(t·√(π/8))
SLOPE_KNOTS = 129


class Resolved(NamedTuple):
    mean: Floats
    along: Floats
    across: Floats

    @classmethod
    def of(cls, scores: Scores, population: GaussianFeatures) -> Resolved:
        score = Normal.of(scores, population.features.mean, population.features.factor)
        resolved = cls(score.mean, np.empty(len(scores)), np.empty(len(scores)))
        _resolve(score.loadings, population.axis, resolved.along, resolved.across)
        return resolved


class JointlyNormal(ExactLaw):
    def __init__(self, population: GaussianFeatures, scores: Scores) -> None:
        self._population = population
        self._truth = population.log_odds
        self._scores = scores
        self._mean, along, across = Resolved.of(scores, population)
        self._sd = np.hypot(along, across)
        self._correlation = along / np.where(self._sd > 0, self._sd, 1)

    @classmethod
    def of(cls, population: Population, scores: Scores) -> Self | None:
        if isinstance(population, GaussianFeatures) and population.log_odds.sd <= STEEPEST:
            return cls(population, scores)
        return None

    @cached_property
    def nodes(self) -> Nodes:
        return self.nodes_about(np.zeros(len(self._sd)), np.ones(len(self._sd)))

    def nodes_about(self, intercepts: Floats, slopes: Floats) -> Nodes:
        """Given the standardised score z, t is normal with mean t̄ + rise·z and standard deviation `spread`."""
        rise = self._truth.sd * self._correlation
        spread = self._truth.sd * np.sqrt(1 - self._correlation**2)
        flattening = np.sqrt(1 + PROBIT_VARIANCE * spread**2)
        of_rule = Step(intercepts + slopes * self._mean, slopes * self._sd, SIGMOID_EDGES)
        z, weights = normal_nodes(of_rule, Step(self._truth.mean / flattening, rise / flattening, SIGMOID_EDGES))
        odds = np.exp((self._truth.mean + rise[:, None] * z).clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS))
        probabilities0, probabilities1 = np.zeros((2, *z.shape))
        _class_probabilities(odds, spread, probabilities0, probabilities1)
        return Nodes(self._mean[:, None] + self._sd[:, None] * z, weights * probabilities0, weights * probabilities1)

    def concordance(self) -> Floats:
        """The true AUC's formula, with the rank of u in place of that of t. Given z, its mean is Φ(ρz/√(2 − ρ²))."""
        truth = self._truth
        z, weights = normal_nodes(Step(np.array([truth.mean]), np.array([truth.sd]), SIGMOID_EDGES))
        signed = weights * (truth.probability(1, z) / truth.prior(1) - truth.probability(0, z) / truth.prior(0))
        steepness = self._correlation / np.sqrt(2 - self._correlation**2)
        return 0.5 + linalg.times(special.ndtr(steepness[:, None] * z) - 0.5, signed.T)[:, 0]

    def probability_error(self) -> Floats:
        features = self._population.features
        u = Normal.of(self._scores, features.mean, features.factor)
        return mean_absolute_difference(u, Normal.of(self._population.score, features.mean, features.factor))

    def logistic_slope(self) -> Floats:
        sd = np.where(self._sd > 0, self._sd, np.nan)
        if not self._truth.sd:
            return 0 * sd
        slope = _slope_by_correlation(self._truth.mean, self._truth.sd)
        return np.asarray(np.sign(self._correlation) * slope(np.abs(self._correlation)) / sd)


@lru_cache(maxsize=16)
def _slope_by_correlation(mean: float, sd: float) -> Any:
    """The slope B of the best logistic fit on the standardised score, as a function of its correlation ρ with t.

    The fit has the true prevalence, and its covariance with the score is that of Y: B·E σ'(fit) = ρ·s·E σ'(t).
    """
    from scipy.interpolate import CubicSpline

    prior = NormalLogOdds(mean, sd).prior()
    slopes = np.sinh(np.linspace(0, math.asinh(sd), SLOPE_KNOTS))
    fits = [NormalLogOdds(mean, slope).with_prior(prior) for slope in slopes]
    covariances = slopes * [fit.class_weights(1) @ fit.probability(0, fit.nodes.z) for fit in fits]
    return CubicSpline(covariances / covariances[-1], slopes)


@kernel
def _resolve(loadings: Floats, axis: Floats, along: Floats, across: Floats) -> None:
    for r in range(len(loadings)):
        along[r] = linalg.dot(loadings[r], axis, len(axis))
        squares = 0.0
        for j in range(len(axis)):
            squares += (loadings[r, j] - along[r] * axis[j]) ** 2
        across[r] = math.sqrt(squares)


@kernel
def _class_probabilities(odds: Floats, spreads: Floats, out0: Floats, out1: Floats) -> None:
    """Add E σ(∓(log odds + spread·v)), by the trapezoid rule in v."""
    for r in range(len(odds)):
        step = trapezoid_step(spreads[r])
        last = int(TRAPEZOID_REACH / step)
        for k in range(-last, last + 1):
            weight = step * math.exp(-((k * step) ** 2) / 2) / math.sqrt(2 * math.pi)
            factor = math.exp(spreads[r] * k * step)
            for i in range(odds.shape[1]):
                moved = odds[r, i] * factor
                part = weight / (1 + moved)
                out0[r, i] += part
                out1[r, i] += part * moved
