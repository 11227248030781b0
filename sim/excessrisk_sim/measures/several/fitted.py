"""A batch of fitted rules for three or more classes, as measures see it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from excessrisk_sim.measures.excess_risk import Excess, regret_of_halves
from excessrisk_sim.measures.fitted import Fitted
from excessrisk_sim.measures.several.lines import LINES_PER_REPLICATE
from excessrisk_sim.measures.several.truth import SeveralTruth
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.base import Labels
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.sampling.streams import Purpose


@dataclass
class SeveralFitted(Fitted):
    truth: SeveralTruth

    @cached_property
    def integrated(self) -> list[int]:
        """The replicates whose risk needs points: neither a formula nor lines will do."""
        if self.truth.classes is None:
            return list(range(len(self)))
        return np.flatnonzero(~self.fits.has_coefficients).tolist()

    def _rule(self, index: int) -> Scores:
        count = self.fits.scores_per_rule
        return self.fits.rules[index * count : (index + 1) * count]

    def _excess_of_coefficients(self) -> Excess:
        excess, noise = super()._excess_of_coefficients()
        needs_lines = ~self.truth.has_formula(self.fits.rules)
        needs_lines[self.integrated] = False
        for index in np.flatnonzero(needs_lines).tolist():
            first, second = self._halves_on_lines(index)
            excess[index] = (first + second) / 2
            noise[index] = (first - second) ** 2 / 4
        return Excess(excess, noise)

    def _halves_on_lines(self, index: int) -> Floats:
        rng = self.sample.streams.open(Purpose.lines, self.first + index)
        count = self.chosen_points or LINES_PER_REPLICATE
        if self.anchor is None:
            return self.truth.lines.of_replicate(rng, count, self._rule(index), None)
        return self.anchor.excess + self.truth.lines.of_replicate(rng, count, self._rule(index), self.anchor.rule)

    def _halves_at_points(self, index: int) -> Floats:
        halves = super()._halves_at_points(index)
        if self.anchor is None:
            return halves
        decisions = self._decisions_of(self.anchor.rule, index)
        return self.anchor.excess + halves - regret_of_halves(self.points(index), decisions, self.truth.problem.weights)

    def _decisions_of(self, rule: Scores, index: int) -> Labels:
        return np.asarray(
            self._test_points(index).values(lambda x: self.fits.round_ties(rule(x)[None])[0].argmax(axis=0))
        )

    def _recognised_decisions(self, index: int) -> Labels:
        return self._decisions_of(self._rule(index), index)

    @cached_property
    def scores(self) -> Scores:
        """The log probabilities of the classes, but for a term that they share."""
        if self.fits.own_scores is not None:
            return self.fits.own_scores
        log_costs = np.tile(np.log(self.truth.problem.weights), len(self))
        return self.fits.rules - Scores.of(log_costs, np.zeros(self.fits.rules.linear.shape))

    def log_probabilities(self, index: int) -> Floats | None:
        """Of one rule at its points, with a column for each class; None if it has no probabilities."""
        if not self.is_fit[index]:
            return None
        if index in self.fits.black_boxes:
            logs: Floats | None = self.evaluate("box_log_odds", index, self.fits.black_boxes[index].log_odds)
            return logs
        count = self.fits.scores_per_rule
        scores = self.scores[index * count : (index + 1) * count]
        return np.asarray(self.evaluate("log_odds", index, lambda x: special.log_softmax(scores(x), axis=0).T))
