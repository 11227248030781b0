"""What the measures cost, in CPU time of this process, which other work on a shared machine disturbs least."""

import tempfile
import time

import numpy as np

import baselines
import excessrisk as er

ROUNDS = 5  # the two sides take turns, and a figure is the median over the rounds
REPLICATES = 10_000
LOOP_REPLICATES = 50
DIM = 10
CLINICAL = ["auc", "brier", "calibration_slope", "calibration_intercept"]
RATES = ["error", "sensitivity", "specificity", "ppv", "npv", "net_benefit"]
EXACT = [*RATES, *CLINICAL, "log_loss", "mape", "coefficient_error"]


def microseconds_of_run(estimator, n, asked):
    """For each replicate of a whole run, storage and summary included."""
    study = {
        "population": {"dim": DIM, "separation": 2},
        "estimators": estimator,
        "sample_sizes": n,
        "replicates": REPLICATES,
        "measures": asked,
    }
    with tempfile.TemporaryDirectory() as out:
        start = time.process_time()
        er.run(study, out, jobs=1, report=False, progress=False)
        return (time.process_time() - start) / REPLICATES * 1e6


def microseconds_of_loop(n):
    start = time.process_time()
    for _ in range(LOOP_REPLICATES):
        baselines.sklearn_measures(n, DIM)
    return (time.process_time() - start) / LOOP_REPLICATES * 1e6


def added_by_exact_measures(estimator, n):
    turns = [[microseconds_of_run(estimator, n, asked) for asked in (EXACT, [])] for _ in range(ROUNDS)]
    ours, bare = np.array(turns).T
    return _row(f"{estimator}, all exact measures against none", n, ours, bare) | {"added µs": np.median(ours - bare)}


def against_test_rows(n):
    turns = [[microseconds_of_run("logistic", n, CLINICAL), microseconds_of_loop(n)] for _ in range(ROUNDS)]
    ours, loop = np.array(turns).T
    return _row("logistic, against a scikit-learn loop", n, ours, loop) | {"faster": np.median(loop / ours)}


def _row(what, n, ours, other):
    return {"what": what, "n": n, "ours µs": np.median(ours), "other µs": np.median(other)}


def measures():
    for estimator in "lda", "logistic":
        for n in 100, 1000:
            yield added_by_exact_measures(estimator, n)
    for n in 100, 300, 1000:
        yield against_test_rows(n)
