"""Randomised Sobol points. One scrambled net is kept, and a random digital shift makes each fresh copy of it."""

import functools

import numpy as np
from numpy.typing import NDArray

from excessrisk_sim.numerics.compiled import Floats

BITS = 30
SCRAMBLING_SEED = 0


@functools.lru_cache(maxsize=4)
def _net(count: int, dim: int) -> NDArray[np.uint32]:
    from scipy.stats import qmc  # slow to import, and most studies need no points

    return np.asarray(qmc.Sobol(dim, bits=BITS, seed=SCRAMBLING_SEED).random(count) * 2**BITS, np.uint32)


def shifted_net(rng: np.random.Generator, count: int, dim: int) -> Floats:
    """`count` points, a power of 2, each uniform on the unit cube. They are the middles of cells, so never 0 or 1."""
    shift = rng.integers(2**BITS, size=dim, dtype=np.uint32)
    return np.asarray(((_net(count, dim) ^ shift) + 0.5) / 2**BITS)
