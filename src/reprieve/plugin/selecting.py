"""`--test-list` and `--reprieve-trial`: keep the listed tests, in the list's order, with the list's markers."""

import os
from collections.abc import Generator
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import pytest

from reprieve.errors import place
from reprieve.files import TextFile
from reprieve.plugin import marks
from reprieve.plugin.context import PluginContext
from reprieve.plugin.expressions import selects
from reprieve.plugin.failures import poisons
from reprieve.plugin.internals import HAS_FOLDER_NODES, is_parametrized
from reprieve.plugin.recorder import Recorder
from reprieve.plugin.waiving import WaiverHooks
from reprieve.results.kinds import Kinds
from reprieve.text import nearest
from reprieve.waivers.dialects import TREE, UNIT_TESTS
from reprieve.waivers.document import Document
from reprieve.waivers.entry import SKIP, Entry
from reprieve.waivers.ids import file_of, holds, id_key
from reprieve.waivers.matching import Matcher
from reprieve.waivers.wrapper import WRAPPER, wrapped_entry

_MOST_SUGGESTIONS = 50  # with more unknown names than this, the list is for another suite


class Selector:
    """Applies a test list, and remembers which tests each of its entries stood for."""

    def __init__(self, context: PluginContext, path: Path, waiving: WaiverHooks) -> None:
        document = Document(TextFile.read(path), needs_action=False)
        if document.bad_lines:  # running fewer tests than were listed must not look like a pass
            raise document.bad_lines[0].as_error()
        self.entries = [entry for entry in document.entries if context.machine.is_on(entry.platform)]
        self.selected: dict[Entry, list[pytest.Item]] = {entry: [] for entry in self.entries}
        self._context = context
        self._path = path
        self._waiving = waiving
        self._job = context.job
        self._dialect = TREE if context.is_trial or (self._job and self._job["is_inline"]) else context.dialect
        self._matcher = Matcher(self.entries, TREE)
        self._unseen: dict[pytest.Item, None] = {}
        self._ids_by_file: dict[str, list[str]] = {}
        self._uncollected: list[str] = []

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._unseen[item] = None

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if not report.passed:
            self._uncollected += self._context.names.of(collector)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> Generator[None]:
        """Gives the wrapper its cases, once the conftest no longer does."""
        yield
        if metafunc.definition.name != WRAPPER.partition("::")[2] or is_parametrized(metafunc):
            return
        if "case" in metafunc.fixturenames and self._dialect.is_literal:
            cases = list(dict.fromkeys(entry.test for entry in self.entries if entry.test.startswith(UNIT_TESTS)))
            metafunc.parametrize("case", cases, ids=cases)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self._job or self._context.is_trial:  # whoever started them judges
            return
        self.account_for_dropped()
        summary, unknown = self._context.summary, self.unknown()
        for entry, hint in unknown.items():
            say = summary.warn if self._is_left_out(entry, session.config) else summary.fail
            say(f"{place(self._path, entry.line)}: no collected test is {entry.test}{hint}")

    def select(self, items: list[pytest.Item]) -> None:
        first_lines = {}
        for item in items:
            self._unseen.pop(item, None)
            if entries := self._account_for(item):
                first_lines[item] = min((entry.line, self._place_in(entry, item)) for entry in entries)
                self._mark(item, entries)
        dropped = [item for item in items if item not in first_lines]
        items[:] = sorted((item for item in items if item in first_lines), key=lambda item: first_lines[item])
        if dropped:
            self._context.config.hook.pytest_deselected(items=dropped)

    def account_for_dropped(self) -> None:
        """Add to `selected` the tests that were dropped before `select` saw them. They still do not run."""
        for item in self._unseen:
            self._account_for(item)

    def nearest_to(self, entry: Entry) -> str | None:
        return nearest(entry.test, self._ids_by_file.get(file_of(entry.test), ()))

    def is_skipped(self, entry: Entry) -> bool:
        return SKIP in (entry.action, self._waiving.action_for(entry))

    def is_collected(self, entry: Entry) -> bool:
        """False if a file that may have some of its tests was skipped, or failed on import."""
        return not any(holds(one, path) or holds(path, one) for one in self._uncollected for path in entry.paths)

    def unknown(self) -> dict[Entry, str]:
        """What is listed and does not exist, each with a hint, unless the list or a waiver skips it anyway."""
        found: dict[Entry, str] = {}
        for entry in (one for one, items in self.selected.items() if not items and not self.is_skipped(one)):
            if self.is_collected(entry):
                best = self.nearest_to(entry) if len(found) < _MOST_SUGGESTIONS else None
                found[entry] = f"; did you mean {best}?" if best else ""
        return found

    def has_tests_in(self, entry: Entry) -> bool:
        """Whether pytest found any test, selected or not, in each of the entry's files and folders."""
        return all(any(holds(file_of(path), file) for file in self._ids_by_file) for path in entry.paths)

    def _account_for(self, item: pytest.Item) -> list[Entry]:
        spellings = self._context.names.of(item)
        for test in spellings:
            self._ids_by_file.setdefault(file_of(test), []).append(test)
        entries = self._matcher.covering(spellings, partial(self._selects, item))
        if self._dialect.is_literal:
            own = {*map(id_key, spellings), *map(wrapped_entry, spellings)}
            entries = [
                entry for entry in entries if id_key(entry.test) in own or not self._dialect.names_one_id(entry.test)
            ]
        for entry in entries:
            self.selected[entry].append(item)
        return entries

    def _place_in(self, entry: Entry, item: pytest.Item) -> int:
        """An entry with several paths runs them in its own order, as pytest would."""
        if len(entry.paths) == 1:
            return 0
        tests = self._context.names.of(item)
        return next((index for index, path in enumerate(entry.paths) if any(holds(path, one) for one in tests)), 0)

    def _selects(self, item: pytest.Item, entry: Entry) -> bool:
        try:
            return selects(entry, item)
        except ValueError as error:
            raise pytest.UsageError(f"reprieve: {place(self._path, entry.line)}: {error}") from None

    def _mark(self, item: pytest.Item, entries: list[Entry]) -> None:
        strongest = item.stash[marks.LISTED_AS] = entries[0]
        marks.apply_action(item, strongest, self._path)
        if minutes := next((entry.timeout_minutes for entry in entries if entry.timeout_minutes), None):
            marks.add_registered_mark(item, "timeout", minutes * 60)
            item.stash[marks.TIMEOUT_MINUTES] = minutes
            if not hasattr(item.config.option, "timeout_method") and not (self._job or self._context.is_trial):
                self._context.summary.warn(f"{place(self._path)}: TIMEOUT has no effect without pytest-timeout")

    def _is_left_out(self, entry: Entry, config: pytest.Config) -> bool:
        """Whether this run was told to look at only a part of the suite, and the entry may lie elsewhere."""
        path = self._context.names.roots.locate(entry.paths[0])
        named = [(config.invocation_params.dir / file_of(one), "::" in one) for one in config.option.file_or_dir]
        is_searched = any(path and path.is_relative_to(os.path.normpath(one)) for one, is_id in named if not is_id)
        return path is not None and (bool(getattr(config.option, "lf", False)) or (bool(named) and not is_searched))


class TrialHooks:
    """A trial of `reprieve verify`: exactly the listed tests, in order, up to the first failure."""

    def __init__(self, context: PluginContext, selector: Selector, recorder: Recorder | None) -> None:
        self._names = context.names
        self._selector = selector
        self._recorder = recorder
        self._files = {file_of(path) for entry in selector.entries for path in entry.paths}
        self._kinds = Kinds(context.project.triage.kinds)
        self._goes_on = context.config.option.reprieve_go_on
        self._has_failed = False

    @pytest.hookimpl(wrapper=True)
    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> Generator[None, object, object]:
        is_ignored = yield
        if is_ignored and self._recorder and config.option.collectonly and _holds_tests(collection_path, config):
            # A conftest may leave a file out on this machine alone, and its tests still rely on their waiver.
            for test in self._names.roots.ids_of(collection_path)[:1]:
                self._recorder.write("collector", test=test, outcome="skipped", reason="pytest ignores it here")
        return is_ignored or self._is_unwanted(collection_path)

    def _is_unwanted(self, collection_path: Path) -> bool | None:
        """Where pytest has to search for the files, as with --pyargs, do not import all the others."""
        if collection_path.suffix != ".py" or not all(file.endswith(".py") for file in self._files):
            return None
        if collection_path.name == "__init__.py" and not HAS_FOLDER_NODES:  # there it stands for its whole package
            return None
        is_wanted = any(("/" + collection_path.as_posix()).endswith("/" + file) for file in self._files)
        return None if is_wanted else True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        yield
        selected = self._selector.selected
        position: dict[pytest.Item, int] = {}
        for index, group in enumerate(selected.values()):
            position |= dict.fromkeys(group, index)
        items.sort(key=lambda item: position.get(item, len(position)))  # other plugins reorder too
        if self._recorder:
            # A test that a conftest leaves out, as for want of --runslow, still relies on its waiver.
            self._selector.account_for_dropped()
            for entry, group in selected.items():
                tests = [self._names.of(item)[0] for item in group]
                hint = None if group or entry.action else self._selector.nearest_to(entry)
                seen = bool(group) or self._selector.has_tests_in(entry)
                self._recorder.write("selected", entry=entry.test, tests=tests, nearest=hint, file_has_tests=seen)

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Generator[None, object, object]:
        value = yield
        if request.scope != "function" and self._recorder:
            # Added last, so it runs just before the fixture's own tear-down.
            request.addfinalizer(self._recorder.note_shared_teardown)
        return value

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, object, object]:
        self._has_failed |= self._goes_on and poisons(call, self._kinds)
        return (yield)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._has_failed |= not self._goes_on and (report.failed or str(report.outcome) == "rerun")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        result = yield
        if self._has_failed:
            # A failure can poison the process, as a GPU fault does; the other tests get a new one.
            item.session.shouldfail = "the trial ends at its first failure"
        return result


def _holds_tests(path: Path, config: pytest.Config) -> bool:
    patterns = config.getini("python_files")
    if not path.is_dir():
        return any(fnmatch(path.name, pattern) for pattern in patterns)
    never_searched = any(fnmatch(path.name, pattern) for pattern in config.getini("norecursedirs"))
    is_environment = (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists()
    return not never_searched and not is_environment and any(any(path.rglob(pattern)) for pattern in patterns)
