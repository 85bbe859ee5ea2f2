"""A module or a class body, cut into the pieces of code that give each name its meaning."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from reprieve.source.uses.syntax import Definition, Function, called_name, digest_of, dotted_name, without_docstring

_NAMES_FIXTURES = re.compile(r"usefixtures|getfixturevalue|lazy_fixture|lfc?")


class Import(NamedTuple):
    """What one name of an import statement stands for."""

    module: str  # with a leading dot for each level of a relative import
    attributes: tuple[str, ...] = ()


class Mentions(NamedTuple):
    """What a piece of code refers to."""

    names: set[tuple[str, ...]]  # each with the attributes that follow it
    attributes: set[str]  # of anything
    fixtures: set[str]
    imports: list[Import]  # within a function


@dataclass(eq=False)
class Piece:
    """One statement, or a part of one, with the conditions that it runs under."""

    name: str
    scope: "Scope"
    code: Sequence[object]
    definition: Definition | None = None
    value: ast.expr | None = None  # of a plain assignment
    imported: Import | None = None

    @cached_property
    def digest(self) -> str:
        return digest_of(*self.code)

    @cached_property
    def mentions(self) -> Mentions:
        found, inner = Mentions(set(), set(), set(), []), set[ast.AST]()
        for node in (node for one in self.code if isinstance(one, ast.AST) for node in ast.walk(one)):
            if isinstance(node, ast.Attribute):
                found.attributes.add(node.attr)
                inner.add(node.value)
            if isinstance(node, ast.Attribute | ast.Name) and node not in inner:
                found.names.add(dotted_name(node))
            if isinstance(node, ast.Call) and _NAMES_FIXTURES.fullmatch(called_name(node)):
                found.fixtures.update(texts_in(node))
            if isinstance(node, ast.Import | ast.ImportFrom):
                found.imports.extend(imported for _, imported in _imports(node))
        found.names.discard(())
        return found

    @cached_property
    def arguments(self) -> list[str]:
        if not isinstance(self.definition, Function):
            return []
        own = self.definition.args
        return [one.arg for one in (*own.posonlyargs, *own.args, *own.kwonlyargs)]

    @cached_property
    def fixture(self) -> tuple[str, bool] | None:
        """The name under which it is a fixture, and whether every test gets it."""
        for decorator in self.definition.decorator_list if self.definition else ():
            if called_name(decorator).endswith("fixture"):
                given = {one.arg: getattr(one.value, "value", True) for one in getattr(decorator, "keywords", ())}
                name = given.get("name")
                return name if isinstance(name, str) else self.name, bool(given.get("autouse"))
        return None

    @cached_property
    def members(self) -> "Scope":
        return Scope(self.scope.path, self.definition.body if self.definition else [], self.scope)


class Scope:
    """The names of one module or class, and the code there that runs for its effect."""

    def __init__(self, path: Path, body: list[ast.stmt], outer: "Scope | None" = None) -> None:
        self.path = path
        self.outer = outer
        self.names: dict[str, list[Piece]] = {}
        self.effects: list[Piece] = []
        self.stars: list[str] = []
        self._read(body, ())

    def _read(self, body: list[ast.stmt], guards: tuple[object, ...]) -> None:
        for node in without_docstring(body):
            match node:
                case ast.If(test=ast.Compare(left=ast.Name(id="__name__"), ops=[ast.Eq()]), orelse=[]) | ast.Pass():
                    pass
                case ast.If():
                    self._read(node.body, (*guards, node.test))
                    self._read(node.orelse, (*guards, "not", node.test))
                case ast.Try():
                    handling = [statement for handler in node.handlers for statement in handler.body]
                    self._read([*node.body, *handling, *node.orelse, *node.finalbody], guards)
                case ast.Import() | ast.ImportFrom():
                    self._read_import(node, guards)
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                    code = [*guards, *node.decorator_list, *_code_of(node)]
                    self._bind(Piece(node.name, self, code, definition=node))
                case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                    self._bind(Piece(name, self, [*guards, node.value], value=node.value))
                case _:
                    self._read_other(node, guards)

    def _read_import(self, node: ast.Import | ast.ImportFrom, guards: tuple[object, ...]) -> None:
        for name, imported in _imports(node):
            if name == "*":
                self.stars.append(imported.module)
            else:
                self._bind(Piece(name, self, guards, imported=imported))

    def _read_other(self, node: ast.stmt, guards: tuple[object, ...]) -> None:
        """`CASES.append(1)` is a part of CASES. What changes anything else may concern every test."""
        inner = list(ast.walk(node))
        bound = {one.id for one in inner if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store)}
        bound |= {one.name for one in inner if isinstance(one, Definition)}
        changed = {name for name in _changed_by(node) if not any(one.imported for one in self.names.get(name, ()))}
        changed &= self.names.keys() | bound
        for name in bound | changed:
            self._bind(Piece(name, self, [*guards, node]))
        if not changed or changed != set(_changed_by(node)):
            self.effects.append(Piece("", self, [*guards, node]))

    def _bind(self, piece: Piece) -> None:
        self.names.setdefault(piece.name, []).append(piece)


def _code_of(node: Definition) -> list[object]:
    """All of a definition but its name, its decorators and its docstrings."""
    fields = (value for name, value in ast.iter_fields(node) if name not in ("name", "decorator_list", "body"))
    code: list[object] = [type(node).__name__]
    for value in filter(None, fields):
        code += value if isinstance(value, list) else [value]
    for statement in without_docstring(node.body):
        if isinstance(node, ast.ClassDef) and isinstance(statement, Definition):
            code += [statement.name, *statement.decorator_list, *_code_of(statement)]
        else:
            code.append(statement)
    return code


def texts_in(node: ast.AST) -> list[str]:
    return [one.value for one in ast.walk(node) if isinstance(one, ast.Constant) and isinstance(one.value, str)]


def imports_in(tree: ast.Module) -> Iterator[Import]:
    """Wherever they are in the file, and with the modules that `pytest_plugins` names."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (Import(alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (imported for _, imported in _imports(node))
        elif isinstance(node, ast.Assign) and dotted_name(node.targets[0]) == ("pytest_plugins",):
            yield from map(Import, texts_in(node.value))


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, Import]]:
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            yield alias.asname or alias.name, Import("." * node.level + (node.module or ""), (alias.name,))
        else:
            module = alias.name if alias.asname else alias.name.partition(".")[0]
            yield alias.asname or module, Import(module)


def _changed_by(node: ast.stmt) -> Iterator[str]:
    """The names at the root of what a simple statement assigns to, or calls a method of."""
    match node:
        case ast.Assign(targets=targets):
            roots = [part for target in targets for part in getattr(target, "elts", [target])]
        case ast.AugAssign(target=target) | ast.Expr(value=ast.Call(func=ast.Attribute(value=target))):
            roots = [target]
        case _:
            roots = [node.name] if type(node).__name__ == "TypeAlias" else []  # type: ignore[attr-defined]
    for root in roots:
        while isinstance(root, ast.Attribute | ast.Subscript | ast.Starred):
            root = root.value
        yield getattr(root, "id", "")
