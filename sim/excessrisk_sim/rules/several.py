"""Rules for three or more classes. Each has a score for every class, and predicts the one with the highest.

A batch holds them as one `Scores`, in which each rule's K scores follow one another. A tie goes to the earlier class,
and an intercept of −∞ keeps a class from ever being predicted.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.rules.base import Decisions
from excessrisk_sim.rules.fits import Fits


@dataclass(frozen=True)
class SeveralFits(Fits):
    """`scores_per_rule` is K. The probabilities of a rule are the softmax of its scores less the log costs.

    A black box's `decisions` are labels. Its `scores` and `log_odds` have a column for each class, and the latter are
    log probabilities.
    """

    def make_constant(self, rows: Decisions, label: Any) -> None:
        of_scores = np.repeat(rows, self.scores_per_rule)
        labels = np.broadcast_to(label, int(rows.sum()))
        is_predicted = (labels[:, None] == np.arange(self.scores_per_rule)).ravel()
        self._overwrite(rows, of_scores, is_predicted)

    def never_predict(self, absent: Decisions) -> None:
        """A black box must see to this itself."""
        for scores in filter(None, [self.rules, self.own_scores]):
            scores.make_constant(absent.ravel(), False)
            scores.intercept[absent.ravel()] = -np.inf

    def _decisions_of_scores(self, x: Floats) -> Ints:
        values = [self.rules[label :: self.scores_per_rule].at_own(x) for label in range(self.scores_per_rule)]
        return np.asarray(self.round_ties(np.stack(values, axis=1)).argmax(axis=1))
