"""Cutting ranges of replicates into batches whose edges do not depend on the range."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple


class Piece(NamedTuple):
    base: int  # the multiple of the batch size at or below `start`
    start: int
    stop: int


def power_of_two(budget: float, most: int) -> int:
    """The largest that is within both, and at least 1."""
    return 1 << (max(1, int(min(budget, most))).bit_length() - 1)


def aligned(start: int, stop: int, size: int) -> Iterator[Piece]:
    """Cut a range at the multiples of `size`."""
    for base in range(start - start % size, stop, size):
        yield Piece(base, max(base, start), min(base + size, stop))


def split_around(start: int, stop: int, indices: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Cut a range into consecutive ranges, such that each of these indices is a range of its own."""
    edges = {edge for index in indices if start <= index < stop for edge in (index, index + 1)}
    return pairwise(sorted({start, stop, *edges}))
