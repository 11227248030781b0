"""From the events of the YAML parser to a study's tree."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import yaml

from excessrisk_sim.options.tree import (
    MAX_BYTES,
    MAX_DEPTH,
    MAX_DIM,
    TOO_LARGE,
    Items,
    Refusal,
    Table,
    Word,
    comma_message,
)

PUNCTUATION_BYTES = 2  # charged to each value, for its brackets or its comma and space
# Reading on through a matrix that is too large would take many seconds.
MOST_ITEMS = {"mean": MAX_DIM, "scale": MAX_DIM, "cov": MAX_DIM + 1}


class _Anchor(NamedTuple):
    value: Any
    size: int


class _ParsedItems(Items):
    def __init__(self) -> None:
        super().__init__()
        self.unspaced: list[int] = []  # items that follow their comma with no space


class Builder:
    """Builds values from parser events. Aliases share their value, and are charged its full size."""

    def __init__(self, events: Iterable[Any]) -> None:
        self.events: Iterator[Any] = iter(events)
        self.anchors: dict[str, _Anchor] = {}
        self.size = 0

    def document(self) -> Any:
        found = None
        for event in self.events:
            if not isinstance(event, yaml.NodeEvent):
                continue
            value = self._value(event, depth=0)
            if found is None:
                found = value
            elif value is not None:
                raise Refusal("a file holds one study, but '---' starts a second", line=_line(event))
        return found

    def _value(self, event: Any, depth: int, key: str = "") -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        size_before = self.size
        self.size += PUNCTUATION_BYTES
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self.size += len(event.value)
            value = _scalar(event)
        elif depth > MAX_DEPTH:
            raise Refusal(f"nested more than {MAX_DEPTH} levels deep", line=_line(event))
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._items(depth + 1, key)
        else:
            value = self._table(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = _Anchor(value, self.size - size_before)
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise Refusal(f"the alias *{event.anchor} has no complete anchor above it", line=_line(event))
        anchor = self.anchors[event.anchor]
        self.size += anchor.size
        if self.size > MAX_BYTES:
            raise Refusal(f"{TOO_LARGE} with its aliases expanded", line=_line(event))
        return anchor.value

    def _items(self, depth: int, key: str) -> _ParsedItems:
        items = _ParsedItems()
        after_comma = None  # where an item would start if only a comma came before it
        for event in self.events:
            if isinstance(event, yaml.SequenceEndEvent):
                break
            if event.start_mark.index == after_comma:
                items.unspaced.append(len(items))
            after_comma = event.end_mark.index + 1
            items.lines[len(items)] = _line(event)
            items.append(self._value(event, depth, key))
            if key in MOST_ITEMS and len(items) > MOST_ITEMS[key]:
                raise Refusal(f"its dimension is above the limit of {MAX_DIM:,}", key, line=_line(event))
        return items

    def _table(self, depth: int) -> Table:
        table = Table()
        merged: list[Table] = []
        for event in self.events:
            if isinstance(event, yaml.MappingEndEvent):
                break
            key = self._value(event, depth)
            if not isinstance(key, str):
                raise Refusal("a key must be plain text", line=_line(event))
            value = self._value(next(self.events), depth, key)
            if key == "<<":
                merged += _tables_to_merge(value, _line(event))
            else:
                _add(table, key, value, _line(event))
        for source in merged:
            for key in source:
                table.setdefault(key, source[key])
                table.lines.setdefault(key, source.lines[key])
        return table


def _scalar(event: Any) -> str | None:
    if event.style or event.tag:  # quoted or tagged, so certainly text
        return str(event.value)
    return Word(event.value) if event.value else None


def _tables_to_merge(value: Any, line: int) -> list[Table]:
    sources = value if isinstance(value, list) else [value]
    if not all(isinstance(source, Table) for source in sources):
        raise Refusal("'<<' merges mappings only", line=line)
    return sources


def _add(table: Table, key: str, value: Any, line: int) -> None:
    if key in table:
        raise Refusal(f"given twice, on lines {table.lines[key]} and {line}", key, line=line)
    # To YAML, {dim: 1,000} has a second key, 000, with no value.
    if key[:1].isdigit() and value is None and table:
        last = list(table)[-1]
        raise Refusal(comma_message(f"{table[last]},{key}"), last, line=line)
    table[key] = value
    table.lines[key] = line


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
