"""Control variates: functions of the average influence ψ̄ whose means are known exactly at every n."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.sampling.designs import Design
from excessrisk_sim.sampling.sample import Sample
from excessrisk_sim.theory.boundary import Boundary
from excessrisk_sim.theory.capabilities import with_theory
from excessrisk_sim.theory.expansion import Expansion
from excessrisk_sim.theory.prediction import share_noise

QUADRATIC = "control_quadratic"  # Q(ψ̄)
GAIN = "control_gain"  # how much steeper ψ̄ makes the score, which divides the excess risk
GRADIENT = "control_gradient"  # ∇R·ψ̄


class Controls:
    def __init__(self, design: Design, limit: Scores, boundary: Boundary, expansion: Expansion, floor: float) -> None:
        self._design = design
        self._limit = limit
        self._boundary = boundary
        self._expansion = expansion
        self._share_noise = share_noise(design, boundary, expansion)
        # A control needs a finite variance, or its own error would pass into the estimate unseen.
        self._functions: dict[str, Callable[[Scores], Floats]] = {}
        if expansion.finite_moments > 4:
            self._functions[QUADRATIC] = boundary.second_order
        if expansion.finite_moments > 2 and not floor and expansion.drift is None:
            self._functions[GAIN] = self._gain
        if expansion.finite_moments > 2 and boundary.slope.any():
            self._functions[GRADIENT] = boundary.first_order

    def means(self, n: int) -> dict[str, float]:
        """Exact, because ψ̄ is an average of independent terms."""
        share = self._design.expected_ones(n) / n
        noise = self._expansion.noise.by_class
        quadratic = float((1 - share) * noise[0] + share * noise[1] + self._share_noise) / n
        return {name: quadratic if name == QUADRATIC else 0.0 for name in self._functions}

    def values(self, influence: Scores, sample: Sample) -> dict[str, Floats]:
        if self._design.share_variance:
            influence = influence.moved(sample.ones / sample.n - self._design.share, self._expansion.share_slope)
        return {name: function(influence) for name, function in self._functions.items()}

    def _gain(self, changes: Scores) -> Floats:
        return changes.inner(*self._steepening)

    @cached_property
    def _steepening(self) -> tuple[Floats, Floats]:
        """The derivative of the score's mean square gradient in its coefficients, roughly."""
        cov = with_theory(self._design.population).covs.mean(axis=0)
        affine = np.array([0, *(cov @ self._limit.linear[0])])
        return affine, 4 * cov @ self._limit.curvature[0] @ cov
