"""How a fitted score differs from its limit, to second order.

Given the class sizes, the fitted score is the limit for that share of class 1, plus the average of an influence
function ψ over the rows, plus a bias of order 1/n.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from excessrisk_sim.numerics import matrices
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.sampling.designs import Design
from excessrisk_sim.theory.boundary import Boundary


class Noise(NamedTuple):
    """The variance of ψ within the classes, whose sampled shares are s_k."""

    by_class: Floats  # ½·tr(H·Var_k ψ)
    roots: Callable[[], Scores]  # scores whose outer products add up to Σ_k s_k·Var_k ψ; on demand, as they are many

    @classmethod
    def of_linear(cls, variances: list[Floats], shares: Floats, boundary: Boundary) -> Noise:
        """From Var_k ψ as matrices."""
        by_class = np.array([np.vdot(boundary.hessian, variance) / 2 for variance in variances])
        return cls(by_class, partial(_linear_roots, np.tensordot(shares, variances, 1)))


def _linear_roots(covariance: Floats) -> Scores:
    return Scores(matrices.roots(covariance))


@dataclass(frozen=True)
class Expansion:
    noise: Noise
    bias: Scores  # n times the mean error, given the class sizes
    share_slope: Scores  # the derivatives of the limit in the share of class 1
    share_curvature: Scores
    finite_moments: float = math.inf  # ψ has moments of lower order than this
    drift: Scores | None = None  # √n times the mean error, where that does not vanish

    def error_directions(self, design: Design) -> Scores:
        """Scores F_i such that √n times the error tends to F_0 + Σ z_i·F_i, with z standard normal."""
        drift = self.drift or Scores.constant(0, design.population.dim)
        return Scores.joined([drift, self.noise.roots(), self.share_slope * math.sqrt(design.share_variance)])


def log_odds_derivatives(design: Design) -> tuple[Scores, Scores]:
    """The first two derivatives of log(s/(1 − s)) in the share s of class 1, as scores."""
    share = design.share
    dim = design.population.dim
    slope = 1 / (share * (1 - share))
    return Scores.constant(slope, dim), Scores.constant((2 * share - 1) * slope**2, dim)
