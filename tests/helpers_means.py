"""A mean that is known exactly, and the loop that estimates one to a precision."""

import math

from scipy.stats import norm

from excessrisk_sim.numerics import montecarlo
from helpers import average

LINE = {"dim": 1, "separation": 2}


def exact_lda(n, d=2):
    """E[ℰ] at p = 1 with n/2 rows in each class: the sign of the slope is independent of the threshold."""
    right, m = norm.cdf(d * math.sqrt(n) / 2), d / 2 / math.sqrt(1 + 1 / n)
    return right * norm.cdf(-m) + (1 - right) * norm.cdf(m) - norm.cdf(-d / 2)


def to_precision(each, n, precision, count=montecarlo.FIRST_ROUND, cap=10**7):
    while True:
        found = average(each, n, count)
        if not precision or isinstance(count := montecarlo.next_count(found, precision, cap), str):
            return found.best
