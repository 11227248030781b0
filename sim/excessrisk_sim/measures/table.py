"""The table of measures. A measure's own file has everything else about it."""

import functools
import operator
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from excessrisk_sim.measures import rates
from excessrisk_sim.measures.auc import Auc
from excessrisk_sim.measures.base import Measure, MeasureOptions
from excessrisk_sim.measures.brier import Brier
from excessrisk_sim.measures.calibration import CalibrationIntercept, CalibrationSlope
from excessrisk_sim.measures.coefficient_error import CoefficientError
from excessrisk_sim.measures.cv_error import CvError
from excessrisk_sim.measures.log_loss import LogLoss
from excessrisk_sim.measures.mape import Mape
from excessrisk_sim.measures.risk import Risk
from excessrisk_sim.measures.training_error import TrainingError
from excessrisk_sim.options.fields import with_name

_KINDS: list[type[Measure[Any]]] = [
    Risk,
    rates.Error,
    rates.Sensitivity,
    rates.Specificity,
    rates.PositivePredictiveValue,
    rates.NegativePredictiveValue,
    rates.NetBenefit,
    Auc,
    Brier,
    LogLoss,
    Mape,
    CalibrationSlope,
    CalibrationIntercept,
    CoefficientError,
    TrainingError,
    CvError,
]

MEASURES = {kind.key: kind for kind in _KINDS}


def spelled_out(entry: Any) -> dict[str, Any]:
    """`auc` is short for `{measure: auc, name: auc}`."""
    return with_name(entry, "measure", list(MEASURES), example="{measure: cv_error, folds: 5}")


_WITHOUT_OPTIONS = tuple(kind.key for kind in _KINDS if kind.options_type is MeasureOptions)
_WITH_OPTIONS = [kind.options_type for kind in _KINDS if kind.options_type is not MeasureOptions]


class PlainMeasure(MeasureOptions):
    measure: Literal[_WITHOUT_OPTIONS]  # type: ignore[valid-type]


if TYPE_CHECKING:
    AnyMeasure = MeasureOptions
else:
    _ANY_OPTIONS = functools.reduce(operator.or_, _WITH_OPTIONS, PlainMeasure)
    AnyMeasure = Annotated[_ANY_OPTIONS, Field(discriminator="measure"), BeforeValidator(spelled_out)]
