"""The Bayes risk of two mixtures on a line: find where the classes tie, and add up the lesser mass between the ties.

The search walks along the line and follows the log odds, log(w₁/w₀), in steps that are short beside the width of any
component nearby. A step holds one tie if the log odds change sign, and may hold two if they turn back within it.
"""

import math
from typing import NamedTuple

import numpy as np

from excessrisk_sim.numerics.compiled import Floats, Ints, inlined, kernel
from excessrisk_sim.numerics.distributions import cdf, log_radial_density

# Ties do not matter beyond REACH + RAREST_TAIL^(−1/df) widths from a component's mean, where its tail is rarer still.
REACH = 40.0
RAREST_TAIL = 1e-14
CORE = 3.0  # widths from a component's mean, beyond which steps lengthen in proportion to the distance
NEGLIGIBLE = -36.0  # the log of a term that rounding would lose beside 1
TIE_TOLERANCE = 1e-7  # of a step; an error in a tie's position enters the risk squared
TURN_BISECTIONS = 12  # two ties that are closer than this resolves enclose no mass to speak of
MOST_ITERATIONS = 60

LABEL, LOG_PEAK, MEAN, WIDTH, DF, LOG_TERM = range(6)  # rows of the kernels' table, with a column for each component


class Line(NamedTuple):
    """One-dimensional Gaussian or t components, an entry for each."""

    labels: Ints
    log_masses: Floats
    means: Floats
    widths: Floats
    dfs: Floats

    def risk(self, steps_per_width: int) -> float:
        """∫ min(w₀, w₁)"""
        edges = np.concatenate([[-np.inf], self._ties(steps_per_width), [np.inf]])
        standardised = (edges - self.means[:, None]) / self.widths[:, None]
        probabilities = np.empty((len(self.means), len(edges) - 1))
        for df in set(self.dfs):
            probabilities[self.dfs == df] = np.diff(cdf(standardised[self.dfs == df], df))
        masses = np.exp(self.log_masses)
        class0 = np.where(self.labels == 0, masses, 0) @ probabilities
        class1 = np.where(self.labels == 1, masses, 0) @ probabilities
        return float(np.minimum(class0, class1).sum())

    def _ties(self, steps_per_width: int) -> Floats:
        log_peaks = self.log_masses - np.log(self.widths)
        for df in set(self.dfs):
            log_peaks[self.dfs == df] += log_radial_density(0.0, 1, df)
        table = np.array([self.labels, log_peaks, self.means, self.widths, self.dfs, np.zeros(len(self.means))])
        reach = self.widths * (REACH + RAREST_TAIL ** (-1 / self.dfs))
        start = (self.means - reach).min()
        stop = (self.means + reach).max()
        ties = np.empty(4 * len(self.means))
        count = _find_ties(table, start, stop, steps_per_width, ties)
        if count > len(ties):
            ties = np.empty(count)
            _find_ties(table, start, stop, steps_per_width, ties)
        return ties[:count]


@inlined
def _log_odds(table: Floats, x: float) -> tuple[float, float]:
    """log(w₁/w₀) at x, and its derivative."""
    largest0 = -np.inf
    largest1 = -np.inf
    for k in range(table.shape[1]):
        z = (x - table[MEAN, k]) / table[WIDTH, k]
        df = table[DF, k]
        fall = z * z / 2 if df == np.inf else (df + 1) / 2 * math.log1p(z * z / df)
        table[LOG_TERM, k] = table[LOG_PEAK, k] - fall
        if table[LABEL, k] == 0:
            largest0 = max(largest0, table[LOG_TERM, k])
        else:
            largest1 = max(largest1, table[LOG_TERM, k])
    density0 = density1 = slope0 = slope1 = 0.0
    for k in range(table.shape[1]):
        relative = table[LOG_TERM, k] - (largest0 if table[LABEL, k] == 0 else largest1)
        if relative < NEGLIGIBLE:
            continue
        term = math.exp(relative)
        offset = x - table[MEAN, k]
        df = table[DF, k]
        slope = -term * offset * (1 + 1 / df) / (table[WIDTH, k] ** 2 + offset**2 / df)
        if table[LABEL, k] == 0:
            density0 += term
            slope0 += slope
        else:
            density1 += term
            slope1 += slope
    return largest1 - largest0 + math.log(density1 / density0), slope1 / density1 - slope0 / density0


@inlined
def _tie(table: Floats, low: float, high: float, starts_positive: bool) -> float:
    """Where the log odds change sign between two points, by Newton's method in a bracket."""
    tolerance = TIE_TOLERANCE * (high - low)
    x = (low + high) / 2
    for _ in range(MOST_ITERATIONS):
        odds, slope = _log_odds(table, x)
        if (odds > 0) == starts_positive:
            low = x
        else:
            high = x
        following = x - odds / slope
        if not low <= following <= high:
            following = (low + high) / 2
        if abs(following - x) <= tolerance:
            return following
        x = following
    return x


@inlined
def _other_side(table: Floats, low: float, high: float, positive: bool) -> float:
    """A point where the log odds have the other sign, sought where they turn back between two points; or NaN."""
    for _ in range(TURN_BISECTIONS):
        x = (low + high) / 2
        odds, slope = _log_odds(table, x)
        if (odds > 0) != positive:
            return x
        if abs(odds) > 2 * abs(slope) * (high - low):  # too far from 0 to reach it before the turn
            break
        if (slope > 0) == positive:
            high = x
        else:
            low = x
    return np.nan


@inlined
def _record(ties: Floats, count: int, tie: float) -> int:
    if count < len(ties):
        ties[count] = tie
    return count + 1


@kernel
def _find_ties(table: Floats, start: float, stop: float, steps_per_width: int, ties: Floats) -> int:
    """Write the ties in order, as far as there is room, and return how many there are."""
    count = 0
    x = start
    odds, slope = _log_odds(table, x)
    while x < stop:
        scale = np.inf
        for k in range(table.shape[1]):
            scale = min(scale, max(table[WIDTH, k], abs(x - table[MEAN, k]) / CORE))
        following = max(x + scale / steps_per_width, np.nextafter(x, np.inf))
        next_odds, next_slope = _log_odds(table, following)
        positive = odds > 0
        if (next_odds > 0) != positive:
            count = _record(ties, count, _tie(table, x, following, positive))
        elif (slope > 0) != positive and (next_slope > 0) == positive:
            between = _other_side(table, x, following, positive)
            if not math.isnan(between):
                count = _record(ties, count, _tie(table, x, between, positive))
                count = _record(ties, count, _tie(table, between, following, not positive))
        x = following
        odds = next_odds
        slope = next_slope
    return count
