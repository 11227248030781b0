"""The measures of a case, and where their values are among the stored columns."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from excessrisk_sim.measures.base import Measure
from excessrisk_sim.measures.excess_risk import EXCESS, REPLICATE_RISK
from excessrisk_sim.measures.own_numbers import OWN
from excessrisk_sim.measures.rates import Error
from excessrisk_sim.measures.risk import Risk
from excessrisk_sim.measures.table import MEASURES
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.montecarlo import Columns
from excessrisk_sim.run.record import CaseRecord

RISK = Risk.key


class OwnKind(NamedTuple):
    """Describes a number that a fit reports of itself, in the words that the class of a measure has."""

    key: str
    title: str
    definition: str = "a number that the fit reports of itself"
    better: str = "neither"


Kind = type[Measure[Any]] | OwnKind


@dataclass(frozen=True)
class MeasureColumn:
    name: str  # the user's
    stored_as: str
    kind: Kind
    best: float = math.nan
    shared_error: float = 0.0
    offset: float = 0.0  # added to what is stored
    is_risk: bool = False  # under whatever name

    @property
    def is_bounded(self) -> bool:
        return not isinstance(self.kind, OwnKind) and self.kind.is_proportion

    def values(self, chunk: Columns) -> Floats:
        """NaN where it is undefined, as it is throughout a chunk that lacks it."""
        if self.stored_as not in chunk:
            return np.full(len(chunk["status"]), np.nan)
        stored: Floats = chunk[self.stored_as]
        return stored + self.offset if self.offset else stored


def asked_columns(case: CaseRecord) -> list[MeasureColumn]:
    """The risk, and the measures that the study asks for."""
    columns = [MeasureColumn(RISK, EXCESS, Risk, case.bayes_risk, offset=case.origin, is_risk=True)]
    if case.has_replicate_bayes_risks:
        columns = [MeasureColumn(RISK, REPLICATE_RISK, Risk, case.bayes_risk, is_risk=True)]
    for each in case.measures:
        kind = MEASURES[each.measure]
        is_risk = kind is Risk or (kind is Error and set(case.weights) == {1})
        columns.append(MeasureColumn(each.name, each.name, kind, each.best, each.shared_error, is_risk=is_risk))
    return columns


def reported_columns(stored_names: Iterable[str]) -> list[MeasureColumn]:
    """The numbers that a fit reports of itself, among these stored columns."""
    names = [stored.removeprefix(OWN) for stored in stored_names if stored.startswith(OWN)]
    return [MeasureColumn(name, OWN + name, OwnKind(name, name)) for name in names]
