"""A table of text, laid out for a terminal, Markdown or LaTeX."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd
from tabulate import tabulate

from excessrisk_analysis.report import latex, notation
from excessrisk_analysis.wording import SETTING_DIGITS, figure, spaced_words
from excessrisk_sim.options.words import value_in_words

LONGEST_LINE = 32  # characters; a column of longer text is wrapped
# A line of a paper holds about this many characters, and wrapped columns share what the others leave of it.
PAGE_CHARACTERS = 80
COLUMN_GAP = 3  # characters
NARROWEST_WRAPPED = 0.2  # of the line
SMALL_PAGE_CHARACTERS = 95  # in small type with narrow gaps
CHARACTER_EMS = 0.53  # a little more than a digit


@dataclass(frozen=True)
class Column:
    title: str
    cells: list[str]
    is_text: bool = False  # aligned left, where numbers are aligned right
    bold: frozenset[int] = frozenset()  # the positions of such cells
    can_stack: bool = False  # whether LaTeX may put each word of a cell on its own line, to fit the page

    @cached_property
    def width(self) -> int:
        return max(len(text) for text in [self.title, *self.cells])

    @property
    def wraps(self) -> bool:
        return self.is_text and self.width > LONGEST_LINE

    @property
    def stacked_width(self) -> int:
        return max(len(word) for text in [spaced_words(self.title), *self.cells] for word in text.split())


def words(title: str, cells: list[str]) -> Column:
    return Column(title, cells, is_text=True)


def counts(title: str, values: Sequence[int]) -> Column:
    return Column(title, [f"{value:,}" for value in values])


def estimates(title: str, values: Sequence[tuple[float, float]]) -> Column:
    """Of values with their standard errors."""
    [column] = create_comparable_columns({title: values})
    return column


def create_comparable_columns(estimates_by_title: Mapping[str, Sequence[tuple[float, float]]]) -> list[Column]:
    """Return columns of values with their standard errors, all on one scale."""
    style = notation.for_estimates([estimate for values in estimates_by_title.values() for estimate in values])
    return [
        Column(style.title(title), [style.estimate(value, se) for value, se in values])
        for title, values in estimates_by_title.items()
    ]


def exact(title: str, values: Sequence[float]) -> Column:
    return estimates(title, [(value, 0.0) for value in values])


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    columns: list[Column]
    notes: list[str] = field(default_factory=list)  # short lines that explain its marks

    @classmethod
    def of(cls, name: str, caption: str, columns: list[Column], notes: Sequence[str] = ()) -> Table:
        """Columns that are empty throughout are left out."""
        return cls(name, caption, [column for column in columns if any(column.cells)], list(notes))

    @property
    def header(self) -> list[str]:
        return [column.title for column in self.columns]

    @cached_property
    def rows(self) -> list[list[str]]:
        return self._rows(escape=str, bold="{}")

    def text(self) -> str:
        return "\n".join([self._tabulated("simple", escape=str, bold="{} *"), *self._notes("*")])

    def markdown(self) -> str:
        body = self._tabulated("pipe", escape=_escape_markdown, bold="**{}**")
        notes = " ".join(self._notes("Bold"))
        return "\n\n".join(filter(None, [_escape_markdown(self.caption), body, _escape_markdown(notes)])) + "\n"

    def latex(self) -> str:
        """A tabular for a document that loads booktabs."""
        comment = " ".join(self.caption.split())  # a line break in a name would end it
        notes = [
            rf"\multicolumn{{{len(self.columns)}}}{{l}}{{\footnotesize {latex.escape(note)}}} \\"
            for note in self._notes("Bold")
        ]
        lines = [
            rf"\begin{{tabular}}{{{self._latex_alignment()}}}",
            r"\toprule",
            self._latex_row([self._latex_title(column) for column in self.columns]),
            r"\midrule",
            *map(self._latex_row, self._rows(latex.escape, bold=r"\textbf{{{}}}")),
            r"\bottomrule",
            *notes,
            r"\end{tabular}",
        ]
        if self._characters() > PAGE_CHARACTERS:
            lines = [r"{\footnotesize\setlength{\tabcolsep}{3pt}%", *lines, "}"]
        return "\n".join([f"% {comment}", *lines]) + "\n"

    @property
    def footnote(self) -> str:
        return " ".join(self._notes("Bold"))

    def _notes(self, mark: str) -> list[str]:
        if any(column.bold for column in self.columns):
            return [f"{mark}: the best, and those within Monte Carlo error of it.", *self.notes]
        return self.notes

    def _rows(self, escape: Callable[[str], str], bold: str) -> list[list[str]]:
        columns = []
        for column in self.columns:
            cells = [escape(cell) for cell in column.cells]
            columns.append([bold.format(cell) if row in column.bold else cell for row, cell in enumerate(cells)])
        return [list(row) for row in zip(*columns, strict=True)]

    def _tabulated(self, style: str, escape: Callable[[str], str], bold: str) -> str:
        header = [escape(title) for title in self.header]
        alignment = ["left" if column.is_text else "right" for column in self.columns]
        return str(tabulate(self._rows(escape, bold), header, style, colalign=alignment, disable_numparse=True))

    def _characters(self) -> int:
        """Across the columns that do not wrap."""
        return sum(COLUMN_GAP + (0 if column.wraps else column.width) for column in self.columns)

    @cached_property
    def _is_too_wide(self) -> bool:
        return self._characters() > SMALL_PAGE_CHARACTERS

    def _stacks(self, column: Column) -> bool:
        return column.can_stack and self._is_too_wide

    def _latex_title(self, column: Column) -> str:
        if not self._stacks(column):
            return latex.escape(column.title)
        words = [spaced_words(word).split() for word in column.title.split()]
        return " ".join(r"\allowbreak ".join(map(latex.escape, parts)) for parts in words)

    def _latex_alignment(self) -> str:
        wrapped = sum(column.wraps for column in self.columns)
        share = max((1 - self._characters() / PAGE_CHARACTERS) / max(wrapped, 1), NARROWEST_WRAPPED)
        letters = []
        for column in self.columns:
            if self._stacks(column):
                letters.append(f"p{{{CHARACTER_EMS * column.stacked_width:.1f}em}}")
            elif column.wraps:
                letters.append(rf"p{{{share:.2f}\linewidth}}")
            else:
                letters.append("l" if column.is_text else "r")
        return "".join(letters)

    def _latex_row(self, cells: list[str]) -> str:
        # The box keeps \raggedright from redefining the \\ that ends the row.
        shown = []
        for column, cell in zip(self.columns, cells, strict=True):
            is_boxed = cell and (column.wraps or self._stacks(column))
            shown.append(rf"\parbox[t]{{\linewidth}}{{\raggedright {cell}\strut}}" if is_boxed else cell)
        return " & ".join(shown) + r" \\"


def frame_text(frame: pd.DataFrame) -> str:
    """Any of the package's tables as text, with its column names."""
    columns = {name: [figure(value, SETTING_DIGITS) for value in frame[name].astype(object)] for name in frame}
    if not any(columns.get("case_name", [])):
        columns.pop("case_name", None)
    names = list(columns)
    for name in names[: names.index("estimator")] if "estimator" in names else []:
        if name == "case_name" or not any(map(_is_json, columns[name])):
            continue
        columns[name] = [value_in_words(json.loads(text)) if _is_json(text) else text for text in columns[name]]
        if max(map(len, columns[name])) > LONGEST_LINE:  # the number and the name of the case say which it is
            del columns[name]
    return str(tabulate(columns, "keys", disable_numparse=True))


def _is_json(text: str) -> bool:
    """Whether this is how a table holds a varied list or mapping."""
    try:
        return isinstance(json.loads(text), list | dict)
    except ValueError:
        return False


def _escape_markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]|$~]", r"\\\g<0>", text)
    return escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
