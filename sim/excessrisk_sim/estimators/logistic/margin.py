"""The maximum-margin hyperplane of a separated sample, from the nearest points of the two classes' convex hulls.

The method is that of Wolfe (1976), "Finding the nearest point in a polytope", with one simplex for each class.
An active observation is held as the point (±x, is class 0, is class 1), with the plus sign for class 1.
"""

from typing import NamedTuple

import numpy as np

from excessrisk_sim.numerics import linalg, products
from excessrisk_sim.numerics.compiled import Floats, Ints, inlined, kernel, spliced

STEPS_PER_POINT = 100  # far more than are ever taken
# How far an observation may lie inside the margin, relative to its width.
TOLERANCE = 1e-10
TOLERANCE_WHEN_STALLED = 1e-5  # once rounding keeps the hulls' distance from falling
SHORT_NORMAL = 1e-5  # below this squared length, rounding in the weights would swamp the normal
REFINEMENTS = 3


class _ActiveSet(NamedTuple):
    """Room for the active points. M = LL' is their Gram matrix, and the two columns of E mark their classes."""

    points: Floats
    weights: Floats  # they add up to 1 in each class
    factor: Floats  # L
    class0: Floats  # the columns of L⁻¹E
    class1: Floats
    solution: Floats  # of the last linear system

    @classmethod
    def of(cls, dim: int, n: int) -> _ActiveSet:
        room = min(n, dim + 2) + 1  # as many as can be independent, and one that is entering
        return cls(
            points=np.empty((room, dim + 2)),
            weights=np.empty(room),
            factor=np.empty((room, room)),
            class0=np.empty(room),
            class1=np.empty(room),
            solution=np.empty(room),
        )


class _Slab(NamedTuple):
    """The scores normal'x between which no observation should lie."""

    top: float  # the score of the active observations of class 1
    width: float  # the squared length of the normal


def maximum_margin(rows: Floats, ones: Ints) -> Floats:
    """(intercept, slopes) with margin 1, shortest on features of unit standard deviation; NaN if none was found."""
    count, dim, n = rows.shape
    centres = rows.mean(axis=2)
    spreads = rows.std(axis=2)
    spreads[(rows == rows[:, :, :1]).all(axis=2)] = np.inf  # which gives a constant feature slope 0
    standardised = (rows - centres[:, :, None]) / spreads[:, :, None]
    affine = np.empty((count, dim + 1))
    _all_margins(standardised, n - ones, _ActiveSet.of(dim, n), np.empty(n), affine)
    affine[:, 1:] /= spreads
    affine[:, 0] -= (affine[:, 1:] * centres).sum(axis=1)
    return affine


@kernel
def _all_margins(rows: Floats, zeros: Ints, active: _ActiveSet, scores: Floats, affine: Floats) -> None:
    for r in range(len(rows)):
        affine[r, 0] = _margin(rows[r], zeros[r], active, scores, affine[r][1:])


@spliced
def _margin(x: Floats, zeros: int, active: _ActiveSet, scores: Floats, normal: Floats) -> float:
    """Write the slopes to `normal`, and return the intercept."""
    dim, n = x.shape
    _admit(x, 0, zeros, active.points[0])
    _admit(x, n - 1, zeros, active.points[1])
    linalg.fill(active.weights[:2], 1.0)
    size = 2
    factored = 0
    last_width = np.inf
    for _ in range(STEPS_PER_POINT * len(active.points)):
        _extend_factor(active, factored, size)
        size = _minimise_distance(active, size)
        slab = _find_normal(active, size, normal)
        products.combine(scores, 0.0, x, 0, normal, dim)
        deepest, depth = _deepest_in_slab(scores, zeros, slab)
        is_full = size == len(active.points)
        is_stalled = is_full or not slab.width < last_width
        if depth <= (TOLERANCE_WHEN_STALLED if is_stalled else TOLERANCE) * slab.width:
            for j in range(dim):
                normal[j] *= 2 / slab.width
            return 1 - 2 * slab.top / slab.width
        if is_full:
            break
        _admit(x, deepest, zeros, active.points[size])
        active.weights[size] = 0.0
        factored = size
        size += 1
        last_width = slab.width
    return np.nan


@spliced
def _admit(x: Floats, column: int, zeros: int, point: Floats) -> None:
    dim = len(x)
    is_one = column >= zeros
    for j in range(dim):
        point[j] = x[j, column] if is_one else -x[j, column]
    point[dim] = 0.0 if is_one else 1.0
    point[dim + 1] = 1.0 if is_one else 0.0


@spliced
def _deepest_in_slab(scores: Floats, zeros: int, slab: _Slab) -> tuple[int, float]:
    """The observation that lies furthest beyond its class's face of the slab, and how far."""
    bottom = slab.top - slab.width
    deepest = 0
    greatest = 0.0
    for i in range(len(scores)):
        depth = slab.top - scores[i] if i >= zeros else scores[i] - bottom
        if depth > greatest:
            deepest = i
            greatest = depth
    return deepest, greatest


@spliced
def _extend_factor(active: _ActiveSet, factored: int, size: int) -> None:
    points = active.points
    for i in range(factored, size):
        for j in range(i + 1):
            active.factor[i, j] = linalg.dot(points[i], points[j], points.shape[1])
    linalg.cholesky(active.factor, factored, size, size)


@spliced
def _minimise_distance(active: _ActiveSet, size: int) -> int:
    """Wolfe's minor cycle: minimise |Σ weight·point|, dropping points whose weight reaches 0. Returns how many stay."""
    weights = active.weights
    target = active.solution
    while True:
        for i in range(size):
            active.class0[i] = active.points[i, -2]
            active.class1[i] = active.points[i, -1]
        linalg.solve_lower(active.factor, active.class0, size)
        linalg.solve_lower(active.factor, active.class1, size)
        linalg.fill(target[:size], 0.0)
        _solve_with_totals(active, size, 1.0)
        # Move towards the minimum over the affine hulls, as far as the weights stay positive.
        leaving = linalg.move_while_positive(weights, target, size)
        if leaving == size:
            return size
        linalg.delete(active.factor, leaving, size)
        size -= 1
        for i in range(leaving, size):
            weights[i] = weights[i + 1]
            linalg.copy(active.points[i + 1], active.points[i])


@inlined
def _solve_with_totals(active: _ActiveSet, size: int, total: float) -> None:
    """solution ← M⁻¹·(solution + E·λ), with the two multipliers λ such that each class adds up to `total`."""
    solution = active.solution
    linalg.solve_lower(active.factor, solution, size)
    # λ solves a 2 × 2 system, whose matrix is E'M⁻¹E.
    m00 = linalg.dot(active.class0, active.class0, size)
    m01 = linalg.dot(active.class0, active.class1, size)
    m11 = linalg.dot(active.class1, active.class1, size)
    shortfall0 = total - linalg.dot(active.class0, solution, size)
    shortfall1 = total - linalg.dot(active.class1, solution, size)
    determinant = m00 * m11 - m01 * m01
    multiplier0 = (m11 * shortfall0 - m01 * shortfall1) / determinant
    multiplier1 = (m00 * shortfall1 - m01 * shortfall0) / determinant
    for i in range(size):
        solution[i] += multiplier0 * active.class0[i] + multiplier1 * active.class1[i]
    linalg.solve_upper(active.factor, solution, size)


@spliced
def _find_normal(active: _ActiveSet, size: int, normal: Floats) -> _Slab:
    """normal ← the step between the nearest points that the active observations can make.

    A short one is refined until each class's active observations have the same score.
    """
    dim = len(normal)
    errors = active.solution
    products.combine(normal, 0.0, active.points, 0, active.weights, size)
    refinements = 0
    while True:
        width = linalg.dot(normal, normal, dim)
        top = 0.0
        for k in range(size):
            signed_score = linalg.dot(active.points[k], normal, dim)
            top += active.weights[k] * active.points[k, dim + 1] * signed_score
            errors[k] = -signed_score
        if width > SHORT_NORMAL or refinements == REFINEMENTS:
            return _Slab(top, width)
        for k in range(size):
            errors[k] += top if active.points[k, dim + 1] else width - top
        _solve_with_totals(active, size, 0.0)
        for k in range(size):
            for j in range(dim):
                normal[j] += errors[k] * active.points[k, j]
        refinements += 1
