"""Turns the columns of a pilot into a label and predictors, and reports all of their faults together."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.options.fields import MAX_MAGNITUDE
from excessrisk_sim.options.tree import MAX_DIM, Refusal, shorten
from excessrisk_sim.options.words import list_first, listing
from excessrisk_sim.populations.pilot import screening
from excessrisk_sim.populations.pilot.cells import STANDARD_PAIRS, Column, check_decimal_marks, find_event_keys
from excessrisk_sim.populations.pilot.contents import Contents
from excessrisk_sim.populations.pilot.data import Pilot, refuse_collinear
from excessrisk_sim.populations.pilot.sheet import Sheet, fold_name, format_columns

MIN_CLASS_ROWS = 2  # the mean of a single row would disclose it
MAX_CODE_COUNT = 10  # a numeric column with no more distinct values may hold codes, which its listing shows


class Selection(NamedTuple):
    """The keys of the study that say how to read the columns."""

    label: str
    positive: str | tuple[str, ...] | None
    features: tuple[str, ...] | None
    exclude: tuple[str, ...]
    categorical: tuple[str, ...]
    missing: tuple[str, ...] | None


class _Predictor(NamedTuple):
    column: str
    kind: str
    names: list[str]  # of its parameters
    x: Floats  # (rows, parameters)


def create_pilot(sheet: Sheet, selection: Selection) -> Pilot:
    return _Reader(sheet, selection).create_pilot()


class _Reader:
    def __init__(self, sheet: Sheet, selection: Selection) -> None:
        self._sheet = sheet
        self._selection = selection
        self._is_listed = selection.features is not None  # a column that the user lists is meant as a predictor
        self._faults: list[Refusal] = []
        self._excluded: dict[str, str] = {}
        self._numbers: dict[Column, Floats] = {}

    def create_pilot(self) -> Pilot:
        label = self._get_label_column()
        event_keys = []
        with self._collect_fault():
            event_keys = find_event_keys(label, self._selection.positive)
        columns = self._parse_columns(self._choose_columns(label))
        is_complete = ~np.any([column.is_missing for column in [label, *columns]], axis=0)
        missing_counts = {each.name: int(each.is_missing.sum()) for each in [*columns, label] if each.is_missing.any()}
        y = label.keys.isin(event_keys).to_numpy(np.int64)[is_complete]
        predictors = []
        with self._collect_fault():
            _check_row_counts(is_complete, missing_counts, y if event_keys else None)
            predictors = self._encode_columns(columns, is_complete, y if event_keys else None)
        self._raise_faults()

        names = [name for each in predictors for name in each.names]
        if not 0 < len(names) <= MAX_DIM:
            excluded = Contents(excluded=self._excluded).describe_excluded_columns()
            raise Refusal(f"there must be from 1 to {MAX_DIM:,} features (found {len(names):,}). {excluded}", "file")
        x = np.hstack([each.x for each in predictors])
        if len(x) > len(names) + 1:  # fewer rows are always collinear, whatever the features are
            refuse_collinear(names, np.atleast_2d(np.cov(x.T)))
        contents = Contents(
            predictors={each.column: each.kind for each in predictors},
            excluded=self._excluded,
            dropped_row_count=int((~is_complete).sum()),
            missing_counts=missing_counts,
            event=f"'{label.name}' is {' or '.join(map(label.quote_key, event_keys))}",
            is_separable=screening.is_separable(x, y),
        )
        return Pilot.of(names, x, y, contents)

    @contextmanager
    def _collect_fault(self) -> Iterator[None]:
        try:
            yield
        except Refusal as fault:
            self._faults.append(fault)

    def _raise_faults(self) -> None:
        messages = list(dict.fromkeys(map(str, self._faults)))
        if len(messages) == 1:
            raise self._faults[0]
        if messages:
            raise Refusal("\n  - ".join([f"it has {len(messages)} faults:", *messages]), "file")

    def _find_index(self, name: str, *path: str | int) -> int:
        names = self._sheet.names
        exact = [index for index, each in enumerate(names) if each == name]
        matches = exact or [index for index, each in enumerate(names) if fold_name(each) == fold_name(name)]
        if not matches:
            raise Refusal(f"no column is named '{shorten(name)}'; there are {format_columns(names)}", *path)
        if len(matches) > 1:
            both = f"columns {matches[0] + 1} and {matches[1] + 1}"
            raise Refusal(f"the name '{shorten(name)}' is used twice, for {both}; give each its own", *path)
        return matches[0]

    def _find_indices(self, key: str, label: Column) -> list[int]:
        indices: list[int] = []
        for position, name in enumerate(getattr(self._selection, key) or ()):
            with self._collect_fault():
                index = self._find_index(name, key, position)
                if index == label.index:
                    raise Refusal(f"'{name}' is the label, so `{key}` cannot list it", key, position)
                if index in indices:
                    raise Refusal(f"'{name}' is listed twice", key, position)
                indices.append(index)
        return indices

    def _get_label_column(self) -> Column:
        column = Column(self._sheet, self._find_index(self._selection.label, "label"))
        if column.keys[~column.is_missing].nunique() == len(STANDARD_PAIRS[0]):  # as with `missing: [0]`
            return column
        return replace(column, missing=self._selection.missing or ())

    def _choose_columns(self, label: Column) -> dict[Column, bool]:
        """Return the predictors' columns, and whether each is a factor."""
        excluded = self._find_indices("exclude", label)
        categorical = self._find_indices("categorical", label)
        listed = self._find_indices("features", label)
        others = [index for index in range(len(self._sheet.names)) if index not in {label.index, *listed}]
        columns = [Column(self._sheet, index, self._selection.missing or ()) for index in listed + others]
        chosen = {}
        for column in columns:
            with self._collect_fault():
                if column.index in excluded:
                    reason = "listed under exclude"
                elif self._is_listed:
                    reason = "" if column.index in listed else "not listed under features"
                else:
                    reason = "" if column.index in categorical else screening.find_exclusion_reason(column)
                if not reason:
                    self._find_index(self._sheet.names[column.index], "file")  # refuses a name that is used twice
                    chosen[column] = column.index in categorical or not screening.is_numeric(column)
                elif self._sheet.names[column.index] or not column.is_missing.all():
                    self._excluded[column.name] = reason
                if not reason and column.index not in categorical and chosen[column]:
                    _check_level_count(column)
        return chosen

    def _parse_columns(self, columns: dict[Column, bool]) -> list[Column]:
        """Parse the numeric columns, and return all that can be used."""
        numeric = [column for column, is_factor in columns.items() if not is_factor]
        # The first row has text wherever the others have only numbers.
        with_units = [each for each in numeric if each.is_text[0] and not each.is_text[1:].any()]
        if len(with_units) > max(1, len(numeric) / 2):
            example = with_units[0].quote_first(with_units[0].is_text)
            raise Refusal(f"a row of units or a second header has cells such as {example}; remove that row", "file")
        missing = self._selection.missing
        for column in numeric:
            with self._collect_fault():
                self._numbers[column] = column.parse_numbers()
                if missing is None or (missing and not self._is_listed):
                    screening.refuse_missing_codes(column, self._numbers[column])
        for column, is_factor in columns.items():
            with self._collect_fault():
                if is_factor and missing is None and not self._is_listed:
                    screening.refuse_dash_level(column)
        with self._collect_fault():
            check_decimal_marks(numeric)
        return [column for column, is_factor in columns.items() if is_factor or column in self._numbers]

    def _encode_columns(self, columns: list[Column], is_complete: Any, y: Ints | None) -> list[_Predictor]:
        predictors = []
        for column in columns:
            if column in self._numbers:
                predictor = _encode_numbers(column, self._numbers[column][is_complete])
            else:
                predictor = _encode_levels(column, is_complete, self._is_listed)
            with self._collect_fault():
                if not predictor.names or np.ptp(predictor.x) < 1 / MAX_MAGNITUDE:
                    if self._is_listed:
                        raise Refusal(f"the column '{column.name}' is constant; remove it from `features`", "features")
                    self._excluded[column.name] = "constant"
                    continue
                if y is not None and not self._is_listed:
                    screening.refuse_outcome_copy(column.name, predictor.x, y)
                predictors.append(predictor)
        return predictors


def _check_level_count(column: Column) -> None:
    if column.keys[~column.is_missing].nunique() > screening.MAX_LEVELS:
        raise Refusal(
            f"a feature holds text with more than {screening.MAX_LEVELS} levels, such as "
            f"{column.quote_first(column.is_text)}; code it as numbers, or list it under `categorical`",
            "features",
        )


def _check_row_counts(is_complete: Any, missing_counts: dict[str, int], y: Ints | None) -> None:
    if 2 * is_complete.sum() < len(is_complete):
        by_count = sorted(missing_counts.items(), key=lambda item: -item[1])
        raise Refusal(
            f"only {is_complete.sum():,} of {len(is_complete):,} rows are complete: values are missing in "
            f"{list_first([f"'{name}' ({count:,})" for name, count in by_count], 10)}; "
            "list such columns under `exclude`, or fill in their cells",
            "file",
        )
    if y is not None and min(y.sum(), len(y) - y.sum()) < MIN_CLASS_ROWS:
        counts = f"{y.sum():,} of its {len(y):,} complete rows are events"
        raise Refusal(f"the pilot is too small: each class needs {MIN_CLASS_ROWS} rows, and {counts}", "file")


def _encode_numbers(column: Column, values: Floats) -> _Predictor:
    count = len(np.unique(values))
    kind = "numeric" if count > MAX_CODE_COUNT else f"numeric, with {count} distinct values"
    return _Predictor(column.name, kind, [column.name], values[:, None])


def _encode_levels(column: Column, is_complete: Any, is_listed: bool) -> _Predictor:
    """Return indicators against the commonest level.

    The reference is the first level in alphabetical order for no and yes, and for any two words that `features` lists.
    """
    keys = column.keys[is_complete]
    counts = keys.value_counts().sort_index()
    levels = list(counts.index)
    is_binary = len(levels) == len(STANDARD_PAIRS[0])
    reference = levels[0] if is_binary and (is_listed or tuple(levels) in STANDARD_PAIRS) else counts.idxmax()
    levels.remove(reference)
    quoted = [column.quote_key(level) for level in levels]
    names = [column.name] if is_binary else [f"{column.name} = {level}" for level in quoted]
    kind = f"categorical: {listing(quoted)} against {column.quote_key(reference)}" if levels else ""
    return _Predictor(column.name, kind, names, (keys.to_numpy()[:, None] == np.array(levels, object)).astype(float))
