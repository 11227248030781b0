"""The time and disk space that a study still needs, found without running any of the user's code."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

from excessrisk_analysis.progress import duration
from excessrisk_sim.numerics.montecarlo import FIRST_ROUND
from excessrisk_sim.run import folders, measure_reuse, pace, staleness
from excessrisk_sim.run.cases import experiments_of
from excessrisk_sim.run.experiment import Experiment
from excessrisk_sim.run.pace import LONGEST_TASK
from excessrisk_sim.run.runner import BLOCKS_PER_DOUBLING
from excessrisk_sim.run.store import Store
from excessrisk_sim.study.loading import Case, Study

BYTES_PER_REPLICATE = 32  # the status, the excess risk, and two or three values from the theory
BYTES_PER_FOREIGN_REPLICATE = 17  # no theory, but the noise of integration
BYTES_PER_MEASURE = 8
BYTES_PER_FILE = 3000  # Parquet's own, and the unused end of a disk block
WORTH_TIMING = 120  # rough seconds of work; a shorter study is not worth the wait for kernels to compile
MOST_TIMINGS = 4
TIMING_SECONDS = 0.1  # rough, for each
SLOWEST_TIMED = 2  # rough seconds for one replicate


class _Settled(NamedTuple):
    """What decides the size at which a cell stops."""

    key: str
    precision: float | None
    cap: int


@dataclass(frozen=True)
class CellForecast:
    case: Case
    estimator: str
    n: int
    key: str
    is_foreign: bool
    stored: int
    fewest: int  # replicates still to simulate; with `precision`, those of the first round
    most: int  # with `precision`, up to the cap
    seconds_each: float  # on one core
    bytes_each: float

    @property
    def seconds(self) -> float:
        return self.most * self.seconds_each

    @property
    def megabytes(self) -> float:
        return self.most * self.bytes_each / 1e6


def of(study: Study, store: Store | None) -> list[CellForecast]:
    """Every cell of the study, given what the store holds."""
    settled = _settled_sizes(store)
    cells = [
        _cell(case, experiment, n, store, settled)
        for case in study.cases
        for experiment in experiments_of(case.settings).values()
        for n in case.settings.sizes
    ]
    return _timed(cells)


def _settled_sizes(store: Store | None) -> dict[_Settled, int]:
    record = None if store is None else folders.sound_record(store.folder)
    if record is None:
        return {}
    return {
        _Settled(cell.key, case.settings["precision"], case.settings["replicates"]): cell.replicates
        for case, _, cell in record.cells()
        if cell.stop not in (None, "failed")
    }


def _cell(
    case: Case, experiment: Experiment, n: int, store: Store | None, settled: dict[_Settled, int]
) -> CellForecast:
    key = experiment.key(n)
    cap = case.settings.cap
    precision = case.settings.precision
    source = store and measure_reuse.find_source(store, key, experiment.panel.identity())
    stored_key = source.key if source else key
    if store is not None and staleness.changed_input(store, experiment, stored_key):
        store = None
        settled = {}

    def missing(count: int) -> int:
        return count if store is None else sum(stop - start for start, stop in store.missing(stored_key, count))

    final = settled.get(_Settled(stored_key, precision, cap))
    first_round = min(cap, FIRST_ROUND) if precision else cap
    is_foreign = experiment.runs_foreign_code
    values = BYTES_PER_FOREIGN_REPLICATE if is_foreign else BYTES_PER_REPLICATE
    values += BYTES_PER_MEASURE * len(experiment.panel.measures)
    return CellForecast(
        case=case,
        estimator=experiment.name,
        n=n,
        key=key,
        is_foreign=is_foreign,
        stored=cap - missing(cap),
        fewest=missing(final or first_round),
        most=missing(final or cap),
        seconds_each=pace.seconds_per_replicate(experiment, n),
        bytes_each=values + BYTES_PER_FILE * file_count(cap, pace.task_size(experiment, n)) / cap,
    )


def file_count(replicates: int, shortest_task: int) -> float:
    """About how many blocks a cell takes: its tasks start short, lengthen as it grows, and then stay at the longest."""
    growth_starts = min(replicates, shortest_task * BLOCKS_PER_DOUBLING)
    growth_ends = min(replicates, LONGEST_TASK * BLOCKS_PER_DOUBLING)
    growing = BLOCKS_PER_DOUBLING * math.log2(growth_ends / growth_starts)
    return math.ceil(growth_starts / shortest_task) + growing + (replicates - growth_ends) / LONGEST_TASK


def _timed(cells: list[CellForecast]) -> list[CellForecast]:
    """Correct the rough cost of each built-in estimator that has much to do, by timing its longest cell."""
    by_estimator: dict[str, list[CellForecast]] = defaultdict(list)
    for cell in cells:
        if not cell.is_foreign and cell.seconds_each <= SLOWEST_TIMED:
            by_estimator[cell.estimator].append(cell)
    work = {name: sum(cell.fewest * cell.seconds_each for cell in own) for name, own in by_estimator.items()}
    factors = {}
    for name in sorted(work, key=lambda name: -work[name])[:MOST_TIMINGS]:
        if work[name] >= WORTH_TIMING:
            longest = max(by_estimator[name], key=lambda cell: cell.fewest * cell.seconds_each)
            factors[name] = _seconds_each(longest) / longest.seconds_each
    return [replace(cell, seconds_each=cell.seconds_each * factors.get(cell.estimator, 1)) for cell in cells]


def _seconds_each(cell: CellForecast) -> float:
    experiment = experiments_of(cell.case.settings)[cell.estimator]
    count = math.ceil(TIMING_SECONDS / cell.seconds_each)
    experiment.simulate(cell.n, 0, 1)  # compiles the kernels, and works out the theory
    started = time.perf_counter()
    experiment.simulate(cell.n, 0, count)
    return (time.perf_counter() - started) / count


def sentence(cells: list[CellForecast], cores: int) -> str:
    """What is left to do, in words."""
    # Cells can share their replicates, and then the largest serves all.
    distinct = {cell.key: cell for cell in sorted(cells, key=lambda cell: cell.most)}
    waiting = [cell for cell in distinct.values() if cell.most]
    if not waiting:
        return "nothing is left to simulate."
    most = _needs(waiting, [cell.most for cell in waiting], cores)
    if all(cell.fewest == cell.most for cell in waiting):
        text = f"expect roughly {most}."
    else:
        least = _needs(waiting, [cell.fewest for cell in waiting], cores)
        text = f"the precision decides the work: at least roughly {least}; if every cell went to its cap, {most}."
    foreign = ", ".join(dict.fromkeys(cell.estimator for cell in waiting if cell.is_foreign))
    if foreign:
        text += f" The time for {foreign} is a guess, and can be far off; a run measures it as it goes."
    return text


def _needs(cells: list[CellForecast], counts: list[int], cores: int) -> str:
    seconds = sum(count * cell.seconds_each for cell, count in zip(cells, counts, strict=True))
    megabytes = sum(count * cell.bytes_each for cell, count in zip(cells, counts, strict=True)) / 1e6
    workers = "one core" if cores == 1 else f"{cores} cores"
    disk = f"{megabytes / 1000:,.1f} GB" if megabytes >= 1000 else f"{max(megabytes, 0.1):.1f} MB"
    return f"{duration(seconds / cores)} on {workers} and {disk} of disk"
