"""The coefficients of stored replicates. None is stored, so each replicate is fitted again and held against its own."""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from excessrisk_analysis import replicates
from excessrisk_analysis.replicates import Label, Part, with_nulls
from excessrisk_sim.errors import InputError, RunError
from excessrisk_sim.measures.excess_risk import EXCESS
from excessrisk_sim.numerics.batches import power_of_two, split_around
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.rules.fits import Fits
from excessrisk_sim.rules.scores import Scores
from excessrisk_sim.rules.status import Status
from excessrisk_sim.run import folders, replay_check, staleness
from excessrisk_sim.run.cases import experiments_of
from excessrisk_sim.run.experiment import Experiment, Outcomes
from excessrisk_sim.run.record import CaseRecord, StudyRecord, current_versions
from excessrisk_sim.run.store import Outcome, Store
from excessrisk_sim.run.stored import CHUNK
from excessrisk_sim.study.loading import Case, Source, Study, get_surroundings, prepared
from excessrisk_sim.study.settings import Settings

NUMBERS_IN_PIECE = 2**22  # if every rule were quadratic
FEWEST_IN_PIECE = 256
MOST_QUADRATIC_COLUMNS = 20_100  # as one score of 200 features has
CLASH = "rule_"  # goes before the name of a coefficient's column if a measure has that name
GIVE_STUDY = "If it was a dict that holds objects, give that to `export` as `study`"
ADVICE = "Run the study again, or export it without coefficients."


class Refits:
    """`study` is needed only where the record cannot describe it, as for a dict that holds objects."""

    def __init__(self, store: Store, record: StudyRecord, study: Source | None, taken: list[str]) -> None:
        self._store = store
        self._record = record
        self._study = prepared(_recorded_study(store, record) if study is None else study)
        self._changed_versions = record.changed_versions(current_versions(self._study))
        self._taken = set(taken)  # the names of the other columns
        self._case = -1
        self._experiments: dict[str, Experiment] = {}  # of that case

    def tables(self, label: Label = str) -> Iterator[pa.Table]:
        """The replicates, each table with the columns of the coefficients that its own rules have."""
        for part in replicates.parts(self._store, self._record):
            experiment = self._experiment(part)
            if part.first == 0:
                self._require_same_code(experiment, part)
            numbers_in_rule = (experiment.problem.population.class_count - 1) * (experiment.estimator.dim + 1) ** 2
            size = power_of_two(NUMBERS_IN_PIECE / numbers_in_rule, CHUNK)
            for piece in part.in_pieces(max(size, FEWEST_IN_PIECE)):
                table = piece.table(label)
                columns = dict(zip(table.column_names, table.columns, strict=True))
                for name, values in self._coefficients(experiment.for_spot_check(), piece).items():
                    columns[self._free_name(name)] = with_nulls(values)
                yield pa.table(columns)

    def _free_name(self, name: str) -> str:
        while name in self._taken:
            name = CLASH + name
        return name

    def _experiment(self, part: Part) -> Experiment:
        number = part.case.number
        if number != self._case:
            self._case = number
            cases = self._study.cases
            self._experiments = experiments_of(cases[number].settings) if number < len(cases) else {}
        if part.curve.estimator not in self._experiments:
            raise InputError(f"the study has no estimator '{part.curve.estimator}' in case {number}, as its results do")
        return self._experiments[part.curve.estimator]

    def _require_same_code(self, experiment: Experiment, part: Part) -> None:
        """Other coefficients can have the same risk, as a multiple has. Keys of other versions cannot be compared."""
        if self._changed_versions:
            return
        if experiment.key(part.cell.n) != part.cell.key:
            raise self._refusal(part, f"its code or settings differ from those of the run. {GIVE_STUDY}")
        changed = staleness.changed_input(self._store, experiment, part.cell.key)
        if changed:
            raise self._refusal(part, f"the {changed} has changed")

    def _coefficients(self, experiment: Experiment, part: Part) -> dict[str, Floats]:
        """Failed replicates are not fitted again, since one may crash or hang."""
        is_failed = part.columns["status"] == Status.failed
        rules = []
        known = []
        for start, stop in split_around(0, part.count, np.flatnonzero(is_failed).tolist()):
            if is_failed[start]:
                continue
            for sample in experiment.samples(experiment.sampler(part.cell.n), part.first + start, part.first + stop):
                outcomes = experiment.outcomes(sample)
                rows = slice(sample.first - part.first, sample.first - part.first + len(sample))
                self._require_stored(outcomes, experiment, part, rows)
                _require_few_columns(outcomes.fits)
                rules.append(sample.coordinates.to_user(outcomes.fits.rules))
                known.append(outcomes.fits.has_coefficients)
        if not rules:
            return {}
        is_known = np.concatenate(known)
        columns = {}
        for name, values in _by_name(Scores.joined(rules), len(is_known)):
            columns[name] = np.full(part.count, np.nan)
            columns[name][~is_failed] = np.where(is_known, values, np.nan)
        return columns

    def _require_stored(self, outcomes: Outcomes, experiment: Experiment, part: Part, rows: slice) -> None:
        status = part.columns["status"][rows]
        excess = part.columns[EXCESS][rows]
        agrees = replay_check.is_same_excess(outcomes.columns[EXCESS], excess, experiment)
        differs = ~(agrees & (outcomes.fits.status == status))
        if not differs.any():
            return
        index = int(differs.argmax())
        is_risk = not part.case.has_bayes_risk
        stored = Outcome(Status(status[index]), float(excess[index]), is_risk)
        refitted = Outcome(Status(outcomes.fits.status[index]), float(outcomes.columns[EXCESS][index]), is_risk)
        versions = self._changed_versions
        cause = f"other versions made them ({versions})" if versions else "the fit has changed"
        replicate = part.first + rows.start + index
        raise self._refusal(part, f"{cause}. Replicate {replicate} was stored with {stored}, and now has {refitted}")

    def _refusal(self, part: Part, cause: str) -> RunError:
        cell = f"{part.curve.estimator} in case {part.case.number} at n = {part.cell.n:,}"
        return RunError(f"the coefficients of {cell} cannot be recovered: {cause}. {ADVICE}")


def _require_few_columns(fits: Fits) -> None:
    most_features = (math.isqrt(8 * (MOST_QUADRATIC_COLUMNS // fits.scores_per_rule) + 1) - 1) // 2  # from p(p + 1)/2
    if fits.rules.is_curved().any() and fits.rules.linear.shape[1] > most_features:
        raise InputError(f"quadratic rules of over {most_features} features are too wide; use `replay`")


def _by_name(scores: Scores, count: int) -> Iterator[tuple[str, Floats]]:
    """Of `count` rules. Where each class has a score, its label comes before the features, which count from 1.

    The quadratic part is symmetric, so only its upper triangle is given.
    """
    dim = scores.linear.shape[1]
    per_rule = len(scores) // count
    is_curved = scores.is_curved().any()
    for label in range(per_rule):
        of_class = scores[label::per_rule]
        tag = "" if per_rule == 1 else f"_{label}"
        yield f"intercept{tag}", of_class.intercept
        for j in range(dim):
            yield f"linear{tag}_{j + 1}", of_class.linear[:, j]
        if is_curved:
            for j, k in combinations_with_replacement(range(dim), 2):
                yield f"quadratic{tag}_{j + 1}_{k + 1}", of_class.curvature[:, j, k]


def _recorded_study(store: Store, record: StudyRecord) -> Study:
    """The user's files are sought beside the study file, or for a dict in the working directory."""
    owner = folders.owner_of(store.folder)
    files = owner.files(store.folder) if owner else []
    path = str(files[0]) if files else None
    folder = Path(path or "").parent
    shared: dict[Any, Any] = {}
    cases = [Case(case.number, case.varied, _recorded_settings(case, folder, shared)) for case in record.cases]
    return Study(store.folder.name, path, record.title, tuple(cases))


def _recorded_settings(case: CaseRecord, folder: Path, shared: dict[Any, Any]) -> Settings:
    try:
        settings = Settings.model_validate(case.settings)
        settings.load_populations(folder, shared)
        for method in settings.estimators:
            method.load(get_surroundings(settings, folder, shared))
    except (ValidationError, Refusal) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise RunError(
            f"the coefficients cannot be recovered, because case {case.number} cannot be set up from its record: "
            f"{cause}. {GIVE_STUDY}."
        ) from None
    return settings
