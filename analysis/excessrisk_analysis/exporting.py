"""The table of all replicates, as a DataFrame or streamed to a file."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet

from excessrisk_analysis import replicates
from excessrisk_analysis.coefficients import Refits
from excessrisk_analysis.files import escape_formula
from excessrisk_analysis.replicates import Label, filled
from excessrisk_sim.run import workers
from excessrisk_sim.run.record import StudyRecord
from excessrisk_sim.run.store import Store, replacing
from excessrisk_sim.study.loading import Source


class Export:
    def __init__(self, store: Store, record: StudyRecord, coefficients: bool, study: Source | None) -> None:
        self._store = store
        self._record = record
        self._schema = replicates.schema_of(store, record)
        self._refits = Refits(store, record, study, taken=self._schema.names) if coefficients else None

    def frame(self) -> pd.DataFrame:
        with workers.one_blas_thread():
            tables = list(self._tables(str))
        schema = pa.unify_schemas([self._schema, *(table.schema for table in tables)])
        return pa.concat_tables([schema.empty_table(), *(filled(table, schema) for table in tables)]).to_pandas()

    def write(self, path: Path, is_csv: bool) -> int:
        """Returns the number of replicates."""
        tables = self._tables(escape_formula if is_csv else str)
        with replacing(path) as temporary, workers.one_blas_thread():
            if self._refits is None:
                return _write(tables, self._schema, temporary, is_csv)
            # Which coefficients there are is known only after the last fit, so until then the tables wait on disk.
            with tempfile.TemporaryDirectory(dir=temporary.parent, prefix=".export") as folder:
                schema = self._schema
                files = []
                for number, table in enumerate(tables):
                    schema = pa.unify_schemas([schema, table.schema])
                    files.append(Path(folder, str(number)))
                    _put_aside(table, files[-1])
                return _write(map(_taken_back, files), schema, temporary, is_csv)

    def _tables(self, label: Label) -> Iterator[pa.Table]:
        if self._refits is not None:
            return self._refits.tables(label)
        return (part.table(label) for part in replicates.parts(self._store, self._record))


def _put_aside(table: pa.Table, path: Path) -> None:
    with path.open("wb") as file:
        pyarrow.feather.write_feather(table, file, compression="uncompressed")


def _taken_back(path: Path) -> pa.Table:
    table = pyarrow.feather.read_table(pa.BufferReader(path.read_bytes()))
    path.unlink()
    return table


def _write(tables: Iterable[pa.Table], schema: pa.Schema, path: Path, is_csv: bool) -> int:
    kind = pyarrow.csv.CSVWriter if is_csv else pyarrow.parquet.ParquetWriter
    header = pa.schema(each.with_name(escape_formula(each.name)) for each in schema) if is_csv else schema
    count = 0
    # Given a name in place of an open file, pyarrow would take `run:1/x.parquet` for a URI.
    with path.open("wb") as file, kind(file, header) as writer:
        for table in tables:
            writer.write_table(filled(table, schema).rename_columns(header.names))
            count += len(table)
    return count
