"""Measures that are exact sums over all the rows of a pilot's logistic model."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import special

from excessrisk_sim.measures.evaluators import OnRows
from excessrisk_sim.measures.excess_risk import Excess
from excessrisk_sim.measures.integration import FixedPoints, TestPoints
from excessrisk_sim.measures.laws import Nodes, ScoreLaw
from excessrisk_sim.measures.two.fitted import Part, TwoClassFitted
from excessrisk_sim.measures.two.truth import TwoClassTruth
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.numerics.concordance import compute_concordance
from excessrisk_sim.populations.base import Population
from excessrisk_sim.populations.pilot.logistic import PilotLogistic
from excessrisk_sim.populations.points import Points
from excessrisk_sim.rules.base import Coefficients, Decisions


class RowLaw(ScoreLaw):
    """The scores `u` of a batch of rules at the same points. `rounded` are the same with their ties made exact."""

    def __init__(self, u: Floats, rounded: Floats, points: Points) -> None:
        is_constant = (rounded == rounded[:, :1]).all(axis=1, keepdims=True)
        self._u = np.where(is_constant, u[:, :1], u)
        self._rounded = rounded
        self._points = points

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes(self._u, *(np.tile(weights, (len(self._u), 1)) for weights in self._points.weights))

    def concordance(self) -> Floats:
        return compute_concordance(self._rounded, self._points.weights)

    def probability_error(self) -> Floats:
        errors = np.abs(special.expit(self._u) - special.expit(self._points.log_odds))
        return np.asarray((errors * self._points.weights.sum(axis=0)).sum(axis=1))


class RowTruth(TwoClassTruth):
    @property
    def population(self) -> PilotLogistic:
        assert isinstance(self.problem.population, PilotLogistic)
        return self.problem.population

    def _reference_points(self) -> Iterator[Points]:
        yield self.population.all_points


class RowFitted(TwoClassFitted):
    truth: RowTruth

    @staticmethod
    def count_points(population: Population, n: int, chosen: int | None) -> int:
        assert isinstance(population, PilotLogistic)
        return len(population.x)

    def _draw_points(self, index: int) -> dict[int, TestPoints]:
        return {index: FixedPoints(self.truth.population.all_points)}

    @property
    def has_used_points(self) -> bool:
        """The rows are the whole population, so they add no noise."""
        return False

    @cached_property
    def integrated(self) -> list[int]:
        return list(range(len(self)))

    @cached_property
    def _row_decisions(self) -> Decisions:
        decisions = self.fits.round_ties(self.truth.population.evaluate_scores(self.fits.rules)) > 0
        for index, box in self.fits.black_boxes.items():
            if box.coefficients is not Coefficients.certain:
                decisions[index] = self.decisions(index)
        return decisions

    @cached_property
    def _evaluator(self) -> OnRows:
        return OnRows(self.truth.population, self.truth.problem)

    @cached_property
    def excess(self) -> Excess:
        return Excess(self._evaluator.compute_regrets(self._row_decisions), np.zeros(len(self)))

    @cached_property
    def error_rates(self) -> Floats:
        return self._evaluator.compute_error_rates(self._row_decisions)

    def _laws_of_scores(self, rows: Ints) -> list[Part]:
        if not len(rows):
            return []
        population = self.truth.population
        u = population.evaluate_scores(self.scores[rows])
        return [Part(rows, RowLaw(u, self.fits.round_ties(u), population.all_points))]
