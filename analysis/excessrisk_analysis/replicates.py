"""A row for each stored replicate, in parts that fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from excessrisk_analysis.columns import RISK, asked_columns, reported_columns
from excessrisk_sim.measures.excess_risk import EXCESS, NOISE
from excessrisk_sim.numerics.montecarlo import Columns
from excessrisk_sim.rules.status import Status
from excessrisk_sim.run.record import CaseRecord, Cell, Curve, StudyRecord
from excessrisk_sim.run.store import Store
from excessrisk_sim.run.stored import Stored

FIRST_COLUMNS = {
    "case": pa.int64(),
    "estimator": pa.string(),
    "n": pa.int64(),
    "replicate": pa.int64(),
    "status": pa.string(),
    EXCESS: pa.float64(),
    "case_name": pa.string(),
    RISK: pa.float64(),
}
STATUS_NAMES = pa.array([status.name for status in Status])

Label = Callable[[str], object]  # turns a name into what is written


@dataclass(frozen=True)
class Part:
    """Consecutive replicates of one cell, as they are stored."""

    case: CaseRecord
    curve: Curve
    cell: Cell
    first: int
    columns: Columns

    @property
    def count(self) -> int:
        return len(self.columns["status"])

    def in_pieces(self, size: int) -> Iterator[Part]:
        for start in range(0, self.count, size):
            columns = {name: values[start : start + size] for name, values in self.columns.items()}
            yield replace(self, first=self.first + start, columns=columns)

    def numbers(self) -> dict[str, Any]:
        """By the names that a user sees."""
        measures = asked_columns(self.case) + reported_columns(self.columns)
        names = (EXCESS, NOISE) if self.case.has_bayes_risk else (NOISE,)
        stored = {name: self.columns[name] for name in names if name in self.columns}
        return stored | {measure.name: measure.values(self.columns) for measure in measures}

    def table(self, label: Label = str) -> pa.Table:
        """With the columns that this cell has."""
        columns = {
            "case": pa.repeat(self.case.number, self.count),
            "estimator": pa.repeat(label(self.curve.estimator), self.count),
            "n": pa.repeat(self.cell.n, self.count),
            "replicate": np.arange(self.first, self.first + self.count),
            "status": STATUS_NAMES.take(self.columns["status"]),
            "case_name": pa.repeat(label(self.case.name), self.count),
        }
        return pa.table(columns | {name: with_nulls(values) for name, values in self.numbers().items()})


def with_nulls(values: Any) -> pa.Array:
    """In place of NaN."""
    return pa.array(values, from_pandas=True)


def parts(store: Store, record: StudyRecord) -> Iterator[Part]:
    for case, curve, cell in record.cells():
        first = 0
        for chunk in Stored(store, cell.key, cell.replicates):
            part = Part(case, curve, cell, first, chunk)
            yield part
            first += part.count


def schema_of(store: Store, record: StudyRecord) -> pa.Schema:
    """The columns that any replicate has. Only the blocks know which numbers a fit has reported of itself."""
    names = dict.fromkeys(measure.name for case in record.cases for measure in case.measures)
    for part in parts(store, record):
        names |= dict.fromkeys(part.numbers())
    return pa.schema(FIRST_COLUMNS | dict.fromkeys(names, pa.float64()))


def filled(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """With exactly these columns; those that it lacks are empty."""
    present = set(table.column_names)
    columns = [table[each.name] if each.name in present else pa.nulls(len(table), each.type) for each in schema]
    return pa.Table.from_arrays(columns, schema=schema)
