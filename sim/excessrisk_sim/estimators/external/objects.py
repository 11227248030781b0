"""The methods `object` and `function`: a model or a function that a dict study holds itself."""

import inspect
from annotationlib import Format
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from excessrisk_sim.estimators.base import Surroundings
from excessrisk_sim.estimators.external.base import Fitter
from excessrisk_sim.estimators.external.fit import Fit
from excessrisk_sim.estimators.external.returned import CONTRACT, CallsFunction, FunctionEstimatorOptions
from excessrisk_sim.estimators.external.scikit_building import built, with_params
from excessrisk_sim.estimators.external.scikit_checks import check_model, require_sklearn, try_fit
from excessrisk_sim.estimators.external.scikit_fitting import FitsModel, ModelOptions
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.user_code.given import Given
from excessrisk_sim.user_code.imported import get_library_versions
from excessrisk_sim.user_code.snapshot import Snapshot


def entry_for(entry: dict[str, Any]) -> dict[str, Any]:
    """An entry of `estimators` that has an `estimator`, with its method and its default name."""
    given = entry["estimator"]
    if isinstance(given, type):
        raise Refusal(f"is a class; pass an object of it, as in {given.__name__}()", "estimator")
    if hasattr(given, "fit"):
        return {"name": type(given).__name__, **entry, "method": "object"}
    if callable(given):
        name = getattr(getattr(given, "func", given), "__name__", type(given).__name__)
        return {"name": name.strip("<>"), **entry, "method": "function"}
    if "method" not in entry:
        raise Refusal(_ONLY_IN_PYTHON, "estimator")
    return entry


_ONLY_IN_PYTHON = "must be a model or a function, in a dict study; a file has the methods sklearn and python"


def _require(given: Given) -> None:
    if not given.is_present:
        raise Refusal(_ONLY_IN_PYTHON, "estimator")


GivenField = Annotated[
    Given,
    PlainValidator(Given.of),
    PlainSerializer(lambda given: given.label),
    WithJsonSchema({"type": "string", "pattern": "^(?!)$"}),  # nothing that a file can hold
]


class ObjectOptions(ModelOptions):
    method: Literal["object"]
    estimator: GivenField
    """Only in a dict study: a model with scikit-learn's interface"""

    def load(self, surroundings: Surroundings) -> None:
        _require(self.estimator)
        require_sklearn("estimator")

    def prepare(self, surroundings: Surroundings) -> None:
        params = Snapshot(self.params)
        try:
            model = self.model(params, seed=0)
        except (ValueError, AttributeError) as error:
            raise Refusal(str(error), "params") from None
        check_model(model, self.decision, surroundings, "estimator")
        if not (params.holds_user_code or self.estimator.snapshot.holds_user_code):
            try_fit(model, self.attributes, surroundings.dim, len(surroundings.weights))

    def model(self, params: Snapshot, seed: int) -> Any:
        """`params` are set on a copy, so that a grid can vary them."""
        return with_params(self.estimator.copy(seed), built(params.copy(seed)))

    def choices(self) -> list[str]:
        return [f"the model {self.estimator.label}", *super().choices()]


class GivenModel(FitsModel[ObjectOptions]):
    options_type = ObjectOptions

    @property
    def runs_user_code(self) -> bool:
        return super().runs_user_code or self.options.estimator.snapshot.holds_user_code

    def libraries(self) -> list[str]:
        return sorted({"sklearn", *self.params.libraries, *self.options.estimator.snapshot.libraries})

    def code_identity(self) -> Any:
        return [self.options.estimator.snapshot.digest, get_library_versions(self.libraries())]

    def class_paths(self) -> list[str]:
        return [*self.options.estimator.snapshot.class_paths, *super().class_paths()]

    def new_model(self, seed: int) -> Any:
        return self.options.model(self.params, seed)


class FunctionOptions(FunctionEstimatorOptions):
    method: Literal["function"]
    estimator: GivenField
    """Only in a dict study: a function like the target of the method python"""

    def load(self, surroundings: Surroundings) -> None:
        _require(self.estimator)
        try:
            signature = inspect.signature(self.estimator.copy(seed=0), annotation_format=Format.STRING)
            signature.bind("x", "y", weight=1, rng=None, **self.params)
        except TypeError as error:
            raise Refusal(f"cannot be called ({error}): {CONTRACT}", "estimator") from None

    def choices(self) -> list[str]:
        return [f"the function {self.estimator.label}", *super().choices()]


class GivenFunction(CallsFunction[FunctionOptions]):
    options_type = FunctionOptions

    @property
    def runs_user_code(self) -> bool:
        return True

    def libraries(self) -> list[str]:
        return sorted({*self.params.libraries, *self.options.estimator.snapshot.libraries})

    def code_identity(self) -> Any:
        return self.options.estimator.snapshot.digest

    def setting(self) -> AbstractContextManager[Any]:
        return nullcontext()

    @contextmanager
    def fitter(self, notes: dict[str, Any]) -> Iterator[Fitter]:
        def fit(x: Floats, y: Ints, rng: np.random.Generator) -> Fit:
            seed = self.seeded(rng)
            return self.fit_with(self.options.estimator.copy(seed), x, y, rng, seed)

        yield fit
