"""Draws training samples: moments first where their law is known, and otherwise rows first."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from excessrisk_sim.numerics import draws
from excessrisk_sim.numerics.batches import aligned, power_of_two
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.linalg import on_cache_line
from excessrisk_sim.populations.elliptical import Elliptical
from excessrisk_sim.sampling.designs import Design, DrawsLabelledRows
from excessrisk_sim.sampling.sample import Reads, Rows, Sample
from excessrisk_sim.sampling.streams import Purpose, Streams
from excessrisk_sim.sampling.subsets import Subsets
from excessrisk_sim.user_code.activity import Phase, track_call

NUMBERS_IN_CACHE = 2**18  # rows are drawn so few at a time that they are still in the cache when they are read


def sampler_for(design: Design, seed: int, n: int) -> Sampler:
    """The first that applies."""
    population = design.population
    if isinstance(design, Subsets):
        return _SubsetSampler(design, seed, n)
    if isinstance(design, DrawsLabelledRows):
        return _LabelledSampler(design, seed, n)
    if isinstance(population, Elliptical) and population.df == math.inf:
        return _GaussianSampler(design, seed, n, population)
    return Sampler(design, seed, n)


class Sampler:
    """The samples of size n from any population. It draws rows, and works out their moments if those are read."""

    def __init__(self, design: Design, seed: int, n: int) -> None:
        self.design = design
        self.n = n
        self.dim = design.population.dim
        components = design.population.component_count
        self.streams = Streams(seed, design.stream_key, n, self.dim, components)

    def draw(self, start: int, stop: int, reads: Reads) -> Iterator[Sample]:
        """Replicates `start` to `stop`, in batches of bounded size."""
        for base, low, high in aligned(start, stop, self.streams.block):
            block = self._with_sizes(base, high - base)
            if reads == "nothing":
                yield self._with_rows_on_demand(block.between(low, high))
            else:
                yield from self._from_block(block, low, high, reads)

    def draws_rows(self, reads: Reads) -> bool:
        return reads != "nothing"

    def _with_rows_on_demand(self, sample: Sample) -> Sample:
        """For a measure that reads the rows, where the estimator does not."""

        def rows() -> Iterator[Rows]:
            for batch in self.draw(sample.first, sample.first + len(sample), "rows"):
                offset = batch.first - sample.first
                for part, x in batch.rows():
                    yield Rows(slice(offset + part.start, offset + part.stop), x)

        return replace(sample, rows=rows)

    def _with_sizes(self, base: int, count: int) -> Sample:
        counts = self.design.draw_counts(self.streams, base, count)
        sizes = self.design.draw_component_sizes(self.streams, base, counts)
        return Sample(self.streams, self.design.population.coordinates, base, counts, sizes)

    def _from_block(self, block: Sample, start: int, stop: int, reads: Reads) -> Iterator[Sample]:
        for first, low, high in aligned(start, stop, self.streams.group):
            group = self._prepared(block.between(first, high))
            sample = replace(group.between(low, high), rows=partial(self._rows, group, low, high))
            yield sample if reads == "rows" else self._with_class_moments(sample, reads)

    def _prepared(self, group: Sample) -> Sample:
        """With whatever its rows are drawn from."""
        return group

    def _rows(self, group: Sample, start: int, stop: int) -> Iterator[Rows]:
        """A chunk is drawn from its beginning, and its replicates before `start` are passed over."""
        few = power_of_two(NUMBERS_IN_CACHE / (self.n * self.dim), self.streams.chunk)
        room = on_cache_line(few, self.dim, self.n)
        for first, _, end in aligned(start, stop, self.streams.chunk):
            rng = self.streams.open(Purpose.rows, first)
            for _, low, high in aligned(first, end, few):
                rows = room[: high - low]
                self._fill(rng, group, slice(low - group.first, high - group.first), rows)
                if high > start:
                    yield Rows(slice(max(low - start, 0), high - start), rows[max(start - low, 0) :])

    def _fill(self, rng: np.random.Generator, group: Sample, part: slice, rows: Floats) -> None:
        self.design.population.draw(rng, group.sizes[part], rows)

    def _with_class_moments(self, sample: Sample, reads: Reads) -> Sample:
        return with_moments_of_rows(sample, reads)


class _LabelledSampler(Sampler):
    """For a population that draws the labels with the rows. Each replicate has a stream of its own."""

    design: DrawsLabelledRows

    def draws_rows(self, reads: Reads) -> bool:
        return True

    def draw(self, start: int, stop: int, reads: Reads) -> Iterator[Sample]:
        population = self.design.population
        for _, low, high in aligned(start, stop, self.streams.chunk):
            rows = on_cache_line(high - low, self.dim, self.n)
            counts = np.empty((high - low, population.class_count), np.int64)
            with population.drawing():
                for index in range(high - low):
                    with track_call(Phase.draw, low + index):
                        x, y = self.design.draw_sample(self.streams, low + index)
                    rows[index] = x.T
                    counts[index] = np.bincount(y, minlength=population.class_count)
            sample = Sample(self.streams, population.coordinates, low, counts, counts).holding(rows)
            yield sample if reads in ("rows", "nothing") else with_moments_of_rows(sample, reads)


class _SubsetSampler(_LabelledSampler):
    """Its samples also know the rows that they left out."""

    design: Subsets

    def draw(self, start: int, stop: int, reads: Reads) -> Iterator[Sample]:
        for sample in super().draw(start, stop, reads):
            yield replace(sample, left_out=partial(self.design.left_out, self.streams))


class _GaussianSampler(Sampler):
    """For Gaussian components: their moments are drawn directly, at the same cost for any n, and rows given those."""

    def __init__(self, design: Design, seed: int, n: int, population: Elliptical) -> None:
        super().__init__(design, seed, n)
        self._population = population

    def draws_rows(self, reads: Reads) -> bool:
        return reads == "rows"

    def _from_block(self, block: Sample, start: int, stop: int, reads: Reads) -> Iterator[Sample]:
        pooled = self._population.has_common_covariance
        rng = self.streams.open(Purpose.moments, block.first)
        means, factors = draws.gaussian_moments(rng, block.sizes, self._population.laws, pooled)
        block = replace(block, means=means, factors=factors)
        if pooled and reads == "pooled":
            yield self._with_rows_on_demand(block.between(start, stop))
        else:
            yield from super()._from_block(block, start, stop, reads)

    def _prepared(self, group: Sample) -> Sample:
        if not self._population.has_common_covariance:
            return group
        rng = self.streams.open(Purpose.split, group.first)
        return replace(group, factors=draws.split_pooled(rng, group.sizes, group.factors))

    def _fill(self, rng: np.random.Generator, group: Sample, part: slice, rows: Floats) -> None:
        draws.rows_given_moments(rng, group.sizes[part], group.means[part], group.factors[part], rows)

    def _with_class_moments(self, sample: Sample, reads: Reads) -> Sample:
        """A class's scatter is that within its components, plus that between them."""
        if reads == "classes" and self._population.is_gaussian:
            return sample
        means = []
        scatters = []
        for label in range(self._population.class_count):
            own = self._population.labels == label
            sizes = sample.sizes[:, own, None]
            mean = (sizes * sample.means[:, own]).sum(axis=1) / np.maximum(sample.counts[:, label, None], 1)
            between = np.sqrt(sizes) * (sample.means[:, own] - mean[:, None])
            within = sample.factors[:, own]
            means.append(mean)
            scatters.append((within @ within.mT).sum(axis=1) + between.mT @ between)
        return _with_factors(sample, np.stack(means, axis=1), np.stack(scatters, axis=1), reads)


def with_moments_of_rows(sample: Sample, reads: Reads) -> Sample:
    dim = len(sample.coordinates.centre)
    means = np.empty((*sample.counts.shape, dim))
    scatters = np.empty((*sample.counts.shape, dim, dim))
    for part, rows in sample.rows():
        draws.moments_of_rows(sample.counts[part], rows, means[part], scatters[part])
    return _with_factors(sample, means, scatters, reads)


def _with_factors(sample: Sample, means: Floats, scatters: Floats, reads: Reads) -> Sample:
    if reads == "pooled":
        scatters = scatters.sum(axis=1, keepdims=True)
    factors = np.ascontiguousarray(scatters)
    draws.factorise(sample.counts, factors)
    return replace(sample, means=means, factors=factors)
