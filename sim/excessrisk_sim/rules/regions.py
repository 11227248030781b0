"""The decisions of a few rules on a grid over one or two features: all that a picture of a black box needs."""

import base64
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.base import Labels

TICKS = {1: 1000, 2: 96}  # on each axis, by the dimension
SMOOTHING = 0.7  # in steps of the grid; it hides the steps, and moves no boundary by as much as one


def grid_points(low: Floats, high: Floats) -> Floats:
    mesh = np.meshgrid(*np.linspace(low, high, TICKS[len(low)]).T, indexing="ij")
    return np.column_stack([axis.ravel() for axis in mesh])


@dataclass(frozen=True)
class Regions:
    low: Floats  # the corners of the grid, in the user's coordinates
    high: Floats
    decisions: Labels  # (rules, points), at `grid_points`

    def __len__(self) -> int:
        return len(self.decisions)

    def __getitem__(self, rows: slice) -> Regions:
        return Regions(self.low, self.high, self.decisions[rows])

    def __call__(self, points: Floats) -> Floats:
        """For each rule between two classes, values at the points that change sign on its boundary."""
        return 2 * self._near(1, points) - 1

    def by_class(self, points: Floats, class_count: int) -> Floats:
        """Scores with shape (rules, classes, points), of which the highest is the decision."""
        return np.stack([self._near(label, points) for label in range(class_count)], axis=1)

    def _near(self, label: int, points: Floats) -> Floats:
        """For each rule, the share of the grid about each point at which it predicts this label."""
        from scipy import ndimage

        dim = len(self.low)
        places = ((points - self.low) / (self.high - self.low) * (TICKS[dim] - 1)).T
        values = []
        for decisions in self.decisions:
            is_predicted = np.asarray(decisions == label, float).reshape([TICKS[dim]] * dim)
            smooth = ndimage.gaussian_filter(is_predicted, SMOOTHING)
            values.append(ndimage.map_coordinates(smooth, places, order=1, mode="nearest"))
        return np.array(values)

    def as_json(self) -> Any:
        packed = base64.b64encode(zlib.compress(self.decisions.astype(np.uint8).tobytes())).decode()
        return [self.low.tolist(), self.high.tolist(), packed]

    @classmethod
    def from_json(cls, stored: Any) -> Regions:
        low, high, packed = stored
        decisions = np.frombuffer(zlib.decompress(base64.b64decode(packed)), np.uint8)
        return cls(np.array(low), np.array(high), decisions.reshape(-1, TICKS[len(low)] ** len(low)))
