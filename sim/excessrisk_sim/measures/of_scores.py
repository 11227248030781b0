"""What the measures of a rule's scores and probabilities share."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from excessrisk_sim.measures.fitted import Fitted
from excessrisk_sim.measures.laws import PointLaw, ScoreLaw
from excessrisk_sim.measures.truth import over_nets
from excessrisk_sim.measures.two.fitted import Part, TwoClassFitted
from excessrisk_sim.measures.two.measure import TwoClassMeasure
from excessrisk_sim.measures.undefined import UndefinedCause
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import UNKNOWN, Estimate


class ScoreMeasure(TwoClassMeasure):
    @abstractmethod
    def of(self, law: ScoreLaw) -> Floats: ...

    def parts(self, fitted: TwoClassFitted) -> list[Part]:
        """The replicates for which it is defined."""
        return fitted.probabilities

    def of_fits(self, fitted: TwoClassFitted) -> Floats:
        values = np.full(len(fitted), np.nan)
        for rows, law in self.parts(fitted):
            values[rows] = self.estimate(law)
        return values

    def estimate(self, law: ScoreLaw) -> Floats:
        return self.of(law)

    def find_undefined_cause(self, fitted: Fitted, index: int) -> UndefinedCause:
        assert isinstance(fitted, TwoClassFitted)
        law = next((law for rows, law in self.parts(fitted) if index in rows), None)
        if law is None:
            return UndefinedCause.no_probabilities
        if not isinstance(law, PointLaw) or (law.u == law.u[0]).all():
            return UndefinedCause.constant_prediction
        if not law.weights.any(axis=1).all():
            return UndefinedCause.class_not_in_test_rows
        return UndefinedCause.extreme_probabilities if np.isinf(law.u).any() else UndefinedCause.separated_test_rows


class AgainstTruth(ScoreMeasure):
    """A measure whose value for the Bayes rule depends on the population.

    At points, a fit's value errs in nearly the same way as the Bayes rule's, and that error is known. Taking it off
    leaves noise that shrinks as the fit improves.
    """

    def estimate(self, law: ScoreLaw) -> Floats:
        if self.truth.has_fixed_bayes_rule and isinstance(law, PointLaw) and (law.u != law.u[0]).any():
            return self.of(law) - self.of(law.of_truth()) + self.best.value
        return self.of(law)

    @cached_property
    def best(self) -> Estimate:
        if not self.truth.has_posterior:
            return UNKNOWN
        return over_nets(np.concatenate([self.of(law) for law in self.truth.bayes_laws]))

    @property
    def shared_error(self) -> float:
        return self.best.se if self.truth.has_fixed_bayes_rule else 0.0
