"""The conditional excess risk ℰ: a fitted rule's risk minus the Bayes risk. Every study measures it.

For a black box, ℰ = E[regret(X)], where the regret is the largest weighted density at X less that of the class
which is predicted. Its average over fresh points is unbiased, and needs no labels.

A population without a posterior has no Bayes risk. Risks are then counted from 0, so that what the code calls the
excess is the risk itself, on fresh labelled rows. It is stored, exported and reported only under that name.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.populations.points import Points
from excessrisk_sim.rules.base import Labels

# The names of the stored columns.
EXCESS = "excess"
NOISE = "noise"
RISK = "risk"  # in the place of the excess, where there is no Bayes risk
REPLICATE_RISK = "replicate:risk"  # where each replicate has its own Bayes risk
# Followed by a column's name: half the difference between its values on the two halves of the test points.
HALF_DIFFERENCE_PREFIX = "noise:"
HALF_DIFFERENCE_REPLICATES = 256  # the first of each cell have one, which estimates the noise variance to about 9%

NO_POSTERIOR = "the population has no posterior, so there is no Bayes risk and no excess risk"


class Excess(NamedTuple):
    value: Floats
    noise: Floats  # an unbiased estimate of the variance that integration adds; 0 where the value is exact


def losses(points: Points, decisions: Labels, weights: ArrayLike) -> Floats:
    """What each point adds to the risk. `weights` are the costs of misclassifying each class."""
    at_stake = points.weights * np.asarray(weights)[:, None]
    return np.asarray((at_stake * (decisions != np.arange(len(at_stake))[:, None])).sum(axis=0))


def risk_of_halves(points: Points, decisions: Labels, weights: ArrayLike) -> Floats:
    """The estimate of the risk from each of the two independent halves of the points."""
    return np.asarray(2 * losses(points, decisions, weights).reshape(2, -1).sum(axis=1))


def regret_of_halves(points: Points, decisions: Labels, weights: ArrayLike) -> Floats:
    """The estimate of ℰ from each of the two independent halves of the points."""
    at_stake = points.weights * np.asarray(weights)[:, None]
    regrets = at_stake.max(axis=0) - at_stake[decisions.astype(int), np.arange(len(decisions))]
    return np.asarray(2 * regrets.reshape(2, -1).sum(axis=1))
