"""Which results folder is a study's, and how a run takes it without losing what it holds."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
from pydantic import BaseModel, ValidationError

from excessrisk_sim import paths
from excessrisk_sim.errors import InputError
from excessrisk_sim.run.record import IN_EVERY_KEY, StudyRecord
from excessrisk_sim.run.store import LaterFormat, Store, write
from excessrisk_sim.study.loading import Study, folder_name

OWNER = ".owner.json"
RENAME_LOCK = ".rename.lock"
OLD = "old"  # a folder that is moved aside becomes NAME.old-1, NAME.old-2 and so on
RESERVED_NAMES = {"index.html"}

log = logging.getLogger("excessrisk")


class FolderTaken(InputError):
    """The folder holds another study's results, or files that are not ours."""


class Owner(BaseModel):
    """The study that a folder belongs to: a file is known by its place, and a dict by its title.

    This is kept apart from the record, so that it is known before the first record and despite a damaged one.
    """

    name: str  # of the folder that the study asks for
    title: str
    # Where the file may be: relative to the folder, which holds when a project is moved or copied whole, and
    # absolute, which holds when the results alone are moved. A dict has none.
    places: list[Path]

    @classmethod
    def of(cls, study: Study, folder: Path) -> Owner:
        if study.path is None:
            return cls(name=study.name, title=study.title, places=[])
        file = paths.real(Path(study.path))
        relative = paths.get_relative_path(file, paths.real(folder))
        return cls(name=study.name, title=study.title, places=[relative, file])

    @classmethod
    def guessed(cls, record: StudyRecord) -> Owner:
        """From a record, which has the path as it was typed: perhaps beside `results/`, or perhaps here."""
        if record.source is None:
            return cls(name=folder_name(record.title), title=record.title, places=[])
        typed = Path(record.source)
        return cls(name=typed.stem, title=record.title, places=["../.." / typed, typed.absolute()])

    def files(self, folder: Path) -> list[Path]:
        """Those of the places at which there is a file today."""
        candidates = [paths.real(folder / place) for place in self.places]
        return [path for path in candidates if os.path.isfile(path)]  # noqa: PTH113  (never raises)

    def is_same(self, study: Study, folder: Path) -> bool:
        if study.path is None:
            return not self.places and self.title == study.title
        return any(paths.is_same_file(file, Path(study.path)) for file in self.files(folder))


def sound_record(folder: Path) -> StudyRecord | None:
    """The folder's record, unless it is missing or damaged."""
    try:
        return Store(folder).read_record()
    except LaterFormat:
        raise
    except InputError:
        return None


def owner_of(folder: Path) -> Owner | None:
    try:
        return Owner.model_validate_json((folder / OWNER).read_bytes())
    except OSError, ValidationError:
        record = sound_record(folder)
        return None if record is None else Owner.guessed(record)


def is_results_folder(folder: Path) -> bool:
    """Whether a run wrote here, even one that was killed at once or whose record is damaged."""
    return owner_of(folder) is not None or Store(folder).holds_blocks()


def locate(study: Study, out: Path) -> Path:
    """The study's folder. Of the dicts whose titles give one name, the first to run has it, and the rest add a hash."""
    plain = out / study.name
    if study.path is not None:
        return plain
    title_hash = hashlib.sha256(study.title.encode(errors="backslashreplace")).hexdigest()[:8]
    distinct = out / paths.with_ending(study.name, f"-{title_hash}")
    owner = owner_of(plain)
    has_other_title = owner is not None and not owner.places and owner.title != study.title
    return distinct if has_other_title or distinct.exists() else plain


def check_usable(study: Study, folder: Path) -> None:
    """Refuse a folder that holds the user's own files, another study's results or a later release's."""
    if study.name in RESERVED_NAMES:
        raise InputError(f"{study.path}: a results folder cannot be named '{study.name}'; rename the file")
    try:
        Owner.of(study, folder).model_dump_json()
    except ValueError:
        raise InputError(f"{study.path!r} is not valid Unicode text, so it cannot be recorded; rename it") from None
    sound_record(folder)  # refuses a later format
    if not (is_results_folder(folder) or _is_unused(folder)):
        raise FolderTaken(f"{folder} exists and is not a results folder; choose another --out")
    owner = owner_of(folder)
    if owner is None or owner.is_same(study, folder):
        return
    if owner.name.casefold() != study.name.casefold():
        return  # the user renamed the folder, to hand it to this study
    advice = "rename the file" if study.path else "give this study another title"
    advice += ", or choose another --out"
    if not owner.places:
        raise FolderTaken(f"{folder} holds the results of a dict study titled '{owner.title}'; {advice}")
    files = owner.files(folder)
    if files:
        raise FolderTaken(f"{folder} holds the results of another study, {files[0]}; {advice}")


def _is_unused(folder: Path) -> bool:
    """Whether there is nothing but hidden files and an empty `blocks/`."""
    try:
        visible = [path for path in folder.iterdir() if not path.name.startswith(".")]
        return all(path.name == "blocks" and not any(path.iterdir()) for path in visible)
    except FileNotFoundError:
        return True
    except NotADirectoryError:
        if not folder.parent.is_dir():
            raise
        return False


def reserve(study: Study, out: Path) -> Path:
    """The study's folder, marked as its own if it is new, so that runs that start together do not choose the same."""
    folder = locate(study, out)
    check_usable(study, folder)
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        return locate(study, out)
    _write_owner(study, folder)
    return folder


def _write_owner(study: Study, folder: Path) -> None:
    write(folder / OWNER, Owner.of(study, folder).model_dump_json().encode())


@contextmanager
def claimed(study: Study, folder: Path, record: StudyRecord) -> Iterator[None]:
    """Hold the folder for a run with this record, first moving aside results that the run could not continue."""
    with Store(folder).locked():
        check_usable(study, folder)  # again, now that no other run can change the answer
        if _reason_to_move(study, folder, record) is None:
            _write_owner(study, folder)
            yield
            return
    _move_aside(study, folder, record)
    with claimed(study, folder, record):
        yield


def _move_aside(study: Study, folder: Path, record: StudyRecord) -> None:
    """Rename the folder. Windows cannot do that while its lock file is open, so a lock beside it guards the rename."""
    with filelock.FileLock(folder.parent / RENAME_LOCK):
        with Store(folder).locked():
            reason = _reason_to_move(study, folder, record)
        if reason is None:  # another run has moved it
            return
        # One rename, so that a kill leaves the old folder whole under one name or the other.
        aside = folder.rename(paths.first_unused(folder.parent, folder.name, OLD))
        log.warning("%s held %s. It is now %s, where `report` and `export` still open it.", folder, reason, aside)


def _reason_to_move(study: Study, folder: Path, record: StudyRecord) -> str | None:
    old = sound_record(folder)
    if old is not None and (changed := old.changed_versions(record.versions, IN_EVERY_KEY)):
        return f"results of other versions ({changed})"
    owner = owner_of(folder)
    if old is not None and owner is not None and owner.is_same(study, folder):
        return None
    # The record is damaged, or its study file is gone. Shared replicates show that this is the same study.
    store = Store(folder)
    if not store.holds_blocks() or any(store.holds_blocks(cell.key) for _, _, cell in record.cells()):
        return None
    return "replicates that are not this study's"
