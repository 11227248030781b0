"""Moves a linear model's boundary to where its own probabilities balance the costs: w·p₁ = p₀."""

import math
from typing import Any

import numpy as np

from excessrisk_sim.estimators.external.fit import Formula
from excessrisk_sim.numerics.compiled import Floats

# Distances from the centre of the sample, in its standard deviations. No population has mass to speak of beyond them.
_OUTWARDS = 2.0 ** np.arange(-2, 31)
_DISTANCES = np.concatenate([-_OUTWARDS[::-1], _OUTWARDS])
# Each round narrows the bracket 128-fold. A call of predict_proba costs more than its points do.
_ROUNDS = 4
_POINTS = 129


def by_probability(model: Any, score: Formula, x: Floats, weight: float) -> Formula:
    """The score that is positive where w·p₁ > p₀, from the model's own linear score and its training rows."""
    threshold = _known_threshold(model, weight)
    if threshold is None:
        return _search(model, score, x, weight)
    return Formula(score.intercept - threshold, score.linear)


def scores_log_odds(model: Any) -> bool:
    """Whether scikit-learn documents the model's linear score as its log odds."""
    name = type(model).__name__
    is_logistic = name.startswith("LogisticRegression")
    return is_logistic or name == "LinearDiscriminantAnalysis" or (name == "SGDClassifier" and model.loss == "log_loss")


def _known_threshold(model: Any, weight: float) -> float | None:
    """For the documented links, which saves a search that takes about as long as a small fit."""
    if scores_log_odds(model):
        return -math.log(weight)
    if getattr(model, "loss", None) == "modified_huber":  # p₁ = (1 + score)/2, between 0 and 1
        return (1 - weight) / (1 + weight)
    return None


def _search(model: Any, score: Formula, x: Floats, weight: float) -> Formula:
    """Along a line across the boundary. The probability may fall with the score, as Platt's can in a small sample."""
    centre = x.mean(axis=0)
    scaled = score.linear * x.var(axis=0)
    spread = math.sqrt(scaled @ score.linear)
    step = scaled / spread if spread > 0 else np.zeros_like(centre)

    def predicts_one(distances: Floats) -> Any:
        probabilities = model.predict_proba(centre + np.outer(distances, step))
        if np.isnan(probabilities).any():
            raise ValueError("predict_proba gives NaN")
        return weight * probabilities[:, 1] > probabilities[:, 0]

    distances = _DISTANCES
    ones = predicts_one(distances)
    if ones[0] == ones[-1]:  # the probabilities never reach the threshold, so the rule is a constant
        return Formula(1.0 if ones[0] else -1.0, np.zeros_like(centre))
    rises = bool(ones[-1])
    for _ in range(_ROUNDS):
        beyond = int(np.argmax(ones == rises))
        distances = np.linspace(distances[beyond - 1], distances[beyond], _POINTS)
        ones = np.concatenate([[not rises], predicts_one(distances[1:-1]), [rises]])
    crossing = centre + distances[np.argmax(ones == rises)] * step
    linear = score.linear if rises else -score.linear
    return Formula(-float(linear @ crossing), linear)
