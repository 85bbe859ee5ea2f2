"""Syntax trees, and digests of them that comments, docstrings and formatting leave alone."""

import ast
import doctest
import json
import subprocess
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from reprieve.text import digest

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef

_SECONDS_TO_PARSE = 60
_TREE_AS_JSON = """
import ast, json, sys
def plain(value):
    return {"": type(value).__name__, **dict(ast.iter_fields(value))} if isinstance(value, ast.AST) else repr(value)
print("\\n" + json.dumps(ast.parse(sys.stdin.buffer.read()), default=plain))
"""


class Parser:
    """Turns to the tests' interpreter for syntax that this one does not know."""

    def __init__(self, python: str = sys.executable) -> None:
        self._python = python
        self._trees: dict[bytes, ast.Module | None] = {}

    def parse(self, source: bytes) -> ast.Module | None:
        """None if neither can. The tree is shared, so it must not be changed."""
        if source not in self._trees:
            try:
                with warnings.catch_warnings(action="ignore"):
                    self._trees[source] = ast.parse(source)
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                self._trees[source] = None if self._python == sys.executable else self._parse_elsewhere(source)
        return self._trees[source]

    def _parse_elsewhere(self, source: bytes) -> ast.Module | None:
        with suppress(OSError, subprocess.SubprocessError, ValueError, RecursionError):
            command = [self._python, "-I", "-c", _TREE_AS_JSON]
            done = subprocess.run(command, input=source, capture_output=True, timeout=_SECONDS_TO_PARSE, check=True)
            tree: ast.Module = json.loads(done.stdout.splitlines()[-1], object_hook=_node_from)
            return tree
        return None


def _node_from(fields: dict[str, Any]) -> ast.AST:
    name = fields.pop("")
    kind: Any = getattr(ast, name, None) or type(name, (ast.AST,), {})
    node: ast.AST = kind.__new__(kind)
    vars(node).update(fields, _fields=tuple(fields))
    return node


def digest_of(*nodes: object) -> str:
    return digest(*_words(nodes))


def _words(nodes: tuple[object, ...]) -> Iterator[str]:
    """With no recursion, since a long sum is a deep tree. Empty fields are left out: each Python has others."""
    waiting = list(nodes)
    while waiting:
        match node := waiting.pop():
            case ast.Expr(value=ast.Constant(value=str(docstring))):
                yield " ".join(docstring.split())  # of a nested definition, which may be what is tested
            case ast.Constant(value=int(number)) if number.bit_length() > 64:
                yield hex(number)  # repr has a limit
            case ast.Constant():
                # From another interpreter, bytes and the like arrive as their repr.
                yield repr(node.value if isinstance(node.value, str | int | float | None) else repr(node.value))
            case ast.AST():
                fields = {name: value for name, value in ast.iter_fields(node) if value is not None and value != []}
                yield " ".join([type(node).__name__, *fields])
                waiting += fields.values()
            case list():
                yield str(len(node))
                waiting += node
            case _:
                yield repr(node)


def without_docstring(body: list[ast.stmt]) -> list[ast.stmt]:
    return [one for one in body if not (isinstance(one, ast.Expr) and isinstance(one.value, ast.Constant))]


def dotted_name(node: ast.AST) -> tuple[str, ...]:
    """`a.b.c` in parts; empty for anything else."""
    parts: list[str] = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return (node.id, *reversed(parts)) if isinstance(node, ast.Name) else ()


def called_name(node: ast.AST) -> str:
    """The last part of what a call or a decorator names."""
    function = node.func if isinstance(node, ast.Call) else node
    return getattr(function, "attr", None) or getattr(function, "id", "")


def examples_in(text: str) -> str | None:
    """A digest of a doctest's examples, without the prose around them. None if it has none."""
    try:
        examples = doctest.DocTestParser().get_examples(text)
    except ValueError:  # pytest will say what is wrong with it
        return digest(text)
    return digest([(one.source, one.want) for one in examples]) if examples else None


def doctests_in(holder: ast.Module | Definition, prefix: str = "") -> dict[str, str]:
    """By the dotted name within the module, which is empty for the module's own."""
    examples = examples_in(ast.get_docstring(holder) or "")
    found = {prefix: examples} if examples else {}
    for node in holder.body if not isinstance(holder, Function) else ():
        inner = [node] if isinstance(node, Definition) else ast.walk(node)
        for definition in (one for one in inner if isinstance(one, Definition)):
            for name, one in doctests_in(definition, f"{prefix}.{definition.name}".lstrip(".")).items():
                found[name] = found.get(name, "") + one
    return found
