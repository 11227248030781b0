"""What is worked out once for a problem: its Bayes rule, that rule's values, and how other rules are evaluated."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from excessrisk_sim.measures.excess_risk import losses
from excessrisk_sim.numerics.batches import power_of_two
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import UNKNOWN, Estimate
from excessrisk_sim.populations.base import HasPoints, HasPosterior, Population
from excessrisk_sim.populations.bayes_risk import BayesRisk
from excessrisk_sim.populations.points import Points
from excessrisk_sim.populations.problem import Problem
from excessrisk_sim.rules.base import Decisions, Labels
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.user_code.functions import retry_on_fault

# The Bayes rule's own values are integrated over this many independent nets, which take about a second in all.
REFERENCE_NETS = 16
REFERENCE_SEED = 0
NUMBERS_IN_REFERENCE_NET = 2**19
FEWEST_REFERENCE_POINTS = 2**11
MOST_REFERENCE_POINTS = 2**16
PARAMETER_DRAWS_PER_NET = 128
MIN_POINTS_PER_PARAMETER_DRAW = 64


class Truth(ABC):
    """What holds for any number of classes."""

    bayes_rule: Scores | None = None  # where it is the sign of one linear or quadratic score

    def __init__(self, problem: Problem[Population]) -> None:
        self.problem = problem

    @abstractmethod
    def has_formula(self, rules: Scores) -> Decisions:
        """Whether the risk of each rule is known exactly."""

    @abstractmethod
    def has_formula_for(self, degree: int) -> bool:
        """Whether that is so for all linear rules (1), or for all quadratic ones (2)."""

    @abstractmethod
    def risks(self, rules: Scores) -> Floats:
        """NaN for a rule that has no formula."""

    @abstractmethod
    def excess(self, rules: Scores) -> Floats:
        """Likewise."""

    @cached_property
    @abstractmethod
    def bayes(self) -> BayesRisk:
        """On demand, since integrating it can take seconds and checking a study does not need it."""

    @property
    def has_any_formula(self) -> bool:
        """Without one, every excess is an average regret, which has no part in the error of the Bayes risk."""
        return self.has_formula_for(degree=1) or self.has_formula_for(degree=2)

    @property
    def has_every_formula(self) -> bool:
        return self.has_formula_for(degree=1) and self.has_formula_for(degree=2)

    @property
    def has_posterior(self) -> bool:
        """Without one there is no Bayes rule, and all that is said of it here is NaN."""
        return isinstance(self.problem.population, HasPosterior)

    @property
    def has_fixed_bayes_rule(self) -> bool:
        """Whether there is a Bayes rule, and it is the same in every replicate."""
        return self.has_posterior and not self.problem.population.has_random_parameters

    @property
    def origin(self) -> float:
        """The risk from which the excess is counted."""
        return self.bayes.risk if self.has_posterior else 0.0

    def _integrated_bayes_risk(self) -> BayesRisk:
        weights = self.problem.weights
        return BayesRisk(
            *self.over_reference_points(lambda at: float(losses(at, self.bayes_decisions(at), weights).sum()))
        )

    @cached_property
    def bayes_error(self) -> Estimate:
        """The Bayes rule's error rate, without the costs."""
        return Estimate(*self.bayes) if self.problem.has_unit_costs else self._bayes_error_without_costs()

    def _bayes_error_without_costs(self) -> Estimate:
        return self.over_reference_points(self.bayes_error_at)

    def bayes_error_at(self, points: Points) -> float:
        return float(losses(points, self.bayes_decisions(points), np.ones(len(points.weights))).sum())

    def over_reference_points(self, value_at: Callable[[Points], float]) -> Estimate:
        """For a value of the Bayes rule."""
        if not self.has_posterior:
            return UNKNOWN
        return over_nets(np.array([value_at(points) for points in self._reference_points()]))

    @property
    def with_posterior(self) -> HasPosterior:
        assert isinstance(self.problem.population, HasPosterior)
        return self.problem.population

    def bayes_decisions(self, points: Points) -> Labels:
        return np.asarray(np.argmax(points.weights * np.array(self.problem.weights)[:, None], axis=0))

    def _reference_points(self) -> Iterator[Points]:
        return (Points.averaged(parts) for parts in self._on_reference_nets(Points.without_x))

    def _on_reference_nets[Result](self, function: Callable[[Points], Result]) -> list[list[Result]]:
        """For each net, the function's result on each of its equal parts."""
        population = self.problem.population
        affordable = NUMBERS_IN_REFERENCE_NET / (population.dim + population.component_count)
        count = max(FEWEST_REFERENCE_POINTS, power_of_two(affordable, MOST_REFERENCE_POINTS))
        net_count = REFERENCE_NETS
        if population.has_random_parameters:  # each net has its own, and they vary more than the points do
            count //= PARAMETER_DRAWS_PER_NET
            net_count *= PARAMETER_DRAWS_PER_NET
            count = max(count, MIN_POINTS_PER_PARAMETER_DRAW)
        rng = np.random.default_rng(REFERENCE_SEED)

        def evaluate_net() -> list[Result]:
            source = population.draw_parameters(rng)
            assert isinstance(source, HasPoints)
            at_once = source.points_at_once(count)
            return [function(retry_on_fault(partial(source.points, rng, at_once))) for _ in range(count // at_once)]

        with population.drawing():
            return [retry_on_fault(evaluate_net) for _ in range(net_count)]

    def __getstate__(self) -> dict[str, object]:
        """The Bayes risk travels with a task, so that no worker integrates it again."""
        return vars(self) | {"bayes": self.bayes}


def over_nets(values: Floats) -> Estimate:
    """From one exact value, or from one for each independent net."""
    if len(values) == 1:
        return UNKNOWN if math.isnan(values[0]) else Estimate(float(values[0]), 0.0)
    return Estimate(float(values.mean()), float(values.std(ddof=1) / np.sqrt(len(values))))
