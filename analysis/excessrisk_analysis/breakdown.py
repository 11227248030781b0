"""A cell's excess risk taken apart: by the status of the fit, into Q and the rest, and by size."""

import math

import numpy as np

from excessrisk_sim.numerics.montecarlo import Columns, Tally
from excessrisk_sim.rules.status import Status


class Breakdown:
    """Running totals over chunks of replicates, in memory that does not grow with them."""

    def __init__(self, baseline: float, top_quantile: float) -> None:
        self._baseline = baseline
        self._top_threshold = max(top_quantile, baseline)
        self.excess_by_status = np.zeros(len(Status))
        self.draws_by_status = np.zeros(len(Status), int)
        self.stored_names: dict[str, None] = {}  # of the columns, in order
        # ℰ, Q and ℰ − Q among the `ok` fits.
        self.ok_excess = Tally()
        self.quadratic = Tally()
        self.remainder = Tally()
        self._other_excess = Tally()  # ℰ among the rest
        # Sums of ℰ − baseline: where it is positive, and where ℰ is also above the top quantile.
        self.positive_sum = 0.0
        self.top_sum = 0.0

    def add(self, chunk: Columns) -> None:
        status = chunk["status"]
        excess = chunk["excess"]
        self.stored_names |= dict.fromkeys(chunk)
        if status.any():
            self.draws_by_status += np.bincount(status, minlength=len(Status))
            self.excess_by_status += np.bincount(status, excess, minlength=len(Status))
            ok = status == Status.ok
            self._other_excess.add(excess[~ok])
        else:  # the usual chunk, which needs no copy
            self.draws_by_status[Status.ok] += len(status)
            self.excess_by_status[Status.ok] += excess.sum()
            ok = slice(None)

        self.ok_excess.add(excess[ok])
        if "quadratic" in chunk:
            quadratic = chunk["quadratic"][ok]
            self.quadratic.add(quadratic)
            self.remainder.add(excess[ok] - quadratic)

        self.top_sum += (excess[excess > self._top_threshold] - self._baseline).sum()
        self.positive_sum += (np.maximum(excess, self._baseline) - self._baseline).sum()

    @property
    def variance(self) -> float:
        """Of ℰ over all the replicates, from that within and that between the `ok` fits and the rest."""
        ok = self.ok_excess
        other = self._other_excess
        count = ok.count + other.count
        if count < 2:
            return math.nan
        squares = _sum_of_squares(ok) + _sum_of_squares(other)
        if ok.count and other.count:
            squares += ok.count * other.count / count * (ok.estimate.value - other.estimate.value) ** 2
        return squares / (count - 1)


def _sum_of_squares(tally: Tally) -> float:
    """About its own mean."""
    return tally.estimate.se**2 * tally.count * (tally.count - 1) if tally.count > 1 else 0.0
