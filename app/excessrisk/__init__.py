"""Monte Carlo studies of classifiers.

import excessrisk as er
results = er.run("study.yaml")
results.verdicts
"""

from typing import TYPE_CHECKING, Any

import excessrisk_analysis
from excessrisk_sim import __version__ as __version__

if TYPE_CHECKING:
    from excessrisk_analysis import *  # noqa: F403
else:
    __all__ = excessrisk_analysis.__all__


def __getattr__(name: str) -> Any:
    # On demand, as there, so that `--help` does not wait for the numerical libraries.
    if name not in excessrisk_analysis.__all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(excessrisk_analysis, name)


def __dir__() -> list[str]:
    return excessrisk_analysis.__all__
