"""Works out which replicates a study lacks, has them computed, and saves them as they arrive."""

import functools
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple, Protocol

from excessrisk_sim.errors import InputError
from excessrisk_sim.numerics import montecarlo
from excessrisk_sim.numerics.batches import power_of_two
from excessrisk_sim.run import measure_reuse, pace, staleness
from excessrisk_sim.run.cases import experiments_of
from excessrisk_sim.run.experiment import FIT_KEY_LENGTH, Experiment
from excessrisk_sim.run.known import known_of
from excessrisk_sim.run.pace import LONGEST_TASK
from excessrisk_sim.run.record import CaseRecord, Cell, Curve, StudyRecord
from excessrisk_sim.run.store import Store
from excessrisk_sim.run.stored import Stored, find_first_failure
from excessrisk_sim.run.tasks import Task
from excessrisk_sim.run.workers import Executor
from excessrisk_sim.study.loading import Study

BLOCKS_PER_DOUBLING = 128
FIRST_FOREIGN_TASK = 8  # replicates
# A case holds a few dozen p × p matrices, so only so many cases stay built. Both numbers count entries of one matrix.
ENTRIES_KEPT = 2**21
ENTRIES_PER_CASE = 1000  # what a case holds however small p is
MAX_FAILURE_RATE = 0.5  # with more, a cell does not grow towards its precision

log = logging.getLogger("excessrisk")


class Progress(Protocol):
    """Told about work in rough seconds."""

    def expect(self, cost: float) -> None: ...

    def advance(self, cost: float) -> None: ...


class Work(NamedTuple):
    simulated: int
    reused: int


class _Job(NamedTuple):
    case: CaseRecord
    curve: Curve
    cell: Cell
    cost: float  # of a replicate


class _Gap(NamedTuple):
    """Replicates that a cell lacks."""

    job: _Job
    start: int
    stop: int


def _largest_by_key(jobs: list[_Job]) -> dict[str, _Job]:
    """Cells can share a key, as when a grid varies another estimator's option; the largest then serves all."""
    return {job.cell.key: job for job in sorted(jobs, key=lambda job: job.cell.replicates)}


class Runner:
    def __init__(self, study: Study, store: Store) -> None:
        self.study = study
        self.store = store
        dim = max(case.settings.population.dim for case in study.cases)
        remember = functools.lru_cache(maxsize=max(1, ENTRIES_KEPT // (dim**2 + ENTRIES_PER_CASE)))
        self._experiments: Callable[[int], dict[str, Experiment]] = remember(
            lambda number: experiments_of(study.cases[number].settings)
        )
        self._jobs: list[_Job] = []
        self._user_cells: dict[str, staleness.UserCell] = {}
        self._measures: dict[str, dict[str, str]] = {}  # by key, as in `Panel.identity`
        cases = []
        for case in study.cases:
            experiments = self._experiments(case.number)
            record = CaseRecord.of(case, experiments)
            cases.append(record)
            for curve in record.curves:
                self._add_jobs(record, curve, experiments[curve.estimator])
        self.record = StudyRecord.of(study, cases)

    def _add_jobs(self, case: CaseRecord, curve: Curve, experiment: Experiment) -> None:
        for cell in curve.cells:
            self._jobs.append(_Job(case, curve, cell, pace.seconds_per_replicate(experiment, cell.n)))
            self._measures[cell.key] = experiment.panel.identity()
        if staleness.runs_user_code(experiment):
            build = functools.partial(self._experiment, case.number, curve.estimator)
            for cell in curve.cells:
                self._user_cells[cell.key] = staleness.UserCell(curve.estimator, build, cell.n, cell.key)

    def _experiment(self, case: int, estimator: str) -> Experiment:
        return self._experiments(case)[estimator]

    def run(self, execute: Executor, progress: Progress, before_change: Callable[[], None]) -> Work:
        """Bring every cell to its size, in rounds where a precision decides that size. The caller holds the lock."""
        self._report_changed_versions()
        self._reuse_measures()
        self._discard_stale(execute, before_change)
        self._discard_transient_failures(execute)
        simulated = 0
        jobs = self._jobs
        while jobs:
            gaps = self._gaps(jobs)
            if gaps:
                before_change()
                self.store.write_record(self.record)
            simulated += self._fill(gaps, execute, progress)
            jobs = [job for job in jobs if job.cell.stop is None and self._grow(job)]
        self.store.write_record(self.record)
        staleness.warn_if_not_repeatable(self.store, self._cells_to_check())
        total = sum(job.cell.replicates for job in _largest_by_key(self._jobs).values())
        return Work(simulated=simulated, reused=total - simulated)

    def _gaps(self, jobs: list[_Job]) -> list[_Gap]:
        largest = _largest_by_key(jobs)
        gaps = []
        for job in jobs:
            if largest[job.cell.key] is job:
                for start, stop in self.store.missing(job.cell.key, job.cell.replicates):
                    gaps.append(_Gap(job, start, stop))
        return gaps

    def _fill(self, gaps: list[_Gap], execute: Executor, progress: Progress) -> int:
        """Simulate and save these replicates, and return their number."""
        progress.expect(sum(gap.job.cost * (gap.stop - gap.start) for gap in gaps))
        simulated = 0
        for done in execute(task for gap in gaps for task in self._tasks(gap)):
            self.store.save(done.key, done.block, done.data)
            simulated += done.block.stop - done.block.start
            progress.advance(done.cost)
        return simulated

    def _create_task(self, job: _Job, start: int, stop: int) -> Task:
        experiment = self._experiment(job.case.number, job.curve.estimator)
        case_label = f"case {job.case.name or job.case.number}" if len(self.study.cases) > 1 else ""
        return Task(experiment, job.cell.n, job.cell.key, start, stop, case_label)

    def _report_changed_versions(self) -> None:
        with suppress(InputError):  # there is no earlier record
            if changed := self.store.read_record().changed_versions(self.record.versions):
                log.warning("A library has changed (%s), so the cells that use it are not reused.", changed)

    def _reuse_measures(self) -> None:
        for key, measures in self._measures.items():
            if source := measure_reuse.find_source(self.store, key, measures):
                measure_reuse.copy_blocks(self.store, source, key, measures)

    def _discard_transient_failures(self, execute: Executor) -> None:
        """Retry the first failure of each block, and discard the block if it came from the machine and is gone."""
        blocks = {}
        tasks = []
        for key, job in _largest_by_key(self._jobs).items():
            for block in self.store.blocks(key):
                if block.has_failures:
                    replicate, _ = find_first_failure(self.store, key, block)
                    blocks[key, replicate] = block
                    tasks.append(self._create_task(job, replicate, replicate + 1))
        for done in execute(tasks) if tasks else []:
            if not done.block.has_failures:
                recovered = blocks[done.key, done.block.start]
                self.store.discard(done.key, [block for block in self.store.blocks(done.key) if block != recovered])

    def _cells_to_check(self) -> list[staleness.UserCell]:
        """The cells that hold replicates of the user's own code, on which their keys cannot tell everything."""
        return [cell for key, cell in self._user_cells.items() if self.store.blocks(key)]

    def _discard_stale(self, execute: Executor, before_change: Callable[[], None]) -> None:
        stale = staleness.find(self.store, self._cells_to_check(), execute)
        if stale:
            before_change()
        for stale_key in stale:
            for key in {stale_key, *self.store.find_keys(stale_key[:FIT_KEY_LENGTH])}:  # with any measures
                self.store.discard(key, keep=[])

    def _tasks(self, gap: _Gap) -> Iterator[Task]:
        job, start, stop = gap
        experiment = self._experiment(job.case.number, job.curve.estimator)
        n = job.cell.n
        shortest = pace.task_size(experiment, n)
        while start < stop:
            # Tasks lengthen as a cell grows, so that the first ones tell the pace and a long run makes few files.
            size = max(shortest, power_of_two(start / BLOCKS_PER_DOUBLING, LONGEST_TASK))
            if experiment.runs_foreign_code:  # whose pace is only a guess
                size = min(size, power_of_two(max(start, FIRST_FOREIGN_TASK), LONGEST_TASK))
            end = min(stop, start - start % size + size)
            yield self._create_task(job, start, end)
            start = end

    def _grow(self, job: _Job) -> bool:
        """Decide from a cell's replicates so far, and from nothing else, whether it needs more."""
        cell = job.cell
        settings = self.study.cases[job.case.number].settings
        stored = Stored(self.store, cell.key, cell.replicates)
        decision: int | montecarlo.Stop
        if stored.failure_count > MAX_FAILURE_RATE * stored.count:
            decision = "failed"
        elif cell.exact:
            decision = "precision"
        else:
            average = montecarlo.average(stored.successes, known_of(job.case, job.curve, cell, stored))
            decision = montecarlo.next_count(
                replace(average, count=stored.count), settings.precision or 0, settings.cap
            )
        if isinstance(decision, int):
            cell.replicates = decision
        else:
            cell.stop = decision
        return cell.stop is None
