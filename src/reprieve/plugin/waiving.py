"""Applying the waiver file to collected tests, and noting on each report what came of it."""

import sys
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from reprieve.files import TextFile
from reprieve.plugin import internals, marks
from reprieve.plugin.context import Node, PluginContext, is_repeated
from reprieve.plugin.expressions import selects
from reprieve.plugin.failures import failure_in, is_death, remember_output, shared_by
from reprieve.plugin.marks import LISTED_AS, AppliedLine
from reprieve.plugin.summary import NoteState, WaiverNote
from reprieve.results.forgiveness import forgives
from reprieve.results.outcomes import SHARED_BY_PROPERTY, Failure
from reprieve.text import excerpt
from reprieve.waivers.document import waiver_document
from reprieve.waivers.entry import SKIP, XFAIL, Entry
from reprieve.waivers.matching import Matcher


class WaiverHooks:
    """Marks the waived tests. Without a waiver file it still notes what came of a test list's actions."""

    def __init__(self, context: PluginContext) -> None:
        self.only_entry: Entry | None = None  # of this process; a file that fails on import belongs to it
        self._context = context
        self._path = context.waivers or Path()
        self._skipped_whole: list[str] = []
        self._matcher = Matcher([], context.dialect)
        if context.waivers:
            document = waiver_document(TextFile.read(self._path), context.dialect)
            context.summary.describe(document)
            self._matcher = Matcher(document.entries, context.dialect)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None]:
        yield  # last, so that an entry's -m sees the marks that conftests add
        for item in self._worth_a_look(items):
            if entry := self.line_for(item):
                marks.apply_action(item, entry, self._path)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """A waived file, class or folder that cannot be collected is skipped as a whole."""
        report = yield
        if isinstance(collector, pytest.Session) and self._skipped_whole:
            internals.forget_not_found(collector, tuple(self._skipped_whole))
        error = internals.collection_error(report) if report.failed else None
        if error is None or not (entry := self.line_for(collector)):
            return report
        applied, failure = AppliedLine(entry, self._path), failure_in(collector, error, self._context.names)
        if forgives(entry, failure):
            self._note(report, collector, applied, "skipped")
            if isinstance(collector, pytest.File):
                self._skipped_whole.append(f"{collector.path}::")
            report.outcome = "skipped"
            report.longrepr = (str(collector.path), 1, f"Skipped: {marks.report_text(entry)}")
        elif entry.action == XFAIL:
            self._note_different_failure(report, collector, applied, failure)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if call.excinfo and call.when != "call" and (holder := shared_by(call.excinfo.value, self._context.names)):
            item.user_properties.append((SHARED_BY_PROPERTY, holder))
        if call.excinfo and call.when == "setup":
            remember_output(item, call.excinfo.value)
        applied = item.stash.get(marks.APPLIED, None)
        if applied is None:
            return (yield)
        marks.Forgiven.ask = lambda error: forgives(applied.entry, failure_in(item, error, self._context.names))
        report = yield
        failure = failure_in(item, call.excinfo.value, self._context.names) if call.excinfo and report.failed else None
        if applied.entry.action == SKIP:
            if report.skipped:
                self._note(report, item, applied, "skipped")
        elif failure and not forgives(applied.entry, failure):
            self._note_different_failure(report, item, applied, failure)
        elif hasattr(report, "wasxfail"):
            self._note(report, item, applied, "passed" if report.passed else "xfailed")
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """pytest-forked lets any xfail mark forgive a crash."""
        if is_death(report) and getattr(report, "wasxfail", "").startswith("reason: waived"):
            del report.wasxfail
            report.outcome = "failed"
            report.sections.append(("reprieve", "Its waiver did not cover this failure: a crash is never forgiven."))

    def action_for(self, entry: Entry) -> str | None:
        """Of the line that waives a whole entry of a test list."""
        line = self._matcher.winner([entry.test], self._context.machine.is_on, lambda one: not one.has_expression)
        return line.action if line else None

    def line_for(self, node: Node) -> Entry | None:
        return self.winner(self._matcher, node)

    def winner(self, matcher: Matcher, node: Node) -> Entry | None:
        is_on = self._context.machine.is_on
        listed = node.stash.get(LISTED_AS, None if isinstance(node, pytest.Item) else self.only_entry)
        if matcher.dialect.is_literal and listed:
            # There a waiver that equals a list's whole entry covers all that the entry runs.
            whole = matcher.winner([listed.test], is_on)
            if whole and whole.test == listed.test:
                return whole
        return matcher.winner(self._context.names.of(node), is_on, lambda entry: self._selects(entry, node))

    def _worth_a_look(self, items: list[pytest.Item]) -> Iterator[pytest.Item]:
        """The list is asked once for each class or file, so a test that it does not name costs next to nothing."""
        parent, named, may_repeat = None, None, "pytest_repeat" in sys.modules
        for item in items:
            if item.parent is not parent:
                parent, named = item.parent, self._named_beside(item)
            name = item.name
            is_named = named and (name in named or name.partition("[")[0] in named)
            if named is None or is_named or (named and (not name.isascii() or (may_repeat and is_repeated(item)))):
                yield item

    def _named_beside(self, item: pytest.Item) -> set[str] | None:
        """The tests that lines name in this one's class or file. None if a line may cover them without naming them."""
        if LISTED_AS in item.stash or not isinstance(item.parent, pytest.Module | pytest.Class):
            return None
        named: set[str] = set()
        for holder in self._context.names.of(item.parent):
            if (below := self._matcher.names_worth_a_look(holder)) is None:
                return None
            named |= below
        return named

    def _selects(self, entry: Entry, node: Node) -> bool:
        try:
            return selects(entry, node) if isinstance(node, pytest.Item) else not entry.has_expression
        except ValueError as error:
            self._context.summary.warn(f"{AppliedLine(entry, self._path).where}: {error}; the line waives nothing")
            return False

    def _note_different_failure(self, report: Any, node: Node, applied: AppliedLine, failure: Failure) -> None:
        match = excerpt(applied.entry.match or "", 200)
        why = "a timeout is never forgiven" if failure.timed_out else f"it forgives only {match}"
        if failure.shared_by:
            why = "it is the tear-down of a fixture that other tests share"
        text = f"The waiver at {applied.where} did not cover this failure: {why}."
        if hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection("reprieve", text)
        else:
            report.sections.append(("reprieve", text))
        first_line = failure.message.strip().partition("\n")[0]
        self._note(report, node, applied, "different", error=f"{failure.type}: {first_line[:200]}")

    def _note(self, report: Any, node: Node, applied: AppliedLine, state: NoteState, error: str = "") -> None:
        test = self._context.names.of(node)[0]
        report.reprieve = WaiverNote(test=test, state=state, where=applied.where, error=error)
