"""The nodes of one component's integral over a boundary, by the trapezoid rule along a contour.

Tilting a standard Gaussian z by exp(s·g), with g = Σ λ·z² + β·z + c, leaves a Gaussian with variances 1/(1 − 2sλ) and
means s·β/(1 − 2sλ). The rule converges exponentially for such analytic integrands (Trefethen and Weideman, 2014).
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from excessrisk_sim.errors import NoTheory
from excessrisk_sim.numerics import contour
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.populations.components import Component
from excessrisk_sim.theory.nodes import Complexes, Nodes

USUAL_REACH = 8  # along the contour; only an integrand that has not died out by then is followed further
SURVEY_STEP = 0.25  # in the search for where it dies out
NEGLIGIBLE = 1e-14  # of the largest term so far: rounding
LARGEST_LAST_TERM = 1e-7  # likewise; cutting the sum at a larger term would show in the constant
STEPS = (1 / 8, 1 / 16, 1 / 32, 1 / 64)
AGREEMENT = 1e-8  # with the sum over every other node; halving the step about squares the error


class CanonicalScore(NamedTuple):
    """g = Σ λ·z² + β·z + c, where x = the component's mean + axes·z."""

    axes: Floats
    lam: Floats
    beta: Floats
    c: float
    is_linear: bool


class Hyperbola(NamedTuple):
    """The contour s(u) = (saddle + across·(cosh u − 1) + i·up·sinh u)/scale."""

    scale: float
    saddle: float
    across: float
    up: float

    def points(self, u: Floats) -> Complexes:
        return np.asarray((self.saddle + self.across * (np.cosh(u) - 1) + 1j * self.up * np.sinh(u)) / self.scale)

    def weights(self, u: Floats, step: float) -> Complexes:
        """ds/(πi) by the trapezoid rule. Only u ≥ 0 is needed, since the other half is its conjugate."""
        velocity = self.up * np.cosh(u) - 1j * self.across * np.sinh(u)
        widths = np.where(u == 0, step / 2, step)
        return np.asarray(velocity * widths / (math.pi * abs(self.scale)))


class Functionals(NamedTuple):
    slope: Nodes  # F ↦ mass·E[δ(g)·F]
    curvature: Nodes  # F ↦ mass·E[δ'(g)·F]
    terms: Complexes  # each node's term for a typical F, by which convergence is judged


@dataclass(frozen=True)
class BoundaryIntegral:
    component: Component
    mass: float
    score: CanonicalScore
    path: Hyperbola
    degree: int  # of the changes of score
    true_score: bool

    def functionals(self) -> Functionals:
        """With the step halved until the sum settles."""
        reach = self._reach()
        for step in STEPS:
            found = self._trapezoid(np.arange(0, reach + step / 2, step), step)
            change = found.terms.sum() - 2 * found.terms[::2].sum()
            if abs(change.real) < AGREEMENT * np.abs(found.terms).sum():
                break
        return found

    def _reach(self) -> float:
        """How far along the contour the terms matter."""
        for limit in USUAL_REACH, contour.FURTHEST:
            with np.errstate(all="ignore"):
                sizes = np.abs(self._trapezoid(np.arange(0, limit, SURVEY_STEP), 1.0).terms)
                relative = np.nan_to_num(sizes / np.maximum.accumulate(sizes), nan=np.inf)
            negligible = relative < NEGLIGIBLE
            if negligible.any():
                return float(negligible.argmax() * SURVEY_STEP)
        if relative.min() > LARGEST_LAST_TERM:
            raise NoTheory("The boundary integral does not converge: the tails are too heavy or κ is nearly 0.")
        return float(relative.argmin() * SURVEY_STEP)

    def _trapezoid(self, u: Floats, step: float) -> Functionals:
        score = self.score
        df = self.component.df
        s = self.path.points(u)
        variances = 1 / (1 - 2 * np.outer(s, score.lam))
        means = s[:, None] * score.beta * variances

        # E exp(s·g) = exp(h)·Π √variance. Averaging over a t law's random scale turns exp(h) into (1 − 2h/df)^(−df/2).
        h = s * (score.c + means @ score.beta / 2)
        stretch = 1 - 2 * h / df
        exponent = h if df == math.inf else -df / 2 * _log1p(-2 * h / df)
        log_volume = 0 if score.is_linear else np.log(variances).sum(axis=1) / 2
        weights = self.mass * self.path.weights(u, step) * np.exp(exponent + log_volume) / stretch

        inverse_df = 1 / df
        slope = Nodes(self.component.mean, score.axes, weights, means, variances * stretch[:, None])
        curvature = replace(slope, weights=weights * s * (1 + 2 * inverse_df) / stretch)

        decisive = slope if self.true_score else curvature
        mean_square = 1 + (means**2).sum(axis=1) + slope.variances.sum(axis=1)
        terms = decisive.weights * mean_square**self.degree
        if df < math.inf:
            curvature = _with_random_variance(curvature, inverse_df)
        return Functionals(slope, curvature, terms)


def _with_random_variance(nodes: Nodes, inverse_df: float) -> Nodes:
    """F² is quadratic in a t law's random variance, so two values of it give the exact average."""
    factors = (1 + np.array([-1, 1]) * math.sqrt(2 * inverse_df)) / (1 + 2 * inverse_df)
    return replace(
        nodes,
        weights=np.tile(nodes.weights / 2, 2),
        means=np.tile(nodes.means, (2, 1)),
        variances=np.concatenate(factors[:, None, None] * nodes.variances),
    )


def _log1p(z: Complexes) -> Complexes:
    # NumPy's complex log1p loses the digits that a large df would multiply.
    log_modulus = np.log1p(z.real * (2 + z.real) + z.imag**2) / 2
    angle = np.arctan2(z.imag, 1 + z.real)
    return np.asarray(log_modulus + 1j * angle)
