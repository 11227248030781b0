"""The standard Gaussian and t laws. An infinite df stands for the Gaussian."""

import math
from typing import Any

import numpy as np
from scipy import special

from excessrisk_sim.numerics.compiled import Floats


def log_radial_density(distance: Any, dim: int, df: float) -> Any:
    """The log density in `dim` dimensions, at this squared distance from the centre."""
    if df == math.inf:
        return -(distance + dim * math.log(2 * math.pi)) / 2
    constant = math.lgamma(dim / 2) - special.betaln(df / 2, dim / 2) - dim / 2 * math.log(df * math.pi)
    return constant - (df + dim) / 2 * np.log1p(distance / df)


def cdf(standardised: Floats, df: float) -> Floats:
    if df == math.inf:
        return np.asarray(special.ndtr(standardised))
    if df == 1:  # SciPy's t law loses half of its digits near 0 for this df alone
        return np.arctan2(1, -standardised) / math.pi
    return np.asarray(special.stdtr(df, standardised))


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))
