"""A batch of fitted rules as measures see it. What several measures need is worked out once, on demand."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from excessrisk_sim.measures.excess_risk import Excess, losses, regret_of_halves, risk_of_halves
from excessrisk_sim.measures.integration import FreshPoints, TestPoints, point_count
from excessrisk_sim.measures.truth import Truth
from excessrisk_sim.numerics.batches import power_of_two
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.populations.base import HasPoints, Population
from excessrisk_sim.populations.points import Points
from excessrisk_sim.rules.base import Coefficients, Decisions, Labels
from excessrisk_sim.rules.fits import Fits
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.rules.status import Status
from excessrisk_sim.sampling.designs import get_replicate_population
from excessrisk_sim.sampling.sample import Sample
from excessrisk_sim.sampling.streams import Purpose
from excessrisk_sim.user_code.activity import Phase, track_call

LONGEST_PIECE = 128  # replicates, whose quadrature nodes then stay in the cache
NUMBERS_IN_PIECE = 2**22  # of their points


class Anchor(NamedTuple):
    """A rule near the fits, whose excess risk is known. Only their difference from it then has to be integrated."""

    rule: Scores
    excess: float


@dataclass
class Fitted(ABC):
    """What holds for any number of classes: the points, the decisions there, and the excess risk."""

    fits: Fits
    sample: Sample
    refit: Callable[[Sample], Fits] | None  # None if the rules do not depend on the sample
    truth: Truth
    point_count: int
    first: int  # the number of its first replicate; a piece of a batch starts later than its `sample`
    chosen_points: int | None = None  # the study's own number
    anchor: Anchor | None = None
    _points: dict[int, TestPoints] = field(default_factory=dict)
    _values: dict[tuple[str, int], Any] = field(default_factory=dict)  # at the points, by kind and replicate
    half: int | None = None  # 0 or 1, to weight only that half of the points

    def __len__(self) -> int:
        return len(self.fits)

    @staticmethod
    def count_points(population: Population, n: int, chosen: int | None) -> int:
        """Those at which each rule is judged."""
        return point_count(population, n, chosen)

    def pieces(self) -> Iterator[Fitted]:
        """So few replicates at a time that their points and laws fit in memory."""
        size = power_of_two(NUMBERS_IN_PIECE / (self.point_count * self.truth.problem.population.dim), LONGEST_PIECE)
        for start in range(0, len(self), size):
            fits = self.fits.between(start, start + size)
            yield replace(self, fits=fits, first=self.first + start, _points={}, _values={})

    def _test_points(self, index: int) -> TestPoints:
        if index not in self._points:
            self._points |= self._draw_points(index)
        return self._points[index]

    def _draw_points(self, index: int) -> dict[int, TestPoints]:
        """Where every rule needs points, it is quicker to draw them together."""
        population = self.truth.problem.population
        streams = self.sample.streams
        drawn: dict[int, TestPoints] = {}
        with population.drawing():
            for each in [index] if self.truth.has_any_formula else range(len(self)):
                replicate = self.first + each
                with track_call(Phase.draw, replicate) if population.user_functions else nullcontext():
                    source = get_replicate_population(population, streams, replicate)
                    assert isinstance(source, HasPoints)
                    rng = streams.open(Purpose.points, replicate)
                    drawn[each] = FreshPoints(source, population.dim, rng, self.point_count)
        return drawn

    @property
    def has_used_points(self) -> bool:
        return bool(self._points)

    def get_half(self, half: int) -> Fitted:
        """Return the same fits, evaluated on one half of their points. No rule is called again."""
        return replace(self, half=half)

    def evaluate(self, kind: str, index: int, function: Callable[[Floats], Any]) -> Any:
        """Return `function` of one replicate's points. The result is cached under `kind`."""
        if (kind, index) not in self._values:
            self._values[kind, index] = self._test_points(index).values(function)
        return self._values[kind, index]

    def points(self, index: int) -> Points:
        """For their weights and true log odds."""
        points = self._test_points(index)
        return points.weighted if self.half is None else points.get_half(self.half)

    def decisions(self, index: int) -> Labels:
        """Of one rule, at its points."""

        def decide(x: Floats) -> Labels:
            return np.asarray(self.fits.between(index, index + 1).decisions(x.T[None])[0])

        return np.asarray(self.evaluate("decisions", index, decide))

    @cached_property
    @abstractmethod
    def integrated(self) -> list[int]:
        """The replicates whose risk needs points."""

    @abstractmethod
    def _recognised_decisions(self, index: int) -> Labels:
        """Those of a black box's coefficients."""

    @cached_property
    def _corrected(self) -> list[int]:
        """The black boxes that have a formula through probing. That proves nothing, so it is corrected at points."""
        probed = [index for index, box in self.fits.black_boxes.items() if box.coefficients is Coefficients.probed]
        return [index for index in probed if index not in self.integrated]

    def _excess_of_coefficients(self) -> Excess:
        """It means nothing for the replicates that are `integrated`."""
        return Excess(self.truth.excess(self.fits.rules), np.zeros(len(self)))

    def _halves_at_points(self, index: int) -> Floats:
        of_halves = regret_of_halves if self.truth.has_posterior else risk_of_halves
        return of_halves(self.points(index), self.decisions(index), self.truth.problem.weights)

    @cached_property
    def excess(self) -> Excess:
        excess, noise = self._excess_of_coefficients()
        weights = self.truth.problem.weights
        for index in self.integrated + self._corrected:
            halves = self._halves_at_points(index)
            if index in self._corrected:
                halves -= regret_of_halves(self.points(index), self._recognised_decisions(index), weights)
                halves += excess[index]
            excess[index] = halves.mean()
            noise[index] += (halves[0] - halves[1]) ** 2 / 4
        return Excess(excess, noise)

    @property
    def risks(self) -> Floats:
        """The risk of each rule. With random parameters, it includes the replicate's own Bayes risk."""
        truth = self.truth
        if truth.has_fixed_bayes_rule or not truth.has_posterior:
            return truth.origin + self.excess.value
        return self._compute_risks_at_points()

    def _compute_risks_at_points(self) -> Floats:
        weights = self.truth.problem.weights
        return np.array([losses(self.points(i), self.decisions(i), weights).sum() for i in range(len(self))])

    @cached_property
    def is_fit(self) -> Decisions:
        """Whether each rule is the estimator's own, and not a fallback without probabilities.

        LDA's pseudo-inverse counts as a fit: it is singular, but still gives log odds.
        """
        status = self.fits.status
        has_slopes = self.fits.rules.linear.reshape(len(self), -1).any(axis=1)
        return np.asarray(np.isin(status, [Status.ok, Status.unconverged]) | ((status == Status.singular) & has_slopes))
