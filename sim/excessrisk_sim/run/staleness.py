"""Whether the stored replicates of a user's own code are still what that code would give.

A key holds the code's text, but not the files, libraries and variables that it uses. Blocks record those. For whatever
escapes the record, a few replicates are fitted again.
"""

import json
import logging
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from excessrisk_sim.errors import RunError
from excessrisk_sim.estimators.external.base import NOT_REPEATABLE, ROUNDING, External
from excessrisk_sim.estimators.external.function import Python
from excessrisk_sim.rules.status import Status
from excessrisk_sim.run.experiment import Experiment
from excessrisk_sim.run.store import Store, decode
from excessrisk_sim.run.tasks import Task
from excessrisk_sim.run.workers import Executor
from excessrisk_sim.user_code import inputs

REFITS = 8  # replicates of each cell
SMALLEST_DIFFERENCE = 1e-14  # an excess risk is a difference of risks, so its rounding error has this floor

# What goes before the names of the notes on the inputs.
_OF_ESTIMATOR = ""
_OWNERS = (_OF_ESTIMATOR, inputs.OF_POPULATION)

_NOT_REPEATABLE = (
    "it is not repeatable: two fits to one sample differ. Draw from `rng`, not from a generator that is unseeded "
    "or kept between fits"
)

log = logging.getLogger("excessrisk")


class UserCell(NamedTuple):
    name: str  # of the estimator
    experiment: Callable[[], Experiment]  # built on demand, since a large study cannot hold them all
    n: int
    key: str


class _Inputs(NamedTuple):
    used: set[tuple[str, str]]  # names with digests; a name has two if it changed during a run
    written: set[str]


def runs_user_code(experiment: Experiment) -> bool:
    in_estimator = isinstance(experiment.estimator, External) and experiment.estimator.runs_user_code
    return in_estimator or bool(experiment.population_functions)


def changed_input(store: Store, experiment: Experiment, key: str) -> str | None:
    """An input of a stored cell that has changed, as seen from this process. Runs none of the user's code."""
    folders = {}
    if isinstance(experiment.estimator, Python):
        folders[_OF_ESTIMATOR] = experiment.estimator.program.folder
    if experiment.population_functions:
        folders[inputs.OF_POPULATION] = experiment.population_functions[0].folder
    for owner, folder in folders.items():
        recorded = _recorded(store, key)[owner]
        current = {name: inputs.current_digest(name, folder) for name, _ in recorded.used}
        changed = _first_changed(recorded, current, recorded.written)
        if changed:
            return changed
    return None


def find(store: Store, cells: list[UserCell], execute: Executor) -> list[str]:
    """The keys of the cells that must be computed again. The log says why."""
    if not cells:
        return []
    by_key = {cell.key: cell for cell in cells}
    recorded = {cell.key: _recorded(store, cell.key) for cell in cells}
    # A process reports all that a program has used so far, in whichever cell.
    everything = _Inputs(set(), set())
    for by_owner in recorded.values():
        for each in by_owner.values():
            everything.used.update(each.used)
            everything.written.update(each.written)
    causes = {}
    for done in execute(_refit_task(store, cell, recorded[cell.key]) for cell in cells):
        refit = decode(done.data)
        cause = _cause(store, by_key[done.key], refit, recorded[done.key], everything)
        if cause:
            causes[done.key] = cause
    counts = Counter((by_key[key].name, cause) for key, cause in causes.items())
    for (name, cause), count in sorted(counts.items()):
        log.warning("%s: recomputing %s, because %s.", name, "1 cell" if count == 1 else f"{count:,} cells", cause)
    return list(causes)


def warn_if_not_repeatable(store: Store, cells: list[UserCell]) -> None:
    for name in sorted({cell.name for cell in cells if _is_not_repeatable(store, cell.key)}):
        log.warning("%s: its replicates cannot be replayed or reused, because %s.", name, _NOT_REPEATABLE)


def _is_not_repeatable(store: Store, key: str) -> bool:
    return bool(store.note(key, store.blocks(key)[0], NOT_REPEATABLE))


def _recorded(store: Store, key: str) -> dict[str, _Inputs]:
    """By their owner, since each names its files from its own folder."""
    recorded = {owner: _Inputs(set(), set()) for owner in _OWNERS}
    for block in store.blocks(key):
        notes = store.table(key, block)
        for owner, each in recorded.items():
            each.used.update(_note(notes, owner + inputs.USED).items())
            each.written.update(_note(notes, owner + inputs.WRITTEN))
    return recorded


def _note(block: pa.Table, name: str) -> Any:
    return json.loads(block.schema.metadata.get(name.encode(), "{}"))


def _refit_task(store: Store, cell: UserCell, recorded: dict[str, _Inputs]) -> Task:
    """It also asks for the digests of the recorded inputs, since a worker may see other files than we do."""
    experiment = cell.experiment().for_spot_check()
    if isinstance(experiment.estimator, Python):
        experiment.estimator.inputs_to_report = [name for name, _ in recorded[_OF_ESTIMATOR].used]
    experiment.inputs_to_report = [name for name, _ in recorded[inputs.OF_POPULATION].used]
    first = store.blocks(cell.key)[0]
    stop = min(first.stop, first.start + REFITS)
    # Failed replicates have nothing to compare, and the runner retries them.
    statuses = store.table(cell.key, first)["status"].to_numpy()[: stop - first.start]
    failed = dict.fromkeys((first.start + np.flatnonzero(statuses == Status.failed)).tolist(), "")
    return Task(experiment, cell.n, cell.key, first.start, stop, aborted=failed)


def _first_changed(recorded: _Inputs, current: dict[str, str], written: set[str]) -> str | None:
    return min(
        (name for name, digest in recorded.used if name not in written and current[name] != digest), default=None
    )


def _cause(
    store: Store, cell: UserCell, refit: pa.Table, recorded: dict[str, _Inputs], everything: _Inputs
) -> str | None:
    written = everything.written.union(*(_note(refit, owner + inputs.WRITTEN) for owner in _OWNERS))
    for owner in _OWNERS:
        changed = _first_changed(recorded[owner], _note(refit, owner + inputs.REPORTED), written)
        if changed:
            return f"the {changed} has changed"
    error = refit.schema.metadata[b"error"].decode()
    if error:
        # The fault may be this machine's, which is no reason to delete replicates.
        raise RunError(f"{cell.name} now fails on a replicate that is stored: {error}. What was stored is intact.")
    known_digests = {digest for _, digest in everything.used} | {inputs.ABSENT}
    for owner in _OWNERS:
        for name, digest in _note(refit, owner + inputs.USED).items():
            if name.startswith("file ") and name not in written and digest not in known_digests:
                return f"it now reads the {name}"
    if _is_not_repeatable(store, cell.key):
        return _NOT_REPEATABLE
    stored = store.table(cell.key, store.blocks(cell.key)[0]).slice(0, len(refit))
    if not np.allclose(
        refit["excess"].to_numpy(), stored["excess"].to_numpy(), ROUNDING, SMALLEST_DIFFERENCE, equal_nan=True
    ):
        return "it no longer gives the stored replicates: something that it uses has changed, or it is not repeatable"
    return None
