"""`--test-list` and `--reprieve-trial`: keep the listed tests, in the list's order, with the list's markers."""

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
from reprieve.plugin.internals import HAS_FOLDER_NODES
from reprieve.plugin.recorder import Recorder
from reprieve.text import nearest
from reprieve.waivers.dialects import TREE
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of, holds, id_key
from reprieve.waivers.matching import Matcher, wrapped_entry

MOST_SUGGESTIONS = 50  # with more unknown names than this, the list is for another suite


class Selector:
    """Applies a test list, and remembers which tests each of its entries stood for."""

    def __init__(self, context: PluginContext, path: Path) -> None:
        document = Document(TextFile.read(path), needs_action=False)
        if document.bad_lines:  # running fewer tests than were listed must not look like a pass
            raise document.bad_lines[0].as_error()
        self.entries = [entry for entry in document.entries if context.machine.is_on(entry.platform)]
        self.selected: dict[Entry, list[pytest.Item]] = {entry: [] for entry in self.entries}
        self._context = context
        self._path = path
        self._job = context.job
        self._dialect = TREE if context.is_trial or (self._job and self._job["is_inline"]) else context.dialect
        self._matcher = Matcher(self.entries, TREE)
        self._unseen: dict[pytest.Item, None] = {}
        self._ids_by_file: dict[str, list[str]] = {}

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._unseen[item] = None

    def select(self, items: list[pytest.Item]) -> None:
        first_lines = {}
        for item in items:
            self._unseen.pop(item, None)
            if entries := self._account_for(item):
                first_lines[item] = min(entry.line for entry in entries)
                self._mark(item, entries)
        dropped = [item for item in items if item not in first_lines]
        items[:] = sorted((item for item in items if item in first_lines), key=lambda item: first_lines[item])
        if dropped:
            self._context.config.hook.pytest_deselected(items=dropped)
        if not self._job:  # a stage reports them itself
            self._report_unknown()

    def account_for_dropped(self) -> None:
        """Add to `selected` the tests that were dropped before `select` saw them. They still do not run."""
        for item in self._unseen:
            self._account_for(item)

    def nearest_to(self, entry: Entry) -> str | None:
        return nearest(entry.test, self._ids_by_file.get(file_of(entry.test), ()))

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

    def _report_unknown(self) -> None:
        unknown = [entry for entry, items in self.selected.items() if not items]
        for entry in unknown:
            best = self.nearest_to(entry) if len(unknown) <= MOST_SUGGESTIONS else None
            hint = f"; did you mean {best}?" if best else ""
            self._context.summary.warn(f"{place(self._path, entry.line)}: no collected test is {entry.test}{hint}")


class TrialHooks:
    """A trial of `reprieve verify`: exactly the listed tests, in order, up to the first failure."""

    def __init__(self, context: PluginContext, selector: Selector, recorder: Recorder | None) -> None:
        self._names = context.names
        self._selector = selector
        self._recorder = recorder
        self._files = {file_of(path) for entry in selector.entries for path in entry.paths}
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

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._has_failed |= report.failed or str(report.outcome) == "rerun"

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
