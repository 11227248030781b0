"""The measures that three or more classes have. Each has the options of its two-class namesake."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from excessrisk_sim.measures.base import Measure, MeasureOptions
from excessrisk_sim.measures.cv_error import CvError
from excessrisk_sim.measures.excess_risk import losses
from excessrisk_sim.measures.fitted import Fitted
from excessrisk_sim.measures.log_loss import LogLoss
from excessrisk_sim.measures.rates import Error
from excessrisk_sim.measures.risk import Risk
from excessrisk_sim.measures.several.fitted import SeveralFitted
from excessrisk_sim.measures.training_error import TrainingError
from excessrisk_sim.measures.undefined import UndefinedCause
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import Estimate
from excessrisk_sim.populations.points import Points


class _AtPoints(Measure[MeasureOptions]):
    """A fit's value errs at its points in nearly the way that the Bayes rule's does, and that error is taken off."""

    better = "lower"

    @abstractmethod
    def of_fit(self, fitted: SeveralFitted, index: int) -> float: ...

    @abstractmethod
    def of_truth(self, points: Points) -> float: ...

    def values(self, fitted: Fitted) -> Floats:
        assert isinstance(fitted, SeveralFitted)
        values = np.array([self.of_fit(fitted, index) for index in range(len(fitted))])
        if not self.truth.has_fixed_bayes_rule:
            return values
        of_truth = [self.of_truth(fitted.points(index)) for index in range(len(fitted))]
        return np.asarray(values - of_truth + self.best.value)

    @cached_property
    def best(self) -> Estimate:
        return self.truth.over_reference_points(self.of_truth)

    @property
    def shared_error(self) -> float:
        return self.best.se if self.truth.has_fixed_bayes_rule else 0.0


class ErrorOfSeveral(_AtPoints):
    key = Error.key
    title = Error.title
    definition = Error.definition

    def of_fit(self, fitted: SeveralFitted, index: int) -> float:
        decisions = fitted.decisions(index)
        return float(losses(fitted.points(index), decisions, np.ones(self.truth.problem.population.class_count)).sum())

    def of_truth(self, points: Points) -> float:
        return self.truth.bayes_error_at(points)

    def values(self, fitted: Fitted) -> Floats:
        if self.truth.problem.has_unit_costs:  # it is the risk, which is known better
            return fitted.risks
        return super().values(fitted)

    @cached_property
    def best(self) -> Estimate:
        return self.truth.bayes_error

    @property
    def trivial(self) -> float:
        return self.truth.problem.error_of_guessing


class LogLossOfSeveral(_AtPoints):
    key = LogLoss.key
    title = LogLoss.title
    definition = LogLoss.definition
    best_is_a_bound = True
    is_proportion = False

    def of_fit(self, fitted: SeveralFitted, index: int) -> float:
        logs = fitted.log_probabilities(index)
        if logs is None:
            return np.nan
        weights = fitted.points(index).weights
        return -float(weights[weights > 0] @ logs.T[weights > 0])

    def find_undefined_cause(self, fitted: Fitted, index: int) -> UndefinedCause:
        return UndefinedCause.no_probabilities

    def of_truth(self, points: Points) -> float:
        return -float(special.rel_entr(points.weights, points.weights.sum(axis=0)).sum())

    @property
    def trivial(self) -> float:
        return float(special.entr(self.truth.problem.population.priors).sum())


_KINDS: list[type[Measure[Any]]] = [Risk, ErrorOfSeveral, LogLossOfSeveral, TrainingError, CvError]

SEVERAL_MEASURES = {kind.key: kind for kind in _KINDS}
