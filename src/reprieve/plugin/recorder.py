"""`--reprieve-journal`: record each test as it starts and ends.

Every process that runs tests writes its own lines, so under xdist a start is on disk before the test runs.
"""

import os
import platform
import time
from collections.abc import Generator
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypedDict

import pytest

from reprieve import __version__
from reprieve.plugin import marks
from reprieve.plugin.context import PluginContext
from reprieve.plugin.internals import collection_error
from reprieve.plugin.metrics import forget_metrics, measured_by
from reprieve.plugin.summary import WaiverNote
from reprieve.results.journal_writer import FORMAT, VERSION, JournalWriter
from reprieve.waivers.protection import protection

_IDS_PER_RECORD = 1000
_MAX_MESSAGE, _MAX_TEXT = 8 * 1024, 64 * 1024
# An attempt ends as the worst thing that any of its phases or subtests reported.
_OUTCOMES = ("passed", "xpassed", "skipped", "xfailed", "error", "failed")


class _EndRecord(TypedDict, total=False):
    """The fields of the journal's `end` and `collector` events."""

    test: str
    outcome: str
    duration: float
    reason: str
    error: dict[str, object]  # a `Failure`'s fields
    waiver: dict[str, str | None]
    metrics: list[dict[str, object]]  # each `Metric`'s fields


class Recorder:
    """Writes this process's lines of the journal."""

    def __init__(self, context: PluginContext, path: Path) -> None:
        self._worker: str | None = getattr(context.config, "workerinput", {}).get("workerid")
        self._writer = JournalWriter(path, fresh=self._worker is None)
        self._speaks_for_collection = self._worker in (None, "gw0")  # every worker collects the same tests
        self._context = context
        self._attempt: _EndRecord | None = None
        self._platforms = sorted(context.machine.names(probe=False))
        context.config.add_cleanup(self._writer.close)
        if self._worker is None:
            self._write_header(context.config)

    def write(self, event: str, **fields: object) -> None:
        if self._worker:
            fields["worker"] = self._worker
        self._writer.write(event, **fields)
        if self._writer.failure:
            self._context.summary.warn(str(self._writer.failure))

    def note_shared_teardown(self) -> None:
        if self._attempt is not None:
            self.write("shared_teardown", test=self._attempt["test"])

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.passed or not self._speaks_for_collection:
            return report
        record = _EndRecord(test=self._context.names.of(collector)[0], outcome="error" if report.failed else "skipped")
        error = collection_error(report)
        note: WaiverNote | None = getattr(report, "reprieve", None)
        if report.skipped:
            record["reason"] = _reason(report)
        if error and (report.failed or note):
            record["error"] = _describe(error, report.longreprtext if report.failed else "", "collect")
        if note:
            record["waiver"] = {"where": note["where"]}
        self.write("collector", **record)
        return report

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not self._speaks_for_collection:
            return
        tests = [self._context.names.of(item)[0] for item in session.items]
        for start in range(0, len(tests), _IDS_PER_RECORD):
            self.write("collected", tests=tests[start : start + _IDS_PER_RECORD])
        if (platforms := sorted(self._context.machine.names(probe=False))) != self._platforms:
            self.write("platform", platforms=platforms)

    # Attempts follow set-up and tear-down, which every retrying plugin repeats; its logging differs.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        forget_metrics(item)
        self._attempt = _EndRecord(test=self._context.names.of(item)[0], duration=0.0)
        if applied := item.stash.get(marks.APPLIED, None):
            self._attempt["waiver"] = {
                "where": applied.where,
                "action": applied.entry.action,
                "reason": applied.entry.reason,
                "protection": protection(applied.entry),
            }
        self.write("start", test=self._attempt["test"], time=round(time.time(), 3))
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._attempt is not None:
            _add_phase(self._attempt, report, call)
            if measured := measured_by(item):
                self._attempt["metrics"] = [metric._asdict() for metric in measured]
            if report.when == "teardown":
                # With --setup-only there is no call, and so no pass.
                self._end(self._attempt, self._attempt.get("outcome", "skipped"))
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        if self._attempt is not None:
            self._end(self._attempt, "interrupted")
        yield
        if self._worker is None:
            self.write("finish", exit_status=int(session.exitstatus), time=round(time.time(), 3))

    def _write_header(self, config: pytest.Config) -> None:
        xml = getattr(config.option, "xmlpath", None)
        self.write(
            "session",
            format=FORMAT,
            version=VERSION,
            id=os.urandom(16).hex(),
            time=round(time.time(), 3),
            platform=self._context.machine.given,
            stage=self._context.machine.stage,
            platforms=self._platforms,
            host=platform.node(),
            junit=xml and os.path.relpath(config.invocation_params.dir / xml, self._writer.path.parent),
            hash_seed=os.environ.get("PYTHONHASHSEED"),
            python=platform.python_version(),
            pytest=pytest.__version__,
            reprieve=__version__,
        )

    def _end(self, attempt: _EndRecord, outcome: str) -> None:
        self._attempt = None
        self.write("end", **{**attempt, "outcome": outcome, "duration": round(attempt["duration"], 6)})


def _add_phase(attempt: _EndRecord, report: pytest.TestReport, call: pytest.CallInfo[None]) -> None:
    attempt["duration"] += report.duration
    outcome = _outcome(report)
    earlier = attempt.get("outcome")
    if outcome is None or (earlier and _OUTCOMES.index(outcome) <= _OUTCOMES.index(earlier)):
        return
    attempt["outcome"] = outcome
    if outcome in ("skipped", "xfailed", "xpassed"):
        attempt["reason"] = _reason(report)
    if outcome in ("xfailed", "error", "failed"):
        # A strict xfail that passes has failed without an exception.
        error = call.excinfo.value if call.excinfo else pytest.fail.Exception(report.longreprtext)
        attempt["error"] = _describe(error, report.longreprtext, report.when)


def _outcome(report: pytest.TestReport) -> str | None:
    is_expected = hasattr(report, "wasxfail")
    if report.failed:
        return "failed" if report.when == "call" else "error"
    if report.skipped:
        return "xfailed" if is_expected else "skipped"
    if report.when == "call":
        return "xpassed" if is_expected else "passed"
    return None


def _reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    return str(getattr(report, "wasxfail", ""))


def _describe(error: BaseException, text: str, phase: str) -> dict[str, object]:
    failure = marks.failure_of(error)
    message, text = _shorten(failure.message, _MAX_MESSAGE), _shorten(text, _MAX_TEXT)
    return asdict(replace(failure, message=message, text=text, phase=phase))


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[...]\n{text[-limit // 2 :]}"
