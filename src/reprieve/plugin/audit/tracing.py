"""Noting where each skip or xfail mark is made and applied, and doing without some. It leans on pytest's internals."""

import copy
import dis
import itertools
import sys
import unittest
from collections.abc import Callable, Iterator
from inspect import CO_OPTIMIZED
from types import FrameType, FunctionType
from typing import Any, NamedTuple

import pytest
from _pytest import nodes
from _pytest.mark import structures

from reprieve.plugin.audit.records import ADDED, DECORATOR, PARAM, PYTESTMARK, SKIP_MARK, XFAIL_MARK
from reprieve.text import digest

_KINDS = {"skip": SKIP_MARK, "skipif": SKIP_MARK, "xfail": XFAIL_MARK}
_MADE, _USE, _USES = "_reprieve_made", "_reprieve_use", "_reprieve_uses"
_OWN = __name__.partition(".")[0]
_FRAMEWORKS = ("_pytest", "pluggy", "unittest", "importlib", _OWN)
_MOST_CALLERS = 8


class Place(NamedTuple):
    """A call in the project's source."""

    path: str
    line: int
    end: tuple[int, ...] = ()  # its last line and column, which Python 3.10 does not tell
    later_calls: int = 0  # Python 3.10 puts all decorators on the line of their `def`, and only this parts them


class Use(NamedTuple):
    """One mark, as it was applied."""

    form: str
    kind: str
    places: tuple[Place, ...]  # of the call that applied it, and of its callers
    made: tuple[Place, ...]  # the same for the calls that made it
    reason: str = ""
    is_conditional: bool = False
    prevents_run: bool = True
    position: int = 0
    among: int = 1  # so many marks stand in its list
    holder: str = ""  # the class that has it as its `pytestmark`

    @property
    def key(self) -> str:
        return digest(self.places, self.kind, self.position, self.holder)


class Tracer:
    """Stands between a project and the functions that apply marks."""

    def __init__(self, off: frozenset[str]) -> None:
        self.on_added: Callable[[nodes.Node], None] = lambda node: None
        self._off = off

    def install(self, patch: pytest.MonkeyPatch) -> None:
        _trace_making(patch)
        self._trace_applying(patch)
        self._trace_unittest(patch)
        all_markers = nodes.Node.iter_markers_with_node

        def markers(node: nodes.Node, name: str | None = None) -> Iterator[tuple[nodes.Node, pytest.Mark]]:
            return (pair for pair in all_markers(node, name) if self._is_on(_use_on(*pair)))

        patch.setattr(nodes.Node, "iter_markers_with_node", markers)

    def uses_of(self, item: pytest.Item) -> list[Use]:
        found = [use for pair in item.iter_markers_with_node() if (use := _use_on(*pair))]
        case = getattr(item, "cls", None)
        own = getattr(getattr(item, "function", None), _USES, ())
        if not (isinstance(case, type) and issubclass(case, unittest.TestCase)):
            return found + [use for use in own if use.kind == SKIP_MARK]  # pytest obeys no other there
        for name in ("setUp", "setUpClass"):
            found += (use for use in getattr(getattr(case, name), _USES, ()) if use.kind == SKIP_MARK)
        # A subclass can take a skip back.
        inherited = [use for one in case.__mro__ for use in vars(one).get(_USES, ())]
        is_skipped = getattr(case, "__unittest_skip__", False)
        return [*found, *own, *(use for use in inherited if is_skipped or use.is_conditional or use.kind != SKIP_MARK)]

    def _is_on(self, use: Use | None) -> bool:
        return use is None or not self._off or use.key not in self._off

    def _trace_applying(self, patch: pytest.MonkeyPatch) -> None:
        store, param, add = structures.store_mark, structures.ParameterSet.param, nodes.Node.add_marker

        def store_mark(target: Any, mark: Any, **options: Any) -> None:
            store(target, _traced(mark, DECORATOR), **options)

        def make_param(*values: object, marks: Any = (), **options: Any) -> Any:
            made = param(*values, marks=marks, **options)
            if not any(mark.name in _KINDS for mark in made.marks):
                return made
            return made._replace(marks=[_traced(one, PARAM, at, len(made.marks)) for at, one in enumerate(made.marks)])

        def add_marker(node: nodes.Node, marker: Any, append: bool = True) -> None:
            if isinstance(marker, str) and marker in _KINDS:
                marker = getattr(pytest.mark, marker)
            add(node, traced := _traced(marker, ADDED), append)
            if traced is not marker:
                self.on_added(node)

        patch.setattr(structures, "store_mark", store_mark)
        patch.setattr(structures.ParameterSet, "param", staticmethod(make_param))
        patch.setattr(nodes.Node, "add_marker", add_marker)

    def _trace_unittest(self, patch: pytest.MonkeyPatch) -> None:
        real_skip, real_expected = unittest.skip, unittest.expectedFailure

        def skip(reason: Any) -> Any:
            if isinstance(reason, FunctionType):  # written without brackets
                return skip("")(reason)
            return self._decorator(real_skip(reason), Use(DECORATOR, SKIP_MARK, (), _callers(), str(reason)))

        def skip_if(condition: object, reason: str) -> Any:
            use = Use(DECORATOR, SKIP_MARK, (), (), is_conditional=True)
            return self._decorator(real_skip(reason) if condition else lambda target: target, use)

        def skip_unless(condition: object, reason: str) -> Any:
            return skip_if(not condition, reason)

        def expected_failure(test_item: Any) -> Any:
            return self._decorator(real_expected, Use(DECORATOR, XFAIL_MARK, (), (), prevents_run=False))(test_item)

        stand_ins = {"skip": skip, "skipIf": skip_if, "skipUnless": skip_unless, "expectedFailure": expected_failure}
        for module, (name, stand_in) in itertools.product((unittest, unittest.case), stand_ins.items()):
            patch.setattr(module, name, stand_in)

    def _decorator(self, real: Callable[[Any], Any], use: Use) -> Callable[[Any], Any]:
        def decorate(target: Any) -> Any:
            own = use._replace(places=_callers())
            if not self._is_on(own):
                return target
            target = real(target)
            if own.places and isinstance(target, type | FunctionType):
                setattr(target, _USES, (*vars(target).get(_USES, ()), own))
            return target

        return decorate


def _trace_making(patch: pytest.MonkeyPatch) -> None:
    look_up, combine = structures.MarkGenerator.__getattr__, structures.Mark.combined_with

    def mark_named(generator: Any, name: str) -> pytest.MarkDecorator:
        decorator = look_up(generator, name)
        if name in _KINDS:
            vars(decorator.mark)[_MADE] = _callers()
        return decorator

    def combined_with(mark: pytest.Mark, other: pytest.Mark) -> pytest.Mark:
        new = combine(mark, other)
        if mark.name in _KINDS:
            vars(new)[_MADE] = (*vars(mark).get(_MADE, ()), *_callers())
        return new

    patch.setattr(structures.MarkGenerator, "__getattr__", mark_named)
    patch.setattr(structures.Mark, "combined_with", combined_with)


def _traced(marker: Any, form: str, position: int = 0, among: int = 1) -> Any:
    """A copy of a mark or its decorator, since an alias gives one and the same to many tests."""
    mark = getattr(marker, "mark", marker)
    if getattr(mark, "name", None) not in _KINDS or not (places := _callers()):
        return marker
    own = copy.copy(mark)
    vars(own)[_USE] = _describe(mark, form, places)._replace(position=position, among=among)
    return own if mark is marker else pytest.MarkDecorator(own, _ispytest=True)


def _describe(mark: pytest.Mark, form: str, places: tuple[Place, ...]) -> Use:
    is_skip = mark.name == "skip"
    reason = mark.kwargs.get("reason") or (mark.args[0] if is_skip and mark.args else "")
    is_conditional = not is_skip and (bool(mark.args) or "condition" in mark.kwargs)
    prevents_run = mark.name != "xfail" or not mark.kwargs.get("run", True)
    return Use(form, _KINDS[mark.name], places, vars(mark).get(_MADE, ()), str(reason), is_conditional, prevents_run)


def _use_on(node: nodes.Node, mark: pytest.Mark) -> Use | None:
    """Nothing is called when a `pytestmark` is set, so such a mark is looked for in its module or class."""
    if mark.name not in _KINDS:
        return None
    use: Use | None = vars(mark).get(_USE)
    if use or not isinstance(node, pytest.Module | pytest.Class):
        return use
    for owner in node.obj.__mro__ if isinstance(node, pytest.Class) else [node.obj]:
        value = vars(owner).get("pytestmark", [])
        written = [getattr(one, "mark", one) for one in (value if isinstance(value, list) else [value])]
        written = [one for one in written if _USE not in vars(one)]
        if (position := next((at for at, one in enumerate(written) if one is mark), None)) is not None:
            module = sys.modules.get(owner.__module__) if isinstance(owner, type) else owner
            use = _describe(mark, PYTESTMARK, (Place(getattr(module, "__file__", None) or str(node.path), 0),))
            holder = owner.__qualname__ if isinstance(owner, type) else ""
            return use._replace(position=position, among=len(written), holder=holder)
    return None


def _callers() -> tuple[Place, ...]:
    """Up to the body of a module or class, or to the test or hook that pytest called. None for pytest's own marks."""
    frame: FrameType | None = sys._getframe(1)
    while frame and _only_passes_on(frame):
        frame = frame.f_back
    places: list[Place] = []
    while frame and len(places) < _MOST_CALLERS:
        if frame.f_globals.get("__name__", "").partition(".")[0] in _FRAMEWORKS:
            break
        places.append(_place_of(frame))
        frame = frame.f_back if frame.f_code.co_flags & CO_OPTIMIZED else None
    return tuple(places)


def _only_passes_on(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__", "")
    is_applymarker = module == "_pytest.fixtures" and frame.f_code.co_name == "applymarker"
    return module == __name__ or module.startswith("_pytest.mark") or is_applymarker


def _place_of(frame: FrameType) -> Place:
    code, step = frame.f_code, frame.f_lasti // 2
    if sys.version_info < (3, 11):
        later = itertools.takewhile(dis.opmap["CALL_FUNCTION"].__eq__, code.co_code[2 * step + 2 :: 2])
        return Place(code.co_filename, frame.f_lineno, later_calls=len(list(later)))
    _, line, _, column = next(itertools.islice(code.co_positions(), step, None))
    return Place(code.co_filename, frame.f_lineno, (line, column) if line and column else ())
