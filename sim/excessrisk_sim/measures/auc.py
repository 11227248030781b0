"""The area under the ROC curve. It needs only a ranking, so a rule without probabilities has one too."""

import math

from excessrisk_sim.measures.base import MeasureOptions
from excessrisk_sim.measures.laws import ScoreLaw
from excessrisk_sim.measures.of_scores import AgainstTruth
from excessrisk_sim.measures.truth import Truth
from excessrisk_sim.measures.two.fitted import Part, TwoClassFitted
from excessrisk_sim.measures.two.truth import TwoClassTruth
from excessrisk_sim.numerics.compiled import Floats


class Auc(AgainstTruth):
    key = "auc"
    title = "AUC"
    definition = "the probability that a row of class 1 scores above one of class 0, with ties counting half"
    better = "higher"
    best_is_a_bound = True

    def parts(self, fitted: TwoClassFitted) -> list[Part]:
        return fitted.rankings

    def of(self, law: ScoreLaw) -> Floats:
        return law.concordance()

    @property
    def trivial(self) -> float:
        return 0.5


def compute_bayes_auc(truth: Truth) -> float:
    """Return the AUC of the true log odds; NaN without two classes and a posterior."""
    return Auc(MeasureOptions(measure=Auc.key), truth).best.value if isinstance(truth, TwoClassTruth) else math.nan
