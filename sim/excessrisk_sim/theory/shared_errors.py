"""The errors of what is integrated only once. Every replicate shares them, so more replicates do not lessen them."""

import math
from typing import NamedTuple


class SharedErrors(NamedTuple):
    excess: float
    risk: float

    @classmethod
    def of(cls, formula_share: float, bayes_se: float, anchor_se: float = 0.0) -> SharedErrors:
        """A formula gives the risk, and the Bayes risk is taken off. Integration gives the excess, and it is added.

        `formula_share` is that of the replicates whose risk came from a formula.
        """
        excess = math.hypot(formula_share * bayes_se, anchor_se)
        return cls(excess, math.hypot((1 - formula_share) * bayes_se, anchor_se))
