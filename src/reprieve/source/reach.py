"""What calling one of the project's own functions may run, by following the names that it calls."""

import ast
import re

from reprieve.source.modules import ALWAYS_EXTERNAL
from reprieve.source.namespaces import Namespace
from reprieve.source.outline import outline
from reprieve.source.values import Definition, External, Opaque

_MOST_FUNCTIONS = 40
_CALLERS_NAMESPACE = re.compile(r"_getframe|currentframe|inspect\.stack|f_globals|f_locals|sys\.modules\[(?![\"'])")
_MAKES_NAMES = re.compile(
    r"(?<![\w.])(?:setattr|exec|vars|globals)\(|__(?:dict|bases|setattr)__|new_class|(?<![\w.])type\([^()]*,"
    r"|\.(?i:test|check)\w* *=[^=]|^\s*class \w|^\s*def test",
    re.MULTILINE,
)


class Reach:
    def __init__(self, function: Definition) -> None:
        self.is_complete = True  # False if some callee is out of sight
        self._code: dict[Definition, str] = {}
        self._follow(function)

    @property
    def touches_its_caller(self) -> bool:
        return any(map(_CALLERS_NAMESPACE.search, self._code.values()))

    @property
    def makes_no_names(self) -> bool:
        """As a class's decorator, it can only mark the tests that are there."""
        return (
            self.is_complete and not self.touches_its_caller and not any(map(_MAKES_NAMES.search, self._code.values()))
        )

    def _follow(self, function: Definition) -> None:
        if function in self._code:
            return
        if len(self._code) == _MOST_FUNCTIONS or function.is_class or function.home.outer:
            self.is_complete = False
            return
        node = function.home.module.parse_statement(function.text)
        assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        body = node.body[1:] if ast.get_docstring(node) else node.body
        self._code[function] = "\n".join(map(ast.unparse, body))
        nodes = [inner for statement in body for inner in ast.walk(statement)]
        local = {one.id for one in nodes if isinstance(one, ast.Name) and not isinstance(one.ctx, ast.Load)}
        local |= {one.arg for one in ast.walk(node) if isinstance(one, ast.arg)}
        local |= {one.name for one in nodes if isinstance(one, ast.FunctionDef)}
        imports = "\n".join(ast.unparse(one) for one in nodes if isinstance(one, ast.Import | ast.ImportFrom))
        home = function.home
        inner = Namespace(home.program, home.module, outline(imports.encode()), home)
        for call in nodes:
            if isinstance(call, ast.Call) and (root := _root_of(call.func)) and root not in local:
                self._take(inner.evaluate(call.func), call.func)

    def _take(self, callee: object, node: ast.expr) -> None:
        if isinstance(callee, Definition):
            self._follow(callee)
        elif isinstance(callee, External):
            package, dot, _ = callee.name.partition(".")
            self.is_complete &= not dot or package in (*ALWAYS_EXTERNAL, "numpy")
        elif isinstance(callee, Opaque) and isinstance(
            node, ast.Name
        ):  # a method of some constant is no maker of tests
            self.is_complete = False


def _root_of(node: ast.expr) -> str | None:
    while isinstance(node, ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else None
