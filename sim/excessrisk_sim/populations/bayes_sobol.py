"""∫ min(w₀, w₁) in three or more coordinates, by importance sampling at scrambled Sobol points.

Points come from the components and from bridges between them. Each is weighted by the summed density of all these
sources, which is the balance heuristic of Veach and Guibas (1995).
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from excessrisk_sim.numerics.batches import power_of_two
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.distributions import log_radial_density
from excessrisk_sim.populations.components import Component

SCRAMBLES = 16
MOST_POINTS = 2**14  # from each source, in each scrambling
FEWEST_POINTS = 2**4
DENSITY_BUDGET = 2.5e8  # evaluations of a density in few dimensions, which take a few seconds
BATCH_POINTS = 2**12
MOST_BRIDGES = 4
MOST_BRIDGE_CANDIDATES = 32
BRIDGE_EXPONENTS = np.linspace(0.05, 0.95, 19)
HALF_CELL = 2.0**-31  # Sobol points are multiples of 2⁻³⁰; the middle of a cell is never 0


class _Source(NamedTuple):
    """A law that points are drawn from: `law` on the informative subspace, and spherical outside it."""

    law: Component
    spread: float


class _Bridge(NamedTuple):
    log_overlap: float
    source: _Source


def integrate(parts: list[Component], spreads: list[float], radial_dims: int) -> tuple[float, float]:
    """The risk, and its standard error over scramblings.

    Each part is spherical, with its spread, in `radial_dims` further coordinates.
    """
    from scipy.stats import qmc

    dim = len(parts[0].mean)
    components = [_Source(each, spread) for each, spread in zip(parts, spreads, strict=True)]
    sources = components + _bridges(components, radial_dims)
    count = _points_per_source(len(sources), dim)
    ratio = _RiskOverDensity(sources, len(components), radial_dims)
    step = max(1, BATCH_POINTS // len(sources))
    estimates = np.zeros(SCRAMBLES)
    for scramble in range(SCRAMBLES):
        uniform = qmc.Sobol(dim + 2, seed=scramble).random(count) + HALF_CELL
        for first in range(0, count, step):
            points, squared_radii = _points(sources, uniform[first : first + step], radial_dims)
            estimates[scramble] += ratio(points, squared_radii).sum() / count
    return float(estimates.mean()), float(estimates.std(ddof=1) / math.sqrt(SCRAMBLES))


def _points_per_source(sources: int, dim: int) -> int:
    """Every source's density is needed at every source's points, so many sources get fewer points each."""
    density_cost = 1 + dim / 10 + dim**2 / 1000
    affordable = DENSITY_BUDGET / (SCRAMBLES * sources**2 * density_cost)
    return max(FEWEST_POINTS, power_of_two(affordable, MOST_POINTS))


def _points(sources: list[_Source], uniform: Floats, radial_dims: int) -> tuple[Floats, Floats]:
    """Each source's image of these uniform points: columns in the subspace, and squared distances from it."""
    # The first column gives a t law's random scale, the second the radius, and the rest the point in the subspace.
    normal = special.ndtri(uniform[:, 2:]).T
    chi_square = special.chdtri(radial_dims, uniform[:, 1]) if radial_dims else np.zeros(len(uniform))
    finite_dfs = {law.df for law, _ in sources} - {math.inf}
    stretches = {df: df / special.chdtri(df, uniform[:, 0]) for df in finite_dfs}
    points = []
    squared_radii = []
    for law, spread in sources:
        stretch = stretches.get(law.df, 1.0)
        points.append(law.mean[:, None] + np.sqrt(stretch) * (law.factor @ normal))
        squared_radii.append(spread * stretch * chi_square)
    return np.hstack(points), np.concatenate(squared_radii)


def _bridges(components: list[_Source], radial_dims: int) -> list[_Source]:
    """Laws ∝ w₀^(1 − t)·w₁^t that sit where two components overlap, which their own points may never reach.

    For each pair, t minimises the integral of that product (Chernoff's bound); the largest overlaps are kept.
    Where there are many pairs, the bound at t = ½ (Bhattacharyya's) picks those that are worth the search.
    """
    by_class = [[each for each in components if each.law.label == label] for label in (0, 1)]
    pairs = sorted(product(*by_class), key=lambda pair: _bridge(pair, 0.5, radial_dims).log_overlap)
    best = []
    for pair in pairs[-MOST_BRIDGE_CANDIDATES:]:
        bridges = [_bridge(pair, t, radial_dims) for t in BRIDGE_EXPONENTS]
        best.append(min(bridges, key=lambda bridge: bridge.log_overlap))
    best.sort(key=lambda bridge: bridge.log_overlap)
    return [bridge.source for bridge in best[-MOST_BRIDGES:]]


def _bridge(pair: tuple[_Source, ...], t: float, radial_dims: int) -> _Bridge:
    zero, one = pair
    precision0 = (1 - t) * np.linalg.inv(zero.law.scale)
    precision1 = t * np.linalg.inv(one.law.scale)
    scale = np.linalg.inv(precision0 + precision1)
    mean = scale @ (precision0 @ zero.law.mean + precision1 @ one.law.mean)
    law = Component(label=0, share=1.0, mean=mean, scale=(scale + scale.T) / 2, df=min(zero.law.df, one.law.df))
    spread = 1 / ((1 - t) / zero.spread + t / one.spread)
    log_height = (1 - t) * _log_height(zero, mean, radial_dims) + t * _log_height(one, mean, radial_dims)
    log_overlap = log_height + law.log_volume + radial_dims / 2 * math.log(spread)
    return _Bridge(log_overlap, _Source(law, spread))


def _log_height(source: _Source, point: Floats, radial_dims: int) -> float:
    law, spread = source
    return math.log(law.share) + float(law.log_density(point[None])[0]) - radial_dims / 2 * math.log(spread)


class _RiskOverDensity:
    """min(w₀, w₁) over the summed densities of the sources, of which the components are the first."""

    def __init__(self, sources: list[_Source], components: int, radial_dims: int) -> None:
        self.sources = sources
        self.radial_dims = radial_dims
        self.whiteners = [np.linalg.inv(law.factor) for law, _ in sources]
        self.log_volumes = [law.log_volume + radial_dims / 2 * math.log(spread) for law, spread in sources]
        self.masses = np.zeros((2, len(sources)))
        for index, (law, _) in enumerate(sources[:components]):
            self.masses[law.label, index] = law.share

    def __call__(self, points: Floats, squared_radii: Floats) -> Floats:
        logs = np.empty((len(self.sources), len(squared_radii)))
        for index, (law, spread) in enumerate(self.sources):
            white = self.whiteners[index] @ (points - law.mean[:, None])
            distance = np.einsum("ij,ij->j", white, white) + squared_radii / spread
            logs[index] = log_radial_density(distance, len(points) + self.radial_dims, law.df) - self.log_volumes[index]
        logs -= logs.max(axis=0)
        densities = np.exp(logs, out=logs)
        return np.asarray((self.masses @ densities).min(axis=0) / densities.sum(axis=0))
