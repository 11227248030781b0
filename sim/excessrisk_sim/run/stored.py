"""Reads the replicates of one cell back from its blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from excessrisk_sim.numerics.columns import joined
from excessrisk_sim.numerics.montecarlo import Columns
from excessrisk_sim.rules.regions import Regions
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.rules.status import Status
from excessrisk_sim.run.examples import EXAMPLES, REGIONS
from excessrisk_sim.run.store import Block, Store, read_notes

CHUNK = 2**16  # replicates handed to a reader at a time, however they were stored
KEPT_IN_MEMORY = 2**21  # replicates
NUMBERS_KEPT = 2**24  # in all their columns


def find_first_failure(store: Store, key: str, block: Block) -> tuple[int, str]:
    """Return the index and the error of the first failed replicate of a block that has one."""
    table = store.table(key, block)
    return block.start + int(np.argmax(table["status"].to_numpy() == Status.failed)), read_notes(table)[0]


def drop_failures(chunk: Columns) -> Columns:
    is_success = chunk["status"] != Status.failed
    return {name: values[is_success] for name, values in chunk.items()}


@dataclass(frozen=True)
class _Successes:
    chunks: Iterable[Columns]

    def __iter__(self) -> Iterator[Columns]:
        return (chunk for chunk in map(drop_failures, self.chunks) if len(chunk["status"]))


class Stored:
    """A cell's first replicates, up to `wanted` or the first gap, in chunks that can be read again and again."""

    def __init__(self, store: Store, key: str, wanted: int) -> None:
        self._store = store
        self._key = key
        gaps = store.missing(key, wanted)
        self.count = gaps[0][0] if gaps else wanted
        self._blocks = [block for block in store.blocks(key) if block.start < self.count]
        self._kept: list[Columns] | None = None

    def __iter__(self) -> Iterator[Columns]:
        if self._kept is not None:
            return iter(self._kept)
        chunks = self._read()
        if not 0 < self.count <= KEPT_IN_MEMORY:
            return chunks
        first = next(chunks)
        if self.count * len(first) > NUMBERS_KEPT:
            return chain([first], chunks)
        self._kept = [first, *chunks]
        return iter(self._kept)

    def _read(self) -> Iterator[Columns]:
        pieces = []  # of the next chunk
        reached = 0
        for block in self._blocks:
            stop = min(block.stop, self.count)
            if stop <= reached:  # earlier blocks overlap all of it
                continue
            table = self._store.table(self._key, block)
            columns = {name: table[name].to_numpy() for name in table.column_names}
            while reached < stop:
                chunk_end = reached - reached % CHUNK + CHUNK
                end = min(stop, chunk_end)
                rows = slice(reached - block.start, end - block.start)
                pieces.append({name: values[rows] for name, values in columns.items()})
                reached = end
                if reached in (chunk_end, self.count):
                    yield pieces[0] if len(pieces) == 1 else joined(pieces)
                    pieces = []

    @cached_property
    def failure_count(self) -> int:
        if not any(block.has_failures for block in self._blocks):
            return 0
        return sum(int(np.count_nonzero(chunk["status"] == Status.failed)) for chunk in self)

    @property
    def successes(self) -> Iterable[Columns]:
        """The same chunks without the failed replicates. They too can be read repeatedly."""
        return _Successes(self) if self.failure_count else self

    def first_failure(self) -> tuple[int, str] | None:
        """The first replicate that failed, and its error."""
        block = next((block for block in self._blocks if block.has_failures), None)
        if block is None:
            return None
        index, error = find_first_failure(self._store, self._key, block)
        return (index, error) if index < self.count else None

    def note(self, name: str) -> Any:
        """A note on the whole cell, which its first block holds."""
        return self._store.note(self._key, self._blocks[0], name) if self._blocks else None

    def examples(self, scores_per_rule: int = 1) -> Scores | Regions | None:
        """The first few fitted rules, in the user's coordinates, where p ≤ 2. Call them on points."""
        regions = self.note(REGIONS)
        if regions is not None:
            return Regions.from_json(regions)[: self.count]
        coefficients = self.note(EXAMPLES)
        if coefficients is None:
            return None
        affine, curvature = coefficients
        return Scores(np.array(affine), np.array(curvature))[: self.count * scores_per_rule]
