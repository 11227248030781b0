"""Logistic regression by maximum likelihood, optionally with a ridge or Firth's penalty."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from excessrisk_sim.errors import NoTheory
from excessrisk_sim.estimators.base import Learner, Method, PriorOption, sample_log_odds
from excessrisk_sim.estimators.logistic.search import Maxima, maximise, maximise_in_span
from excessrisk_sim.estimators.logistic.theory import PopulationFit, normal_theory_start, true_model
from excessrisk_sim.numerics import linalg
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.distributions import logit
from excessrisk_sim.options.fields import Real
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.populations.base import LABELS, PopulationOptions
from excessrisk_sim.populations.elliptical import NearlyGaussian, stand_in
from excessrisk_sim.rules.fits import Fits
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.rules.status import Status
from excessrisk_sim.sampling.designs import Design
from excessrisk_sim.sampling.sample import Sample
from excessrisk_sim.theory.boundary import Boundary
from excessrisk_sim.theory.capabilities import HasInfluence
from excessrisk_sim.theory.expansion import Expansion, log_odds_derivatives

MAX_RIDGE_SHRINKAGE = 0.05


class LogisticOptions(Method):
    title = "logistic regression"
    fallback = (
        "When the likelihood had no maximum, logistic regression of two classes used the maximum-margin hyperplane "
        "on standardised features or, if some rows overlapped, their fit plus a large multiple of the direction "
        "that separated the others; with more classes it used a ridge penalty of one millionth."
    )

    method: Literal["logistic"]
    prior: PriorOption = "estimated"
    ridge: Annotated[Real, Field(ge=0)] = 0.0
    """λ in (λ/2)·|slopes|², on features scaled to unit standard deviation"""
    firth: bool = False

    def check(self, population: PopulationOptions, smallest_n: int) -> None:
        if self.firth and population.class_count > len(LABELS):
            cause = f"is for two classes only, and the population has {population.class_count}"
            raise Refusal(f"{cause}; a ridge also keeps every fit finite", "firth")
        if self.firth and not self.ridge and smallest_n <= population.dim:
            raise Refusal(f"needs n above the dimension {population.dim}, or a ridge (found n = {smallest_n})", "firth")

    def choices(self) -> list[str]:
        penalties = []
        if self.ridge:
            penalties.append(f"a ridge penalty of {self.ridge:g} on standardised features")
        if self.firth:
            penalties.append("Firth's penalty")
        return [f"the {self.prior} prior", *(penalties or ["no penalty"])]


class _Start(NamedTuple):
    """Where the search begins. It makes the search quick, and leaves no trace in the result."""

    theta: Floats
    information: Floats  # per row, roughly
    inverse_information: Floats


def compute_ridge_size(ridge: float, inverse_information: Floats, design: Design) -> float:
    """Return the n from which the ridge shrinks no direction of the slopes by more than `MAX_RIDGE_SHRINKAGE`.

    Below that n, the bias makes a hump in n·E[ℰ], whose flat top looks like a limit. `inverse_information` is that of
    one row, for (intercept, slopes) of each score in turn.
    """
    classes = stand_in(design.population)
    if classes is None:
        return math.inf
    variances = np.zeros(classes.dim)
    for component in classes.components:
        offset = component.mean - design.shares @ classes.means
        variances += design.shares[component.label] * component.share * (component.scale.diagonal() + offset**2)
    # shrinkage = λ·(the largest eigenvalue of D^½·I⁻¹·D^½)/n, with D the feature variances
    scales = np.resize(np.sqrt(np.append(0, variances)), len(inverse_information))
    return float(ridge * np.linalg.eigvalsh(inverse_information * np.outer(scales, scales))[-1] / MAX_RIDGE_SHRINKAGE)


class Logistic(Learner[LogisticOptions], HasInfluence):
    options_type = LogisticOptions
    reads = "rows"
    degree = 1

    def fit(self, sample: Sample) -> Fits:
        if sample.n <= self.dim and not self.design.population.is_continuous:
            return self._shifted(maximise_in_span(sample, self.options.ridge, self.options.firth), sample)
        return self._fit_with_scores(sample)[0]

    def fit_with_influence(self, sample: Sample) -> tuple[Fits, Scores]:
        """ψ̄ = I⁻¹·Σ ((y − σ)·a − its class mean)/n, at the limit."""
        fits, scores = self._fit_with_scores(sample)
        expected = self._population_fit.scores
        centred = scores - sample.counts[:, :1] * expected[0] - sample.counts[:, 1:] * expected[1]
        return fits, Scores(linalg.times(centred, self._population_fit.inverse) / sample.n)

    def _fit_with_scores(self, sample: Sample) -> tuple[Fits, Floats]:
        """With each replicate's Σ (y − σ)·a at the start, which the search works out anyway."""
        ridge = self.options.ridge
        if ridge:
            penalty = ridge * np.diag(np.arange(self.dim + 1) > 0)
            inverse_curvature = np.linalg.inv(sample.n * self._start.information + penalty)
        else:
            inverse_curvature = self._start.inverse_information / sample.n
        may_tie = not self.design.population.is_continuous
        maxima, scores = maximise(sample, self._start.theta, inverse_curvature, ridge, self.options.firth, may_tie)
        return self._shifted(maxima, sample), scores

    def _shifted(self, maxima: Maxima, sample: Sample) -> Fits:
        affine, status, has_log_odds = maxima
        shifts = self._shift(sample_log_odds(sample.ones, sample.n))
        affine[:, 0] += np.where(has_log_odds, shifts, 0)
        status[np.isnan(affine[:, 0])] = Status.failed
        return Fits(Scores(affine), status, error="the fit did not converge")

    def _shift(self, sampled_log_odds: Floats | float) -> Floats | float:
        """log w, and for a known prior the correction of the sampled log odds."""
        log_weight = math.log(self.problem.weight)
        if self.options.prior == "estimated":
            return log_weight
        return log_weight + (logit(self.problem.population.prior) - sampled_log_odds)

    @cached_property
    def _population_fit(self) -> PopulationFit:
        return PopulationFit(self.design.population, self.design.shares)

    @cached_property
    def _start(self) -> _Start:
        """Where the limit is known it must be the start, at which the influence function is taken."""
        information: Floats
        try:
            fit = self._rough_fit()
            theta = fit.theta
            information = np.tensordot(self.design.shares, fit.informations, 1)
        except NoTheory:
            theta = normal_theory_start(self.design.population, self.design.shares)
            information = np.eye(self.dim + 1) / 4
        return _Start(theta, information, np.linalg.inv(information))

    @property
    def may_separate(self) -> bool:
        return not (self.options.ridge or self.options.firth)

    @property
    def min_asymptotic_size(self) -> float:
        if not self.options.ridge:
            return 0.0
        return compute_ridge_size(self.options.ridge, self._start.inverse_information, self.design)

    def _rough_fit(self) -> PopulationFit:
        try:
            return self._population_fit
        except NoTheory:
            if not isinstance(self.design.population, NearlyGaussian):
                raise
            return PopulationFit(self.design.population.gaussian_classes, self.design.shares)

    @cached_property
    def limit(self) -> Scores:
        theta = true_model(self.design)
        if theta is None:
            theta = self._population_fit.theta
        shift = float(self._shift(logit(self.design.share)))
        return Scores(theta[None]) + Scores.constant(shift, self.dim)

    def expand(self, boundary: Boundary) -> Expansion:
        expansion = self._population_fit.expand(boundary, self.options.ridge, self.options.firth)
        if self.options.prior == "estimated":
            return expansion
        slope, curvature = log_odds_derivatives(self.design)
        return replace(
            expansion, share_slope=expansion.share_slope - slope, share_curvature=expansion.share_curvature - curvature
        )
