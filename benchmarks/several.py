"""Three or more classes, at n = 100p, against a scikit-learn loop that predicts 10,000 fresh rows for each fit."""

import functools
import warnings

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from timing import ROUNDS, SECONDS, replicates_for_a_turn, timed, whole_run

TEST_ROWS = 10_000
TOLERANCE = 1e-8  # on the mean gradient, which is about that of our fit
rng = np.random.Generator(np.random.SFC64(0))
MODELS = {
    "lda": [LinearDiscriminantAnalysis(solver="lsqr")],
    "qda": [QuadraticDiscriminantAnalysis()],
    "naive_bayes": [GaussianNB()],
    "logistic": [
        LogisticRegression(alpha=0, tol=TOLERANCE, solver=solver, max_iter=1000)
        for solver in ("lbfgs", "newton-cholesky")
    ],
}


def means_of(classes, p):
    """Neighbours lie 2.5 apart: at the corners of a simplex, or on a circle if there is no room for one."""
    if classes <= p:
        return 2.5 / 2**0.5 * np.eye(classes, p)
    angles = 2 * np.pi * np.arange(classes) / classes
    return 1.25 / np.sin(np.pi / classes) * np.column_stack([np.cos(angles), np.sin(angles)]) @ np.eye(2, p)


def loop(model, means, n):
    y = rng.integers(len(means), size=n + TEST_ROWS)
    x = means[y] + rng.standard_normal((len(y), means.shape[1]))
    with warnings.catch_warnings(action="ignore"):
        return [np.mean(model.fit(x[:n], y[:n]).predict(x[n:]) != y[n:])]


def several():
    for classes, p in (3, 2), (3, 10), (5, 10), (10, 40):
        means = means_of(classes, p)
        n = 100 * p
        for method, models in MODELS.items():
            population = {"classes": [{"mean": mean} for mean in means]}
            study = {"population": population, "sample_sizes": n, "estimators": method}
            rival = min(
                (functools.partial(loop, model, means, n) for model in models), key=lambda f: timed(f, SECONDS / 2)
            )
            # The theory is worked out once for a case, so it is timed apart from the replicates.
            once = min(8 * whole_run(study, 8)[0] for _ in range(2))
            replicates = replicates_for_a_turn(study, besides=once)
            turns = [(whole_run(study, replicates)[0], timed(rival, SECONDS)) for _ in range(ROUNDS)]
            ours, theirs = np.min(turns, axis=0)
            ours -= once / replicates
            row = {"method": method, "K": classes, "p": p, "once, s": once}
            yield row | {"ours µs": ours * 1e6, "scikit-learn µs": theirs * 1e6, "faster": theirs / ours}
