"""Third and fourth moments of y that arise when a covariance estimate is shrunk towards its diagonal.

Write T(S) = (1 − γ)·S + γ·diag S, and W = T(yy' − centre). For a Gaussian with mean m and U = E yy',
Isserlis' theorem (1918) gives

    E y_a y_b y_c     = m_a U_bc + m_b U_ac + m_c U_ab − 2 m_a m_b m_c
    E y_a y_b y_c y_d = U_ab U_cd + U_ac U_bd + U_ad U_bc − 2 m_a m_b m_c m_d

These hold for complex m and U too, so one set of formulas serves the training classes and the boundary's nodes.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.populations.elliptical import Elliptical
from excessrisk_sim.theory.nodes import BATCH_ENTRIES, Nodes


def shrunk(matrices: Any, shrinkage: float) -> Any:
    """T(S)"""
    if not shrinkage:
        return matrices
    return matrices * np.where(np.eye(matrices.shape[-1]), 1, 1 - shrinkage)


def _diagonal(matrices: Any) -> Any:
    return np.diagonal(matrices, axis1=-2, axis2=-1)


class Moments(NamedTuple):
    """One part of a `GaussianMixture`."""

    weight: float
    mean: Floats
    cov: Floats
    kurtosis: float


@dataclass(frozen=True)
class GaussianMixture:
    """A weighted sum of Gaussian laws for y. A t law is one whose central fourth moments are `kurtosis` times more."""

    weights: Any  # (count,)
    means: Any  # (count, p)
    covs: Any  # (count, p, p)
    kurtosis: Any  # (count,)

    @classmethod
    def of_class(cls, population: Elliptical, label: int, unbounded: float) -> GaussianMixture:
        """A class about its own mean, with `unbounded` in place of an infinite kurtosis."""
        parts = population.of_class(label)
        return cls(
            weights=np.array([each.share for each in parts]),
            means=np.array([each.mean - population.means[label] for each in parts]),
            covs=np.array([each.cov for each in parts]),
            kurtosis=np.array([1 + 2 / (each.df - 4) if each.df > 4 else unbounded for each in parts]),
        )

    @classmethod
    def of_nodes(cls, nodes: Nodes, origin: Floats, matrix: Floats) -> Iterator[GaussianMixture]:
        """y = matrix·(x − origin) under a boundary functional, in pieces that fit in cache."""
        axes = matrix @ nodes.axes
        step = max(1, BATCH_ENTRIES // matrix.size)
        for low in range(0, len(nodes.weights), step):
            part = slice(low, low + step)
            means = matrix @ (nodes.origin - origin) + nodes.means[part] @ axes.T
            covs = _real_times(axes, nodes.variances[part, :, None] * np.ascontiguousarray(axes.T))
            yield cls(nodes.weights[part], means, covs, kurtosis=1.0)

    def parts(self) -> list[Moments]:
        return list(map(Moments, self.weights, self.means, self.covs, self.kurtosis, strict=True))

    @property
    def seconds(self) -> Any:
        """U = E yy' in each part."""
        return self.covs + self.means[:, :, None] * self.means[:, None]

    def total(self, values: Any) -> Floats:
        """Re Σ weight·value over the parts."""
        return np.asarray(np.tensordot(self.weights, values, 1).real)

    def sandwich(self, inner: Floats, centre: Floats, shrinkage: float) -> tuple[Floats, Floats]:
        """E[W·inner·y] and E[W·inner·W], for a symmetric `inner`."""
        u = self.seconds
        products = _Products(m=self.means, u=u, n=inner, nm=self.means @ inner, nu=_real_times(inner, u))
        third = self.total(products.third(shrinkage))
        fourth = products.fourth(self.weights, shrinkage)
        if np.any(self.kurtosis != 1):
            zeros = np.zeros(self.means.shape)
            about_centres = _Products(m=zeros, u=self.covs, n=inner, nm=zeros, nu=_real_times(inner, self.covs))
            fourth = fourth + about_centres.fourth(self.weights * (self.kurtosis - 1), shrinkage)

        # Those are for T(yy'), and W = T(yy') − offset.
        offset = shrunk(centre, shrinkage)
        cross = shrunk(self.total(u), shrinkage) @ inner @ offset
        third = third - offset @ inner @ self.total(self.means)
        fourth = fourth - cross - cross.T + self.weights.sum().real * offset @ inner @ offset
        return third, fourth

    def skew(self, vector: Floats, shrinkage: float) -> Floats:
        """E[T(yy')·vector·y']

        With M = T(11')·diag(vector), entry (a, c) is m_a·(MU)_ac + (Mm)_a·U_ac + Σ_b M_ab·(U_ab − 2·m_a·m_b)·m_c.
        """
        m = self.means
        u = self.seconds
        mixing = shrunk(np.ones_like(u[0]), shrinkage) * vector
        mixed_means = m @ mixing.T
        row_sums = (mixing * u).sum(axis=2) - 2 * m * mixed_means
        return self.total(
            m[:, :, None] * (mixing @ u) + mixed_means[:, :, None] * u + row_sums[:, :, None] * m[:, None]
        )


class _Products(NamedTuple):
    """The mean m and second moment U of each part, and their products with a symmetric matrix N."""

    m: Any
    u: Any
    n: Floats
    nm: Any
    nu: Any

    def third(self, shrinkage: float) -> Any:
        """E[T(yy')·N·y] in each part."""
        m, u, _, nm, nu = self
        kept = 1 - shrinkage
        # m∘T(11')·(diag NU − 2·m∘Nm) + 2·(1 − γ)·UNm + γ·(m∘diag NU + diag U∘Nm)
        entries = _diagonal(nu) - 2 * m * nm
        mixed = kept * entries.sum(axis=1, keepdims=True) + shrinkage * entries
        unm = (u @ nm[:, :, None])[:, :, 0]
        return m * mixed + 2 * (kept * unm) + shrinkage * (m * _diagonal(nu) + _diagonal(u) * nm)

    def fourth(self, weights: Any, shrinkage: float) -> Any:
        """Re Σ weight·E[T(yy')·N·T(yy')] over the parts."""
        m, u, n, nm, nu = self
        kept = 1 - shrinkage
        squares = _diagonal(u)
        weighted = u * weights[:, None, None]

        def outer_sum(left: Any, right: Any) -> Any:
            """Σ weight·left·right'"""
            return (left.T * weights) @ right

        # E[yy'·N·yy'] = 2·UNU + tr(NU)·U − 2·(m'Nm)·mm'
        trace = _diagonal(nu).sum(axis=1)
        form = (m * nm).sum(axis=1, keepdims=True)
        full = 2 * weighted.reshape(-1, len(n)).T @ nu.reshape(-1, len(n))
        full = full + np.tensordot(trace, weighted, 1) - 2 * outer_sum(m * form, m)

        # E[yy'·N·diag yy']_ab = 2·U_ab·(NU)_bb − 2·m_a·m_b²·(Nm)_b + (NU)_ba·U_bb
        mixed = np.einsum("kab,kb->ab", weighted, _diagonal(nu)) * 2 - 2 * outer_sum(m * m * nm, m).T
        mixed = mixed + np.einsum("kab,ka->ab", nu, squares * weights[:, None]).T

        # E[diag yy'·N·diag yy']_ab = N_ab·(U_aa·U_bb + 2·U_ab² − 2·m_a²·m_b²)
        diagonal = n * (outer_sum(squares, squares) + 2 * (weighted * u).sum(axis=0) - 2 * outer_sum(m * m, m * m))
        return (kept**2 * full + kept * shrinkage * (mixed + mixed.T) + shrinkage**2 * diagonal).real


def _real_times(matrix: Floats, stack: Any) -> Any:
    """matrix·stack, at half the cost of a complex product."""
    return (matrix @ np.ascontiguousarray(stack).view(float)).view(stack.dtype)
