"""Records what a user's program depends on besides its own text: files, libraries and environment variables.

An input has a name such as "file data/table.csv", "library sklearn" or "variable CUTOFF", and a digest.
"""

import ast
import functools
import hashlib
import importlib.util
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

from excessrisk_sim import paths
from excessrisk_sim.user_code import content
from excessrisk_sim.user_code.bundle import take_modules
from excessrisk_sim.user_code.origins import is_installed, is_users_file, location
from excessrisk_sim.user_code.program import Program, imported_names

# The names of the notes that are stored with a block.
USED = "inputs"
WRITTEN = "written"
REPORTED = "reported"
OF_POPULATION = "population_"  # goes before those names, where the program is a population's

ABSENT = "absent"
MOST_WRITTEN = 100  # names in a note; some programs write a file for every fit

_WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/")
_OPENED_OUTSIDE_PYTHON = (".parquet", ".feather", ".arrow", ".h5", ".hdf5", ".nc")  # so no event tells of it
_IN_EVERY_KEY = {"numpy", "scipy", "numba", "excessrisk", "excessrisk_analysis", "excessrisk_sim"}

_loaded_libraries: dict[str, str] = {}  # with the digests that they had when this process first used them
_thread = threading.local()  # its `recorder` hears of the files that it opens


def current_digest(name: str, folder: str) -> str:
    """Of an input as it is now. Files are named relative to a folder, which may have moved."""
    kind, _, what = name.partition(" ")
    if kind == "file":
        return digest_file(Path(os.path.normpath(Path(folder, what))))
    if kind == "library":
        return _library_digest(what)
    return hashlib.sha256(os.fsencode(os.environ[what])).hexdigest() if what in os.environ else ABSENT


def digest_file(path: Path) -> str:
    with suppress(OSError, ValueError):
        if path.is_file():  # reading a pipe would empty it
            if path.suffix == ".py" and is_users_file(str(path)):
                with suppress(SyntaxError):
                    return content.digest_source(path.read_bytes())
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ABSENT


def _library_digest(name: str) -> str:
    spec = importlib.util.find_spec(name)
    if spec is None:
        return ABSENT
    folders = spec.submodule_search_locations or []
    files = [file for folder in folders for file in sorted(Path(folder).rglob("*"))] or [Path(str(spec.origin))]
    digest = hashlib.sha256()
    for file in files:
        if file.is_file() and "__pycache__" not in file.parts:
            is_compiled = file.name.endswith(tuple(EXTENSION_SUFFIXES))  # these can be gigabytes
            digest.update(f"{file.name} {file.stat().st_size if is_compiled else digest_file(file)}".encode())
    return digest.hexdigest()


def unload_changed_libraries() -> None:
    """So that they are imported again. One that cannot be unloaded keeps the digest of the code that still runs."""
    for name, digest in list(_loaded_libraries.items()):
        if name not in sys.modules or (_library_digest(name) != digest and take_modules({name})):
            del _loaded_libraries[name]


class Recorder:
    """All that a program has used in this process so far, since it may keep what it read for later fits."""

    def __init__(self, program: Program, texts: Iterable[str], folder: str) -> None:
        self.folder = folder  # relative to which files are named
        self.program_folder = program.folder
        self.sources = {os.path.normpath(Path(program.folder, name)) for name, _ in program.files}
        self.used: dict[str, str] = {}
        self.written: dict[str, None] = {}
        self.imported: set[str] = set()
        self.texts = set(texts)
        self._note_unheard_files(self.texts)
        for _, source in program.files:
            self._scan(source)

    @contextmanager
    def recording(self) -> Iterator[None]:
        _listen()
        _thread.recorder = self
        try:
            yield
        finally:
            _thread.recorder = None

    def notes(self, to_report: Iterable[str]) -> dict[str, Any]:
        for name in self.imported - _IN_EVERY_KEY:
            if is_installed(location(sys.modules.get(name)) or ""):
                if name not in _loaded_libraries:
                    _loaded_libraries[name] = _library_digest(name)
                self.used[f"library {name}"] = _loaded_libraries[name]
        return {
            USED: {name: digest for name, digest in sorted(self.used.items()) if name not in self.written},
            WRITTEN: list(self.written)[:MOST_WRITTEN],
            REPORTED: {name: self.used.get(name) or current_digest(name, self.folder) for name in to_report},
        }

    def note_file(self, given: Any, is_written: bool) -> None:
        path = os.path.abspath(os.fsdecode(given))  # noqa: PTH100  (a link may be pointed elsewhere, so keep it)
        if "__pycache__" in path:
            if is_written or not path.endswith(".pyc"):
                return
            path = importlib.util.source_from_cache(path)
        if path in self.sources or path.startswith(_SYSTEM_FOLDERS) or not is_users_file(path):
            return
        name = f"file {paths.get_relative_path(Path(path), Path(self.folder))}"
        if is_written:
            self.written[name] = None
        elif name not in self.used and name not in self.written:
            self.used[name] = digest_file(Path(path))
            if path.endswith(".py"):
                self._scan(Path(path).read_bytes())

    def _scan(self, source: bytes) -> None:
        """No event tells of a library that is already loaded or of a variable, so look for their names."""
        tree = ast.parse(source)
        constants = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
        texts = {constant for constant in constants if isinstance(constant, str)}
        self.imported |= imported_names(tree)
        if b"import_module" in source:
            self.imported |= {text.partition(".")[0] for text in texts | self.texts}
        self._note_unheard_files(texts)
        if b"environ" in source or b"getenv" in source:
            for name in filter(str.isidentifier, texts | self.texts):
                self.used[f"variable {name}"] = current_digest(f"variable {name}", self.folder)

    def _note_unheard_files(self, texts: set[str]) -> None:
        for text in texts:
            if text.endswith(_OPENED_OUTSIDE_PYTHON):
                for path in filter(os.path.isfile, [Path(text), Path(self.program_folder, text)]):
                    self.note_file(path, is_written=False)


@functools.cache
def _listen() -> None:
    """Once, since an audit hook cannot be removed."""
    sys.addaudithook(_hear)


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "os.rename"):
        return
    recorder = getattr(_thread, "recorder", None)
    if recorder is None or isinstance(arguments[0], int):
        return
    _thread.recorder = None  # taking a digest opens the file again
    try:
        # What is wrong with a file is for the program to find, and not to be raised from its call of `open`.
        with suppress(OSError, ValueError, SyntaxError):
            if event == "open":
                recorder.note_file(arguments[0], is_written=bool(arguments[2] & _WRITING))
            else:
                recorder.note_file(arguments[1], is_written=True)
    finally:
        _thread.recorder = recorder
