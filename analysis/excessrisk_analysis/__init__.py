"""The analysis stage, from stored replicates to reports. It defines the functions that `excessrisk` gives."""

import importlib
from typing import TYPE_CHECKING, Any

from excessrisk_sim.errors import InputError, RunError

if TYPE_CHECKING:
    from excessrisk_analysis.api import (
        check,
        export,
        load,
        plan,
        plots,
        predict,
        prune,
        replay,
        rows,
        run,
        write_report,
    )
    from excessrisk_analysis.results import Results

__all__ = [
    "InputError",
    "Results",
    "RunError",
    "check",
    "export",
    "load",
    "plan",
    "plots",
    "predict",
    "prune",
    "replay",
    "rows",
    "run",
    "write_report",
]


def __getattr__(name: str) -> Any:
    # The numerical libraries take a second to load, which `--help` and a refusal should not wait for.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("excessrisk_analysis.api"), name)


def __dir__() -> list[str]:
    return __all__
