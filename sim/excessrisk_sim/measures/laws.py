"""The joint law of a rule's score u and the label, from which every measure of its probabilities follows."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from excessrisk_sim.numerics import linalg
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.concordance import compute_concordance
from excessrisk_sim.numerics.quadrature import PROBIT_EDGES, SIGMOID_EDGES, Step, normal_nodes
from excessrisk_sim.populations.base import LABELS, Population
from excessrisk_sim.populations.elliptical import Elliptical
from excessrisk_sim.rules.scores import Scores


class Nodes(NamedTuple):
    """E[h(u); Y = k] = Σ weights_k·h(u), along the last axis. The first axis runs over the rules."""

    u: Floats
    weights0: Floats
    weights1: Floats


class ScoreLaw(ABC):
    """For a batch of rules."""

    @property
    @abstractmethod
    def nodes(self) -> Nodes:
        """Accurate for functions that change no faster than σ(u)."""

    def nodes_about(self, intercepts: Floats, slopes: Floats) -> Nodes:
        """The same for σ(intercept + slope·u)."""
        return self.nodes

    @abstractmethod
    def concordance(self) -> Floats:
        """P(u₁ > u₀) for independent rows of the two classes, with ties counting half."""

    @abstractmethod
    def probability_error(self) -> Floats:
        """E|σ(u) − P(Y = 1 given X)|"""

    def logistic_slope(self) -> Floats | None:
        """b in the best fit of P(Y = 1 given u) by σ(a + b·u), where it is known without a search."""
        return None


class PointLaw(ScoreLaw):
    """One rule's scores at weighted points."""

    def __init__(self, u: Floats, weights: Floats, true_log_odds: Floats) -> None:
        self.u = u
        self.weights = weights
        self.true_log_odds = true_log_odds

    def with_constant(self, u: float) -> PointLaw:
        return PointLaw(np.full(len(self.u), u), self.weights, self.true_log_odds)

    def of_truth(self) -> PointLaw:
        return PointLaw(self.true_log_odds, self.weights, self.true_log_odds)

    @property
    def nodes(self) -> Nodes:
        return Nodes(self.u[None], self.weights[:1], self.weights[1:])

    def concordance(self) -> Floats:
        return compute_concordance(self.u[None], self.weights)

    def probability_error(self) -> Floats:
        errors = np.abs(special.expit(self.u) - special.expit(self.true_log_odds))
        return np.array([self.weights.sum(axis=0) @ errors])


class Normal(NamedTuple):
    """A linear score where the features are Gaussian: mean + loadings·z, with z standard. A row is one rule."""

    mean: Floats
    loadings: Floats

    @classmethod
    def of(cls, scores: Scores, mean: Floats, factor: Floats) -> Normal:
        at_mean = linalg.times(scores.affine, np.append(1.0, mean)[:, None])[:, 0]
        return cls(at_mean, linalg.times(scores.linear, factor))

    @property
    def sd(self) -> Floats:
        return np.asarray(np.linalg.norm(self.loadings, axis=1))


def mean_absolute_difference(u: Normal, t: Normal) -> Floats:
    """E|σ(u) − σ(t)| = E[σ(u)·sign(u − t)] − E[σ(t)·sign(u − t)], each an integral over one variable."""
    difference = Normal(u.mean - t.mean, u.loadings - t.loadings)
    t = Normal(np.broadcast_to(t.mean, u.mean.shape), np.broadcast_to(t.loadings, u.loadings.shape))
    return np.maximum(_signed_probability(u, difference) - _signed_probability(t, difference), 0)


def _signed_probability(score: Normal, difference: Normal) -> Floats:
    """E[σ(score)·sign(difference)]. Given the score's own z, the difference is N(mean + along·z, across²)."""
    sd = score.sd
    direction = score.loadings / np.where(sd > 0, sd, 1)[:, None]
    along = (difference.loadings * direction).sum(axis=1)
    across = np.linalg.norm(difference.loadings - along[:, None] * direction, axis=1).clip(1e-150)
    sign_step = Step(difference.mean / across, along / across, PROBIT_EDGES)
    z, weights = normal_nodes(Step(score.mean, sd, SIGMOID_EDGES), sign_step)
    mean_sign = special.erf((sign_step.offset[:, None] + sign_step.slope[:, None] * z) / math.sqrt(2))
    return np.asarray((weights * mean_sign * special.expit(score.mean[:, None] + sd[:, None] * z)).sum(axis=1))


class ExactLaw(ScoreLaw):
    @classmethod
    @abstractmethod
    def of(cls, population: Population, scores: Scores) -> Self | None:
        """For the linear part of these scores, or None if it does not apply to this population."""


class Binormal(ExactLaw):
    """A linear score on Gaussian classes with a common covariance is normal in each class, with one variance."""

    def __init__(self, population: Elliptical, scores: Scores) -> None:
        self._population = population
        self._priors = (1 - population.prior, population.prior)
        self._classes = [Normal.of(scores, each.mean, each.factor) for each in population.components]
        self._sd = self._classes[0].sd
        self._gap = linalg.times(scores.linear, np.diff(population.means, axis=0).T)[:, 0]

    @classmethod
    def of(cls, population: Population, scores: Scores) -> Self | None:
        if isinstance(population, Elliptical) and population.has_common_covariance:
            return cls(population, scores)
        return None

    @cached_property
    def nodes(self) -> Nodes:
        return self.nodes_about(np.zeros(len(self._sd)), np.ones(len(self._sd)))

    def nodes_about(self, intercepts: Floats, slopes: Floats) -> Nodes:
        u = []
        weights = []
        for score, prior in zip(self._classes, self._priors, strict=True):
            z, z_weights = normal_nodes(Step(intercepts + slopes * score.mean, slopes * self._sd, SIGMOID_EDGES))
            u.append(score.mean[:, None] + self._sd[:, None] * z)
            weights.append(prior * z_weights)
        none = np.zeros(weights[0].shape)
        return Nodes(np.hstack(u), np.hstack([weights[0], none]), np.hstack([none, weights[1]]))

    def concordance(self) -> Floats:
        """Φ(gap/(√2·sd))"""
        return np.asarray(special.ndtr(self._gap / (math.sqrt(2) * np.where(self._sd > 0, self._sd, 1))))

    def probability_error(self) -> Floats:
        truth = self._population.linear_log_odds()
        assert truth is not None
        total = np.zeros(len(self._sd))
        for label in LABELS:
            each = self._population.components[label]
            true_score = Normal.of(truth, each.mean, each.factor)
            total += self._priors[label] * mean_absolute_difference(self._classes[label], true_score)
        return total

    def logistic_slope(self) -> Floats:
        """gap/sd²"""
        return np.asarray(self._gap / np.where(self._sd > 0, self._sd**2, np.nan))
