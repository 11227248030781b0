"""Two searches: a quick one over a batch, which may give up, and Newton's method for one sample."""

from typing import NamedTuple

import numpy as np

from excessrisk_sim.estimators.logistic import convergence, line_search, step
from excessrisk_sim.estimators.logistic.likelihood import Information, scale_ridge
from excessrisk_sim.estimators.logistic.solvers import FAILED, NEWTON_LIMITS, OK, QUASI_NEWTON_LIMITS, SEPARATED
from excessrisk_sim.estimators.several.logistic.certificate import Tree, is_only_maximum
from excessrisk_sim.estimators.several.logistic.likelihood import TILE, Likelihood, evaluate, factor_information
from excessrisk_sim.estimators.ties import Mask
from excessrisk_sim.numerics import linalg
from excessrisk_sim.numerics.compiled import Floats, Ints, kernel, spliced

MOST_REFRESHES = 3  # of the curvature, before the quick search gives up
LAST_STEP = 1e-14  # its squared length, relative to 1 + |θ|². What Newton's method leaves after it is rounding.


class Start(NamedTuple):
    """Where the quick search begins. It leaves no trace in the result."""

    theta: Floats
    inverse: Floats  # of the curvature there, roughly


class Batch(NamedTuple):
    rows: Floats  # (count, p, n)
    edges: Ints  # (count, K + 1): where each class begins
    ridge: float


class Scratch(NamedTuple):
    penalty: Floats
    probabilities: Floats
    highest: Floats
    sums: Floats
    information: Information
    search: step.Search
    tree: Tree

    @classmethod
    def of(cls, classes: int, dim: int, n: int) -> Scratch:
        width = dim + 1
        size = (classes - 1) * width
        vectors = [np.empty(size) for _ in step.Search._fields[1:]]
        return cls(
            penalty=np.zeros(width),
            probabilities=np.empty((classes, n)),
            highest=np.empty(TILE),
            sums=np.empty(TILE),
            information=Information(np.empty((size, size)), np.empty((size, size)), linalg.tile_for(width)),
            search=step.Search(np.empty((size, size)), *vectors),
            tree=Tree.of(classes, width, n),
        )


def edges_of(counts: Ints) -> Ints:
    edges = np.zeros((*counts.shape[:-1], counts.shape[-1] + 1), np.int64)
    edges[..., 1:] = counts.cumsum(axis=-1)
    return edges


@spliced
def _likelihood_of(x: Floats, edges: Ints, work: Scratch) -> Likelihood:
    return Likelihood(x, edges, work.penalty, work.probabilities, work.highest, work.sums)


@kernel
def quasi_newton(batch: Batch, start: Start, thetas: Floats, is_found: Mask, work: Scratch) -> None:
    """Try the replicates for which `is_found` is set. It stays set where the maximum is found, with proof."""
    for r in range(len(batch.rows)):
        if not is_found[r]:
            continue
        if batch.ridge:
            scale_ridge(batch.rows[r], batch.ridge, work.penalty)
        linalg.copy(start.theta, thetas[r])
        for j in range(len(start.theta)):
            linalg.copy(start.inverse[j], work.search.inverse[j])
        is_found[r] = _quasi_newton(_likelihood_of(batch.rows[r], batch.edges[r], work), batch.ridge, thetas[r], work)


@spliced
def _quasi_newton(likelihood: Likelihood, ridge: float, theta: Floats, work: Scratch) -> bool:
    """BFGS, with the exact curvature when the steps since the last one have cost about as much."""
    search = work.search
    oldest = 12 + len(theta) // 6
    progress = convergence.begin()
    value = evaluate(likelihood, theta, search.descent)
    for steps in range(1, (MOST_REFRESHES + 1) * oldest):
        if value.misclassified == 0 and not ridge:
            return False
        if steps % oldest == 0:
            factor_information(likelihood, work.information, work.tree.gram, work.tree.changes)
            linalg.invert(work.information.factor, work.information.inverse_factor)
            step.use_information(search, work.information)
        progress = convergence.record(progress, step.propose(search), value.loss)
        is_last = convergence.is_reached(progress, theta, search.descent, value.loss)
        moved, value = line_search.backtrack(evaluate, likelihood, theta, value, search, QUASI_NEWTON_LIMITS)
        if not moved:
            return False
        if is_last:
            return is_only_maximum(likelihood, search.descent, work.tree, work.information.weighted)
        step.bfgs_update(search)
    return False


@kernel
def newton(x: Floats, edges: Ints, theta: Floats, work: Scratch, most_steps: int) -> int:
    """Move `theta` to the maximum, with the ridge in `work.penalty`, and return the status.

    Without a ridge, `separated` is proof that every row can be separated, but `ok` is no proof that none can.
    """
    likelihood = _likelihood_of(x, edges, work)
    search = work.search
    size = len(theta)
    progress = convergence.begin()
    value = evaluate(likelihood, theta, search.descent)
    for _ in range(most_steps):
        if value.misclassified == 0 and not work.penalty[1]:
            return SEPARATED
        factor_information(likelihood, work.information, work.tree.gram, work.tree.changes)
        linalg.copy(search.descent, search.step)
        linalg.solve_lower(work.information.factor, search.step, size)
        progress = convergence.record(progress, linalg.dot(search.step, search.step, size), value.loss)
        linalg.solve_upper(work.information.factor, search.step, size)
        is_short = linalg.dot(search.step, search.step, size) <= LAST_STEP * (1 + linalg.dot(theta, theta, size))
        if is_short or progress.stalls > convergence.MOST_STALLS:
            step.take(search, theta)
            return OK
        moved, value = line_search.backtrack(evaluate, likelihood, theta, value, search, NEWTON_LIMITS)
        if not moved:
            break
    return FAILED


@kernel
def certify(x: Floats, edges: Ints, theta: Floats, work: Scratch) -> bool:
    """Whether `theta` is proven to be the only maximum. Either way, `work.tree.confusion` is then that of `theta`."""
    likelihood = _likelihood_of(x, edges, work)
    evaluate(likelihood, theta, work.search.descent)
    return is_only_maximum(likelihood, work.search.descent, work.tree, work.information.weighted)
