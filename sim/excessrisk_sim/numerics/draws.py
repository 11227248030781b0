"""Kernels that draw samples. Each takes one replicate after another, so fewer replicates are a prefix of more.

`sizes` has the number of rows of each replicate and component. A scatter factor is a triangular F with FF' the scatter.
"""

import math
from typing import NamedTuple

import numpy as np

from excessrisk_sim.numerics import linalg, products, variates
from excessrisk_sim.numerics.compiled import Floats, Ints, inlined, kernel, spliced
from excessrisk_sim.numerics.variates import Stream

# With fewer rows than this beyond its rank, noise can be so ill conditioned that it takes two rounds to whiten.
SPARE_ROWS = 4


class Laws(NamedTuple):
    """The elliptical components of a population."""

    centres: Floats
    roots: Floats  # lower triangular factors of the scale matrices
    band: int  # how many columns of a root lie below its diagonal: none, or all
    is_white: bool  # whether the first root is the identity
    dfs: Floats


class _Scratch(NamedTuple):
    """For the change of variables that gives noise a scatter matrix chosen beforehand."""

    gram: Floats  # the scatter of the noise, and then its factor
    mixing: Floats  # the factor that is wanted, times the inverse of that one
    identity: Floats
    centre: Floats
    shift: Floats
    tile: Floats

    @classmethod
    def of(cls, dim: int) -> _Scratch:
        return cls(
            gram=np.zeros((dim, dim)),
            mixing=np.zeros((dim, dim)),
            identity=np.eye(dim),
            centre=np.zeros(dim),
            shift=np.zeros(dim),
            tile=linalg.tile_for(dim),
        )


def gaussian_moments(rng: np.random.Generator, sizes: Ints, laws: Laws, pooled: bool) -> tuple[Floats, Floats]:
    """Each component's mean, and scatter factors: one pooled, or one for each component."""
    count, components = sizes.shape
    dim = laws.centres.shape[1]
    means = np.empty((count, components, dim))
    factors = np.zeros((count, 1 if pooled else components, dim, dim))
    _gaussian_moments(Stream.of(rng), sizes, laws, means, factors, np.zeros(dim))
    return means, factors


def split_pooled(rng: np.random.Generator, sizes: Ints, pooled: Floats) -> Floats:
    """The scatter factors of the classes, given the pooled one."""
    dim = pooled.shape[-1]
    factors = np.zeros((*sizes.shape, dim, dim))
    _split_pooled(Stream.of(rng), sizes, pooled, factors, _Scratch.of(dim))
    return factors


def rows_given_moments(rng: np.random.Generator, sizes: Ints, means: Floats, factors: Floats, rows: Floats) -> None:
    """Fill `rows`, of shape (count, p, n), with Gaussian rows that have exactly these moments."""
    _rows_given_moments(Stream.of(rng), sizes, means, factors, rows, _Scratch.of(rows.shape[1]))


def elliptical_rows(rng: np.random.Generator, sizes: Ints, laws: Laws, rows: Floats) -> None:
    """Fill `rows`, of shape (count, p, n), with the rows of each component in turn."""
    _elliptical_rows(Stream.of(rng), sizes, laws, rows, np.empty(rows.shape[2]))


def moments_of_rows(counts: Ints, rows: Floats, means: Floats, scatters: Floats) -> None:
    """Write the class means, and the lower triangles of the class scatter matrices."""
    _moments_of_rows(counts, rows, means, scatters, linalg.tile_for(rows.shape[1]))


@inlined
def _dof(size: int) -> int:
    """The degrees of freedom of the scatter of so many rows about their mean."""
    return max(size - 1, 0)


@inlined
def _pooled_dof(sizes: Ints) -> int:
    total = 0
    for size in sizes:
        total += _dof(size)
    return total


@inlined
def columns_of(sizes: Ints, component: int) -> tuple[int, int]:
    """Where a component's observations start and stop."""
    start = 0
    for earlier in range(component):
        start += sizes[earlier]
    return start, start + sizes[component]


@inlined
def fill_normal(stream: Stream, values: Floats) -> None:
    for i in range(len(values)):
        values[i] = variates.normal(stream)


@inlined
def _bartlett(stream: Stream, dof: int, size: int, out: Floats) -> None:
    """Bartlett's factor of a standard Wishart matrix: χ on the diagonal, normals below it, `dof` columns at most."""
    for i in range(size):
        row = out[i]
        for j in range(min(i, dof)):
            row[j] = variates.normal(stream)
        if i < dof:
            row[i] = math.sqrt(2 * variates.gamma(stream, (dof - i) / 2))


@kernel
def _gaussian_moments(
    stream: Stream, sizes: Ints, laws: Laws, means: Floats, factors: Floats, no_shift: Floats
) -> None:
    dim = means.shape[2]
    pooled = factors.shape[1] == 1
    for r in range(len(sizes)):
        for component in range(means.shape[1]):
            _gaussian_mean(stream, laws, component, sizes[r, component], means[r, component])
        for component in range(factors.shape[1]):
            factor = factors[r, component]
            dof = _pooled_dof(sizes[r]) if pooled else _dof(sizes[r, component])
            _bartlett(stream, dof, dim, factor)
            if not (pooled and laws.is_white):
                products.transform(factor, 0, dim, laws.roots[component], laws.band, no_shift)


@spliced
def _gaussian_mean(stream: Stream, laws: Laws, component: int, size: int, mean: Floats) -> None:
    """mean ← centre + root·z/√size"""
    root = laws.roots[component]
    standard_error = 1 / math.sqrt(max(size, 1))
    for j in range(len(mean)):
        mean[j] = standard_error * variates.normal(stream)
    for j in range(len(mean) - 1, -1, -1):
        off_diagonal = linalg.dot(root[j], mean, min(j, laws.band))
        mean[j] = laws.centres[component, j] + root[j, j] * mean[j] + off_diagonal


@kernel
def _split_pooled(stream: Stream, sizes: Ints, pooled: Floats, factors: Floats, work: _Scratch) -> None:
    """Class factors F_k = F·C⁻¹·A_k given the pooled F, with A_k Bartlett factors and CC' = Σ A_k·A_k'."""
    dim = factors.shape[2]
    for r in range(len(sizes)):
        rank = min(_pooled_dof(sizes[r]), dim)
        linalg.clear(work.gram)
        for label in range(factors.shape[1]):
            _bartlett(stream, _dof(sizes[r, label]), rank, factors[r, label])
            products.add_gram(work.gram, factors[r, label], rank, rank)
        linalg.cholesky(work.gram, 0, rank, rank)
        linalg.divide(pooled[r, 0], work.gram, rank, work.mixing)
        for label in range(factors.shape[1]):
            products.transform(factors[r, label], 0, rank, work.mixing, rank, work.shift)  # the shift is still 0


@kernel
def _rows_given_moments(
    stream: Stream, sizes: Ints, means: Floats, factors: Floats, rows: Floats, work: _Scratch
) -> None:
    for r in range(len(rows)):
        x = rows[r]
        for j in range(len(x)):
            fill_normal(stream, x[j])
        for component in range(sizes.shape[1]):
            start, stop = columns_of(sizes[r], component)
            _impose_moments(x, start, stop, means[r, component], factors[r, component], work)


@spliced
def _impose_moments(x: Floats, start: int, stop: int, mean: Floats, factor: Floats, work: _Scratch) -> None:
    """Centre the noise in columns `start` to `stop`, whiten it by its own scatter, and give it these moments."""
    rank = min(_dof(stop - start), len(x))
    rounds = 2 if stop - start < rank + SPARE_ROWS else 1
    for done in range(rounds):
        wanted = factor if done == rounds - 1 else work.identity
        products.scatter(x[:rank], start, stop, work.centre, work.gram, work.tile)
        linalg.cholesky(work.gram, 0, rank, rank)
        linalg.divide(wanted, work.gram, rank, work.mixing)
        for j in range(len(x)):
            work.shift[j] = mean[j] - linalg.dot(work.mixing[j], work.centre, rank)
        products.transform(x, start, stop, work.mixing, rank, work.shift)


@kernel
def _elliptical_rows(stream: Stream, sizes: Ints, laws: Laws, rows: Floats, scales: Floats) -> None:
    """centre + √(df/χ²)·root·z for the rows of each component in turn."""
    for r in range(len(rows)):
        x = rows[r]
        for component in range(sizes.shape[1]):
            start, stop = columns_of(sizes[r], component)
            _fill_t_scales(stream, laws.dfs[component], scales[start:stop])
        for j in range(len(x)):
            feature = x[j]
            fill_normal(stream, feature)
            for i in range(len(feature)):
                feature[i] *= scales[i]
        for component in range(sizes.shape[1]):
            start, stop = columns_of(sizes[r], component)
            products.transform(x, start, stop, laws.roots[component], laws.band, laws.centres[component])


@spliced
def _fill_t_scales(stream: Stream, df: float, scales: Floats) -> None:
    """√(df/χ²), which turns a normal vector into a t vector."""
    if df == np.inf:
        linalg.fill(scales, 1.0)
        return
    for i in range(len(scales)):
        scales[i] = variates.gamma(stream, df / 2)
    for i in range(len(scales)):  # apart from the draws, this loop vectorises
        scales[i] = math.sqrt(df / 2 / scales[i])


@kernel
def _moments_of_rows(counts: Ints, rows: Floats, means: Floats, scatters: Floats, tile: Floats) -> None:
    for r in range(len(rows)):
        for label in range(counts.shape[1]):
            start, stop = columns_of(counts[r], label)
            products.scatter(rows[r], start, stop, means[r, label], scatters[r, label], tile)


@kernel
def factorise(sizes: Ints, scatters: Floats) -> None:
    """Overwrite pooled or class scatter matrices with factors of the rank that their counts allow."""
    pooled = scatters.shape[1] == 1
    dim = scatters.shape[2]
    for r in range(len(sizes)):
        for label in range(scatters.shape[1]):
            dof = _pooled_dof(sizes[r]) if pooled else _dof(sizes[r, label])
            linalg.cholesky(scatters[r, label], 0, dim, min(dof, dim))
