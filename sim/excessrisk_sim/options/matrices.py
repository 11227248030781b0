"""The ways to write a matrix, and what makes one a covariance."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, WithJsonSchema

from excessrisk_sim.options.fields import (
    MAX_MAGNITUDE,
    NUMBER_SCHEMA,
    VECTOR_SCHEMA,
    any_case,
    at,
    found,
    keyword,
    listed,
    nearest,
    number,
    require_keys,
    whole,
    within_dim_limit,
)
from excessrisk_sim.options.tree import Refusal

PATTERNS = ("ar1", "equicorrelated")
FORMS = (*PATTERNS, "blocks", "inverse")
ASYMMETRY = 1e-9  # between two correlations; less is rounding in whatever wrote the matrix
NULL_EIGENVALUE = 1e-12  # of a correlation matrix; less cannot be told from 0


def _read(value: Any) -> Any:
    if isinstance(value, dict):
        return _read_pattern(value)
    if not isinstance(value, list | tuple):
        return number(value)
    within_dim_limit(value)
    if any(isinstance(row, list | tuple) for row in value):
        return _read_rows(value)
    return [number(entry) for entry in listed(value)]


def _read_pattern(value: dict[str, Any]) -> dict[str, Any]:
    name = next(iter(value), "")
    if len(value) != 1 or keyword(name) not in FORMS:
        raise Refusal(f"needs one pattern ({found(value)}); {nearest(name, FORMS)}")
    if keyword(name) == "inverse":
        return {"inverse": at([name], _read, value[name])}
    if keyword(name) == "blocks":
        return {"blocks": [at([name, index], _read_block, block) for index, block in enumerate(listed(value[name]))]}
    return {keyword(name): number(value[name])}


def _read_block(block: Any) -> dict[str, Any]:
    require_keys(block, required=["size", "cov"])
    size = at(["size"], whole, block["size"])
    if size < 1:
        raise Refusal(f"must be at least 1 (found {size})", "size")
    return {"size": size, "cov": at(["cov"], _read, block["cov"])}


def _read_rows(rows: Any) -> list[list[float]]:
    for index, row in enumerate(rows):
        entries = len(listed(row))
        if entries != len(rows):
            raise Refusal(f"must be square: {len(rows)} rows, but this one has {entries} entries", index)
    return [[number(entry) for entry in listed(row)] for row in rows]


_ROWS_SCHEMA = {"type": "array", "items": VECTOR_SCHEMA, "minItems": 1}
_INNER_SCHEMA = {"anyOf": [_ROWS_SCHEMA, {"type": "object"}]}
_BLOCK_SCHEMA = {
    "type": "object",
    "properties": {"size": {"type": "integer", "minimum": 1}, "cov": _INNER_SCHEMA},
    "additionalProperties": False,
    "minProperties": 2,
}
_PATTERN_SCHEMA = {
    "type": "object",
    "properties": {
        **dict.fromkeys(PATTERNS, NUMBER_SCHEMA),
        "blocks": {"type": "array", "items": _BLOCK_SCHEMA},
        "inverse": _INNER_SCHEMA,
    },
    "patternProperties": {any_case(PATTERNS): NUMBER_SCHEMA},
    "additionalProperties": False,
    "minProperties": 1,
    "maxProperties": 1,
}
Matrix = Annotated[Any, BeforeValidator(_read), WithJsonSchema({"anyOf": [_ROWS_SCHEMA, _PATTERN_SCHEMA]})]


def check_size(form: Any, size: int, key: str, because: str) -> None:
    if isinstance(form, list | tuple) and len(form) != size:
        raise Refusal(f"has length {len(form)}, but {because}", key)
    if _is(form, "inverse"):
        check_size(form["inverse"], size, key, because)
        check_covariance(form["inverse"], size, key)  # or it might have no inverse
    if _is(form, "blocks"):
        total = sum(block["size"] for block in form["blocks"])
        if total > size:
            raise Refusal(f"has blocks of total size {total:,}, but {because}", key)
        for block in form["blocks"]:
            check_size(block["cov"], block["size"], key, f"its block has size {block['size']}")


def _is(form: Any, name: str) -> bool:
    return isinstance(form, dict) and name in form


def check_covariance(form: Any, size: int, key: str, may_be_singular: bool = False) -> None:
    """Its size must have been checked, which settles an inverse."""
    if _is(form, "inverse"):
        return
    if _is(form, "blocks"):
        for block in form["blocks"]:
            check_covariance(block["cov"], block["size"], key, may_be_singular)
        return
    # `lowest` has the sign of the lowest eigenvalue, on a scale that the units of the features do not change.
    if isinstance(form, dict):
        [(pattern, rho)] = form.items()
        lowest = 1 - abs(rho)
        if pattern == "equicorrelated":  # its eigenvalues are 1 − ρ and 1 + (p − 1)·ρ
            lowest = min(lowest, 1 + (size - 1) * rho)
    elif np.ndim(form) < 2:
        lowest = np.sign(np.min(form))
    else:
        correlation = _correlation(np.array(form))
        if np.abs(correlation - correlation.T).max() > ASYMMETRY:
            raise Refusal(f"is not symmetric ({found(form)})", key)
        lowest = np.linalg.eigvalsh(correlation)[0]
    least_allowed = -NULL_EIGENVALUE if may_be_singular else NULL_EIGENVALUE
    if lowest < least_allowed:
        kind = "semidefinite" if may_be_singular else "definite"
        raise Refusal(f"is not positive {kind} ({found(form)})", key)


def _correlation(matrix: Any) -> Any:
    """Kept finite even if the matrix is far from being a covariance."""
    unit = np.sqrt(np.abs(matrix.diagonal()))
    unit[unit == 0] = 1
    with np.errstate(over="ignore"):
        return np.clip(matrix / unit / unit[:, None], -MAX_MAGNITUDE, MAX_MAGNITUDE)
