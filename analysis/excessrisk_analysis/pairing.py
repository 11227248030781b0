"""The two means that a comparison of cells uses, and how their errors go together."""

import math
from typing import NamedTuple

from excessrisk_analysis.summary import CellSummary
from excessrisk_sim.numerics import montecarlo
from excessrisk_sim.numerics.montecarlo import Estimate

SAME = 1e-10  # relative; values this close differ only by their arithmetic


class Pairing(NamedTuple):
    """Each mean is of ℰ less its curve's baseline."""

    first: Estimate
    second: Estimate
    correlation: float

    def se(self, factor: float = 1.0) -> float:
        """Of first − factor·second, as a sum of squares, which rounding cannot make negative."""
        along = self.first.se - self.correlation * factor * self.second.se
        across = math.sqrt(max(1 - self.correlation**2, 0)) * factor * self.second.se
        return math.hypot(along, across)


def pair(first: CellSummary, second: CellSummary) -> Pairing:
    """Pair the means that the tables print, so that a difference is that of the printed means."""
    if first.average is None or second.average is None or first.cell.exact or second.cell.exact:
        return Pairing(first.best, second.best, 0.0)
    correlation = montecarlo.correlation_of_means(first.average, second.average, (first.chunks, second.chunks))
    if correlation > 1 - SAME and math.isclose(first.best.value, second.best.value, rel_tol=SAME):
        return Pairing(first.best, first.best, 1.0)  # one rule under two names
    return Pairing(first.best, second.best, correlation)
