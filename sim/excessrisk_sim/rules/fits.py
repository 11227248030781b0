"""What an estimator returns for a batch of samples."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.base import BlackBox, Coefficients, Decisions, Labels
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.rules.status import Status, Statuses

RELATIVE_SCORE_TOLERANCE = 2.0**-40  # of the largest score, for the rounding of a change of coordinates


@dataclass(frozen=True)
class Fits:
    """A rule predicts 1 where its score is above 0, and its log odds are that score less log w.

    The later fields are for the rules that differ from this.
    """

    rules: Scores  # in standard coordinates
    status: Statuses
    error: str = ""  # why the first failed fit failed
    notes: dict[str, Any] = field(default_factory=dict)  # to be kept with the stored replicates
    own_scores: Scores | None = None  # the log odds, or for a black box its `scores`
    black_boxes: dict[int, BlackBox] = field(default_factory=dict)  # by replicate; each has its own probabilities
    numbers: dict[str, Floats] = field(default_factory=dict)  # the fits' own, by name; NaN where a fit has none
    scores_per_rule: int = field(default=1, kw_only=True)  # rows of `rules`
    # Where features may be discrete: the absolute error of a fitted score, within which values count as tied.
    score_tolerance: float | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.status)

    @property
    def has_coefficients(self) -> Decisions:
        """False for a black box whose row of `rules` means nothing."""
        found = np.ones(len(self), bool)
        for index, box in self.black_boxes.items():
            found[index] = box.coefficients is not Coefficients.absent
        return found

    def between(self, start: int, stop: int) -> Fits:
        part = slice(start, stop)
        scores = slice(start * self.scores_per_rule, stop * self.scores_per_rule)
        return replace(
            self,
            rules=self.rules[scores],
            status=self.status[part],
            own_scores=None if self.own_scores is None else self.own_scores[scores],
            black_boxes={index - start: box for index, box in self.black_boxes.items() if start <= index < stop},
            numbers={name: values[part] for name, values in self.numbers.items()},
        )

    def with_late_failures(self) -> Fits:
        """Counts as failed the black boxes that have failed to predict since they were fitted."""
        errors = {index: box.error for index, box in self.black_boxes.items() if box.error}
        if not errors:
            return self
        status = self.status.copy()
        status[list(errors)] = Status.failed
        first = int(np.argmax(status == Status.failed))
        return replace(self, status=status, error=errors.get(first, self.error))

    def make_constant(self, rows: Decisions, label: Any) -> None:
        """Put 'always predict this label' in the place of these replicates' rules."""
        self._overwrite(rows, rows, label)

    def _overwrite(self, rows: Decisions, of_scores: Decisions, is_positive: Any) -> None:
        for scores in filter(None, [self.rules, self.own_scores]):
            scores.make_constant(of_scores, is_positive)
        for index in [index for index in self.black_boxes if rows[index]]:
            del self.black_boxes[index]

    def never_predict(self, absent: Decisions) -> None:
        """`absent` has a column for each class. Of two, one is then left, and `make_constant` has seen to that."""

    def decisions(self, x: Floats) -> Labels:
        """Of each rule at its own points. `x` has shape (replicates, p, points)."""
        decisions = self._decisions_of_scores(x)
        for index, box in self.black_boxes.items():
            if box.coefficients is not Coefficients.certain:
                decisions[index] = box.decisions(x[index].T)
        return decisions

    def _decisions_of_scores(self, x: Floats) -> Labels:
        return self.round_ties(self.rules.at_own(x)) > 0

    def round_ties(self, values: Floats) -> Floats:
        """Round scores to a grid that is coarser than their numerical error, so that this error breaks no tie.

        The first axis of `values` runs over replicates. With discrete features a tie has a positive probability.
        """
        if self.score_tolerance is None:
            return values
        other_axes = tuple(range(1, values.ndim))
        largest = np.abs(values).max(axis=other_axes, keepdims=True, initial=0, where=np.isfinite(values))
        steps = np.maximum(np.ldexp(RELATIVE_SCORE_TOLERANCE, np.frexp(largest)[1]), self.score_tolerance)
        return np.asarray(np.rint(values / steps) * steps)
