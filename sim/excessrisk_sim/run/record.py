"""The record of a study that a results folder keeps: enough to summarise its blocks with nothing else at hand."""

import math
import platform
from collections.abc import Container, Iterator
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from excessrisk_sim import __version__
from excessrisk_sim.estimators.external.scikit_fitting import ModelOptions
from excessrisk_sim.measures.base import Measure
from excessrisk_sim.numerics.montecarlo import FIRST_ROUND, Degenerate, Stop
from excessrisk_sim.populations.priors import of_two
from excessrisk_sim.populations.problem import weights_of
from excessrisk_sim.run.a_priori import (
    asymptotic_from,
    compute_infinite_mean_probability,
    degenerate_draws,
    get_min_asymptotic_size,
    is_regular,
)
from excessrisk_sim.run.experiment import Experiment, own_code_digest
from excessrisk_sim.run.training_cost import TrainingCost, training_cost
from excessrisk_sim.study.loading import Case, Study
from excessrisk_sim.study.settings import Settings
from excessrisk_sim.theory.declared import Declared

_WITHOUT_EFFECT = {"excessrisk", "python", "pyarrow"}  # on any replicate; our code counts by its digest
IN_EVERY_KEY = ("code", "numpy", "scipy", "numba")  # a new version of one of these invalidates every cell


def current_versions(study: Study) -> dict[str, str]:
    """Of the code that would run the study now."""
    libraries = ["numpy", "scipy", "numba", "pyarrow"]
    if any(isinstance(method, ModelOptions) for case in study.cases for method in case.settings.estimators):
        libraries.append("scikit-learn")
    versions = {"excessrisk": __version__, "code": own_code_digest(), "python": platform.python_version()}
    return versions | {name: version(name) for name in libraries}


class _Record(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings")


class Cell(_Record):
    n: int
    key: str
    replicates: int  # those that the cell should have, as far as is known
    stop: Stop | None  # why it needs no more than that; None while that is open
    control_means: dict[str, float]
    degenerate: Degenerate | None
    regular: bool
    rounding: float
    exact: dict[str, float] | None  # the fields of `asymptotics.Exact`
    infinite_mean_probability: float = 0.0  # as in `a_priori`
    points: int = 0  # the value of the key `points` that the cell has in effect; 0 if it was not recorded

    @classmethod
    def of(cls, experiment: Experiment, n: int, settings: Settings) -> Cell:
        theory = experiment.theory
        exact = theory.exact(n)
        return cls(
            n=n,
            key=experiment.key(n),
            replicates=min(settings.cap, FIRST_ROUND) if settings.precision else settings.cap,
            stop=None if settings.precision else "replicates",
            control_means=theory.control_means(n),
            degenerate=degenerate_draws(experiment, n),
            regular=is_regular(experiment, n),
            rounding=theory.prediction.rounding(experiment.design, n),
            exact=None if exact is None else exact._asdict(),
            infinite_mean_probability=compute_infinite_mean_probability(experiment, n),
            points=experiment.panel.point_count(n),
        )


class Curve(_Record):
    """One estimator on one case, at every n."""

    estimator: str
    method: str
    floor: float
    baseline: float
    predicted: float
    reason: str
    declared: bool = False  # the user gave the limit, and perhaps the constant
    training_cost: TrainingCost | None = None
    # As in `Prediction`.
    predicted_se: float = 0.0
    floor_se: float = 0.0
    anchor_se: float = 0.0
    unshared_se: float = 0.0
    asymptotic_from: float | None = None  # as in `a_priori`
    min_asymptotic_size: float = 0.0  # likewise
    cells: list[Cell]

    @classmethod
    def of(cls, experiment: Experiment, settings: Settings) -> Curve:
        prediction = experiment.theory.prediction
        return cls(
            estimator=experiment.name,
            method=experiment.estimator.options.method,
            floor=prediction.floor,
            baseline=prediction.baseline,
            predicted=prediction.constant,
            reason=prediction.reason,
            declared=isinstance(experiment.theory, Declared),
            training_cost=training_cost(experiment),
            predicted_se=prediction.constant_se,
            floor_se=prediction.floor_se,
            anchor_se=prediction.anchor_se,
            unshared_se=prediction.unshared_se,
            asymptotic_from=asymptotic_from(experiment),
            min_asymptotic_size=get_min_asymptotic_size(experiment),
            cells=[Cell.of(experiment, n, settings) for n in settings.sizes],
        )


class MeasureRecord(_Record):
    """A measure that is stored with the replicates, as the risk need not be."""

    name: str  # of its column
    measure: str
    best: float
    best_se: float
    shared_error: float  # of every value that was integrated

    @classmethod
    def of(cls, measure: Measure[Any]) -> MeasureRecord:
        best, best_se = measure.best
        return cls(
            name=measure.name, measure=measure.key, best=best, best_se=best_se, shared_error=measure.shared_error
        )


class CaseRecord(_Record):
    number: int
    name: str = ""  # the user's; format 1 has none, and no measures
    measures: list[MeasureRecord] = Field(default_factory=list)
    varied: dict[str, Any]
    settings: dict[str, Any]
    priors: list[float]  # of the population on which rules are judged
    bayes_risk: float
    bayes_risk_se: float
    has_formula: bool = True  # for some risks; otherwise no excess has any part in the error of the Bayes risk
    curves: list[Curve]

    @property
    def weights(self) -> list[float]:
        """The cost of misclassifying each class."""
        return list(weights_of(self.settings["weight"], len(self.priors)))

    @property
    def has_bayes_risk(self) -> bool:
        """Without one there is no excess risk, and everything falls back on the risk."""
        return not math.isnan(self.bayes_risk)

    @property
    def has_replicate_bayes_risks(self) -> bool:
        """Whether each replicate has its own Bayes risk, of which `bayes_risk` is the mean."""
        return self.has_bayes_risk and bool(self.settings["population"].get("setup"))

    @property
    def has_finite_population(self) -> bool:
        """Whether rules are tested on the rows of a pilot that they were not trained on."""
        return bool(self.settings["population"].get("use") == "rows")

    @property
    def origin(self) -> float:
        """The risk from which the stored values are counted."""
        return self.bayes_risk if self.has_bayes_risk else 0.0

    @model_validator(mode="before")
    @classmethod
    def _with_priors(cls, data: Any) -> Any:
        """Earlier folders have them only among the settings."""
        return data if "priors" in data else data | {"priors": of_two(data["settings"]["population"]["prior"])}

    @classmethod
    def of(cls, case: Case, experiments: dict[str, Experiment]) -> CaseRecord:
        panel = next(iter(experiments.values())).panel
        bayes = panel.truth.bayes
        return cls(
            number=case.number,
            name=case.name,
            measures=[MeasureRecord.of(measure) for measure in panel.measures],
            varied=case.varied,
            settings=case.settings.resolved(),
            priors=list(panel.truth.problem.population.priors),
            bayes_risk=bayes.risk,
            bayes_risk_se=bayes.error,
            has_formula=panel.truth.has_any_formula,
            curves=[Curve.of(each, case.settings) for each in experiments.values()],
        )


class StudyRecord(_Record):
    title: str
    source: str | None
    versions: dict[str, str]
    cases: list[CaseRecord]

    @classmethod
    def of(cls, study: Study, cases: list[CaseRecord]) -> StudyRecord:
        return cls(title=study.title, source=study.path, versions=current_versions(study), cases=cases)

    def changed_versions(self, current: dict[str, str], names: Container[str] | None = None) -> str:
        """Format the recorded versions that differ from `current`, among `names` if given; empty if none does."""
        return "; ".join(
            f"{name} {recorded}, now {current[name]}"
            for name, recorded in self.versions.items()
            if name not in _WITHOUT_EFFECT
            and (names is None or name in names)
            and current.get(name, recorded) != recorded
        )

    def cells(self) -> Iterator[tuple[CaseRecord, Curve, Cell]]:
        return ((case, curve, cell) for case in self.cases for curve in case.curves for cell in curve.cells)
