"""Which local tasks run in threads and which in processes, and how many at once. No result depends on it."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

from excessrisk_sim.run import memory, pace
from excessrisk_sim.run.tasks import Task

WORTH_PROCESSES = 3  # rough seconds of work, which repay their start
# A slower replicate works on arrays so large that NumPy releases the GIL, and that are costly to send.
SLOWEST_IN_PYTHON = 5e-3  # rough seconds


class Pool(NamedTuple):
    has_processes: bool
    jobs: int


def pools_of(tasks: Sequence[Task], jobs: int | None, bytes_available: float) -> dict[Pool, list[Task]]:
    """Our kernels release the GIL, so threads serve, and start at once.

    Foreign code gets a process even with one job, since it may crash or hang. A Python loop over the replicates gets
    processes if there is enough of it.
    """

    @functools.cache
    def pool_size(bytes_each: float) -> int:
        return jobs or memory.workers_that_fit(bytes_each, bytes_available)

    in_python = [_is_python_loop(task) for task in tasks]
    seconds = sum(task.seconds for task, is_loop in zip(tasks, in_python, strict=True) if is_loop)
    pools: dict[Pool, list[Task]] = {}
    for task, is_loop in zip(tasks, in_python, strict=True):
        wants_process = task.experiment.runs_foreign_code or (is_loop and seconds >= WORTH_PROCESSES)
        size = pool_size(memory.needed(task.experiment, task.n, wants_process))
        pools.setdefault(Pool(task.experiment.runs_foreign_code or (wants_process and size > 1), size), []).append(task)
    return pools


def _is_python_loop(task: Task) -> bool:
    """Whether most of a built-in estimator's time goes into judging its rules one at a time."""
    if task.experiment.runs_foreign_code:
        return False
    whole = pace.seconds_per_replicate(task.experiment, task.n)
    return whole <= SLOWEST_IN_PYTHON and pace.seconds_to_integrate(task.experiment, task.n) > whole / 2
