"""The rules that tell a predictor from an identifier, a date, free text, a missing-value code or the outcome."""

import math
import re

import numpy as np
from scipy import special

from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.populations.pilot.cells import GROUPED, NUMBER, Column
from excessrisk_sim.populations.pilot.sheet import fold_name

IDENTIFIER_WORDS = {"id", "identifier", "uuid", "mrn", "patientid", "subjectid", "recordid", "subjid", "usubjid"}
IDENTIFIER_NAMES = (
    r"#|index|row|record|patient|subject|participant"
    r"|(row|record|patient|pat|subject|participant|sample|case|study|hospital)([ _.-]*(code|no|nr|num|number)\.?)+"
)
NUMBERING_NAMES = r"(code|no|nr|number)\.?"  # of an identifier only if most values are distinct
ROW_NAMES = r"|unnamed: \d+|\.\.\.\d+|row[ _.]?names"
DATE_NAMES = r"(.*[ _.])?date|date[ _.]of[ _.].*|dob"
NOTE_WORDS = {"note", "notes", "comment", "comments", "remark", "remarks"}
MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = rf"(\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|\d\d?[- ]?[a-z]{{3,9}}[- ]?\d{{2,4}}|{MONTH}[- ]\d{{1,4}},?)([ t].*)?"
COMPACT_DATE = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
NUMBER_WITH_UNIT = rf"[$€£] ?(?:{NUMBER}|{GROUPED})|(?:{NUMBER})(?: ?%| [a-zµ/]+)"
MAX_LEVELS = 20
SERIAL_DATES = (36526, 51136)  # the years 2000 to 2039, as a spreadsheet stores them
MAX_DATE_SPAN = 5500  # days

MIN_CONSECUTIVE_ROWS = 10  # fewer may be consecutive by chance
MAX_VALUES_PER_ROW = 5  # in the range of numbers that are nearly consecutive
MIN_IDENTIFIER_DIGITS = 7
# Upper bounds on the probability that a measurement would show a pattern by chance.
SUSPICIOUS = 0.05
UNLIKELY = 1e-3
VERY_UNLIKELY = 1e-6

MISSING_CODES = [-99999, -9999, -999.9, -999, -99.9, -99, -88, -9, 99, 99.9, 888, 999, 999.9, 9999, 99999]
ROWS_PER_PARAMETER_IN_SUBSET = 30
EXCLUDE_ADVICE = "list it under `exclude`, or list the predictors under `features`"


def is_numeric(column: Column) -> bool:
    """Whether the column is meant to hold numbers, whatever text some of its cells have."""
    texts = column.texts[column.is_text]
    if 2 * len(texts) < (~column.is_missing).sum():
        return True
    has_many_numbers = column.texts[column.is_number].nunique() > max(texts.nunique(), MAX_LEVELS / 2)
    has_units = texts.nunique() > MAX_LEVELS and texts.str.fullmatch(NUMBER_WITH_UNIT).all()
    return bool(has_many_numbers or has_units or texts.str.fullmatch(GROUPED).all())


def find_exclusion_reason(column: Column) -> str:
    """Return why a column is no predictor, or an empty string. An ambiguous column is refused."""
    name = column.sheet.names[column.index]
    words = set(map(fold_name, re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", name)))
    texts = column.texts[~column.is_missing]
    if texts.empty:
        return "empty"
    if re.fullmatch(ROW_NAMES, fold_name(name)):
        return "row names" if texts.is_unique else "no name"
    if words & IDENTIFIER_WORDS or re.fullmatch(IDENTIFIER_NAMES, fold_name(name)):
        return "an identifier"
    if re.fullmatch(NUMBERING_NAMES, fold_name(name)) and texts.nunique() > max(len(texts) / 2, MAX_LEVELS):
        return "an identifier"
    if re.fullmatch(DATE_NAMES, fold_name(name)) or 2 * _count_dates(column) > len(texts):
        return "dates"
    if texts.nunique() == 1 and column.is_missing.any():  # it would only cost rows
        return "a single value, or missing"
    if is_numeric(column):
        return "" if column.is_text.any() else _find_numbering(column)
    level_count = column.keys[~column.is_missing].nunique()
    if words & NOTE_WORDS or level_count > max(len(texts) / 2, 2):
        return "free text"
    return f"text with more than {MAX_LEVELS} levels" if level_count > MAX_LEVELS else ""


def _count_dates(column: Column) -> int:
    if column.texts[~column.is_missing].str.fullmatch(COMPACT_DATE).all():
        return len(column.texts)
    texts = column.texts[column.is_text]
    return int((texts.str.fullmatch(DATE) & ~texts.str.fullmatch(GROUPED)).sum())


def _find_numbering(column: Column) -> str:
    values = column.parse_numbers()[~column.is_missing]
    count = len(values)
    if count < MIN_CONSECUTIVE_ROWS or (values % 1).any():
        return ""
    is_distinct = len(np.unique(values)) == count
    is_in_date_range = SERIAL_DATES[0] <= values.min() < values.max() < SERIAL_DATES[1]
    if is_in_date_range and count * is_distinct * MAX_VALUES_PER_ROW < np.ptp(values) < MAX_DATE_SPAN:
        raise Refusal(
            f"the column '{column.name}' may hold dates, as a spreadsheet stores them; {EXCLUDE_ADVICE}", "file"
        )
    if not is_distinct:
        return ""
    # P(no two of N measurements are equal) ≤ exp(−N(N − 1)/2R), where their range holds R whole numbers
    span = np.ptp(values) + 1
    chance = math.exp(-count * (count - 1) / (2 * span))
    if span == count or (span <= MAX_VALUES_PER_ROW * count and chance < UNLIKELY):
        return "running numbers"
    lengths = column.texts[~column.is_missing].str.removesuffix(".0").str.len()
    is_ascending = (np.diff(values) > 0).all()
    if (
        chance < (SUSPICIOUS if is_ascending else VERY_UNLIKELY)
        or MIN_IDENTIFIER_DIGITS <= lengths.min() == lengths.max()
    ):
        raise Refusal(
            f"the column '{column.name}' holds distinct whole numbers, as an identifier does; {EXCLUDE_ADVICE}", "file"
        )
    return ""


def refuse_missing_codes(column: Column, values: Floats) -> None:
    """Refuse values such as −99 and 999 that lie far outside the range of the others."""
    others = values[~np.isnan(values) & ~np.isin(values, MISSING_CODES)]
    if not len(others) or not np.ptp(others):
        return
    low = others.min()
    high = others.max()
    codes = []
    for code in np.intersect1d(values, MISSING_CODES):
        gap = max(low - code, code - high) / (high - low)
        is_repeated = (values == code).sum() > len(others) / len(np.unique(others)) + 1
        if gap > 1 or code < 0 <= low or (is_repeated and gap > 1 / 4):
            codes.append(code)
    if codes:
        listed = ", ".join(f"{code:g}" for code in codes)
        raise Refusal(
            f"{column.quote_first(np.isin(values, codes))} lies far outside the column's other values; "
            f"write `missing: [{listed}]` if it means missing, or `missing: []` if it is a measurement",
            "missing",
        )


def refuse_dash_level(column: Column) -> None:
    """Refuse `-` in a factor, unless a `+` shows that it is a level."""
    is_dash = column.texts == "-"
    if is_dash.any() and not column.texts.str.contains("+", regex=False).any():
        raise Refusal(
            f"{column.quote_first(is_dash)} is ambiguous; "
            'write `missing: ["-"]` if it means missing, or `missing: []` if it is a level',
            "missing",
        )


def refuse_outcome_copy(name: str, x: Floats, y: Ints) -> None:
    """Refuse a column that determines the label. `x` has its values, or its indicators."""
    groups = np.unique(x, axis=0, return_inverse=True)[1]
    zeros = groups[y == 0]
    ones = groups[y == 1]
    if x.shape[1] == 1:
        is_determined = zeros.max() < ones.min() or ones.max() < zeros.min()
    else:
        is_determined = not np.intersect1d(zeros, ones).size
    # By chance, each of the 2^(indicators + 1) splits has the probability 1/C(N, events).
    log_splits = (x.shape[1] + 1) * math.log(2)
    log_choices = -math.log(len(y) + 1) - special.betaln(len(zeros) + 1, len(ones) + 1)
    if is_determined and log_splits - log_choices < math.log(UNLIKELY):
        raise Refusal(
            f"the column '{name}' determines the outcome, so it may be a record of it; {EXCLUDE_ADVICE}", "file"
        )


def is_separable(x: Floats, y: Ints) -> bool:
    """Whether a hyperplane separates the classes completely."""
    from scipy.optimize import linprog  # slow to import

    if len(x) <= x.shape[1] + 1:
        return True
    signed = np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / x.std(axis=0)]) * (2 * y - 1)[:, None]
    stride = math.ceil(len(x) / (ROWS_PER_PARAMETER_IN_SUBSET * signed.shape[1]))
    # A subset that overlaps settles it quickly.
    return all(
        linprog(np.zeros(rows.shape[1]), -rows, -np.ones(len(rows)), bounds=(None, None)).success
        for rows in (signed[::stride], signed)
    )
