"""Gives every fit its own copy of `params`, so that no fit can affect another, or the user's objects."""

import annotationlib
import functools
import hashlib
import importlib
import io
import operator
import pickle
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FunctionType, LazyImportType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from excessrisk_sim.user_code import content
from excessrisk_sim.user_code.origins import OUR_PACKAGES, is_users_module

WORD = 2**32  # NumPy's global generator takes its seed in such parts

_GENERATORS = (np.random.RandomState, np.random.Generator, np.random.BitGenerator, random.Random)
_CACHED_FUNCTION = type(functools.cache(abs))


def seed_global_generators(seed: int) -> None:
    np.random.seed(seed if seed < WORD else divmod(seed, WORD))
    random.seed(seed)


@contextmanager
def global_generators_restored() -> Iterator[None]:
    numpy_state = np.random.get_state()
    python_state = random.getstate()
    try:
        yield
    finally:
        np.random.set_state(numpy_state)
        random.setstate(python_state)


class _Generator(NamedTuple):
    """Stands for a random generator. A mere copy of one would give every replicate the same noise."""

    kind: Any
    state: str
    number: int  # among the generators of the snapshot

    def seeded(self, seed: int) -> Any:
        entropy = int.from_bytes(hashlib.sha256(f"{self.state} {self.number} {seed}".encode()).digest())
        if issubclass(self.kind, np.random.RandomState | np.random.Generator):
            return self.kind(np.random.PCG64(entropy))
        return self.kind(entropy)


class _DeferredNamePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles lazy imports, and annotations that name something that is imported only for type checking."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, LazyImportType):
            return operator.itemgetter(0), ([value.resolve()],)
        if isinstance(value, annotationlib.ForwardRef):  # it holds the namespace of its class, which has no pickle
            return str, (value.__forward_arg__,)
        if isinstance(value, FunctionType) and _has_unresolved_annotations(value) and is_users_module(value.__module__):
            value = _copy_without_annotations(value)
        return super().reducer_override(value)


def _has_unresolved_annotations(function: FunctionType) -> bool:
    try:
        annotationlib.get_annotations(function)
    except NameError, ImportError:
        return True
    return False


def _copy_without_annotations(function: FunctionType) -> FunctionType:
    copy = FunctionType(
        function.__code__,
        function.__globals__,
        function.__name__,
        function.__defaults__,
        function.__closure__,
        function.__kwdefaults__,
    )
    copy.__qualname__ = function.__qualname__
    vars(copy).update(vars(function))
    return copy


class _Pickler(_DeferredNamePickler):
    """Copies the user's functions with the variables that they use, and sets aside what is not to be copied.

    That is generators, and the user's classes, modules and cached functions.
    """

    def __init__(self, file: io.BytesIO, cleanup: ExitStack) -> None:
        super().__init__(file)
        self.cleanup = cleanup
        self.aside: list[Any] = []
        self.places: dict[int, int] = {}
        self.met_user_code = False
        self.modules: set[str] = set()
        self.class_paths: set[str] = set()

    def persistent_id(self, value: Any) -> int | None:
        module = _module_of(value)
        is_user_code = module is not None and is_users_module(module)
        self.met_user_code |= is_user_code
        if module:
            self.modules.add(module)
        if isinstance(value, type) and not is_user_code:
            self.class_paths.add(f"{module}.{value.__name__}")
        if is_user_code and isinstance(value, FunctionType):
            _copy_by_value(value.__module__, self.cleanup)
            return None
        if not is_user_code and not isinstance(value, _GENERATORS):
            return None
        if id(value) not in self.places:
            self.places[id(value)] = len(self.aside)
            self.aside.append(value)
        return self.places[id(value)]


class _Sender(_DeferredNamePickler):
    """Pickles the user's code by value, since a worker may have no copy of its module, or an old one."""

    def __init__(self, file: io.BytesIO, cleanup: ExitStack, sends_modules: bool) -> None:
        super().__init__(file)
        self.cleanup = cleanup
        self.sends_modules = sends_modules

    def reducer_override(self, value: Any) -> Any:
        module = _module_of(value)
        if module is None or not is_users_module(module):
            return super().reducer_override(value)
        if isinstance(value, ModuleType):
            if not self.sends_modules:
                return importlib.import_module, (module,)
            members = {name: member for name, member in vars(value).items() if not name.startswith("__")}
            return _SentModule, (), members | {"__name__": module}
        if isinstance(value, _CACHED_FUNCTION):
            return _cached, (value.__wrapped__, value.cache_parameters())
        _copy_by_value(module, self.cleanup)
        return super().reducer_override(value)


class _SentModule:
    """Stands for a module. Its variables are the very globals of its functions, so each sees the other's changes."""

    def __setstate__(self, members: dict[str, Any]) -> None:
        classes = [member for member in members.values() if isinstance(member, type)]
        methods = [method for kind in classes for method in vars(kind).values()]
        for member in [*members.values(), *methods]:
            if isinstance(member, FunctionType) and member.__globals__.get("__name__") == members["__name__"]:
                self.__dict__ = member.__globals__
                break
        vars(self).update(members)


def _sent(value: Any, sends_modules: bool) -> bytes:
    file = io.BytesIO()
    with ExitStack() as cleanup:
        _Sender(file, cleanup, sends_modules).dump(value)
    return file.getvalue()


def _cached(function: Any, options: dict[str, Any]) -> Any:
    return functools.lru_cache(**options)(function)


def _module_of(value: Any) -> str | None:
    """None for what is not code, and empty for code that names no module."""
    if isinstance(value, ModuleType):
        return value.__name__
    if isinstance(value, FunctionType | type | _CACHED_FUNCTION):
        return value.__module__ or ""
    return None


def _copy_by_value(module: str, cleanup: ExitStack) -> None:
    if module in sys.modules and module not in cloudpickle.list_registry_pickle_by_value():
        cloudpickle.register_pickle_by_value(sys.modules[module])
        cleanup.callback(cloudpickle.unregister_pickle_by_value, sys.modules[module])


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, aside: list[Any]) -> None:
        super().__init__(io.BytesIO(data))
        self.aside = aside

    def persistent_load(self, place: int) -> Any:
        return self.aside[place]


class Snapshot:
    """`params` as they are now, in a form that can travel to a worker."""

    def __init__(self, params: dict[str, Any]) -> None:
        params = dict(sorted(params.items()))
        file = io.BytesIO()
        with ExitStack() as cleanup:
            pickler = _Pickler(file, cleanup)
            pickler.dump(params)
        self._data = file.getvalue()
        self._aside = [
            _Generator(type(value), content.digest(value), number) if isinstance(value, _GENERATORS) else value
            for number, value in enumerate(pickler.aside)
        ]
        self.holds_user_code = pickler.met_user_code
        self.class_paths = sorted(pickler.class_paths)
        self.digest = content.digest(params)
        packages = {module.partition(".")[0] for module in pickler.modules if not is_users_module(module)}
        self.libraries = sorted(packages - sys.stdlib_module_names - {"cloudpickle", *OUR_PACKAGES})

    def __getstate__(self) -> dict[str, Any]:
        try:
            aside = _sent(self._aside, sends_modules=True)
        except Exception:  # a module holds a lock or the like, so the worker must import it
            aside = _sent(self._aside, sends_modules=False)
        return vars(self) | {"_aside": aside}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _aside=pickle.loads(state["_aside"]))

    def copy(self, seed: int) -> dict[str, Any]:
        """Each generator in the copy is seeded from its own state and from `seed`."""
        aside = [value.seeded(seed) if isinstance(value, _Generator) else value for value in self._aside]
        params: dict[str, Any] = _Unpickler(self._data, aside).load()
        return params
