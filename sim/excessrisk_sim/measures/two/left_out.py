"""Rules that were fitted to some of a pilot's rows, and are judged on the rest."""

from functools import cached_property

import numpy as np

from excessrisk_sim.measures.excess_risk import Excess
from excessrisk_sim.measures.integration import FixedPoints, TestPoints
from excessrisk_sim.measures.two.fitted import TwoClassFitted
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.populations.base import Population
from excessrisk_sim.populations.pilot.rows import PilotRows
from excessrisk_sim.populations.points import Points
from excessrisk_sim.sampling.sample import LeftOutRows


class _LeftOutRows(FixedPoints):
    def __init__(self, rows: LeftOutRows) -> None:
        self._points, self._halves, self._prior = rows

    def get_half(self, half: int) -> Points:
        weights = self._points.weights * (self._halves == half)
        if not weights.any(axis=1).all():  # too few rows are left, so every value on this half is undefined
            return self._points._replace(weights=np.full(weights.shape, np.nan))
        points = self._points._replace(weights=weights / weights.sum())
        return points if self._prior is None else points.with_prior(self._prior)


class LeftOutFitted(TwoClassFitted):
    @staticmethod
    def count_points(population: Population, n: int, chosen: int | None) -> int:
        assert isinstance(population, PilotRows)
        return sum(population.counts) - n

    def _draw_points(self, index: int) -> dict[int, TestPoints]:
        assert self.sample.left_out is not None
        return {index: _LeftOutRows(self.sample.left_out(self.first + index))}

    @cached_property
    def priors(self) -> Floats:
        """The share of class 1 in the rest varies with the sample."""
        return self._priors_at_points()

    @cached_property
    def excess(self) -> Excess:
        """The risk, since there is no posterior. Its noise shows only across replicates, in the half differences."""
        return Excess(self._compute_risks_at_points(), np.full(len(self), np.nan))
