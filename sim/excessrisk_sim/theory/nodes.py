"""An integral over a boundary, held as a weighted sum of Gaussian expectations with complex means and variances."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.scores import Scores

Complexes = NDArray[np.complex128]

BATCH_ENTRIES = 2**15  # work on nodes goes in batches whose arrays fit in cache


@dataclass(frozen=True)
class Nodes:
    """The functional F ↦ Re Σ weight·E F(origin + axes·z), over Gaussians z with independent coordinates."""

    origin: Floats
    axes: Floats
    weights: Complexes  # (count,)
    means: Complexes  # (count, p)
    variances: Complexes  # (count, p)

    def moments(self) -> Floats:
        """The functional applied to aa', with a = (1, x)."""
        a = np.column_stack([np.ones(len(self.weights)), self.origin + self.means @ self.axes.T])
        moments: Floats = ((a.T * self.weights) @ a).real
        moments[1:, 1:] += (self.axes * (self.weights @ self.variances).real) @ self.axes.T
        return moments

    def features(self, rules: Scores) -> tuple[Complexes, Floats]:
        """Terms linear in each score F such that the functional of F² is Re Σ first² + Σ second²·`pair_weights`.

        E F² = (E F)² + Σ_j var_j·(b + 2A·mean)_j² + 2·Σ_ij A_ij²·var_i·var_j
        """
        local = rules.about(self.origin, self.axes)
        curvature = local.curvature
        means = self._mean_columns
        # Real matrices act on the real and imaginary parts side by side.
        half_slopes = (curvature @ means.view(float)).view(complex)
        half_slopes += local.linear[:, :, None]  # b + A·mean
        diagonals = np.diagonal(curvature, axis1=1, axis2=2)
        traces = (diagonals[:, None] @ self._variance_columns.view(float)).view(complex)

        first = np.empty((len(rules), 1 + len(means), means.shape[1]), complex)
        # E F = intercept + (b + A·mean)'mean + Σ_j A_jj·var_j
        first[:, 0] = local.intercept[:, None] + (half_slopes * means).sum(axis=1) + traces[:, 0]
        # b + 2A·mean
        np.subtract(2 * half_slopes, local.linear[:, :, None], out=first[:, 1:])
        first *= self._root_weights
        return first.reshape(len(rules), -1), curvature.reshape(len(rules), -1)

    @cached_property
    def _mean_columns(self) -> Complexes:
        return np.ascontiguousarray(self.means.T)

    @cached_property
    def _variance_columns(self) -> Complexes:
        return np.ascontiguousarray(self.variances.T)

    @cached_property
    def _root_weights(self) -> Complexes:
        return np.asarray(np.sqrt(np.vstack([self.weights, self.weights * self.variances.T])))

    @cached_property
    def pair_weights(self) -> Floats:
        """2·Re Σ weight·var_i·var_j, for each pair of coordinates."""
        return 2 * ((self.variances.T * self.weights) @ self.variances).real.ravel()
