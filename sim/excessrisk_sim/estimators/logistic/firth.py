"""The logistic loss less ½·log|I|: Firth (1993), "Bias reduction of maximum likelihood estimates"."""

import math
from typing import NamedTuple

from excessrisk_sim.estimators.logistic import likelihood as ordinary
from excessrisk_sim.estimators.logistic.likelihood import Information, Likelihood, Value
from excessrisk_sim.numerics import linalg, products
from excessrisk_sim.numerics.compiled import Floats, inlined, spliced
from excessrisk_sim.numerics.linalg import TILE


class Penalised(NamedTuple):
    likelihood: Likelihood
    information: Information  # at the point that was evaluated last
    leverages: Floats  # scratch for one tile
    no_shift: Floats  # a zero for each coefficient


@inlined
def evaluate(penalised: Penalised, theta: Floats, descent: Floats) -> Value:
    """The value at `theta`. Minus its gradient, in which the penalty adds Σ h·(½ − σ)·a, is written to `descent`."""
    likelihood = penalised.likelihood
    x = likelihood.x
    n = x.shape[1]
    value = ordinary.evaluate(likelihood, theta, descent)
    ordinary.factor_information(likelihood, penalised.information)
    for low in range(0, n, TILE):
        length = min(TILE, n - low)
        scores = likelihood.residuals[:length]
        products.combine(scores, theta[0], x, low, theta[1:], len(x))
        terms = _leverages(penalised, low, length)
        lesser = likelihood.lesser[low:]
        total = 0.0
        for i in range(length):
            distance = 0.5 - lesser[i]  # |½ − σ|
            terms[i] *= -distance if scores[i] > 0 else distance
            total += terms[i]
        descent[0] += total
        products.add_dots(descent[1:], x, low, terms)
    log_prior = 0.0
    for j in range(len(theta)):
        log_prior += math.log(penalised.information.factor[j, j])
    return Value(value.loss, log_prior, value.misclassified)


@spliced
def _leverages(penalised: Penalised, low: int, length: int) -> Floats:
    """h = σ(1 − σ)·a'I⁻¹a, for `length` observations from `low` on."""
    weighted = penalised.information.weighted
    size = len(weighted)
    ordinary.weigh_tile(penalised.likelihood, low, length, weighted)
    products.transform(weighted, 0, length, penalised.information.inverse_factor, size, penalised.no_shift)
    leverages = penalised.leverages[:length]
    linalg.fill(leverages, 0.0)
    for j in range(size):
        whitened = weighted[j]
        for i in range(length):
            leverages[i] += whitened[i] ** 2
    return leverages
