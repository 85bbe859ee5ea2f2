"""From the calls that applied a mark to its place in the source, and to whether it holds on every machine."""

import ast
import os
from typing import NamedTuple

from reprieve.plugin.audit.records import ADDED, DECORATOR, PARAM, MarkRecord
from reprieve.plugin.audit.source import Definition, end_of, mentions, name_of, source_of
from reprieve.plugin.audit.tracing import Place, Use

_PLAIN_NAMES = ("skip", "xfail", "expectedfailure")


class _Spot(NamedTuple):
    """Where a mark is written."""

    path: str
    line: int
    expression: ast.expr | None  # None: it cannot be told from what is around it
    holder: Definition | None = None
    obstacle: str | None = None
    end: tuple[int, ...] = ()


def describe(use: Use) -> MarkRecord:
    if use.form == DECORATOR:
        spot = _as_decorator(use)
    elif use.form == PARAM:
        spot = _in_param(use)
    elif use.form == ADDED:
        spot = _Spot(*use.places[0][:2], None, obstacle="code adds it, and may need more than this line changed")
    else:
        spot = _in_pytestmark(use)
    is_conditional = use.is_conditional or _is_chosen(use, spot)
    classes = [node.name for node in source_of(spot.path).around(spot.line) if isinstance(node, ast.ClassDef)]
    return MarkRecord(
        path=os.path.realpath(spot.path),
        line=spot.line,
        end=spot.end,
        index=use.position,
        kind=use.kind,
        key=use.key,
        form=use.form,
        reason=use.reason,
        comment="" if is_conditional else _comment(spot),
        names=[] if is_conditional else _names_around(use, spot),
        in_class=classes[-1] if classes else None,
        is_conditional=is_conditional,
        prevents_run=use.prevents_run,
        obstacle=spot.obstacle or _doubt_about_name(use, spot),
    )


def _as_decorator(use: Use) -> _Spot:
    for place in use.places:
        if found := _decorator_at(place):
            obstacle = None if place is use.places[0] else "a helper applies it, and may do more than that"
            return _Spot(place.path, found[1].lineno, found[1], found[0], obstacle)
    return _Spot(*use.places[-1][:2], None, obstacle="a call applies it, and not a decorator")


def _decorator_at(place: Place) -> tuple[Definition, ast.expr] | None:
    source = source_of(place.path)
    for node in source.around(place.line):
        is_its_line = isinstance(node, Definition) and node.lineno == place.line
        if isinstance(node, Definition) and is_its_line and place.later_calls < len(node.decorator_list):
            return node, node.decorator_list[place.later_calls]
    return source.decorator_at(place.line)


def _in_param(use: Use) -> _Spot:
    place = use.places[0]
    calls = [node for node in source_of(place.path).around(place.line) if isinstance(node, ast.Call)]
    found = {
        end_of(call): one.value
        for call in calls
        for one in call.keywords
        if one.arg == "marks" and call.func.end_lineno == place.line
    }
    ends = [end for end in found if place.end in ((), end)]
    if len(ends) == 1 and (element := _element(found[ends[0]], use)):
        return _Spot(place.path, element.lineno, element, end=ends[0])
    return _Spot(place.path, place.line, None, obstacle="it cannot be told from the marks around it", end=place.end)


def _in_pytestmark(use: Use) -> _Spot:
    path = use.places[0].path
    scopes: list[ast.AST] = [source_of(path).tree]
    for name in filter(None, use.holder.replace("<locals>", "").split(".")):
        scopes = [
            one for scope in scopes for one in ast.walk(scope) if isinstance(one, Definition) and one.name == name
        ]
    statements = [one for scope in scopes for one in mentions(scope, "pytestmark")]
    holder = scopes[0] if scopes and isinstance(scopes[0], ast.ClassDef) else None
    first = statements[0] if len(statements) == 1 else None
    is_assigned = isinstance(first, ast.AnnAssign) or (isinstance(first, ast.Assign) and len(first.targets) == 1)
    if is_assigned and (element := _element(getattr(first, "value", None), use)):
        return _Spot(path, element.lineno, element, holder)
    lines = [one.line for one in use.made if one.path == path and set(source_of(path).around(one.line)) & {*statements}]
    line = next(iter(lines or [one.lineno for one in reversed(statements)]), 1)
    return _Spot(path, line, None, holder, "its `pytestmark` is not written out in one place")


def _element(value: ast.expr | None, use: Use) -> ast.expr | None:
    elements = value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
    if len(elements) != use.among or any(isinstance(one, ast.Starred) for one in elements):
        return None
    return elements[use.position]


def _is_chosen(use: Use, spot: _Spot) -> bool:
    """Whether an `if` makes a plain mark conditional. Code that adds marks may still choose among tests."""
    if isinstance(spot.expression, ast.IfExp | ast.BoolOp):
        return True
    names = source_of(spot.path).spellings(spot.expression) if spot.expression else []
    # On Python 3.10 the place of a decorator is the line of its `def`.
    applied = [one for one in use.places if one.line and not (use.form == DECORATOR and _decorator_at(one))]
    own = Place(spot.path, spot.line, end_of(spot.expression) if spot.expression else use.places[0].end)
    for place in (own, *applied, *use.made):
        source = source_of(place.path)
        if any(map(source.is_switched, names)):
            return True
        conditions = source.conditions(place.line, place.end)
        if any(use.form != ADDED or not source.asks_only_of_the_test(one, place.line) for one in conditions):
            return True
    return False


def _doubt_about_name(use: Use, spot: _Spot) -> str | None:
    """A name is trusted if the mark was made for it. A variable may hold other marks for other tests or machines."""
    if spot.expression is None:
        return None
    made_for = {name for one in use.made for name in source_of(one.path).names_bound_at(one.line)}
    names = source_of(spot.path).spellings(spot.expression)
    if any(name in made_for or name.lower() in _PLAIN_NAMES for name in names):
        return None
    return f"`{ast.unparse(spot.expression)[:60]}` may stand for something else elsewhere"


def _comment(spot: _Spot) -> str:
    return source_of(spot.path).comments_near(spot.line, end_of(spot.expression)[0] if spot.expression else spot.line)


def _names_around(use: Use, spot: _Spot) -> list[str]:
    source, holder = source_of(spot.path), spot.holder
    words = [name_of(spot.expression)] if spot.expression else []
    if isinstance(holder, ast.ClassDef):
        words.append(f"class {holder.name}")
    if holder and not use.reason and use.prevents_run:  # then its reason may stand anywhere near
        first = min(one.lineno for one in (holder, *holder.decorator_list))
        words += [holder.name, ast.get_docstring(holder) or "", source.comments_near(first, holder.body[0].lineno)]
    if use.form == ADDED:
        words += map(ast.unparse, source.conditions(spot.line))
    return words
