"""Kernels for the risk of linear rules, and their excess to full relative precision where the Bayes rule is linear."""

import math
from typing import NamedTuple

import numpy as np

from excessrisk_sim.numerics import linalg
from excessrisk_sim.numerics.compiled import Floats, across_replicates, inlined, kernel
from excessrisk_sim.numerics.linalg import TILE
from excessrisk_sim.populations.components import Component
from excessrisk_sim.populations.elliptical import Elliptical
from excessrisk_sim.populations.problem import Problem

TERMS = 24
NEAR = 0.75  # within this, TERMS terms of the series reach full precision
SMALLEST_SLOPE = 1e-300  # stands in for 0, so that a constant score can be rescaled
LEAST_SEPARATION = 1e-8  # below it, the direction between the means is mostly rounding
MOST_SEPARATION = 1e3  # above it, the density on the boundary has long since underflowed


class _Frame(NamedTuple):
    """Whitened coordinates about a point, with one direction singled out."""

    upper: Floats  # the transposed Cholesky factor of the scale
    band: int  # how many of its columns lie beyond the diagonal
    origin: Floats
    axis: Floats  # a unit vector in whitened coordinates, or 0 if no direction is singled out

    @classmethod
    def of(cls, component: Component, origin: Floats, axis: Floats) -> _Frame:
        band = 0 if component.is_diagonal else len(component.mean)
        return cls(np.ascontiguousarray(component.factor.T), band, origin, axis)


class _BayesRule(NamedTuple):
    """The problem along the axis between the whitened means."""

    separation: float  # the Mahalanobis distance d
    threshold: float  # where the Bayes boundary lies, from the midpoint of the means
    costs: Floats
    series: Floats  # (class, TERMS): the coefficients that `_tail` sums


class _Scratch(NamedTuple):
    white_slopes: Floats  # (p,)
    shifts: Floats  # (TILE,), as are the other two
    losses: Floats
    offsets: Floats


def distances(affine: Floats, component: Component) -> Floats:
    """Each score's value at the centre of a component, in units of its spread there."""
    dim = len(component.mean)
    frame = _Frame.of(component, origin=component.mean, axis=np.zeros(dim))
    out = np.empty(len(affine))
    _distances(affine, frame, np.empty(dim), out)
    return out


class Hyperplane:
    """The Bayes boundary between two Gaussians with a common covariance, whose whitened means differ by `gap`."""

    def __init__(self, problem: Problem[Elliptical], gap: Floats) -> None:
        zero, one = problem.population.components
        separation = float(np.linalg.norm(gap))
        threshold = -math.log(problem.costs[1] / problem.costs[0]) / separation
        # ∫₀ʰ (φ(u + t)/φ(u) − 1) dt = Σ_{k≥1} He_k(−u)·h^(k+1)/(k + 1)!, by the generating function of He_k
        minus_u = [-threshold - separation / 2, separation / 2 - threshold]
        hermite = np.polynomial.hermite_e.hermevander(minus_u, TERMS)
        factorials = np.cumprod(np.arange(1.0, TERMS + 2))
        series = np.ascontiguousarray((hermite / factorials)[:, 1:])
        self._frame = _Frame.of(zero, origin=(zero.mean + one.mean) / 2, axis=gap / separation)
        self._bayes_rule = _BayesRule(separation, threshold, np.array(problem.costs), series)

    @classmethod
    def of(cls, problem: Problem[Elliptical]) -> Hyperplane | None:
        if not problem.population.has_common_covariance:
            return None
        zero, one = problem.population.components
        gap = np.linalg.solve(zero.factor, one.mean - zero.mean)
        if LEAST_SEPARATION < np.linalg.norm(gap) < MOST_SEPARATION:
            return cls(problem, gap)
        return None

    def excess(self, affine: Floats) -> Floats:
        scratch = _Scratch(np.empty(affine.shape[1]), np.empty(TILE), np.empty(TILE), np.empty(TILE))
        out = np.empty(len(affine))
        _hyperplane_excess(affine, self._frame, self._bayes_rule, scratch, out)
        return out


@inlined
def _normal_probability(low: float, high: float) -> float:
    """Φ(high) − Φ(low), from the nearer tail."""
    if low > 0:
        low, high = -high, -low
    return (math.erfc(-high / math.sqrt(2)) - math.erfc(-low / math.sqrt(2))) / 2


@inlined
def _resolve(rule: Floats, frame: _Frame, white_slopes: Floats) -> tuple[float, float, float]:
    """A score's whitened slope along the axis, its squared slope across it, and its value at the origin.

    The score is first divided by its largest slope, so that no square overflows.
    """
    dim = len(frame.axis)
    slopes = rule[1:]
    largest = SMALLEST_SLOPE
    for j in range(dim):
        largest = max(largest, abs(slopes[j]))
    unit = 1 / largest

    along = 0.0
    offset = rule[0] / largest
    for j in range(dim):
        if frame.band:
            whitened = linalg.dot(frame.upper[j][j:], slopes[j:], frame.band - j)
        else:
            whitened = frame.upper[j, j] * slopes[j]
        white_slopes[j] = unit * whitened
        along += white_slopes[j] * frame.axis[j]
        offset += unit * slopes[j] * frame.origin[j]

    across = 0.0
    for j in range(dim):
        across += (white_slopes[j] - along * frame.axis[j]) ** 2
    return along, across, offset


@kernel
def _distances(affine: Floats, frame: _Frame, white_slopes: Floats, out: Floats) -> None:
    for r in range(len(out)):
        _, variance, value = _resolve(affine[r], frame, white_slopes)
        if variance == 0:
            out[r] = np.inf if value > 0 else -np.inf
        else:
            out[r] = value / math.sqrt(variance)


@across_replicates
def _tail(series: Floats, h: float) -> float:
    """h²·Σ series_k·h^k by Horner's rule, with the even and the odd terms summed side by side."""
    even = 0.0
    odd = 0.0
    for k in range(TERMS // 2):
        even = even * (h * h) + series[TERMS - 2 - 2 * k]
        odd = odd * (h * h) + series[TERMS - 1 - 2 * k]
    return float((even + odd * h) * h * h)


@across_replicates
def _displace(alongs: Floats, acrosses: Floats, offsets: Floats, separation: float, threshold: float) -> None:
    """Overwrite `alongs` with each boundary's shift, and `acrosses` with d·(1 − cos), the separation lost to tilt."""
    for r in range(len(offsets)):
        along = alongs[r]
        across = acrosses[r]
        offset = offsets[r]
        length = math.sqrt(along * along + across)
        shift = -offset / length - threshold
        # length − along = across/(length + along), which does not cancel when the tilt is small
        shortfall = across / (length + along) if along > 0 else length - along
        lost = separation * shortfall / length
        if length == 0:  # a constant score, whose boundary is infinitely far
            shift = -np.inf if offset > 0 else np.inf
            lost = 0.0
        alongs[r] = shift
        acrosses[r] = lost


@across_replicates
def _sum_series(shifts: Floats, losses: Floats, series: Floats, density: float, out: Floats) -> None:
    """ℰ = density·(h₁ − h₀ + tail₁(h₁) − tail₀(h₀))"""
    for r in range(len(out)):
        lost = losses[r]
        h0 = shifts[r] - lost / 2
        h1 = shifts[r] + lost / 2
        out[r] = density * (lost + _tail(series[1], h1) - _tail(series[0], h0))


@kernel
def _hyperplane_excess(affine: Floats, frame: _Frame, bayes: _BayesRule, scratch: _Scratch, out: Floats) -> None:
    """ℰ = c₀·(Φ(u₀) − Φ(u₀ + h₀)) + c₁·(Φ(u₁ + h₁) − Φ(u₁)), where the Bayes rule lies u_k from class k.

    The first-order terms cancel, since c₀·φ(u₀) = c₁·φ(u₁). Near the Bayes rule they are never formed.
    """
    white_slopes, shifts, losses, offsets = scratch
    costs = bayes.costs
    u0 = bayes.threshold + bayes.separation / 2
    u1 = bayes.threshold - bayes.separation / 2
    density = costs[0] * math.exp(-u0 * u0 / 2) / math.sqrt(2 * math.pi)
    near = NEAR / (1 + max(abs(u0), abs(u1)) / 2)
    for low in range(0, len(out), TILE):
        excess = out[low : low + TILE]
        for r in range(len(excess)):
            shifts[r], losses[r], offsets[r] = _resolve(affine[low + r], frame, white_slopes)
        _displace(shifts, losses, offsets[: len(excess)], bayes.separation, bayes.threshold)
        # Summing the series for every rule vectorises; those that are too far for it are then done again.
        _sum_series(shifts, losses, bayes.series, density, excess)
        for r in range(len(excess)):
            shift = shifts[r]
            lost = losses[r]
            if not abs(shift) + lost / 2 < near:
                h0 = shift - lost / 2
                h1 = shift + lost / 2
                excess[r] = costs[1] * _normal_probability(u1, u1 + h1) - costs[0] * _normal_probability(u0, u0 + h0)
