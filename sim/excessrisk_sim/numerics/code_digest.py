"""A hash of what some code does, which no comment, docstring, annotation or message is part of."""

import ast
import functools
import hashlib
import importlib.util
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

PACKAGE = __name__.partition(".")[0]
ROOT = Path(__file__).parent.parent

_PROSE = re.compile(r"[^\W\d] [^\W\d]")  # two words; no result may depend on a string that has them
_WITHOUT_EFFECT = {"annotation", "returns", "ctx", "kind", "type_comment"}  # fields of the syntax tree


class _Source(NamedTuple):
    package: str  # where its relative imports start
    text: bytes


class _Module(NamedTuple):
    digest: str
    imports: frozenset[str]  # the modules of this package that it imports


def _read_sources() -> dict[str, _Source]:
    sources = {}
    for path in ROOT.rglob("[a-zA-Z_]*.py"):  # not an editor's hidden files
        package = ".".join([PACKAGE, *path.relative_to(ROOT).parent.parts])
        module = package if path.stem == "__init__" else f"{package}.{path.stem}"
        sources[module] = _Source(package, path.read_bytes())
    return sources


# Read at import and parsed on demand: a file that is edited later is not the code that this process runs.
_SOURCES = _read_sources()


def code_digest(modules: Iterable[str], leave_out: tuple[str, ...] = ()) -> str:
    """Of these modules of the package and all that they import from it, apart from those in the folders left out."""
    digests: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        folder = name.removeprefix(f"{PACKAGE}.").partition(".")[0]
        if name not in digests and folder not in leave_out:
            module = _parse(name)
            digests[name] = module.digest
            waiting += module.imports
    return hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()[:16]


@functools.cache
def _parse(name: str) -> _Module:
    source = _SOURCES[name]
    outline = _Outline(source.package)
    outline.add(ast.parse(source.text))
    digest = hashlib.sha256(" ".join(outline.words).encode()).hexdigest()
    return _Module(digest, frozenset(outline.imports & _SOURCES.keys()))


class _Outline:
    """The parts of a syntax tree that can affect a result, as words, and the modules that it imports."""

    def __init__(self, package: str) -> None:
        self.package = package
        self.words: list[str] = []
        self.imports: set[str] = set()

    def add(self, node: Any) -> None:
        kind = type(node)  # comparing types is several times faster than a `match` on every node
        if kind is ast.Name:
            self.words.append(node.id)
        elif kind is ast.Constant:
            self.words.append("<prose>" if _is_prose(node) else repr(node.value))
        elif kind is ast.JoinedStr and any(map(_is_prose, node.values)):
            self.words.append("<prose>")
        elif kind is ast.Expr and _only_speaks(node):
            pass
        elif kind is ast.Raise and isinstance(node.exc, ast.Call):
            self.words.append("raise")
            self.add(node.exc.func)
        elif kind is list:
            for item in node:
                self.add(item)
        elif isinstance(node, ast.AST):
            if kind is ast.Import or kind is ast.ImportFrom:
                self._note_imports(node)
            self._add_fields(node)
        else:
            self.words.append(repr(node))

    def _add_fields(self, node: ast.AST) -> None:
        """Empty fields are left out, since Python adds new ones."""
        self.words.append(f"({type(node).__name__}")
        for field in node._fields:
            value = getattr(node, field)
            if field not in _WITHOUT_EFFECT and value is not None and value != []:
                self.words.append(f"{field}=")
                self.add(value)
        self.words.append(")")

    def _note_imports(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import):
            self.imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = importlib.util.resolve_name("." * node.level + (node.module or ""), self.package)
            for alias in node.names:
                submodule = f"{origin}.{alias.name}"
                self.imports.add(submodule if submodule in _SOURCES else origin)


def _is_prose(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str) and bool(_PROSE.search(node.value))


def _only_speaks(statement: ast.Expr) -> bool:
    """Whether it is a docstring, or a call of the log."""
    match statement.value:
        case ast.Constant() | ast.Call(func=ast.Attribute(value=ast.Name(id="log"))):
            return True
    return False
