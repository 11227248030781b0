"""The installed libraries that a user's program imports."""

import ast
import functools
import importlib.metadata
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from excessrisk_sim.user_code.program import Program

distributions = functools.cache(importlib.metadata.packages_distributions)

# Scanning the installed distributions takes a second, so the common libraries are listed.
_DISTRIBUTION_NAMES = {"sklearn": ["scikit-learn"], "numpy": ["numpy"], "scipy": ["scipy"], "numba": ["numba"]}


@functools.lru_cache(maxsize=16)
def libraries_of(program: Program) -> list[str]:
    own = {PurePosixPath(name).parts[0].removesuffix(".py") for name, _ in program.files}
    imported = {module.partition(".")[0] for _, code in program.files for module in _imports(code)}
    libraries = imported - own - sys.stdlib_module_names - {""}
    if "sklearn" not in libraries and any(_builds_on_sklearn(library) for library in libraries):
        libraries.add("sklearn")
    return sorted(libraries)


def get_library_versions(libraries: Iterable[str]) -> dict[str, str]:
    """Return the versions of the distributions that provide these import names. Nothing is imported."""
    versions = {}
    for library in sorted(libraries):
        for name in _get_distribution_names(library):
            with suppress(importlib.metadata.PackageNotFoundError):
                versions[name] = importlib.metadata.version(name)
    return versions


def _get_distribution_names(library: str) -> list[str]:
    return _DISTRIBUTION_NAMES.get(library) or distributions().get(library, [])


def _imports(code: bytes) -> Iterator[str]:
    for node in ast.walk(ast.parse(code)):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=str(module), level=0):
                yield module
            case ast.Call(func=function, args=[ast.Constant(value=str(module)), *_]):
                if ast.unparse(function).endswith(("import_module", "__import__")):
                    yield module


def _builds_on_sklearn(library: str) -> bool:
    for name in _get_distribution_names(library):
        for requirement in importlib.metadata.requires(name) or []:
            if requirement.replace("_", "-").startswith("scikit-learn") and "extra" not in requirement:
                return True
    return False
