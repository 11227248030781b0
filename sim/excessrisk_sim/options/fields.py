"""The kinds of value in a study file, each accepting the ways in which people type it."""

import difflib
import math
import re
from collections.abc import Callable, Container, Iterable, Sequence
from decimal import Decimal
from itertools import islice
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, model_validator

from excessrisk_sim.options.document import parse_number
from excessrisk_sim.options.tree import MAX_DIM, Refusal, comma_message, refuse_split_numbers, shorten

MAX_MAGNITUDE = 1e100  # products of three such numbers must not overflow


# A message quotes only so much of a value.
QUOTED_DEPTH = 3
QUOTED_KEYS = 8
QUOTED_ITEMS = 20


def found(value: Any) -> str:
    if value is None:
        return "found no value"
    return f"found {shorten(value if isinstance(value, str) else _as_typed(value))}"


def _as_typed(value: Any, depth: int = QUOTED_DEPTH) -> str:
    if not isinstance(value, dict | list | tuple):
        return str(value)
    if depth == 0:
        return "..."
    if isinstance(value, dict):
        pairs = [f"{key}: {_as_typed(item, depth - 1)}" for key, item in islice(value.items(), QUOTED_KEYS)]
        return "{" + ", ".join(pairs) + "}"
    items = [_as_typed(item, depth - 1) for item in value[:QUOTED_ITEMS]]
    return "[" + ", ".join(items) + "]"


def nearest(name: str, allowed: Iterable[str], taken: Container[str] = ()) -> str:
    """A hint for a misspelt name, which prefers the names that are not yet taken."""
    names = list(allowed)
    listing = f"Allowed: {', '.join(names)}"
    close = difflib.get_close_matches(shorten(name).lower(), names)
    if not close:
        return listing
    free = [match for match in close if match not in taken]
    best = free[0] if free else close[0]
    return f"did you mean '{best}'? {listing}"


def _float_or_nan(value: Any) -> float:
    if isinstance(value, bool):
        return math.nan
    try:
        return parse_number(value) if isinstance(value, str) else float(value)
    except ArithmeticError, TypeError, ValueError:
        return math.nan


def number(value: Any) -> float:
    if isinstance(value, str) and re.fullmatch(r"[-+\d. ]*,[-+\d,. ]*", value):
        raise Refusal(comma_message(value))
    result = _float_or_nan(value)
    if not math.isfinite(result):
        hint = "; to try several values, list them under grid" if isinstance(value, list) else ""
        raise Refusal(f"must be a finite number ({found(value)}){hint}")
    if abs(result) > MAX_MAGNITUDE:
        raise Refusal(f"must be at most 1e100 in size ({found(value)})")
    return result + 0.0  # -0.0 would give the same study another fingerprint


def whole(value: Any) -> int:
    result = number(value)
    if not result.is_integer():
        raise Refusal(f"must be a whole number ({found(value)})")
    try:
        return int(Decimal(value))  # exact for seeds beyond 2**53
    except ArithmeticError, TypeError:
        return int(result)


def listed(value: Any) -> Any:
    refuse_split_numbers(value)
    return value if isinstance(value, list | tuple) else [value]


def optional(value: Any) -> Any:
    return None if isinstance(value, str) and value.lower() in ("null", "none", "~") else value


def keyword(value: Any) -> Any:
    return re.sub("[- ]", "_", value.strip().lower()) if isinstance(value, str) else value


def any_case(words: Iterable[str]) -> str:
    """A pattern for what `keyword` turns into one of the words. A JSON Schema has no flag to ignore case."""
    spellings = [re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", word) for word in words]
    alternatives = "|".join(spellings).replace("_", "[-_ ]")
    return rf"^\s*({alternatives})\s*$"


def choose(value: Any, allowed: Sequence[str], *key: str) -> str:
    if keyword(value) not in allowed:
        typed = value if isinstance(value, str) else ""
        hint = "put a list in brackets, as in [lda, qda]" if "," in typed else nearest(typed, allowed)
        raise Refusal(f"unknown choice ({found(value)}); {hint}", *key)
    return str(keyword(value))


def with_name(entry: Any, key: str, allowed: Sequence[str], example: str) -> dict[str, Any]:
    """An entry of a list such as `estimators`, written out: a bare word is its `key`, and its default name."""
    options = entry if isinstance(entry, dict) else {key: entry}
    if key not in options:
        raise Refusal(f"needs a {key}, as in {example} ({found(entry)})")
    kind = choose(options[key], allowed, key)
    return {"name": kind, **options, key: kind}


def choice(*allowed: str) -> BeforeValidator:
    return BeforeValidator(lambda value: choose(value, allowed))


def shaped(pattern: str, example: str) -> tuple[BeforeValidator, WithJsonSchema]:
    """Annotations for text that must match a pattern."""

    def check(value: Any) -> str:
        if not (isinstance(value, str) and re.fullmatch(pattern, value)):
            raise Refusal(f"must look like {example} ({found(value)})")
        return value

    return BeforeValidator(check), WithJsonSchema({"type": "string", "pattern": f"^{pattern}$"})


def text(value: Any) -> str:
    if not isinstance(value, str | int | float) or not str(value).strip():
        raise Refusal(f"must be text; put it in quotes ({found(value)})")
    if re.search("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]", str(value)):
        raise Refusal(f"must not hold control characters ({found(ascii(value))})")
    return " ".join(str(value).split())


Real = Annotated[float, BeforeValidator(number)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(number)]
Whole = Annotated[int, BeforeValidator(whole)]
Text = Annotated[str, BeforeValidator(text)]
Nullable = BeforeValidator(optional)

NUMBER_SCHEMA: dict[str, Any] = {"type": "number"}
VECTOR_SCHEMA: dict[str, Any] = {"type": "array", "items": NUMBER_SCHEMA, "minItems": 1}


def within_dim_limit(value: Any) -> Any:
    # One more than the limit, for coefficients that begin with the intercept.
    if isinstance(value, list | tuple) and len(value) > MAX_DIM + 1:
        raise Refusal(f"dimension {len(value):,} is above the limit of {MAX_DIM:,}")
    return value


def at[Value](path: Sequence[str | int], read: Callable[[Any], Value], value: Any) -> Value:
    """Read a part of a value, so that a refusal names that part."""
    try:
        return read(value)
    except Refusal as refusal:
        raise Refusal(str(refusal), *path, *refusal.path) from None


def require_keys(value: Any, required: Sequence[str], optional: Sequence[str] = ()) -> None:
    if not isinstance(value, dict):
        raise Refusal(f"must be a mapping with {' and '.join(required)} ({found(value)})")
    for key in value:
        if key not in (*required, *optional):
            raise Refusal(f"unknown key; {nearest(key, [*required, *optional])}", key)
    for key in required:
        if key not in value:
            raise Refusal(f"needs the key {key} ({found(value)})")


class Record(BaseModel):
    """A frozen group of keys that names the nearest one when it meets a stranger."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, use_attribute_docstrings=True)
    other_keys: ClassVar[tuple[str, ...]] = ()
    homes: ClassVar[dict[str, str]] = {}  # where keys belong that are often put here by mistake

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise Refusal(f"must be a mapping of 'key: value' pairs ({found(data)})")
        allowed = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in allowed:
                known = [*allowed, *cls.other_keys]
                hint = "put a space after the colon" if ":" in key else nearest(key, known, data)
                raise Refusal(f"unknown key; {cls.homes.get(key, hint)}", key)
        return data
