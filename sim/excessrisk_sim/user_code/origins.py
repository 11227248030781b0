"""Tells the user's own code from Python's, the installed libraries' and ours."""

import functools
import sys
import sysconfig
from pathlib import Path
from typing import Any

# Resolved, because a standard library may be reached through a symbolic link, as with Homebrew.
_NOT_THE_USERS = [
    Path(directory).resolve()
    for directory in (sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"), Path(__file__).parents[1])
]
OUR_PACKAGES = ("excessrisk", "excessrisk_analysis", "excessrisk_sim")


def is_installed(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)


@functools.lru_cache(maxsize=2**14)
def is_users_file(path: str) -> bool:
    if is_installed(path):
        return False
    # Some installations link the directory, and others link each file.
    resolved_paths = [Path(path).resolve(), Path(path).parent.resolve()]
    return not any(resolved.is_relative_to(directory) for resolved in resolved_paths for directory in _NOT_THE_USERS)


def location(module: Any) -> str | None:
    """The folder of a package or the file of a module, where there is one."""
    spec = getattr(module, "__spec__", None)
    if spec is None:
        return None
    if spec.submodule_search_locations:
        return str(next(iter(spec.submodule_search_locations)))
    return str(spec.origin) if spec.has_location else None


def is_users_module(name: str | None) -> bool:
    """Code that comes from no module that can be imported, as in a script or a notebook, is the user's too."""
    if name is None or name == "__main__" or name not in sys.modules:
        return True
    package = name.partition(".")[0]
    path = location(sys.modules.get(package))
    return package not in OUR_PACKAGES and path is not None and is_users_file(path)
