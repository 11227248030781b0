"""Fresh randomised points for each replicate. Every estimator meets the same ones."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from excessrisk_sim.numerics.batches import power_of_two
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.populations.base import HasPoints, HasPosterior, Population
from excessrisk_sim.populations.points import Points

FEWEST_POINTS = 1024
POINTS_PER_ROOT_N = 32  # the region in which a fit errs shrinks like 1/√n

# The noise of a test set has the variance R(1 − R)/rows, and that between fits falls with n, so the rows grow with n.
TEST_ROWS_PER_N = 128
FEWEST_TEST_ROWS = 2**13
MOST_TEST_ROWS = 2**15
ROWS_PER_POSTERIOR_POINT = 4  # a posterior makes each independent point worth more than this many labelled rows
NUMBERS_IN_TEST_SET = 2**24  # with many features, drawing more would take far longer than the fit

NUMBERS_JOINED = 2**22  # up to this, a rule is called once for all of its points
NUMBERS_HELD = 2**24  # beyond this, points are drawn again for each use


def point_count(population: Population, n: int, chosen: int | None) -> int:
    """For one replicate: a power of 2, as Sobol points need."""
    wanted = chosen or max(FEWEST_POINTS, POINTS_PER_ROOT_N * math.sqrt(n))
    if not chosen and isinstance(population, HasPoints) and not population.has_even_points:
        rows = min(max(TEST_ROWS_PER_N * n, FEWEST_TEST_ROWS), MOST_TEST_ROWS)
        if isinstance(population, HasPosterior):
            rows //= ROWS_PER_POSTERIOR_POINT
        wanted = max(wanted, min(rows, power_of_two(NUMBERS_IN_TEST_SET / population.dim, MOST_TEST_ROWS)))
    return 1 << math.ceil(math.log2(wanted))


def in_parts(population: HasPoints, rng: np.random.Generator, count: int) -> Iterator[Points]:
    """Independent sets of points, `count` in all, each as large as the population can give at once."""
    at_once = population.points_at_once(count)
    for _ in range(count // at_once):
        yield population.points(rng, at_once)


class TestPoints(ABC):
    """Those at which one replicate's rule is judged."""

    @abstractmethod
    def values(self, function: Callable[[Floats], Any]) -> Any:
        """Of a function of rows, at every point; None if it gives None."""

    @property
    @abstractmethod
    def weighted(self) -> Points:
        """Their weights and true log odds. `x` may be left out."""

    def get_half(self, half: int) -> Points:
        """Return the points with all of the weight on one of two independent halves, numbered 0 and 1."""
        points = self.weighted
        is_in_half = np.arange(len(points.x)) // (len(points.x) // 2) == half
        return points._replace(weights=2 * points.weights * is_in_half)


class FixedPoints(TestPoints):
    def __init__(self, points: Points) -> None:
        self._points = points

    def values(self, function: Callable[[Floats], Any]) -> Any:
        return function(self._points.x)

    @property
    def weighted(self) -> Points:
        return self._points


class FreshPoints(TestPoints):
    """In two independent halves. Where they are many, only a part is in memory at a time."""

    def __init__(self, population: HasPoints, dim: int, rng: np.random.Generator, count: int) -> None:
        self._population = population
        self._rng = rng
        self._count = count
        self._held: list[Points] = []
        self._weighted: Points | None = None
        is_divisible = population.points_at_once(count // 2) < count // 2
        if not is_divisible or count * dim <= NUMBERS_JOINED:
            self._held = [Points.averaged(list(self._drawn(rng)))]
            self._weighted = self._held[0]
        elif count * dim <= NUMBERS_HELD:
            self._held = list(self._drawn(rng))

    def _drawn(self, rng: np.random.Generator) -> Iterator[Points]:
        for _ in range(2):
            yield from in_parts(self._population, rng, self._count // 2)

    def values(self, function: Callable[[Floats], Any]) -> Any:
        values = []
        parts = []
        for part in self._held or self._drawn(copy.deepcopy(self._rng)):
            values.append(function(part.x))
            if values[-1] is None:
                return None
            parts.append(part.without_x())
        if self._weighted is None:
            self._weighted = Points.averaged(parts)
        return np.concatenate(values)

    @property
    def weighted(self) -> Points:
        """The first call of `values` finds these at no cost."""
        if self._weighted is None:
            self.values(lambda x: np.empty(0))
        assert self._weighted is not None
        return self._weighted
