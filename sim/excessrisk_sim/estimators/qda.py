"""Quadratic discriminant analysis: log odds + ℓ₁ − ℓ₀, with ℓ = −½·(x − m)'S⁻¹(x − m) − ½·log|S| in each class.

Throughout, T is the shrinkage, N the limit of S⁻¹, u = N·(x − μ), and y a row less its class mean μ.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Literal

import numpy as np

from excessrisk_sim.estimators.covariances import class_roots, deviances, fewest_rows
from excessrisk_sim.estimators.plug_in import PlugIn, PlugInOptions, ShrunkOptions
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.populations.base import LABELS
from excessrisk_sim.rules.fits import Fits
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.rules.status import statuses
from excessrisk_sim.sampling.sample import Sample
from excessrisk_sim.theory.boundary import Boundary
from excessrisk_sim.theory.diagonal_moments import DiagonalMoments
from excessrisk_sim.theory.expansion import Expansion, Noise
from excessrisk_sim.theory.moments import GaussianMixture, Moments, shrunk
from excessrisk_sim.theory.nodes import Nodes

type Sandwich = Callable[[Floats], tuple[Floats, Floats]]


class QdaOptions(ShrunkOptions):
    title = "quadratic discriminant analysis"
    fallback = "When a class covariance was singular, QDA predicted the class with the largest weighted prior."

    method: Literal["qda"]


class QuadraticPlugIn[Options: PlugInOptions](PlugIn[Options]):
    """The rule at any shrinkage."""

    reads = "classes"
    degree = 2

    @property
    def smallest_class(self) -> int:
        return fewest_rows(self.dim, self.shrinkage)

    def fit(self, sample: Sample) -> Fits:
        can_tie = not self.design.population.is_continuous
        roots, singular = class_roots(sample, self.options.divisor, self.shrinkage, can_tie)
        fits = Fits(self._score(sample.means, roots, self.log_odds(sample.ones, sample.n)), statuses(len(sample)))
        self.fall_back(fits, sample, singular)
        return fits

    def _score(self, means: Floats, roots: Floats, log_odds: Floats) -> Scores:
        """From each replicate's two means, and the factors of its two covariances."""
        deviance = deviances(means, roots, self.shrinkage)  # −2ℓ
        score = (deviance[::2] - deviance[1::2]) * 0.5
        score.intercept[:] += log_odds
        return score

    @cached_property
    def limit(self) -> Scores:
        roots = np.linalg.cholesky(self.training.covs)
        return self._score(self.training.means[None], roots[None], np.array([self.limit_log_odds]))

    @cached_property
    def _precisions(self) -> Floats:
        return np.linalg.inv(shrunk(self.training.covs, self.shrinkage))

    def _in_u(self, label: int, constant: Floats, linear: Floats, quadratic: Floats) -> Scores:
        """constant + linear'u + u'·quadratic·u, as a score in x."""
        precision = self._precisions[label]
        return Scores.of(constant, linear, quadratic).about(-precision @ self.training.means[label], precision)

    def _response(self, label: int, mean_change: Floats, cov_change: Floats) -> Scores:
        """δℓ = u'δm + ½·tr((uu' − N)·T(δS))"""
        half = shrunk(cov_change, self.shrinkage) / 2
        trace = (half * self._precisions[label]).sum(axis=(-2, -1))
        return self._in_u(label, -trace, mean_change, half)

    def influence(self, sample: Sample) -> Scores:
        """δℓ at δm = Σ y/(n·s_k) and δS = Σ (yy' − Σ_k)/(n·s_k), where Σ yy' = FF' + n_k·ȳȳ'."""
        responses = []
        for label in LABELS:
            y = sample.means[:, label] - self.training.means[label]
            factors = sample.factors[:, label]
            count = sample.counts[:, label, None]
            expected_count = sample.n * self.design.shares[label]
            between = y[:, :, None] * y[:, None] - self.training.covs[label]
            scatter = factors @ factors.mT + count[:, None] * between
            responses.append(self._response(label, count * y / expected_count, scatter / expected_count))
        return responses[1] - responses[0]

    def expand_over(self, classes: list[GaussianMixture], boundary: Boundary) -> Expansion:
        shares = self.design.shares
        noise = np.array([self._noise(label, classes[label], boundary) for label in LABELS])
        biases = [self._bias(label, classes[label]) * (1 / shares[label]) for label in LABELS]
        share_slope, share_curvature = self.log_odds_derivatives()
        return Expansion(
            noise=Noise(noise / shares**2, partial(self._roots, classes)),
            bias=biases[1] - biases[0],
            share_slope=share_slope,
            share_curvature=share_curvature,
            finite_moments=self.training.df / 2,
        )

    def _between(self, label: int, part: Moments) -> Scores:
        """The two terms of a component's ψ that are the same for all its rows, or vary with a t row's scale."""
        same = part.cov + np.outer(part.mean, part.mean) - self.training.covs[label]
        with_scale = math.sqrt(part.kurtosis - 1) * part.cov
        return self._response(label, np.array([part.mean, 0 * part.mean]), np.array([same, with_scale]))

    def _noise(self, label: int, moments: GaussianMixture, boundary: Boundary) -> float:
        """The boundary integral of ½·Var δℓ, for one row y with δm = y and δS = yy' − Σ.

        With W = T(uu' − N), a component with mean m, covariance Ω and kurtosis k adds to the variance the squares
        of `_between` and (u + Wm)'Ω(u + Wm) + ½·k·tr(WΩWΩ).
        """
        parts = moments.parts()
        within = np.zeros(len(parts))
        for nodes in boundary.curvatures:
            for second, sandwich in self._iterate_moments_of_u(label, nodes):
                for index, part in enumerate(parts):
                    third, fourth = sandwich(part.cov)
                    about_mean = np.vdot(part.cov, second + part.kurtosis / 2 * fourth)
                    within[index] += about_mean + part.mean @ (2 * third + fourth @ part.mean)
        between = boundary.second_order(Scores.joined([self._between(label, part) for part in parts]))
        return float(moments.weights @ (within / 2 + between.reshape(-1, 2).sum(axis=1)))

    def _iterate_moments_of_u(self, label: int, nodes: Nodes) -> Iterator[tuple[Floats, Sandwich]]:
        """Yield E uu' and the function Ω ↦ (E[WΩu], E[WΩW]), over parts of the nodes that add up to all."""
        precision = self._precisions[label]
        mean = self.training.means[label]
        if self.shrinkage == 1:
            moments = DiagonalMoments.from_nodes(nodes, mean, precision, centre=precision)
            yield moments.second, moments.sandwich
            return
        for u in GaussianMixture.of_nodes(nodes, mean, precision):
            yield u.total(u.seconds), partial(u.sandwich, centre=precision, shrinkage=self.shrinkage)

    def _bias(self, label: int, moments: GaussianMixture) -> Scores:
        """n_k·E[second order of ℓ] = E[−½·y'Ny − u'·T(E)·N·y − ½·u'·T(E)·N·T(E)·u + ¼·tr(N·T(E))²], E = yy' − Σ."""
        precision = self._precisions[label]
        cov = self.training.covs[label]
        third, fourth = moments.sandwich(precision, cov, self.shrinkage)
        bias = self._in_u(label, np.vdot(precision, fourth / 4 - cov / 2), -third, -fourth / 2)
        if self.options.divisor == "mle":  # n_k·E[δS] = −Σ
            return bias + self._response(label, np.zeros(self.dim), -cov)
        return bias

    def _roots(self, classes: list[GaussianMixture]) -> Scores:
        """A component's row y = m + Lz varies through z, through zz' − I, and as `_between` says."""
        rows, columns = np.tril_indices(self.dim)
        batches = []
        for label in LABELS:
            for part in classes[label].parts():
                axes = np.linalg.cholesky(part.cov).T
                with_mean = axes[:, :, None] * part.mean
                pairs = axes[rows, :, None] * axes[columns, None]
                pairs *= np.sqrt(part.kurtosis / np.where(rows == columns, 2, 1))[:, None, None]
                terms = [
                    self._between(label, part),
                    self._response(label, axes, with_mean + with_mean.mT),
                    self._response(label, np.zeros((len(pairs), self.dim)), pairs + pairs.mT),
                ]
                batches.append(Scores.joined(terms) * math.sqrt(part.weight / self.design.shares[label]))
        return Scores.joined(batches)


class Qda(QuadraticPlugIn[QdaOptions]):
    options_type = QdaOptions

    @property
    def shrinkage(self) -> float:
        return self.options.shrinkage
