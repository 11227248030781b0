"""Lines through a simulated curve: where it tends, and how fast the excess risk falls."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from excessrisk_analysis import fallbacks
from excessrisk_analysis.records import SummaryRow
from excessrisk_analysis.summary import NEGLIGIBLE_MEAN
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import UNKNOWN, Estimate

MISFIT_LEVEL = 0.01  # of the chi-square test that the points are not on a line
VAGUEST_RATE = 1  # a larger standard error cannot tell 1/n from no fall at all
LEAST_RELATIVE_SE = 1e-12  # gives an exact point a finite weight


class Points(NamedTuple):
    """Scaled excess risks, less what is due to rounding the class sizes."""

    n: Floats
    values: Floats
    se: Floats

    @classmethod
    def of(cls, rows: list[SummaryRow]) -> Points:
        return cls(
            n=np.array([row.n for row in rows], float),
            values=np.array([row.scaled_excess - row.rounding for row in rows], float),
            se=np.array([row.scaled_excess_se for row in rows], float),
        )


class Line(NamedTuple):
    intercept: Estimate
    slope: Estimate
    misfits: bool  # the points stray from it by more than their noise


def extrapolate(points: Points, power: float) -> Line:
    """Its intercept is the limit, if the curve approaches that like n^−power."""
    return _fit_line((points.n[-1] / points.n) ** power, points.values, points.se)


def decay_rate(rows: list[SummaryRow]) -> Estimate:
    """The power of n at which E[ℰ] − floor falls."""
    positive = [row for row in rows if row.scaled_excess - row.rounding > NEGLIGIBLE_MEAN * row.n]
    n, values, se = Points.of([row for row in positive if not fallbacks.dominant(row)])
    rate = _fit_line(np.log(n), np.log(values / n), se / values).slope
    return UNKNOWN if rate.se > VAGUEST_RATE else rate


def _fit_line(x: Floats, y: Floats, se: Floats) -> Line:
    """By weighted least squares; a poor fit widens the errors."""
    if len(x) < 2:
        return Line(UNKNOWN, UNKNOWN, misfits=False)
    unit = float(np.abs(y).max()) or 1.0  # keeps the weights within the range of a double
    y = y / unit
    weights = 1 / np.maximum(se / unit, LEAST_RELATIVE_SE) ** 2

    x_mean = np.average(x, weights=weights)
    y_mean = np.average(y, weights=weights)
    x_squares = weights @ (x - x_mean) ** 2
    slope = weights @ ((x - x_mean) * (y - y_mean)) / x_squares
    intercept = y_mean - slope * x_mean

    chi_square = weights @ (y - y_mean - slope * (x - x_mean)) ** 2
    dof = len(x) - 2
    dispersion = max(1.0, chi_square / dof) if dof else 1.0
    intercept_se = math.sqrt(dispersion * (1 / weights.sum() + x_mean**2 / x_squares))
    slope_se = math.sqrt(dispersion / x_squares)
    return Line(
        intercept=Estimate(float(intercept), intercept_se).times(unit),
        slope=Estimate(float(slope), slope_se).times(unit),
        misfits=bool(dof > 0 and special.chdtrc(dof, chi_square) < MISFIT_LEVEL),
    )
