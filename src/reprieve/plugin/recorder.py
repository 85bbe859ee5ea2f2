"""`--reprieve-journal`: record each test as it starts and ends.

Every process that runs tests writes its own lines, so under xdist a start is on disk before the test runs.
"""

import os
import platform
import time
from collections.abc import Generator
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

import pytest

from reprieve import __version__
from reprieve.plugin import internals, marks
from reprieve.plugin.context import Node, PluginContext
from reprieve.plugin.failures import failure_in, is_death, shared_by
from reprieve.plugin.flags import flags_that_matter
from reprieve.plugin.inner import InnerJournals
from reprieve.plugin.metrics import forget_metrics, measured_by
from reprieve.plugin.output import LastingOutput
from reprieve.plugin.summary import WaiverNote
from reprieve.results.failure_text import cut, end_of_output, fit_to_show
from reprieve.results.journal_writer import FORMAT, VERSION, JournalWriter
from reprieve.results.last_output import last_output
from reprieve.results.outcomes import Failure
from reprieve.waivers.protection import protection
from reprieve.waivers.wrapper import wrapped_entry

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
    later_errors: list[dict[str, object]]  # of other subtests, or of the tear-down
    waiver: dict[str, str | None]
    metrics: list[dict[str, object]]  # each `Metric`'s fields


@dataclass
class _Call:
    """What is known of the running test's call before pytest reports it."""

    is_running: bool = False  # so a report is a subtest's
    subtests: set[str | None] = field(default_factory=set)  # their outcomes
    error: BaseException | None = None
    error_types: set[type] = field(default_factory=set)  # of the failures so far


class Recorder:
    """Writes this process's lines of the journal."""

    def __init__(self, context: PluginContext, path: Path) -> None:
        self._worker: str | None = getattr(context.config, "workerinput", {}).get("workerid")
        self._writer = JournalWriter(path, fresh=self._worker is None)
        self._speaks_for_collection = self._worker in (None, "gw0")  # every worker collects the same tests
        self._context = context
        self._attempt: _EndRecord | None = None
        self._platforms = sorted(context.machine.names(probe=False))
        self._output = LastingOutput(context.config, path, self._worker)
        self._call = _Call()
        self._inner: InnerJournals | None = None
        self._attempts_process: int | None = None
        self._running: str | None = None  # known to the parent of a forked test too
        if self._worker is None:
            self._write_header(context.config)

    @property
    def _is_stray(self) -> bool:
        """Whether this is a child that a test has forked, and that has fallen back into pytest."""
        return self._attempts_process not in (None, os.getpid())

    def write(self, event: str, **fields: object) -> None:
        if self._is_stray:
            return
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
        error = internals.collection_error(report)
        note: WaiverNote | None = getattr(report, "reprieve", None)
        if report.skipped:
            record["reason"] = _reason(report)
        if error and (report.failed or note):
            record["error"] = self._describe(collector, error, "collect", report.longreprtext if report.failed else "")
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
        if self._attempt is not None and (error := self._call.error):  # pytest-retry tries again before it reports
            self._attempt["error"] = self._describe(item, error, "call")
            self._end(self._attempt, "failed")
        self._call = _Call()
        self._attempts_process = self._attempts_process or os.getpid()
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
    def pytest_runtest_call(self) -> Generator[None]:
        self._call.is_running = True
        self._inner = InnerJournals(self._writer.path) if wrapped_entry(self._running or "") else None
        try:
            return (yield)
        except BaseException as error:
            self._call.error = error
            raise
        finally:
            self._call.is_running = False
            self._copy_inner_journals()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["reprieve_journal"] = str(self._writer.path)  # an inner pytest has no flag for it

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        error, self._call.error = self._call.error or (call.excinfo.value if call.excinfo else None), None
        if self._attempt is None:
            return report
        if report.failed and error and "error" in self._attempt and shared_by(error, self._context.names):
            self._end(own := self._attempt, own["outcome"])  # neither failure may hide the other
            self._attempt = _EndRecord(test=own["test"], duration=0.0)
            self.write("start", test=own["test"], time=round(time.time(), 3))
        self._add_phase(self._attempt, item, report, error)
        if measured := measured_by(item):
            self._attempt["metrics"] = [metric._asdict() for metric in measured]
        if report.when == "teardown":
            # With --setup-only there is no call, and so no pass.
            self._end(self._attempt, self._attempt.get("outcome", "skipped"))
        elif report.sections:
            self._output.hold(end_of_output(internals.captured_by(item)))
        return report

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not is_death(report):
            return
        if node := getattr(report, "node", None):  # in xdist's controller
            self.write("output", worker=node.gateway.id, text=last_output(self._writer.path, node.gateway.id))
        elif test := self._running:
            failure = Failure("Crash", report.longreprtext, output=last_output(self._writer.path, self._worker))
            self.write("death", test=test, outcome="crashed" if report.failed else "xfailed", error=asdict(failure))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        self._running = self._context.names.of(item)[0]
        return (yield)

    @pytest.hookimpl(wrapper=True, optionalhook=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> Generator[None, object, object]:
        result = yield
        internals.before_timeout_kills(item, partial(self._note_timeout, settings.timeout))
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        if self._attempt is not None:
            self._end(self._attempt, "interrupted")
        yield

    def finish(self, status: int, failed_outside: bool) -> None:
        outside = {"failed_outside": True} if failed_outside else {}
        self.write("finish", exit_status=status, time=round(time.time(), 3), **outside)
        self._output.remove()

    def close(self) -> None:
        self._writer.close()

    def _copy_inner_journals(self) -> None:
        if self._inner and not self._is_stray:
            self._inner.copy(self.write)

    def _note_timeout(self, seconds: float) -> None:
        self._copy_inner_journals()
        if self._attempt is not None:
            output = last_output(self._writer.path, self._worker)
            failure = Failure("Failed", f"Timeout (>{seconds}s) from pytest-timeout.", timed_out=True, output=output)
            self.write("death", test=self._attempt["test"], outcome="crashed", error=asdict(failure))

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
            arguments=flags_that_matter(config),
            python=platform.python_version(),
            versions=None if self._context.is_trial else self._context.machine.versions,  # its command knows them
            pytest=pytest.__version__,
            reprieve=__version__,
        )

    def _end(self, attempt: _EndRecord, outcome: str) -> None:
        self._attempt = None
        self.write("end", **{**attempt, "outcome": outcome, "duration": round(attempt["duration"], 6)})
        if not self._is_stray:
            self._attempts_process = None
            self._output.hold("")

    def _add_phase(
        self, attempt: _EndRecord, item: pytest.Item, report: pytest.TestReport, error: BaseException | None
    ) -> None:
        attempt["duration"] += report.duration
        outcome, earlier = _outcome(report), attempt.get("outcome")
        if self._call.is_running:
            self._call.subtests.add(outcome)
            if outcome in ("passed", "skipped"):
                return
        elif outcome == "passed" and self._call.subtests == {"skipped"}:
            attempt["outcome"], attempt["reason"] = "skipped", "all its subtests were skipped"
            return
        if report.failed and error:
            # Once for each type, since a test can have thousands of subtests.
            if earlier == "failed" and type(error) not in self._call.error_types:
                later = self._describe(item, error, report.when, report.longreprtext)
                attempt.setdefault("later_errors", []).append(later)
            self._call.error_types.add(type(error))
        if outcome is None or (earlier and _OUTCOMES.index(outcome) <= _OUTCOMES.index(earlier)):
            return
        attempt["outcome"] = outcome
        if outcome in ("skipped", "xfailed", "xpassed"):
            attempt["reason"] = _reason(report)
        if outcome in ("xfailed", "error", "failed"):
            # A strict xfail that passes has failed without an exception.
            error = error or pytest.fail.Exception(report.longreprtext)
            attempt["error"] = self._describe(item, error, report.when, report.longreprtext)

    def _describe(self, node: Node, error: BaseException, phase: str, text: str = "") -> dict[str, object]:
        shows_chains = self._context.config.getoption("tbstyle", "auto") not in ("no", "line")
        failure = failure_in(node, error, self._context.names, text if shows_chains else "")
        message, text = cut(failure.message, _MAX_MESSAGE), cut(failure.text, _MAX_TEXT)
        return asdict(replace(failure, message=message, text=text, phase=phase, output=fit_to_show(failure.output)))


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
