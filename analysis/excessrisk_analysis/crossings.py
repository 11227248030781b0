"""Where two learning curves cross."""

from itertools import pairwise
from typing import NamedTuple

from excessrisk_analysis.records import EfficiencyRow

CLEAR = 3  # standard errors between a difference and 0
NOISE_SES = 2  # standard errors by which the differences are moved, to see how far the crossing moves
WIDEST_STEP = 2  # the ratio of two sizes between which a point may be placed
AGREEMENT = 1.2  # the ratio within which every way of placing it must agree


class Crossing(NamedTuple):
    """Two rows whose differences clearly have opposite signs."""

    before: EfficiencyRow
    after: EfficiencyRow

    @property
    def point(self) -> float | None:
        """The n at which the curves cross, if the sizes are close enough and the noise small enough to tell.

        With a floor the difference is linear in 1/n, and without one n times it is. Both are tried.
        """
        if self.after.n > WIDEST_STEP * self.before.n:
            return None
        points = [self._root(power, shift) for power in (0, 1) for shift in (-NOISE_SES, NOISE_SES)]
        if max(points) > AGREEMENT * min(points):
            return None
        return sum(points) / len(points)

    def _root(self, power: int, shift: float) -> float:
        """The n at which n^power·(difference + shift·se) is 0, if that is linear in 1/n."""

        def height(row: EfficiencyRow) -> float:
            return float(row.n**power * (row.difference + shift * row.difference_se))

        fraction = height(self.before) / (height(self.before) - height(self.after))
        return 1 / ((1 - fraction) / self.before.n + fraction / self.after.n)


def crossings(rows: list[EfficiencyRow]) -> list[Crossing]:
    """`rows` compare one estimator with the baseline, in order of n."""
    clear = [row for row in rows if abs(row.difference) > CLEAR * row.difference_se]
    return [
        Crossing(before, after)
        for before, after in pairwise(clear)
        if (before.difference > 0) != (after.difference > 0)
    ]
