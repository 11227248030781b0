"""The step of a Newton or quasi-Newton method, and the inverse curvature that it comes from.

See Nocedal and Wright (2006), "Numerical Optimization", chapter 6.
"""

from typing import NamedTuple

from excessrisk_sim.estimators.logistic.likelihood import Information
from excessrisk_sim.numerics import linalg
from excessrisk_sim.numerics.compiled import Floats, inlined


class Search(NamedTuple):
    """The state of a search, apart from its coefficients."""

    inverse: Floats  # H: the inverse of the curvature, exact or approximate
    descent: Floats  # minus the gradient
    step: Floats  # s: the step that is proposed, and after the line search the one that was taken
    gradient_change: Floats  # y: over the step that was taken
    trial: Floats  # the coefficients that the line search is trying
    trial_descent: Floats
    correction: Floats  # scratch for the BFGS update


@inlined
def propose(search: Search) -> float:
    """step ← H·descent. Returns Newton's decrement: the step's squared length in standard errors."""
    size = len(search.step)
    for j in range(size):
        search.step[j] = linalg.dot(search.inverse[j], search.descent, size)
    return linalg.dot(search.step, search.descent, size)


@inlined
def take(search: Search, theta: Floats) -> None:
    for j in range(len(theta)):
        theta[j] += search.step[j]


@inlined
def use_information(search: Search, information: Information) -> None:
    """H ← R'R, with R the inverted factor of the information."""
    linalg.clear(search.inverse)
    for k in range(len(search.inverse)):
        source = information.inverse_factor[k]
        for i in range(k + 1):
            row = search.inverse[i]
            weight = source[i]
            for j in range(k + 1):
                row[j] += weight * source[j]


@inlined
def bfgs_update(search: Search) -> None:
    """H ← (I − ρ·s·y')·H·(I − ρ·y·s') + ρ·s·s', with ρ = 1/(s'y), where that keeps H positive definite.

    This is H − s·c' − c·s', with the correction c = ρ·Hy − ½·ρ·(1 + ρ·y'Hy)·s.
    """
    s = search.step
    y = search.gradient_change
    correction = search.correction
    size = len(s)
    curvature = linalg.dot(s, y, size)
    if not curvature > 0:
        return
    for j in range(size):
        correction[j] = linalg.dot(search.inverse[j], y, size) / curvature
    along_step = (1 + linalg.dot(correction, y, size)) / (2 * curvature)
    for j in range(size):
        correction[j] -= along_step * s[j]
    for i in range(size):
        row = search.inverse[i]
        s_i = s[i]
        correction_i = correction[i]
        for j in range(size):
            row[j] -= s_i * correction[j] + correction_i * s[j]
