"""The method `python`: a function in a file of the user's."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import PrivateAttr

from excessrisk_sim.estimators.base import Surroundings
from excessrisk_sim.estimators.external.base import Fitter
from excessrisk_sim.estimators.external.fit import Fit
from excessrisk_sim.estimators.external.returned import CallsFunction, FunctionEstimatorOptions
from excessrisk_sim.numerics.compiled import Floats, Ints
from excessrisk_sim.options.fields import shaped
from excessrisk_sim.paths import get_display_name
from excessrisk_sim.user_code.imported import get_library_versions, libraries_of
from excessrisk_sim.user_code.program import TARGET, Program, read_program
from excessrisk_sim.user_code.session import Session, imported, session_of, texts_among

Target = Annotated[str, *shaped(TARGET, "my_rule.py:fit, a function in a file")]


class PythonOptions(FunctionEstimatorOptions):
    method: Literal["python"]
    target: Target
    _program: Program = PrivateAttr()

    def load(self, surroundings: Surroundings) -> None:
        if self.target not in surroundings.shared:
            surroundings.shared[self.target] = read_program(self.target, surroundings.folder)
        self._program = surroundings.shared[self.target]

    @property
    def program(self) -> Program:
        """Only a loaded study has it; a results folder's record does not."""
        return self._program

    def choices(self) -> list[str]:
        return [f"target {get_display_name(self.target)}", *super().choices()]


class Python(CallsFunction[PythonOptions]):
    options_type = PythonOptions
    inputs_to_report: Sequence[str] = ()  # besides those that the fits use

    @property
    def program(self) -> Program:
        return self.options.program

    def libraries(self) -> list[str]:
        return libraries_of(self.program)

    @property
    def runs_user_code(self) -> bool:
        return True

    def describe(self, failure: BaseException) -> str:
        """With the lines of the user's files that led to it, or else with what the function must look like."""
        lines = self.program.lines_to(failure)
        return f"{super().describe(failure)}; {'at ' + lines if lines else self.contract}"

    def code_identity(self) -> Any:
        return [*self.program.identity(), get_library_versions(self.libraries())]

    @property
    def _session(self) -> Session:
        return session_of(self.program, texts_among(self.options.params), self.program.folder)

    def setting(self) -> AbstractContextManager[Any]:
        bundle, _ = self._session
        return bundle.importable()

    @contextmanager
    def fitter(self, notes: dict[str, Any]) -> Iterator[Fitter]:
        _, recorder = self._session
        function = functools.cache(imported)

        def fit(x: Floats, y: Ints, rng: np.random.Generator) -> Fit:
            return self.fit_with(function(self.program.function), x, y, rng, self.seeded(rng))

        with recorder.recording():
            yield fit
        notes |= recorder.notes(self.inputs_to_report)
