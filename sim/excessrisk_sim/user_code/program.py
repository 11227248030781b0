"""The files that a target such as `file.py:name` stands for, found and checked without running any of them."""

import ast
import functools
import traceback
import uuid
from pathlib import Path
from typing import NamedTuple

from excessrisk_sim.options.fields import nearest
from excessrisk_sim.options.tree import Refusal
from excessrisk_sim.user_code import content

FRAMES_SHOWN = 5
TARGET = r"[^\x00]+\.py:\w+"

_digest_source = functools.lru_cache(maxsize=256)(content.digest_source)


class Program(NamedTuple):
    """A user's file and the files beside it that it imports, by value, so that it can travel."""

    folder: str
    entry: str
    function: str
    files: tuple[tuple[str, bytes], ...]
    reading: str  # new whenever a study is loaded, so that no process reuses what an earlier run imported

    def identity(self) -> list[str]:
        """Return the function name and a digest of the code, independent of the directory and the entry's name."""
        digests = {name: _digest_source(source) for name, source in self.files}
        entry_digest = digests.pop(self.entry)
        return [self.function, content.digest([entry_digest, digests])]

    def lines_to(self, failure: BaseException) -> str:
        """The lines of these files that led to it; empty if none did."""
        own = {str(Path(self.folder, name)): name for name, _ in self.files}
        frames = [frame for frame in traceback.extract_tb(failure.__traceback__) if frame.filename in own]
        return " → ".join(f"{own[frame.filename]}:{frame.lineno} in {frame.name}" for frame in frames[-FRAMES_SHOWN:])


def read_program(target: str, base: Path, key: str = "target") -> Program:
    """`key` is the option that names it."""
    name, _, function = target.rpartition(":")
    entry = (base / name).absolute()
    files: dict[Path, bytes] = {}
    waiting = [entry]
    while waiting:
        path = waiting.pop()
        if path in files:
            continue
        try:
            files[path] = path.read_bytes()
            tree = ast.parse(files[path], path.name)
        except OSError as error:
            raise Refusal(f"cannot read {path}: {error.strerror}", key) from None
        except (SyntaxError, ValueError) as error:
            raise Refusal(f"{path.name} is not valid Python: {error}", key) from None
        if path == entry and not {function, "*"} & _bound_names(tree):
            functions = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
            raise Refusal(f"{name} defines no '{function}'; {nearest(function, functions or ['none'])}", key)
        for module in imported_names(tree):
            waiting += entry.parent.glob(f"{module}.py")
            waiting += entry.parent.glob(f"{module}/**/*.py")
    sources = sorted((path.relative_to(entry.parent).as_posix(), code) for path, code in files.items())
    return Program(str(entry.parent), entry.name, function, tuple(sources), uuid.uuid4().hex)


def _bound_names(tree: ast.AST) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def imported_names(tree: ast.AST) -> set[str]:
    modules: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            modules.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.add(node.module)
    return {module.partition(".")[0] for module in modules}
