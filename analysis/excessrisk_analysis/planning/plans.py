"""The plan for one estimator on one case."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from excessrisk_analysis.pilots import get_pilot_columns
from excessrisk_analysis.planning import limits, pilot_range, remarks
from excessrisk_analysis.planning.curve import Curve, NoAnswer, NotReported, Workshop
from excessrisk_analysis.planning.pilot_range import PilotRange
from excessrisk_analysis.planning.quantity import Quantity
from excessrisk_analysis.planning.riley import compute_riley_size
from excessrisk_analysis.planning.search import GLANCE, Answer, Search
from excessrisk_analysis.planning.target import Target
from excessrisk_analysis.planning.theory import size_by_theory
from excessrisk_sim.errors import NoTheory
from excessrisk_sim.populations.base import PopulationOptions
from excessrisk_sim.populations.pilot.options import PilotPopulation
from excessrisk_sim.run.cases import experiments_of
from excessrisk_sim.run.experiment import Experiment
from excessrisk_sim.study.settings import Settings

QUICK_GLANCE = GLANCE / 4  # for the range over a pilot, whose ends need not be precise
SIZES = ["n_simulated", "n_low", "n_high", "n_theory", "n_pilot_low", "n_pilot_high", "n_riley"]


@dataclass
class Plan:
    curve: Curve
    asked: Target
    target: Target  # the same, but with a bound above the floor worked out
    answer: Answer | None = None
    has_interval: bool = False
    n_theory: int | None = None
    pilot: PilotRange | None = None
    needs_no_data: bool = False
    failure_rate: float = math.nan  # at the answer, or at the last size that was tried
    is_reported: bool = True  # false if the fits have no number of the target's name
    remarks: list[str] = field(default_factory=list)
    remarks_on_theory: list[str] = field(default_factory=list)

    @classmethod
    def begun(cls, experiment: Experiment, settings: Settings, target: Target, workshop: Workshop) -> Plan:
        """`settings` have only the target's measure."""
        return cls(Curve(experiment, settings, Quantity.of(experiment, settings, target), workshop), target, target)

    def on(self, population: PopulationOptions, target: Target) -> Plan:
        """The same estimator on another population."""
        estimator = self.curve.experiment.estimator.options
        settings = self.curve.settings.model_copy(update={"population": population, "estimators": (estimator,)})
        return Plan.begun(experiments_of(settings)[estimator.name], settings, target, self.curve.workshop)

    @property
    def modelled_pilot(self) -> PilotPopulation | None:
        population = self.curve.settings.population
        return population if isinstance(population, PilotPopulation) and population.has_posterior else None

    @cached_property
    def n_riley(self) -> int | None:
        return compute_riley_size(self.curve.experiment.truth)

    @property
    def events(self) -> float:
        """The expected size of class 1."""
        return self.curve.experiment.design.expected_ones(self.answer.n) if self.answer else math.nan

    def expected_seconds(self) -> float:
        searches = 1 + pilot_range.GRID / 4 if self.modelled_pilot else 1
        return searches * Search(self.curve, self.target, knows_limit=True).expected_seconds(guess=1)

    def complete(self) -> None:
        self._find(GLANCE, refine=True, guess=1)
        if self.modelled_pilot and self.is_reported:
            self._range_over(self.modelled_pilot)

    def estimate_size(self, guess: int = 1) -> float:
        """Return n to within a few percent, or infinity if there is none. The search starts from `guess`."""
        self._find(QUICK_GLANCE, refine=False, guess=guess)
        return self.answer.n if self.answer else math.inf

    def row(self) -> dict[str, Any]:
        """A size that is not known is None, and `reason` says why."""
        interval = self.answer if self.has_interval else None
        return {
            "n_simulated": self.answer.n if self.answer else None,
            "events": float(self.events),
            "n_low": interval.low if interval else None,
            "n_high": interval.high if interval else None,
            "n_theory": self.n_theory,
            "n_pilot_low": self.pilot.low if self.pilot else None,
            "n_pilot_high": self.pilot.high if self.pilot else None,
            "best": self.curve.quantity.best.value,
            "trivial": self.curve.quantity.trivial,
            "reason": " ".join(self.remarks + self.remarks_on_theory),
            "failure_rate": self.failure_rate,
            "n_riley": self.n_riley,
            **get_pilot_columns(self.curve.settings.population),
        }

    def _find(self, glance: float, refine: bool, guess: int) -> None:
        quantity = self.curve.quantity
        try:
            later = self._search(glance, refine, guess)
        except NoAnswer as reason:
            self.is_reported = not isinstance(reason, NotReported)
            later = [str(reason)]
        self.needs_no_data = not self.target.above_floor and bool(self.target.distance(quantity.trivial) <= 0)
        self.remarks += remarks.on_percentages(quantity, self.asked, self.needs_no_data)
        if self.needs_no_data:
            self.remarks.append(remarks.without_data(quantity))
        self.remarks += later

    def _search(self, glance: float, refine: bool, guess: int) -> list[str]:
        """Returns the remarks on the answer."""
        limit = limits.limit_of(self.curve)
        floor = limits.floor_of(self.curve, limit) if self.asked.above_floor else None
        if floor:
            self.target = replace(self.asked, at_most=floor.value.value + self.asked.at_most, above_floor=False)
            error = math.hypot(self.curve.quantity.shared_error, floor.value.se)
            self.curve.quantity = replace(self.curve.quantity, shared_error=error)
        limits.require_reachable(self.curve, self.target, limit)
        self._predict()
        search = Search(self.curve, self.target, knows_limit=not math.isnan(limit.value), glance=glance)
        try:
            self.answer = search.run(self.n_theory or guess, refine)
        except NoAnswer:
            self.failure_rate = search.last_point.failure_rate if search.last_point else math.nan
            raise
        self.failure_rate = search.near(self.answer.n).failure_rate
        self.has_interval = not search.lacks_error
        self.remarks_on_theory += remarks.on_theory(self.n_theory, self.answer)
        return list(remarks.on_answer(search, self.answer, floor))

    def _predict(self) -> None:
        """The theory is only of the risk."""
        experiment = self.curve.experiment
        quantity = self.curve.quantity
        if not quantity.follows_excess or math.isinf(self.target.at_most):
            return
        room = self.target.at_most - quantity.offset - experiment.theory.prediction.floor
        if self.asked.above_floor:  # as it was given, since the sum has lost its last digits
            room = self.asked.at_most
        try:
            self.n_theory = max(1, math.ceil(size_by_theory(experiment, room, self.target.assurance)))
        except NoTheory as reason:
            self.remarks_on_theory.append(str(reason))

    def _range_over(self, pilot: PilotPopulation) -> None:
        def find_size(strength: float) -> float:
            return self.on(pilot.with_strength(strength), self.asked).estimate_size(self.answer.n if self.answer else 1)

        own = {pilot.strength: self.answer.n if self.answer else math.inf}
        self.pilot = pilot_range.over_interval(pilot.compute_strength_interval(pilot_range.LEVEL), own, find_size)
        if self.pilot:
            self.remarks += remarks.on_pilot(self.pilot, pilot.with_strength(self.pilot.worst).best_auc)
