"""The estimators that fit a model with scikit-learn's interface."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Annotated, Any, Literal

import joblib
import numpy as np

from excessrisk_sim.estimators.external import thresholds
from excessrisk_sim.estimators.external.attributes import Attributes, attribute
from excessrisk_sim.estimators.external.base import External, ExternalOptions, Fitter
from excessrisk_sim.estimators.external.fit import Fit, Formula, finite
from excessrisk_sim.estimators.external.scikit_building import descriptions, seed_parts
from excessrisk_sim.estimators.external.scikit_checks import are_equal
from excessrisk_sim.estimators.external.scikit_rule import FittedModel
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.options.fields import Nullable, choice
from excessrisk_sim.rules.base import Coefficients
from excessrisk_sim.rules.status import Status

# A class of these modules that has `coef_` predicts by the sign of that score. Any other has to be probed.
LINEAR_MODULES = ("sklearn.linear_model.", "sklearn.svm.", "sklearn.discriminant_analysis")

Decision = Annotated[Literal["predict", "probability"], choice("predict", "probability")]


class ModelOptions(ExternalOptions):
    title = "a scikit-learn classifier"

    decision: Annotated[Decision | None, Nullable] = None
    """The model's own `predict`, or the highest cost-weighted `probability`: the default with unequal costs"""
    attributes: Attributes = ()
    """Fitted numbers to keep as measures, such as best_params_.C"""

    def choices(self) -> list[str]:
        decision = [f"decisions by {self.decision}"] if self.decision else []
        return [*super().choices(), *decision]


class FitsModel[Options: ModelOptions](External[Options]):
    @abstractmethod
    def new_model(self, seed: int) -> Any:
        """One that is not yet fitted, and shares nothing with any other."""

    def class_paths(self) -> list[str]:
        """Of the libraries' classes that the model is made of. Nothing is imported."""
        return [*self.params.class_paths, *(each["class"] for _, each in descriptions(self.options.params))]

    @property
    def decision(self) -> str:
        return self.options.decision or ("predict" if are_equal(self.problem.weights) else "probability")

    def identity(self) -> Any:
        return [*super().identity(), self.decision, self.options.attributes]

    def setting(self) -> AbstractContextManager[Any]:
        """With n_jobs, a model's own workers would draw from the generators in no fixed order."""
        return joblib.parallel_config("sequential")  # type: ignore[no-any-return]

    @contextmanager
    def fitter(self, notes: dict[str, Any]) -> Iterator[Fitter]:
        has_foreign_parts = self.runs_user_code or not set(self.libraries()) <= {"sklearn", "numpy", "scipy"}

        def seeded_model(seed: int) -> Any:
            complaints.clear()
            model = self.new_model(seed)
            if has_foreign_parts:  # looking through a model takes a tenth as long as a small fit
                seed_parts(model, seed)
            return model

        def fit(x: Floats, y: Ints, rng: np.random.Generator) -> Fit:
            fitted = self.fit_model(partial(seeded_model, self.seeded(rng)), x, y)
            return fitted._replace(status=Status.unconverged if complaints else Status.ok)

        with _convergence_warnings() as complaints:
            yield fit

    def fit_model(self, new_model: Callable[[], Any], x: Floats, y: Ints) -> Fit:
        model = new_model()
        model.fit(x, y)
        numbers = {path: attribute(model, path) for path in self.options.attributes}
        return self._rule(model, x)._replace(numbers=numbers)

    def _rule(self, model: Any, x: Floats) -> Fit:
        weight = self.problem.weight if self.decision == "probability" else None
        box = FittedModel(model, self.problem.population.coordinates, weight)
        if is_linear(model):
            return self._linear_rule(box, x)
        if not box.has_smooth_score:
            return Fit(None, black_box=box)
        return self.probed(box, 0.0 if weight is None else math.log(weight))

    def _linear_rule(self, box: FittedModel, x: Floats) -> Fit:
        model = box.model
        score = Formula(float(finite(model.intercept_, (), "intercept_")), finite(model.coef_, (self.dim,), "coef_"))
        rule = score if box.weight is None else thresholds.by_probability(model, score, x, box.weight)
        box.coefficients = Coefficients.certain
        return Fit(rule, own_score=score, black_box=None if thresholds.scores_log_odds(model) else box)


def is_linear(model: Any) -> bool:
    return type(model).__module__.startswith(LINEAR_MODULES) and hasattr(model, "coef_")


@contextmanager
def _convergence_warnings() -> Iterator[list[Warning]]:
    """Collects them instead of showing them."""
    from sklearn.exceptions import ConvergenceWarning

    collected: list[Warning] = []
    usual = warnings.showwarning

    def show(message: Any, *place: Any, **options: Any) -> None:
        if isinstance(message, ConvergenceWarning):
            collected.append(message)
        else:
            usual(message, *place, **options)

    with warnings.catch_warnings(action="always", category=ConvergenceWarning):
        warnings.showwarning = show
        yield collected
