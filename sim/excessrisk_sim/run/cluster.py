"""Runs calls on a Dask cluster.

Calls and results travel as bytes, so the scheduler needs only Dask. A worker compares its libraries with ours before
it opens each call, so one that differs computes nothing, whenever it joins.
"""

import logging
import pickle
import queue
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import cloudpickle

from excessrisk_sim.errors import InputError, RunError
from excessrisk_sim.run import libraries

CONNECT_SECONDS = 4
ANSWER_SECONDS = 60  # for a scheduler that is connected, and may be busy
POLL_SECONDS = 1.0
STALL_SECONDS = 120  # without a result, before the run says that it is waiting

# An adaptive cluster asks for a worker for every 5 s of submitted work, and a task takes 0.3 s or less. So the backlog
# is many times what the present workers can run. It also lets a new worker start at once.
TASKS_PER_THREAD = 512
MOST_TASKS = 2**14
REPLICATES_PER_THREAD = 2**23  # bounds the memory of results that wait on the workers
MOST_BYTES = 2**28  # of calls that wait on the scheduler
FEWEST_TASKS_PER_THREAD = 2  # whatever their size
SUBMITTED_AT_ONCE = 32  # so that results are saved while the backlog builds up

DASK_LOGGERS = ("distributed", "distributed.client", "tornado.application", "tornado.general")

log = logging.getLogger("excessrisk")


class Call(NamedTuple):
    function: Callable[[], Any]
    libraries: tuple[str, ...]  # those that a worker must have in our version
    replicates: int


class _Size(NamedTuple):
    replicates: int
    pickled_bytes: int


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    try:
        import distributed  # noqa: F401  (sets up its loggers, which must precede silencing them)
    except ImportError:
        raise InputError("--scheduler needs Dask: install the package with its extra 'dask'") from None
    with _dask_silenced():
        client = _client(address)
        try:
            cluster = Cluster(client)
            cluster.check_workers()
            yield cluster
        finally:
            _close(client)


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._checked_call = _checked_call()
        self._threads = 0
        self._counted_at = -POLL_SECONDS
        self._said_no_workers = False

    def check_workers(self) -> None:
        """Refuse the workers that are there already, before the run changes anything."""
        ours = libraries.versions(libraries.ALWAYS_USED)
        with _failures_reported():
            answers = self._client.run(self._checked_call, ours, pickle.dumps(tuple))
        for answer in answers.values():
            _result(answer)

    def run(self, calls: Iterable[Call]) -> Iterator[Any]:
        """The results, in the order in which they finish."""
        waiting = iter(calls)
        backlog = _Backlog()
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        last_result_at = time.monotonic()
        call = next(waiting, None)
        while call or backlog.sizes:
            threads = self._count_threads()
            for _ in range(SUBMITTED_AT_ONCE):
                if call is None or backlog.is_full(threads):
                    break
                self._submit(call, backlog).add_done_callback(finished.put)
                call = next(waiting, None)
            has_more_to_submit = call is not None and not backlog.is_full(threads)
            for future in _arrivals(finished, 0 if has_more_to_submit else POLL_SECONDS):
                backlog.remove(future)
                with _failures_reported():
                    answer = future.result(timeout=ANSWER_SECONDS)
                yield _result(answer)
                last_result_at = time.monotonic()
            if threads and time.monotonic() - last_result_at > STALL_SECONDS:
                log.warning("The cluster has returned nothing for %s s: its workers are slow or busy.", STALL_SECONDS)
                last_result_at = float("inf")

    def _submit(self, call: Call, backlog: _Backlog) -> Any:
        pickled = cloudpickle.dumps(call.function)
        ours = libraries.versions(call.libraries)
        with _failures_reported(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Dask estimates how long tasks take, and queues them for new workers, by the first word of their key.
            key = f"excessrisk-{uuid.uuid4().hex}"
            future = self._client.submit(self._checked_call, ours, pickled, key=key, fifo_timeout=0)
        backlog.add(future, _Size(call.replicates, len(pickled)))
        return future

    def _count_threads(self) -> int:
        """Asks the scheduler now and then, which also shows that it is alive."""
        if time.monotonic() - self._counted_at >= POLL_SECONDS:
            with _failures_reported():
                self._threads = sum(self._client.nthreads(callback_timeout=ANSWER_SECONDS).values())
            self._counted_at = time.monotonic()
            if not self._threads and not self._said_no_workers:
                log.warning("The scheduler has no workers; the run waits for them.")
            self._said_no_workers = not self._threads
        return self._threads


class _Backlog:
    """The calls that were submitted and are not yet collected."""

    def __init__(self) -> None:
        self.sizes: dict[Any, _Size] = {}  # by future; Dask drops a task once nothing holds its future
        self._replicates = 0
        self._bytes = 0

    def add(self, future: Any, size: _Size) -> None:
        self.sizes[future] = size
        self._replicates += size.replicates
        self._bytes += size.pickled_bytes

    def remove(self, future: Any) -> None:
        size = self.sizes.pop(future)
        self._replicates -= size.replicates
        self._bytes -= size.pickled_bytes

    def is_full(self, threads: int) -> bool:
        threads = max(threads, 1)
        if len(self.sizes) < FEWEST_TASKS_PER_THREAD * threads:
            return False
        return (
            len(self.sizes) >= min(TASKS_PER_THREAD * threads, MOST_TASKS)
            or self._replicates >= REPLICATES_PER_THREAD * threads
            or self._bytes >= MOST_BYTES
        )


def _arrivals(finished: queue.SimpleQueue[Any], seconds: float) -> list[Any]:
    """A few of the futures that have finished, after waiting this long for the first."""
    try:
        first = finished.get(timeout=seconds)
    except queue.Empty:
        return []
    return [first, *(finished.get() for _ in range(min(finished.qsize(), SUBMITTED_AT_ONCE // 2)))]


def _checked_call() -> Callable[[dict[str, str], bytes], bytes | str]:
    """What a worker runs. As an inner function it travels by value, so it must use no global name of this module."""

    def checked_call(ours: dict[str, str], pickled: bytes) -> bytes | str:
        """The pickled result, or the reason why there is none."""
        import pickle

        from distributed import get_worker

        try:
            worker = f"the worker at {get_worker().address}"
        except ValueError:  # outside a task
            worker = "a worker"
        try:
            from excessrisk_sim.run.libraries import versions
        except Exception as error:
            return f"version mismatch: {worker} has no excessrisk, or another ({error}); install the same on both"
        for library, theirs in versions(ours).items():
            if theirs != ours[library]:
                difference = f"{worker} has {theirs}, but this run has {ours[library]}"
                return f"version mismatch: {difference}; install the same on both"
        from excessrisk_sim.errors import InputError

        try:
            return pickle.dumps(pickle.loads(pickled)())
        except InputError as error:
            return str(error)
        except Exception as error:
            return f"a task failed on {worker} ({type(error).__name__}: {error}). What was stored is intact."

    return checked_call


def _result(answer: bytes | str) -> Any:
    if isinstance(answer, str):
        raise RunError(answer)
    return pickle.loads(answer)


def _client(address: str) -> Any:
    import distributed

    try:
        with warnings.catch_warnings(action="ignore"):  # Dask lists libraries that differ, whether they matter or not
            return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:
        raise _why_not_connected(address, error) from None


def _why_not_connected(address: str, error: Exception) -> Exception:
    timed_out = isinstance(error, OSError) and error.errno is None
    if address.startswith(("tls://", "wss://")) and not timed_out:
        return InputError(
            f"{address} needs valid TLS certificates: set distributed.comm.tls.ca-file, .client.cert and .client.key "
            "in Dask's configuration"
        )
    if isinstance(error, OSError):
        return RunError(f"cannot reach a Dask scheduler at {address} within {CONNECT_SECONDS} s")
    return InputError(f"'{address}' is not a scheduler address such as tcp://host:8786 ({_first_line(error)})")


def _close(client: Any) -> None:
    try:
        client.close(timeout=CONNECT_SECONDS)
    except OSError:
        log.debug("The scheduler did not answer as the connection closed.")


@contextmanager
def _failures_reported() -> Iterator[None]:
    """Dask raises many kinds of exception, and passes on those of the scheduler and the workers."""
    import distributed

    try:
        yield
    except distributed.KilledWorker:
        raise RunError(
            "the cluster's workers keep dying: out of memory, a crash in an estimator, or another version of Python. "
            "What was stored is intact."
        ) from None
    except Exception as error:
        raise RunError(
            f"the cluster failed or its scheduler was lost ({_first_line(error)}). "
            "What was stored is intact; run again to resume."
        ) from None


def _first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0].rstrip(": ")


@contextmanager
def _dask_silenced() -> Iterator[None]:
    """Dask logs, with tracebacks, the same failures that it raises and that we report."""
    levels = {logger: logger.level for logger in map(logging.getLogger, DASK_LOGGERS)}
    for logger in levels:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
