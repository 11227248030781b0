"""Three searches, each a kernel over a batch: quasi-Newton, Newton's method, and one for Firth's objective."""

from typing import NamedTuple

import numpy as np

from excessrisk_sim.estimators.logistic import convergence, firth, line_search, step
from excessrisk_sim.estimators.logistic.likelihood import (
    Information,
    Likelihood,
    Value,
    evaluate,
    factor_information,
    set_penalty,
)
from excessrisk_sim.numerics import linalg
from excessrisk_sim.numerics.compiled import Floats, Ints, kernel, spliced
from excessrisk_sim.rules.status import Status, Statuses

OK = int(Status.ok)
SEPARATED = int(Status.separated)
FAILED = int(Status.failed)

QUASI_NEWTON_STEPS = 100  # and one for each coefficient; Newton's method then takes over
MOST_STEPS = 3000  # of the searches that nothing takes over from
QUASI_NEWTON_LIMITS = line_search.Limits(shortest=0.01, rounding=1e-11)
NEWTON_LIMITS = line_search.Limits(shortest=1e-200, rounding=1e-11)
FIRTH_LIMITS = line_search.Limits(shortest=1e-200, rounding=1e-8)  # a log determinant has fewer good digits
WELL_DETERMINED = 2  # misclassified observations for each coefficient


class Batch(NamedTuple):
    rows: Floats  # (count, p, n)
    zeros: Ints  # the sizes of class 0, which comes first
    ridge: float
    is_standardised: bool = False  # already, and perhaps rotated since: the ridge then acts on the rows as they are


class Solutions(NamedTuple):
    affine: Floats
    status: Statuses
    misclassified: Floats


class Scratch(NamedTuple):
    penalty: Floats
    lesser: Floats
    residuals: Floats
    information: Information
    search: step.Search

    @classmethod
    def of(cls, size: int, n: int) -> Scratch:
        information = Information(np.zeros((size, size)), np.zeros((size, size)), linalg.tile_for(size))
        vectors = [np.empty(size) for _ in step.Search._fields[1:]]
        search = step.Search(np.empty((size, size)), *vectors)
        return cls(np.zeros(size), linalg.on_cache_line(n), linalg.on_cache_line(linalg.TILE), information, search)


@spliced
def likelihood_of(batch: Batch, r: int, work: Scratch) -> Likelihood:
    likelihood = Likelihood(batch.rows[r], batch.zeros[r], work.penalty, work.lesser, work.residuals)
    set_penalty(likelihood, batch.ridge)
    if batch.is_standardised:
        linalg.fill(likelihood.penalty[1:], batch.ridge)
    return likelihood


@spliced
def _has_one_class(likelihood: Likelihood) -> bool:
    n: int = likelihood.x.shape[1]
    return likelihood.zeros == 0 or likelihood.zeros == n


@kernel
def quasi_newton(batch: Batch, start: Floats, guess: Floats, out: Solutions, scores: Floats, work: Scratch) -> None:
    """Fit every replicate from `start`, where `guess` is roughly the inverse curvature, and write the scores there."""
    size = len(start)
    n = batch.rows.shape[2]
    for r in range(len(batch.rows)):
        likelihood = likelihood_of(batch, r, work)
        theta = out.affine[r]
        linalg.copy(start, theta)
        value = evaluate(likelihood, theta, work.search.descent)
        for j in range(size):
            scores[r, j] = work.search.descent[j] + likelihood.penalty[j] * theta[j]
            linalg.copy(guess[j], work.search.inverse[j])
        if _has_one_class(likelihood):
            continue
        if n <= size and not batch.ridge:  # so few observations can be labelled in any way
            out.status[r] = SEPARATED
            continue
        out.status[r], out.misclassified[r] = _quasi_newton(likelihood, batch.ridge, theta, value, work)


@spliced
def _quasi_newton(
    likelihood: Likelihood, ridge: float, theta: Floats, value: Value, work: Scratch
) -> tuple[int, float]:
    """BFGS, with the exact curvature now and then. Returns the status and the number misclassified."""
    search = work.search
    progress = convergence.begin()
    is_exact = False
    age = 0  # of the curvature, in steps
    for _ in range(QUASI_NEWTON_STEPS + len(theta)):
        if value.misclassified == 0 and not ridge:
            return SEPARATED, value.misclassified
        if is_exact:
            factor_information(likelihood, work.information)
            step.use_information(search, work.information)
            age = 0
        progress = convergence.record(progress, step.propose(search), value.loss)
        is_flat = value.misclassified == 0  # there, only the exact curvature can tell how far the minimum is
        if (is_exact or not is_flat) and convergence.is_reached(progress, theta, search.descent, value.loss):
            step.take(search, theta)
            return OK, value.misclassified
        age += 1
        is_exact = is_flat or _exact_curvature_pays(progress.decrement, value.loss, age, len(theta))
        moved, value = line_search.backtrack(evaluate, likelihood, theta, value, search, QUASI_NEWTON_LIMITS)
        if not moved:
            break
        if not is_exact:
            step.bfgs_update(search)
    return FAILED, value.misclassified


@spliced
def _exact_curvature_pays(decrement: float, loss: float, age: int, size: int) -> bool:
    """It costs about p/5 evaluations, and pays after a long step or when progress is slow.

    The numbers are tuned for speed; the result does not depend on them.
    """
    long_step = min(1e-7 * size**5, 1e-4 * size**2)
    oldest = 10 + size // 3
    return decrement > long_step * loss or age > oldest


@kernel
def newton(batch: Batch, out: Solutions, work: Scratch, most_steps: int) -> None:
    """Fit the replicates that have failed again, from zero."""
    for r in range(len(batch.rows)):
        if out.status[r] == FAILED:
            likelihood = likelihood_of(batch, r, work)
            linalg.fill(out.affine[r], 0.0)
            out.status[r], out.misclassified[r] = _newton(likelihood, batch.ridge, out.affine[r], work, most_steps)


@spliced
def _newton(likelihood: Likelihood, ridge: float, theta: Floats, work: Scratch, most_steps: int) -> tuple[int, float]:
    """Returns the status and the number misclassified."""
    search = work.search
    progress = convergence.begin()
    value = evaluate(likelihood, theta, search.descent)
    for _ in range(most_steps):
        if value.misclassified == 0 and not ridge:
            return SEPARATED, value.misclassified
        factor_information(likelihood, work.information)
        step.use_information(search, work.information)
        progress = convergence.record(progress, step.propose(search), value.loss)
        if convergence.is_reached(progress, theta, search.descent, value.loss):
            step.take(search, theta)
            return OK, value.misclassified
        moved, value = line_search.backtrack(evaluate, likelihood, theta, value, search, NEWTON_LIMITS)
        if not moved:
            break
    return FAILED, value.misclassified


def add_firths_penalty(batch: Batch, out: Solutions, work: Scratch) -> None:
    """Replace the ordinary fits with Firth's."""
    _firth_all(batch, out, work, linalg.on_cache_line(linalg.TILE), np.zeros(len(work.penalty)))


@kernel
def _firth_all(batch: Batch, out: Solutions, work: Scratch, leverages: Floats, no_shift: Floats) -> None:
    for r in range(len(batch.rows)):
        likelihood = likelihood_of(batch, r, work)
        if _has_one_class(likelihood):
            continue
        # The objective can have several maxima in a small sample, so its start comes from the sample alone:
        # the ordinary fit where that is well determined, otherwise zero.
        theta = out.affine[r]
        if out.status[r] != OK or out.misclassified[r] < WELL_DETERMINED * len(theta):
            linalg.fill(theta, 0.0)
        penalised = firth.Penalised(likelihood, work.information, leverages, no_shift)
        out.status[r] = _firth(penalised, theta, work.search)


@spliced
def _firth(penalised: firth.Penalised, theta: Floats, search: step.Search) -> int:
    """BFGS. The information leaves out the penalty's curvature, so it serves only to start and to restart."""
    oldest = 30 + 3 * len(theta)  # steps between restarts: enough for BFGS to learn the curvature
    progress = convergence.begin()
    value = firth.evaluate(penalised, theta, search.descent)
    restart = True
    age = 0
    for _ in range(MOST_STEPS):
        if restart:
            step.use_information(search, penalised.information)
            age = 0
        progress = convergence.record(progress, step.propose(search), value.loss)
        if convergence.is_reached(progress, theta, search.descent, value.loss):
            step.take(search, theta)
            return OK
        age += 1
        restart = age > oldest or not progress.decrement > 0
        moved, value = line_search.backtrack(firth.evaluate, penalised, theta, value, search, FIRTH_LIMITS)
        if not moved:
            break
        if not restart:
            step.bfgs_update(search)
    return FAILED
