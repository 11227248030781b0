"""The true score plus a random error Δ'(1, x) of known law. They show when the prediction holds, and when not."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import Any, Literal

import numpy as np

from excessrisk_sim.estimators.base import Estimator, Method
from excessrisk_sim.numerics import linalg, matrices
from excessrisk_sim.options.fields import Positive
from excessrisk_sim.options.matrices import Matrix, check_covariance, check_size
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.options.vectors import OptionalVector, Vector, check_length, entries, vector_in_words
from excessrisk_sim.options.words import matrix_in_words
from excessrisk_sim.populations.base import PopulationOptions
from excessrisk_sim.populations.bayes_rule import bayes_rule
from excessrisk_sim.rules.fits import Fits
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.rules.status import statuses
from excessrisk_sim.sampling.sample import Sample
from excessrisk_sim.theory.boundary import Boundary
from excessrisk_sim.theory.capabilities import HasExpansion, HasInfluence, HasKnownLaw, RuleLaw
from excessrisk_sim.theory.expansion import Expansion, Noise

SIZE_ROUNDING = 1e-12  # lets n·size² be exactly 2 as typed


def _check_coefficients(method: str, population: PopulationOptions, key: str, vector: Any, cov: Any = None) -> None:
    if not population.is_gaussian:
        raise Refusal(f"{method} needs Gaussian classes")
    dim = population.dim
    because = f"the intercept and {dim} slopes make {dim + 1}"
    check_length(vector, dim + 1, key, because)
    check_size(cov, dim + 1, "cov", because)


class _Perturbation[Options: Method](Estimator[Options], HasExpansion):
    """n·E[ΔΔ'] = drift·drift' + Σ root·root'"""

    reads = "nothing"
    degree = 1

    @abstractmethod
    def roots(self) -> Scores: ...

    def drift(self) -> Scores | None:
        return None

    @cached_property
    def limit(self) -> Scores:
        rule = bayes_rule(self.problem)
        assert rule is not None  # the classes are Gaussian
        return rule.in_lowest_degree()

    def as_scores(self, coefficients: Any) -> Scores:
        """From rows of (intercept, slopes) in the user's coordinates."""
        affine = np.atleast_2d(np.array(coefficients, dtype=float))
        return self.problem.population.coordinates.from_user(Scores(affine))

    def expand(self, boundary: Boundary) -> Expansion:
        zero = Scores.constant(0, self.dim)
        noise = boundary.second_order(Scores.joined([self.roots(), self.drift() or zero])).sum()
        return Expansion(
            noise=Noise(np.full(2, noise), self.roots),
            bias=zero,
            share_slope=zero,
            share_curvature=zero,
            drift=self.drift(),
        )


class GaussianPerturbationOptions(Method):
    title = "the true score with a Gaussian error of order n^(−1/2)"

    method: Literal["gaussian_perturbation"]
    cov: Matrix = 1.0
    """n times the covariance of the error in (intercept, slopes)"""
    bias: OptionalVector = None
    """√n times the mean of that error"""

    def check(self, population: PopulationOptions, smallest_n: int) -> None:
        _check_coefficients(self.method, population, "bias", self.bias, self.cov)
        check_covariance(self.cov, population.dim + 1, "cov", may_be_singular=True)

    def choices(self) -> list[str]:
        bias = [f"bias {vector_in_words(self.bias)}"] if self.bias else []
        return [f"covariance {matrix_in_words(self.cov)}", *bias]


class GaussianPerturbation(_Perturbation[GaussianPerturbationOptions], HasInfluence):
    options_type = GaussianPerturbationOptions

    def roots(self) -> Scores:
        return self._roots

    @cached_property
    def _roots(self) -> Scores:
        return self.as_scores(matrices.roots(matrices.dense(self.options.cov, self.dim + 1)))

    def drift(self) -> Scores | None:
        return self.as_scores(entries(self.options.bias, self.dim + 1)) if self.options.bias else None

    def fit(self, sample: Sample) -> Fits:
        return self.fit_with_influence(sample)[0]

    def fit_with_influence(self, sample: Sample) -> tuple[Fits, Scores]:
        rng, skipped = sample.own_stream()
        noise = rng.standard_normal((skipped + len(sample), len(self._roots)))[skipped:]
        errors = Scores(linalg.times(noise, self._roots.affine))
        drift = self.drift()
        if drift:
            errors = errors + drift
        errors = errors * (1 / math.sqrt(sample.n))
        return Fits(self.limit + errors, statuses(len(sample))), errors


class RarePerturbationOptions(Method):
    title = "the true score with a rare error of fixed size"

    method: Literal["rare_perturbation"]
    direction: Vector
    size: Positive

    def check(self, population: PopulationOptions, smallest_n: int) -> None:
        _check_coefficients(self.method, population, "direction", self.direction)
        if smallest_n * self.size**2 < 2 - SIZE_ROUNDING:
            raise Refusal(f"needs n ≥ 2/size² (found size {self.size:g} and n = {smallest_n})", "size")

    def choices(self) -> list[str]:
        return [f"direction {vector_in_words(self.direction)}", f"size {self.size:g}"]


class RarePerturbation(_Perturbation[RarePerturbationOptions], HasKnownLaw):
    """Δ = ±size·direction, each with probability 1/(n·size²), and otherwise 0."""

    options_type = RarePerturbationOptions

    @property
    def _direction(self) -> Scores:
        return self.as_scores(entries(self.options.direction, self.dim + 1))

    def roots(self) -> Scores:
        return self._direction * math.sqrt(2)

    def law(self, n: int) -> RuleLaw:
        size = self.options.size
        probability = min(1 / (n * size**2), 0.5)
        errors = self._direction * np.array([size, -size, 0])
        return RuleLaw(self.limit + errors, np.array([probability, probability, 1 - 2 * probability]))

    def fit(self, sample: Sample) -> Fits:
        rules, probabilities = self.law(sample.n)
        rng, skipped = sample.own_stream()
        uniform = rng.random(skipped + len(sample))[skipped:]
        picks = np.searchsorted(np.cumsum(probabilities[:2]), uniform, side="right")
        return Fits(rules[picks], statuses(len(sample)))
