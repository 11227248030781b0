"""Keeps the machine code of kernels between runs.

Numba trusts its cache files, so a damaged one can crash the process, and it gives up when it cannot write one. It is
therefore only shown a private, temporary folder. What lasts is an archive of that folder with a checksum, one for each
kernel and signature. An archive is replaced in one step, so processes that share the cache need no lock.
"""

import hashlib
import io
import os
import sys
import tempfile
import threading
import uuid
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
import platformdirs
from numba.extending import typeof_impl

from excessrisk_sim.numerics.code_digest import code_digest

CHECKSUM_BYTES = hashlib.sha256().digest_size

_LOADING = threading.Lock()  # numba's cache folder is a global setting


def folder() -> Path:
    """Each processor and each version of the libraries has its own, so that unlike machines can share a cache."""
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("excessrisk")
    processor = numba.config.CPU_NAME or llvm.get_host_cpu_name()
    features = numba.config.CPU_FEATURES or llvm.get_host_cpu_features().flatten()
    versions = (sys.implementation.cache_tag, numba.__version__, np.__version__)
    return Path(root, _short_hash((processor, features, versions)))


def is_writable() -> bool:
    """Whether kernels can be kept."""
    try:
        folder().mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder()).close()
    except OSError:
        return False
    return True


class CachedKernel:
    """A kernel that is compiled, or loaded from the cache, when Python first calls it with arguments of some types.

    `jit(cache=...)` returns a new numba function. Numba watches only the kernel's own file, though callees and
    constants from other files are compiled in too. So the key holds the code of `modules` and of all that they import.
    """

    def __init__(self, jit: Callable[..., Any], name: str, modules: list[str]) -> None:
        self._jit = jit
        self._name = name
        self._modules = modules
        self._loaded: dict[object, Any] = {}
        self.uncached = jit(cache=False)

    def __call__(self, *arguments: Any) -> Any:
        types = _quick_type(arguments)
        if types not in self._loaded:
            with _LOADING:
                if types not in self._loaded:
                    self._loaded[types] = self._load(tuple(numba.typeof(each) for each in arguments))
        return self._loaded[types](*arguments)

    def _load(self, signature: tuple[Any, ...]) -> Any:
        key = _short_hash((code_digest(self._modules), signature))
        archive = folder() / f"{self._name}-{key}.kernel"
        function = self.uncached
        # If a disk is full or read-only, the kernel is compiled all the same, and is not kept.
        with suppress(OSError), tempfile.TemporaryDirectory(prefix="excessrisk-") as scratch:
            _unpack(archive, scratch)
            function = self._cached_in(scratch)
            function.compile(signature)
            if function.stats.cache_misses:
                _pack(scratch, archive)
        return function

    def _cached_in(self, scratch: str) -> Any:
        usual = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = scratch
        try:
            function = self._jit(cache=True)
        except RuntimeError as error:  # numba found no folder that it can write to
            raise OSError(error) from error
        finally:
            numba.config.CACHE_DIR = usual
        if not Path(function.stats.cache_path).is_relative_to(scratch):
            raise OSError(f"numba cannot write to {scratch}")
        return function


@typeof_impl.register(CachedKernel)  # type: ignore[untyped-decorator]
def _as_callee(kernel: CachedKernel, context: Any) -> Any:
    """A kernel that another calls becomes part of its caller's machine code, and is cached with that."""
    return numba.typeof(kernel.uncached)


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _quick_type(value: Any) -> object:
    """Tells apart the values that `numba.typeof` does, which is too slow to use at every call."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable
    if isinstance(value, tuple):
        return type(value), *map(_quick_type, value)
    return type(value)


def _unpack(archive: Path, scratch: str) -> None:
    """An archive that is absent, unreadable or damaged leaves the folder empty."""
    try:
        data = archive.read_bytes()
    except OSError:
        return
    content = data[CHECKSUM_BYTES:]
    if hashlib.sha256(content).digest() == data[:CHECKSUM_BYTES]:
        zipfile.ZipFile(io.BytesIO(content)).extractall(scratch)


def _pack(scratch: str, archive: Path) -> None:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as files:
        for path in Path(scratch).rglob("*"):
            files.write(path, path.relative_to(scratch))
    content = buffer.getvalue()
    archive.parent.mkdir(parents=True, exist_ok=True)
    unfinished = archive.with_suffix(f".{uuid.uuid4().hex}")
    try:
        unfinished.write_bytes(hashlib.sha256(content).digest() + content)
        unfinished.replace(archive)
    finally:
        unfinished.unlink(missing_ok=True)
