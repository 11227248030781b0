"""How a replicate's rule came about. The numbers are stored in results folders, so they never change."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Statuses = NDArray[np.int8]


class Status(IntEnum):
    ok = 0
    one_class = 1
    singular = 2
    separated = 3
    failed = 4
    unconverged = 5


def statuses(count: int) -> Statuses:
    """For a batch, all `ok` to begin with."""
    return np.full(count, Status.ok, np.int8)
