"""Publishes which call of external code is running, so that a supervisor can name a crash or a timeout.

A worker process attaches an array in shared memory. In any other process, tracking has no effect.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import numpy as np

AUXILIARY_REPLICATE = -1  # the index of a fit that is not a replicate, such as one to a rare sample


class Phase(IntEnum):
    draw = 0
    fit = 1
    prediction = 2


ACTIVITY_DTYPE = np.dtype(
    [
        ("started_at", float),  # time.monotonic(), or 0 outside external code
        ("phase", np.int64),
        ("replicate", np.int64),
        ("max_seconds", float, len(Phase)),  # of the completed calls of the current task, by phase
    ]
)

_activity: Any = None
_is_auxiliary = False


def attach_activity(buffer: Any) -> None:
    global _activity
    _activity = np.ndarray((), ACTIVITY_DTYPE, buffer)


def reset_activity() -> None:
    _activity["max_seconds"] = 0


@contextmanager
def track_call(phase: Phase, replicate: int) -> Iterator[None]:
    if _activity is None:
        yield
        return
    _activity["phase"] = phase
    _activity["replicate"] = AUXILIARY_REPLICATE if _is_auxiliary else replicate
    started_at = _activity["started_at"] = time.monotonic()
    try:
        yield
    finally:
        _activity["started_at"] = 0
        _activity["max_seconds"][phase] = max(_activity["max_seconds"][phase], time.monotonic() - started_at)


@contextmanager
def track_as_auxiliary() -> Iterator[None]:
    global _is_auxiliary
    _is_auxiliary = True
    try:
        yield
    finally:
        _is_auxiliary = False
