"""From a study file or a dict to frozen, validated cases."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from excessrisk_sim import paths
from excessrisk_sim.errors import InputError
from excessrisk_sim.estimators.base import Surroundings
from excessrisk_sim.options import document
from excessrisk_sim.options.fields import found, text
from excessrisk_sim.options.tree import MAX_BYTES, Refusal, Table, line_of, shorten
from excessrisk_sim.populations.base import StudyFiles
from excessrisk_sim.study import variations
from excessrisk_sim.study.settings import Settings

LONGEST_TITLE_IN_NAME = 80


@dataclass(frozen=True)
class Case:
    number: int
    varied: dict[str, Any]
    settings: Settings
    name: str = ""  # that of its entry in `cases`


@dataclass(frozen=True)
class Study:
    name: str
    path: str | None
    title: str
    cases: tuple[Case, ...]


Source = str | os.PathLike[str] | Mapping[str, Any] | Study


def load(source: Source, needs_sizes: bool = True) -> Study:
    """Read and validate a study, or raise `InputError` with the file, line and key of its first fault."""
    if isinstance(source, Study):
        return source
    path = None if isinstance(source, Mapping) else paths.as_path(source)
    root = None
    try:
        root = _read(path) if path else document.adopt(dict(source))  # type: ignore[arg-type]
        study = _study(root, path)
        if needs_sizes and not all(case.settings.sample_sizes for case in study.cases):
            raise Refusal("is required", "sample_sizes")
        return study
    except Refusal as refusal:
        raise InputError(_located(refusal, root, path)) from None


def prepared(source: Source, needs_sizes: bool = True) -> Study:
    """For a command that fits: `load`, and then the checks that import the packages which the study names."""
    study = ready_to_draw(source, needs_sizes)
    shared: dict[Any, Any] = {}
    for case in study.cases:
        settings = case.settings
        surroundings = get_surroundings(settings, Path(study.path or "").parent, shared)
        for index, method in enumerate(settings.estimators):
            try:
                method.prepare(surroundings)
            except Refusal as refusal:
                raise _in_study(study, Refusal(str(refusal), "estimators", index, *refusal.path)) from None
    return study


def ready_to_draw(source: Source, needs_sizes: bool = True) -> Study:
    """For a command that draws: `load`, and then the trial of any population that is the user's own code."""
    study = load(source, needs_sizes)
    for case in study.cases:
        populations = case.settings.populations()
        training = case.settings.training
        # With another prior, samples are picked from draws of other sizes.
        sampled = None if training and training.prior else list(populations)[-1]
        for key, population in populations.items():
            try:
                population.prepare(case.settings.sizes if key == sampled else [], is_evaluated=key == "population")
            except Refusal as refusal:
                in_case = f", in case {case.name or case.number}" if len(study.cases) > 1 else ""
                raise _in_study(study, Refusal(f"{refusal}{in_case}", key, *refusal.path)) from None
    return study


def get_surroundings(settings: Settings, directory: Path, shared: dict[Any, Any]) -> Surroundings:
    return Surroundings(directory, settings.weights, settings.population.priors, settings.population.dim, shared)


def _in_study(study: Study, refusal: Refusal) -> InputError:
    path = Path(study.path) if study.path else None
    return InputError(_located(refusal, _read(path) if path else None, path))


def _located(refusal: Refusal, root: Any, path: Path | None) -> str:
    """FILE:LINE: KEY: MESSAGE"""
    line_of_key, _ = line_of(root, refusal.path)
    line = refusal.line or line_of_key or 1
    place = f"{path}:{line}" if path else "study"
    key = shorten(".".join(str(step) for step in refusal.path))
    return ": ".join(part for part in (place, key, str(refusal)) if part)


def folder_name(title: str) -> str:
    """What a dict study's results folder is called, unless a study with another title has that name."""
    return paths.with_ending(re.sub(r"\W+", "_", title.lower())[:LONGEST_TITLE_IN_NAME])


def _read(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return document.parse(file.read(MAX_BYTES + 1))
    except OSError as error:
        raise InputError(f"{path}: cannot read the study file: {error.strerror}") from None


def _study(root: Any, path: Path | None) -> Study:
    if not isinstance(root, Table):
        raise Refusal(f"a study is a mapping with sample_sizes, population and estimators ({found(root)})")
    title = _title(root, default=path.stem if path else "study")
    if path is None:
        return Study(name=folder_name(title), path=None, title=title, cases=_cases(root, Path()))
    return Study(name=path.stem, path=str(path), title=title, cases=_cases(root, path.parent))


def _title(root: Table, default: str) -> str:
    if root.get("title") in (None, ""):
        return default
    try:
        return text(root["title"])
    except Refusal as refusal:
        raise Refusal(str(refusal), "title") from None


def _cases(root: Table, folder: Path) -> tuple[Case, ...]:
    base = Table({key: value for key, value in root.items() if key not in ("title", "grid", "cases")})
    base.lines = root.lines
    combinations = variations.crossed(variations.axes_of(root))
    names = variations.case_names(root, len(combinations))
    varied = list(dict.fromkeys(change.path for _, changes in combinations for change in changes))
    # Unless a variation changes the number of cells in a case, the first case tells the total.
    uniform = not any(path == "estimators" or path.startswith("sample_sizes") for path in varied)
    shared: dict[Any, Any] = {}
    cases: list[Case] = []
    cells = 0
    for number, changes in combinations:
        try:
            settings = _settings(variations.changed(base, changes), folder, shared)
        except Refusal as refusal:
            if not (cases and names[number]):  # a fault in the first case may well be in all of them
                raise
            raise Refusal(f"{refusal}, in the case '{names[number]}'", *refusal.path, line=refusal.line) from None
        size = len(settings.sizes) * len(settings.estimators)
        cells += size
        cases_left = len(combinations) - len(cases) - 1  # each has at least one cell
        at_least = size * len(combinations) if uniform else cells + cases_left
        variations.refuse_above_cell_limit(at_least, "grid" if "grid" in root else "sample_sizes")
        resolved = settings.resolved() if varied else {}
        cases.append(Case(number, {path: _value_at(resolved, path) for path in varied}, settings, names[number]))
    return tuple(sorted(cases, key=lambda case: case.number))


def _settings(tree: Table, folder: Path, shared: dict[Any, Any]) -> Settings:
    try:
        settings = Settings.model_validate(tree, context=StudyFiles(folder, shared))
    except ValidationError as error:
        raise _explained(error.errors(include_url=False)[0], tree) from None
    try:
        settings.load_populations(folder, shared)
    except Refusal as refusal:
        raise Refusal(str(refusal), *refusal.path, line=line_of(tree, refusal.path)[0]) from None
    surroundings = get_surroundings(settings, folder, shared)
    for index, method in enumerate(settings.estimators):
        try:
            method.load(surroundings)
        except Refusal as refusal:
            line, written = line_of(tree, ("estimators", index, *refusal.path))
            raise Refusal(str(refusal), *written, line=line) from None
    return settings


_BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def _explained(error: Any, tree: Table) -> Refusal:
    context = error.get("ctx", {})
    cause = context.get("error")
    line, written = line_of(tree, (*error["loc"], *getattr(cause, "path", ())))
    bound = next((key for key in _BOUNDS if key in context), None)
    if cause is not None:
        message = str(cause)
    elif error["type"] == "missing":
        message = "is required"
        written = (*written, error["loc"][-1])
    elif error["type"] == "too_short":
        message = "must not be empty"
    elif bound is not None:
        limit = "the limit of " if context[bound] > 1 else ""
        message = f"must be {_BOUNDS[bound]} {limit}{context[bound]:,.10g} ({found(error['input'])})"
    else:
        message = f"{error['msg'].replace('Input should', 'must')} ({found(error['input'])})"
    return Refusal(message, *written, line=line)


def _value_at(resolved: dict[str, Any], path: str) -> Any:
    """What a case ends up with at a varied path, default included; None where it has no such key."""
    node: Any = resolved
    steps = path.split(".")
    try:
        if steps[0] == "estimators":
            steps, _ = variations.steps_along(resolved, path)
        for step in steps:
            node = node[int(step) if isinstance(node, list | tuple) else step]
    except LookupError, TypeError, ValueError:
        return None
    return node
