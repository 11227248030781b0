"""A batch of fitted rules for two classes: their error rates, and the laws of their scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from excessrisk_sim.measures.evaluators import exact_law
from excessrisk_sim.measures.fitted import Fitted
from excessrisk_sim.measures.laws import PointLaw, ScoreLaw
from excessrisk_sim.measures.two.truth import TwoClassTruth
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.rules.base import Coefficients, Labels
from excessrisk_sim.rules.scores import Scores

SAME_VALUES = 1e-9  # relative to the largest


class Part(NamedTuple):
    """Some replicates of a batch, and the law of their scores."""

    rows: Ints
    law: ScoreLaw


@dataclass
class TwoClassFitted(Fitted):
    truth: TwoClassTruth

    @cached_property
    def priors(self) -> Floats | float:
        """Where the prior is not known exactly, each replicate's points estimate it, so that they share no error."""
        stated = self.truth.problem.population.stated_priors
        return self._priors_at_points() if stated is None else stated[1]

    def _priors_at_points(self) -> Floats:
        return np.array([self.points(index).prior for index in range(len(self))])

    @cached_property
    def integrated(self) -> list[int]:
        if self.truth.has_every_formula and not self.fits.black_boxes:
            return []
        return np.flatnonzero(~(self.fits.has_coefficients & self.truth.has_formula(self.fits.rules))).tolist()

    def _evaluate_scores(self, kind: str, scores: Scores, index: int) -> Floats:
        """Return one replicate's score at its points."""
        return np.asarray(self.evaluate(kind, index, lambda x: self.fits.round_ties(scores[index : index + 1](x))[0]))

    def _recognised_decisions(self, index: int) -> Labels:
        return self._evaluate_scores("rule", self.fits.rules, index) > 0

    @cached_property
    def error_rates(self) -> Floats:
        """P(wrong | class 0) and P(wrong | class 1) of each rule."""
        rates = self.truth.error_rates(self.fits.rules)
        for index in self.integrated:
            wrong = self.points(index).error_rates(self.decisions(index))
            right = self.points(index).error_rates(~self.decisions(index))
            rates[index] = wrong / (wrong + right)  # exactly 0 and 1 for a constant rule, whose ppv or npv is undefined
        for index in self._corrected:
            points = self.points(index)
            recognised = self._recognised_decisions(index)
            rates[index] += points.error_rates(self.decisions(index)) - points.error_rates(recognised)
        return rates

    @cached_property
    def scores(self) -> Scores:
        """The log odds u, or for a rule that has none, a score that ranks the points as it does."""
        if self.fits.own_scores is not None:
            return self.fits.own_scores
        dim = self.truth.problem.population.dim
        return self.fits.rules - Scores.constant(math.log(self.truth.problem.weight), dim)

    @cached_property
    def rankings(self) -> list[Part]:
        """The law of every rule's score."""
        at_points = {}
        for index, box in self.fits.black_boxes.items():
            if box.coefficients is not Coefficients.certain:
                at_points[index] = self.evaluate("box_scores", index, box.scores)
        return self._laws(np.arange(len(self)), at_points, np.asarray)

    @cached_property
    def probabilities(self) -> list[Part]:
        """The law of the log odds, for the rules that have them."""
        if self.is_fit.all() and not self.fits.black_boxes:
            return self.rankings
        has_probabilities = self.is_fit.copy()
        at_points = {}
        for index, box in self.fits.black_boxes.items():
            log_odds = self.evaluate("box_log_odds", index, box.log_odds)
            if log_odds is None:
                has_probabilities[index] = False
            else:
                at_points[index] = log_odds
        return self._laws(np.flatnonzero(has_probabilities), at_points, special.expit)

    def _laws(self, rows: Ints, at_points: dict[int, Floats], scale: Callable[[Floats], Floats]) -> list[Part]:
        """A black box is judged at the points, unless on this scale its values are those of its coefficients."""
        opaque = [index for index, values in at_points.items() if not self._follows_scores(index, values, scale)]
        parts = self._laws_of_scores(np.setdiff1d(rows, opaque) if opaque else rows)
        return parts + [self._at_points(index, at_points[index]) for index in opaque]

    def _follows_scores(self, index: int, values: Floats, scale: Callable[[Floats], Floats]) -> bool:
        if self.fits.black_boxes[index].coefficients is Coefficients.absent:
            return False
        expected = scale(self._evaluate_scores("scores", self.scores, index))
        return bool(np.abs(scale(values) - expected).max() <= SAME_VALUES * np.abs(expected).max())

    def _laws_of_scores(self, rows: Ints) -> list[Part]:
        """Exact for the linear ones where that is known, and otherwise at points."""
        parts = []
        linear = rows[~self.scores.is_curved()[rows]]
        exact = exact_law(self.truth.problem.population, Scores(self.scores.affine[linear])) if len(linear) else None
        if exact is not None:
            parts.append(Part(linear, exact))
            rows = np.setdiff1d(rows, linear)
        for index in rows.tolist():
            parts.append(self._at_points(index, self._evaluate_scores("scores", self.scores, index)))
        return parts

    def _at_points(self, index: int, scores: Floats) -> Part:
        points = self.points(index)
        return Part(np.array([index]), PointLaw(scores, points.weights, points.log_odds))
