"""The numbers, levels and labels in one column of a pilot."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.options.fields import MAX_MAGNITUDE
from excessrisk_sim.options.tree import Refusal, shorten
from excessrisk_sim.options.words import list_first
from excessrisk_sim.populations.pilot.sheet import Sheet, fold_name

ALWAYS_MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "?", "."]
NUMBER = r"[-+]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:e[-+]?[0-9]+)?"
GROUPED = "[-+]?[1-9][0-9]{0,2}(?:[.,'’ \u00a0\u202f][0-9]{3})+(?:[.,][0-9]+)?"  # may have thousands separators
STANDARD_PAIRS = [("0", "1"), ("false", "true"), ("no", "yes")]  # the labels of class 0 and class 1


def get_key(text: str) -> str:
    """Return the same text for all the ways to type one value, such as 1, 1.0 and 1,0."""
    folded = fold_name(text).replace("−", "-")
    if re.fullmatch(NUMBER, folded):
        return repr(float(folded.replace(",", ".")) + 0.0).removesuffix(".0")
    return folded.removesuffix(".") or folded


@dataclass(frozen=True, eq=False)
class Column:
    sheet: Sheet
    index: int
    missing: tuple[str, ...] = ()  # the values of the key `missing`

    @property
    def name(self) -> str:
        return self.sheet.names[self.index] or f"column {self.index + 1}"

    @cached_property
    def texts(self) -> Any:
        return self.sheet.cells[self.index].str.lower().str.replace("−", "-")

    @cached_property
    def keys(self) -> Any:
        return self.texts.map({text: get_key(text) for text in self.texts.unique()})

    @cached_property
    def is_missing(self) -> Any:
        is_missing = self.texts.isin(ALWAYS_MISSING)
        if self.missing:
            is_missing |= self.keys.isin(map(get_key, self.missing))
        return is_missing.to_numpy()

    @cached_property
    def is_number(self) -> Any:
        return self.texts.str.fullmatch(NUMBER).to_numpy() & ~self.is_missing

    @property
    def is_text(self) -> Any:
        return ~self.is_number & ~self.is_missing

    def quote_first(self, mask: Any) -> str:
        """Return the first cell of the mask, and its location."""
        first = int(np.argmax(mask))
        cell = shorten(self.sheet.cells[self.index].iloc[first])
        return f"'{cell}' in the column '{self.name}' on {self.sheet.row_word} {self.texts.index[first]}"

    def quote_key(self, key: str) -> str:
        """Return the commonest spelling of a value."""
        return f"'{shorten(self.sheet.cells[self.index][self.keys == key].mode()[0])}'"

    def parse_numbers(self) -> Floats:
        """Return NaN for a missing cell. Any other cell that is not a number is refused."""
        is_grouped = self.is_text & self.texts.str.fullmatch(GROUPED).to_numpy()
        if is_grouped.any():
            raise Refusal(f"{self.quote_first(is_grouped)} has a thousands separator; save it without", "file")
        if self.is_text.any():
            raise Refusal(
                f"{self.quote_first(self.is_text)} is not a number; correct it, list it under `missing`, "
                "or list the column under `exclude` or, if it has a few levels, under `categorical`",
                "file",
            )
        values: Floats = self.texts.where(self.is_number, "nan").str.replace(",", ".").to_numpy().astype(float)
        is_huge = np.abs(values) > MAX_MAGNITUDE
        if is_huge.any():
            raise Refusal(f"{self.quote_first(is_huge)} is infinite or above 1e100 in size", "file")
        return values


def check_decimal_marks(columns: list[Column]) -> None:
    """A file has one decimal mark. 1,234 and 1.234 do not show which, so another cell must."""
    examples = {}
    proven = {"." for column in columns if column.sheet.has_decimal_points}
    for column in columns:
        for mark in ".,":
            has_mark = column.is_number & column.texts.str.contains(mark, regex=False).to_numpy()
            if has_mark.any() and mark not in examples:
                examples[mark] = column.quote_first(has_mark)
            if mark not in proven and not column.texts[has_mark].str.fullmatch(GROUPED).all():
                proven.add(mark)
    if len(examples) > 1:
        raise Refusal(
            f"numbers have both points and commas, as in {examples['.']} and {examples[',']}; "
            "save them with one decimal mark and no thousands separators",
            "file",
        )
    for mark in examples.keys() - proven:
        raise Refusal(
            f"{examples[mark]} may have a decimal mark or a thousands separator, and no other cell shows which; "
            "save the file with commas between cells, decimal points and no thousands separators",
            "file",
        )


def find_event_keys(column: Column, positive: str | tuple[str, ...] | None) -> list[str]:
    """Return the keys of the labels of class 1."""
    counts = column.keys[~column.is_missing].value_counts()
    keys = sorted(counts.index)
    name = f"the column '{column.name}'"
    if len(keys) <= 1:
        found = f"the single label {column.quote_key(keys[0])}" if keys else "no labels"
        raise Refusal(f"{name} has {found}, but two are needed", "label")
    if len(keys) > len(STANDARD_PAIRS[0]) and not isinstance(positive, tuple):
        first, second, third = map(column.quote_key, counts.index[:3])
        rows = column.sheet.format_rows(column.keys == counts.index[2])
        raise Refusal(
            f"{name} has {len(keys):,} labels: besides {first} and {second}, there is a third label, {third}, on "
            f"{rows}; correct it, list it under `missing`, or give `positive` as a list of the labels that are events",
            "label",
        )
    labels = f"{name} has {list_first([column.quote_key(key) for key in keys[:20]], 20)}"
    if positive is None and tuple(keys) in STANDARD_PAIRS:
        return keys[1:]
    if positive is None:
        raise Refusal(f"{labels}; say with `positive` which of them is the event (class 1)", "label")
    event_keys = set()
    for text in [positive] if isinstance(positive, str) else positive:
        matches = _match_label(get_key(text), keys)
        if not matches:
            raise Refusal(f"no row has the label '{shorten(text)}'; {labels}", "positive")
        event_keys.add(matches[0])
    if len(event_keys) == len(keys):
        raise Refusal(f"`positive` lists every label, so that no row is in class 0; {labels}", "positive")
    return sorted(event_keys)


def _match_label(key: str, keys: list[str]) -> list[str]:
    """YAML and spreadsheets turn yes into true and true into 1, so each stands for the others."""
    if key in keys:
        return [key]
    pairs = [pair for pair in STANDARD_PAIRS if set(pair) <= set(keys)]
    return [pair[synonyms.index(key)] for pair in pairs for synonyms in STANDARD_PAIRS if key in synonyms]
