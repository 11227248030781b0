"""Gaussian classes with their costs, as arrays."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.populations.elliptical import Elliptical
from excessrisk_sim.populations.problem import Problem
from excessrisk_sim.rules.scores import Scores


@dataclass(frozen=True, eq=False)
class GaussianClasses:
    """The weighted density w of a class is its density times its cost."""

    costs: Floats  # the risk of being wrong about all of each class
    means: Floats
    covs: Floats  # one for each class, or one that they share

    @classmethod
    def of(cls, problem: Problem[Elliptical]) -> GaussianClasses:
        population = problem.population
        covs = population.covs[:1] if population.has_common_covariance else population.covs
        return cls(np.array(problem.costs), population.means, covs)

    def __len__(self) -> int:
        return len(self.costs)

    @property
    def dim(self) -> int:
        return int(self.means.shape[1])

    @property
    def has_common_covariance(self) -> bool:
        return len(self.covs) == 1

    @cached_property
    def factors(self) -> Floats:
        return np.linalg.cholesky(self.covs)

    @property
    def log_volumes(self) -> Floats:
        """½·log|cov| of every class."""
        return np.broadcast_to(np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1), len(self))

    @cached_property
    def precisions(self) -> Floats:
        precisions = np.linalg.inv(self.covs)
        return (precisions + precisions.mT) / 2

    @cached_property
    def log_weighted(self) -> Scores:
        """log w of every class. Where the covariance is common, the rows share a single matrix of curvature."""
        slopes = (self.precisions @ self.means[:, :, None])[:, :, 0]
        at_means = np.log(self.costs) - self.log_volumes - self.dim / 2 * math.log(2 * math.pi)
        intercepts = at_means - (slopes * self.means).sum(axis=1) / 2
        return Scores(np.column_stack([intercepts, slopes]), -self.precisions / 2)

    @property
    def bayes_scores(self) -> Scores:
        """log w, less any curvature that all classes share."""
        return Scores(self.log_weighted.affine) if self.has_common_covariance else self.log_weighted

    def pooled(self) -> GaussianClasses:
        """With the average covariance in every class."""
        cov = np.average(self.covs, axis=0, weights=None if self.has_common_covariance else self.costs)
        return GaussianClasses(self.costs, self.means, cov[None])

    def reduced(self) -> GaussianClasses:
        """Classes with the same Bayes risk, in fewer coordinates if the covariance is common."""
        if not self.has_common_covariance:
            return self
        offsets = np.linalg.solve(self.factors[0], (self.means[1:] - self.means[0]).T)
        coordinates = np.linalg.qr(offsets).R
        means = np.vstack([np.zeros(len(coordinates)), coordinates.T])
        return GaussianClasses(self.costs, means - means.mean(axis=0), np.eye(len(coordinates))[None])
