"""One estimator's learning curve, simulated at whichever sizes are asked for."""

import bisect
import copy
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from excessrisk_analysis import fallbacks
from excessrisk_analysis.integration_noise import NEGLIGIBLE_RATIO, estimate_noise, get_centre, remove_noise
from excessrisk_analysis.measure_means import Mean, Shift, count_causes, defined
from excessrisk_analysis.planning.quantity import Quantity
from excessrisk_analysis.progress import Progress
from excessrisk_sim.measures.undefined import UndefinedCause
from excessrisk_sim.numerics import montecarlo
from excessrisk_sim.numerics.batches import power_of_two
from excessrisk_sim.numerics.columns import joined
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import Estimate
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.rules.status import Status
from excessrisk_sim.run import pace, store
from excessrisk_sim.run.a_priori import known_before
from excessrisk_sim.run.experiment import Experiment, Replicates
from excessrisk_sim.run.stored import drop_failures
from excessrisk_sim.run.tasks import Task
from excessrisk_sim.run.workers import Executor
from excessrisk_sim.study.keys import MAX_N
from excessrisk_sim.study.settings import MAX_POINT_ENTRIES, MAX_POINTS, Settings

FEWEST = 100  # replicates at one n
MOST_PER_SECOND = 4e5  # replicates, however quick they are thought to be
ROWS_PER_COEFFICIENT = 4  # in the rarer class
# Rough seconds
SLOWEST = 8.0  # for the fewest replicates at the largest n that is tried
WORTH_SHARING = 0.1  # among the workers
TASKS = 4  # at least, where the work is shared
WORK_AHEAD = 2  # times the work in hand, which a search is always assumed to have left
SHAPE_ERROR = 0.3  # in standard deviations: by how much rescaling can misplace a quantile, where noise is everything


class NoAnswer(Exception):
    """Why a plan has no n."""


class NotReported(NoAnswer):
    """The fits have no number of the target's name."""


class Workshop(NamedTuple):
    """Where replicates are simulated, and who is told of the progress."""

    execute: Executor
    progress: Progress


class Draws(NamedTuple):
    """The values of the quantity at one n."""

    values: Floats  # NaN where it is undefined
    probabilities: Floats | None  # of each value, if they are all that there can be
    mean: Estimate  # of those that are defined. The error is NaN where no honest one can be given
    fallback_draws: float = 0.0
    noise: float = 0.0  # the variance that the test points added, over that between fits. `values` are net of it
    noise_error: float = 0.0  # the standard error that removing it leaves in a quantile
    failure_rate: float = 0.0
    error: str = ""  # of the first fit that failed
    undefined_cause: UndefinedCause | None = None  # the most frequent

    def share(self, event: NDArray[np.bool_]) -> float:
        return float(np.average(event, weights=self.probabilities))

    def quantile(self, values: Floats, level: float) -> float:
        return float(np.quantile(values, level, weights=self.probabilities, method="inverted_cdf"))


class Curve:
    def __init__(self, experiment: Experiment, settings: Settings, quantity: Quantity, workshop: Workshop) -> None:
        self.experiment = experiment
        self.settings = settings
        self.quantity = quantity
        self.workshop = workshop
        self.smallest, self.largest = _size_range(experiment, settings)

    def seconds_each(self, n: int) -> float:
        return pace.seconds_per_replicate(self.experiment, n)

    def affordable(self, n: int, seconds: float, fewest: float = FEWEST) -> int:
        """Replicates, by a formula and not by the clock, so that a plan is the same every time."""
        return int(min(max(seconds / self.seconds_each(n), fewest), MOST_PER_SECOND * seconds + fewest))

    def draws(self, n: int, count: int) -> Draws:
        quantity = self.quantity
        law = self.experiment.theory.law(n) if quantity.follows_excess else None
        if law is not None:
            values = self.experiment.truth.excess(law.rules) + quantity.offset
            return Draws(values, law.probabilities, Estimate(float(law.probabilities @ values), 0.0))
        replicates = self._simulate(n, count)
        columns = replicates.columns
        values = columns[quantity.column] + quantity.offset if quantity.column in columns else np.full(count, np.nan)
        fallback_draws = float(np.isin(columns["status"], fallbacks.FALLBACKS).mean())
        failure_rate = float(np.mean(columns["status"] == Status.failed))
        if quantity.column not in columns and fallback_draws + failure_rate < 1:
            raise NotReported(f"Its fits report no number named '{quantity.title}'.")
        if quantity.follows_excess and failure_rate < 1:
            mean = self._mean_of_excess(n, replicates)
        else:
            mean = self._mean_of_measure(values, n, replicates)
        causes = count_causes(columns, quantity.column)
        draws = Draws(
            values,
            None,
            mean,
            fallback_draws,
            failure_rate=failure_rate,
            error=replicates.error,
            undefined_cause=causes.most_common(1)[0][0] if causes else None,
        )
        return self._remove_noise(draws, columns)

    @property
    def has_finite_population(self) -> bool:
        return self.settings.population.is_finite

    def increase_points(self, n: int, factor: float) -> None:
        """Multiply the number of test points at this n, as far as the limits of the key `points` allow."""
        panel = self.experiment.panel
        limit = (
            MAX_POINTS if self.experiment.population_functions else MAX_POINT_ENTRIES / self.experiment.estimator.dim
        )
        self.experiment = copy.copy(self.experiment)
        points = power_of_two(min(2 * factor * panel.point_count(n), limit), MAX_POINTS)
        self.experiment.panel = replace(panel, points=points)

    def _remove_noise(self, draws: Draws, columns: montecarlo.Columns) -> Draws:
        finite = draws.values[np.isfinite(draws.values)]
        if len(finite) < 2:
            return draws
        q10, q50, q90 = np.quantile(finite, [0.1, 0.5, 0.9]).tolist()
        deciles = (q10 - self.quantity.offset, q90 - self.quantity.offset)
        variance = float(finite.var(ddof=1))
        noise = estimate_noise(
            columns, self.quantity.column, variance, deciles, len(finite), self.has_finite_population
        )
        ratio = noise.bounded_ratio
        if ratio <= NEGLIGIBLE_RATIO or math.isinf(ratio):
            return draws._replace(noise=ratio)
        # The errors of the centre, of the scale and of the shape of the rescaled values.
        sd = math.sqrt(noise.variance / ratio)
        shrinkage = 1 - 1 / math.sqrt(1 + ratio)
        centre_error = math.sqrt(noise.variance / len(finite))
        error = math.hypot(centre_error, noise.net_variance_se / (2 * sd), SHAPE_ERROR * shrinkage * sd)
        values = remove_noise(draws.values, get_centre(q10, q50, q90), ratio)
        return draws._replace(values=values, noise=ratio, noise_error=error)

    def _mean_of_excess(self, n: int, replicates: Replicates) -> Estimate:
        known = known_before(self.experiment, n, replicates)
        columns: montecarlo.Columns = replicates.columns
        if replicates.error:
            known = known.for_successes()
            columns = drop_failures(columns)
        best = montecarlo.average([columns], known).best
        return Estimate(best.value + known.baseline + self.quantity.offset, best.se)

    def _mean_of_measure(self, values: Floats, n: int, replicates: Replicates) -> Estimate:
        mean = Mean(is_bounded=bool(self.quantity.kind and self.quantity.kind.is_proportion))
        mean.add(defined(values))
        shifts = {}
        for event in known_before(self.experiment, n, replicates).rare_events:
            if self.quantity.column in event.measures:
                shifts[event.name] = Shift(event.chance, event.measures[self.quantity.column] - mean.value)
        return mean.estimate(shifts)

    def _simulate(self, n: int, count: int) -> Replicates:
        experiment = self.experiment
        execute, progress = self.workshop
        seconds = count * self.seconds_each(n)
        progress.expect_at_least(WORK_AHEAD * seconds)
        if seconds < WORTH_SHARING and not experiment.runs_foreign_code:
            replicates = experiment.simulate(n, 0, count)
            progress.advance(seconds)
            return replicates
        size = power_of_two(count / TASKS, pace.task_size(experiment, n))
        tasks = [Task(experiment, n, "", start, min(start + size, count)) for start in range(0, count, size)]
        tables = {}
        for done in execute(tasks):
            tables[done.block.start] = store.decode(done.data)
            progress.advance(done.cost)
        in_order = [tables[start] for start in sorted(tables)]
        errors = [store.read_notes(table)[0] for table in in_order]
        columns = [{name: table[name].to_numpy() for name in table.column_names} for table in in_order]
        return Replicates(joined(columns), next(filter(None, errors), ""), store.read_notes(tables[0])[1])


def _size_range(experiment: Experiment, settings: Settings) -> tuple[int, int]:
    """The smallest n that the estimator accepts, and the largest that is quick enough to simulate."""

    def allowed(smallest: int, largest: int) -> bool:
        try:
            settings.check_sizes(experiment.estimator.options, smallest, largest)
        except Refusal:
            return False
        return pace.seconds_per_replicate(experiment, largest) * FEWEST <= SLOWEST

    sizes = range(1, MAX_N + 1)
    smallest = min(MAX_N, 1 + bisect.bisect(sizes, False, key=lambda n: allowed(n, 1)))
    largest = bisect.bisect(sizes, False, key=lambda n: not allowed(MAX_N, n))
    return smallest, largest


def falling_from(experiment: Experiment) -> int:
    """The size from which a learning curve only improves."""
    design = experiment.design
    return math.ceil(ROWS_PER_COEFFICIENT * (design.population.dim + 2) / float(min(design.shares)))
