"""The Python interface. A study is the path of a YAML file, or a dict with the same keys."""

import logging
import math
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import joblib
import pandas as pd

from excessrisk_analysis import forecast, outputs
from excessrisk_analysis.exporting import Export
from excessrisk_analysis.labels import case_columns
from excessrisk_analysis.pilots import attach_pilots, get_pilot_columns
from excessrisk_analysis.planning import studied
from excessrisk_analysis.planning.curve import Workshop
from excessrisk_analysis.planning.target import Target
from excessrisk_analysis.progress import SECONDS_TO_MEASURE, Progress
from excessrisk_analysis.results import Results
from excessrisk_sim.errors import InputError
from excessrisk_sim.measures.auc import compute_bayes_auc
from excessrisk_sim.paths import PathLike, as_path, file_errors, real
from excessrisk_sim.run import folders, replay_check, workers
from excessrisk_sim.run import replay as replaying
from excessrisk_sim.run.cases import experiments_of
from excessrisk_sim.run.experiment import Experiment
from excessrisk_sim.run.record import IN_EVERY_KEY, current_versions
from excessrisk_sim.run.replay import Replicate
from excessrisk_sim.run.runner import Runner
from excessrisk_sim.run.store import LaterFormat, Store, write
from excessrisk_sim.run.training_cost import training_cost
from excessrisk_sim.study import loading as studies
from excessrisk_sim.study.loading import Case, Source, Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_FAILURES = 10

log = logging.getLogger("excessrisk")


@file_errors()
def run(
    study: Source,
    out: PathLike = "results",
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    report: bool = True,
    progress: bool = True,
) -> Results:
    """Simulate what `out` lacks of a study, write its files, and return what it found.

    Args:
        study: a file's results go to `out/<stem>`; a dict's go to a folder named after its title.
        jobs: local workers; by default all cores, or as many as fit in memory. Results do not depend on it.
        scheduler: the address of a Dask scheduler to use instead.
        report: whether to write figures, tables and pages as well as the CSV files.
        progress: whether to show progress on standard error.

    Raises:
        InputError: the study is invalid, or its folder is another's; nothing was written.
        RunError: the work could not be finished; running again resumes it. A fit that fails raises nothing, but
            is left out of its cell's values and is listed in `Results.failures`.
    """
    loaded = studies.prepared(study)
    _check_jobs(jobs)
    out = as_path(out)
    check_folder(loaded, out)
    outputs.update_index(out, create=False)  # while it can still be compared with the folders that it lists
    with workers.executor(jobs, scheduler) as execute, workers.one_blas_thread():
        store = Store(folders.reserve(loaded, out))
        runner = Runner(loaded, store)
        with folders.claimed(loaded, store.folder, runner.record):
            outputs.update_index(out, create=False)
            had_report = (store.folder / outputs.PAGE).exists()
            _simulate(runner, execute, cores=1 if scheduler else jobs or joblib.cpu_count(), progress=progress)
            results = Results(store, runner.record, jobs, loaded)
            outputs.publish(results, report)
    if had_report and not (store.folder / outputs.PAGE).exists():
        log.info("The old report was out of date and is removed; `excessrisk report` writes a new one.")
    outputs.update_index(out, create=report)
    for failure in results.failures[:MOST_FAILURES]:
        log.error("%s", failure)
    if len(results.failures) > MOST_FAILURES:
        log.error("Fits failed in %s more cells; see summary.csv.", len(results.failures) - MOST_FAILURES)
    return results


@file_errors()
def check_folder(study: Study, out: Path) -> None:
    """Refuse a study whose results folder `run` could not use."""
    folders.check_usable(study, folders.locate(study, out))


def _simulate(runner: Runner, execute: workers.Executor, cores: int, progress: bool) -> None:
    study = runner.study
    in_rounds = any(case.settings.precision for case in study.cases)
    with closing(Progress(study.name, quiet=not progress, in_rounds=in_rounds)) as meter:
        if progress:
            meter.say(forecast.sentence(forecast.of(study, runner.store), cores))
        work = runner.run(execute, meter, before_change=lambda: outputs.withdraw(runner.store.folder))
    log.info("%s: simulated %s replicates and reused %s.", study.name, f"{work.simulated:,}", f"{work.reused:,}")


@file_errors()
def load(folder: PathLike) -> Results:
    """Summarise a results folder, finished or not, without changing it."""
    store = Store(as_path(folder))
    with workers.one_blas_thread():
        return Results(store, store.read_record())


@file_errors()
def write_report(folder: PathLike) -> Results:
    """Rebuild the CSV files, tables, figures and page of a results folder from the folder alone."""
    results = load(folder)
    out = real(results.folder).parent
    outputs.update_index(out, create=False)  # while it can still be compared with the folders that it lists
    outputs.publish(results, with_report=True, afresh=True)
    outputs.update_index(out, create=False)
    return results


def plots(results: Results | PathLike) -> dict[str, Figure]:
    """The figures of a study's results or folder, by name, as matplotlib figures that can be changed and saved."""
    from excessrisk_analysis.report import figures

    return {plot.name: plot.figure for plot in figures.draw(results if isinstance(results, Results) else load(results))}


def _experiments(study: Study) -> Iterator[tuple[Case, Experiment, dict[str, Any]]]:
    for case in study.cases:
        for name, experiment in experiments_of(case.settings).items():
            yield case, experiment, case_columns(case.number, case.varied, case.name) | {"estimator": name}


def predict(study: Source) -> pd.DataFrame:
    """The theory alone: `bayes_risk`, `limit_risk`, `floor`, `predicted`, and the `reason` where there is none."""
    with workers.one_blas_thread():
        loaded = studies.ready_to_draw(study, needs_sizes=False)
        table = pd.DataFrame(
            start
            | {
                "bayes_risk": each.truth.bayes.risk,
                "limit_risk": each.truth.bayes.risk + each.theory.prediction.floor,
                "floor": each.theory.prediction.floor,
                "predicted": each.theory.prediction.constant,
                "reason": each.theory.prediction.reason,
                "bayes_risk_se": each.truth.bayes.error,
                "prior": each.problem.population.prior if each.problem.population.class_count == 2 else math.nan,
                "predicted_se": _error_of(each.theory.prediction.constant, each.theory.prediction.constant_se),
                "sample_size_factor": _sample_size_factor(each),
                "floor_se": _error_of(each.theory.prediction.floor, each.theory.prediction.floor_se),
                "bayes_auc": compute_bayes_auc(each.truth),
                **get_pilot_columns(case.settings.population),
            }
            for case, each, start in _experiments(loaded)
        )
    return attach_pilots(table, (case.settings.population for case in loaded.cases))


def _error_of(value: float, error: float) -> float:
    return math.nan if math.isnan(value) else error


def _sample_size_factor(experiment: Experiment) -> float:
    cost = training_cost(experiment)
    return math.nan if cost is None else cost.sample_size_factor


@file_errors()
def plan(
    study: Source,
    excess: float | None = None,
    assurance: float | None = None,
    *,
    measure: str | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
    above_floor: float | None = None,
    page: PathLike | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """The n beyond which a target stays met, for each case and estimator.

    The target is one of `excess`, `above_floor`, or a `measure` with `at_least`, `at_most` or both. The mean must meet
    it, or with `assurance` that share of the training samples. `n_simulated` is the answer, `n_low` to `n_high` the 95%
    interval of its Monte Carlo error, and `reason` what else must be known. `attrs["target"]` has the target in words.

    Args:
        page: an HTML file to write, with the assumptions, the curves and a sentence for a protocol.
        jobs: local workers, as for `run`. The answer does not depend on it.
        progress: whether a slow search shows its progress on standard error.
    """
    target = Target.of(excess, above_floor, measure, at_least, at_most, assurance)
    _check_jobs(jobs)
    loaded = studies.prepared(study, needs_sizes=False)
    path = None if page is None else outputs.page_to_write(as_path(page), loaded)
    meter = Progress(loaded.name, quiet=not progress, first_line=SECONDS_TO_MEASURE)
    with workers.executor(jobs) as execute, workers.one_blas_thread(), closing(meter):
        entries = studied.plans_of(loaded, target, Workshop(execute, meter))
        if path is not None:
            from excessrisk_analysis.report import protocol

            write(path, protocol.page(loaded.title, {entry.heading: entry.plan for entry in entries}))
    return studied.table(entries)


def _check_jobs(jobs: int | None) -> None:
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1 (found {jobs})")


@file_errors()
def replay(
    study: Source, estimator: str, n: int, replicate: int, case: int = 0, out: PathLike = "results"
) -> Replicate:
    """One replicate's fit, in the user's coordinates, and its measures.

    Raises:
        RunError: the study's folder in `out` holds this replicate, and it cannot be redrawn, as after an upgrade.
    """
    loaded = studies.ready_to_draw(study)
    with workers.one_blas_thread():
        experiment = replaying.find(loaded, estimator, n, replicate, case)
        checked = replay_check.require_stored_draw(loaded, as_path(out), experiment, n, replicate)
        return checked or replaying.fit(experiment, n, replicate)


@file_errors()
def rows(
    study: Source, estimator: str, n: int, replicate: int, case: int = 0, out: PathLike = "results"
) -> pd.DataFrame:
    """One replicate's training sample, as columns `x1` … `xp` and `y`. It is checked against `out` as in `replay`."""
    loaded = studies.ready_to_draw(study)
    with workers.one_blas_thread():
        experiment = replaying.find(loaded, estimator, n, replicate, case)
        x, y = replaying.rows(experiment, n, replicate)
        replay_check.require_stored_draw(loaded, as_path(out), experiment, n, replicate)
    return pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(x.shape[1])]).assign(y=y)


@file_errors()
def check(study: Source, out: PathLike = "results") -> pd.DataFrame:
    """A row for each cell, with the `replicates` asked for and those `stored`. Runs none of the user's code.

    `seconds` on one core and `megabytes` are rough figures for the rest; with `precision`, they are for the cap.
    `attrs["forecast"]` sums them up in words.
    """
    loaded = studies.load(study)
    with workers.one_blas_thread():
        cells = forecast.of(loaded, _usable_store(loaded, as_path(out)))
    table = pd.DataFrame(
        case_columns(cell.case.number, cell.case.varied, cell.case.name)
        | {
            "estimator": cell.estimator,
            "n": cell.n,
            "replicates": cell.case.settings.cap,
            "stored": cell.stored,
            "seconds": cell.seconds,
            "megabytes": cell.megabytes,
        }
        for cell in cells
    )
    table.attrs["forecast"] = forecast.sentence(cells, joblib.cpu_count())
    return attach_pilots(table, (case.settings.population for case in loaded.cases))


def _usable_store(study: Study, out: Path) -> Store | None:
    """The store that `run` would continue. A study is valid whatever its folder holds, so the rest are warnings."""
    try:
        folder = folders.locate(study, out)
        folders.check_usable(study, folder)
    except (folders.FolderTaken, LaterFormat) as refusal:
        log.warning("`run` will refuse this study: %s", refusal)
        return None
    record = folders.sound_record(folder)
    changed = "" if record is None else record.changed_versions(current_versions(study), IN_EVERY_KEY)
    if changed:
        log.warning("%s holds results of other versions (%s); `run` will move it aside.", folder, changed)
        return None
    return Store(folder)


@file_errors()
def export(folder: PathLike, to: PathLike, *, coefficients: bool = False, study: Source | None = None) -> int:
    """Stream every replicate to a `.parquet` or `.csv` file, and return how many there were.

    Args:
        coefficients: whether to add the fitted coefficients, for which every replicate is fitted again.
        study: the study to fit them from, if the folder cannot describe it, as for a dict that holds objects.

    Raises:
        RunError: the fits are no longer those that were stored; nothing was written.
    """
    store = Store(as_path(folder))
    record = store.read_record()
    path = as_path(to)
    is_csv = path.suffix.lower() == ".csv"
    if not is_csv and path.suffix.lower() != ".parquet":
        raise InputError(f"{path}: the file name must end in .parquet or .csv")
    owner = folders.owner_of(store.folder)
    populations = [case.settings["population"] for case in record.cases]
    outputs.check_target(path, owner.files(store.folder) if owner else [], populations)
    count = Export(store, record, coefficients, study).write(path, is_csv)
    if any(cell.stop is None or store.missing(cell.key, cell.replicates) for _, _, cell in record.cells()):
        log.warning("The run in %s is partial; each cell was exported up to its first missing replicate.", folder)
    return count


@file_errors()
def prune(folder: PathLike) -> int:
    """Delete the blocks that the study last run in a folder does not use, and return the bytes freed."""
    return Store(as_path(folder)).prune()
