"""A study as it was typed: scalars stay text until a field says what they are, and every item knows its line."""

import re
from typing import Any

MAX_BYTES = 50_000_000
MAX_DEPTH = 50
MAX_DIM = 1000
LONGEST_QUOTE = 60  # characters of the user's text in a message
TOO_LARGE = "the study is above the limit of 50 MB"

KeyPath = tuple[str | int, ...]


class Refusal(ValueError):
    """What is wrong, and where: a path of keys, a line, or both."""

    def __init__(self, message: str, *path: str | int, line: int | None = None) -> None:
        super().__init__(message)
        self.path: KeyPath = path
        self.line = line


class Word(str):
    """An unquoted scalar, which may be meant as a number, a truth value or text."""

    __slots__ = ()


class Key(str):
    """A key of a dict study as text, which remembers what it was."""

    original: Any


class Table(dict[str, Any]):
    original: Any = None  # the mapping of a dict study that this stands for

    def __init__(self, *items: Any) -> None:
        super().__init__(*items)
        self.lines: dict[Any, int | None] = {}


class Items(list[Any]):
    original: Any = None  # the list, tuple or array of a dict study that this stands for

    def __init__(self, *items: Any) -> None:
        super().__init__(*items)
        self.lines: dict[Any, int | None] = {}


def comma_message(typed: str) -> str:
    return (
        f"found {shorten(typed)}, and the comma is the likely cause: write 1000 or 0.5 for one number, "
        "or [1, 200] with brackets and a space for several"
    )


def refuse_split_numbers(items: Any, counts: bool = False) -> None:
    """`[1,000]` is two items to YAML. Among counts, `[2,500]` and `[500, 10,500]` are suspect too."""
    for index in getattr(items, "unspaced", []):
        left = items[index - 1]
        right = items[index]
        if not (isinstance(left, Word) and isinstance(right, Word)):
            continue
        if re.fullmatch(r"\d{1,3},\d{3}", f"{left},{right}"):
            previous = str(items[index - 2]) if index > 1 else ""
            out_of_order = len(left) == 1 or len(left) < len(previous)
            if right[0] == "0" or (counts and out_of_order):
                raise Refusal(comma_message(f"{left},{right}"), index)


def line_of(root: Any, path: KeyPath) -> tuple[int | None, KeyPath]:
    """The line of the deepest item on `path`, and the part of the path that the user wrote."""
    line = None
    written = []
    node = root
    for step in path:
        if isinstance(node, Table | Items) and step in node.lines:
            line = node.lines[step]
            node = node[step]  # type: ignore[index]
            written.append(step)
    return line, tuple(written)


def shorten(value: object) -> str:
    text = " ".join(str(value).split())
    if len(text) <= LONGEST_QUOTE:
        return text
    return text[: LONGEST_QUOTE - len("...")] + "..."
