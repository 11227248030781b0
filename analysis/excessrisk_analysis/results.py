"""A results folder, summarised."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from excessrisk_analysis import declared, efficiency, notebook, verdict
from excessrisk_analysis.columns import Kind
from excessrisk_analysis.efficiency import Comparison
from excessrisk_analysis.exporting import Export
from excessrisk_analysis.labels import case_columns, case_labels, varied_column
from excessrisk_analysis.limit_test import MeanError
from excessrisk_analysis.measures import CellMeasures
from excessrisk_analysis.records import EfficiencyRow, MeasureRow, Record, SummaryRow, VerdictRow, columns_of
from excessrisk_analysis.summary import CellSummary
from excessrisk_sim.errors import InputError
from excessrisk_sim.numerics.montecarlo import Estimate
from excessrisk_sim.options.fields import nearest
from excessrisk_sim.paths import get_display_name
from excessrisk_sim.run import workers
from excessrisk_sim.run.a_priori import SMALL_EXCESS
from excessrisk_sim.run.record import CaseRecord, Curve, StudyRecord
from excessrisk_sim.run.store import Store
from excessrisk_sim.study.loading import Source

MOST_THREADS = 2  # each holds a few cells in memory
THREADED_REPLICATES = 50_000  # for each case and n; with fewer, Python and not NumPy does the work


@dataclass(frozen=True)
class CurveResults:
    """The typed rows of one estimator on one case. Lists are in order of n."""

    case: int
    estimator: str
    cells: list[SummaryRow]
    verdict: VerdictRow
    comparisons: list[Comparison]  # empty for the baseline
    measures: dict[str, list[MeasureRow]]  # by name, `risk` first


class Failure(NamedTuple):
    """A cell in which fits failed."""

    description: str
    replay_command: list[str]

    def format(self, hides_directories: bool = False) -> str:
        words = map(get_display_name, self.replay_command) if hides_directories else self.replay_command
        return f"{self.description} To see the first: {shlex.join(words)}"


@dataclass
class _SizeResults:
    """Every estimator of one case at one n, by name."""

    cells: dict[str, SummaryRow] = field(default_factory=dict)
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    measures: dict[str, CellMeasures] = field(default_factory=dict)
    errors: dict[str, MeanError | None] = field(default_factory=dict)  # of those with a declared limit
    failures: list[Failure] = field(default_factory=list)


class _Size(NamedTuple):
    case: CaseRecord
    position: int  # among the case's sample sizes


class Results:
    """What a study found.

    Attributes:
        summary: a row for each case, estimator and n, as in `summary.csv`.
        verdicts: a row for each case and estimator, as in `verdicts.csv`.
        efficiency: each later estimator against the first, as in `efficiency.csv`.
        measures: a row for each case, estimator, n and measure, as in `measures.csv`.
        curves: the same rows as typed records, for each case and estimator.
        failures: a message, with its `replay` command, for each cell in which a fit failed.
        folder: where the replicates are stored.
    """

    def __init__(self, store: Store, record: StudyRecord, jobs: int | None = None, study: Source | None = None) -> None:
        self._study = study  # if it was just run; the record has only the labels of any objects in it
        self.store = store
        self.record = record
        self.folder = store.folder
        self.varied = [varied_column(path) for path in record.cases[0].varied]
        self.estimators = list(dict.fromkeys(curve.estimator for case in record.cases for curve in case.curves))
        # The columns that name each case, by its number. pandas gives a column one type, as in the CSV files.
        named = pd.DataFrame([case_columns(case.number, case.varied, case.name) for case in record.cases])
        self.cases: dict[int, dict[str, Any]] = {columns["case"]: columns for columns in named.to_dict("records")}
        self.labels = case_labels(record.cases)

        self.curves: list[CurveResults] = []
        self.failure_records: list[Failure] = []
        self._cells: dict[tuple[int, int], dict[str, CellMeasures]] = {}  # by case and n, and then by estimator
        self._kinds: dict[str, Kind] = {}
        by_case = self._summarise(jobs)
        for case in record.cases:
            sizes = by_case[case.number]
            self.curves += _curves(case, sizes)
            for cell, size in zip(case.curves[0].cells, sizes, strict=True):
                self.failure_records += size.failures
                self._keep(case.number, cell.n, size.measures)

        self.summary = self._frame(SummaryRow, [(curve.case, row) for curve in self.curves for row in curve.cells])
        self.verdicts = self._frame(VerdictRow, [(curve.case, curve.verdict) for curve in self.curves])
        self.efficiency = self._frame(EfficiencyRow, [(case, each.row) for case, each in self.comparisons()])
        self.measures = self._frame(MeasureRow, _measure_rows(self.curves))

    def _keep(self, case: int, n: int, cells: dict[str, CellMeasures]) -> None:
        self._cells[case, n] = cells
        for cell in cells.values():
            for name, column in cell.columns.items():
                self._kinds.setdefault(name, column.kind)

    @property
    def failures(self) -> list[str]:
        return [failure.format() for failure in self.failure_records]

    @property
    def measure_names(self) -> list[str]:
        """Of every case and estimator, `risk` first."""
        return list(self._kinds)

    def kind_of(self, name: str) -> Kind:
        """A measure's `title` and `definition`, and which way is `better`: lower, higher, nearer or neither."""
        _require(name, self._kinds, "measure")
        return self._kinds[name]

    def difference(self, case: int, n: int, measure: str, first: str, second: str) -> Estimate:
        """The second estimator's mean less the first's, on the same draws, with its standard error."""
        if (case, n) not in self._cells:
            raise InputError(f"the study has no case {case} with n = {n}")
        cells = self._cells[case, n]
        _require(measure, self._kinds, "measure")
        _require(first, cells, "estimator")
        _require(second, cells, "estimator")
        with workers.one_blas_thread():
            found = cells[second].differences_from(cells[first], [measure])
        cells[first].summary.release()
        cells[second].summary.release()
        return found[measure]

    def cells(self) -> list[SummaryRow]:
        """The rows of `summary`."""
        return [row for curve in self.curves for row in curve.cells]

    def comparisons(self) -> list[tuple[int, Comparison]]:
        """The rows of `efficiency`, each with the number of its case."""
        numbered = [(curve.case, each) for curve in self.curves for each in curve.comparisons]
        return sorted(numbered, key=lambda pair: (pair[0], pair[1].row.n))

    def curve(self, case: int, estimator: str) -> CurveResults:
        [found] = [curve for curve in self.curves if curve.case == case and curve.estimator == estimator]
        return found

    @property
    def complete(self) -> bool:
        """Whether every cell has all of its replicates."""
        return all(row.complete for row in self.cells())

    def cases_without_bayes_risk(self) -> list[int]:
        """Those whose population has no posterior. They have a risk, but no excess."""
        return [case.number for case in self.record.cases if not case.has_bayes_risk]

    @property
    def has_excess(self) -> bool:
        """Whether any case has an excess risk."""
        return any(case.has_bayes_risk for case in self.record.cases)

    def replicates(self, *, coefficients: bool = False) -> pd.DataFrame:
        """A row for each replicate. `export` writes the same without holding it in memory."""
        return Export(self.store, self.record, coefficients, self._study).frame()

    def __repr__(self) -> str:
        counts = ", ".join(f"{count} {name}" for name, count in self.verdicts["verdict"].value_counts().items())
        return f"<Results in {self.folder}: {len(self.summary)} cells; {counts}>"

    def _repr_html_(self) -> str:
        remarks = [f"Stored in {self.folder}. The other tables are .summary, .verdicts and .efficiency."]
        if (self.folder / "tables").is_dir():
            remarks.append("That folder has report.html, and in tables/ each table as LaTeX, such as mean_risk.tex.")
        if not self.complete:
            remarks.insert(0, "The run is partial.")
        if self.failures:
            remarks.insert(0, f"Fits failed in {len(self.failures):,} of the cells; see .failures.")
        labels = {case: str(label) for case, label in self.labels.items()}
        return notebook.display(self.record.title, remarks, self.measures, labels)

    def _frame(self, kind: type[Record], rows: Iterable[tuple[int, Record]]) -> pd.DataFrame:
        """A table of records, each behind the columns of its case."""
        values = [self.cases[case] | vars(row) for case, row in rows]
        return pd.DataFrame(values, columns=["case", *self.varied, "case_name", *columns_of(kind)])

    def _summarise(self, jobs: int | None) -> dict[int, list[_SizeResults]]:
        """For each case, its results in order of n."""
        sizes = [_Size(case, position) for case in self.record.cases for position in range(len(case.curves[0].cells))]
        replicates = sum(cell.replicates for _, _, cell in self.record.cells())
        threads = 1
        if replicates > THREADED_REPLICATES * len(sizes):
            threads = min(jobs or MOST_THREADS, MOST_THREADS)

        by_case: dict[int, list[_SizeResults]] = {case.number: [] for case in self.record.cases}
        for size, found in zip(sizes, workers.in_threads(self._summarise_size, sizes, threads), strict=True):
            by_case[size.case.number].append(found)
        return by_case

    def _summarise_size(self, size: _Size) -> _SizeResults:
        found = _SizeResults()
        baseline = None
        for cell in self._summarise_cells(size):
            curve = cell.curve
            found.cells[curve.estimator] = cell.row
            if curve.declared and cell.failure:
                found.errors[curve.estimator] = None
            elif curve.declared:
                found.errors[curve.estimator] = MeanError.of(cell.row.n, cell.stored)
            measures = CellMeasures(cell)
            found.measures[curve.estimator] = measures
            if baseline is None:
                baseline = measures
            else:
                comparison = efficiency.compare(baseline.summary, cell)
                found.comparisons[curve.estimator] = comparison
                measures.put_differences(baseline, Estimate(comparison.row.difference, comparison.row.difference_se))
                cell.release()
            if cell.failure:
                found.failures.append(self._describe_failure(cell, *cell.failure))
        assert baseline is not None
        baseline.summary.release()
        return found

    def _summarise_cells(self, size: _Size) -> Iterator[CellSummary]:
        """Yield each estimator's summary in order. Those that can lend control variates are computed first."""
        cells = [(curve, curve.cells[size.position]) for curve in size.case.curves]
        lenders = {}
        if not all(cell.control_means or cell.exact for _, cell in cells):
            for curve, cell in cells:
                if cell.control_means:
                    lenders[curve.estimator] = CellSummary(self.store, size.case, curve, cell)
        for curve, cell in cells:
            yield lenders.get(curve.estimator) or CellSummary(self.store, size.case, curve, cell, [*lenders.values()])
        for lender in lenders.values():
            lender.release()

    def _describe_failure(self, cell: CellSummary, replicate: int, error: str) -> Failure:
        row = cell.row
        words = ["excessrisk", "replay", self.record.source or "STUDY"]
        words += ["--estimator", row.estimator, "--n", str(row.n), "--replicate", str(replicate)]
        words += ["--case", str(cell.case.number), "--out", str(self.folder)]
        subject = self.labels[cell.case.number].after(row.estimator)
        count = f"{row.failed:,} of {row.replicates:,} replicates at n = {row.n:,}"
        return Failure(f"{subject} failed in {count} (replicate {replicate}: {error}).", words)


def _curves(case: CaseRecord, sizes: list[_SizeResults]) -> list[CurveResults]:
    """Regroup a case's rows by estimator, and judge each curve."""
    curves = []
    for curve in case.curves:
        name = curve.estimator
        cells = [size.cells[name] for size in sizes]
        comparisons = [size.comparisons[name] for size in sizes if name in size.comparisons]
        is_asymptotic = _is_asymptotic(curve, cells)
        if curve.declared:
            judged = declared.judge(cells, curve.reason, [size.errors[name] for size in sizes], is_asymptotic)
        else:
            is_exact = curve.cells[0].exact is not None
            judged = verdict.judge(cells, curve.reason, is_exact, is_asymptotic, curve.predicted_se)
        measures = _by_measure([size.measures[name] for size in sizes])
        curves.append(CurveResults(case.number, name, cells, judged, comparisons, measures))
    return curves


def _is_asymptotic(curve: Curve, cells: list[SummaryRow]) -> bool | None:
    """Return whether the sizes are large enough to show a limit; None leaves that to the linearisation."""
    last = cells[-1]
    if last.n < curve.min_asymptotic_size:
        return False
    if curve.asymptotic_from is None:
        return None
    return last.n >= curve.asymptotic_from and last.scaled_excess / last.n <= SMALL_EXCESS * last.bayes_risk


def _by_measure(cells: list[CellMeasures]) -> dict[str, list[MeasureRow]]:
    """A fit may report a number of its own at only some sizes. It then has an empty row at the others."""
    names = dict.fromkeys(name for cell in cells for name in cell.rows)
    return {name: [cell.rows.get(name) or cell.empty_row(name) for cell in cells] for name in names}


def _measure_rows(curves: list[CurveResults]) -> list[tuple[int, MeasureRow]]:
    """In order of case, estimator, n and measure, each with the number of its case."""
    rows = []
    for curve in curves:
        for at_size in zip(*curve.measures.values(), strict=True):
            rows += [(curve.case, row) for row in at_size]
    return rows


def _require(name: str, known: Mapping[str, object], what: str) -> None:
    if name not in known:
        raise InputError(f"no {what} is named '{name}'; {nearest(name, known)}")
