"""CPU time to the same standard error of a black box's mean risk, against a scikit-learn loop with a test set."""

import tempfile
import time

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import excessrisk as er

TEST_ROWS = 10_000
SEPARATION = 2
# Each with the replicates of our run, and those of the loop, which is only timed.
MODELS = {
    "15-NN": (KNeighborsClassifier(15), 1000, 40),
    "RBF machine": (SVC(), 1000, 20),
    "forest": (RandomForestClassifier(), 150, 15),
}


def labelled_rows(rng, n, dim):
    y = rng.random(n) < 0.5
    x = rng.normal(size=(n, dim))
    x[:, 0] += SEPARATION * (y - 0.5)
    return x, y


def seconds_of_loop(model, n, dim, replicates):
    rng = np.random.default_rng(0)
    start = time.process_time()
    for _ in range(replicates):
        fitted = clone(model).fit(*labelled_rows(rng, n, dim))
        x, y = labelled_rows(rng, TEST_ROWS, dim)
        np.mean(fitted.predict(x) != y)
    return (time.process_time() - start) / replicates


def whole_run(model, n, dim, replicates):
    """Its seconds for each replicate, storage and summary included, and its row of the summary."""
    population = {"dim": dim, "separation": SEPARATION}
    study = {"population": population, "estimators": [model], "sample_sizes": n, "replicates": replicates}
    with tempfile.TemporaryDirectory() as out:
        start = time.process_time()
        [row] = er.run(study, out, jobs=1, report=False, progress=False).cells()
        return (time.process_time() - start) / replicates, row


def black_boxes():
    whole_run(SVC(), 20, 2, 2)  # imports
    for name, (model, replicates, loop_replicates) in MODELS.items():
        for dim in 2, 10:
            for n in 100, 1000:
                ours, row = whole_run(model, n, dim, replicates)
                loop = seconds_of_loop(model, n, dim, loop_replicates)
                # A test set adds binomial variance to that between fits. Ours is from the standard error as reported.
                loop_variance = row.sd_risk**2 + row.mean_risk * (1 - row.mean_risk) / TEST_ROWS
                our_variance = row.mean_risk_se**2 * replicates
                yield {
                    "rule": name,
                    "p": dim,
                    "n": n,
                    "ours ms": ours * 1000,
                    "loop ms": loop * 1000,
                    "noise": row.integration_noise,
                    "sooner": loop * loop_variance / (ours * our_variance),
                }
