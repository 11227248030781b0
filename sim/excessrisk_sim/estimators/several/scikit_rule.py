"""A fitted scikit-learn model of three or more classes, as measures see it. Every column is that of a label."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from excessrisk_sim.estimators.external.fit import finite
from excessrisk_sim.estimators.external.scikit_rule import SCORE_METHODS, ModelBox
from excessrisk_sim.estimators.several.external import require_scores
from excessrisk_sim.estimators.several.numbering import Numbering
from excessrisk_sim.numerics.compiled import Floats, Ints


@dataclass
class SeveralFittedModel(ModelBox):
    weights: Floats | None  # by which its probabilities decide; None if its own `predict` does
    numbering: Numbering

    def decisions(self, points: Floats) -> Ints:
        if self.weights is not None:
            return self._highest(self.weights * self._probabilities(points))
        labels = self._predicted(points)
        is_absent = ~self.numbering.is_present[labels]
        if is_absent.any():  # only a model that is told of the classes apart from its sample knows of that one
            labels[is_absent] = self._highest(self.scores(points[is_absent]))
        return labels

    def scores(self, points: Floats) -> Floats:
        for name in SCORE_METHODS:
            if hasattr(self.model, name):
                with np.errstate(divide="ignore"):
                    scores = self._columns(name, points, absent=-np.inf)
                require_scores(scores, f"the result of {name}")
                return scores
        logs = self.log_odds(points)
        return np.eye(len(self.numbering.is_present))[self._predicted(points)] if logs is None else logs

    def log_odds(self, points: Floats) -> Floats | None:
        if not hasattr(self.model, "predict_proba"):
            return None
        return self._compute_log_probabilities(self._probabilities(points), points)

    def _get_present_classes(self) -> Ints:
        return self.numbering.present

    def _to_class_columns(self, result: Any, point_count: int) -> Floats:
        return self.numbering.columns_by_label(result, point_count, "the scores", absent=-np.inf)

    def _highest(self, values: Floats) -> Ints:
        present = self.numbering.present
        return np.asarray(present[values[:, present].argmax(axis=1)])

    def _predicted(self, points: Floats) -> Ints:
        numbers = finite(self._call("predict", points), (len(points),), "the result of predict")
        count = len(self.numbering.labels)
        if not np.isin(numbers, np.arange(count)).all():
            raise ValueError(f"predict gives labels other than 0 to {count - 1}")
        return np.asarray(self.numbering.labels[numbers.astype(int)])

    def _probabilities(self, points: Floats) -> Floats:
        probabilities = self._columns("predict_proba", points, absent=0.0)
        return finite(probabilities, probabilities.shape, "the result of predict_proba")

    def _columns(self, method: str, points: Floats, absent: float) -> Floats:
        result = self._call(method, points)
        return self.numbering.columns_by_label(result, len(points), f"the result of {method}", absent)
