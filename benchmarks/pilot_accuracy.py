"""How well plans from synthetic pilots hold on the distributions that generated them. It takes about five minutes."""

from contextlib import closing

import numpy as np
import pandas as pd
from scipy import special
from sklearn.metrics import roc_auc_score

from excessrisk_analysis.planning.curve import Workshop
from excessrisk_analysis.planning.plans import Plan
from excessrisk_analysis.planning.quantity import with_only_the_target
from excessrisk_analysis.planning.target import Target
from excessrisk_analysis.progress import Progress
from excessrisk_sim.errors import InputError
from excessrisk_sim.run import workers
from excessrisk_sim.run.cases import experiments_of
from excessrisk_sim.study.loading import load

PILOT_COUNT = 100
PILOT_ROWS = 600
TEST_ROWS = 10_000
REPLICATES = 500  # at each of SIZES, for the true assurance
SIZES = np.geomspace(250, 4000, 7).astype(int)
NEWTON_STEPS = 12
TARGET = Target("calibration_slope", at_least=0.85, at_most=1.15, assurance=0.8)


def draw_clinical(rng, n):
    x = np.column_stack([rng.normal(62, 11, n), rng.lognormal(size=n), rng.random((n, 4)) < [0.5, 0.3, 0.15, 0.1]])
    return x, x @ [0.04, 0.25, 0.3, 0.6, 0.7, 0.8] - 5.3


def draw_strong(rng, n):
    severity = rng.gamma(0.8, size=(n, 1))
    x = np.minimum(1 + rng.poisson(2.2 * severity, (n, 6)), 10)
    return x, 0.4 * x.sum(axis=1) - 7.5


def draw_gaussian(rng, n):
    x = rng.normal(size=(n, 10))
    return x, x @ np.linspace(0.1, 0.55, 10) - 1


def fit_logistic(x, y):
    design = np.column_stack([np.ones(len(x)), x])
    coefficients = np.zeros(design.shape[1])
    for _ in range(NEWTON_STEPS):
        p = special.expit(design @ coefficients)
        step = np.linalg.lstsq(design.T * (p * (1 - p)) @ design, design.T @ (y - p))[0]
        coefficients += step
        if np.abs(step).max() < 1e-4:
            break
    return coefficients


def simulate_assurance(draw, rng, n):
    slopes = np.empty(REPLICATES)
    for index in range(REPLICATES):
        x, log_odds = draw(rng, n + TEST_ROWS)
        probabilities = special.expit(log_odds)
        coefficients = fit_logistic(x[:n], rng.random(n) < probabilities[:n])
        slopes[index] = fit_logistic(x[n:] @ coefficients[1:], probabilities[n:])[1]
    return np.mean(TARGET.distance(slopes) <= 0)


def plan_from_pilot(draw, rng, workshop):
    """Return the model's best AUC and the planned n, to within a few percent."""
    x, log_odds = draw(rng, PILOT_ROWS)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=rng.random(PILOT_ROWS) < special.expit(log_odds))
    study = {"population": {"model": "pilot", "file": frame, "label": "y"}, "estimators": "logistic"}
    settings = with_only_the_target(load(study, needs_sizes=False).cases[0].settings, TARGET)
    plan = Plan.begun(experiments_of(settings)["logistic"], settings, TARGET, workshop)
    return settings.population.best_auc, plan.estimate_size(PILOT_ROWS)


def check_distribution(draw, workshop):
    rng = np.random.default_rng(0)
    log_odds = draw(rng, 50 * TEST_ROWS)[1]
    true_auc = roc_auc_score(rng.random(len(log_odds)) < special.expit(log_odds), log_odds)
    assurances = [simulate_assurance(draw, rng, n) for n in SIZES]
    plans = []
    for _ in range(PILOT_COUNT):
        try:
            plans.append(plan_from_pilot(draw, rng, workshop))
        except InputError as error:
            print(error)
    aucs, sizes = np.transpose(plans)
    return {
        "distribution": draw.__name__.removeprefix("draw_"),
        "refused": PILOT_COUNT - len(plans),
        "true best AUC": true_auc,
        "model's": aucs.mean(),
        "median n": np.median(sizes),
        "assurance reached": np.interp(np.log(sizes), np.log(SIZES), assurances).mean(),
    }


if __name__ == "__main__":
    with workers.executor(1) as execute, workers.one_blas_thread(), closing(Progress("", quiet=True)) as progress:
        for distribution in draw_clinical, draw_strong, draw_gaussian:
            print(check_distribution(distribution, Workshop(execute, progress)), flush=True)
