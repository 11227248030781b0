"""The members of each seam that go with a kind of population. This is the one place that chooses among them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from excessrisk_sim.estimators.base import Estimator, Method
from excessrisk_sim.estimators.several.table import SEVERAL_ESTIMATORS
from excessrisk_sim.estimators.table import ESTIMATORS, by_method
from excessrisk_sim.estimators.wide_naive_bayes import WideNaiveBayes
from excessrisk_sim.measures.base import Measure
from excessrisk_sim.measures.fitted import Fitted
from excessrisk_sim.measures.several.fitted import SeveralFitted
from excessrisk_sim.measures.several.table import SEVERAL_MEASURES
from excessrisk_sim.measures.several.truth import SeveralTruth
from excessrisk_sim.measures.table import MEASURES
from excessrisk_sim.measures.truth import Truth
from excessrisk_sim.measures.two.all_rows import RowFitted, RowTruth
from excessrisk_sim.measures.two.fitted import TwoClassFitted
from excessrisk_sim.measures.two.left_out import LeftOutFitted
from excessrisk_sim.measures.two.truth import TwoClassTruth
from excessrisk_sim.options.tree import MAX_DIM
from excessrisk_sim.options.words import listing
from excessrisk_sim.populations.base import LABELS, PopulationOptions
from excessrisk_sim.sampling.designs import DESIGNS, Design, PopulationsSizes
from excessrisk_sim.sampling.several import SEVERAL_DESIGNS
from excessrisk_sim.sampling.subsets import SUBSETS
from excessrisk_sim.theory.asymptotics import Asymptotics, DiscreteAsymptotics
from excessrisk_sim.theory.several.asymptotics import SeveralAsymptotics

# In the place of their namesakes beyond the dimension of the built-in populations.
WIDE = by_method([WideNaiveBayes])


class Family(NamedTuple):
    designs: Mapping[str, type[Design]]  # by the value of the key `sampling`
    estimators: dict[str, type[Estimator[Any]]]
    measures: dict[str, type[Measure[Any]]]
    truth: type[Truth]
    fitted: type[Fitted]
    theory: type[Asymptotics]

    def estimator(self, method: Method, dim: int) -> type[Estimator[Any]]:
        is_wide = dim > MAX_DIM and method.method in WIDE
        return WIDE[method.method] if is_wide else self.estimators[method.method]

    def lacks(self, measure: str) -> str:
        return f"{measure} needs exactly two classes. With three or more there are {listing(self.measures)}"


TWO = Family(DESIGNS, ESTIMATORS, MEASURES, TwoClassTruth, TwoClassFitted, Asymptotics)
PILOT_ROWS = TWO._replace(designs=SUBSETS, fitted=LeftOutFitted)
PILOT_MODEL = TWO._replace(truth=RowTruth, fitted=RowFitted, theory=DiscreteAsymptotics)
SEVERAL = Family(SEVERAL_DESIGNS, SEVERAL_ESTIMATORS, SEVERAL_MEASURES, SeveralTruth, SeveralFitted, SeveralAsymptotics)


def family_of(population: PopulationOptions) -> Family:
    if population.is_finite:
        return PILOT_ROWS
    if population.is_discrete:
        return PILOT_MODEL
    family = TWO if population.class_count == len(LABELS) else SEVERAL
    if population.decides_sizes:  # `sampling` then has no effect
        return family._replace(designs=dict.fromkeys(family.designs, PopulationsSizes))
    return family
