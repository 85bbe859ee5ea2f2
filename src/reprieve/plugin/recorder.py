"""`--reprieve-journal`: record each test as it starts and ends.

Every process that runs tests writes its own lines, so under xdist a start is on disk before the test runs.
"""

import os
import platform
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from reprieve import __version__
from reprieve.machine import Machine
from reprieve.plugin import marks
from reprieve.plugin.hooks import Hooks
from reprieve.plugin.metrics import forget_metrics, measured_by
from reprieve.plugin.naming import NodeNames
from reprieve.plugin.summary import Summary
from reprieve.plugin.waiving import collection_error
from reprieve.results.journal_writer import FORMAT, VERSION, JournalWriter
from reprieve.waivers.protection import protection

_IDS_PER_RECORD = 1000
_MAX_MESSAGE, _MAX_TEXT = 8 * 1024, 64 * 1024
# An attempt ends as the worst thing that any of its phases or subtests reported.
_OUTCOMES = ("passed", "xpassed", "skipped", "xfailed", "error", "failed")


class Recorder(Hooks):
    def __init__(self, config: pytest.Config, path: Path, names: NodeNames, machine: Machine, summary: Summary) -> None:
        self._worker: str | None = getattr(config, "workerinput", {}).get("workerid")
        self._writer = JournalWriter(path, fresh=self._worker is None)
        self._names = names
        self._machine = machine
        self._summary = summary
        self._attempt: dict[str, Any] | None = None
        self._platforms = sorted(machine.names(probe=False))
        config.add_cleanup(self._writer.close)
        if self._worker is None:
            self._write_header(config)

    def write(self, event: str, **fields: object) -> None:
        if self._worker:
            fields["worker"] = self._worker
        self._writer.write(event, **fields)
        if self._writer.failure:
            self._summary.warn(str(self._writer.failure))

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
        record: dict[str, Any] = {"outcome": "error" if report.failed else "skipped"}
        error = collection_error(report)
        note = getattr(report, "reprieve", None)
        if report.skipped:
            record["reason"] = _reason(report)
        if error and (report.failed or note):
            record["error"] = _describe(error, report.longreprtext if report.failed else "", "collect")
        if note:
            record["waiver"] = {"where": note["where"]}
        self.write("collector", test=self._names.of(collector)[0], **record)
        return report

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not self._speaks_for_collection:
            return
        tests = [self._names.of(item)[0] for item in session.items]
        for start in range(0, len(tests), _IDS_PER_RECORD):
            self.write("collected", tests=tests[start : start + _IDS_PER_RECORD])
        if (platforms := sorted(self._machine.names(probe=False))) != self._platforms:
            self.write("platform", platforms=platforms)

    # Attempts follow set-up and tear-down, which every retrying plugin repeats; its logging differs.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        forget_metrics(item)
        self._attempt = {"test": self._names.of(item)[0], "duration": 0.0}
        if applied := item.stash.get(marks.APPLIED, None):
            entry = applied.entry
            self._attempt["waiver"] = {
                "where": applied.where,
                "action": entry.action,
                "reason": entry.reason,
                "protection": protection(entry),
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

    @property
    def _speaks_for_collection(self) -> bool:
        return self._worker in (None, "gw0")  # every worker collects the same tests

    def _write_header(self, config: pytest.Config) -> None:
        xml = getattr(config.option, "xmlpath", None)
        self.write(
            "session",
            format=FORMAT,
            version=VERSION,
            id=os.urandom(16).hex(),
            time=round(time.time(), 3),
            platform=self._machine.given,
            stage=self._machine.stage,
            platforms=self._platforms,
            host=platform.node(),
            junit=xml and os.path.relpath(config.invocation_params.dir / xml, self._writer.path.parent),
            hash_seed=os.environ.get("PYTHONHASHSEED"),
            python=platform.python_version(),
            pytest=pytest.__version__,
            reprieve=__version__,
        )

    def _end(self, attempt: dict[str, Any], outcome: str) -> None:
        self._attempt = None
        self.write("end", **{**attempt, "outcome": outcome, "duration": round(attempt["duration"], 6)})


def _add_phase(attempt: dict[str, Any], report: pytest.TestReport, call: pytest.CallInfo[None]) -> None:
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
    return {
        "type": type(error).__name__,
        "message": _shorten(marks.message_of(error), _MAX_MESSAGE),
        "text": _shorten(text, _MAX_TEXT),
        "phase": phase,
        "timed_out": marks.is_timeout(error),
    }


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[...]\n{text[-limit // 2 :]}"
