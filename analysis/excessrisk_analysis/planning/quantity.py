"""The number that a target bounds, and where to find it among an experiment's columns."""

import math
from dataclasses import dataclass
from typing import Any

from excessrisk_analysis.planning.target import Target
from excessrisk_sim.errors import InputError
from excessrisk_sim.estimators.base import Method
from excessrisk_sim.measures.base import MeasureOptions
from excessrisk_sim.measures.excess_risk import EXCESS, NO_POSTERIOR, REPLICATE_RISK
from excessrisk_sim.measures.own_numbers import OWN
from excessrisk_sim.measures.rates import Error
from excessrisk_sim.measures.risk import Risk
from excessrisk_sim.measures.table import MEASURES
from excessrisk_sim.numerics.montecarlo import UNKNOWN, Estimate
from excessrisk_sim.options.fields import keyword, nearest
from excessrisk_sim.run.experiment import Experiment
from excessrisk_sim.study.settings import Settings


def with_only_the_target(settings: Settings, target: Target) -> Settings:
    """The study's own entry for the measure, with its options, if it has one. No other measure is simulated."""
    has_posterior = settings.population.has_posterior
    if target.measure == EXCESS:
        if not has_posterior and not target.above_floor:
            raise InputError(f"the excess risk cannot be the target: {NO_POSTERIOR}. Give `--measure risk` or another")
        return settings.model_copy(update={"measures": ()})
    options = _options(settings, target.measure)
    if options is None and not any(_may_report(method, target.measure) for method in settings.estimators):
        raise InputError(unknown_measure(settings, target.measure))
    if options and options.measure not in settings.family.measures:
        raise InputError(settings.family.lacks(options.measure))
    if options and MEASURES[options.measure].needs_posterior and not has_posterior:
        raise InputError(f"{options.measure} needs the true class probabilities, but the population has no posterior")
    return settings.model_copy(update={"measures": (options,) if options else ()})


def unknown_measure(settings: Settings, name: str) -> str:
    known = dict.fromkeys([*(each.name for each in settings.measures), *MEASURES])
    return f"no measure is named '{name}'; {nearest(name, known)}"


def _options(settings: Settings, name: str) -> MeasureOptions | None:
    key = keyword(name)
    named = [each for each in settings.measures if each.name == name]
    of_that_kind = [each for each in settings.measures if each.measure == key]
    if named or of_that_kind:
        return (named or of_that_kind)[0]
    return MEASURES[key].options_type.model_validate({"measure": key, "name": key}) if key in MEASURES else None


def _may_report(method: Method, name: str) -> bool:
    """A scikit-learn model lists the numbers that it keeps. A function's are known only once it has run."""
    attributes = getattr(method, "attributes", None)
    return hasattr(method, "params") if attributes is None else name in attributes


@dataclass(frozen=True)
class Quantity:
    """It is `column` plus `offset`."""

    title: str
    column: str
    offset: float = 0.0
    shared_error: float = 0.0  # of every value, which more replicates do not lessen
    best: Estimate = UNKNOWN
    trivial: float = math.nan  # the value without any data
    kind: Any = None  # the measure's class, if it is a built-in one

    @classmethod
    def of(cls, experiment: Experiment, settings: Settings, target: Target) -> Quantity:
        """`settings` have only the target's measure."""
        truth = experiment.truth
        shared = experiment.theory.shared_errors()
        guessing = experiment.problem.risk_of_guessing
        if target.measure == EXCESS and truth.has_posterior:
            return cls("excess risk", EXCESS, 0.0, shared.excess, Estimate(0.0, 0.0), guessing - truth.origin, Risk)
        kind = MEASURES[settings.measures[0].measure] if settings.measures else None
        if target.measure == EXCESS or kind is Risk or (kind is Error and experiment.problem.has_unit_costs):
            kind = kind or Risk
            if truth.has_posterior and not truth.has_fixed_bayes_rule:
                return cls(kind.title, REPLICATE_RISK, 0.0, 0.0, Estimate(*truth.bayes), guessing, kind)
            return cls(kind.title, EXCESS, truth.origin, shared.risk, Estimate(*truth.bayes), guessing, kind)
        if kind is None:
            return cls(target.measure, OWN + target.measure)
        [measure] = experiment.panel.measures
        return cls(measure.title, measure.name, 0.0, measure.shared_error, measure.best, measure.trivial, kind)

    @property
    def follows_excess(self) -> bool:
        """Then the theory of the excess risk applies, and so do its control variates."""
        return self.column == EXCESS
