"""Converts parameter values from a study to the types that a scikit-learn class requires."""

import functools
import inspect
from annotationlib import Format
from typing import Any

from excessrisk_sim.options.document import LARGEST_EXACT_WHOLE

LABEL_MAPPINGS = ("class_weight", "sampling_strategy")  # parameters whose keys are class labels


def coerce_nested_parameter(model: Any, path: str, value: Any) -> Any:
    """Convert `value` for a parameter of `model` or of one of its components, such as `svc__C`."""
    prefix, _, name = str(path).rpartition("__")
    owner = model.get_params().get(prefix) if prefix else model
    return coerce_parameter(type(owner), name, value)


def coerce_parameter(model_type: type, name: str, value: Any) -> Any:
    """Convert `value` where its source lacks the required type.

    Python reads 1e4 as a float, JSON keys are strings, and YAML has no tuples.
    """
    if isinstance(value, float) and value.is_integer() and 1 < value < LARGEST_EXACT_WHOLE:
        return int(value) if _requires_integer(model_type, name, value) else value
    if name in LABEL_MAPPINGS and isinstance(value, dict):
        return {_parse_label(label): item for label, item in value.items()}
    if isinstance(value, list) and isinstance(_get_declaration(model_type, name).default, tuple):
        return tuple(value)
    return value


def _parse_label(label: Any) -> Any:
    return int(label) if isinstance(label, str) and label.isdecimal() else label


def _requires_integer(model_type: type, name: str, value: float) -> bool:
    """Return whether the parameter rejects this float. Where it accepts one, 2.0 and 2 can differ in meaning."""
    from sklearn.utils._param_validation import InvalidParameterError, validate_parameter_constraints

    constraints = getattr(model_type, "_parameter_constraints", {})
    if name in constraints:
        try:
            validate_parameter_constraints(constraints, {name: value}, model_type.__name__)
        except InvalidParameterError:
            return True
        return False
    declaration = _get_declaration(model_type, name)
    if declaration.annotation is not inspect.Parameter.empty:
        return "int" in declaration.annotation and "float" not in declaration.annotation
    return type(declaration.default) is int


@functools.cache
def _get_declaration(model_type: type, name: str) -> inspect.Parameter:
    """Return the constructor parameter `name`, with its annotation as a string. A base class may declare it."""
    for base in model_type.__mro__:
        if inspect.isfunction(constructor := vars(base).get("__init__")):
            parameters = inspect.signature(constructor, annotation_format=Format.STRING).parameters
            if name in parameters:
                return parameters[name]
    return inspect.Parameter("undeclared", inspect.Parameter.KEYWORD_ONLY)
