"""Rules with coefficients: batches of linear and quadratic scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from excessrisk_sim.numerics import linalg
from excessrisk_sim.numerics.compiled import Floats


@dataclass(frozen=True)
class Scores:
    """Scores c + b'x + x'Ax, one to a row. Differences of scores are held in the same way."""

    affine: Floats  # (count, 1 + p): c, then b
    quadratic: Floats | None = None  # (count, p, p), symmetric

    @classmethod
    def of(cls, intercept: Any, linear: Floats, quadratic: Floats | None = None) -> Scores:
        """From the three parts of one score, or of a batch."""
        affine = np.column_stack([np.atleast_1d(intercept), np.atleast_2d(linear)])
        if quadratic is None:
            return cls(affine)
        quadratic = quadratic.reshape(len(affine), *quadratic.shape[-2:])
        return cls(affine, (quadratic + quadratic.mT) / 2)

    @classmethod
    def constant(cls, value: float, dim: int) -> Scores:
        return cls.of(value, np.zeros(dim))

    @classmethod
    def squared_distance(cls, mean: Floats, precision: Floats) -> Scores:
        """(x − mean)'·precision·(x − mean), for one law or a batch."""
        weighted_mean = (precision @ mean[..., None])[..., 0]
        return cls.of((weighted_mean * mean).sum(axis=-1), -2 * weighted_mean, precision)

    @classmethod
    def joined(cls, batches: list[Scores]) -> Scores:
        affine = np.concatenate([batch.affine for batch in batches])
        if all(batch.quadratic is None for batch in batches):
            return cls(affine)
        return cls(affine, np.concatenate([batch.curvature for batch in batches]))

    @property
    def intercept(self) -> Floats:
        return self.affine[:, 0]

    @property
    def linear(self) -> Floats:
        return self.affine[:, 1:]

    @property
    def curvature(self) -> Floats:
        """A, with zeros for linear scores."""
        dim = self.linear.shape[1]
        return np.zeros((len(self), dim, dim)) if self.quadratic is None else self.quadratic

    def __len__(self) -> int:
        return len(self.affine)

    def __getitem__(self, rows: Any) -> Scores:
        return Scores(self.affine[rows], None if self.quadratic is None else self.quadratic[rows])

    def __add__(self, other: Scores) -> Scores:
        if self.quadratic is None and other.quadratic is None:
            return Scores(self.affine + other.affine)
        return Scores(self.affine + other.affine, self.curvature + other.curvature)

    def __sub__(self, other: Scores) -> Scores:
        return self + other * -1.0

    def __mul__(self, factor: float | Floats) -> Scores:
        """Times a number, or times one number for each row."""
        column = np.reshape(factor, (-1, 1))
        quadratic = None if self.quadratic is None else self.quadratic * column[:, :, None]
        return Scores(self.affine * column, quadratic)

    def moved(self, amounts: Floats, direction: Scores) -> Scores:
        """self + amounts·direction, for a single score `direction`."""
        affine = np.empty(self.affine.shape)
        linalg.add_outer(self.affine, amounts, direction.affine[0], affine)
        if direction.quadratic is None:
            return Scores(affine, self.quadratic)
        return Scores(affine, self.curvature + amounts[:, None, None] * direction.quadratic)

    def inner(self, affine: Floats, quadratic: Floats) -> Floats:
        """The inner product of each score's coefficients with these."""
        products = linalg.times(self.affine, affine[:, None])[:, 0]
        if self.quadratic is None:
            return products
        return np.asarray(products + (self.quadratic * quadratic).sum(axis=(1, 2)))

    def in_lowest_degree(self) -> Scores:
        """Without the quadratic part, if all of that is 0."""
        return self if self.is_curved().any() else Scores(self.affine)

    def is_curved(self) -> NDArray[np.bool_]:
        if self.quadratic is None:
            return np.zeros(len(self), bool)
        return np.asarray(self.quadratic.any(axis=(1, 2)))

    def largest(self) -> Floats:
        """The largest coefficient of each score, in size."""
        largest: Floats = np.abs(self.affine).max(axis=1)
        return largest if self.quadratic is None else np.maximum(largest, np.abs(self.quadratic).max(axis=(1, 2)))

    def about(self, origin: Floats, axes: Floats | None = None) -> Scores:
        """The same scores as functions of z, where x = origin + axes·z; a vector of axes is a diagonal.

        Products are stacked, one to a score, so that a score's digits do not depend on its batch.
        """
        linear = self.linear
        quadratic = self.quadratic
        half_way = linear if quadratic is None else linear + quadratic @ origin
        intercept = self.intercept + (half_way * origin).sum(axis=1)
        linear = 2 * half_way - linear
        if axes is None:
            return Scores.of(intercept, linear, quadratic)
        if axes.ndim == 1:
            return Scores.of(intercept, linear * axes, None if quadratic is None else quadratic * np.outer(axes, axes))
        linear = (linear[:, None] @ axes)[:, 0]
        return Scores.of(intercept, linear, None if quadratic is None else axes.T @ quadratic @ axes)

    def __call__(self, points: Floats) -> Floats:
        """Every score at every point, with shape (scores, points)."""
        values: Floats = self.intercept[:, None] + self.linear @ points.T
        if self.quadratic is not None:
            values += ((points @ self.quadratic) * points).sum(axis=2)
        return values

    def at_own(self, x: Floats) -> Floats:
        """Each score at its own points. `x` has shape (scores, p, points)."""
        values: Floats = self.intercept[:, None] + (self.linear[:, None] @ x)[:, 0]
        if self.quadratic is not None:
            values += ((self.quadratic @ x) * x).sum(axis=1)
        return values

    def make_constant(self, rows: Any, predict_one: Any) -> None:
        """Overwrite some scores with 'always predict 1' or 'always predict 0'."""
        self.affine[rows] = 0
        self.affine[rows, 0] = np.where(predict_one, 1.0, -1.0)
        if self.quadratic is not None:
            self.quadratic[rows] = 0
