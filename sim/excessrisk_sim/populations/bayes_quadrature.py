"""∫ min(w₀, w₁) in one or two coordinates: exact along the first between the ties, and adaptive along the second."""

import math
from itertools import pairwise

import numpy as np

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.distributions import log_radial_density
from excessrisk_sim.populations.components import Component
from excessrisk_sim.populations.line_risk import Line

# Steps to a component's width in the search for ties. What one line of many misses is a tiny part of the plane.
STEPS_ON_ONLY_LINE = 100
STEPS_ON_EACH_LINE = 5
ERROR_ON_ONLY_LINE = 1e-13  # rounding, since the integral between ties is exact
TOLERANCE_PER_COMPONENT = 5e-13  # on each piece of the quadrature
TOTAL_TOLERANCE = 5e-10
MOST_SUBDIVISIONS = 1000  # of a piece
CUTS_ON_EACH_SIDE = 4  # of a component; they are at least two of its widths apart


def integrate(parts: list[Component], spreads: list[float], radial_dims: int) -> tuple[float, float]:
    """The risk and its error. Each part is spherical, with its spread, in `radial_dims` further coordinates."""
    from scipy.integrate import quad

    slices = _Slices(parts, spreads, radial_dims)
    if len(parts[0].mean) == 1 and not radial_dims:
        return slices.marginal.risk(STEPS_ON_ONLY_LINE), ERROR_ON_ONLY_LINE
    cuts = slices.cuts()
    tolerance = min(TOLERANCE_PER_COMPONENT * len(parts), TOTAL_TOLERANCE / len(cuts))
    pieces = []
    for low, high in pairwise(cuts):
        # With the full output, quad does not warn; the error that it returns tells the same.
        result = quad(slices.risk_at, low, high, epsabs=tolerance, epsrel=0, limit=MOST_SUBDIVISIONS, full_output=True)
        pieces.append(result[:2])
    risk, error = np.sum(pieces, axis=0)
    return float(risk), float(error)


class _Slices:
    """The components along the first axis, given the second coordinate, which is flat or radial."""

    def __init__(self, parts: list[Component], spreads: list[float], radial_dims: int) -> None:
        self.radial_dims = radial_dims
        self.given_dims = radial_dims or 1  # how many coordinates the second one stands for
        self.labels = np.array([each.label for each in parts])
        self.log_masses = np.log([each.share for each in parts])
        self.means = np.array([each.mean for each in parts])
        self.scales = np.array([each.scale for each in parts])
        self.dfs = np.array([each.df for each in parts], float)
        self.spreads = np.array(spreads)

    @property
    def marginal(self) -> Line:
        return Line(self.labels, self.log_masses, self.means[:, 0], np.sqrt(self.scales[:, 0, 0]), self.dfs)

    def cuts(self) -> Floats:
        """Pieces of the second axis, so short near each component that the quadrature cannot step over it."""
        if self.radial_dims:
            middles = np.sqrt(self.spreads * self.radial_dims)
            widths = np.sqrt(self.spreads)
        else:
            middles = self.means[:, 1]
            widths = np.sqrt(self.scales[:, 1, 1])
        # On multiples of a power of two, components that overlap share their cuts.
        spacings = 2 ** np.ceil(np.log2(2 * widths))[:, None]
        steps = np.arange(-CUTS_ON_EACH_SIDE, CUTS_ON_EACH_SIDE + 1)
        cuts = (np.round(middles[:, None] / spacings) + steps) * spacings
        lowest = 0 if self.radial_dims else -np.inf
        return np.unique(np.r_[lowest, cuts[cuts > lowest], np.inf])

    def risk_at(self, second: float) -> float:
        """The integral along the first axis, at this value of the second coordinate."""
        means = self.means[:, 0]
        variances = self.scales[:, 0, 0]
        if self.radial_dims:
            distances = second**2 / self.spreads
            # The sphere of radius r in k dimensions has the area 2·π^(k/2)·r^(k − 1)/Γ(k/2).
            k = self.radial_dims
            log_area = k / 2 * math.log(math.pi) - math.lgamma(k / 2) + math.log(2)
            log_jacobians = log_area + (k - 1) * math.log(second) - k / 2 * np.log(self.spreads)
        else:
            # The regression of the first coordinate on the second
            offsets = second - self.means[:, 1]
            slopes = self.scales[:, 0, 1] / self.scales[:, 1, 1]
            distances = offsets**2 / self.scales[:, 1, 1]
            log_jacobians = -np.log(self.scales[:, 1, 1]) / 2
            means = means + slopes * offsets
            variances = variances - slopes * self.scales[:, 0, 1]
        log_masses = self.log_masses + log_jacobians
        for df in set(self.dfs):
            with_df = self.dfs == df
            log_masses[with_df] += log_radial_density(distances[with_df], self.given_dims, df)
        # Given some of its coordinates, a t law is t again, wider and with that many more degrees of freedom.
        variances = variances * (1 + distances / self.dfs) / (1 + self.given_dims / self.dfs)
        line = Line(self.labels, log_masses, means, np.sqrt(variances), self.dfs + self.given_dims)
        return line.risk(STEPS_ON_EACH_LINE)
