"""Backtracking to Armijo's condition: Nocedal and Wright (2006), "Numerical Optimization", algorithm 3.1."""

import math
from collections.abc import Callable
from typing import NamedTuple

from excessrisk_sim.estimators.logistic.likelihood import Value
from excessrisk_sim.estimators.logistic.step import Search
from excessrisk_sim.numerics import linalg
from excessrisk_sim.numerics.compiled import Floats, inlined, spliced

SUFFICIENT_DECREASE = 0.05  # the share of the decrease that the slope promises
BACKTRACK = 3  # a step that is refused is divided by this
# Relative to √(1 + |θ|²). A leap to where every σ is 0 or 1 would leave no curvature to steer by.
LONGEST_STEP = 3


class Limits(NamedTuple):
    shortest: float  # the share of the proposed step at which the search gives up
    rounding: float  # the relative rise of the objective that is put down to rounding


@spliced
def backtrack[Objective](
    evaluate: Callable[[Objective, Floats, Floats], Value],
    objective: Objective,
    theta: Floats,
    value: Value,
    search: Search,
    limits: Limits,
) -> tuple[bool, Value]:
    """Move `theta` along the proposed step. Returns whether that lowered the objective enough, and the last value."""
    size = len(theta)
    decrement = linalg.dot(search.step, search.descent, size)
    ceiling = value.loss - value.log_prior + limits.rounding * (1 + value.loss + abs(value.log_prior))
    length = _first_length(theta, search.step)
    reached = value
    while length > limits.shortest:
        for j in range(size):
            search.trial[j] = theta[j] + length * search.step[j]
        reached = evaluate(objective, search.trial, search.trial_descent)
        if reached.loss - reached.log_prior <= ceiling - SUFFICIENT_DECREASE * length * decrement:
            _accept(search, length, theta)
            return True, reached
        length /= BACKTRACK
    return False, reached


@inlined
def _first_length(theta: Floats, step: Floats) -> float:
    size = len(theta)
    room = (1 + linalg.dot(theta, theta, size)) / linalg.dot(step, step, size)
    return min(1.0, LONGEST_STEP * math.sqrt(room))


@inlined
def _accept(search: Search, length: float, theta: Floats) -> None:
    for j in range(len(theta)):
        theta[j] = search.trial[j]
        search.step[j] *= length
        search.gradient_change[j] = search.descent[j] - search.trial_descent[j]
        search.descent[j] = search.trial_descent[j]
