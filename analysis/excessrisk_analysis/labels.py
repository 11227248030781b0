"""What each case of a study is called, in every table, figure and sentence."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from excessrisk_analysis.records import RESULT_COLUMNS
from excessrisk_analysis.wording import setting, short_path
from excessrisk_sim.paths import get_display_name


class Varied(Protocol):
    """A case of a study, or its record."""

    @property
    def number(self) -> int: ...

    @property
    def name(self) -> str: ...

    @property
    def varied(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class Label:
    """Its text is empty for the only case of a study that varies nothing."""

    name: str  # the user's, with the case's number where the values do not tell it from the others
    values: dict[str, Any]  # by their paths; none is a vector, a matrix or a mapping

    def __str__(self) -> str:
        values = [f"{short_path(path)} = {setting(value)}" for path, value in self.values.items() if value is not None]
        return ", ".join(filter(None, [self.name, *values]))

    def after(self, words: str) -> str:
        """The words, with this label in brackets if it has any text."""
        return f"{words} ({self})" if str(self) else words


def case_labels(cases: Sequence[Varied]) -> dict[int, Label]:
    """By the number of the case."""
    by_name: dict[str, list[Varied]] = defaultdict(list)
    for case in cases:
        by_name[case.name].append(case)
    labels: dict[int, Label] = {}
    for name, namesakes in by_name.items():
        labels |= _labels(name, namesakes, is_whole_study=len(namesakes) == len(cases))
    return labels


def unwrapped(value: Any) -> Any:
    """A list of one number is that number, as it is in a study file."""
    if isinstance(value, list | tuple) and len(value) == 1:
        return unwrapped(value[0])
    return value


def is_nested(value: Any) -> bool:
    return isinstance(unwrapped(value), list | tuple | dict)


def _labels(name: str, cases: list[Varied], is_whole_study: bool) -> dict[int, Label]:
    """The labels of the cases that share a name, or that have none."""
    paths = list(cases[0].varied)
    # A declared constant usually follows from the rest of its case, and then does not describe it.
    descriptive = [path for path in paths if not _is_declared_constant(path)]
    if len({repr([case.varied[path] for path in descriptive]) for case in cases}) == len(cases):
        paths = descriptive
    if name:  # it stands for all that its entry in `cases` sets, which leaves what the grid varies
        paths = [path for path in paths if any(case.varied[path] != cases[0].varied[path] for case in cases)]
    plain = [path for path in paths if not any(is_nested(case.varied[path]) for case in cases)]
    values = {case.number: {path: unwrapped(case.varied[path]) for path in plain} for case in cases}

    labels = {number: Label(name, own) for number, own in values.items()}
    texts = {str(label) for label in labels.values()}
    is_alone = is_whole_study and len(cases) == 1
    if is_alone or (plain == paths and len(texts) == len(cases) and "" not in texts):
        return labels
    if name:
        return {number: Label(f"{name}, case {number}", own) for number, own in values.items()}
    return {number: Label(f"Case {number}", {}) for number in values}


def _is_declared_constant(path: str) -> bool:
    return path.startswith("estimators.") and path.endswith(".constant") and ".params." not in path


def varied_column(path: str) -> str:
    """The name of a varied path's column, which must not be that of a result, as `replicates` would be."""
    return f"study.{path}" if path in RESULT_COLUMNS else path


def _hide_directories(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_hide_directories(item) for item in value]
    if isinstance(value, dict):
        return {key: _hide_directories(item) for key, item in value.items()}
    return get_display_name(value) if isinstance(value, str) else value


def case_columns(number: int, varied: dict[str, Any], name: str = "") -> dict[str, Any]:
    """What every table begins with."""
    columns: dict[str, Any] = {"case": number}
    for path, typed_value in varied.items():
        value = _hide_directories(typed_value)
        is_nested = isinstance(value, list | tuple | dict)
        columns[varied_column(path)] = json.dumps(value) if is_nested else value
    return columns | {"case_name": name}
