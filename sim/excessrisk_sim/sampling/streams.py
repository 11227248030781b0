"""Random streams, and how replicates are grouped into them.

A stream is keyed by the seed, the training population, the design, n, a purpose and a position. The grouping depends
on nothing else, so every estimator sees the same samples, in any batch and on any worker.
"""

import copy
import hashlib
from enum import IntEnum

import numpy as np

from excessrisk_sim.numerics.batches import power_of_two

# Each batch is a few megabytes at most, and enough work to hide the Python around it.
NUMBERS_IN_BLOCK = 2**21
NUMBERS_IN_GROUP = 2**18
NUMBERS_IN_CHUNK = 2**21
LONGEST_BLOCK = 2**14
LONGEST_GROUP = 2**12
PURPOSE_STRIDE = 64  # more than there will be purposes


class Purpose(IntEnum):
    counts = 0
    moments = 1
    split = 2
    rows = 3
    components = 4
    estimator = 5
    replicate = 6
    points = 7
    folds = 8
    predictions = 9
    lines = 10
    parameters = 11


class Streams:
    """For the samples of size n. A block of replicates shares the streams of its class sizes and moments. It holds
    groups, which share a stream of class scatter matrices, and those hold chunks, which share a stream of rows.
    """

    def __init__(self, seed: int, fingerprint: str, n: int, dim: int, components: int) -> None:
        self.n = n
        self.block = power_of_two(NUMBERS_IN_BLOCK / (components * dim**2), LONGEST_BLOCK)
        self.group = power_of_two(NUMBERS_IN_GROUP / dim**2, min(LONGEST_GROUP, self.block))
        self.chunk = power_of_two(NUMBERS_IN_CHUNK / (n * dim), self.group)
        digest = hashlib.sha256(f"{seed} {fingerprint} {n}".encode()).digest()
        self._key = np.frombuffer(digest, "<u4")

    def for_subsample(self, n: int, tag: int) -> Streams:
        """Other streams, for samples of size n that are taken from these."""
        other = copy.copy(self)
        other.n = n
        other._key = np.append(self._key, np.array([n, tag], np.uint32))
        return other

    def open(self, purpose: Purpose, position: int) -> np.random.Generator:
        high, low = divmod(position, 2**32)
        words = np.concatenate([self._key, np.array([purpose + PURPOSE_STRIDE * high, low], np.uint32)])
        return np.random.Generator(np.random.SFC64(words))
