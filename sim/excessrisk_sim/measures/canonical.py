"""A quadratic score under one component, as g = c + Σ (λ_j z_j² + β_j z_j) with z standard."""

from typing import NamedTuple

import numpy as np

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.populations.components import Component
from excessrisk_sim.rules.scores import Scores


class Axes(NamedTuple):
    """For each score, the λ_j, and the matrix with x = mean + directions·z. They depend on the scale matrix alone."""

    lam: Floats
    directions: Floats


class CanonicalForm(NamedTuple):
    axes: Axes
    beta: Floats
    c: Floats


def canonical(scores: Scores, component: Component, axes: Axes | None = None) -> CanonicalForm:
    """Give `axes` where they are known already."""
    if axes is None:
        lam, rotation = np.linalg.eigh(component.factor.T @ scores.curvature @ component.factor)
        axes = Axes(lam, component.factor @ rotation)
    centred = scores.about(component.mean)
    beta = (centred.linear[:, None] @ axes.directions)[:, 0]
    return CanonicalForm(axes, beta, centred.intercept)
