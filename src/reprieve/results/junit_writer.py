"""Writing one JUnit report for tests that ran in several processes."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from lxml import etree

from reprieve.results.metrics import as_properties
from reprieve.results.outcomes import FAILURES, SHARED_BY_PROPERTY, SKIPS, Outcome, Result
from reprieve.waivers.ids import split_parameters

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def write_junit(
    path: Path, stage: str, results: Iterable[Result], reused: Mapping[str, tuple[str, int]], problems: list[str]
) -> None:
    """`reused` gives each such test's outcome and pipeline. Retries are written as Surefire writes them."""
    suite = etree.Element("testsuite", name="pytest")
    etree.SubElement(etree.SubElement(suite, "properties"), "property", name="stage", value=stage)
    for result in results:
        _add_attempts(_add_case(suite, result.test, result.seconds), result)
    for test, (outcome, pipeline) in reused.items():
        case = _add_case(suite, test, 0)
        etree.SubElement(etree.SubElement(case, "properties"), "property", name="reused", value=str(pipeline))
        if outcome in SKIPS:
            etree.SubElement(case, "skipped", message=f"{outcome} in pipeline {pipeline}")
    if problems:  # or a viewer would show an unfinished stage as green
        case = etree.SubElement(suite, "testcase", classname="pytest", name="internal")
        etree.SubElement(case, "error", message=_text(problems[0])).text = _text("\n".join(problems))
    count = Counter(element.tag for element in suite.iter("testcase", "failure", "error", "skipped"))
    for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(name, str(count[tag]))
    root = etree.Element("testsuites", name=stage)
    root.append(suite)
    path.write_bytes(etree.tostring(root, encoding="utf-8", xml_declaration=True))


def _add_case(suite: etree._Element, test: str, seconds: float) -> etree._Element:
    base, parameters = split_parameters(_text(test))
    file, *names = base.split("::")
    *holders, name = [file.removesuffix(".py").replace("/", "."), *names]
    return etree.SubElement(
        suite, "testcase", classname=".".join(holders), name=name + parameters, time=f"{seconds:.3f}"
    )


def _add_attempts(case: etree._Element, result: Result) -> None:
    *earlier, last = result.attempts
    pairs = [pair for metric in last.metrics for pair in as_properties(metric)]
    if last.failure and last.failure.shared_by:
        pairs.append((SHARED_BY_PROPERTY, last.failure.shared_by))
    if pairs:
        properties = etree.SubElement(case, "properties")
        for name, value in pairs:
            etree.SubElement(properties, "property", name=_text(name), value=_text(value))
    retried = "flakyFailure" if result.outcome is Outcome.FLAKY else "rerunFailure"
    final = "failure" if last.outcome is Outcome.FAILED else "error"
    for tag, attempt in ((final, last), *((retried, attempt) for attempt in earlier)):
        if attempt.outcome in FAILURES and (failure := attempt.failure):
            message = "collection failure" if failure.phase == "collect" and failure.text else failure.whole
            if failure.phase in ("setup", "teardown"):
                message = f'failed on {failure.phase} with "{message}"'
            etree.SubElement(case, tag, message=_text(message)).text = _text(failure.text)
    if last.outcome in FAILURES and last.failure and last.failure.output:
        etree.SubElement(case, "system-out").text = _text(last.failure.output)
    if last.outcome in SKIPS:
        kind = "pytest.xfail" if last.outcome is Outcome.XFAILED else "pytest.skip"
        etree.SubElement(case, "skipped", type=kind, message=_text(last.reason or ""))


def _text(text: str) -> str:
    return _NOT_XML.sub(lambda found: f"#x{ord(found[0]):02X}", text)
