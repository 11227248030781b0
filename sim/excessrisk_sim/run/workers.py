"""Where tasks run: threads, worker processes or a Dask cluster. Tasks are pure, and only the caller writes."""

import functools
import threading
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from typing import Any

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS now, so that the thread limit reaches it)
from threadpoolctl import ThreadpoolController

from excessrisk_sim.errors import RunError
from excessrisk_sim.run import cluster, libraries, memory, store
from excessrisk_sim.run.experiment import code_version
from excessrisk_sim.run.pools import pools_of
from excessrisk_sim.run.supervisor import Supervisor
from excessrisk_sim.run.tasks import Done, Task

WAVE_REPLICATES = 2**23  # bounds the memory of results that wait to be saved
WAVE_TASKS = 4096


Executor = Callable[[Iterable[Task]], Iterator[Done]]


class _BlasLimit:
    """BLAS has one setting for the whole process, so the first thread in sets it and the last one out restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._restore = ExitStack()

    @contextmanager
    def held(self, controller: ThreadpoolController) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._restore.enter_context(controller.select(user_api="blas").limit(limits=1))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._restore.close()


_BLAS_LIMIT = _BlasLimit()
_workers_controller = functools.cache(ThreadpoolController)  # finding the libraries is too slow for every task
_cluster_supervisors: dict[str, Supervisor] = {}  # on a Dask worker, by the id of the run


def one_blas_thread() -> AbstractContextManager[None]:
    """Each worker has a core to itself, and threaded BLAS would make the last digits depend on the machine."""
    return _one_thread_in(ThreadpoolController())


@contextmanager
def _one_thread_in(controller: ThreadpoolController) -> Iterator[None]:
    with _BLAS_LIMIT.held(controller), controller.select(user_api="openmp").limit(limits=1):
        yield


def _perform(task: Task) -> Done:
    replicates = task.experiment.simulate(task.n, task.start, task.stop, task.aborted)
    return Done(task.key, *store.encode(task.key, task.start, replicates), task.seconds)


def _perform_in_worker(task: Task, version: str) -> Done:
    if code_version() != version:
        raise RunError("excessrisk or a library under it has changed since this program started; start it again")
    with _one_thread_in(_workers_controller()):
        done = _perform(task)
    return done._replace(data=done.data.to_pybytes())


def _perform_on_cluster(task: Task, run_id: str) -> Done:
    """External code gets a process below the Dask worker, which then survives a crash or a hang."""
    perform = functools.partial(_perform_in_worker, version=code_version())
    if not task.experiment.runs_foreign_code:
        return perform(task)
    supervisor = _cluster_supervisors.setdefault(run_id, Supervisor())
    try:
        return supervisor.perform(perform, task)
    finally:
        supervisor.release_idle_workers()  # a Dask worker is not told when a run ends


@contextmanager
def executor(jobs: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """Without `jobs` or a scheduler, a task runs beside as many others as the cores and the memory allow."""
    if scheduler is not None:
        run_id = uuid.uuid4().hex
        with cluster.connect(scheduler) as connected:
            yield lambda tasks: connected.run(_as_call(task, run_id) for task in tasks)
        return
    with closing(Supervisor()) as supervisor:
        try:
            yield functools.partial(_locally, supervisor=supervisor, jobs=jobs, bytes_available=memory.available())
        except KeyboardInterrupt:
            supervisor.report_running_calls()
            raise


def _as_call(task: Task, run_id: str) -> cluster.Call:
    function = functools.partial(_perform_on_cluster, task, run_id)
    return cluster.Call(function, libraries.used_by(task.experiment), task.stop - task.start)


def _locally(tasks: Iterable[Task], supervisor: Supervisor, jobs: int | None, bytes_available: float) -> Iterator[Done]:
    in_process = functools.partial(supervisor.perform, functools.partial(_perform_in_worker, version=code_version()))
    for wave in _waves(tasks):
        pools = pools_of(wave, jobs, bytes_available)
        for pool in sorted(pools):
            yield from _in_parallel(in_process if pool.has_processes else _perform, pools[pool], pool.jobs)


def _in_parallel(perform: Callable[[Task], Done], tasks: Iterable[Task], jobs: int) -> Iterator[Done]:
    """Run the tasks in threads, and yield their results in the order in which they finish."""
    pool = joblib.Parallel(jobs, "threading", return_as="generator_unordered", batch_size=1)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*setting n_jobs=1")  # the caller is a worker itself, and knows it
        results = pool([joblib.delayed(perform)(task) for task in tasks])
    try:
        for done in results:  # noqa: UP028  (`yield from` would close it before the warning is silenced)
            yield done
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns when it is left early, as after Ctrl-C
            results.close()


def in_threads(function: Callable[[Any], Any], items: Iterable[Any], jobs: int | None) -> list[Any]:
    return list(joblib.Parallel(jobs or -1, "threading")(map(joblib.delayed(function), items)))


def _waves(tasks: Iterable[Task]) -> Iterator[list[Task]]:
    wave: list[Task] = []
    load = 0
    for task in tasks:
        wave.append(task)
        load += task.stop - task.start + memory.matrix_entries(task.experiment)
        if load >= WAVE_REPLICATES or len(wave) == WAVE_TASKS:
            yield wave
            wave = []
            load = 0
    yield wave
