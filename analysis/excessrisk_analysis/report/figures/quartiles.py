"""The quartiles that boxplots need and `measures.csv` does not have."""

import math
from collections.abc import Iterator
from functools import partial

from excessrisk_analysis.columns import MeasureColumn, asked_columns, reported_columns
from excessrisk_analysis.integration_noise import MAX_CORRECTED_RATIO, NEGLIGIBLE_RATIO, get_centre, remove_noise
from excessrisk_analysis.measure_means import defined
from excessrisk_analysis.quantiles import Quantiles
from excessrisk_analysis.records import MeasureRow
from excessrisk_analysis.results import Results
from excessrisk_sim.numerics.compiled import Floats
from excessrisk_sim.run.stored import Stored

LEVELS = (0.25, 0.75)


class Quartiles:
    """Reads a cell when it is first asked for, in one pass for all of its measures."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._found: dict[tuple[int, str, int], dict[str, list[float]]] = {}

    def of(self, case: int, row: MeasureRow) -> list[float]:
        key = (case, row.estimator, row.n)
        if row.integration_noise > MAX_CORRECTED_RATIO:
            return [math.nan for _ in LEVELS]
        if key not in self._found:
            self._found[key] = self._read(*key)
        quartiles = self._found[key][row.measure]
        if row.integration_noise > NEGLIGIBLE_RATIO:
            centre = get_centre(row.q10, row.q50, row.q90)
            return [remove_noise(value, centre, row.integration_noise) for value in quartiles]
        return quartiles

    def _read(self, number: int, estimator: str, n: int) -> dict[str, list[float]]:
        case = self._results.record.cases[number]
        [cell] = [cell for curve in case.curves if curve.estimator == estimator for cell in curve.cells if cell.n == n]
        stored = Stored(self._results.store, cell.key, cell.replicates)
        columns = {column.name: column for column in asked_columns(case)}
        running: dict[str, Quantiles] = {}
        for chunk in stored:
            columns |= {column.name: column for column in reported_columns(chunk)}
            for name, column in columns.items():
                running.setdefault(name, Quantiles(LEVELS)).add(defined(column.values(chunk)))
        return {name: each.values(partial(_values, stored, columns[name])) for name, each in running.items()}


def _values(stored: Stored, column: MeasureColumn) -> Iterator[Floats]:
    return (defined(column.values(chunk)) for chunk in stored)
