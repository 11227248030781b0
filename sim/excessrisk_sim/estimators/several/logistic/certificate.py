"""A proof that a fit is the one maximum of its likelihood, which costs far less than the information does.

Nothing can be separated if positive weights μ make Σ μ_ik·(e_y − e_k) ⊗ a_i vanish, where y is the class of row i and
k is any other. The fitted probabilities σ_ik do that but for the gradient. It is passed along a tree of the classes,
from the leaves to class 0, by changing the weights of each linked pair to σ·(1 ∓ a'δ). These are positive if every
|a'δ| < 1. A search that has only come to rest far out along a separating direction needs a change of about 1.
"""

from typing import NamedTuple

import numpy as np

from excessrisk_sim.estimators.logistic.certificate import LARGEST_CHANGE
from excessrisk_sim.estimators.several.logistic.likelihood import Likelihood, add_weighted_gram, begin_pair
from excessrisk_sim.estimators.ties import has_suspect_pivot
from excessrisk_sim.numerics import linalg, products
from excessrisk_sim.numerics.compiled import Floats, Ints, inlined, spliced

# Of the probability that a pair gives to each other's rows. With less, its gradient could be lost in rounding.
LEAST_CONFUSION = 1e-6


class Tree(NamedTuple):
    """Room for the proof."""

    confusion: Floats  # (K, K): the probability that each of two classes has on the other's rows, in all
    order: Ints  # the classes, each after its parent
    parents: Ints  # by class
    gram: Floats
    step: Floats  # δ
    changes: Floats  # a'δ of each row

    @classmethod
    def of(cls, classes: int, width: int, n: int) -> Tree:
        order = np.empty(classes, np.int64)
        gram = np.empty((width, width))
        return cls(np.empty((classes, classes)), order, order.copy(), gram, np.empty(width), np.empty(n))


@inlined
def is_only_maximum(likelihood: Likelihood, descent: Floats, tree: Tree, tile: Floats) -> bool:
    """Of the point that was evaluated last, whose `descent` is overwritten."""
    _sum_confusion(likelihood, tree.confusion)
    _link_most_confused(tree)
    width = len(tree.step)
    for place in range(len(tree.order) - 1, 0, -1):
        child = tree.order[place]
        parent = tree.parents[child]
        flow = descent[(child - 1) * width : child * width]
        if not tree.confusion[child, parent] > LEAST_CONFUSION:
            return False
        if not _can_carry(likelihood, child, parent, flow, tree, tile):
            return False
        if parent > 0:
            for j in range(width):
                descent[(parent - 1) * width + j] += flow[j]
    return True


@spliced
def _sum_confusion(likelihood: Likelihood, confusion: Floats) -> None:
    linalg.clear(confusion)
    for label in range(len(confusion)):
        for other in range(len(confusion)):
            values = likelihood.probabilities[other][likelihood.edges[label] : likelihood.edges[label + 1]]
            total = linalg.mean(values) * len(values)
            confusion[label, other] += total
            confusion[other, label] += total


@spliced
def _link_most_confused(tree: Tree) -> None:
    """Prim's algorithm, from class 0."""
    order = tree.order
    parents = tree.parents
    for label in range(len(order)):
        order[label] = label
        parents[label] = 0
    for place in range(1, len(order)):
        best = place
        for later in range(place, len(order)):
            label = order[later]
            if tree.confusion[label, order[place - 1]] > tree.confusion[label, parents[label]]:
                parents[label] = order[place - 1]
            if tree.confusion[label, parents[label]] > tree.confusion[order[best], parents[order[best]]]:
                best = later
        order[place], order[best] = order[best], order[place]


@spliced
def _can_carry(likelihood: Likelihood, child: int, parent: int, flow: Floats, tree: Tree, tile: Floats) -> bool:
    """Whether a small change in the weights of this pair makes up for `flow`."""
    edges = likelihood.edges
    width = len(flow)
    begin_pair(likelihood, tree.gram)
    for label, other in ((child, parent), (parent, child)):
        add_weighted_gram(
            tree.gram, likelihood.x, likelihood.probabilities[other], edges[label], edges[label + 1], tile
        )
    linalg.cholesky(tree.gram, 0, width, width)
    if has_suspect_pivot(tree.gram, width):
        return False
    linalg.copy(flow, tree.step)
    linalg.solve_lower(tree.gram, tree.step, width)
    linalg.solve_upper(tree.gram, tree.step, width)
    large = 0
    for label in (child, parent):
        changes = tree.changes[edges[label] : edges[label + 1]]
        products.combine(changes, tree.step[0], likelihood.x, edges[label], tree.step[1:], width - 1)
        for i in range(len(changes)):
            large += not abs(changes[i]) <= LARGEST_CHANGE
    return large == 0
