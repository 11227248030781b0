"""One fit of an estimator that is not ours, and a batch of them."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.base import BlackBox
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.rules.status import Status


class Formula(NamedTuple):
    """One score c + b'x + x'Ax, in the user's coordinates. With more classes, each part has one for each class."""

    intercept: float | Floats
    linear: Floats
    quadratic: Floats | None = None

    @classmethod
    def of(cls, score: Scores) -> Formula:
        return cls(float(score.intercept[0]), score.linear[0], None if score.quadratic is None else score.quadratic[0])

    def as_scores(self) -> Scores:
        return Scores.of(*self)

    def plus(self, constant: float | Floats) -> Formula:
        return self._replace(intercept=self.intercept + constant)


class Fit(NamedTuple):
    rule: Formula | None  # None for a black box that has none
    status: Status = Status.ok
    own_score: Formula | None = None  # where the model's own score is not the rule's less log w
    black_box: BlackBox | None = None
    numbers: dict[str, float] = {}  # noqa: RUF012  (never changed) the fit's own, to be kept as measures


def stacked(scores: dict[int, Formula], count: int, per_rule: int, dim: int) -> Scores:
    """A batch that has these rules' scores in their places, and 0 elsewhere."""
    intercepts = np.zeros((count, per_rule))
    linear = np.zeros((count, per_rule, dim))
    is_curved = any(score.quadratic is not None for score in scores.values())
    quadratic = np.zeros((count, per_rule, dim, dim)) if is_curved else None
    for index, score in scores.items():
        intercepts[index] = score.intercept
        linear[index] = score.linear
        if quadratic is not None and score.quadratic is not None:
            quadratic[index] = score.quadratic
    return Scores.of(intercepts.ravel(), linear.reshape(-1, dim), quadratic)


def finite(value: Any, shape: tuple[int, ...], name: str) -> Floats:
    array = with_shape(value, shape, name)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds NaN or infinity")
    return array


def with_shape(value: Any, shape: tuple[int, ...], name: str) -> Floats:
    array = np.asarray(value).astype(float, casting="same_kind")
    if array.squeeze().shape != tuple(length for length in shape if length > 1):
        raise ValueError(f"{name} has shape {array.shape}, not {shape or 'that of a number'}")
    return array.reshape(shape)


def without_nan(value: Any, shape: tuple[int, ...], name: str) -> Floats:
    array = with_shape(value, shape, name)
    if np.isnan(array).any():
        raise ValueError(f"{name} holds NaN")
    return array


def own_number(value: Any, name: str) -> float:
    """None is a number that this fit does not have."""
    if value is None:
        return math.nan
    if isinstance(value, Real):
        return float(value)
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise TypeError(f"'{name}' must be one number, but has the type {type(value).__name__}")
    return float(array.item())
