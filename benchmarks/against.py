"""`python benchmarks/against.py OTHER`: the CPU time of studies without measures, over that in another checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from tabulate import tabulate

ROUNDS = 5  # the checkouts take turns, and each keeps its best time
STUDY = {"population": {"dim": 2, "separation": 2}, "estimators": "lda", "sample_sizes": 100}
STUDIES = {
    "lda, p = 2": STUDY | {"replicates": 10**6},
    "lda, a long cell": STUDY | {"replicates": 4 * 10**6},
    "logistic, p = 2": STUDY | {"estimators": "logistic", "replicates": 10**5},
    "200 small cells": STUDY
    | {"estimators": ["lda", "logistic"], "sample_sizes": [*range(50, 150)], "replicates": 100},
}
TIMER = """
import json, sys, tempfile, time
import excessrisk as er

def seconds(study):
    with tempfile.TemporaryDirectory() as out:
        start = time.process_time()
        folder = er.run(study, out, jobs=1, report=False, progress=False).folder
        finished = time.process_time()
        er.load(folder)
        return finished - start, time.process_time() - finished

print(json.dumps([[seconds(study) for _ in range(3)] for study in json.loads(sys.argv[1])]))
"""


def best_seconds(checkout):
    """For each study, of a whole run and of its summary alone."""
    packages = os.pathsep.join(str(checkout / name) for name in ("app", "sim", "analysis"))
    line = [sys.executable, "-c", TIMER, json.dumps(list(STUDIES.values()))]
    return np.min(json.loads(subprocess.check_output(line, env=os.environ | {"PYTHONPATH": packages})), axis=1)


def main(other):
    checkouts = [Path(__file__).parent.parent.resolve(), Path(other).resolve()]
    here, there = np.min([[best_seconds(checkout) for checkout in checkouts] for _ in range(ROUNDS)], axis=0)
    print(tabulate(here / there, ["study", "run", "summary"], "pipe", floatfmt=".2f", showindex=list(STUDIES)))


if __name__ == "__main__":
    main(sys.argv[1])
