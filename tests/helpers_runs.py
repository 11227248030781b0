"""Starting runs, waiting for them, and comparing what they stored."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd

import excessrisk as er
from helpers import COMMAND

KEYS = ["case", "estimator", "n", "replicate"]


def replicates(folder="results/study"):
    return er.load(folder).replicates().sort_values(KEYS, ignore_index=True)


def assert_same(first, second):
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def blocks(folder="results/study"):
    paths = [Path(root, name) for root, _, names in os.walk(folder) for name in names if name.endswith(".parquet")]
    return {path: path.stat().st_mtime_ns for path in paths}


def wait_for(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a test run in the background ignores it


def started(*arguments):
    return subprocess.Popen(
        [*COMMAND, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    )


SLOW_RULE = """
import os, pathlib, time
def fit(x, y, *, weight, rng):
    pathlib.Path(f"worker-{os.getpid()}").touch()
    pathlib.Path(f"parent-{os.getppid()}").touch()
    time.sleep(0.002)
    return 0.0, x[y == 1].mean(axis=0) + rng.normal(size=2)
"""
