"""The moments of `theory/moments.py` for a diagonal covariance estimate, at a cost that barely grows with the nodes.

Node k has the mean m and the covariance C = A·diag(v_k)·A'. With s = diag C + m², Isserlis' theorem gives

    E y_a²·y_b  = s_a·m_b + 2·C_ab·m_a
    E y_a²·y_b² = s_a·s_b + 2·C_ab² + 4·C_ab·m_a·m_b

The v_k vary smoothly along the contour, so they span few directions b_r. Then C = Σ_r c_kr·B_r, with
B_r = A·diag(b_r)·A', and only these few matrices have to be formed.
"""

from typing import Any, NamedTuple

import numpy as np

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.theory.nodes import Nodes

RANK_TOLERANCE = 1e-12  # a smaller singular value, relative to the largest, is dropped


class DiagonalMoments(NamedTuple):
    """Moments of y and W = y² − diag(centre) under a boundary functional, each with shape (p, p)."""

    second: Floats  # E y_a·y_b
    third: Floats  # E W_a·y_b
    fourth: Floats  # E W_a·W_b

    @classmethod
    def from_nodes(cls, nodes: Nodes, origin: Floats, matrix: Floats, centre: Floats) -> DiagonalMoments:
        """For y = matrix·(x − origin)."""
        axes = matrix @ nodes.axes
        weights = nodes.weights
        means = matrix @ (nodes.origin - origin) + nodes.means @ axes.T
        squares = nodes.variances @ (axes**2).T + means**2 - centre.diagonal()  # E W in each node

        second = _sum_outer_products(weights, means, means) + (axes * (weights @ nodes.variances).real) @ axes.T
        third = _sum_outer_products(weights, squares, means)
        fourth = _sum_outer_products(weights, squares, squares)
        for direction in _find_variance_directions(nodes):
            covariance = (axes * direction) @ axes.T  # B_r
            coefficients = nodes.variances @ direction  # c_kr
            third += 2 * covariance * ((weights * coefficients) @ means).real[:, None]
            mean_products = _sum_outer_products(weights * coefficients, means, means)
            fourth += covariance * (2 * (weights @ coefficients**2).real * covariance + 4 * mean_products)
        return cls(second, third, fourth)

    def sandwich(self, inner: Floats) -> tuple[Floats, Floats]:
        """Return E[W·inner·y] and E[W·inner·W], with W as a diagonal matrix."""
        return (inner * self.third).sum(axis=1), inner * self.fourth


def _find_variance_directions(nodes: Nodes) -> Floats:
    """Return an orthonormal basis b_r of the variances, such that Re Σ_k weight·c_kr·c_ks is 0 for r ≠ s."""
    weighted = np.sqrt(np.abs(nodes.weights))[:, None] * nodes.variances
    _, singular_values, basis = np.linalg.svd(np.vstack([weighted.real, weighted.imag]), full_matrices=False)
    basis = basis[singular_values > RANK_TOLERANCE * singular_values[0]]
    coefficients = nodes.variances @ basis.T
    _, rotation = np.linalg.eigh(_sum_outer_products(nodes.weights, coefficients, coefficients))
    return np.asarray(rotation.T @ basis)


def _sum_outer_products(weights: Any, left: Any, right: Any) -> Floats:
    """Return Re Σ_k weight_k·left_k·right_k'."""
    weighted = weights[:, None] * left
    return np.asarray(np.vstack([weighted.real, -weighted.imag]).T @ np.vstack([right.real, right.imag]))
