"""Writes and removes derived files without losing one that the user wrote or edited.

`.digests.json` has, for each file, the digests of what we wrote there. A digest is listed before its file is written,
so a kill never makes a file of ours look edited. A file with any other content is renamed, never overwritten.
"""

import hashlib
import json
import logging
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from excessrisk_sim import paths
from excessrisk_sim.run.store import write

DIGESTS = ".digests.json"
KEPT = "kept"  # results.tex becomes results.kept-1.tex
_NAME = re.compile(r"((figures|tables)/)?\w[\w.]*\w")  # a damaged list must not lead outside the folder
_DIGEST_LISTS = TypeAdapter(dict[str, list[str]])

log = logging.getLogger("excessrisk")


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def keep(path: Path) -> None:
    kept = path.rename(paths.first_unused(path.parent, path.stem, KEPT, path.suffix))
    log.warning("%s may hold your own work, so it is kept as %s.", path, kept.name)


class DerivedFiles:
    """The derived files of one results folder, by their names within it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self._digests = _DIGEST_LISTS.validate_json((folder / DIGESTS).read_bytes())
        except OSError, ValidationError:
            self._digests = {}

    def names(self) -> list[str]:
        return list(self._digests)

    def write(self, files: Mapping[str, bytes]) -> None:
        for name, data in files.items():
            self._digests.setdefault(name, []).append(digest(data))
        self._save()
        for name, data in files.items():
            path = self.folder / name
            if os.path.lexists(path.parent) and not path.parent.is_dir():
                keep(path.parent)
            if os.path.lexists(path) and not self.is_unedited(name):
                keep(path)
            write(path, data)
            self._digests[name] = [digest(data)]
        self._save()

    def remove(self, names: Iterable[str]) -> None:
        listed = len(self._digests)
        for name in filter(_NAME.fullmatch, names):
            path = self.folder / name
            if self.is_unedited(name):
                path.unlink()
            elif os.path.lexists(path):
                keep(path)
            self._digests.pop(name, None)
        if len(self._digests) < listed:
            self._save()

    def is_unedited(self, name: str) -> bool:
        path = self.folder / name
        return path.is_file() and digest(path.read_bytes()) in self._digests.get(name, [])

    def _save(self) -> None:
        write(self.folder / DIGESTS, json.dumps(self._digests).encode())
