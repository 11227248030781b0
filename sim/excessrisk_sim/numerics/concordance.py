"""The AUC of scores at weighted points."""

import numpy as np

from excessrisk_sim.numerics.compiled import Floats, Ints, kernel


def compute_concordance(scores: Floats, weights: Floats) -> Floats:
    """Return P(u₁ > u₀) + ½·P(u₁ = u₀) for each row of `scores`; NaN if a class has no weight.

    `weights` has a row for each of the two classes.
    """
    pair_weight = weights[0].sum() * weights[1].sum()
    if not pair_weight > 0:
        return np.full(len(scores), np.nan)
    totals = np.empty(len(scores))
    _sum_concordant_pairs(np.ascontiguousarray(scores, float), scores.argsort(), np.ascontiguousarray(weights), totals)
    return np.asarray(totals / pair_weight)


@kernel
def _sum_concordant_pairs(scores: Floats, orders: Ints, weights: Floats, totals: Floats) -> None:
    for r in range(len(scores)):
        total = 0.0
        zeros_below = 0.0
        tied_zeros = 0.0
        tied_ones = 0.0
        previous = np.nan
        for i in orders[r]:
            if scores[r, i] != previous:
                total += tied_ones * (zeros_below + tied_zeros / 2)
                zeros_below += tied_zeros
                tied_zeros = 0.0
                tied_ones = 0.0
                previous = scores[r, i]
            tied_zeros += weights[0, i]
            tied_ones += weights[1, i]
        totals[r] = total + tied_ones * (zeros_below + tied_zeros / 2)
