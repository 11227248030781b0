"""The risk, with the costs. It is always reported, and never stored, being the Bayes risk plus the excess."""

from excessrisk_sim.measures.base import Measure, MeasureOptions
from excessrisk_sim.measures.fitted import Fitted
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import Estimate


class Risk(Measure[MeasureOptions]):
    key = "risk"
    title = "risk"
    definition = "the expected cost of a prediction"
    better = "lower"
    best_is_a_bound = True

    def values(self, fitted: Fitted) -> Floats:
        return fitted.risks

    @property
    def best(self) -> Estimate:
        return Estimate(*self.truth.bayes)

    @property
    def shared_error(self) -> float:
        return self.truth.bayes.error if self.truth.has_fixed_bayes_rule else 0.0

    @property
    def trivial(self) -> float:
        return self.truth.problem.risk_of_guessing
