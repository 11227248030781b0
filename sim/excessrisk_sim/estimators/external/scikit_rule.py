"""A fitted scikit-learn model, as measures see it."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from excessrisk_sim.estimators.external.fit import finite, without_nan
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.populations.coordinates import Coordinates
from excessrisk_sim.rules.base import BlackBox, Decisions

LOG_PROBABILITIES = ("predict_joint_log_proba", "predict_log_proba")  # the first does not saturate
SCORE_METHODS = ("decision_function", *LOG_PROBABILITIES)
SATURATED_PROBABILITY = 1e-6  # below this, a probability that was computed as 1 − p may have few correct digits
PROBABILITY_TOLERANCE = 1e-6  # some libraries compute in single precision


@dataclass
class ModelBox(BlackBox):
    model: Any
    coordinates: Coordinates

    @property
    def has_smooth_score(self) -> bool:
        """Without one, as for nearest neighbours, there is nothing to probe."""
        return any(hasattr(self.model, name) for name in SCORE_METHODS)

    def _call(self, method: str, points: Floats, **options: Any) -> Any:
        return getattr(self.model, method)(self.coordinates.points_to_user(points), **options)

    def _compute_log_probabilities(self, probabilities: Floats, points: Floats) -> Floats:
        """Return the logarithm of `probabilities`, which has a column for each class.

        A probability that is rounded to 0 or 1 has lost its log odds. They are then taken from a score of the model
        whose softmax reproduces the probabilities.
        """
        present = probabilities[:, self._get_present_classes()]
        if present.min(initial=1) < SATURATED_PROBABILITY:
            for scores in self._iterate_class_scores(points):
                with np.errstate(invalid="ignore"):
                    log_probabilities = np.asarray(special.log_softmax(scores, axis=1))
                if np.allclose(np.exp(log_probabilities), probabilities, rtol=0, atol=PROBABILITY_TOLERANCE):
                    return log_probabilities
        with np.errstate(divide="ignore"):
            return np.log(probabilities)

    def _iterate_class_scores(self, points: Floats) -> Iterator[Floats]:
        """Yield each kind of score that the model has, with a column for each class."""
        calls: list[tuple[str, dict[str, Any]]] = [(name, {}) for name in SCORE_METHODS if hasattr(self.model, name)]
        if hasattr(self.model, "get_booster"):  # XGBoost
            calls.append(("predict", {"output_margin": True}))
        for name, options in calls:
            try:
                with np.errstate(divide="ignore"):
                    scores = self._to_class_columns(self._call(name, points, **options), len(points))
            except ValueError:  # such as a score for each pair of classes
                continue
            yield scores

    @abstractmethod
    def _get_present_classes(self) -> Ints:
        """Return the labels that the training sample has."""

    @abstractmethod
    def _to_class_columns(self, result: Any, point_count: int) -> Floats:
        """Convert the result of a score method to shape (points, classes)."""


@dataclass
class FittedModel(ModelBox):
    weight: float | None  # by which its probabilities decide; None if its own `predict` does

    def decisions(self, points: Floats) -> Decisions:
        if self.weight is not None:
            probabilities = self._probabilities(points)
            return np.asarray(self.weight * probabilities[:, 1] > probabilities[:, 0])
        labels = finite(self._call("predict", points), (len(points),), "the result of predict")
        if ((labels != 0) & (labels != 1)).any():
            raise ValueError("predict gives labels other than 0 and 1")
        return np.asarray(labels == 1)

    def scores(self, points: Floats) -> Floats:
        if hasattr(self.model, "decision_function"):
            return without_nan(self._call("decision_function", points), (len(points),), "the decision function")
        for name in LOG_PROBABILITIES:
            if hasattr(self.model, name):
                with np.errstate(divide="ignore"):
                    logs = without_nan(self._call(name, points), (len(points), 2), f"the result of {name}")
                return np.asarray(logs[:, 1] - logs[:, 0])
        log_odds = self.log_odds(points)
        return self.decisions(points).astype(float) if log_odds is None else log_odds

    def log_odds(self, points: Floats) -> Floats | None:
        if not hasattr(self.model, "predict_proba"):
            return None
        log_probabilities = self._compute_log_probabilities(self._probabilities(points), points)
        return np.asarray(log_probabilities[:, 1] - log_probabilities[:, 0])

    def _get_present_classes(self) -> Ints:
        return np.arange(2)

    def _to_class_columns(self, result: Any, point_count: int) -> Floats:
        if np.size(result) == point_count:
            return np.column_stack([np.zeros(point_count), np.ravel(result)])
        return without_nan(result, (point_count, 2), "the scores")

    def _probabilities(self, points: Floats) -> Floats:
        return finite(self._call("predict_proba", points), (len(points), 2), "the result of predict_proba")
