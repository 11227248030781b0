"""Builds the model that a study describes, with every `{class: …, params: …}` inside it, and seeds its parts."""

import functools
import importlib
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from excessrisk_sim.estimators.external.parameter_coercion import coerce_nested_parameter, coerce_parameter
from excessrisk_sim.options.fields import found
from excessrisk_sim.options.tree import KeyPath, Refusal, shorten

CLASS_PATH = r"[A-Za-z]\w*(\.[A-Za-z]\w*)+"
LARGEST_SEED = 2**31 - 1  # some libraries keep it in a signed integer
GRID_PARAMETERS = ("param_grid", "param_distributions")
# scikit-learn exposes each of these classes only after its module in sklearn.experimental is imported.
EXPERIMENTAL_MODULES = {
    "HalvingGridSearchCV": "enable_halving_search_cv",
    "HalvingRandomSearchCV": "enable_halving_search_cv",
    "IterativeImputer": "enable_iterative_imputer",
}


def is_description(value: Any) -> bool:
    return isinstance(value, dict) and "class" in value


def descriptions(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, dict[str, Any]]]:
    """Each one in `value`, with its place. Nothing is imported."""
    if is_description(value):
        _check_form(value, path)
        yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from descriptions(item, (*path, key))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from descriptions(item, (*path, index))


def _check_form(description: dict[str, Any], path: KeyPath) -> None:
    name = description["class"]
    if not (isinstance(name, str) and re.fullmatch(CLASS_PATH, name)):
        raise Refusal(f"must look like sklearn.svm.SVC ({found(name)})", *path, "class")
    for key in description.keys() - {"class", "params"}:
        raise Refusal("unknown key; a model's own options belong in its params", *path, str(key))
    if not isinstance(description.get("params") or {}, dict):
        raise Refusal(f"must be a mapping of 'name: value' pairs ({found(description['params'])})", *path, "params")


def built(value: Any, path: KeyPath = ()) -> Any:
    """`value`, with a new object in the place of each description."""
    if is_description(value):
        return _object(value, path)
    if type(value) is dict:
        return {key: built(item, (*path, key)) for key, item in value.items()}
    if type(value) not in (list, tuple):
        return value
    items = [built(item, (*path, index)) for index, item in enumerate(value)]
    is_named_step = len(value) > 1 and isinstance(value[0], str) and is_description(value[1])
    return tuple(items) if is_named_step else type(value)(items)


def _object(description: dict[str, Any], path: KeyPath) -> Any:
    try:
        kind = buildable_class(description["class"])
    except Refusal as refusal:
        raise Refusal(str(refusal), *path, "class") from None
    params = built(description.get("params") or {}, (*path, "params"))
    nested = {name: value for name, value in params.items() if "__" in str(name)}
    own = {name: coerce_parameter(kind, name, value) for name, value in params.items() if name not in nested}
    try:
        return with_params(_with_expected_grid(kind(**own)), nested)
    except Exception as error:  # a constructor may raise anything
        raise Refusal(str(error), *path, "params") from None


@functools.cache
def buildable_class(name: str) -> type:
    """Only estimators and splitters, since a study file must not be able to call whatever it likes."""
    from sklearn.base import BaseEstimator
    from sklearn.model_selection import BaseCrossValidator

    module, _, attribute = name.rpartition(".")
    try:
        if attribute in EXPERIMENTAL_MODULES:
            importlib.import_module(f"sklearn.experimental.{EXPERIMENTAL_MODULES[attribute]}")
        kind = getattr(importlib.import_module(module), attribute, None)
    except Exception as error:  # and so may an import
        raise Refusal(f"{shorten(name)} is not a scikit-learn classifier that can be imported: {error}") from None
    if isinstance(kind, type):
        is_own_splitter = kind.__module__.startswith("sklearn.model_selection.") and hasattr(kind, "get_n_splits")
        if issubclass(kind, BaseEstimator | BaseCrossValidator) or is_own_splitter:
            return kind
    raise Refusal(f"{shorten(name)} is not a scikit-learn classifier, transformer or splitter, such as sklearn.svm.SVC")


def with_params(model: Any, params: dict[str, Any]) -> Any:
    """The names may reach into its parts, as `svc__C` does."""
    if not params:
        return model
    return model.set_params(**{name: coerce_nested_parameter(model, name, value) for name, value in params.items()})


def _with_expected_grid(model: Any) -> Any:
    """The values that a search tries are written like any others."""
    for key in GRID_PARAMETERS:
        grids = getattr(model, key, [])
        for grid in grids if isinstance(grids, list) else [grids]:
            if isinstance(grid, dict) and hasattr(model.estimator, "get_params"):
                for name, values in grid.items():
                    if isinstance(values, list):
                        grid[name] = [coerce_nested_parameter(model.estimator, name, value) for value in values]
    return model


def parameters(value: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Every parameter at every level, grids of a search included, as its owner, name and value."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from parameters(item)
        return
    if isinstance(value, dict):
        own = value
    elif hasattr(value, "get_params") and not isinstance(value, type):
        own = value.get_params(deep=False)
    elif hasattr(value, "get_n_splits") and not isinstance(value, type):
        own = vars(value)
    else:
        return
    for name, item in own.items():
        yield value, name, item
        yield from parameters(item)


def seed_parts(model: Any, seed: int) -> None:
    """scikit-learn's own classes use the global generator, which is seeded. Others may not, so each gets a seed."""
    unseeded = [
        owner
        for owner, name, value in parameters(model)
        if name == "random_state" and value is None and not isinstance(owner, dict) and not is_sklearns(owner)
    ]
    if unseeded:
        rng = np.random.default_rng(seed)
        for owner in unseeded:
            owner.random_state = int(rng.integers(LARGEST_SEED))


def is_sklearns(value: Any) -> bool:
    return type(value).__module__.startswith("sklearn.")
