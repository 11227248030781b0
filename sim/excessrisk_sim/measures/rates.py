"""Measures of a rule's decisions. Each follows from its two error rates, and so is exact wherever the risk is."""

from abc import abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from excessrisk_sim.measures.fitted import Fitted
from excessrisk_sim.measures.truth import over_nets
from excessrisk_sim.measures.two.fitted import TwoClassFitted
from excessrisk_sim.measures.two.measure import TwoClassMeasure
from excessrisk_sim.measures.undefined import UndefinedCause
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import Estimate

# Of the probability of a class. A correct prediction is 1 less an error rate, so a rarer one is lost in the rounding.
RAREST_PREDICTION = 1e-9


class Confusion(NamedTuple):
    """The probabilities of the four outcomes, for each rule."""

    true_negative: Floats
    false_positive: Floats
    false_negative: Floats
    true_positive: Floats

    @classmethod
    def of(cls, error_rates: Floats, prior: Floats | float) -> Confusion:
        false_alarm, miss = error_rates.T
        # A class that is absent from a test set has no error rate, and no part in any outcome.
        false_alarm = np.where(prior == 1, 0, false_alarm)
        miss = np.where(prior == 0, 0, miss)
        return cls((1 - prior) * (1 - false_alarm), (1 - prior) * false_alarm, prior * miss, prior * (1 - miss))


def share(part: Floats, rest: Floats) -> Floats:
    """Undefined where both are 0."""
    total = part + rest
    return np.asarray(part / np.where(total > 0, total, np.nan))


def predictive_value(right: Floats, wrong: Floats, missed: Floats) -> Floats:
    """Undefined where the class is as good as never predicted."""
    is_predicted = right + wrong > RAREST_PREDICTION * (right + missed)
    return np.where(is_predicted, share(right, wrong), np.nan)


class RateMeasure(TwoClassMeasure):
    better = "higher"

    @abstractmethod
    def of(self, outcomes: Confusion) -> Floats: ...

    def of_fits(self, fitted: TwoClassFitted) -> Floats:
        return self.of(Confusion.of(fitted.error_rates, fitted.priors))

    def find_undefined_cause(self, fitted: Fitted, index: int) -> UndefinedCause:
        assert isinstance(fitted, TwoClassFitted)
        lacks_class = np.isnan(fitted.error_rates[index]).any()
        return UndefinedCause.class_not_in_test_rows if lacks_class else UndefinedCause.class_never_predicted

    @cached_property
    def best(self) -> Estimate:
        return over_nets(self.of(Confusion.of(self.truth.bayes_error_rates, self.truth.bayes_priors)))

    @property
    def trivial(self) -> float:
        problem = self.truth.problem
        return float(self.of(Confusion.of(problem.error_rates_of_guessing[None], problem.population.prior))[0])


class Error(RateMeasure):
    key = "error"
    title = "error rate"
    definition = "the probability of a wrong prediction, without the costs"
    better = "lower"

    def of(self, outcomes: Confusion) -> Floats:
        return outcomes.false_positive + outcomes.false_negative

    def of_fits(self, fitted: TwoClassFitted) -> Floats:
        if self.truth.problem.weight == 1:  # it is the risk, whose integration is the less noisy
            return fitted.risks
        return super().of_fits(fitted)

    @cached_property
    def best(self) -> Estimate:
        return Estimate(*self.truth.bayes) if self.truth.problem.weight == 1 else super().best


class Sensitivity(RateMeasure):
    key = "sensitivity"
    title = "sensitivity"
    definition = "the probability of predicting 1 in class 1"

    def of(self, outcomes: Confusion) -> Floats:
        return share(outcomes.true_positive, outcomes.false_negative)


class Specificity(RateMeasure):
    key = "specificity"
    title = "specificity"
    definition = "the probability of predicting 0 in class 0"

    def of(self, outcomes: Confusion) -> Floats:
        return share(outcomes.true_negative, outcomes.false_positive)


class PositivePredictiveValue(RateMeasure):
    key = "ppv"
    title = "positive predictive value"
    definition = "the probability of class 1 where 1 is predicted"

    def of(self, outcomes: Confusion) -> Floats:
        return predictive_value(outcomes.true_positive, outcomes.false_positive, outcomes.false_negative)


class NegativePredictiveValue(RateMeasure):
    key = "npv"
    title = "negative predictive value"
    definition = "the probability of class 0 where 0 is predicted"

    def of(self, outcomes: Confusion) -> Floats:
        return predictive_value(outcomes.true_negative, outcomes.false_negative, outcomes.false_positive)


class NetBenefit(RateMeasure):
    key = "net_benefit"
    title = "net benefit"
    definition = "the probability of a true positive, less that of a false positive divided by the cost of a miss"
    best_is_a_bound = True

    def of(self, outcomes: Confusion) -> Floats:
        return outcomes.true_positive - outcomes.false_positive / self.truth.problem.weight
