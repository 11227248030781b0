"""One Gaussian or multivariate t law, with its share of a class."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.distributions import log_radial_density
from excessrisk_sim.populations.coordinates import Coordinates


@dataclass(frozen=True, eq=False)
class Component:
    label: int
    share: float
    mean: Floats
    scale: Floats
    df: float  # infinite for a Gaussian

    @cached_property
    def factor(self) -> Floats:
        return np.linalg.cholesky(self.scale)

    @cached_property
    def is_diagonal(self) -> bool:
        return bool(np.count_nonzero(self.scale) == len(self.scale))

    @cached_property
    def cov(self) -> Floats:
        """Exists for df > 2."""
        return self.scale / (1 - 2 / self.df)

    @property
    def log_volume(self) -> float:
        """½·log|scale|"""
        return float(np.log(self.factor.diagonal()).sum())

    @cached_property
    def _whitening(self) -> Floats:
        return np.linalg.inv(self.factor).T

    def in_coordinates(self, coordinates: Coordinates) -> Component:
        """From the user's."""
        scale = self.scale / np.outer(coordinates.unit, coordinates.unit)
        return replace(self, mean=coordinates.points_from_user(self.mean), scale=scale)

    def from_standard(self, normal: Floats, uniform: Floats) -> Floats:
        """Rows of this law, from rows of standard normals, and a uniform variable each for a t law's scale."""
        offsets = normal @ self.factor.T
        if self.df < np.inf:
            offsets *= np.sqrt(self.df / special.chdtri(self.df, uniform))[:, None]
        return np.asarray(self.mean + offsets)

    def standardised(self, points: Floats) -> Floats:
        return np.asarray((points - self.mean) @ self._whitening)

    def log_density(self, points: Floats, beyond: Any = 0.0, more_dims: int = 0) -> Floats:
        """At each point, optionally with further standardised coordinates of squared length `beyond`."""
        white = self.standardised(points)
        distance = np.einsum("ij,ij->i", white, white) + beyond
        return np.asarray(log_radial_density(distance, points.shape[1] + more_dims, self.df) - self.log_volume)

    def as_bytes(self) -> bytes:
        # Adding 0 turns −0 into 0, so that equal laws have equal bytes.
        return np.concatenate([[self.label, self.share, self.df], self.mean, self.scale.ravel() + 0.0]).tobytes()
