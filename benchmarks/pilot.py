"""A pilot of 1,000 rows and 15 parameters: a replicate against a scikit-learn loop, and a whole plan."""

import time

import numpy as np
import pandas as pd
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import excessrisk as er
from excessrisk_sim.run.cases import experiments_of
from excessrisk_sim.study.loading import load

ROW_COUNT = 1000
SAMPLE_SIZE = 1000
REPLICATES = 2000
PEER_REPLICATES = 100


def create_study():
    rng = np.random.default_rng(0)
    continuous = np.hstack([rng.normal(size=(ROW_COUNT, 5)), rng.lognormal(sigma=0.6, size=(ROW_COUNT, 3))])
    x = np.hstack([continuous, rng.random((ROW_COUNT, 7)) < 0.3])
    y = rng.random(ROW_COUNT) < special.expit(0.35 * x.sum(axis=1) - 3.6)
    pilot = {"model": "pilot", "file": pd.DataFrame(x).add_prefix("x").assign(y=y), "label": "y"}
    return {"population": pilot, "estimators": "logistic", "sample_sizes": SAMPLE_SIZE}


def time_peer(points):
    """Return the seconds per replicate of a loop that computes the same weighted sums."""
    rng = np.random.default_rng(1)
    probabilities = special.expit(points.log_odds)
    labels = np.repeat([0, 1], ROW_COUNT)
    weights = ROW_COUNT * points.weights.ravel()
    model = LogisticRegression(alpha=0, solver="newton-cholesky")
    start = time.perf_counter()
    for _ in range(PEER_REPLICATES):
        rows = rng.integers(ROW_COUNT, size=SAMPLE_SIZE)
        model.fit(points.x[rows], rng.random(SAMPLE_SIZE) < probabilities[rows])
        scores = np.tile(model.decision_function(points.x), 2)
        weights @ ((scores > 0) != labels)
        roc_auc_score(labels, scores, sample_weight=weights)
        model.fit(scores[:, None], labels, sample_weight=weights)
    return (time.perf_counter() - start) / PEER_REPLICATES


def time_pilot():
    study = create_study()
    [case] = load(study | {"measures": ["auc", "calibration_slope"]}).cases
    experiment = experiments_of(case.settings)["logistic"]
    with threadpool_limits(1):
        experiment.simulate(SAMPLE_SIZE, 0, 10)  # compiles
        start = time.perf_counter()
        experiment.simulate(SAMPLE_SIZE, 0, REPLICATES)
        seconds = (time.perf_counter() - start) / REPLICATES
        peer_seconds = time_peer(experiment.problem.population.all_points)
    start = time.perf_counter()
    table = er.plan(study, measure="calibration_slope", at_least=0.85, at_most=1.15, assurance=0.8, progress=False)
    yield {
        "replicate, ms": 1000 * seconds,
        "scikit-learn loop, ms": 1000 * peer_seconds,
        "ratio": peer_seconds / seconds,
        "n": table.n_simulated[0],
        "plan with its range, s": time.perf_counter() - start,
    }
