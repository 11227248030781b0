"""A reusable Python process that runs pickled calls, and that can be killed whatever code it is running."""

import atexit
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path
from typing import IO, Any, NamedTuple

import cloudpickle
import numpy as np

from excessrisk_sim.user_code import activity
from excessrisk_sim.user_code.bundle import unload_user_modules

MAX_IDLE_SECONDS = 300  # after which an unused process is closed, to free its memory

_WORKER_PROGRAM = "import sys; sys.path[:] = sys.argv[2:]; from {} import serve; serve(sys.argv[1])"
# A thread of the worker could not do this while external code holds the GIL. Its input ends when the parent dies.
_WATCHDOG_PROGRAM = """
import contextlib, os, sys
sys.stdin.read()
with contextlib.suppress(OSError):
    getattr(os, "killpg", os.kill)(int(sys.argv[1]), 9)
"""


class WorkerDiedError(Exception):
    def __init__(self, return_code: int) -> None:
        self.return_code = return_code
        is_signal = -return_code in signal.valid_signals()
        super().__init__(f"signal {signal.Signals(-return_code).name}" if is_signal else f"exit status {return_code}")


class CallerState(NamedTuple):
    """What a call would see in the caller's process. A worker adopts it at the start of each run."""

    run_id: str
    working_directory: Path
    environment: dict[str, str]
    search_path: list[str]
    warning_filters: list[Any]

    @classmethod
    def capture(cls, run_id: str) -> CallerState:
        filters = [entry for entry in warnings.filters if entry[2].__module__ == "builtins"]
        return cls(run_id, Path.cwd(), dict(os.environ), list(sys.path), filters)

    def adopt(self) -> None:
        unload_user_modules()  # they may have been edited since the last run
        os.chdir(self.working_directory)
        os.environ.clear()
        os.environ.update(self.environment)
        sys.path[:] = self.search_path
        warnings.resetwarnings()
        warnings.filters.extend(self.warning_filters)  # type: ignore[attr-defined]


class WorkerProcess:
    def __init__(self) -> None:
        self._memory = SharedMemory(create=True, size=activity.ACTIVITY_DTYPE.itemsize, track=False)
        self._responses: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._run_id = ""
        self._close_lock = threading.Lock()
        # In a session of its own, it does not receive the terminal's Ctrl-C, and its children die with it.
        self._process = subprocess.Popen(
            [sys.executable, "-c", _WORKER_PROGRAM.format(__name__), self._memory.name, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WATCHDOG_PROGRAM, str(self._process.pid)],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        threading.Thread(target=self._read_responses, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def read_activity(self) -> Any:
        """Return a copy of the record in `user_code/activity.py`. It outlasts the process."""
        return np.frombuffer(bytes(self._memory.buf), activity.ACTIVITY_DTYPE, 1)[0]  # type: ignore[arg-type]

    def submit(self, function: Callable[[], Any], state: CallerState) -> None:
        request = (None if state.run_id == self._run_id else state, cloudpickle.dumps(function))
        self._run_id = state.run_id
        assert self._process.stdin is not None
        with suppress(OSError, ValueError):  # `get_result` reports that the process is gone
            _send(request, self._process.stdin)

    def get_result(self, timeout: float) -> Any:
        """Return or raise what the call did. Raises `queue.Empty` if it is still running, or `WorkerDiedError`."""
        response = self._responses.get(timeout=timeout)
        if response is None:
            raise WorkerDiedError(self._process.wait())
        result, error = pickle.loads(response)
        if error is not None:
            raise error
        return result

    def close(self) -> None:
        with self._close_lock:
            self._watchdog.communicate()  # closing its input makes it kill the worker
            self._process.wait()
            with suppress(OSError):
                self._process.stdin.close()  # type: ignore[union-attr]

    def _read_responses(self) -> None:
        assert self._process.stdout is not None
        with self._process.stdout as stream, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._responses.put(pickle.load(stream))
        with suppress(FileNotFoundError):
            self._memory.unlink()
        self._responses.put(None)


class _IdleWorkers:
    """Keeps processes between runs, since one takes seconds to import its libraries."""

    def __init__(self) -> None:
        self._reset()
        atexit.register(self.close_all)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._workers: list[WorkerProcess] = []
        self._timer: threading.Timer | None = None
        self._lock = threading.Lock()

    def acquire(self) -> WorkerProcess:
        with self._lock:
            while self._workers:
                worker = self._workers.pop()
                if worker.is_alive:
                    return worker
                worker.close()
        return WorkerProcess()

    def release(self, workers: list[WorkerProcess]) -> None:
        with self._lock:
            self._workers += workers
            if self._timer:
                self._timer.cancel()
            self._timer = threading.Timer(MAX_IDLE_SECONDS, self.close_all)
            self._timer.daemon = True
            self._timer.start()

    def close_all(self) -> None:
        with self._lock:
            while self._workers:
                self._workers.pop().close()


IDLE_WORKERS = _IdleWorkers()


def _send(message: Any, stream: IO[bytes]) -> None:
    pickle.dump(message, stream)
    stream.flush()


def serve(memory_name: str) -> None:
    """Answer requests on standard input until it ends. This is the worker's main function."""
    requests = os.fdopen(os.dup(0), "rb")
    responses = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what external code prints must not reach the responses
    memory = SharedMemory(memory_name, track=False)
    memory.unlink()  # both processes have mapped it, and neither may live to remove it
    activity.attach_activity(memory.buf)
    with suppress(EOFError, BrokenPipeError):
        while True:
            _send(_run_request(*pickle.load(requests)), responses)


def _run_request(state: CallerState | None, pickled_function: bytes) -> bytes:
    try:
        if state:
            state.adopt()
        activity.reset_activity()
        return pickle.dumps((pickle.loads(pickled_function)(), None))
    except BaseException as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        return bytes(cloudpickle.dumps((None, error)))
