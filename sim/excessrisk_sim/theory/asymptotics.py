"""All that the theory says of one estimator on one problem, as far as the estimator's capabilities allow."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from excessrisk_sim.errors import NoTheory
from excessrisk_sim.measures.excess_risk import NO_POSTERIOR
from excessrisk_sim.measures.fitted import Anchor
from excessrisk_sim.measures.truth import Truth
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.fits import Fits
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.sampling.designs import Design
from excessrisk_sim.theory.boundary import Boundary
from excessrisk_sim.theory.capabilities import HasExpansion, HasInfluence, HasKnownLaw, HasLimit, RuleLaw
from excessrisk_sim.theory.controls import Controls
from excessrisk_sim.theory.expansion import Expansion
from excessrisk_sim.theory.limit_law import LimitLaw
from excessrisk_sim.theory.prediction import Prediction, floor_of, with_constant
from excessrisk_sim.theory.shared_errors import SharedErrors

LARGEST_SPECTRUM = 30  # the dimension up to which the error of a quadratic rule is split into its directions

DISCRETE = "The predictors are the pilot's rows, a discrete distribution, so there is no boundary constant."
FIXED_RULE = "A fixed rule does not learn: its excess risk is its floor at every n."


class Exact(NamedTuple):
    """What a known law gives."""

    mean: float  # of ℰ − baseline
    sd: float
    quadratic: float  # the mean of Q


class Asymptotics:
    """Each part is worked out on demand. `prediction` always has a value; the other parts may raise `NoTheory`."""

    def __init__(self, estimator: object, design: Design, truth: Truth) -> None:
        self._estimator = estimator
        self._design = design
        self._truth = truth

    @cached_property
    def prediction(self) -> Prediction:
        if not (self._truth.has_posterior and isinstance(self._estimator, HasLimit)):
            return self._without_limit()
        if isinstance(self._estimator, HasKnownLaw) and not isinstance(self._estimator, HasExpansion):
            excess = float(self._truth.excess(self._estimator.limit)[0])  # NaN where it has to be simulated
            return Prediction(excess, excess, reason=FIXED_RULE, floor_se=self._truth.bayes.error)
        floor = Prediction()
        try:
            floor = floor_of(self._estimator.limit, self._truth)
            return with_constant(floor, self._design, self.boundary, self.expansion)
        except NoTheory as reason:
            return replace(floor, reason=str(reason))

    def _without_limit(self) -> Prediction:
        if not self._truth.has_posterior:
            return Prediction(reason=f"Only the risk is reported: {NO_POSTERIOR}.")
        return Prediction(reason="The limit rule of this estimator is unknown, so there is no prediction.")

    @property
    def anchor(self) -> Anchor | None:
        """The rule against which the fits are integrated, if that is not the Bayes rule."""
        return None

    def shared_errors(self) -> SharedErrors:
        """As far as they can be told before any replicate is seen."""
        truth = self._truth
        return SharedErrors.of(float(truth.has_any_formula), truth.bayes.error if truth.has_posterior else 0.0)

    @property
    def _expanded(self) -> HasExpansion:
        if not isinstance(self._estimator, HasExpansion):
            raise NoTheory("The estimator has no expansion about a limit rule, so there is no constant.")
        return self._estimator

    @property
    def limit(self) -> Scores:
        return self._expanded.limit

    @cached_property
    def boundary(self) -> Boundary:
        return Boundary.at(self._truth, self.limit, self._expanded.degree)

    @cached_property
    def expansion(self) -> Expansion:
        return self._expanded.expand(self.boundary)

    @cached_property
    def controls(self) -> Controls | None:
        if not isinstance(self._estimator, HasInfluence) or self.prediction.reason:
            return None
        return Controls(self._design, self.limit, self.boundary, self.expansion, self.prediction.floor)

    def control_means(self, n: int) -> dict[str, float]:
        return self.controls.means(n) if self.controls else {}

    @property
    def has_quadratic(self) -> bool:
        """Whether Q approximates ℰ itself."""
        return self.prediction.floor == 0 and not self.prediction.reason

    def quadratic(self, rules: Scores) -> Floats:
        """Q(Δ), with Δ each rule's difference from the limit."""
        errors = rules.moved(np.full(len(rules), -1.0), self.limit)
        if self._expanded.degree == 1:
            errors = Scores(errors.affine)
        return self.boundary.second_order(errors)

    def columns(self, fits: Fits) -> dict[str, Floats]:
        """What is stored with each replicate, besides the controls."""
        return {"quadratic": self.quadratic(fits.rules)} if self.has_quadratic else {}

    def error_directions(self) -> Scores:
        if self._expanded.degree == 2 and self._design.population.dim > LARGEST_SPECTRUM:
            raise NoTheory(f"The limit law of a quadratic rule is worked out only up to dimension {LARGEST_SPECTRUM}.")
        return self.expansion.error_directions(self._design)

    def limit_law(self) -> LimitLaw:
        return LimitLaw.of(self.boundary, self.error_directions())

    def law(self, n: int) -> RuleLaw | None:
        """All the rules that a sample can give, if they are known and so are their risks."""
        if not isinstance(self._estimator, HasKnownLaw):
            return None
        law = self._estimator.law(n)
        return law if self._truth.has_formula(law.rules).all() else None

    def exact(self, n: int) -> Exact | None:
        law = self.law(n)
        if law is None:
            return None
        rules, probabilities = law
        values = self._truth.excess(rules) - self.prediction.baseline
        mean = float(probabilities @ values)
        sd = math.sqrt(probabilities @ (values - mean) ** 2)
        quadratic = float(probabilities @ self.quadratic(rules)) if self.has_quadratic else math.nan
        return Exact(mean, sd, quadratic)


class DiscreteAsymptotics(Asymptotics):
    """A limit rule has a floor, but no probability lies on its boundary."""

    @cached_property
    def prediction(self) -> Prediction:
        prediction = super().prediction
        return prediction if prediction.reason == FIXED_RULE else replace(prediction, reason=DISCRETE)

    @cached_property
    def boundary(self) -> Boundary:
        raise NoTheory(DISCRETE)
