"""Lets a rule without control variates use those of a similar rule on the same draws.

A control is a function of the sample whose mean is known, so it is valid for any rule. If only one of two similar
rules used it, their means would differ by that control's noise, and not by their paired difference.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from excessrisk_sim.measures.excess_risk import EXCESS
from excessrisk_sim.numerics.montecarlo import Columns
from excessrisk_sim.run.stored import Stored

MIN_CORRELATION = 0.7  # of the two rules' excess risks


@dataclass(frozen=True)
class BorrowedControls:
    """The borrower's chunks, with these columns of the lender."""

    borrower: Stored
    lender: Stored
    names: list[str]

    def __iter__(self) -> Iterator[Columns]:
        for chunk, lent in zip(self.borrower, self.lender, strict=False):
            yield {**chunk, **{name: lent[name][: len(chunk[EXCESS])] for name in self.names}}


def find_lender(borrower: Stored, candidates: Sequence[Stored]) -> int | None:
    """Return the index of the most similar candidate that has all of the borrower's draws, if any is similar."""
    correlations = {
        index: _compute_correlation(borrower, candidate)
        for index, candidate in enumerate(candidates)
        if candidate.count >= borrower.count
    }
    similar = [index for index, correlation in correlations.items() if correlation >= MIN_CORRELATION]
    return max(similar, key=correlations.__getitem__, default=None)


def _compute_correlation(borrower: Stored, candidate: Stored) -> float:
    first = next(iter(borrower))[EXCESS]
    second = next(iter(candidate))[EXCESS][: len(first)]
    with np.errstate(invalid="ignore", divide="ignore"):  # a constant gives NaN
        return float(np.corrcoef(first, second)[0, 1])
