"""`make bench`: whole runs, storage and summary included, beside the baselines on one core.

Name sections to run only those, as in `make bench ARGS="lda logistic"`.
"""

import functools
import sys
import time

from tabulate import tabulate
from threadpoolctl import threadpool_limits

import baselines as peers
import black_boxes
import excessrisk as er
import measures
import overheads
import pilot
import planning
import several
import sweep
from timing import ROUNDS, SECONDS, replicates_for_a_turn, timed, whole_run

FEWEST_FOR_VARIANCE = 1000


def population(p, family):
    if family == "unequal":
        return {"class0": {"mean": [-1] + [0] * (p - 1)}, "class1": {"mean": [1] + [0] * (p - 1), "cov": 2}}
    if family == "logistic":
        return {"model": "logistic", "dim": p, "intercept": peers.INTERCEPT, "coefficients": peers.SLOPE / p**0.5}
    if family == "mixture":
        components = [{"mean": [1] + [0] * (p - 2) + [side * peers.SPLIT]} for side in (-1, 1)]
        return {"class0": {"mean": [-1] + [0] * (p - 1)}, "class1": {"components": components}}
    return {"dim": p, "separation": 2, "df": peers.DF if family == "t" else None}


def compare(estimator, n, p, rivals, family="gaussian", floor=None, **options):
    study = {"population": population(p, family), "sample_sizes": n, "estimators": {"method": estimator, **options}}
    given = options | ({"family": family} if family in ("t", "mixture", "logistic") else {})
    rivals = {rival.__name__: functools.partial(rival, n, p, **given) for rival in rivals}
    theirs = {name: timed(rival, SECONDS / 2) for name, rival in rivals.items()}
    fastest, replicates = min(theirs, key=theirs.get), replicates_for_a_turn(study)
    turns = [(*whole_run(study, replicates), timed(rivals[fastest], SECONDS)) for _ in range(ROUNDS)]
    seconds, cells, rival_seconds = zip(*turns, strict=True)
    theirs[fastest] = min(rival_seconds)
    speed = min(theirs.values()) / min(seconds)
    label = " ".join([estimator, *(f"{key}={value}" for key, value in options.items()), family])
    row = {"cell": label, "n": n, "p": p, "ours µs": min(seconds) * 1e6}
    row |= {name: time * 1e6 for name, time in theirs.items()}
    if floor:
        row["normals"] = timed(functools.partial(floor, n, p), SECONDS / 4) * 1e6
    print(f"  {label}, n = {n}, p = {p}: {speed:.2f}×", file=sys.stderr, flush=True)
    # The same standard error takes the baseline `variance_reduction` times as many replicates.
    cell = cells[0] if replicates >= FEWEST_FOR_VARIANCE else whole_run(study, FEWEST_FOR_VARIANCE)[1]
    return row | {"faster": speed, "sooner": speed * cell["variance_reduction"]}


LOGISTIC = [peers.numpy_logistic, peers.sklearn_lbfgs, peers.sklearn_newton]


def logistic():
    cells = [
        (100, 1),
        (100, 2),
        (1000, 2),
        (100_000, 2),
        (200, 10),
        (1000, 10),
        (10_000, 10),
        (1000, 20),
        (100_000, 20),
    ]
    for n, p in [*cells, (2000, 50), (1000, 100), (10_000, 100)]:
        yield compare("logistic", n, p, LOGISTIC, floor=peers.normals_only)


def logistic_model():
    for n, p in (100, 1), (100, 2), (1000, 2), (100_000, 2), (200, 10), (1000, 10), (10_000, 10), (1000, 20):
        yield compare("logistic", n, p, LOGISTIC[:1], "logistic")


def training():
    """LDA with a tenth of its labels wrong, and the predictions that are slowest at p = 50."""
    noisy = {"training": {"label_noise": 0.1}}
    for n in 100, 10_000, 10**8:
        study = noisy | {"population": population(10, "gaussian"), "sample_sizes": n, "estimators": "lda"}
        seconds, _ = whole_run(study, replicates_for_a_turn(study))
        yield {"what": f"a replicate of lda at n = {n:,} and p = 10, µs", "time": seconds * 1e6}
    for family, estimator in ("logistic", "lda"), ("logistic", "logistic"), ("unequal", "qda"), ("mixture", "logistic"):
        study = noisy | {"population": population(50, family), "estimators": estimator}
        er.predict(study)  # compiles
        start = time.perf_counter()
        er.predict(study)
        yield {"what": f"a prediction for {estimator} at p = 50, {family}, s", "time": time.perf_counter() - start}


def lda():
    cells = [
        (100, 1),
        (100, 2),
        (100_000, 2),
        (100, 10),
        (10_000, 10),
        (200, 50),
        (10_000, 50),
        (1000, 100),
        (100_000, 100),
    ]
    for n, p in cells:
        rivals = [peers.wishart_lda, peers.numpy_lda, peers.sklearn_lda]
        yield compare("lda", n, p, rivals, floor=peers.wishart_normals_only)


def degenerate():
    yield compare("logistic", 30, 10, LOGISTIC[1:])
    yield compare("lda", 20, 50, [peers.sklearn_lda])


def qda():
    for p in 2, 10, 100:
        yield compare("qda", 1000, p, [peers.sklearn_gx2_qda], "unequal")


def beyond():
    for family in "t", "mixture":
        for n, p in (200, 2), (1000, 10):
            yield compare("lda", n, p, [peers.numpy_lda, peers.sklearn_lda], family)
            yield compare("logistic", n, p, LOGISTIC, family)
    yield compare("qda", 1000, 2, [peers.sklearn_gx2_qda], "t")
    for n, p in (200, 2), (1000, 10):
        yield compare("logistic", n, p, LOGISTIC, ridge=1.0)
        yield compare("logistic", n, p, LOGISTIC[:1], firth=True)
        yield compare("lda", n, p, [peers.wishart_lda, peers.numpy_lda], shrinkage=0.3)
    yield compare("qda", 1000, 10, [peers.sklearn_gx2_qda], "unequal", shrinkage=0.3)


def main(wanted):
    for section in (
        logistic,
        logistic_model,
        training,
        lda,
        degenerate,
        qda,
        beyond,
        measures.measures,
        black_boxes.black_boxes,
        several.several,
        planning.planning,
        pilot.time_pilot,
        sweep.sweep,
        sweep.sweep_of_measures,
        overheads.overheads,
    ):
        if not wanted or section.__name__ in wanted:
            with threadpool_limits(1):
                rows = list(section())
            rounded = [
                {
                    key: f"{float(f'{value:.3g}'):,g}" if isinstance(value, float) else value
                    for key, value in row.items()
                }
                for row in rows
            ]
            print(f"\n### {section.__name__}\n\n{tabulate(rounded, 'keys', 'pipe', disable_numparse=True)}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
