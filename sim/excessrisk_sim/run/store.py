"""The results folder: `study.json`, and the replicates of each cell in `blocks/<key>/`.

A block's file name holds its range of replicates and a checksum of its key, range and bytes. Files appear by renaming,
so none is ever seen half written, and one that fails its checksum counts as missing.

Format 2 lets blocks hold notes and the status `unconverged`. A folder of format 1 has neither, and is read as it is.
"""

import bisect
import hashlib
import json
import logging
import re
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from excessrisk_sim import paths
from excessrisk_sim.errors import InputError, RunError
from excessrisk_sim.measures.excess_risk import EXCESS, RISK
from excessrisk_sim.rules.status import Status
from excessrisk_sim.run.experiment import ABORTED, Replicates
from excessrisk_sim.run.record import StudyRecord

FORMAT = 2
_KEY = re.compile("[0-9a-f]{24}")
_NAME = re.compile(r"(\d+)-(\d+)-([0-9a-f]{8})(-failed)?\.parquet")  # start, stop, checksum

log = logging.getLogger("excessrisk")


class LaterFormat(InputError):
    """The folder is from a later release."""


class Outcome(NamedTuple):
    """What is stored of one replicate."""

    status: Status
    excess: float
    is_risk: bool = False  # there is no Bayes risk, so that is the risk
    abort_error: str = ""  # how it crashed its process or timed out, if it did

    def __str__(self) -> str:
        return f"status {self.status.name} and {RISK if self.is_risk else EXCESS} {self.excess}"


class Block(NamedTuple):
    start: int
    stop: int
    name: str

    @property
    def has_failures(self) -> bool:
        return "failed" in self.name

    @property
    def checksum(self) -> str:
        return self.name.removesuffix(".parquet").split("-")[2]


def _checksum(key: str, start: int, stop: int, data: Any) -> str:
    of_place = zlib.crc32(f"{key} {start} {stop}".encode())
    return f"{zlib.crc32(data, of_place):08x}"


def _metadata(replicates: Replicates) -> dict[str, bytes]:
    notes = {"error": replicates.error.encode(errors="replace")}
    for name, note in replicates.notes.items():
        notes[name] = json.dumps(note).encode()
    return notes


def encode(key: str, start: int, replicates: Replicates) -> tuple[Block, Any]:
    """A block and its bytes, ready to be saved by whichever process owns the folder."""
    renamed = {EXCESS: RISK} if replicates.is_risk else {}
    columns = {renamed.get(name, name): values for name, values in replicates.columns.items()}
    fields = [pa.field(name, pa.from_numpy_dtype(values.dtype), nullable=False) for name, values in columns.items()]
    table = pa.table(columns, schema=pa.schema(fields, _metadata(replicates)))
    sink = pa.BufferOutputStream()
    # Random doubles do not compress, and statistics would take longer than the simulation.
    pq.write_table(table, sink, compression="none", use_dictionary=["status"], write_statistics=False)
    data = sink.getvalue()
    stop = start + len(table)
    mark = "-failed" if (columns["status"] == Status.failed).any() else ""
    name = f"{start}-{stop}-{_checksum(key, start, stop, data)}{mark}.parquet"
    return Block(start, stop, name), data


def decode(data: Any) -> pa.Table:
    """A block that has the risk in place of the excess gives it under both names."""
    table = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
    return table if EXCESS in table.column_names else table.append_column(EXCESS, table[RISK])


def read_notes(table: pa.Table) -> tuple[str, dict[str, Any]]:
    """Return a block's first error message, and its other notes."""
    metadata = {name.decode(): value for name, value in table.schema.metadata.items()}
    error = metadata.pop("error").decode()
    return error, {name: json.loads(value) for name, value in metadata.items()}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path that takes the place of `path` once it is written in full."""
    temporary = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(path)
    except BaseException as error:
        with suppress(OSError):
            temporary.unlink()
        if isinstance(error, OSError):
            raise paths.explained(error, f"cannot write {path}") from None
        raise


def write(path: Path, data: Any) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(data)


def _digest(record: Any) -> str:
    return hashlib.sha256(json.dumps(record).encode()).hexdigest()


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._record_path = folder / "study.json"
        self._blocks: dict[str, list[Block]] = {}
        self._keys: list[str] | None = None  # those that existed when they were first asked for

    def holds_blocks(self, key: str = "*") -> bool:
        """Whether there are files named as our blocks are, sound or not, in one cell or in any."""
        files = self.folder.glob(f"blocks/{key}/*.parquet")
        return any(_KEY.fullmatch(path.parent.name) and _NAME.fullmatch(path.name) for path in files)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Held by whoever writes. The system lets go of it when its process dies, however that happens."""
        lock = filelock.FileLock(self.folder / ".lock", timeout=0)
        try:
            (self.folder / "blocks").mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise RunError(f"another run is using {self.folder}; wait for it, or choose another --out") from None
        except OSError as error:
            raise paths.explained(error, f"cannot write to {self.folder}") from None
        try:
            yield
        finally:
            lock.release()

    def write_record(self, record: StudyRecord) -> None:
        plain = json.loads(record.model_dump_json(fallback=repr))
        write(self._record_path, json.dumps({"format": FORMAT, "sha256": _digest(plain), "study": plain}).encode())

    def read_record(self) -> StudyRecord:
        try:
            data = self._record_path.read_bytes()
        except OSError as error:
            raise InputError(f"{self.folder} is not a results folder: {self._why_no_record(error)}") from None
        found = FORMAT
        with suppress(ValueError, LookupError, TypeError, OverflowError, RecursionError):
            document = json.loads(data)
            found = int(document["format"])
            if found <= FORMAT and document["sha256"] == _digest(document["study"]):
                return StudyRecord.model_validate(document["study"])
        if found > FORMAT:
            raise LaterFormat(f"{self.folder} has format {found}, from a later excessrisk; upgrade to open it")
        raise InputError(f"{self._record_path} is damaged; run the study again, and its blocks will be reused")

    def _why_no_record(self, error: OSError) -> str:
        if not isinstance(error, FileNotFoundError):
            return f"its study.json cannot be read ({error.strerror})"
        inner = min(self.folder.glob("*/study.json"), default=None)
        return "it has no study.json" if inner is None else f"it has no study.json; did you mean {inner.parent}?"

    def _path(self, key: str, name: str = "") -> Path:
        return self.folder.joinpath("blocks", key, name)

    def blocks(self, key: str) -> list[Block]:
        """The sound blocks of a cell, in order."""
        if key not in self._blocks:
            found = []
            for block in self._listed(key):
                if self._bytes(key, block) is not None:
                    found.append(block)
                else:
                    log.warning("%s is damaged, and counts as missing.", self._path(key, block.name))
            self._blocks[key] = found
        self._blocks[key].sort()
        return self._blocks[key]

    def find_keys(self, prefix: str) -> list[str]:
        """Return the keys that begin with `prefix` and have a sound block."""
        if self._keys is None:
            self._keys = sorted(path.name for path in self._path("").glob("*") if _KEY.fullmatch(path.name))
        candidates = self._keys[bisect.bisect_left(self._keys, prefix) :]
        return [key for key in takewhile(lambda key: key.startswith(prefix), candidates) if self.blocks(key)]

    def _listed(self, key: str) -> Iterator[Block]:
        for path in self._path(key).glob("*.parquet"):
            named = _NAME.fullmatch(path.name)
            if named:
                yield Block(int(named[1]), int(named[2]), path.name)

    def outcomes_near(self, key: str, replicate: int) -> dict[int, Outcome]:
        """By index, the replicates of the block that holds this one, if any does. No other block is read."""
        for block in self._listed(key):
            if block.start <= replicate < block.stop and self._bytes(key, block) is not None:
                table = self.table(key, block)
                aborted = read_notes(table)[1].get(ABORTED, {})
                pairs = zip(table["status"].to_pylist(), table[EXCESS].to_pylist(), strict=True)
                return {
                    index: Outcome(Status(status), value, RISK in table.column_names, aborted.get(str(index), ""))
                    for index, (status, value) in enumerate(pairs, block.start)
                }
        return {}

    def _bytes(self, key: str, block: Block) -> bytes | None:
        with suppress(OSError):
            data = self._path(key, block.name).read_bytes()
            if block.checksum == _checksum(key, block.start, block.stop, data):
                return data
        return None

    def save(self, key: str, block: Block, data: Any) -> None:
        known = self._blocks[key] if key in self._blocks else self.blocks(key)
        write(self._path(key, block.name), data)
        known.append(block)

    def missing(self, key: str, count: int) -> list[tuple[int, int]]:
        """The ranges of the first `count` replicates that no block holds."""
        gaps = []
        reached = 0
        for block in self.blocks(key):
            gap_end = min(block.start, count)
            if reached < gap_end:
                gaps.append((reached, gap_end))
            reached = max(reached, block.stop)
        if reached < count:
            gaps.append((reached, count))
        return gaps

    def discard(self, key: str, keep: list[Block]) -> int:
        """Delete a cell's files other than these blocks, and return the bytes freed."""
        freed = 0
        names = {block.name for block in keep}
        for path in self._path(key).glob("*"):
            if path.name not in names and (_NAME.fullmatch(path.name) or path.suffix == ".tmp"):
                freed += path.stat().st_size
                path.unlink()
        self._blocks[key] = list(keep)
        if not keep:
            with suppress(OSError):
                self._path(key).rmdir()
        return freed

    def prune(self) -> int:
        """Delete what the recorded study does not use, and return the bytes freed."""
        self.read_record()  # so that no lock is left in a folder that is not ours
        with self.locked():
            needed = self._replicates_needed()
            keys = [path.name for path in self._path("").iterdir() if _KEY.fullmatch(path.name)]
            freed = 0
            for key in keys:
                keep = [block for block in self.blocks(key) if block.start < needed.get(key, 0)]
                freed += self.discard(key, keep)
            return freed

    def _replicates_needed(self) -> dict[str, float]:
        """By key. A cell that has not stopped may still need all that there are."""
        needed: dict[str, float] = {}
        for _, _, cell in self.read_record().cells():
            count = cell.replicates if cell.stop else np.inf
            needed[cell.key] = max(needed.get(cell.key, 0), count)
        return needed

    def table(self, key: str, block: Block) -> pa.Table:
        data = self._bytes(key, block)
        if data is None:
            raise RunError(f"{self._path(key, block.name)} changed while it was in use; run the study again")
        return decode(data)

    def note(self, key: str, block: Block, name: str) -> Any:
        """One of the notes that were saved with a block, or None if it has none of that name."""
        note = self.table(key, block).schema.metadata.get(name.encode())
        return None if note is None else json.loads(note)
