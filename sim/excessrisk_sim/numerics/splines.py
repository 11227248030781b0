"""A smooth function as a cubic spline on an even grid, which a kernel evaluates in a few nanoseconds."""

from typing import NamedTuple

import numpy as np

from excessrisk_sim.numerics.compiled import Floats, inlined, kernel


class Spline(NamedTuple):
    first: float  # of the grid
    cells_per_unit: float
    coefficients: Floats  # (cells, 4), from the cube down, in the position within the cell

    @classmethod
    def through(cls, grid: Floats, values: Floats) -> Spline:
        from scipy.interpolate import CubicSpline  # slow to import, and most studies need none

        cells = len(grid) - 1
        coefficients = CubicSpline(np.arange(cells + 1), values).c
        return cls(float(grid[0]), float(cells / (grid[-1] - grid[0])), np.ascontiguousarray(coefficients.T))

    def at(self, x: Floats) -> Floats:
        values = np.array(x, float)
        _at_all(self, values)
        return values


@inlined
def at(spline: Spline, x: float) -> float:
    """Beyond the grid, the last cubic goes on."""
    position = (x - spline.first) * spline.cells_per_unit
    cell = min(max(int(position), 0), len(spline.coefficients) - 1)
    within = position - cell
    c = spline.coefficients[cell]
    return float(((c[0] * within + c[1]) * within + c[2]) * within + c[3])


@kernel
def _at_all(spline: Spline, values: Floats) -> None:
    for i in range(len(values)):
        values[i] = at(spline, values[i])
