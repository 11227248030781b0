"""The cells of a pilot as text, from a CSV file, a workbook or a DataFrame."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import numpy as np
import pandas as pd

from excessrisk_sim.options.tree import Refusal, shorten
from excessrisk_sim.options.words import list_first

MAX_FILE_BYTES = 200_000_000
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # those that spreadsheets write
SEPARATORS = (",", ";", "\t")
MAX_LINES_ABOVE_HEADER = 100
MAX_HEADER_LINES = 50  # a name may contain line breaks
MAX_LISTED_COLUMNS = 40
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True, eq=False)
class Sheet:
    names: list[str]  # of the columns; empty for one without a name
    cells: Any  # a DataFrame of stripped text with numbered columns, whose index locates each row in the source
    row_word: str
    has_decimal_points: bool  # otherwise only the cells can show the decimal mark

    def format_rows(self, mask: Any) -> str:
        indices = self.cells.index[np.asarray(mask)]
        return f"{self.row_word}{'s' if len(indices) > 1 else ''} {list_first(list(indices))}"


class _Record(NamedTuple):
    line: int  # the first that it occupies, from 1
    cells: list[str]
    separator: str = ""

    @property
    def names(self) -> list[str]:
        """The cells as a header, without the empty ones at the end."""
        names = [collapse_spaces(cell) for cell in self.cells]
        while names and not names[-1]:
            names.pop()
        return names


def collapse_spaces(name: Any) -> str:
    return " ".join(str(name).split())


def fold_name(name: Any) -> str:
    return unicodedata.normalize("NFKC", collapse_spaces(name)).casefold()


def format_columns(names: list[str]) -> str:
    return list_first([f"'{shorten(name)}'" for name in names if name], MAX_LISTED_COLUMNS)


def convert_frame(frame: Any) -> Sheet:
    if frame.empty:
        raise Refusal("there are no rows", "file")
    return Sheet([collapse_spaces(name) for name in frame.columns], _convert_to_text(frame), "row", True)


def read_sheet(path: Path, label: str, sheet_name: str | None) -> Sheet:
    """The header is the record that names `label`, which also shows the separator."""
    data = _read_bytes(path)
    if data.startswith(WORKBOOK_SIGNATURES):
        records = _read_workbook(data, sheet_name)
        header = _choose_header([records[:MAX_LINES_ABOVE_HEADER]], label)
        return _create_sheet(header, records[header.line :], "row")
    if sheet_name is not None:
        raise Refusal("it is not a workbook, so it has no sheets", "sheet")
    decoded = charset_normalizer.from_bytes(data, cp_isolation=ENCODINGS, threshold=1).best()
    if decoded is None or "\0" in str(decoded):
        raise Refusal('it is neither text nor a workbook; save it as "CSV UTF-8" or .xlsx', "file")
    lines = io.StringIO(str(decoded), newline=None).readlines()
    header = _choose_header([_list_candidates(lines, SEPARATORS), _list_candidates(lines, (" ",))], label)
    return _create_sheet(header, list(_parse_rows(lines, header))[1:], "line")


def _read_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise Refusal("it is not a file", "file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise Refusal(f"it is above the limit of {MAX_FILE_BYTES // 10**6} MB; use a sample of it", "file")
        return path.read_bytes()
    except OSError as error:
        raise Refusal(f"cannot read it: {error.strerror}; the path is relative to the study", "file") from None


def _convert_to_text(frame: Any) -> Any:
    cells = frame.set_axis(range(frame.shape[1]), axis="columns")
    return cells.astype(str).fillna("").apply(lambda column: column.str.strip())


def _read_workbook(data: bytes, sheet_name: str | None) -> list[_Record]:
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of how pandas calls calamine
            frames = pd.read_excel(
                io.BytesIO(data), None, header=None, dtype=object, na_filter=False, engine="calamine"
            )
    except Exception as error:  # calamine has a class for each format's faults
        raise Refusal(f"it is a damaged or encrypted workbook, or an archive: {error}", "file") from None
    names = [name for name in frames if sheet_name is None or fold_name(name) == fold_name(sheet_name)]
    if not names:
        raise Refusal(f"no sheet is named '{shorten(sheet_name)}'; there are {format_columns(list(frames))}", "sheet")
    rows = _convert_to_text(frames[names[0]]).to_numpy().tolist()
    return [_Record(line, cells) for line, cells in enumerate(rows, start=1)]


def _list_candidates(lines: list[str], separators: tuple[str, ...]) -> list[_Record]:
    """Return the record that starts on each of the first lines, under each separator."""
    candidates = []
    for index in range(min(len(lines), MAX_LINES_ABOVE_HEADER)):
        for separator in separators:
            reader = csv.reader(lines[index : index + MAX_HEADER_LINES], delimiter=separator, skipinitialspace=True)
            try:
                candidates.append(_Record(index + 1, next(reader), separator))
            except csv.Error:  # a field above the size limit is no name
                continue
    return candidates


def _choose_header(groups: list[list[_Record]], label: str) -> _Record:
    """Return the widest record that names `label`, since a title may name it too. Earlier groups take precedence."""
    for candidates in groups:
        naming = [each for each in candidates if fold_name(label) in map(fold_name, each.names)]
        header = max(naming, key=lambda each: len(each.names), default=None)
        if header and len(header.names) > 1:
            _refuse_rows_above(header, candidates)
            return header
    width = max((len(each.names) for each in groups[0]), default=0)
    if not width:
        raise Refusal("it is empty", "file")
    if width == 1:
        raise Refusal("it has a single column; separate the columns by commas, semicolons or tabs", "file")
    headers = [each for each in groups[0] if len(each.names) > 1 and not any(map(_is_numeral, each.names))]
    header = max(headers, key=lambda each: len(each.names), default=None)
    hint = f"line {header.line} has {format_columns(header.names)}" if header else "the file needs a header"
    raise Refusal(f"no column is named '{shorten(label)}'; {hint}", "label")


def _is_numeral(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+]?[\d.,]*\d", cell))


def _refuse_rows_above(header: _Record, candidates: list[_Record]) -> None:
    """What stands above the header is skipped as a title, so it must not be data."""
    for each in candidates:
        is_above = each.line < header.line and each.separator == header.separator
        if is_above and len(header.names) == len(each.names) <= 2 * sum(map(_is_numeral, each.names)):
            raise Refusal(
                f"line {each.line} looks like a row of data, but stands above the header on line {header.line}", "file"
            )


def _parse_rows(lines: list[str], header: _Record) -> Iterator[_Record]:
    """Yield the records from the header on."""
    body = lines[header.line - 1 :]
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True)
    separator_count = len(header.names) - 1
    start = 0
    try:
        for cells in reader:
            # A quoted cell may contain line breaks, but not whole rows.
            if sum(line.count(header.separator) >= separator_count for line in body[start : reader.line_num]) > 1:
                raise csv.Error
            yield _Record(header.line + start, [cell.strip() for cell in cells])
            start = reader.line_num
    except csv.Error:
        raise Refusal(
            f"a stray quotation mark on line {header.line + start} joins the rows below it into one cell; remove it",
            "file",
        ) from None


def _create_sheet(header: _Record, records: list[_Record], row_word: str) -> Sheet:
    rows = [each for each in records if any(each.cells)]
    if not rows:
        raise Refusal(f"there are no rows below the header on {row_word} {header.line}", "file")
    names = header.names
    lengths = np.array([len(each.cells) for each in rows])
    width = max(lengths.max(), len(names))
    padded = [each.cells + [""] * (width - len(each.cells)) for each in rows]
    cells = pd.DataFrame(padded, [each.line for each in rows], dtype=str)
    if (lengths == len(names) + 1).all() and cells[0].is_unique and cells[len(names)].ne("").any():
        names = ["", *names]  # R's write.table gives the row names no header cell
    if not header.separator:  # in a workbook, a column without a name is still a column
        names += [""] * (cells.shape[1] - len(names))
    sheet = Sheet(names, cells.iloc[:, : len(names)], row_word, header.separator in ("", ","))

    faults = []
    is_long = cells.iloc[:, len(names) :].ne("").any(axis="columns")
    if is_long.any():
        hint = "; a decimal comma or a thousands separator may be the cause" if header.separator == "," else ""
        faults.append(f"there are more cells than the header's {len(names)} on {sheet.format_rows(is_long)}{hint}")
    is_short = lengths < len(names)
    if is_short.any():
        faults.append(f"there are fewer cells than the header's {len(names)} on {sheet.format_rows(is_short)}")
    if faults:
        raise Refusal(", and ".join(faults), "file")
    return sheet
