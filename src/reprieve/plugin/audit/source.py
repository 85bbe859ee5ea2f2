"""Questions about one file's source. They are asked inside pytest, whose Python can parse what it has imported."""

import ast
import builtins
import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
Function = ast.FunctionDef | ast.AsyncFunctionDef
_CHOICES = (ast.If, ast.IfExp, ast.BoolOp, ast.While, ast.Match, ast.ExceptHandler)
_SKIPPING_CALLS = ("skip", "xfail", "importorskip", "skipTest", "SkipTest")
_OF_THE_RUN = ("config", "pytestconfig", "session", "getoption", "getini", "environ", "getenv")
_HAS_PYTEST = re.compile(r"(?i)(not )?(\w*pytest\w*( is (not )?None)?|'pytest' (not )?in sys.modules)")
_MOST_STEPS = 5  # from one name to another


class Source:
    """A parsed file. One that cannot be read is like an empty one."""

    def __init__(self, path: str) -> None:
        self.lines: list[str] = []
        self.tree = ast.Module([], [])
        with suppress(OSError, SyntaxError, ValueError), tokenize.open(path) as file:
            lines = file.readlines()
            self.lines, self.tree = lines, ast.parse("".join(lines))

    def around(self, line: int) -> list[ast.AST]:
        """The nodes that lie on a line, each before those within it."""
        found: list[ast.AST] = [self.tree]
        for node in found:
            found += (child for child in ast.iter_child_nodes(node) if _is_on(child, line))
        return found

    def decorator_at(self, line: int) -> tuple[Definition, ast.expr] | None:
        definitions = (node for node in reversed(self.around(line)) if isinstance(node, Definition))
        return next(((node, one) for node in definitions for one in node.decorator_list if _is_on(one, line)), None)

    def function_at(self, line: int) -> Function | None:
        return next((node for node in reversed(self.around(line)) if isinstance(node, Function)), None)

    def conditions(self, line: int, end: tuple[int, ...] = ()) -> list[ast.AST]:
        """What decides whether the expression that ends at `end` is reached, or else any on the line.

        One around a whole test or class decides nothing about its marks.
        """
        if decorator := self.decorator_at(line):
            nodes = [node for node in ast.walk(decorator[1]) if _is_on(node, line)]
        else:
            nodes = self.around(line)
        found: list[ast.AST] = []
        for node in (one for one in nodes if not (end and isinstance(one, ast.expr)) or _holds(one, end)):
            found = [] if isinstance(node, ast.ClassDef) else [*found, *_deciders(node)]
            if isinstance(node, Function | ast.For):
                leaving = ast.Continue | ast.Break if isinstance(node, ast.For) else ast.Return
                exits = [one.lineno for one in own_nodes(node) if isinstance(one, leaving) and one.lineno < line]
                choices = (one for one in own_nodes(node) if any(_is_on(one, exit) for exit in exits))
                found += (one for choice in choices if isinstance(choice, ast.stmt) for one in _deciders(choice))
        return [one for one in found if one not in self._for_want_of_pytest]

    def asks_only_of_the_test(self, condition: ast.AST, line: int, steps: int = _MOST_STEPS) -> bool:
        """Whether a condition in a hook, a fixture or a test reads only its arguments, and constants of its file."""
        function = self.function_at(line)
        if function is None or not steps or isinstance(condition, ast.ExceptHandler):
            return False
        for node in ast.walk(condition):
            if getattr(node, "attr", getattr(node, "id", None)) in _OF_THE_RUN:
                return False
            if isinstance(node, ast.Name) and not self._is_of_the_test(node.id, function, line, steps):
                return False
        return True

    def bindings(self, name: str) -> list[ast.stmt]:
        """The statements outside functions and classes that give a name its value."""
        return self._bindings.get(name, [])

    def is_switched(self, name: str) -> bool:
        """Whether a name may have another value on another machine."""
        own = self.bindings(name)
        conditions = [one for node in own for one in self.conditions(node.lineno, end_of(node))]
        if all(isinstance(node, ast.Import | ast.ImportFrom) for node in own):  # one thing, under its old name too
            return not all(isinstance(one, ast.ExceptHandler) for one in conditions)
        deciders = (one for node in own for outer in self.around(node.lineno) for one in _deciders(outer))
        return bool(conditions) or (len(own) > 1 and self._for_want_of_pytest.isdisjoint(deciders))

    def spellings(self, expression: ast.expr) -> list[str]:
        """The name that an expression calls or reads, and those that it is an alias of."""
        names = [name_of(expression)]
        while len(names) < _MOST_STEPS and (own := self.bindings(names[-1])):
            if isinstance(own[0], ast.ImportFrom):
                return names + [one.name for one in own[0].names if one.asname == names[-1]]
            if not isinstance(own[0], ast.Assign | ast.AnnAssign) or own[0].value is None:
                break
            names.append(name_of(own[0].value))
        return names

    def names_bound_at(self, line: int) -> list[str]:
        return [name for name, own in self._bindings.items() if any(_is_on(one, line) for one in own)]

    def comments_near(self, first: int, last: int) -> str:
        while first - 1 in self._comments and self.lines[first - 2].lstrip().startswith("#"):
            first -= 1
        return " ".join(self._comments[line] for line in range(first, last + 1) if line in self._comments)

    def skipping_calls(self) -> int:
        if not any(name in line for line in self.lines for name in _SKIPPING_CALLS):
            return 0
        statements = (node for node in ast.walk(self.tree) if isinstance(node, ast.Expr | ast.Raise | ast.Return))
        values = (node.exc if isinstance(node, ast.Raise) else node.value for node in statements)
        return sum(isinstance(one, ast.Call) and name_of(one) in _SKIPPING_CALLS for one in values)

    @cached_property
    def _for_want_of_pytest(self) -> set[ast.AST]:
        """The conditions of a project that can also be tested without pytest. Under pytest they never vary."""
        found: set[ast.AST] = set()
        for node in self.tree.body:
            if isinstance(node, ast.If) and _HAS_PYTEST.fullmatch(ast.unparse(node.test)):
                found.add(node.test)
            elif isinstance(node, ast.Try) and ast.unparse(node.body[0]).startswith(("import pytest", "from pytest ")):
                found.update(node.handlers)
        return found

    @cached_property
    def _comments(self) -> dict[int, str]:
        tokens = tokenize.generate_tokens(iter(self.lines).__next__)
        return {one.start[0]: one.string.lstrip("# ").strip() for one in tokens if one.type == tokenize.COMMENT}

    @cached_property
    def _bindings(self) -> dict[str, list[ast.stmt]]:
        found: dict[str, list[ast.stmt]] = {}
        for node in own_nodes(self.tree):
            for name in _names_bound_by(node) if isinstance(node, ast.stmt) else ():
                found.setdefault(name, []).append(node)  # type: ignore[arg-type]
        return found

    def _is_of_the_test(self, name: str, function: Function, line: int, steps: int) -> bool:
        values = [value for node in own_nodes(function) if (value := _value_given_to(name, node))]
        if values:
            return all(self.asks_only_of_the_test(value, line, steps - 1) for value in values)
        if any(isinstance(node, ast.arg) and node.arg == name for node in ast.walk(function)):
            return True
        if not (own := self.bindings(name)):
            return hasattr(builtins, name)
        value = getattr(own[0], "value", None)
        if isinstance(value, ast.Call) and len(value.args) == 1 and hasattr(builtins, name_of(value)):
            value = value.args[0]
        is_text = isinstance(value, ast.Constant) and isinstance(value.value, str)
        return (is_text or isinstance(value, ast.List | ast.Set | ast.Tuple | ast.Dict)) and not self.is_switched(name)


source_of = cache(Source)


def name_of(expression: ast.AST) -> str:
    while isinstance(expression, ast.Call):
        expression = expression.func
    return str(getattr(expression, "attr", getattr(expression, "id", "")))


def end_of(node: ast.stmt | ast.expr) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0


def mentions(scope: ast.AST, name: str) -> list[ast.stmt]:
    """The simple statements of a module or class that use a name."""
    simple = (node for node in own_nodes(scope) if isinstance(node, ast.stmt) and not hasattr(node, "body"))
    return [node for node in simple if name in map(name_of, ast.walk(node)) or name in _names_bound_by(node)]


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """Not those within inner functions and classes."""
    for child in ast.iter_child_nodes(scope):
        yield child
        if not isinstance(child, Definition):
            yield from own_nodes(child)


def _lines_of(node: ast.stmt | ast.expr) -> range:
    first = min(one.lineno for one in (node, *getattr(node, "decorator_list", ())))
    return range(first, (node.end_lineno or first) + 1)


def _is_on(node: ast.AST, line: int) -> bool:
    if isinstance(node, ast.stmt | ast.expr):
        return line in _lines_of(node)
    return any(_is_on(child, line) for child in ast.iter_child_nodes(node))


def _holds(node: ast.expr, end: tuple[int, ...]) -> bool:
    return (node.lineno, node.col_offset) < end <= end_of(node)


def _deciders(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.ListComp | ast.GeneratorExp):
        return [test for one in node.generators for test in one.ifs]
    if isinstance(node, ast.BoolOp):
        return [*node.values[:-1]]
    return [getattr(node, "test", getattr(node, "subject", node))] if isinstance(node, _CHOICES) else []


def _names_bound_by(node: ast.stmt) -> list[str]:
    if isinstance(node, Definition):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [one.asname or one.name for one in node.names]
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return [one.id for one in ast.walk(node) if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store)]
    return []


def _value_given_to(name: str, node: ast.AST) -> ast.expr | None:
    if not isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.NamedExpr | ast.For | ast.comprehension):
        return None
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    if not any(isinstance(one, ast.Name) and one.id == name for target in targets for one in ast.walk(target)):
        return None
    return node.iter if isinstance(node, ast.For | ast.comprehension) else node.value
