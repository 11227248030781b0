"""The fit to one sample of any rank, separated or not. It is slower than the usual search, and needs no p × p matrix.

Features are standardised, and the fit is made in the span of the rows. So of all the slopes with the same fitted
values it has the shortest, and a constant feature has slope 0. For the kinds of separation, see Albert and Anderson
(1984), "On the existence of maximum likelihood estimates in logistic regression models".
"""

import math
from typing import NamedTuple

import numpy as np

from excessrisk_sim.estimators import ties
from excessrisk_sim.estimators.logistic import solvers
from excessrisk_sim.estimators.logistic.cone import residual_from_cone
from excessrisk_sim.estimators.logistic.margin import maximum_margin
from excessrisk_sim.estimators.logistic.solvers import Batch, Scratch, Solutions
from excessrisk_sim.estimators.ties import Mask
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.status import Status

SEPARATED_LOG_ODDS = 50.0  # stands for infinity: the probability is 1 to the last digit
NARROWEST_OVERLAP = 1e-10  # of whitened rows; classes that overlap by less are taken to touch
CLEARLY_SEPARATED = 1e-4  # relative to the largest margin; a row with less waits for the next round
HULL_TOLERANCE = 1e-14  # just above rounding, since it is on the scale of the squared margin


class Fit(NamedTuple):
    affine: Floats
    status: Status
    has_log_odds: bool = True  # a maximum-margin hyperplane has none


class Span(NamedTuple):
    """Some rows, as centre + axes·diag(spreads)·whitened."""

    centre: Floats
    axes: Floats  # (p, rank), orthonormal
    spreads: Floats
    whitened: Floats  # (rank, n): uncorrelated, with mean 0 and variance 1

    @classmethod
    def of(cls, x: Floats) -> Span:
        root_n = math.sqrt(x.shape[1])
        centred = ties.centred(x)
        axes, values, components = np.linalg.svd(centred, full_matrices=False)
        kept = ~ties.is_null(values)
        return cls(x.mean(axis=1), axes[:, kept], values[kept] / root_n, components[kept] * root_n)


def fit(x: Floats, zeros: int, ridge: float, firth: bool) -> Fit:
    """`x` has a feature in each row, and class 0 in its first `zeros` columns. Both classes are present."""
    centred = ties.centred(x)
    scales = ties.reciprocal(centred.std(axis=1))
    standardised = centred * scales[:, None]
    labels = np.arange(x.shape[1]) >= zeros
    if ridge or firth:
        found = _finite_maximum(Span.of(standardised), labels, ridge, firth)
    else:
        found = _maximum_or_limit(standardised, labels)
    slopes = found.affine[1:] * scales
    return found._replace(affine=np.append(found.affine[0] - slopes @ x.mean(axis=1), slopes))


def _finite_maximum(span: Span, labels: Mask, ridge: float = 0.0, firth: bool = False) -> Fit:
    """By Newton's method from zero, or by Firth's search."""
    rank, n = span.whitened.shape
    ones = int(labels.sum())
    if rank == 0:
        added = 0.5 if firth else 0.0  # to each class, by Firth's penalty on an intercept alone
        intercept = math.log((ones + added) / (n - ones + added))
        return Fit(np.append(intercept, np.zeros(len(span.centre))), Status.ok)
    # A ridge is the same after a rotation, but not after whitening.
    units = span.spreads if ridge else np.ones(rank)
    rows = np.ascontiguousarray(span.whitened * units[:, None])
    batch = Batch(rows[None], np.array([n - ones]), ridge, is_standardised=True)
    out = Solutions(np.zeros((1, rank + 1)), np.full(1, Status.failed, np.int8), np.zeros(1))
    work = Scratch.of(rank + 1, n)
    if ridge or not firth:
        solvers.newton(batch, out, work, solvers.MOST_STEPS)
    if firth:
        solvers.add_firths_penalty(batch, out, work)
    slopes = span.axes @ (out.affine[0, 1:] * units / span.spreads)
    return Fit(np.append(out.affine[0, 0] - slopes @ span.centre, slopes), Status(out.status[0]))


def _maximum_or_limit(x: Floats, labels: Mask) -> Fit:
    """Set aside the rows that can be separated, round after round, until the rest overlap."""
    overlaps = np.ones(len(labels), bool)
    while 0 < labels[overlaps].sum() < overlaps.sum():
        span = Span.of(x[:, overlaps])
        separable = _some_separable(span.whitened, labels[overlaps])
        if not separable.any():
            found = _finite_maximum(span, labels[overlaps])
            if overlaps.all() or found.status == Status.failed:
                return found
            return _towards_limit(found.affine, span, x[:, ~overlaps], labels[~overlaps])
        overlaps[overlaps] = ~separable
    [hyperplane] = maximum_margin(np.ascontiguousarray(x)[None], labels.sum(keepdims=True))
    return Fit(hyperplane, Status.separated, has_log_odds=False)


def _some_separable(whitened: Floats, labels: Mask) -> Mask:
    """The rows that are strictly on their own side of one hyperplane, which has no row on the wrong side.

    The rows ±(1, x)/√n make orthonormal columns.
    """
    n = len(labels)
    return positive_margins(np.vstack([np.ones(n), whitened]) * np.where(labels, 1.0, -1.0) / math.sqrt(n))


def positive_margins(signed: Floats) -> Mask:
    """Some of the margins Zd that can be positive while none is negative. Z = `signed`' has orthonormal columns.

    The shortest d = Z'(1 + μ) with μ ≥ 0 has margins Zd ≥ 0, and |d|² is their sum. So either d = 0 and nothing can be
    separated, or |d| ≥ 1.
    """
    direction = residual_from_cone(-signed.T, signed.sum(axis=1), NARROWEST_OVERLAP)
    if direction @ direction < 1 / 2:
        return np.zeros(signed.shape[1], bool)
    margins = direction @ signed
    return np.asarray(margins > CLEARLY_SEPARATED * margins.max())


def _towards_limit(affine: Floats, overlap: Span, x: Floats, labels: Mask) -> Fit:
    """Add to the fit of the overlapping rows a multiple of the direction that separates the others, `x`.

    Of the directions that leave the overlapping rows' scores alone, it is the one with the widest margin.
    """
    signs = np.where(labels, 1.0, -1.0)
    offsets = (x - overlap.centre[:, None]) * signs
    across = offsets - overlap.axes @ (overlap.axes.T @ offsets)
    slopes = _nearest_in_hull(across)
    margins = slopes @ across
    if not margins.min() > 0:  # the margin is lost in rounding
        return Fit(affine, Status.failed)
    shortfalls = SEPARATED_LOG_ODDS - np.minimum(signs * (affine[0] + affine[1:] @ x), 0)
    direction = np.append(-slopes @ overlap.centre, slopes)
    return Fit(affine + np.max(shortfalls / margins) * direction, Status.separated)


def _nearest_in_hull(points: Floats) -> Floats:
    """A multiple of the point of their convex hull that is nearest to 0: the direction of the widest margin."""
    dim, count = points.shape
    lifted = np.vstack([points, np.ones(count)])
    return -residual_from_cone(lifted.T, np.append(np.zeros(dim), 1), HULL_TOLERANCE)[:dim]
