"""Normal and gamma variates for kernels: the very numbers that a NumPy generator would give.

Kernels do not take the generator itself, for two reasons. Without reference counts, numba would never let go of it.
And its sampler jumps on the random sign of each normal variate: without AVX-512 the processor guesses that jump wrong
half of the time, which doubles the cost. Here the sign comes from a table.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from excessrisk_sim.numerics.compiled import Floats, as_written
from excessrisk_sim.numerics.ziggurat import (
    EXPONENTIAL_HEIGHTS,
    EXPONENTIAL_WIDTHS,
    NORMAL_HEIGHTS,
    NORMAL_WIDTHS,
    inner_positions,
)

_NORMAL_POSITIONS = 2**52
_NORMAL_STEPS = np.concatenate([NORMAL_WIDTHS, -NORMAL_WIDTHS]) / _NORMAL_POSITIONS
_NORMAL_INNER = inner_positions(NORMAL_WIDTHS, _NORMAL_POSITIONS)
NORMAL_TAIL = float(NORMAL_WIDTHS[-1])
_NORMAL_TAIL_SCALE = 1 / NORMAL_TAIL

_EXPONENTIAL_POSITIONS = 2**53
_EXPONENTIAL_STEPS = EXPONENTIAL_WIDTHS / _EXPONENTIAL_POSITIONS
_EXPONENTIAL_INNER = inner_positions(EXPONENTIAL_WIDTHS, _EXPONENTIAL_POSITIONS)
_EXPONENTIAL_TAIL = float(EXPONENTIAL_WIDTHS[-1])

_SQUEEZE = 0.0331  # Marsaglia and Tsang's bound, which accepts most gamma variates without a logarithm


class Stream(NamedTuple):
    """NumPy's interface to the bits behind a generator. The caller must hold on to the generator while it is in use."""

    next_word: Callable[[int], int]
    next_uniform: Callable[[int], float]
    state_address: int

    @classmethod
    def of(cls, rng: np.random.Generator) -> Stream:
        interface = rng.bit_generator.ctypes
        return cls(interface.next_uint64, interface.next_double, interface.state_address)


@as_written
def uniform(stream: Stream) -> float:
    return stream.next_uniform(stream.state_address)


@as_written
def _height_in_layer(stream: Stream, heights: Floats, layer: int) -> float:
    height: float = heights[layer] + (heights[layer - 1] - heights[layer]) * uniform(stream)
    return height


@as_written
def normal(stream: Stream) -> float:
    """Marsaglia and Tsang (2000), "The ziggurat method for generating random variables"."""
    while True:
        # From its low end, a word gives 8 bits of layer, one of sign and 52 of position within the layer.
        word = stream.next_word(stream.state_address)
        layer = word & 0xFF
        position = (word >> 9) & (_NORMAL_POSITIONS - 1)
        x: float = position * _NORMAL_STEPS[word & 0x1FF]
        if position < _NORMAL_INNER[layer]:
            return x
        if layer == 0:
            beyond = _normal_tail(stream)
            return -beyond if position & 0x100 else beyond
        if _height_in_layer(stream, NORMAL_HEIGHTS, layer) < math.exp(-0.5 * x * x):
            return x


@as_written
def _normal_tail(stream: Stream) -> float:
    """A normal variate, given that it exceeds NORMAL_TAIL, by rejection from an exponential law."""
    while True:
        overshoot = -_NORMAL_TAIL_SCALE * math.log1p(-uniform(stream))
        exponential = -math.log1p(-uniform(stream))
        if 2 * exponential > overshoot * overshoot:
            return NORMAL_TAIL + overshoot


@as_written
def _exponential(stream: Stream) -> float:
    """By the ziggurat too."""
    while True:
        # From its low end, a word gives 3 bits that are not used, 8 of layer and 53 of position.
        word = stream.next_word(stream.state_address)
        layer = (word >> 3) & 0xFF
        position = (word >> 11) & (_EXPONENTIAL_POSITIONS - 1)
        x: float = position * _EXPONENTIAL_STEPS[layer]
        if position < _EXPONENTIAL_INNER[layer]:
            return x
        if layer == 0:
            return _EXPONENTIAL_TAIL - math.log1p(-uniform(stream))
        if _height_in_layer(stream, EXPONENTIAL_HEIGHTS, layer) < math.exp(-x):
            return x


@as_written
def gamma(stream: Stream, shape: float) -> float:
    """Marsaglia and Tsang (2000), "A simple method for generating gamma variables", in their notation."""
    if shape <= 1:
        return _gamma_of_small_shape(stream, shape)
    d = shape - 1 / 3
    c = 1 / math.sqrt(9 * d)
    while True:
        x = normal(stream)
        root = 1 + c * x
        if root <= 0:
            continue
        v = root * root * root
        u = uniform(stream)
        if u < 1 - _SQUEEZE * (x * x) * (x * x) or np.log(u) < 0.5 * x * x + d * (1 - v + math.log(v)):
            return d * v


@as_written
def _gamma_of_small_shape(stream: Stream, shape: float) -> float:
    """By rejection, from a power of a variate that is uniform up to 1 − shape and exponential beyond."""
    if shape == 1:
        return _exponential(stream)
    while True:
        u = uniform(stream)
        bound = _exponential(stream)
        base = u
        if u > 1 - shape:
            overshoot = -math.log((1 - u) / shape)
            base = 1 - shape + shape * overshoot
            bound += overshoot
        x: float = base ** (1 / shape)
        if x <= bound:
            return x
