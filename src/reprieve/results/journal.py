"""Reading the journal, including one whose writer died."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

from reprieve.errors import ReprieveError
from reprieve.results.journal_writer import FORMAT, VERSION
from reprieve.results.last_output import output_records
from reprieve.results.metrics import Metric, read_metric
from reprieve.results.outcomes import FAILURES, SKIPS, Attempt, Failure, Outcome, Result

MAX_RECORD_BYTES = 64 * 1024 * 1024
DEATH = Failure("Crash", "the process died while this test was running")


@dataclass
class Journal:
    """What one pytest process recorded."""

    session: dict[str, Any] = field(default_factory=dict)
    results: dict[str, Result] = field(default_factory=dict)
    collectors: dict[str, Attempt] = field(default_factory=dict)  # files and classes that gave no tests
    selections: dict[str, dict[str, Any]] = field(default_factory=dict)  # by entry of a trial's list
    order: list[tuple[str, int]] = field(default_factory=list)  # each attempt as it began: its test and its index
    shared_teardowns: set[str] = field(default_factory=set)  # tests that ended a fixture which others used
    planned: dict[str, Any] = field(default_factory=dict)  # in a stage: what was reused, unknown, or given a limit
    exit_status: int | None = None  # None: pytest never reached its end
    failed_outside: bool = False  # a conftest or a plugin failed the session, whatever its tests did
    inner: list["Journal"] = field(default_factory=list)  # of each pytest that a wrapper started

    def attempts(self) -> list[Attempt]:
        """In the order in which they began, which is what tells a culprit from its victims."""
        return [*self.collectors.values(), *(_as_pytest_counts(self.results[test], at) for test, at in self.order)]


def _as_pytest_counts(result: Result, index: int) -> Attempt:
    """A rerun that skips takes the failure back. As an expected one, it still tells against the test's release."""
    own, last = result.attempts[index], result.attempts[-1]
    is_taken_back = last.outcome in SKIPS and own.outcome in FAILURES and own.worker == last.worker
    return replace(own, outcome=Outcome.XFAILED) if is_taken_back else own


def read_journal(path: str | os.PathLike[str]) -> Journal:
    """What a pytest run recorded. A test that started and never ended has crashed."""
    try:
        with open(path, "rb") as file:
            return parse_journal(file, Path(path))
    except OSError as error:
        raise ReprieveError(f"the journal cannot be read: {error.strerror}", Path(path)) from None


def parse_journal(file: IO[bytes], path: Path) -> Journal:
    builder = _JournalBuilder()
    for number, record in _records(file, path):
        try:
            if not builder.journal.session:
                _check_header(record, path)
            builder.take(record)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ReprieveError(f"a damaged journal record ({error!r})", path, number) from None
    if not builder.journal.session:
        raise ReprieveError("the journal is empty: pytest stopped before it could run anything", path)
    for record in output_records(path) if builder.journal.exit_status is None else ():
        builder.take(record)
    return builder.journal


def _records(file: IO[bytes], path: Path) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_RECORD_BYTES), b""), 1):
        if len(line) == MAX_RECORD_BYTES:
            raise ReprieveError("the journal record is larger than the limit of 64 MB", path, number)
        try:
            record = json.loads(line)
        except (ValueError, RecursionError):
            # Only the last line can be cut short by a kill.
            if line.strip() and (line.endswith(b"\n") or number == 1):
                raise ReprieveError("not a line of a Reprieve journal", path, number) from None
            continue
        yield number, record


def _check_header(record: Any, path: Path) -> None:
    if not isinstance(record, dict) or record.get("format") != FORMAT or record["event"] != "session":
        raise ReprieveError("not a Reprieve journal", path, 1)
    if record["version"] > VERSION:
        message = f"journal version {record['version']} is newer than this release reads; upgrade Reprieve"
        raise ReprieveError(message, path, 1)


class _JournalBuilder:
    """Folds records, in their order, into a `Journal`."""

    def __init__(self) -> None:
        self.journal = Journal()
        self._open: dict[tuple[str, str | None], int] = {}
        self._inner: dict[str, _JournalBuilder] = {}

    def take(self, record: dict[str, Any]) -> None:  # noqa: C901 - one case for each event
        match record["event"]:  # events that a later release adds are passed over
            case "session":
                self._begin(record)
            case "platform":
                self.journal.session["platforms"] = record["platforms"]
            case "collected":
                for test in record["tests"]:
                    self._result(test)
            case "collector":
                self.journal.collectors[_text(record["test"])] = _attempt(record)
            case "selected":
                self.journal.selections[record["entry"]] = record
            case "planned":
                self.journal.planned = record
            case "shared_teardown":
                self.journal.shared_teardowns.add(record["test"])
            case "start":
                self._start(record["test"], record.get("worker"))
            case "end":
                index = self._open.pop((record["test"], record.get("worker")))
                self._result(record["test"]).attempts[index] = _attempt(record)
            case "death":
                self._die(record)
            case "output":
                self._add_output(record.get("worker"), _text(record["text"]))
            case "inner":
                self._inner_builder(record["process"]).take(record["record"])
            case "finish":
                self.journal.exit_status = int(record["exit_status"])
                self.journal.failed_outside = bool(record.get("failed_outside"))

    def _begin(self, record: dict[str, Any]) -> None:
        if self.journal.session:
            raise ValueError("a second run begins here; keep one run in each journal")
        self.journal.session = record

    def _inner_builder(self, process: str) -> "_JournalBuilder":
        if process not in self._inner:
            self._inner[process] = _JournalBuilder()
            self.journal.inner.append(self._inner[process].journal)
        return self._inner[process]

    def _start(self, test: str, worker: str | None) -> None:
        attempts = self._result(test).attempts
        self._open[test, worker] = len(attempts)
        self.journal.order.append((test, len(attempts)))
        attempts.append(Attempt(Outcome.CRASHED, failure=DEATH, worker=worker, test=test))  # until it ends

    def _die(self, record: dict[str, Any]) -> None:
        key = record["test"], record.get("worker")
        if key not in self._open:  # a forked test can die after its end
            self._start(*key)
        self._result(key[0]).attempts[self._open[key]] = _attempt(record)

    def _add_output(self, worker: str | None, text: str) -> None:
        for (test, own), index in self._open.items():
            attempt = self._result(test).attempts[index]
            if own == worker and attempt.failure is DEATH:
                attempt.failure = replace(DEATH, output=text)

    def _result(self, test: str) -> Result:
        if test not in self.journal.results:
            self.journal.results[_text(test)] = Result(test)
        return self.journal.results[test]


def _attempt(record: dict[str, Any]) -> Attempt:
    error = record.get("error")
    return Attempt(
        outcome=Outcome(record["outcome"]),
        duration=float(record.get("duration", 0)),
        failure=_failure(error) if error else None,
        reason=record.get("reason"),
        waived="waiver" in record,
        worker=record.get("worker"),
        protection=_text(record.get("waiver", {}).get("protection", "")),
        metrics=tuple(map(_metric, record.get("metrics", ()))),
        test=record["test"],
        later_failures=tuple(map(_failure, record.get("later_errors", ()))),
    )


def _metric(record: dict[str, Any]) -> Metric:
    metric = read_metric(_text(record["name"]), *(record[key] for key in ("value", "unit", "better", "gate")))
    return metric._replace(value=None, problem=_text(record["problem"])) if record.get("problem") else metric


def _failure(error: dict[str, Any]) -> Failure:
    texts = {key: _text(error[key]) for key in ("type", "message", "text", "phase")}
    texts |= {key: _text(error.get(key, "")) for key in ("output", "shared_by")}
    return Failure(**texts, timed_out=bool(error.get("timed_out")))


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected text, found {type(value).__name__}")
    return value
