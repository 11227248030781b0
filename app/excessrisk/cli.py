"""The command line: the only module that prints results or exits."""

import gc
import io
import json
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import excessrisk_analysis as api
from excessrisk_sim import __version__
from excessrisk_sim.errors import InputError, RunError
from excessrisk_sim.paths import as_path, explained, file_errors

# Commands import the numerical code as they need it, so that `--help` and a refusal do not wait for it to load.
if TYPE_CHECKING:
    import pandas as pd

    from excessrisk_sim.study.loading import Study

MOST_ROWS = 100  # of a table that `run` prints; the CSV files have every row
SCHEMA_NAME = "excessrisk.schema.json"
MOST_JOBS = 4096  # more is a slip of the finger
# Loading the libraries makes many lasting objects, and searching them for garbage slows the start.
ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000

EXIT_FAILED = 1
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130  # as shells report SIGINT


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return as_path(value)  # whoever uses the path says what else is wrong with it


PATH = _Path()
studies_argument = click.argument("studies", nargs=-1, required=True, type=PATH, metavar="STUDY...")
out_option = click.option("--out", type=PATH, default="results", show_default=True, help="Folder of results folders.")
csv_option = click.option("--csv", is_flag=True, help="Print CSV at full precision.")

jobs_option = click.option(
    "--jobs",
    type=click.IntRange(1, MOST_JOBS),
    metavar="N",
    help="Local workers.  [default: all cores that fit in memory]",
)


def _set_up_output() -> None:
    log = logging.getLogger("excessrisk")
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every terminal has ℰ and ±


class _Commands(click.Group):
    """Turns every expected error into one message and an exit code."""

    def main(self, *args: Any, **options: Any) -> Any:
        try:
            return super().main(*args, **options)
        except OSError as error:  # such as a full disk under standard output; click itself handles a closed pipe
            click.echo(f"Error: {explained(error, 'cannot write the output')}", err=True)
            sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115  (or Python would try the same again at exit)
            sys.exit(EXIT_FAILED)

    def invoke(self, ctx: click.Context) -> Any:
        _set_up_output()
        gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
        try:
            return super().invoke(ctx)
        except (InputError, RunError, MemoryError) as error:
            click.echo(f"Error: {str(error) or 'out of memory'}", err=True)
            sys.exit(EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_FAILED)
        except KeyboardInterrupt:
            click.echo("\nInterrupted. What was stored is kept; the same command resumes.", err=True)
            sys.exit(EXIT_INTERRUPTED)
        finally:
            gc.freeze()  # spares the search for garbage at exit


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Monte Carlo studies of classifiers: exact excess risk against the boundary prediction."""


def _read(*paths: Path, needs_sizes: bool = True) -> list[Study]:
    """Every file is validated before anything is simulated or written."""
    from excessrisk_sim.study.loading import load

    return [load(path, needs_sizes) for path in paths]


def _read_distinct(paths: tuple[Path, ...]) -> list[Study]:
    seen: dict[str, Path] = {}
    for path in paths:
        stem = path.stem.casefold()
        if stem in seen:
            raise InputError(f"{seen[stem]} and {path} have the same stem and would share a results folder; rename one")
        seen[stem] = path
    return _read(*paths)


def _print_pilots(table: pd.DataFrame, csv: bool = False) -> None:
    for description in table.attrs["pilots"]:
        click.echo(f"{description}\n", err=csv)


def _print(table: pd.DataFrame, csv: bool = False) -> None:
    from excessrisk_analysis.files import csv_text
    from excessrisk_analysis.report.layout import frame_text

    if csv:
        click.echo(csv_text(table), nl=False)
        return
    if (table["case_name"] == "").all():
        table = table.drop(columns="case_name")
    click.echo(frame_text(table))


def _present(results: api.Results) -> None:
    from excessrisk_analysis.report import terminal

    click.echo(terminal.summary(results, MOST_ROWS))
    page = results.folder / "report.html"
    click.echo(f"Results: {page if page.exists() else results.folder}", err=True)


@main.command()
@studies_argument
@out_option
@jobs_option
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
@click.option("--no-report", is_flag=True, help="Write the CSV files, but no figures or pages.")
def run(studies: tuple[Path, ...], out: Path, jobs: int | None, scheduler: str | None, no_report: bool) -> None:
    """Simulate what is missing, and write OUT/<stem>/ for each study."""
    loaded = _read_distinct(studies)
    from excessrisk_analysis.api import check_folder
    from excessrisk_sim.study.loading import prepared

    for study in loaded:
        check_folder(prepared(study), out)
    failed = False
    for study in loaded:
        results = api.run(study, out, jobs=jobs, scheduler=scheduler, report=not no_report)
        _present(results)
        if results.failures:
            failed = True
    if failed:
        sys.exit(EXIT_FAILED)


@main.command()
@click.argument("folder", type=PATH)
def report(folder: Path) -> None:
    """Rebuild tables, figures and pages from a results folder alone."""
    _present(api.write_report(folder))


@main.command()
@click.argument("study", type=PATH)
@csv_option
def predict(study: Path, csv: bool) -> None:
    """Print the theory, without simulating."""
    [loaded] = _read(study, needs_sizes=False)
    table = api.predict(loaded)
    _print_pilots(table, csv)
    if csv:
        _print(table, csv)
    else:
        from excessrisk_analysis.report import terminal

        click.echo(terminal.predictions(table))


@main.command()
@click.argument("study", type=PATH)
@click.option("--excess", type=float, help="The excess risk to reach, such as 0.01.")
@click.option(
    "--above-floor", type=float, help="The same, counted from what the estimator reaches with unlimited data."
)
@click.option("--measure", metavar="NAME", help="Or a measure to bound, such as calibration_slope or auc.")
@click.option("--at-least", type=float, help="A lower bound for the measure.")
@click.option("--at-most", type=float, help="An upper bound for the measure.")
@click.option("--assurance", type=float, help="Meet the target with this probability, such as 0.8, and not on average.")
@click.option("--page", type=PATH, metavar="FILE.html", help="Write a page with a sentence for a protocol.")
@jobs_option
@csv_option
def plan(study: Path, csv: bool, **request: Any) -> None:
    """Find the sample size beyond which a target stays met."""
    [loaded] = _read(study, needs_sizes=False)
    table = api.plan(loaded, **request)
    _print_pilots(table, csv)
    if csv:
        _print(table, csv)
    else:
        from excessrisk_analysis.report import terminal

        click.echo(terminal.plans(table))
    if request["page"]:
        click.echo(f"Page: {request['page']}", err=True)
    # Under an assurance a failure counts as a miss, so an answer allows for it.
    is_unaccounted = table["n_simulated"].isna() | (request["assurance"] is None)
    if ((table["failure_rate"] > 0) & is_unaccounted).any():
        sys.exit(EXIT_FAILED)


def _whole(text: str) -> int:
    from excessrisk_sim.options.fields import whole

    return whole(text)


def _check_rows_file(path: Path, study: Study) -> None:
    from excessrisk_analysis import outputs

    if path.suffix.lower() != ".csv":
        raise InputError(f"{path}: the file name must end in .csv")
    populations = [case.settings.population.model_dump() for case in study.cases]
    with file_errors():
        outputs.check_target(path, [Path(study.path or "")], populations)


@contextmanager
def _fitting_in_this_process() -> Iterator[None]:
    """Let Ctrl-C end the process, since Python's own handler cannot run during a fit in compiled code."""
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _write_rows(path: Path, sample: pd.DataFrame) -> None:
    from excessrisk_sim.run.store import replacing

    with replacing(path) as temporary, temporary.open("wb") as file:
        sample.to_csv(file, index=False)


@main.command()
@click.argument("study", type=PATH)
@click.option("--estimator", required=True, metavar="NAME")
@click.option("--n", type=_whole, required=True, metavar="N", help="Training size.")
@click.option("--replicate", type=_whole, required=True, metavar="K", help="Counted from 0.")
@click.option("--case", type=int, default=0, show_default=True)
@click.option("--rows", type=PATH, metavar="FILE.csv", help="Also write the training sample here.")
@out_option
def replay(study: Path, estimator: str, n: int, replicate: int, case: int, rows: Path | None, out: Path) -> None:
    """Print one replicate's fit and measures as JSON, after checking it against the stored one."""
    [loaded] = _read(study)
    if rows:
        _check_rows_file(rows, loaded)
        with _fitting_in_this_process():
            sample = api.rows(loaded, estimator, n, replicate, case, out)
        _write_rows(rows, sample)
    with _fitting_in_this_process():
        fit = api.replay(loaded, estimator, n, replicate, case, out)
    click.echo(json.dumps(fit.flat()))
    if fit.error:
        raise RunError(f"the fit failed: {fit.error}")


@main.command()
@click.argument("folder", type=PATH)
@click.option("--to", type=PATH, required=True, metavar="FILE", help="A .parquet or .csv file.")
@click.option("--coefficients", is_flag=True, help="Add the fitted coefficients, by fitting every replicate again.")
def export(folder: Path, to: Path, coefficients: bool) -> None:
    """Write one row for each replicate, with its measures."""
    count = api.export(folder, to, coefficients=coefficients)
    click.echo(f"Wrote {count:,} replicates to {to}.", err=True)


@main.command()
@studies_argument
@out_option
def check(studies: tuple[Path, ...], out: Path) -> None:
    """Validate studies, list their cells, and say what is stored and what the rest will take."""
    has_invalid_study = False
    for path in studies:
        try:
            [study] = _read(path)
            cells = api.check(study, out)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
            has_invalid_study = True
            continue
        click.echo(f"{study.path} is valid: {len(cells):,} cells, with {cells['stored'].sum():,} replicates stored.")
        click.echo(f"{study.name}: {cells.attrs['forecast']}")
        _print_pilots(cells)
        _print(cells.round({"seconds": 1, "megabytes": 1}))
    if has_invalid_study:
        sys.exit(EXIT_BAD_INPUT)


@main.command()
@click.argument("folder", type=PATH)
def prune(folder: Path) -> None:
    """Delete the blocks that a folder's last run did not use."""
    click.echo(f"Freed {api.prune(folder) / 1e6:,.1f} MB.", err=True)


def _schema() -> str:
    from excessrisk_sim.study.settings import json_schema

    return json.dumps(json_schema(), indent=1)


@main.command()
def schema() -> None:
    """Print the JSON Schema of study files."""
    click.echo(_schema())


@main.command()
@click.argument("file", type=PATH, default="study.yaml")
def init(file: Path) -> None:
    """Write a commented starter study, and its schema for editors."""
    if os.path.lexists(file):
        raise InputError(f"{file} already exists, and init never overwrites")
    schema_file = file.parent / SCHEMA_NAME
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("xb") as target:
            target.write(files("excessrisk").joinpath("starter.yaml").read_bytes())
        if not os.path.lexists(schema_file):
            schema_file.write_text(_schema())
    except OSError as error:
        raise explained(error, f"cannot write {file}") from None
    click.echo(f"Wrote {file}. Run it with: excessrisk run {file}", err=True)
