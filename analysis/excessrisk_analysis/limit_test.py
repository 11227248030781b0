"""Tests a user's declaration that their fits tend to the Bayes rule.

If they do, the mean error Δ̄ of the fits is of order 1/n. That bias alone would fail a plain test, so the test is of the
extrapolated mean (n₂·Δ̄₂ − n₁·Δ̄₁)/(n₂ − n₁), from the two largest sizes. Its Q approximates the floor.

Shrinkage, as in the lasso, can leave a bias of order 1/√n, which only adds to the constant. So a contradiction must
also survive the same extrapolation with √n in the place of n.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import special

from excessrisk_analysis.fallbacks import FALLBACKS
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import Columns
from excessrisk_sim.theory.declared import ERROR

LEVEL = 0.001  # so low because a false refutation is the worse mistake
CONFIDENCE = 0.95  # of the upper bound on the floor
MATERIAL = 0.002  # of E[Q] at the largest n; a smaller floor is what bias of order 1/n² leaves
LASTING = 0.25  # of Q(Δ̄) at the largest n; with a smaller floor, the mean error is mostly fading
ROUNDING = 1e-16  # a floor that the last digits of the coefficients can make
NO_VARIANCE = 1e-12  # of E[Q]; no fit errs at random in such a direction
REPLICATES_PER_COORDINATE = 3


class MeanError(NamedTuple):
    """Of one cell, in coordinates where Q is the sum of squares."""

    n: int
    count: int  # type: ignore[assignment]
    mean: Floats
    cov: Floats  # of one replicate

    @classmethod
    def of(cls, n: int, chunks: Iterable[Columns]) -> MeanError | None:
        """None unless every fit has such coordinates, and there are enough fits."""
        count = 0
        sums: Floats | float = 0.0
        products: Floats | float = 0.0
        for chunk in chunks:
            columns = [values for name, values in chunk.items() if name.startswith(ERROR)]
            if not columns:
                return None
            errors = np.column_stack(columns)[~np.isin(chunk["status"], FALLBACKS)]
            count += len(errors)
            sums = sums + errors.sum(axis=0)
            products = products + errors.T @ errors
        if count < REPLICATES_PER_COORDINATE * np.size(sums) or not np.isfinite(products).all():
            return None
        mean = np.asarray(sums) / count
        return cls(n, count, mean, (products - count * np.outer(mean, mean)) / (count - 1))

    @property
    def quadratic(self) -> float:
        """E[Q]"""
        return float(self.mean @ self.mean + np.trace(self.cov))


class LimitTest(NamedTuple):
    p_value: float
    floor: float
    floor_upper: float
    contradicts: bool


def limit_test(smaller: MeanError, larger: MeanError) -> LimitTest:
    usual = _test_of_extrapolation(smaller, larger, power=1)
    if not usual.contradicts:
        return usual
    slow = _test_of_extrapolation(smaller, larger, power=0.5)
    if slow.contradicts and slow.floor > LASTING * (larger.mean @ larger.mean):
        return usual
    return slow._replace(contradicts=False)


def _test_of_extrapolation(smaller: MeanError, larger: MeanError, power: float) -> LimitTest:
    """It is free of a bias that falls like n to the minus `power`."""
    gap = larger.n**power - smaller.n**power
    limit = (larger.n**power * larger.mean - smaller.n**power * smaller.mean) / gap
    cov = sum((each.n**power / gap) ** 2 * each.cov / each.count for each in (smaller, larger))
    variances, axes = np.linalg.eigh(cov)
    least = NO_VARIANCE * max(larger.quadratic, ROUNDING)
    rank = max(1, int((variances > least).sum()))
    statistic = float(((limit @ axes) ** 2 / np.maximum(variances, least)).sum())
    # Hotelling's T², with the degrees of freedom of the smaller sample.
    count = min(smaller.count, larger.count)
    p_value = float(special.fdtrc(rank, count - rank, statistic * (count - rank) / (rank * (count - 1))))

    floor = max(float(limit @ limit - variances.sum()), 0.0)
    radius = math.sqrt(special.chdtri(rank, 1 - CONFIDENCE) * max(variances[-1], 0))
    upper = (math.sqrt(limit @ limit) + radius) ** 2
    return LimitTest(p_value, floor, upper, p_value < LEVEL and floor > max(MATERIAL * larger.quadratic, ROUNDING))
