"""Which failures share a cause?"""

import pytest

from reprieve.history.schema import EXPECTED, FLAKY, SKIPPED
from reprieve.results.kinds import Kinds
from reprieve.triage.groups import Causes, group_errors
from tests.stored import failed_attempt, stored_report

BOOM, OTHER, WRONG = "ValueError: the pool is empty", "KeyError: 'k'", "AssertionError: expected accuracy of 74"
ILLEGAL = "RuntimeError: CUDA error: an illegal memory access was encountered"


def error(test, text, **fields):
    return {"test": test, "error": text, **fields}


def groups_of(*errors):
    report = stored_report(passed=100)
    attempts = [failed_attempt(report, position=position, **one) for position, one in enumerate(errors)]
    return group_errors({report: attempts}, Causes(Kinds()), lambda _: False, find_outages=True)


# Each group's tests, and after a + its victims.
GROUPS = {
    "one error in two tests": ([error("a", BOOM), error("b", BOOM)], ["a b"]),
    "errors that differ only in a number": ([error("a", "OSError: port 81"), error("b", "OSError: port 92")], ["a b"]),
    "the largest group comes first": ([error("a", OTHER), error("b", BOOM), error("c", BOOM)], ["b c", "a"]),
    "a test's later errors follow from its first": ([error("a", BOOM), error("a", OTHER)], ["a"]),
    "a failure that went away on a retry": ([error("a", BOOM, result=FLAKY)], []),
    "an expected failure": ([error("a", BOOM, outcome=EXPECTED, result=SKIPPED)], []),
    "a victim goes with its culprit": ([error("a", ILLEGAL), error("b", OTHER, culprit=0)], ["a + b"]),
    "even if the culprit's failure was expected": (
        [error("a", ILLEGAL, outcome=EXPECTED, result=SKIPPED), error("b", ILLEGAL, culprit=0)],
        ["a + b"],
    ),
}


@pytest.mark.parametrize(("errors", "expected"), GROUPS.values(), ids=GROUPS)
def test_groups(errors, expected):
    found = [" + ".join(map(" ".join, filter(None, (one.tests, one.collateral)))) for one in groups_of(*errors)]
    assert found == expected


LETHAL = {
    "an ordinary error": ([error("a", BOOM)], False),
    "a crash": ([error("a", "Crash: the process died (SIGSEGV)")], True),
    "an error that poisons the process": ([error("a", ILLEGAL)], True),
    "any error that has a victim": ([error("a", BOOM), error("b", ILLEGAL, culprit=0)], True),
}


@pytest.mark.parametrize(("errors", "expected"), LETHAL.values(), ids=LETHAL)
def test_whether_a_cause_is_lethal(errors, expected):
    assert groups_of(*errors)[0].is_lethal is expected


def node(errors, passed=0, host="node-1"):
    report = stored_report(host=host, failed=len(errors), passed=passed)
    return {report: [failed_attempt(report, f"test_{n}", text, position=n) for n, text in enumerate(errors)]}


UNRELATED = [f"KeyError: '{'k' * length}'" for length in range(1, 13)]
HEALTHY = node([], passed=12, host="node-2")
OUTAGES = {
    "ten tests, and all fail alike": (node([BOOM] * 10), True),
    "nine are too few to tell": (node([BOOM] * 9), False),
    "nine in ten fail": (node([BOOM] * 18, passed=2), True),
    "fewer than that": (node([BOOM] * 17, passed=3), False),
    "ten wrong answers may be a run of the failing tests": (node([WRONG] * 10), False),
    "twenty are too many for that": (node([WRONG] * 20), True),
    "unrelated errors": (node(UNRELATED), False),
    "unrelated errors beside a healthy machine": (node(UNRELATED) | HEALTHY, True),
    "every machine fails, so it is the code": (node([BOOM] * 10) | node([BOOM] * 10, host="node-2"), False),
    "two reports of one machine": (node([BOOM] * 10) | node([BOOM] * 10), True),
}


@pytest.mark.parametrize(("reports", "expected"), OUTAGES.values(), ids=OUTAGES)
def test_whether_the_machine_is_to_blame(reports, expected):
    groups = group_errors(reports, Causes(Kinds()), lambda _: False, find_outages=True)
    assert {group.kind == "infrastructure" for group in groups} == {expected}
