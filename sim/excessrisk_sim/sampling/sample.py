"""A batch of training samples."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.populations.coordinates import Coordinates
from excessrisk_sim.populations.points import Points
from excessrisk_sim.sampling.streams import Purpose, Streams

# What an estimator uses of a sample: the class means with one pooled scatter matrix or one for each class, or the rows.
Reads = Literal["nothing", "pooled", "classes", "rows"]


class Rows(NamedTuple):
    """The rows of a few replicates. The next few are drawn over them, so copy what you keep."""

    part: slice  # their place in the batch
    x: Floats  # (few, p, n), in order of class


class LeftOutRows(NamedTuple):
    """The rows of a finite population that a replicate was not trained on."""

    points: Points
    halves: Ints  # 0 or 1; a row is in the same half in every replicate
    prior: float | None  # to which the classes are weighted, unless the sample is a simple random one


class Dataset(NamedTuple):
    """One replicate as a user would meet it: in their coordinates, and in random order."""

    x: Floats
    y: Ints
    rng: np.random.Generator  # its own


@dataclass(frozen=True)
class Sample:
    """Consecutive replicates, holding the parts that were asked for."""

    streams: Streams
    coordinates: Coordinates
    first: int
    counts: Ints  # (count, classes): the class sizes
    sizes: Ints  # (count, components)
    # While a sample is being drawn, means and factors are those of the components. FF' is a scatter matrix.
    means: Floats = field(default_factory=partial(np.empty, 0))  # (count, classes, p)
    factors: Floats = field(default_factory=partial(np.empty, 0))  # (count, 1 or classes, p, p)
    rows: Callable[[], Iterator[Rows]] = field(default=partial(iter, ()))
    # Of a finite population: the rows that a replicate did not get, by its number.
    left_out: Callable[[int], LeftOutRows] | None = None

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def n(self) -> int:
        return self.streams.n

    @cached_property
    def ones(self) -> Ints:
        return self.counts[:, 1].copy()

    @property
    def one_class(self) -> NDArray[np.bool_]:
        """Whether all of a replicate's rows have one label."""
        return np.asarray(np.logical_or.reduce([sizes == self.n for sizes in self.counts.T]))

    @cached_property
    def lacks_class(self) -> NDArray[np.bool_]:
        return np.asarray(np.logical_or.reduce([sizes == 0 for sizes in self.counts.T]))

    def between(self, start: int, stop: int) -> Sample:
        """These replicates, without their rows."""
        part = slice(start - self.first, stop - self.first)
        return replace(
            self,
            first=start,
            counts=self.counts[part],
            sizes=self.sizes[part],
            means=self.means[part],
            factors=self.factors[part],
            rows=partial(iter, ()),
        )

    def labels(self, part: slice) -> Ints:
        """Of the rows of these replicates."""
        counts = self.counts[part]
        return np.repeat(np.tile(np.arange(counts.shape[1]), len(counts)), counts.ravel()).reshape(-1, self.n)

    def in_parts(self, size: int) -> Iterator[Sample]:
        """A few replicates at a time, each part with its rows at hand until the next is taken."""
        for part, x in self.rows():
            for start in range(0, len(x), size):
                rows = x[start : start + size]
                first = self.first + part.start + start
                yield self.between(first, first + len(rows)).holding(rows)

    def of_rows(self, x: Floats, labels: Ints, part: slice, tag: int) -> Sample:
        """Some of the rows of these replicates, still in order of class. `tag` tells such subsamples apart."""
        n = labels.shape[1]
        counts = np.column_stack([(labels == label).sum(axis=1) for label in range(self.counts.shape[1])])
        streams = self.streams.for_subsample(n, tag)
        return Sample(streams, self.coordinates, self.first + part.start, counts, counts).holding(x)

    def holding(self, x: Floats) -> Sample:
        return replace(self, rows=partial(iter, [Rows(slice(0, len(x)), x)]))

    def own_stream(self) -> tuple[np.random.Generator, int]:
        """A stream for an estimator's own noise, and how many replicates come before this batch in it."""
        skipped = self.first % self.streams.block
        return self.streams.open(Purpose.estimator, self.first - skipped), skipped

    def datasets(self) -> Iterator[Dataset]:
        for part, rows in self.rows():
            # All at once, since between two fits this code would have left the cache.
            rngs = [self.streams.open(Purpose.replicate, self.first + index) for index in range(part.start, part.stop)]
            orders = np.array([rng.permutation(self.n) for rng in rngs])
            in_order = self.coordinates.points_to_user(rows.mT)
            shuffled = [x.take(order, axis=0) for x, order in zip(in_order, orders, strict=True)]
            labels = np.take_along_axis(self.labels(part), orders, axis=1)
            yield from map(Dataset, shuffled, labels, rngs, strict=True)
