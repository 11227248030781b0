"""Runs tasks in worker processes, so that a crash or a hang of external code costs one replicate."""

import logging
import queue
import signal
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from excessrisk_sim.errors import RunError
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.run.tasks import Done, Task
from excessrisk_sim.run.worker_process import IDLE_WORKERS, CallerState, WorkerDiedError, WorkerProcess
from excessrisk_sim.user_code.activity import AUXILIARY_REPLICATE, Phase

POLL_SECONDS = 0.1
# Without the key `timeout`, a call may take this factor times the slowest call of its kind in the cell so far.
TIMEOUT_FACTOR = 100
MIN_TIMEOUT_SECONDS = 30.0
FIRST_CALL_TIMEOUT_SECONDS = 600.0  # while no call of its kind has finished
SLOW_CALL_SECONDS = 10.0  # after which the log names the cell, once
MAX_TASK_RESTARTS = 3  # after deaths that no replicate caused
MAX_ABORTS_WITHOUT_SUCCESS = 8  # then the rest of the cell is not attempted
# These come from outside, as when memory runs out, so a replicate fails only if it gets one twice.
EXTERNAL_SIGNALS = (-signal.SIGTERM, -getattr(signal, "SIGKILL", signal.SIGTERM))

log = logging.getLogger("excessrisk")


@dataclass
class _CellHistory:
    max_seconds: Floats = field(default_factory=partial(np.zeros, len(Phase)))  # of a finished call, by phase
    abort_count: int = 0
    last_abort: str = ""
    last_abort_phase: int = 0
    was_reported_slow: bool = False

    @property
    def always_aborts(self) -> bool:
        return self.abort_count >= MAX_ABORTS_WITHOUT_SUCCESS and not self.max_seconds[self.last_abort_phase]

    def get_timeout(self, phase: int) -> float:
        slowest = float(self.max_seconds[phase])
        return max(MIN_TIMEOUT_SECONDS, TIMEOUT_FACTOR * slowest) if slowest else FIRST_CALL_TIMEOUT_SECONDS


class _CallTimeoutError(Exception):
    pass


class Supervisor:
    """The worker processes of one run. Several threads may call `perform` at once, and each gets a process."""

    def __init__(self) -> None:
        self._state = CallerState.capture(uuid.uuid4().hex)
        self._lock = threading.Lock()
        self._idle: list[WorkerProcess] = []
        self._busy: dict[WorkerProcess, Task] = {}
        self._histories: dict[tuple[str, str, int], _CellHistory] = defaultdict(_CellHistory)
        self._is_closed = False

    def perform(self, function: Callable[[Task], Done], task: Task) -> Done:
        """Return `function(task)` from a worker. A replicate that crashes or times out is marked as failed."""
        history = self._histories[task.key, task.experiment.name, task.n]
        externally_killed: set[int] = set()
        restart_count = 0
        while True:
            if history.always_aborts:
                task = _abort_remaining(task, history)
            worker = self._acquire(task)
            try:
                done = self._wait_for(worker, partial(function, task), task, history)
            except (WorkerDiedError, _CallTimeoutError) as error:
                activity = worker.read_activity()
                self._discard(worker)
                replicate = int(activity["replicate"])
                is_external = isinstance(error, WorkerDiedError) and error.return_code in EXTERNAL_SIGNALS
                if activity["started_at"] and (not is_external or replicate in externally_killed):
                    task = _abort_replicate(task, activity, error, history)
                    continue
                if activity["started_at"]:
                    externally_killed.add(replicate)
                else:
                    restart_count += 1
                if restart_count == MAX_TASK_RESTARTS:
                    raise RunError(
                        f"worker processes keep dying ({error}) on {_format_cell(task)}; memory may be short. "
                        "What was stored is intact."
                    ) from None
                log.warning("A worker process died on %s; its task runs again.", _format_cell(task))
            except Exception:
                self._release(worker)
                raise
            else:
                self._release(worker)
                return done

    def report_running_calls(self) -> None:
        """Log the calls of external code that are in progress, as when a run is interrupted."""
        for worker, task in self._busy.copy().items():
            activity = worker.read_activity()
            if activity["started_at"]:
                log.warning("Stopped %s after %.1f s.", _format_call(task, activity), _get_elapsed_seconds(activity))

    def close(self) -> None:
        """Kill the busy workers, and keep the others for the next run."""
        with self._lock:
            self._is_closed = True
            busy = list(self._busy)
        for worker in busy:
            worker.close()
        self.release_idle_workers()

    def release_idle_workers(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        if idle:
            IDLE_WORKERS.release(idle)

    def _acquire(self, task: Task) -> WorkerProcess:
        with self._lock:
            self._require_open()
            worker = self._idle.pop() if self._idle else IDLE_WORKERS.acquire()
            self._busy[worker] = task
            return worker

    def _release(self, worker: WorkerProcess) -> None:
        with self._lock:
            del self._busy[worker]
            self._idle.append(worker)

    def _discard(self, worker: WorkerProcess) -> None:
        worker.close()
        with self._lock:
            del self._busy[worker]
            self._require_open()

    def _require_open(self) -> None:
        if self._is_closed:
            raise RunError("the run was stopped")

    def _wait_for(self, worker: WorkerProcess, call: Callable[[], Done], task: Task, history: _CellHistory) -> Done:
        worker.submit(call, self._state)
        while True:
            try:
                done: Done = worker.get_result(POLL_SECONDS)
                return done
            except queue.Empty:
                pass
            finally:
                activity = worker.read_activity()
                history.max_seconds = np.maximum(history.max_seconds, activity["max_seconds"])
            seconds = _get_elapsed_seconds(activity)
            timeout = task.experiment.timeout or history.get_timeout(activity["phase"])
            if seconds > timeout:
                raise _CallTimeoutError(f"timed out after {timeout:.3g} s; the key `timeout` sets this limit")
            if seconds > SLOW_CALL_SECONDS and not history.was_reported_slow:
                history.was_reported_slow = True
                log.warning("Still waiting for %s; it times out after %.0f s.", _format_call(task, activity), timeout)


def _get_elapsed_seconds(activity: Any) -> float:
    return time.monotonic() - float(activity["started_at"]) if activity["started_at"] else 0.0


def _abort_replicate(task: Task, activity: Any, error: Exception, history: _CellHistory) -> Task:
    cause = f"crashed its process with {error}" if isinstance(error, WorkerDiedError) else str(error)
    log.warning("%s %s.", _format_call(task, activity).replace("the", "The", 1), cause)
    history.abort_count += 1
    history.last_abort_phase = int(activity["phase"])
    history.last_abort = f"the {Phase(activity['phase']).name} {cause}"
    return task._replace(aborted={**task.aborted, int(activity["replicate"]): history.last_abort})


def _abort_remaining(task: Task, history: _CellHistory) -> Task:
    error = f"not attempted, after {MAX_ABORTS_WITHOUT_SUCCESS} replicates in which {history.last_abort}"
    remaining = dict.fromkeys([AUXILIARY_REPLICATE, *range(task.start, task.stop)], error)
    return task._replace(aborted=remaining | dict(task.aborted))


def _format_cell(task: Task) -> str:
    case = f" in {task.case_label}" if task.case_label else ""
    return f"{task.experiment.name}{case} at n = {task.n:,}"


def _format_call(task: Task, activity: Any) -> str:
    replicate = int(activity["replicate"])
    sample = "a rare sample" if replicate == AUXILIARY_REPLICATE else f"replicate {replicate}"
    return f"the {Phase(activity['phase']).name} for {sample} of {_format_cell(task)}"
