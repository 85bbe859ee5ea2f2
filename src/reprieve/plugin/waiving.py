"""Applying the waiver file to collected tests, and noting on each report what came of it."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from reprieve.machine import Machine
from reprieve.plugin import marks
from reprieve.plugin.hooks import Hooks
from reprieve.plugin.naming import Node, NodeNames
from reprieve.plugin.summary import Summary
from reprieve.results.forgiveness import forgives
from reprieve.text import excerpt
from reprieve.waivers.entry import SKIP, XFAIL, Entry
from reprieve.waivers.matching import Matcher

# The test list's entry that selected a test.
LISTED_AS = pytest.StashKey[Entry]()


class WaiverHooks(Hooks):
    def __init__(self, names: NodeNames, machine: Machine, summary: Summary) -> None:
        self._names = names
        self._machine = machine
        self._summary = summary
        self._path = Path()
        self._skipped_whole: list[str] = []
        self._matcher: Matcher | None = None

    def use(self, path: Path, matcher: Matcher) -> None:
        self._path, self._matcher = path, matcher

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        yield  # last, so that an entry's -m sees the marks that conftests add
        if self._matcher is None:
            return
        for item in self._worth_a_look(self._matcher, items):
            if entry := self.winner(self._matcher, item):
                marks.apply_action(item, entry, self._path)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """A waived file, class or folder that cannot be collected is skipped as a whole."""
        report = yield
        if isinstance(collector, pytest.Session) and self._skipped_whole:
            # `pytest file.py::test` would otherwise end with "found no collectors".
            not_found = getattr(collector, "_notfound", [])
            not_found[:] = [one for one in not_found if not one[0].startswith(tuple(self._skipped_whole))]
        error = collection_error(report)
        if self._matcher is None or error is None or not report.failed:
            return report
        entry = self.winner(self._matcher, collector)
        if entry and forgives(entry, marks.failure_of(error)):
            self._note(report, collector, marks.AppliedLine(entry, self._path), "skipped")
            if isinstance(collector, pytest.File):
                self._skipped_whole.append(f"{collector.path}::")
            report.outcome = "skipped"
            report.longrepr = (str(collector.path), 1, f"Skipped: {marks.report_text(entry)}")
        elif entry and entry.action == XFAIL:
            self._note_different_failure(report, collector, marks.AppliedLine(entry, self._path), error)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        applied = item.stash.get(marks.APPLIED, None)
        if applied is None:
            return report
        error = call.excinfo.value if call.excinfo else None
        if applied.entry.action == SKIP:
            if report.skipped:
                self._note(report, item, applied, "skipped")
        elif report.failed and error and not forgives(applied.entry, marks.failure_of(error)):
            self._note_different_failure(report, item, applied, error)
        elif hasattr(report, "wasxfail"):
            self._note(report, item, applied, "passed" if report.passed else "xfailed")
        return report

    def _worth_a_look(self, matcher: Matcher, items: list[pytest.Item]) -> Iterator[pytest.Item]:
        """Pass over most tests with two set look-ups: this loop is the plugin's cost on a big suite."""
        parent, named = None, None
        for item in items:
            if item.parent is not parent:
                parent = item.parent
                named = self._named_below(matcher, item)
            name = item.name
            if named is None or (named and (name in named or name.partition("[")[0] in named or not name.isascii())):
                yield item

    def _named_below(self, matcher: Matcher, item: pytest.Item) -> set[str] | None:
        if LISTED_AS in item.stash or not isinstance(item.parent, pytest.Module | pytest.Class):
            return None
        named: set[str] = set()
        for holder in self._names.of(item.parent):
            below = matcher.names_worth_a_look(holder)
            if below is None:
                return None
            named |= below
        return named

    def action_for(self, entry: Entry) -> str | None:
        """Of the line that waives a whole entry of a test list."""
        line = self._matcher and self._matcher.winner(
            [entry.test], self._machine.is_on, lambda one: not one.has_expression
        )
        return line.action if line else None

    def winner(self, matcher: Matcher, node: Node) -> Entry | None:
        spellings = self._names.of(node)
        if matcher.dialect.is_literal and LISTED_AS in node.stash:
            # There a waiver that equals a list's whole entry covers all that the entry runs.
            whole = matcher.winner([node.stash[LISTED_AS].test], self._machine.is_on)
            if whole and whole.test == node.stash[LISTED_AS].test:
                return whole
        return matcher.winner(spellings, self._machine.is_on, lambda entry: self._selects(entry, node))

    def _selects(self, entry: Entry, node: Node) -> bool:
        if not isinstance(node, pytest.Item):
            return not entry.has_expression
        from reprieve.plugin.expressions import selects

        try:
            return selects(entry, node)
        except ValueError as error:
            self._summary.warn(f"{marks.AppliedLine(entry, self._path).where}: {error}; the line waives nothing")
            return False

    def _note_different_failure(
        self, report: Any, node: Node, applied: marks.AppliedLine, error: BaseException
    ) -> None:
        if marks.is_timeout(error):
            why = "a timeout is never forgiven"
        else:
            why = f"it forgives only {excerpt(applied.entry.match or '', 200)}"
        text = f"The waiver at {applied.where} did not cover this failure: {why}."
        if hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection("reprieve", text)
        else:
            report.sections.append(("reprieve", text))
        first_line = marks.message_of(error).strip().partition("\n")[0]
        self._note(report, node, applied, "different", error=f"{type(error).__name__}: {first_line[:200]}")

    def _note(self, report: Any, node: Node, applied: marks.AppliedLine, state: str, error: str = "") -> None:
        # Plain values on the report, because that is what xdist carries to its controller.
        report.reprieve = {
            "test": self._names.of(node)[0],
            "state": state,
            "where": applied.where,
            "error": error,
        }


def collection_error(report: pytest.CollectReport) -> BaseException | None:
    """What a collector really raised: pytest wraps import and syntax errors in one of its own."""
    excinfo = getattr(getattr(report, "call", None), "excinfo", None)
    if excinfo is None:
        return None
    error: BaseException = excinfo.value
    is_wrapper = type(error).__name__ in ("CollectError", "ConftestImportFailure")
    return error.__cause__ if is_wrapper and error.__cause__ else error
