"""JUnit XML, from any producer."""

import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

from reprieve.errors import ReprieveError
from reprieve.results.failure_text import MAX_OUTPUT, end_of_output, failure_from_junit
from reprieve.results.metrics import Metric, from_properties
from reprieve.results.outcomes import (
    FAILURES,
    MACHINE_PROPERTY,
    SHARED_BY_PROPERTY,
    STOPPED_PROPERTY,
    Attempt,
    Failure,
    Outcome,
)
from reprieve.results.report import Report, minor_version, read_versions
from reprieve.results.xml_stream import CaseStream
from reprieve.text import counted, read_time

# From a classname, a file and whether pytest wrote them: the pytest id of that class or file, and any stage before it.
Locator = Callable[[str, str | None, bool], tuple[str, str | None] | None]

MAX_DEPTH = 100
_MAX_NAME = 64 * 1024
_RETRIES = frozenset({"flakyFailure", "flakyError", "rerunFailure", "rerunError"})  # Surefire's and nextest's
_OUTPUT_TITLE = re.compile(r"(?m)^-+ Captured (?:Log|Out|Err) -+\n")  # pytest's
_BY_STATUS = {
    **dict.fromkeys(("disabled", "notrun", "skipped", "ignored", "pending", "suppressed"), Outcome.SKIPPED),
    **dict.fromkeys(("fail", "failed", "failure"), Outcome.FAILED),
    **dict.fromkeys(("error", "errored"), Outcome.ERROR),
}


def read_junit(file: IO[bytes], path: Path, locate: Locator) -> Report:
    report = Report(path)
    report.attempts = _JunitReader(report, locate).attempts(CaseStream(file, path))
    return report


class _JunitReader:
    """Turns elements into attempts, and fills in the report as it learns about the run."""

    def __init__(self, report: Report, locate: Locator) -> None:
        self._report = report
        self._locate = locate
        self._prefix_of = lru_cache(maxsize=1024)(self._find_prefix)
        self._suite: Any = None
        self._is_pytest = False
        self._has_failure = False
        self._numbers = itertools.count()
        self._scopes: dict[str | None, int] = defaultdict(self._numbers.__next__)  # of this suite, by file
        self._process: str | None = None
        self._machines: set[str] = set()
        self._setup_outputs: dict[tuple[str, str], str] = {}

    def attempts(self, stream: CaseStream) -> Iterator[Attempt]:
        claimed = None
        for element in stream:
            if element.tag.endswith("testcase"):
                yield from self._attempts_of(element)
            elif element.tag.endswith("testsuite") or claimed is None:  # the root counts only if it has no suites
                claimed = max(claimed or 0, _count(element.get("failures")) + _count(element.get("errors")))
        self._report.identity = stream.digest.hexdigest()
        if claimed and not self._has_failure and not self._report.problem:
            self._report.problem = f"it counts {counted(claimed, 'failure')}, and lists none"

    def _attempts_of(self, case: Any) -> list[Attempt]:
        if case.getparent() is not self._suite:
            self._enter(case.getparent())
        test, is_node_id = self._name(case)
        if not test:
            return []
        # A title in words, as Jest has them, can be given to any number of tests.
        is_title = not is_node_id and " " in test
        scope = next(self._numbers) if is_title else self._scopes[None if is_node_id else case.get("file")]
        retried = []
        children: dict[str, Any] = {}
        for child in case[:]:
            tag = child.tag.rpartition("}")[2]
            children.setdefault(tag, child)
            if tag in _RETRIES:
                retried.append(_failure(child, child))
        outcome, failure = _ending(case, children)
        if failure and failure.phase == "setup":
            failure = self._with_fixtures_output(failure)
        if failure or retried:
            self._has_failure = True
        duration, metrics = seconds(case.get("time")), _metrics(case) if "properties" in children else ()
        last = Attempt(outcome, duration, failure, None, False, self._process, "", metrics, test, is_node_id, "", scope)
        if not retried:
            return [last]
        return [
            *(replace(last, outcome=Outcome.FAILED, duration=None, failure=one, metrics=()) for one in retried),
            last,
        ]

    def _with_fixtures_output(self, failure: Failure) -> Failure:
        """Of a shared fixture that cannot start, only the first test has the output."""
        key = (failure.whole, failure.text.rpartition("\n")[2])
        if failure.output:
            self._setup_outputs[key] = failure.output
        return replace(failure, output=self._setup_outputs.get(key, ""))

    def _enter(self, suite: Any) -> None:
        holders = [suite, *suite.iterancestors()]
        if len(holders) > MAX_DEPTH:
            message = f"suites are nested deeper than the limit of {MAX_DEPTH}"
            raise ReprieveError(message, self._report.path, suite.sourceline)
        self._suite = suite
        self._is_pytest = any(holder.get("name") in ("pytest", "pytest tests") for holder in holders)
        self._prefix_of.cache_clear()
        self._scopes.clear()
        self._process = str(self._scopes[None]) if self._is_pytest else None  # pytest writes one suite for each run
        self._report.repeats_are_retries |= self._is_pytest
        if self._is_pytest and suite.find(f"properties/property[@name='{STOPPED_PROPERTY}']") is not None:
            self._report.problem = "pytest stopped early, so some of its tests never ran"
        self._report.host = self._report.host or suite.get("hostname")
        self._report.time = self._report.time or read_time(suite.get("timestamp"))
        if self._is_pytest:
            self._note_machine(suite.find(f"properties/property[@name='{MACHINE_PROPERTY}']"))

    def _note_machine(self, element: Any) -> None:
        """A file that was merged from several machines' is from no one of them."""
        text, report = "" if element is None else element.get("value", ""), self._report
        if text in self._machines:
            return
        self._machines.add(text)
        report.platforms, report.python, report.versions = [], None, None
        if len(self._machines) == 1:
            with suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
                told = json.loads(text)
                report.platforms = [name for name in told["names"] if name.isidentifier()]
                report.python, report.versions = minor_version(told["python"]), read_versions(told.get("versions"))

    def _name(self, case: Any) -> tuple[str | None, bool]:
        """The test's name in the history, and whether that is a pytest id."""
        name, classname, file = case.get("name"), case.get("classname", ""), case.get("file")
        prefix, is_node_id = self._prefix_of(classname, file)
        if not name:
            self._report.problem = "a test case has no name, as when pytest is interrupted"
            return None, False
        if classname == "pytest" and name == "internal":
            told = case[0].get("message", "")[:300] if len(case) else ""  # a stage's report says what its trouble was
            self._report.problem = "pytest had an internal error" if told in ("", "internal error") else told
            return None, False
        if len(prefix) + len(name) > _MAX_NAME:
            raise ReprieveError("a test's name is longer than the limit of 64 KB", self._report.path, case.sourceline)
        if not classname and self._is_pytest and len(case) and case[0].get("message", "").startswith("collection "):
            found = self._locate(name, file, True)  # a file that could not be collected
            return (found[0], True) if found else (name, False)
        if is_node_id and "@" in name:  # xdist's loadgroup adds @group
            at = name.find("@", max(0, name.rfind("]")))
            name = name[:at] if at > 0 else name
        if prefix == f"{name}.":  # CTest and Jest give each test a class of its own name
            return name, is_node_id
        return prefix + name, is_node_id

    def _find_prefix(self, classname: str, file: str | None) -> tuple[str, bool]:
        if found := classname and self._locate(classname, file, self._is_pytest):
            self._report.stage = self._report.stage or found[1]
            self._report.repeats_are_retries = True
            return f"{found[0]}::", True
        holder = classname or self._suite.get("name")
        return (f"{holder}." if holder else ""), False


def _ending(case: Any, children: dict[str, Any]) -> tuple[Outcome, Failure | None]:
    if "failure" in children:
        return Outcome.FAILED, _failure(children["failure"], case)
    if "error" in children:
        return Outcome.ERROR, _failure(children["error"], case)
    if "skipped" in children:
        return Outcome.XFAILED if children["skipped"].get("type") == "pytest.xfail" else Outcome.SKIPPED, None
    outcome = _BY_STATUS.get(case.get("status", "").lower(), Outcome.PASSED)
    return outcome, Failure("", "") if outcome in FAILURES else None


def seconds(text: str | None) -> float | None:
    """A duration as any locale writes it; None where it is no number."""
    try:
        value = float(text or "")
    except ValueError:
        digits = re.sub(r"[\s'’]|s$", "", text or "")
        # The later separator is the decimal one; a lone comma is one too, unless it makes a group of three.
        is_decimal_comma = digits.rfind(",") > digits.rfind(".") and not re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", digits)
        digits = digits.replace(".", "").replace(",", ".") if is_decimal_comma else digits.replace(",", "")
        value = float(digits) if re.fullmatch(r"[0-9]+(\.[0-9]*)?", digits) else -1
    return value if 0 <= value < math.inf else None


def _failure(element: Any, holder: Any) -> Failure:
    """`holder` has its output and properties."""
    text = (element.findtext("{*}stackTrace") if len(element) else None) or element.text or ""
    output = shared_by = ""
    if holder is element or len(holder) > 1:
        streams = (one.text or "" for one in holder.iterchildren("{*}system-out", "{*}system-err"))
        output = end_of_output(_OUTPUT_TITLE.sub("", stream[-MAX_OUTPUT - 200 :]) for stream in streams)
        properties = (one for one in holder.iter("{*}property") if one.get("name") == SHARED_BY_PROPERTY)
        shared_by = next((one.get("value", "") for one in properties), "")
    return failure_from_junit(element.get("type", ""), element.get("message", ""), text, output, shared_by)


def _count(text: str | None) -> int:
    return int(text) if text and re.fullmatch("[0-9]{1,12}", text) else 0


def _metrics(case: Any) -> tuple[Metric, ...]:
    return from_properties((one.get("name", ""), one.get("value", one.text)) for one in case.iter("{*}property"))
