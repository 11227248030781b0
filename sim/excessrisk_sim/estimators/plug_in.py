"""What LDA, QDA and naive Bayes share: they put sample moments into the Gaussian log odds."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from excessrisk_sim.errors import NoTheory
from excessrisk_sim.estimators.base import Learner, Method, PriorOption, sample_log_odds
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.numerics.distributions import logit
from excessrisk_sim.options.fields import Real, choice
from excessrisk_sim.populations.base import LABELS, Population
from excessrisk_sim.populations.elliptical import Elliptical
from excessrisk_sim.rules.fits import Fits
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.rules.status import Status
from excessrisk_sim.sampling.sample import Sample
from excessrisk_sim.theory.boundary import Boundary
from excessrisk_sim.theory.capabilities import HasInfluence, with_theory
from excessrisk_sim.theory.expansion import Expansion, log_odds_derivatives
from excessrisk_sim.theory.moments import GaussianMixture

TIE = 1e-13  # log odds this close to 0 are a tie that rounding has hidden
NO_EFFECT = 1e-9  # of the kurtosis on C, relative to the noise

Divisor = Annotated[Literal["unbiased", "mle"], choice("unbiased", "mle")]
Shrinkage = Annotated[Real, Field(ge=0, le=1, description="γ in (1 − γ)·S + γ·diag S")]


class PlugInOptions(Method):
    prior: PriorOption = "estimated"
    divisor: Divisor = "unbiased"

    def choices(self) -> list[str]:
        divisor = "maximum-likelihood" if self.divisor == "mle" else "unbiased"
        return [f"the {self.prior} prior", f"the {divisor} divisor"]


class ShrunkOptions(PlugInOptions):
    shrinkage: Shrinkage = 0.0

    def choices(self) -> list[str]:
        shrinkage = [f"shrinkage {self.shrinkage:g} towards the diagonal"] if self.shrinkage else []
        return super().choices() + shrinkage


def with_covariances(population: Population) -> Elliptical:
    """Classes with its moments, if a limit can be worked out from those."""
    classes = with_theory(population)
    if classes.df <= 2:
        raise NoTheory("With df ≤ 2 a class has no covariance, so the rule has no limit.")
    return classes


class PlugIn[Options: PlugInOptions](Learner[Options], HasInfluence):
    @property
    @abstractmethod
    def shrinkage(self) -> float:
        """γ in T(S) = (1 − γ)·S + γ·diag S"""

    @abstractmethod
    def influence(self, sample: Sample) -> Scores:
        """ψ̄, which needs only the moments of the sample."""

    @abstractmethod
    def expand_over(self, classes: list[GaussianMixture], boundary: Boundary) -> Expansion:
        """The expansion, for classes with these moments about their means."""

    def fit_with_influence(self, sample: Sample) -> tuple[Fits, Scores]:
        return self.fit(sample), self.influence(sample)

    @property
    def estimates_prior(self) -> bool:
        return self.options.prior == "estimated"

    def log_odds(self, ones: Ints, n: int) -> Floats:
        """log(w·π̂₁/π̂₀)"""
        if self.estimates_prior:
            return sample_log_odds(ones, n) + math.log(self.problem.weight)
        return np.full(len(ones), self.limit_log_odds)

    @property
    def limit_log_odds(self) -> float:
        prior = self.design.share if self.estimates_prior else self.problem.population.prior
        return logit(prior) + math.log(self.problem.weight)

    def log_odds_derivatives(self) -> tuple[Scores, Scores]:
        """In the share of class 1."""
        slope, curvature = log_odds_derivatives(self.design)
        gain = 1.0 if self.estimates_prior else 0.0
        return slope * gain, curvature * gain

    def guesses_one(self, ones: Ints, n: int) -> NDArray[np.bool_]:
        """By the prior and the weight alone. A tie predicts 0."""
        one_class = (ones == 0) | (ones == n)
        return np.where(one_class, ones > 0, self.log_odds(ones, n) > TIE)

    def fall_back(self, fits: Fits, sample: Sample, rows: Any) -> None:
        fits.rules.make_constant(rows, self.guesses_one(sample.ones[rows], sample.n))
        fits.status[rows] = Status.singular

    @cached_property
    def training(self) -> Elliptical:
        """The population that the samples come from."""
        return with_covariances(self.design.population)

    def expand(self, boundary: Boundary) -> Expansion:
        expansion = self._expand_with(boundary, unbounded_kurtosis=1.0)
        if self.training.df > 4:
            return expansion
        # C is linear in the kurtosis, so it is finite only if two values of it agree.
        other = self._expand_with(boundary, unbounded_kurtosis=2.0)
        on_noise = np.abs(other.noise.by_class - expansion.noise.by_class).sum()
        on_bias = abs(boundary.first_order(other.bias - expansion.bias)[0])
        depends_on_kurtosis = on_noise + on_bias > NO_EFFECT * np.abs(expansion.noise.by_class).sum()
        # Even then, a random prior multiplies the covariance noise, and that product fades only for df > 8/3.
        product_remains = self.estimates_prior and self.design.share_variance > 0 and self.training.df <= 8 / 3
        if depends_on_kurtosis or product_remains:
            raise NoTheory(
                "With df ≤ 4 the covariance estimate has infinite variance and moves the boundary, "
                "so there is no finite constant."
            )
        return expansion

    def _expand_with(self, boundary: Boundary, unbounded_kurtosis: float) -> Expansion:
        classes = [GaussianMixture.of_class(self.training, label, unbounded_kurtosis) for label in LABELS]
        return self.expand_over(classes, boundary)
