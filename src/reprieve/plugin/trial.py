"""A trial of `reprieve verify`: exactly the listed tests, in order, up to the first failure."""

from collections.abc import Generator
from fnmatch import fnmatch
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from reprieve.plugin.hooks import Hooks
from reprieve.plugin.selecting import Selector
from reprieve.waivers.ids import file_of

if TYPE_CHECKING:
    from reprieve.plugin.recorder import Recorder


class TrialHooks(Hooks):
    def __init__(self, selector: Selector, recorder: "Recorder | None") -> None:
        self._selector = selector
        self._recorder = recorder
        self._files = {file_of(path) for entry in selector.entries for path in entry.paths}
        self._has_failed = False
        self._collected: list[pytest.Item] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_ignore_collect(self, collection_path: Path, config: pytest.Config) -> Generator[None, object, object]:
        is_ignored = yield
        if is_ignored and self._recorder and config.option.collectonly and _holds_tests(collection_path, config):
            # A conftest may leave a file out on this machine alone, and its tests still rely on their waiver.
            for test in self._selector.names.roots.ids_of(collection_path)[:1]:
                self._recorder.write("collector", test=test, outcome="skipped", reason="pytest ignores it here")
        return is_ignored or self._is_unwanted(collection_path)

    def _is_unwanted(self, collection_path: Path) -> bool | None:
        """Where pytest has to search for the files, as with --pyargs, do not import all the others."""
        if collection_path.suffix != ".py" or not all(file.endswith(".py") for file in self._files):
            return None
        is_wanted = any(("/" + collection_path.as_posix()).endswith("/" + file) for file in self._files)
        return None if is_wanted else True

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected.append(item)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        yield
        selected = self._selector.selected
        position = {item: index for index, group in enumerate(selected.values()) for item in group}
        items.sort(key=lambda item: position.get(item, len(position)))  # other plugins reorder too
        if self._recorder:
            # A test that a conftest leaves out, as for want of --runslow, still relies on its waiver.
            self._selector.account_for(self._collected)
            for entry, group in selected.items():
                tests = [self._selector.names.of(item)[0] for item in group]
                hint = None if group else self._selector.nearest_to(entry)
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
