"""A study's tree from YAML or from Python values, and plain Python values from a tree."""

from contextlib import suppress
from typing import Any

import yaml

from excessrisk_sim.options.builder import Builder
from excessrisk_sim.options.tree import (
    MAX_BYTES,
    MAX_DEPTH,
    TOO_LARGE,
    Items,
    Key,
    Refusal,
    Table,
    Word,
    refuse_split_numbers,
    shorten,
)

LARGEST_EXACT_WHOLE = 2**53


def parse(data: bytes) -> Any:
    if len(data) > MAX_BYTES:
        raise Refusal(TOO_LARGE, line=1)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Refusal("not UTF-8 text; save it as UTF-8", line=data.count(b"\n", 0, error.start) + 1) from None
    # Text pasted from a page or a paper brings no-break spaces, which YAML takes for letters.
    text = text.replace("\u00a0", " ")
    try:
        return Builder(yaml.parse(text, Loader=yaml.CBaseLoader)).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_refusal(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Refusal(f"not valid YAML: {error.reason}; save it as UTF-8 text", line=line) from None


def _syntax_refusal(error: yaml.MarkedYAMLError, text: str) -> Refusal:
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    context = f" {error.context} from line {marks[-1].line + 1}" if error.context else ""
    lines = text.split("\n")
    index = marks[0].line
    typed = lines[index] if index < len(lines) else ""
    hint = "indent with spaces, not tabs" if "\t" in typed else "check indents and brackets; quote text with ': '"
    return Refusal(f"not valid YAML at '{shorten(typed)}': {error.problem}{context}; {hint}", line=index + 1)


def adopt(value: Any, depth: int = 0) -> Any:
    """A Python value in the containers that `parse` gives, without lines."""
    if depth > MAX_DEPTH:
        raise Refusal(f"nested more than {MAX_DEPTH} levels deep")
    plain = _without_arrays(value)
    container: Table | Items
    if isinstance(plain, dict):
        container = Table({_as_key(key): adopt(item, depth + 1) for key, item in plain.items()})
        container.lines = dict.fromkeys(container)
    elif isinstance(plain, list | tuple | range):
        container = Items(adopt(item, depth + 1) for item in plain)
        container.lines = dict.fromkeys(range(len(container)))
    else:
        return plain
    container.original = value
    return container


def _without_arrays(value: Any) -> Any:
    if isinstance(value, type):
        return value
    if hasattr(value, "tolist"):
        return value.tolist()
    return value.to_numpy().tolist() if hasattr(value, "to_numpy") else value  # a DataFrame


def _as_key(original: Any) -> Key:
    key = Key(original)
    key.original = original
    return key


_CONSTANTS = {"true": True, "false": False, "null": None, "~": None}


def guess_types(value: Any, depth: int = 0) -> Any:
    """Plain Python values, for places where no field says what is meant. A dict study gets its own objects back."""
    if depth > MAX_DEPTH:
        raise Refusal(f"nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, Key):
        return value.original
    if isinstance(value, Table | Items) and value.original is not None:
        return value.original
    if isinstance(value, dict):
        return {guess_types(key): guess_types(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        refuse_split_numbers(value)
        return [guess_types(item, depth + 1) for item in value]
    if not isinstance(value, Word):
        return value
    if value == "None" or value.lower() in _CONSTANTS:
        return _CONSTANTS.get(value.lower())
    try:
        return _guess_number(value.lower().replace("−", "-").replace(".inf", "inf"))
    except ValueError, ZeroDivisionError:
        return str(value)


def _guess_number(typed: str) -> int | float:
    with suppress(ValueError):
        return int(typed)
    number = parse_number(typed)
    # 1e4 is how people write a count, while 1.0 is how they ask for a float.
    if "e" in typed and number.is_integer() and abs(number) < LARGEST_EXACT_WHOLE:
        return int(number)
    return number


def parse_number(typed: str) -> float:
    """A decimal number or a fraction."""
    top, slash, bottom = typed.replace("−", "-").partition("/")
    return float(top) / float(bottom) if slash else float(top)
