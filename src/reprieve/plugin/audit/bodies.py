"""What a test's own function is, and whether its pass could say anything."""

import ast
import inspect
import unittest
from contextlib import suppress
from types import FunctionType

import pytest

from reprieve.plugin.audit.source import Function, name_of, own_nodes, source_of

_MOST_WRAPPERS = 20


def unwrapped(function: object) -> FunctionType | None:
    """Without what decorators and classes have put around it."""
    function = getattr(function, "__func__", function)
    if not isinstance(function, FunctionType):
        return None
    inner = inspect.unwrap(function)
    return inner if isinstance(inner, FunctionType) else function


def body_of(item: pytest.Item) -> Function | None:
    """A decorator that does not say what it wraps still has that in its closure."""
    found = list(filter(None, [unwrapped(getattr(item, "function", None))]))
    for function in found:
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # an empty cell
                if len(found) < _MOST_WRAPPERS and (inner := unwrapped(cell.cell_contents)):
                    found.append(inner)
    codes = [one.__code__ for one in found if one.__code__.co_name == getattr(item, "originalname", None)]
    code = next(iter(codes or [one.__code__ for one in found]), None)
    return source_of(code.co_filename).function_at(code.co_firstlineno) if code else None


def is_empty(body: Function) -> bool:
    """Whether it does nothing, or only says that it is not written yet."""
    first = next((one for one in body.body if not _does_nothing(one)), None)
    if isinstance(first, ast.Return):
        return first.value is None or isinstance(first.value, ast.Constant)
    if isinstance(first, ast.Raise):
        return first.exc is not None and name_of(first.exc) == "NotImplementedError"
    return first is None


def why_hollow(item: pytest.Item, body: Function) -> str | None:
    """How the test could pass without having checked anything."""
    function, case = getattr(item, "function", None), getattr(item, "cls", None)
    if isinstance(case, type) and issubclass(case, unittest.TestCase):
        is_awaited = hasattr(case, "asyncSetUp")
        if inspect.isgeneratorfunction(function) or (inspect.iscoroutinefunction(function) and not is_awaited):
            return "unittest does not run the body of a generator or a coroutine"
    for node in own_nodes(body):
        if isinstance(node, ast.Return) and node is not body.body[-1] and not isinstance(node.value, ast.Call):
            return f"it may return at line {node.lineno}, before it has checked anything"
        if isinstance(node, ast.Return) and _is_a_value(node.value):
            return "it returns a value, which pytest does not check"
    return None


def _is_a_value(node: ast.expr | None) -> bool:
    """A call may be an assertion."""
    return node is not None and not isinstance(node, ast.Call | ast.Await) and ast.unparse(node) != "None"


def _does_nothing(node: ast.stmt) -> bool:
    if isinstance(node, ast.Assert):
        return isinstance(node.test, ast.Constant) and bool(node.test.value)
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return name_of(node.value) == "print" and all(isinstance(one, ast.Constant) for one in node.value.args)
    if isinstance(node, ast.Expr):
        return isinstance(node.value, ast.Constant)
    return isinstance(node, ast.Pass)
