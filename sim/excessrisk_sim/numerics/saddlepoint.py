"""The saddlepoint of K(s) − log s, for the cumulant function K of a quadratic form. `contour` has the notation."""

from typing import NamedTuple

import numpy as np

from excessrisk_sim.numerics.compiled import Floats, inlined, spliced

UNDERFLOW = -745  # e^K bounds the tail, and below this it is 0 in doubles
MOST_STEPS = 2000  # enough for bisection to cross the whole range of doubles
NEAR_ENOUGH = 0.05  # in standard deviations of the integrand's peak; any point near it gives the same integral
NARROWEST_BRACKET = 1e-14  # relative; rounding allows no better


class Form(NamedTuple):
    """g = c + Σ (λ_j z_j² + β_j z_j), under a t law or, where df is infinite, a Gaussian."""

    lam: Floats
    beta_squared: Floats
    c: float
    df: float


class Saddlepoint(NamedTuple):
    s: float
    cumulant: float  # K(s)
    slope: float  # of K(s) − log s
    curvature: float  # of K(s) − log s
    tilted: Form  # the form whose cumulant function is K(s + z) − K(s)


@inlined
def _tilt(form: Form, s: float, room: Floats) -> Saddlepoint:
    """K and its derivatives at s; K is NaN beyond its domain. The tilted form is written to the two rows of `room`."""
    tilted_lam = room[0]
    tilted_beta_squared = room[1]
    log_determinant = 0.0
    h = form.c * s
    h_slope = form.c
    h_curvature = 0.0
    slope = -1 / s
    curvature = 1 / (s * s)
    for j in range(len(form.lam)):
        lam = form.lam[j]
        beta_squared = form.beta_squared[j]
        d = 1 / (1 - 2 * lam * s)
        tilted_lam[j] = lam * d
        tilted_beta_squared[j] = beta_squared * d**3
        log_determinant += np.log(d)
        h += beta_squared * s * s * d / 2
        h_slope += beta_squared * s * d * (1 - lam * s) * d
        h_curvature += tilted_beta_squared[j]
        slope += lam * d
        curvature += 2 * (lam * d) ** 2
    df = form.df
    outer = h if df == np.inf else -df / 2 * np.log1p(-2 * h / df)  # G(h)
    outer_slope = 1 / (1 - 2 * h / df)  # G'(h)
    for j in range(len(form.lam)):
        tilted_beta_squared[j] *= outer_slope
    tilted_c = outer_slope * h_slope
    slope += tilted_c
    curvature += outer_slope * h_curvature + 2 / df * tilted_c**2
    tilted = Form(tilted_lam, tilted_beta_squared, tilted_c, df)
    return Saddlepoint(s, log_determinant / 2 + outer, slope, curvature, tilted)


@spliced
def find(form: Form, room: Floats) -> tuple[bool, Saddlepoint]:
    """Newton's method in a bracket. Returns whether it ended, at the saddlepoint or where e^K underflows, and where."""
    low = 0.0
    high = np.inf
    for j in range(len(form.lam)):
        if form.lam[j] > 0:
            high = min(high, 0.5 / form.lam[j])
    s = min(1.0, high / 2)
    for _ in range(MOST_STEPS):
        point = _tilt(form, s, room)
        if point.cumulant < UNDERFLOW:
            return True, point
        inside = point.cumulant < np.inf
        is_level = abs(point.slope) < NEAR_ENOUGH * np.sqrt(point.curvature)
        if inside and (is_level or high - low < NARROWEST_BRACKET * s):
            return True, point
        if inside and point.slope < 0:
            low = s
        else:
            high = s
        s -= point.slope / point.curvature
        if not (inside and low < s < high):
            s = (low + high) / 2
    return False, point
