"""A digest of any Python value, which is the same for equal content in every process.

`repr` shows addresses and abridges arrays, and a pickle names a function without its code, so neither will serve.
"""

import ast
import hashlib
import inspect
import json
import random
import sys
import threading
import uuid
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, LazyImportType, ModuleType
from typing import Any

import cloudpickle
import numpy as np
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.dufunc import DUFunc

from excessrisk_sim.user_code.origins import is_users_module

PICKLE_PROTOCOL = 4
LOCK_TYPES = (type(threading.Lock()), type(threading.RLock()))  # their state is not part of a computation
ANNOTATION_FUNCTIONS = ("__annotate__", "__annotate_func__")  # they refer to the line number of their class

# For each object that cannot be fingerprinted, by id: the object, which keeps its id unique, and a random token.
_unique_tokens: dict[int, tuple[Any, str]] = {}


def digest(value: Any) -> str:
    return _digest(value, ())


def digest_source(source: bytes) -> str:
    """Return a digest of Python source that ignores comments, docstrings, formatting and line endings."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        is_documented = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node)
        if is_documented:
            del node.body[0]  # type: ignore[attr-defined]
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest()


def is_global_generator(value: Any) -> bool:
    """Some objects, such as SciPy's distributions, hold one. Its state is an accident, and no part of them."""
    return any(value is getattr(method, "__self__", None) for method in (np.random.normal, random.random))


def _digest(value: Any, parents: tuple[int, ...]) -> str:
    if isinstance(value, LazyImportType):
        value = value.resolve()
    if value is None or type(value) in (bool, int, float, complex, str):
        return repr(value)
    if isinstance(value, bytes | bytearray):
        return hashlib.sha256(value).hexdigest()
    if id(value) in parents:
        return f"parent {parents.index(id(value))}"
    parts = [_digest(part, (*parents, id(value))) for part in _parts(value)]
    if isinstance(value, set | frozenset):
        parts.sort()
    return hashlib.sha256(json.dumps([type(value).__name__, parts]).encode()).hexdigest()


def _parts(value: Any) -> list[Any]:
    if is_global_generator(value) or isinstance(value, LOCK_TYPES):
        return []
    if type(value) in (list, tuple, set, frozenset):
        return list(value)
    if type(value) is dict:
        return list(value.items())
    if type(value) in (np.ndarray, np.memmap):
        return [str(value.dtype), value.shape, value.tolist() if value.dtype.hasobject else value.tobytes()]
    if isinstance(value, ModuleType):
        return _library_parts(value.__name__, "")
    if isinstance(value, FunctionType | type) and not is_users_module(value.__module__):
        return [*_library_parts(value.__module__, value.__qualname__), _made_with(value)]
    if isinstance(value, FunctionType):
        names = list(_names(value.__code__))
        used = {name: _resolve_import(value.__globals__[name]) for name in names if name in value.__globals__}
        closure = _closure(value)
        members = _named_members([*used.values(), *closure], names)
        return [value.__code__, value.__defaults__, value.__kwdefaults__, closure, used, members, vars(value)]
    if isinstance(value, CodeType):
        return [value.co_code, _get_constants(value), value.co_names, value.co_varnames, value.co_exceptiontable]
    if isinstance(value, Dispatcher | DUFunc):  # its pickle has a random identifier
        return [inspect.unwrap(value), value.targetoptions]
    if isinstance(value, type):
        return [value.__name__, value.__bases__, _members(value)]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    return _pickled_parts(value)


def _library_parts(module: str, name: str) -> list[Any]:
    package = sys.modules.get(module.partition(".")[0])
    return [module, name, str(getattr(package, "__version__", ""))]


def _made_with(value: Any) -> list[Any]:
    """A function that a library made on request differs from its like by what it was made with."""
    if isinstance(value, FunctionType) and "<locals>" in value.__qualname__:
        return [_closure(value), value.__defaults__, value.__kwdefaults__]
    return []


def _resolve_import(value: Any) -> Any:
    return value.resolve() if isinstance(value, LazyImportType) else value


def _closure(function: FunctionType) -> list[Any]:
    return [_get_cell_contents(cell) for cell in function.__closure__ or ()]


def _get_cell_contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the variable is unbound
        return None


def _named_members(values: list[Any], names: list[str]) -> list[Any]:
    """What code with these names can reach through the user's modules among `values`, as in `helpers.fit`."""
    modules = [value for value in values if _is_users(value)]
    members = []
    for module in modules:  # which grows by the submodules that are named
        named = [vars(module)[name] for name in names if name in vars(module)]
        members += named
        modules += [member for member in named if _is_users(member) and member not in modules]
    return members


def _is_users(value: Any) -> bool:
    return isinstance(value, ModuleType) and is_users_module(value.__name__)


def _get_constants(code: CodeType) -> tuple[Any, ...]:
    """Return the constants of `code`, with None in place of its docstring."""
    return (None, *code.co_consts[1:]) if code.co_flags & inspect.CO_HAS_DOCSTRING else code.co_consts


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _members(kind: type) -> dict[str, Any]:
    """Without the bookkeeping that Python adds to a class, some of it only once the class is used."""
    return {
        name: member
        for name, member in sorted(vars(kind).items())
        if name not in ANNOTATION_FUNCTIONS
        and (isinstance(member, FunctionType) or not name.startswith(("__", "_abc_")))
    }


def _pickled_parts(value: Any) -> list[Any]:
    """Return what cloudpickle would rebuild `value` from, or a token that no other object has if it cannot."""
    reduce = cloudpickle.Pickler.dispatch_table.get(type(value))
    try:
        recipe = reduce(value) if reduce else value.__reduce_ex__(PICKLE_PROTOCOL)
    except Exception:  # a reducer may raise anything
        _, token = _unique_tokens.setdefault(id(value), (value, uuid.uuid4().hex))
        return [token]
    if isinstance(recipe, str):
        return [getattr(value, "__module__", None), recipe, getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in recipe]
