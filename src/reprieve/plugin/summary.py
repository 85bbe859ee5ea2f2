"""The plugin's line in pytest's header, and its closing summary."""

from collections import Counter
from typing import Any, Literal, TypedDict, get_args

import pytest

from reprieve.errors import place
from reprieve.machine import Machine
from reprieve.text import counted, printable
from reprieve.waivers.document import Document

_SHOWN = 10
# A test with several reports, from subtests or tear-down, counts as the worst of them, which is the last here.
NoteState = Literal["skipped", "passed", "xfailed", "different"]


class WaiverNote(TypedDict):
    """What came of a waiver, as `report.reprieve`. xdist carries only plain values to its controller."""

    test: str
    state: NoteState
    where: str  # the waiver's file and line
    error: str  # the failure that it did not cover


class Summary:
    """Gathers notes and warnings, xdist's workers' too, and shows them at the end."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._list = ""
        # Not Python warnings: with `-W error`, one bad line would stop every test.
        self._warnings: dict[str, None] = {}
        self._errors: dict[str, None] = {}
        self._has_deselected = False
        self._notes: dict[str, WaiverNote] = {}

    def describe(self, document: Document) -> None:
        self._list = f"{counted(len(document.waivers), 'waiver')} in {place(document.path)}"
        for bad in document.bad_lines:
            self.warn(str(bad) if bad.is_conflict else f"{bad}; the line waives nothing")

    def warn(self, message: str) -> None:
        self._warnings[message] = None

    def fail(self, message: str) -> None:
        """The tests still run, and the session fails at its end."""
        self._errors[message] = None

    def pytest_report_header(self) -> str | None:
        stage, platform = self._machine.stage, self._machine.given
        parts = [self._list, stage and f"stage {stage}", platform and f"platform {platform}"]
        return printable("reprieve: " + ", ".join(filter(None, parts))) if any(parts) else None

    def pytest_runtest_logreport(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        note: WaiverNote | None = getattr(report, "reprieve", None)
        if note and str(report.outcome) != "rerun":  # only the last attempt decides
            earlier = self._notes.get(note["test"], note)
            self._notes[note["test"]] = max(earlier, note, key=lambda one: get_args(NoteState).index(one["state"]))

    pytest_collectreport = pytest_runtest_logreport

    def pytest_deselected(self) -> None:
        self._has_deselected = True

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        warnings, errors, has_deselected = getattr(node, "workeroutput", {}).get("reprieve", ((), (), False))
        self._errors |= dict.fromkeys(errors)
        self._has_deselected |= has_deselected
        for message in warnings:
            self.warn(message)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for message in self._machine.warnings:
            self.warn(message)
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["reprieve"] = (list(self._warnings), list(self._errors), self._has_deselected)
        is_all_waived = self._notes and not self._errors and not self._has_deselected
        if self._errors and session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED  # also where it is already, so that the journal knows
        elif session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and is_all_waived:
            session.exitstatus = pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if not self._notes and not self._warnings and not self._errors:
            return
        terminalreporter.section("reprieve")
        limit = None if terminalreporter.verbosity > 0 else _SHOWN
        _write_some(terminalreporter, [f"error: {message}" for message in self._errors], limit, red=True)
        _write_some(terminalreporter, [f"warning: {message}" for message in self._warnings], limit, yellow=True)
        if not self._notes:
            return
        count = Counter(note["state"] for note in self._notes.values())
        terminalreporter.line(
            f"{count['skipped'] + count['xfailed']} waived ({count['skipped']} skipped, {count['xfailed']} xfailed), "
            f"{count['passed']} passed although waived, {count['different']} failed differently"
        )
        _write_some(terminalreporter, self._lines("different", "failed differently"), limit, red=True)
        _write_some(terminalreporter, self._lines("passed", "passed although waived"), limit, green=True)
        if count["passed"]:
            terminalreporter.line("To prove a test healthy and unwaive it: reprieve verify TEST --apply")

    def _lines(self, state: NoteState, label: str) -> list[str]:
        notes = (note for note in self._notes.values() if note["state"] == state)
        return sorted(f"{label}: {note['test']} ({note['where']}) {note['error']}".rstrip() for note in notes)


def _write_some(terminal: Any, lines: list[str], limit: int | None, **markup: bool) -> None:
    for line in lines[:limit]:
        terminal.line(printable(line), **markup)
    if limit and len(lines) > limit:
        terminal.line(f"... and {len(lines) - limit} more (-v shows all)")
