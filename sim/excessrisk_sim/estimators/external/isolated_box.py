"""Someone else's fitted rule, kept from disturbing the process while it predicts."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.base import BlackBox, Labels
from excessrisk_sim.user_code.activity import Phase, track_call
from excessrisk_sim.user_code.isolation import isolated
from excessrisk_sim.user_code.snapshot import seed_global_generators


@dataclass
class Isolated(BlackBox):
    """A black box whose every call is isolated and seeded. An exception becomes its `error`."""

    box: BlackBox
    setting: Callable[[], AbstractContextManager[Any]]  # in which it was fitted
    describe: Callable[[BaseException], str]
    seed: int
    replicate: int

    def __post_init__(self) -> None:
        self.coefficients = self.box.coefficients

    def decisions(self, points: Floats) -> Labels:
        return self._call(self.box.decisions, points, np.zeros(len(points), bool))

    def scores(self, points: Floats) -> Floats:
        return self._call(self.box.scores, points, np.zeros(len(points)))

    def log_odds(self, points: Floats) -> Floats | None:
        return self._call(self.box.log_odds, points, None)

    def _call[Result](self, method: Callable[[Floats], Result], points: Floats, harmless: Result) -> Result:
        with isolated(), self.setting(), track_call(Phase.prediction, self.replicate):
            seed_global_generators(self.seed)
            try:
                return method(points)
            except (Exception, SystemExit) as failure:
                self.error = self.error or self.describe(failure)
                return harmless
