"""The logistic model in which some features are 1 where their Gaussian is large, and otherwise 0."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from excessrisk_sim.numerics import draws, linalg, matrices, variates
from excessrisk_sim.numerics.batches import power_of_two
from excessrisk_sim.numerics.compiled import Floats, Ints, inlined, kernel
from excessrisk_sim.numerics.sobol import shifted_net
from excessrisk_sim.numerics.variates import Stream
from excessrisk_sim.populations.base import LABELS
from excessrisk_sim.populations.components import Component
from excessrisk_sim.populations.elliptical import Elliptical
from excessrisk_sim.populations.logistic.log_odds import TabulatedLogOdds
from excessrisk_sim.populations.logistic.model import LogisticModel
from excessrisk_sim.populations.points import Points
from excessrisk_sim.rules.scores import Scores

SEED = 0
MOST_POINTS = 2**17
NUMBERS_IN_NET = 2**22
POINTS_FOR_MOMENTS = 2**12
LEAST_VARIANCE = 1e-3  # added to rough covariances, in which a rare feature may have none


class Features(NamedTuple):
    """mean + factor·z, in which each binary feature is then `high` above its cut and `low` below it."""

    mean: Floats
    factor: Floats
    band: int
    cuts: Floats  # NaN for a continuous feature
    low: Floats
    high: Floats

    @classmethod
    def of(cls, gaussian: Component, probabilities: Floats, low: Floats, high: Floats) -> Features:
        dim = len(gaussian.mean)
        cuts = gaussian.mean - np.sqrt(gaussian.scale.diagonal()) * special.ndtri(probabilities)
        band = 0 if gaussian.is_diagonal else dim
        return cls(gaussian.mean, gaussian.factor, band, np.where(probabilities > 0, cuts, np.nan), low, high)

    def from_normal(self, z: Floats) -> Floats:
        x = np.asarray(self.mean + z @ self.factor.T)
        binary = ~np.isnan(self.cuts)
        x[:, binary] = np.where(x[:, binary] > self.cuts[binary], self.high[binary], self.low[binary])
        return x

    def law_of(self, score: Scores) -> TabulatedLogOdds:
        """By Sobol points, with a dimension for each binary feature that counts, and one for the sum of the rest."""
        slopes = score.linear[0]
        is_continuous = np.isnan(self.cuts)
        counted = ~is_continuous & (slopes != 0)
        loadings = np.vstack([(slopes * is_continuous) @ self.factor, self.factor[counted]])
        count = power_of_two(NUMBERS_IN_NET / len(loadings), MOST_POINTS)
        z = special.ndtri(shifted_net(np.random.default_rng(SEED), count, len(loadings)))
        offsets = z @ matrices.roots(loadings @ loadings.T)[::-1]  # the most even coordinates for the largest roots
        is_high = offsets[:, 1:] > (self.cuts - self.mean)[counted]
        at_low = score(np.where(is_continuous, self.mean, self.low)[None])[0, 0]
        return TabulatedLogOdds.of(
            at_low + offsets[:, 0] + (is_high * (slopes * (self.high - self.low))[counted]).sum(axis=1)
        )


@dataclass(frozen=True, eq=False)
class BinaryFeatures(LogisticModel):
    features: Features

    def draw(self, rng: np.random.Generator, sizes: Ints, rows: Floats) -> None:
        true_labels = np.array([each.true_label for each in self.sources])
        filled = np.empty(len(self.sources), np.int64)
        _draw(Stream.of(rng), sizes, self.features, self.score.affine[0], true_labels, rows, filled, np.empty(self.dim))

    def points(self, rng: np.random.Generator, count: int) -> Points:
        x = self.features.from_normal(special.ndtri(shifted_net(rng, count, self.dim)))
        log_odds = self.score(x)[0]
        return Points(x, special.expit(np.array([-log_odds, log_odds])) / count, log_odds)

    @cached_property
    def gaussian_classes(self) -> Elliptical:
        points = self.points(np.random.default_rng(SEED), POINTS_FOR_MOMENTS)
        of_true_classes = points.weights / points.weights.sum(axis=1, keepdims=True)
        classes = []
        for label in LABELS:
            weights = sum(each.share * of_true_classes[each.true_label] for each in self.sources if each.label == label)
            cov = np.cov(points.x.T, aweights=weights, ddof=0) + LEAST_VARIANCE * np.eye(self.dim)
            classes.append(Component(label, 1.0, weights @ points.x, cov, math.inf))
        return Elliptical(self.priors, self.coordinates, self.content, tuple(classes))


@kernel
def _draw(
    stream: Stream,
    sizes: Ints,
    features: Features,
    score: Floats,
    true_labels: Ints,
    rows: Floats,
    filled: Ints,
    x: Floats,
) -> None:
    """Labelled rows are drawn until every component is full. One that comes too late for its class is passed over."""
    for r in range(len(rows)):
        for component in range(len(filled)):
            filled[component] = 0
        wanted = rows.shape[2]
        while wanted:
            _draw_features(stream, features, x)
            log_odds = score[0] + linalg.dot(score[1:], x, len(x))
            label = 1 if variates.uniform(stream) * (1 + np.exp(-log_odds)) < 1 else 0
            for component in range(len(filled)):
                if true_labels[component] == label and filled[component] < sizes[r, component]:
                    column = draws.columns_of(sizes[r], component)[0] + filled[component]
                    for j in range(len(x)):
                        rows[r, j, column] = x[j]
                    filled[component] += 1
                    wanted -= 1
                    break


@inlined
def _draw_features(stream: Stream, features: Features, x: Floats) -> None:
    draws.fill_normal(stream, x)
    for j in range(len(x) - 1, -1, -1):  # from the last, so that each still finds the normals before it
        row = features.factor[j]
        value = features.mean[j] + row[j] * x[j] + linalg.dot(row, x, min(j, features.band))
        if not math.isnan(features.cuts[j]):
            value = features.high[j] if value > features.cuts[j] else features.low[j]
        x[j] = value
