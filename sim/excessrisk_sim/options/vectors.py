"""The ways to write a vector: a list, one number for every entry, or runs of values and then zeros."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, WithJsonSchema

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.numerics.matrices import dense
from excessrisk_sim.options.fields import (
    VECTOR_SCHEMA,
    Nullable,
    at,
    listed,
    number,
    require_keys,
    whole,
    within_dim_limit,
)
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.options.words import listing, value_in_words

COV_TIMES = "cov_times"


def _read(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return _read_list(value)
    if not isinstance(value, dict):
        return number(value)
    require_keys(value, required=["values"], optional=["each"])
    each = at(["each"], whole, value.get("each", 1))
    if each < 1:
        raise Refusal(f"must be at least 1 (found {each})", "each")
    return {"values": at(["values"], _read_list, value["values"]), "each": each}


def _read_list(value: Any) -> tuple[float, ...]:
    entries = within_dim_limit(listed(value))
    if not entries:
        raise Refusal("must not be empty")
    return tuple(at([index], number, entry) for index, entry in enumerate(entries))


def _read_mean(value: Any) -> Any:
    if not (isinstance(value, dict) and "values" not in value):
        return _read(value)
    require_keys(value, required=[COV_TIMES], optional=["values", "each"])
    if "each" in value:
        raise Refusal(f"belongs beside values, inside {COV_TIMES}", "each")
    return {COV_TIMES: at([COV_TIMES], _read, value[COV_TIMES])}


def _mapping_schema(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "additionalProperties": False, "required": [*properties][:1]}


_FORMS = [VECTOR_SCHEMA, _mapping_schema(values=VECTOR_SCHEMA, each={"type": "integer", "minimum": 1})]
Vector = Annotated[Any, BeforeValidator(_read), WithJsonSchema({"anyOf": _FORMS})]
OptionalVector = Annotated[Vector | None, Nullable]
Mean = Annotated[
    Any, BeforeValidator(_read_mean), WithJsonSchema({"anyOf": [*_FORMS, _mapping_schema(cov_times={"anyOf": _FORMS})]})
]


def check_length(form: Any, length: int, key: str, because: str) -> None:
    if isinstance(form, tuple) and len(form) != length:
        raise Refusal(f"has length {len(form)}, but {because}", key)
    if not isinstance(form, dict):
        return
    if COV_TIMES in form:
        check_length(form[COV_TIMES], length, key, because)
    elif len(form["values"]) * form["each"] > length:
        raise Refusal(f"has {len(form['values']) * form['each']:,} values, but {because}", key)


def entries(form: Any, length: int) -> Floats:
    if not isinstance(form, dict):
        return np.full(length, form, float)
    values = np.repeat(form["values"], form["each"])
    return np.pad(values, (0, length - len(values)))


def mean_entries(form: Any, matrix: Any, length: int) -> Floats:
    """`matrix` is the class's, as it was written."""
    if isinstance(form, dict) and COV_TIMES in form:
        return dense(matrix, length) @ entries(form[COV_TIMES], length)
    return entries(form, length)


def vector_in_words(form: Any) -> str:
    if isinstance(form, tuple):
        return value_in_words(form)
    if not isinstance(form, dict):
        return f"{form:g} in every entry"
    if COV_TIMES in form:
        return f"its matrix times the vector of {vector_in_words(form[COV_TIMES])}"
    if form["each"] == 1:
        return f"{value_in_words(form['values'])} and then zeros"
    runs = listing(f"{form['each']:,} entries of {value:g}" for value in form["values"])
    return f"{runs}, and then zeros"
