"""When a search may take its last step. The coefficients are then within about 1e-8 of their size."""

from typing import NamedTuple

import numpy as np

from excessrisk_sim.numerics import linalg
from excessrisk_sim.numerics.compiled import Floats, inlined

DECREMENT_TOLERANCE = 1e-17  # relative to the loss; it is the square of the error in the coefficients
SMALLEST_SQUARED_NORM = 1e-6  # coefficients nearer to 0 than this are asked for no more digits
FASTEST_RATE = 1e-6  # no step is trusted to shrink the decrement by more
GRADIENT_TOLERANCE = 1e-8  # on its square, relative to the loss's: a check that owes nothing to the curvature
# With nearly collinear features, rounding stops the decrement from falling. Relative to the loss it is then below this.
ROUNDING_DECREMENT = 1e-13
MOST_STALLS = 3


class Progress(NamedTuple):
    decrement: float  # of the step that is proposed
    remaining: float  # the decrement that is expected after that step
    stalls: int  # how often rounding has kept the decrement from falling


@inlined
def begin() -> Progress:
    return Progress(np.inf, np.inf, 0)


@inlined
def record(before: Progress, decrement: float, loss: float) -> Progress:
    """A step is expected to shrink the decrement at the rate at which the last one did."""
    rate = 1.0
    if before.decrement < np.inf:
        rate = min(1.0, max(FASTEST_RATE, decrement / before.decrement))
    stalls = before.stalls
    if before.decrement <= decrement <= ROUNDING_DECREMENT * loss:
        stalls += 1
    return Progress(decrement, decrement * rate, stalls)


@inlined
def is_reached(progress: Progress, theta: Floats, descent: Floats, loss: float) -> bool:
    size = len(theta)
    if not linalg.dot(descent, descent, size) <= GRADIENT_TOLERANCE * loss**2:
        return False
    scale = min(1.0, SMALLEST_SQUARED_NORM + linalg.dot(theta, theta, size))
    return progress.remaining <= DECREMENT_TOLERANCE * loss * scale or progress.stalls > MOST_STALLS
