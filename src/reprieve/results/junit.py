"""JUnit XML, from any producer."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain, repeat
from operator import add
from pathlib import Path
from typing import IO, Any

from reprieve.errors import ReprieveError
from reprieve.results.failure_text import failure_from_junit
from reprieve.results.metrics import Metric, from_properties
from reprieve.results.outcomes import Attempt, Failure, Outcome
from reprieve.results.report import Report
from reprieve.results.xml_stream import CaseStream
from reprieve.text import counted, read_time

# From a classname, a file and whether pytest wrote them: the pytest id of that class or file, and any stage before it.
Locator = Callable[[str, str | None, bool], tuple[str, str | None] | None]

MAX_DEPTH = 100
_MAX_NAME = 64 * 1024
_RETRIES = frozenset({"flakyFailure", "flakyError", "rerunFailure", "rerunError"})  # Surefire's and nextest's
_BY_STATUS = {
    **dict.fromkeys(("disabled", "notrun", "skipped", "ignored", "pending", "suppressed"), Outcome.SKIPPED),
    **dict.fromkeys(("fail", "failed", "failure"), Outcome.FAILED),
    **dict.fromkeys(("error", "errored"), Outcome.ERROR),
}


def read_junit(file: IO[bytes], path: Path, locate: Locator) -> Report:
    report = Report(path)
    report.attempts = _JunitReader(report, locate).cases(CaseStream(file, path))
    return report


class _JunitReader:
    def __init__(self, report: Report, locate: Locator) -> None:
        self._report = report
        self._locate = locate
        self._suite_name = ""
        self._is_pytest = False
        self._has_failure = False

    def cases(self, stream: CaseStream) -> Iterator[Attempt]:
        return chain.from_iterable(self._groups_of_cases(stream))

    def _groups_of_cases(self, stream: CaseStream) -> Iterator[Iterable[Attempt]]:
        suite = None
        prefix_of = lru_cache(maxsize=1024)(self._prefix)
        for batch in stream:
            for element in batch:
                if element.getparent() is not suite:
                    suite = element.getparent()
                    self._enter(suite)
                    prefix_of.cache_clear()
                if (number := element.get(stream.marker)) is None:
                    yield self._attempts(element, *prefix_of(element.get("classname", ""), element.get("file")))
                    continue
                classnames, names, times = stream.passes.pop(number)
                prefixes, are_node_ids = zip(*map(prefix_of, classnames, repeat(None)), strict=True)
                tests = map(add, prefixes, names) if all(are_node_ids) else map(_joined, prefixes, names)
                yield (
                    Attempt(Outcome.PASSED, time, test=test, is_node_id=is_id)
                    for test, is_id, time in zip(tests, are_node_ids, times, strict=True)
                )
            element = None  # lets the stream free the batch
        self._finish(stream)

    def _enter(self, suite: Any) -> None:
        holders = [suite, *suite.iterancestors()]
        if len(holders) > MAX_DEPTH:
            message = f"suites are nested deeper than the limit of {MAX_DEPTH}"
            raise ReprieveError(message, self._report.path, suite.sourceline)
        self._suite_name = suite.get("name", "")
        self._is_pytest = any(holder.get("name") in ("pytest", "pytest tests") for holder in holders)
        self._report.repeats_are_retries |= self._is_pytest
        self._report.host = self._report.host or suite.get("hostname")
        self._report.time = self._report.time or read_time(suite.get("timestamp"))

    def _prefix(self, classname: str, file: str | None) -> tuple[str, bool]:
        if found := classname and self._locate(classname, file, self._is_pytest):
            self._report.stage = self._report.stage or found[1]
            self._report.repeats_are_retries = True
            return f"{found[0]}::", True
        holder = classname or self._suite_name
        return (f"{holder}." if holder else ""), False

    def _attempts(self, element: Any, prefix: str, is_node_id: bool) -> Iterator[Attempt]:
        test, is_node_id = self._name(element, prefix, is_node_id)
        if not test:
            return
        if not len(element) and not element.get("status"):
            yield Attempt(Outcome.PASSED, seconds(element.get("time")), test=test, is_node_id=is_node_id)
            return
        children: dict[str, Any] = {}
        for child in element:
            tag = str(child.tag).rpartition("}")[2]
            children.setdefault(tag, child)
            if tag in _RETRIES:
                yield Attempt(Outcome.FAILED, None, _failure(child), test=test, is_node_id=is_node_id)
        outcome, failure = _BY_STATUS.get(element.get("status", "").lower(), Outcome.PASSED), None
        if (problem := children.get("failure", children.get("error"))) is not None:
            outcome, failure = Outcome.FAILED if "failure" in children else Outcome.ERROR, _failure(problem)
        elif "skipped" in children:
            outcome = Outcome.XFAILED if children["skipped"].get("type") == "pytest.xfail" else Outcome.SKIPPED
        elif outcome in (Outcome.FAILED, Outcome.ERROR):
            failure = Failure("", "")
        self._has_failure |= failure is not None or not _RETRIES.isdisjoint(children)
        metrics = _metrics(element) if "properties" in children else ()
        yield Attempt(outcome, seconds(element.get("time")), failure, metrics=metrics, test=test, is_node_id=is_node_id)

    def _name(self, element: Any, prefix: str, is_node_id: bool) -> tuple[str | None, bool]:
        name, classname = element.get("name"), element.get("classname")
        if not name:
            self._report.problem = "a test case has no name, as when pytest is interrupted"
            return None, False
        if (classname, name) == ("pytest", "internal"):
            self._report.problem = "pytest had an internal error"
            return None, False
        if len(prefix) + len(name) > _MAX_NAME:
            raise ReprieveError(
                "a test's name is longer than the limit of 64 KB", self._report.path, element.sourceline
            )
        if (
            not classname
            and self._is_pytest
            and len(element)
            and element[0].get("message", "").startswith("collection ")
        ):
            found = self._locate(name, element.get("file"), True)  # a file that could not be collected
            return (found[0], True) if found else (name, False)
        if is_node_id:  # xdist's loadgroup adds @group
            at = name.find("@", max(0, name.rfind("]")))
            name = name[:at] if at > 0 else name
        return _joined(prefix, name), is_node_id

    def _finish(self, stream: CaseStream) -> None:
        self._report.identity = stream.digest.hexdigest()
        suites = list(stream.root.iter("{*}testsuite")) or [stream.root]
        claimed = max(sum(_count(suite.get(key)) for key in ("failures", "errors")) for suite in suites)
        if claimed and not self._has_failure and not self._report.problem:
            self._report.problem = f"it counts {counted(claimed, 'failure')}, and lists none"


def _joined(prefix: str, name: str) -> str:
    return name if prefix == f"{name}." else prefix + name  # CTest gives each test a class of its own name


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


def _failure(element: Any) -> Failure:
    text = element.findtext("{*}stackTrace") if len(element) else None
    return failure_from_junit(element.get("type", ""), element.get("message", ""), text or element.text or "")


def _count(text: str | None) -> int:
    return int(text) if text and re.fullmatch("[0-9]{1,12}", text) else 0


def _metrics(properties: Any) -> tuple[Metric, ...]:
    return from_properties((one.get("name", ""), one.get("value", one.text)) for one in properties.iter("{*}property"))
