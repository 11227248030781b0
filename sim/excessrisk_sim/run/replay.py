"""One replicate, drawn and fitted again."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from excessrisk_sim.errors import InputError
from excessrisk_sim.estimators.external.base import External
from excessrisk_sim.measures.excess_risk import EXCESS, NOISE, REPLICATE_RISK
from excessrisk_sim.measures.own_numbers import OWN
from excessrisk_sim.measures.risk import Risk
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.options.fields import nearest
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.rules.status import Status
from excessrisk_sim.run.cases import experiments_of
from excessrisk_sim.run.experiment import Experiment
from excessrisk_sim.sampling.sample import Reads, Sample
from excessrisk_sim.study.keys import MAX_N
from excessrisk_sim.study.loading import Study
from excessrisk_sim.study.settings import MAX_REPLICATES, MAX_ROW_ENTRIES, too_many_rows
from excessrisk_sim.user_code.functions import Fault


@dataclass(frozen=True)
class Replicate:
    """A fit in the user's coordinates. A failed one has an `error`, and None for every number.

    So has a rule without coefficients for those, and `measures` for any that is undefined. Without a posterior
    there is no `excess`. With three or more classes, each part of the rule is a list with an entry for each class,
    and a class that is never predicted has the intercept −∞.
    """

    status: str
    intercept: float | list[float] | None
    linear: list[float] | list[list[float]] | None
    quadratic: list[list[float]] | list[list[list[float]]] | None
    excess: float | None
    error: str | None = None
    measures: dict[str, float | None] = field(default_factory=dict)  # by name, with `noise` where there is one

    @classmethod
    def from_error(cls, error: str) -> Replicate:
        return cls(Status.failed.name, None, None, None, None, error, {Risk.key: None})

    def __getattr__(self, name: str) -> float | None:
        """A measure, as in `fit.auc`."""
        measures: dict[str, float | None] = vars(self).get("measures", {})
        if name not in measures:
            raise AttributeError(f"this replicate has no measure named {name!r}")
        return measures[name]

    def flat(self) -> dict[str, Any]:
        """The fields, and each measure whose name is free. `error` is free unless the fit failed."""
        values = asdict(self)
        taken = set(values) if self.error else set(values) - {"error"}
        return values | {name: value for name, value in self.measures.items() if name not in taken}


def find(study: Study, estimator: str, n: int, replicate: int, case: int) -> Experiment:
    for name, value, low, high in [
        ("case", case, 0, len(study.cases) - 1),
        ("n", n, 1, MAX_N),
        ("replicate", replicate, 0, MAX_REPLICATES - 1),
    ]:
        if not low <= value <= high:
            raise InputError(f"{name} must be from {low} to {high:,} (found {value})")
    settings = study.cases[case].settings
    methods = {method.name: method for method in settings.estimators}
    method = methods.get(estimator) or methods.get(estimator.lower())
    if method is None:
        raise InputError(f"no estimator is named '{estimator}'; {nearest(estimator, methods)}")
    try:
        settings.check_sizes(method, n, n)
    except Refusal as refusal:
        raise InputError(f"{method.name}: {refusal}") from None
    return experiments_of(settings)[method.name]


def _sample(experiment: Experiment, n: int, replicate: int, reads: Reads) -> Sample:
    return next(experiment.sampler(n).draw(replicate, replicate + 1, reads))


def fit(experiment: Experiment, n: int, replicate: int) -> Replicate:
    if isinstance(experiment.estimator, External):
        experiment.estimator.redacts_errors = False  # nothing is stored
    try:
        sample = _sample(experiment, n, replicate, experiment.estimator.reads)
        fits, columns = experiment.outcomes(sample)
    except Fault as fault:
        return Replicate.from_error(str(fault))
    [excess] = columns[EXCESS]
    status = Status(fits.status[0]).name
    measures = _measures(experiment, columns)
    if math.isnan(excess):
        return Replicate(status, None, None, None, None, fits.error, measures)
    shown = float(excess) if experiment.truth.has_posterior else None
    if not fits.has_coefficients[0]:
        return Replicate(status, None, None, None, shown, None, measures)
    rule = sample.coordinates.to_user(fits.rules)
    part = 0 if len(rule) == 1 else slice(None)  # two classes share one score
    quadratic = None if rule.quadratic is None else rule.quadratic[part].tolist()
    return Replicate(
        status, rule.intercept[part].tolist(), rule.linear[part].tolist(), quadratic, shown, None, measures
    )


def _measures(experiment: Experiment, columns: dict[str, Floats]) -> dict[str, float | None]:
    asked = [measure.name for measure in experiment.panel.measures]
    values = {Risk.key: columns.get(REPLICATE_RISK, experiment.truth.origin + columns[EXCESS])[0]}
    for name, [value] in columns.items():
        if name in asked or name == NOISE:
            values[name] = value
        elif name.startswith(OWN):
            values[name.removeprefix(OWN)] = value
    return {name: None if math.isnan(value) else float(value) for name, value in values.items()}


def rows(experiment: Experiment, n: int, replicate: int) -> tuple[Floats, Ints]:
    if n * experiment.estimator.dim > MAX_ROW_ENTRIES:
        raise InputError(too_many_rows(n, experiment.estimator.dim))
    [(x, y, _)] = _sample(experiment, n, replicate, "rows").datasets()
    return x, y
