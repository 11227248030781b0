"""Fresh points over which a rule is judged, where there is no formula."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.populations.priors import Priors
from excessrisk_sim.rules.base import Decisions


class Points(NamedTuple):
    """Σ_i weights[k, i]·h(x_i) is an unbiased estimate of E[h(X); Y = k], for any function h."""

    x: Floats  # (count, p), in standard coordinates
    weights: Floats  # (classes, count)
    log_odds: Floats  # of class 1 against class 0, without the costs; NaN where there is no posterior

    @classmethod
    def from_every_class(cls, x: Floats, log_densities: Floats, priors: Priors) -> Points:
        """`x` has as many rows from each class, however rare it is. The log densities may all lack the same term."""
        # π_k·f_k over the sampled density Σ f_k/K
        weights = special.softmax(log_densities, axis=0) * np.array(priors)[:, None] * (len(priors) / len(x))
        return cls(x, weights, log_densities[1] - log_densities[0] + math.log(priors[1] / priors[0]))

    @classmethod
    def of_labels(cls, x: Floats, y: Ints, class_count: int = 2) -> Points:
        """A test set."""
        return cls(x, (y == np.arange(class_count)[:, None]) / len(y), np.full(len(y), np.nan))

    @classmethod
    def averaged(cls, parts: Sequence[Points]) -> Points:
        """The average of independent estimates, whose differences tell its noise."""
        return cls(
            np.concatenate([part.x for part in parts]),
            np.hstack([part.weights for part in parts]) / len(parts),
            np.concatenate([part.log_odds for part in parts]),
        )

    def with_prior(self, prior: float) -> Points:
        """With each class weighted up or down to this share. Both must be among them."""
        factors = np.array([1 - prior, prior]) / self.weights.sum(axis=1)
        return self._replace(weights=self.weights * factors[:, None])

    def without_x(self) -> Points:
        """For when only the weights are needed, since the rest can be large."""
        return self._replace(x=np.empty((len(self.x), 0)))

    @property
    def prior(self) -> float:
        """Their estimate of P(Y = 1)."""
        return float(self.weights[1].sum())

    def error_rates(self, decisions: Decisions) -> Floats:
        """P(wrong | class 0) and P(wrong | class 1); NaN for a class that is not among them."""
        wrong = [self.weights[0] @ decisions, self.weights[1] @ ~decisions]
        totals = self.weights.sum(axis=1)
        return np.asarray(wrong / np.where(totals > 0, totals, np.nan))
