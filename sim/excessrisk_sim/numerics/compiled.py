"""How inner loops are compiled.

Python calls a `kernel`, and a kernel calls `inlined` and `spliced` functions. All of these become part of the kernel's
own machine code. A call that was left as a call would bind to whichever copy of the function had been loaded first,
and the copies round differently, so the last digits would depend on what had been cached and on the order of use.

With NUMBA_DISABLE_JIT=1 everything runs as Python. Where NaN or infinity can arise, write `np.log`, `np.exp` and
`np.sqrt`, since their namesakes in `math` would then raise.
"""

import hashlib
import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

from excessrisk_sim.numerics import kernel_cache
from excessrisk_sim.numerics.code_digest import PACKAGE, ROOT

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.int64]

log = logging.getLogger("excessrisk")


def source_digest(package: Path = ROOT) -> str:
    """A hash of every byte of a package's source files."""
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()


def _jit(function: Callable[..., Any], *, cache: bool = False, from_python: bool = False, reorder: bool = True) -> Any:
    return numba.njit(
        function,
        cache=cache,
        nogil=True,
        error_model="numpy",
        fastmath={"reassoc", "contract", "nsz"} if reorder else False,
        no_cfunc_wrapper=True,
        no_cpython_wrapper=not from_python,
        forceinline=True,
        _nrt=False,  # reference counts on array views cost more than the arithmetic at small p
    )


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop that releases the GIL and allocates nothing: callers pass in outputs and scratch, by position.

    Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
    """
    if numba.config.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # machine code does not warn either
    jit = partial(_jit, function, from_python=True)
    name = f"{function.__module__}.{function.__name__}"
    own_modules = [module for module in (__name__, function.__module__) if module.startswith(f"{PACKAGE}.")]
    return cast(Function, kernel_cache.CachedKernel(jit, name, own_modules))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that only kernels may call. It is compiled once, and copied into each caller."""
    return cast(Function, _jit(function))


def as_written[Function: Callable[..., Any]](function: Function) -> Function:
    """An inlined function whose arithmetic is neither reordered nor fused, so that it rounds as Python would."""
    return cast(Function, _jit(function, reorder=False))


def across_replicates[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that vectorises over replicates. It stays as written, so that their place changes no digit."""
    return as_written(function)


def spliced[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that is compiled only as part of its caller, which is quicker where it has one caller."""
    return cast(Function, numba.njit(function, inline="always"))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Tells the user, once, why the first result is slow to come."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__
        if self.announced or not module.startswith("excessrisk"):
            return
        self.announced = True
        kept = "each only once" if kernel_cache.is_writable() else "on every run, since no cache folder is writable"
        log.info("Compiling the numerical kernels (%s); this can take half a minute.", kept)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
