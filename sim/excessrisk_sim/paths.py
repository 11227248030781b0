"""Paths that the user gives, and the file system's errors as ours."""

import errno
import itertools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath

from excessrisk_sim.errors import InputError, RunError

PathLike = str | os.PathLike[str]

LONGEST_NAME = 255  # bytes, on the usual file systems
# With these the path itself is at fault, and trying again cannot help.
_BAD_PATH = {errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.ELOOP}
_QUOTED_TEXT = re.compile(r"(['\"])(.*?)\1")
_ABSOLUTE_DIRECTORY = re.compile(r"(?<![^\s(=])(?:[A-Za-z]:)?[/\\](?:[^\s/\\]+[/\\]+)+")


def as_path(given: PathLike) -> Path:
    try:
        path = Path(given)
        encoded = os.fsencode(path)
    except TypeError, UnicodeError:
        raise InputError(f"{given!r} is not a path") from None
    if b"\0" in encoded:
        raise InputError(f"{str(path)!r} is not a path: it holds a NUL character")
    return path


def real(path: Path) -> Path:
    """The absolute path without links. Unlike `Path.resolve`, this does not raise where links form a loop."""
    return Path(os.path.realpath(path))


def get_relative_path(path: Path, start: Path) -> Path:
    """Return `path` relative to `start`, or unchanged if they are on different Windows drives."""
    try:
        return Path(os.path.relpath(path, start))
    except ValueError:
        return path


def get_display_name(text: str) -> str:
    """Return the base name if `text` is an absolute path, so that a shared page reveals no directory."""
    path = PureWindowsPath(text)  # which accepts both separators
    return (path.name or text) if path.root else text


def remove_directories(message: str) -> str:
    """Replace each absolute path in an error message with its base name."""
    message = _QUOTED_TEXT.sub(lambda match: f"{match[1]}{get_display_name(match[2])}{match[1]}", message)
    return _ABSOLUTE_DIRECTORY.sub("", message)


def is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return False


def with_ending(stem: str, ending: str = "") -> str:
    """A file name, with its stem shortened if the whole would be too long."""
    room = LONGEST_NAME - len(ending.encode())
    return stem.encode(errors="replace")[:room].decode(errors="ignore") + ending


def first_unused(folder: Path, stem: str, label: str, suffix: str = "") -> Path:
    """`stem.label-1.suffix` in the folder, or the first such name with a higher number that nothing has."""
    paths = (folder / with_ending(stem, f".{label}-{number}{suffix}") for number in itertools.count(1))
    return next(path for path in paths if not os.path.lexists(path))


def explained(error: OSError, what: str) -> InputError | RunError:
    """Our error for one of the system's. `what` says what could not be done."""
    # EEXIST comes from making a folder, and "File exists" would not tell the user that.
    cause = "a file stands where a folder is needed" if error.errno == errno.EEXIST else error.strerror or error
    if error.errno in _BAD_PATH:
        return InputError(f"{what}: {cause}")
    return RunError(f"{what}: {cause}. What was stored is intact.")


@contextmanager
def file_errors() -> Iterator[None]:
    """Turns a file system error that has no better explanation into one message. It also serves as a decorator."""
    try:
        yield
    except OSError as error:
        raise explained(error, f"cannot use {error.filename or 'a file'}") from None
