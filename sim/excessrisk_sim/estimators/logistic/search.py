"""The search for the maximum of a logistic likelihood.

It first tries BFGS from the population's own solution and curvature, which takes a few passes of O(np) each. If that
meets any trouble, Newton's method starts again from zero. Either stops only at the maximum, which is unique, or on
proof that there is none, so the start leaves no trace in the result.

With ties, the maximum may not be unique, or be missing though no hyperplane separates the classes. Their result
is then kept only with a proof, and `any_rank` fits the rest.
"""

import math
from typing import NamedTuple

import numpy as np

from excessrisk_sim.estimators.logistic import any_rank, solvers
from excessrisk_sim.estimators.logistic.certificate import certify
from excessrisk_sim.estimators.logistic.margin import maximum_margin
from excessrisk_sim.estimators.logistic.solvers import Batch, Scratch, Solutions
from excessrisk_sim.estimators.ties import Mask
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.rules.status import Status, Statuses, statuses
from excessrisk_sim.sampling.sample import Sample

# A hyperplane from a sample with ties is believed if no margin is further below 1, and no slope is steeper than this.
MARGIN_TOLERANCE = 1e-4
STEEPEST_SLOPE = 1e6  # in standard coordinates
NEWTON_STEPS_WITH_TIES = 15  # enough for an ordinary sample; the others are fitted singly anyway


class Maxima(NamedTuple):
    """Each replicate's maximum, or the rule that stands in for it."""

    affine: Floats
    status: Statuses
    has_log_odds: Mask  # a maximum-margin hyperplane has none

    @classmethod
    def blank(cls, count: int, dim: int) -> Maxima:
        return cls(np.zeros((count, dim + 1)), statuses(count), np.ones(count, bool))

    def view(self, part: slice) -> Maxima:
        return Maxima(self.affine[part], self.status[part], self.has_log_odds[part])


def maximise(
    sample: Sample, start: Floats, guess: Floats, ridge: float, firth: bool, can_tie: bool
) -> tuple[Maxima, Floats]:
    """The maxima, and each replicate's unpenalised score Σ (y − σ)·a at `start`.

    `guess` is roughly the inverse of the curvature at `start`.
    """
    maxima = Maxima.blank(len(sample), len(start) - 1)
    scores = np.empty_like(maxima.affine)
    work = Scratch.of(len(start), sample.n)
    search = _search_with_ties if can_tie else _search
    for part, rows in sample.rows():
        batch = Batch(rows, sample.n - sample.ones[part], float(ridge))
        scores[part] = search(batch, start, guess, firth, work, maxima.view(part))
    return maxima, scores


def maximise_in_span(sample: Sample, ridge: float, firth: bool) -> Maxima:
    """The maxima that `maximise` finds where n ≤ p and there can be ties. They need no start and no p × p matrix."""
    maxima = Maxima.blank(len(sample), len(sample.coordinates.centre))
    for part, rows in sample.rows():
        batch = Batch(rows, sample.n - sample.ones[part], float(ridge))
        _fit_singly(batch, np.ones(len(rows), bool), firth, maxima.view(part))
    return maxima


def _search(batch: Batch, start: Floats, guess: Floats, firth: bool, work: Scratch, out: Maxima) -> Floats:
    """For samples from a continuous law. Returns the scores at `start`."""
    fits, scores = _fit(batch, start, guess, firth, work)
    failed = fits.status == Status.failed
    if failed.any() and not batch.ridge:
        fits.affine[failed], fits.status[failed] = _fit_whitened(_some(batch, failed), firth, work)
    separated = fits.status == Status.separated
    if separated.any():
        fits.affine[separated] = maximum_margin(batch.rows[separated], batch.rows.shape[2] - batch.zeros[separated])
    out.affine[:] = fits.affine
    out.status[:] = fits.status
    out.has_log_odds[:] = ~separated
    return scores


def _search_with_ties(batch: Batch, start: Floats, guess: Floats, firth: bool, work: Scratch, out: Maxima) -> Floats:
    """Keeps what the quick search can prove, and fits the other replicates singly. Returns the scores at `start`."""
    count, dim, n = batch.rows.shape
    fits, scores = _quick_fit(batch, start, guess, work)
    is_proven = np.zeros(count, bool)
    if n > dim:
        solvers.newton(batch, fits, work, NEWTON_STEPS_WITH_TIES)
        certify(batch, fits, work, is_proven)
        separated = fits.status == Status.separated
        if firth:
            ordinary = Solutions(fits.affine[is_proven], fits.status[is_proven], fits.misclassified[is_proven])
            solvers.add_firths_penalty(_some(batch, is_proven), ordinary, work)
            fits.affine[is_proven] = ordinary.affine
            is_proven[is_proven] = ordinary.status == Status.ok
        elif separated.any():
            fits.affine[separated], is_proven[separated] = _checked_hyperplanes(_some(batch, separated))
        out.affine[is_proven] = fits.affine[is_proven]
        out.status[is_proven] = fits.status[is_proven]
        out.has_log_odds[is_proven] = ~separated[is_proven]
    _fit_singly(batch, ~is_proven, firth, out)
    return scores


def _checked_hyperplanes(batch: Batch) -> tuple[Floats, Mask]:
    """The maximum-margin rules, and whether each does separate: rounding can put rows that tie on either side."""
    n = batch.rows.shape[2]
    signs = np.where(np.arange(n) >= batch.zeros[:, None], 1.0, -1.0)
    with np.errstate(invalid="ignore", over="ignore"):  # where the classes touch, the slopes are infinite
        affine = maximum_margin(batch.rows, n - batch.zeros)
        margins = Scores(affine).at_own(batch.rows) * signs
    separates = margins.min(axis=1) > 1 - MARGIN_TOLERANCE
    return affine, separates & (np.abs(affine[:, 1:]).max(axis=1) < STEEPEST_SLOPE)


def _fit_singly(batch: Batch, chosen: Mask, firth: bool, out: Maxima) -> None:
    has_both_classes = (batch.zeros > 0) & (batch.zeros < batch.rows.shape[2])
    for r in np.flatnonzero(chosen & has_both_classes):
        fit = any_rank.fit(batch.rows[r], batch.zeros[r], batch.ridge, firth)
        out.affine[r] = fit.affine
        out.status[r] = fit.status
        out.has_log_odds[r] = fit.has_log_odds


def _some(batch: Batch, chosen: Mask) -> Batch:
    return batch._replace(rows=batch.rows[chosen], zeros=batch.zeros[chosen])


def _quick_fit(batch: Batch, start: Floats, guess: Floats, work: Scratch) -> tuple[Solutions, Floats]:
    """The fits by BFGS, and the scores at `start`."""
    count = len(batch.rows)
    fits = Solutions(np.empty((count, len(start))), statuses(count), np.zeros(count))
    scores = np.empty_like(fits.affine)
    solvers.quasi_newton(batch, start, guess, fits, scores, work)
    return fits, scores


def _fit(batch: Batch, start: Floats, guess: Floats, firth: bool, work: Scratch) -> tuple[Solutions, Floats]:
    """The fits, and the scores at `start`."""
    fits, scores = _quick_fit(batch, start, guess, work)
    if (fits.status == Status.failed).any():
        solvers.newton(batch, fits, work, solvers.MOST_STEPS)
    if firth:
        solvers.add_firths_penalty(batch, fits, work)
    return fits, scores


def _fit_whitened(batch: Batch, firth: bool, work: Scratch) -> tuple[Floats, Statuses]:
    """The fits to nearly collinear rows. Without a ridge, a linear change of the features leaves the rule as it is."""
    _, dim, n = batch.rows.shape
    centres = batch.rows.mean(axis=2, keepdims=True)
    orthonormal, triangle = np.linalg.qr((batch.rows - centres).mT)
    whitened = batch._replace(rows=orthonormal.mT.copy() * math.sqrt(n))
    inverse_information = np.eye(dim + 1) * 4 / n  # at zero, where every σ is ½
    fits, _ = _fit(whitened, np.zeros(dim + 1), inverse_information, firth, work)
    slopes = np.linalg.solve(triangle, fits.affine[:, 1:, None]) * math.sqrt(n)
    intercepts = fits.affine[:, 0] - (slopes * centres).sum(axis=(1, 2))
    return np.column_stack([intercepts, slopes[:, :, 0]]), fits.status
