"""Writing down the marks of each test, as it is collected and as it runs."""

import inspect
import json
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import pytest

from reprieve.plugin import internals
from reprieve.plugin.audit.bodies import body_of, is_empty, unwrapped, why_hollow
from reprieve.plugin.audit.locating import describe
from reprieve.plugin.audit.records import LISTING_SUFFIX, MarkRecord, SuiteRecord, TestRecord
from reprieve.plugin.audit.source import source_of
from reprieve.plugin.audit.tracing import Tracer, Use
from reprieve.plugin.context import PluginContext
from reprieve.waivers.ids import file_of

_ADDING = frozenset({"applymarker", "add_marker"})
_HOOKS_OF_A_TEST = ("pytest_runtest_protocol", "pytest_runtest_setup", "pytest_runtest_call")
_HELPERS_DEEP = 2


class MarkLister:
    """Each line is on disk at once, since the next test may kill the process."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._collected: list[pytest.Item] = []  # with those that are then deselected
        self._described: set[Use] = set()
        self._running: pytest.Item | None = None
        self._adds_marks = cache(self._look_for_adding)
        tracer.on_added = self._note_added

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        context = PluginContext(session.config)
        assert context.journal
        self._names, self._folder = context.names, context.project.folder.resolve()
        self._path = context.journal.with_suffix(LISTING_SUFFIX)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.append(item)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        config = session.config
        if not config.option.collectonly:
            return
        hooks = [one.function for name in _HOOKS_OF_A_TEST for one in getattr(config.hook, name).get_hookimpls()]
        marking = [Path(inspect.getfile(hook)).parent for hook in hooks if self._adds_marks(unwrapped(hook), None, 0)]
        for item in self._collected:
            may_add_marks = any(map(item.path.is_relative_to, marking)) or self._may_add_marks(item)
            self._write_test(item, may_add_marks=may_add_marks)
        files = {item.path: item for item in self._collected}
        calls = {file_of(self._names.of(one)[0]): source_of(str(path)).skipping_calls() for path, one in files.items()}
        modules = (one for one in config.pluginmanager.get_plugins() if isinstance(one, ModuleType))
        plugins = [os.path.realpath(name) for one in modules if (name := getattr(one, "__file__", None))]
        self._write(SuiteRecord(files=calls, patterns=config.getini("python_files"), plugins=plugins))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> None:
        self._running = item
        self._write_test(item)

    def _note_added(self, node: object) -> None:
        if self._running:
            self._write_test(self._running)

    def _write_test(self, item: pytest.Item, *, may_add_marks: bool = False) -> None:
        uses = self._tracer.uses_of(item)
        for use in uses:
            if use not in self._described:
                self._described.add(use)
                mark = describe(use)
                mark["is_conditional"] |= not self._is_the_projects(mark["path"])  # a plugin has its own reasons
                self._write(mark)
        if uses or may_add_marks:
            body = body_of(item) if uses else None
            record = TestRecord(
                test=self._names.of(item)[0],
                keys=[use.key for use in uses],
                is_empty=body is not None and is_empty(body),
                why_hollow=why_hollow(item, body) if body else None,
                may_add_marks=may_add_marks,
            )
            self._write(record)

    def _write(self, record: MarkRecord | TestRecord | SuiteRecord) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def _is_the_projects(self, name: str) -> bool:
        path = Path(name).resolve()
        return path.is_relative_to(self._folder) and "site-packages" not in path.relative_to(self._folder).parts

    def _may_add_marks(self, item: pytest.Item) -> bool:
        functions = (getattr(item, "function", None), *internals.fixture_functions(item))
        return any(self._adds_marks(unwrapped(one), getattr(item, "cls", None), 0) for one in functions)

    def _look_for_adding(self, function: FunctionType | None, case: type | None, depth: int) -> bool:
        """Only such tests have to be run to see their marks."""
        if function is None:
            return False
        names = set(_names_in(function.__code__))
        if not _ADDING.isdisjoint(names):
            return self._is_the_projects(function.__code__.co_filename)
        if depth == _HELPERS_DEEP:
            return False
        modules = [one for one in map(function.__globals__.get, names) if type(one) is ModuleType]
        scopes = [function.__globals__, *map(vars, (*modules, *(case.__mro__ if case else ())))]
        helpers = (scope[name] for scope in scopes for name in names if type(scope.get(name)) is FunctionType)
        return any(self._adds_marks(unwrapped(helper), case, depth + 1) for helper in helpers)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)
