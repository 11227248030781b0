"""Logistic regression after SMOTE as the R library IRIC defines it, which is what Carriero et al. ran.

Every event gives the same whole number of synthetic rows, all at one random share of the way to a neighbour.
imbalanced-learn picks the event and the share anew for each synthetic row.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

Floats = NDArray[np.float64]


def fit(x: Floats, y: NDArray[np.int64], *, weight: float, rng: np.random.Generator) -> tuple[float, Floats]:
    events = x[y == 1]
    shortfall = np.sum(y == 0) - len(events)
    synthetic = synthetic_rows(events, round(shortfall / len(events)), rng)
    model = LogisticRegression(alpha=0).fit(np.vstack([x, synthetic]), np.append(y, np.ones(len(synthetic))))
    return model.intercept_[0] + np.log(weight), model.coef_[0]


def synthetic_rows(events: Floats, each: int, rng: np.random.Generator, neighbours: int = 5) -> Floats:
    scaled = events / np.ptp(events, axis=0)
    nearest = np.argsort(cdist(scaled, scaled), axis=1)[:, 1 : neighbours + 1]
    origins = np.repeat(np.arange(len(events)), each)
    targets = nearest[origins, rng.integers(neighbours, size=len(origins))]
    shares = rng.random((len(events), 1))[origins]
    return events[origins] + shares * (events[targets] - events[origins])
