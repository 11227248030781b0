"""Holds a replayed replicate against the stored one, so that another draw is never passed off as it."""

import json
import logging
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from excessrisk_sim.errors import RunError
from excessrisk_sim.estimators.base import Method, RunsForeignCode
from excessrisk_sim.measures.excess_risk import RISK
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.rules.status import Status
from excessrisk_sim.run import folders, replay
from excessrisk_sim.run.cases import experiments_of
from excessrisk_sim.run.experiment import Experiment
from excessrisk_sim.run.record import StudyRecord, current_versions
from excessrisk_sim.run.replay import Replicate
from excessrisk_sim.run.store import Outcome, Store
from excessrisk_sim.study.loading import Study
from excessrisk_sim.study.settings import Settings
from excessrisk_sim.theory.prediction import RISK_ROUNDING

# Processors and library versions round differently, and an iterative fit magnifies that.
RELATIVE_TOLERANCE = 1e-6

log = logging.getLogger("excessrisk")


def require_stored_draw(study: Study, out: Path, experiment: Experiment, n: int, replicate: int) -> Replicate | None:
    """The refit of a replicate that `out` holds, or None if it holds none. Raises `RunError` if the two differ."""
    folder = folders.locate(study, out)
    if not folders.is_results_folder(folder):
        folder = out  # which may itself be one, such as a folder that was moved aside
    store = Store(folder)
    record = folders.sound_record(folder)
    stored = store.outcomes_near(experiment.key(n), replicate)
    if stored and stored[replicate].abort_error:  # a refit would crash or hang this process
        return Replicate.from_error(stored[replicate].abort_error)
    if stored:
        return _check_current(folder, stored[replicate], experiment, n, replicate)
    if record is None:
        if store.holds_blocks():
            log.warning("The record in %s is damaged, so this draw may not be the stored one.", folder)
        return None
    if experiment.population_functions:  # which a record cannot describe, so no earlier cell can be told to be this one
        if any(cell.n == n and curve.estimator == experiment.name for _, curve, cell in record.cells()):
            log.warning("%s holds no such replicate of the study and its code as they are now.", folder)
        return None
    is_outdated = bool(record.changed_versions(current_versions(study)))
    if not (is_outdated or isinstance(experiment.estimator, RunsForeignCode)):
        return None  # the cell could have no other key
    for key in _earlier_keys(record, experiment, n):
        stored = store.outcomes_near(key, replicate)
        if not stored:
            continue
        fit = replay.fit(experiment, n, replicate)
        if _agree(fit, stored[replicate], experiment) and _same_stream(stored, experiment, n, replicate):
            return fit
        if is_outdated:
            versions = ", ".join(f"{name} {number}" for name, number in record.versions.items())
            raise RunError(
                f"the stored replicate cannot be redrawn by this version. In {folder} it has {stored[replicate]}, "
                f"and was made by {versions}. Replay it with those, or choose another --out for this version's draw."
            )
        # The draw is the same, and trying a mended estimator on it is what `replay` is for.
        log.warning(
            "%s has changed since %s stored this replicate with %s.", experiment.name, folder, stored[replicate]
        )
        return fit
    return None


def _check_current(folder: Path, stored: Outcome, experiment: Experiment, n: int, replicate: int) -> Replicate:
    fit = replay.fit(experiment, n, replicate)
    if _agree(fit, stored, experiment):
        return fit
    if stored.status == Status.failed:
        log.warning("This fit failed when it was stored in %s, but succeeds now; `run` will try it again.", folder)
        return fit
    refit = stored._replace(status=Status[fit.status], excess=_value(fit))
    found = f"fails ({fit.error})" if fit.error else f"has {refit}"
    raise RunError(
        f"the stored replicate cannot be redrawn. In {folder} it has {stored}, made by this version, but the refit "
        f"{found}. Something that the study's code uses has changed, such as a data file; run the study again."
    )


def _value(fit: Replicate) -> float:
    """What a block holds of it; NaN if it failed."""
    value = fit.measures[RISK] if fit.excess is None else fit.excess
    return math.nan if value is None else value


def _agree(fit: Replicate, stored: Outcome, experiment: Experiment) -> bool:
    if math.isnan(_value(fit)):
        return stored.status == Status.failed
    return bool(is_same_excess(_value(fit), stored.excess, experiment)) and fit.status == stored.status.name


def is_same_excess(refitted: float | Floats, stored: float | Floats, experiment: Experiment) -> Any:
    return np.isclose(refitted, stored, rtol=RELATIVE_TOLERANCE, atol=RISK_ROUNDING * experiment.truth.origin)


def _same_stream(stored: dict[int, Outcome], experiment: Experiment, n: int, replicate: int) -> bool:
    """Different draws can share a fallback rule or a failure, so there an ordinary fit nearby must agree as well."""
    ordinary = [index for index, outcome in stored.items() if outcome.status == Status.ok]
    if stored[replicate].status == Status.ok or not ordinary:
        return True
    return _agree(replay.fit(experiment, n, ordinary[0]), stored[ordinary[0]], experiment)


def _earlier_keys(record: StudyRecord, experiment: Experiment, n: int) -> Iterator[str]:
    """The keys that the record has for this cell."""
    for case, curve, cell in record.cells():
        if cell.n != n or case.settings["seed"] != experiment.seed:
            continue
        if curve.method != experiment.estimator.options.method:
            continue
        [written] = [method for method in case.settings["estimators"] if method["name"] == curve.estimator]
        if _is_same_experiment(case.settings | {"estimators": [written]}, experiment):
            yield cell.key


def _is_same_experiment(recorded: dict[str, Any], experiment: Experiment) -> bool:
    try:
        settings = Settings.model_validate(recorded)  # fills in options that are newer than the record
    except ValidationError:
        return bool(recorded["estimators"][0]["name"] == experiment.name)
    [method] = settings.estimators
    if experiments_of(settings)[method.name].fingerprints != experiment.fingerprints:
        return False
    # A record has only the text of any objects among a foreign estimator's options, so its name must serve.
    is_same_foreign = isinstance(experiment.estimator, RunsForeignCode) and method.name == experiment.name
    return is_same_foreign or _options_text(method) == _options_text(experiment.estimator.options)


def _options_text(method: Method) -> str:
    return json.dumps(method.options(), default=repr)
