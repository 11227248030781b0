"""The law that n·ℰ tends to when there is no floor."""

import math
from dataclasses import dataclass

import numpy as np

from excessrisk_sim.numerics import contour
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.theory.boundary import Boundary

NULL_WEIGHT = 1e-12  # of the largest weight
QUANTILE_TOLERANCE = 1e-12  # of the bracket


@dataclass(frozen=True)
class LimitLaw:
    """c + Σ (λ_j z_j² + β_j z_j), a weighted chi-square."""

    lam: Floats
    beta: Floats
    c: float

    @classmethod
    def of(cls, boundary: Boundary, error_directions: Scores) -> LimitLaw:
        """That of Q(F_0 + Σ z_i·F_i)."""
        gram = boundary.gram(error_directions)
        lam, rotation = np.linalg.eigh(gram[1:, 1:])
        beta = 2 * gram[0, 1:] @ rotation
        kept = lam > NULL_WEIGHT * lam[-1]
        kept[-1] = True
        return cls(lam[kept], beta[kept], float(gram[0, 0]))

    def cdf(self, values: Floats) -> Floats:
        lam = np.tile(self.lam, (len(values), 1))
        beta = np.tile(self.beta, (len(values), 1))
        return contour.probabilities(lam, beta, self.c - values, math.inf, False)

    def quantile(self, probability: float) -> float:
        from scipy.optimize import brentq

        ceiling = (self.c + self.lam.sum()) / (1 - probability)  # Markov's inequality
        if ceiling <= self.c:
            return self.c

        def shortfall(value: float) -> float:
            return float(self.cdf(np.array([value]))[0] - probability)

        return float(brentq(shortfall, 0, ceiling, xtol=QUANTILE_TOLERANCE * ceiling))
