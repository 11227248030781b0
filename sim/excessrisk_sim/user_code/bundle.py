"""Runs a user's program from the text that was fingerprinted, on any worker, and leaves no trace in the process.

The user's other modules are imported afresh too, since the process may hold them as they were before an edit.
"""

import importlib
import importlib.abc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from excessrisk_sim.user_code.origins import is_users_file, is_users_module, location
from excessrisk_sim.user_code.program import Program

ENTRY = "_excessrisk_user_rule"


class _SourceLoader(SourceFileLoader):
    """Ignores cached bytecode, which misses an edit that keeps a file's size within one second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class _SourceFinder(importlib.abc.MetaPathFinder):
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        if spec is None or not isinstance(spec.loader, SourceFileLoader) or not is_users_file(spec.loader.path):
            return None
        spec.loader = _SourceLoader(name, spec.loader.path)
        return spec


class Bundle(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, program: Program) -> None:
        self.program = program
        self.files = dict(program.files)
        neighbours = [Path(file).parts[0].removesuffix(".py") for file in self.files if file != program.entry]
        self.names = {ENTRY, *neighbours}
        self.modules: dict[str, ModuleType] = {}
        self.search_path = list(sys.path)
        importlib.invalidate_caches()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        is_package = any(file.startswith(stem + "/") for file in self.files)
        file = self.program.entry if name == ENTRY else stem + ("/__init__.py" if is_package else ".py")
        if name.partition(".")[0] not in self.names or not (is_package or file in self.files):
            return None
        origin = str(Path(self.program.folder, file))
        spec = ModuleSpec(name, self, origin=origin, loader_state=self.files.get(file, b""), is_package=is_package)
        spec.has_location = True
        return spec

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        exec(compile(module.__spec__.loader_state, str(module.__file__), "exec"), vars(module))

    @contextmanager
    def importable(self) -> Iterator[None]:
        """Within this block `ENTRY` imports the user's file, and the file imports its neighbours."""
        displaced = take_modules(self.names | _users_packages())
        usual_path = list(sys.path)
        finder = _SourceFinder()
        sys.modules.update(self.modules)
        sys.path[:] = self.search_path
        sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            sys.meta_path.remove(finder)
            self.search_path = list(sys.path)
            sys.path[:] = usual_path
            self.modules = take_modules(self.names | _users_packages())
            sys.modules.update(displaced)


def unload_user_modules() -> None:
    take_modules(_users_packages())
    importlib.invalidate_caches()


def _users_packages() -> set[str]:
    top_level = [name for name in list(sys.modules) if "." not in name and not name.startswith("__")]
    return {name for name in top_level if is_users_module(name)}


def take_modules(packages: set[str]) -> dict[str, ModuleType]:
    """Remove these packages from the process, except any with compiled parts, which cannot be imported twice."""
    modules = {name: module for name, module in sys.modules.copy().items() if name.partition(".")[0] in packages}
    compiled = {name.partition(".")[0] for name, module in modules.items() if _is_compiled(module)}
    return {name: sys.modules.pop(name) for name in modules if name.partition(".")[0] not in compiled}


def _is_compiled(module: ModuleType) -> bool:
    return (location(module) or "").endswith(tuple(EXTENSION_SUFFIXES))
