"""A population of the pilot's predictor rows, whose labels follow a logistic model."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from excessrisk_sim.numerics import linalg
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.populations.base import LABELS
from excessrisk_sim.populations.components import Component
from excessrisk_sim.populations.elliptical import Elliptical
from excessrisk_sim.populations.logistic.model import LogisticModel
from excessrisk_sim.populations.points import Points
from excessrisk_sim.rules.scores import Scores

VARIANCE_INFLATION = 1e-3  # keeps the covariance of the Gaussian approximation invertible


@dataclass(frozen=True, eq=False)
class PilotLogistic(LogisticModel):
    x: Floats  # (N, p); it has no rows when it is built from a results directory's record

    has_confidential_rows = True

    @cached_property
    def _class_probabilities(self) -> Floats:
        """P(row i | true class k), with shape (2, N): proportional to 1 − ηᵢ and to ηᵢ."""
        weights = special.expit(np.outer([-1, 1], self.score(self.x)[0]))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    @cached_property
    def all_points(self) -> Points:
        """Every row, weighted by its joint probability with each label."""
        weights = np.zeros((len(LABELS), len(self.x)))
        for label, true_label, share in self.sources:
            weights[label] += self.priors[label] * share * self._class_probabilities[true_label]
        log_odds = self.linear_log_odds()
        return Points(self.x, weights, np.log(weights[1] / weights[0]) if log_odds is None else log_odds(self.x)[0])

    def points(self, rng: np.random.Generator, count: int) -> Points:
        """All of the rows, whatever `count` is."""
        return self.all_points

    def evaluate_scores(self, scores: Scores) -> Floats:
        """Return each score at each row. No value depends on the other scores of the batch."""
        values = scores.intercept[:, None] + linalg.times(scores.linear, self.x.T)
        if scores.quadratic is not None:
            for row, quadratic in zip(values, scores.quadratic, strict=True):
                row += (self.x @ quadratic * self.x).sum(axis=1)
        return np.asarray(values)

    def draw(self, rng: np.random.Generator, sizes: Ints, rows: Floats) -> None:
        # Class 1's distribution function continues class 0's, so that one search serves both.
        edges = self._class_probabilities.cumsum()[:-1]
        true_labels = np.repeat(np.tile([each.true_label for each in self.sources], len(sizes)), sizes.ravel())
        indices = edges.searchsorted(true_labels + rng.random(len(true_labels)), side="right") % len(self.x)
        rows[:] = self.x[indices.reshape(len(sizes), -1)].mT

    @cached_property
    def gaussian_classes(self) -> Elliptical:
        x = self.coordinates.points_to_user(self.x)
        weights = self.all_points.weights
        means = [np.average(x, axis=0, weights=each) for each in weights]
        cov = sum((x - mean).T * each @ (x - mean) for mean, each in zip(means, weights, strict=True))
        cov += np.diag(VARIANCE_INFLATION * x.var(axis=0))
        components = [Component(label, 1.0, means[label], cov, math.inf) for label in LABELS]
        return Elliptical.of(components, self.priors, self.coordinates)
