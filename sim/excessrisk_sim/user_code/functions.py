"""A function of the user's that a population calls: one in a file, or one that a dict study holds."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from excessrisk_sim.errors import RunError
from excessrisk_sim.paths import remove_directories
from excessrisk_sim.user_code.given import Given
from excessrisk_sim.user_code.imported import get_library_versions, libraries_of
from excessrisk_sim.user_code.inputs import OF_POPULATION, REPORTED, USED, WRITTEN, Recorder, current_digest
from excessrisk_sim.user_code.isolation import isolated
from excessrisk_sim.user_code.program import Program
from excessrisk_sim.user_code.session import Session, imported, session_of
from excessrisk_sim.user_code.snapshot import Snapshot, seed_global_generators

MAX_DRAW_ATTEMPTS = 8

_thread = threading.local()  # its `session` is the one that is open


class Fault(RunError):
    """The function failed, or returned something that it must not. The message names it."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(message)
        self.key = key  # the option that gave the function


def retry_on_fault[Result](draw: Callable[[], Result]) -> Result:
    """Repeat a draw that is not a replicate, such as a reference sample, so that a rare `Fault` cannot stop a run."""
    for _ in range(MAX_DRAW_ATTEMPTS - 1):
        with suppress(Fault):
            return draw()
    return draw()


@dataclass(frozen=True)
class UserFunction:
    key: str  # the option that gave it
    label: str
    contract: str  # what it must look like
    program: Program  # one without files, if the function is given
    given: Given | None
    params: Snapshot
    texts: frozenset[str]  # among the params
    folder: str  # the study's

    def identity(self) -> list[Any]:
        code = [self.given.snapshot.digest] if self.given else self.program.identity()
        return [*code, self.params.digest, get_library_versions(self.libraries())]

    def libraries(self) -> list[str]:
        of_code = self.given.snapshot.libraries if self.given else libraries_of(self.program)
        return [*of_code, *self.params.libraries]

    @property
    def _session(self) -> Session:
        """Two functions of one file share it, and so the file's variables."""
        return session_of(self.program._replace(function=""), self.texts, self.folder)

    @property
    def recorder(self) -> Recorder:
        return self._session.recorder

    @contextmanager
    def ready(self) -> Iterator[None]:
        """What a call needs around it. That takes a millisecond to set up, so many calls may share one block."""
        session = self._session
        outer = getattr(_thread, "session", None)
        with ExitStack() as stack:
            if outer is not session:
                stack.enter_context(isolated())
                if not self.given:
                    stack.enter_context(session.bundle.importable())
                stack.callback(setattr, _thread, "session", outer)
                _thread.session = session
            yield

    def call(self, seed: int, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        """Call the function with a copy of the params, which `keywords` override, and the global generators seeded."""
        with self.ready(), self.recorder.recording():
            try:
                function = self.given.copy(seed) if self.given else imported(self.program.function)
                seed_global_generators(seed)
                return function(*arguments, **{**self.params.copy(seed), **keywords})
            except (Exception, SystemExit) as failure:
                lines = self.program.lines_to(failure)
                cause = f"{type(failure).__name__}: {remove_directories(' '.join(str(failure).split()))}"
                raise self.fault(f"raised {cause}; {'at ' + lines if lines else self.contract}") from None

    def fault(self, what: str) -> Fault:
        """`what` follows the name of the function in a sentence."""
        return Fault(f"{self.label} {what}", self.key)


def notes_on_inputs(functions: Sequence[UserFunction], to_report: Sequence[str]) -> dict[str, Any]:
    """What a population's functions have used in this process, to be stored with a block."""
    if not functions:
        return {}
    used: dict[str, str] = {}
    written: list[str] = []
    for function in functions:
        notes = function.recorder.notes(())
        used |= notes[USED]
        written += notes[WRITTEN]
    reported = {name: used.get(name) or current_digest(name, functions[0].folder) for name in to_report}
    return {OF_POPULATION + USED: used, OF_POPULATION + WRITTEN: written, OF_POPULATION + REPORTED: reported}
