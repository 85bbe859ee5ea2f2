"""Does this waiver forgive this failure?"""

import pytest

from reprieve.results.forgiveness import forgives
from reprieve.results.metrics import missing_line
from reprieve.results.outcomes import Failure
from reprieve.waivers.grammar import parse_line
from reprieve.waivers.protection import line_giving, protection

POOL = Failure("RuntimeError", "pool exhausted after 3 tries")
TWO_METRICS = Failure("PerfRegression", "speed regressed by 9.0%: 91\nmemory regressed by 5.0%: 105")
CASES = {
    "no line": ("", POOL, False),
    "a line that is only a marker": ("t UNSTABLE", POOL, False),
    "SKIP, any failure": ("t SKIP", POOL, True),
    "SKIP, whatever its match": ('t SKIP # match="other"', POOL, True),
    "SKIP, a timeout": ("t SKIP", Failure("Failed", "Timeout >1s", timed_out=True), True),
    "XFAIL with no match": ("t XFAIL", POOL, True),
    "a match in the message": ('t XFAIL # match="pool exhausted"', POOL, True),
    "a match across the type and the message": ('t XFAIL # match="RuntimeError: pool"', POOL, True),
    "a match in another case": ('t XFAIL # match="Pool"', POOL, False),
    "another error": ('t XFAIL # match="pool exhausted"', Failure("KeyError", "1"), False),
    "a match with spaces around its sign": ('t XFAIL # match = "other"', POOL, False),
    "a match with a colon": ('t XFAIL # match: "other"', POOL, False),
    "a match that sticks to another field": ('t XFAIL # owner=a,match="other"', POOL, False),
    "a match in brackets": ('t XFAIL # (match="other")', POOL, False),
    "the word in another field's value": ('t XFAIL # note="no match=other"', POOL, True),
    "such a match, for its own error": ('t XFAIL # match: "pool"', POOL, True),
    "a match only in the traceback": ('t XFAIL # match="pool"', Failure("KeyError", "1", "pool.py:3"), False),
    "a match that has lost the colours": ('t XFAIL # match="a b"', Failure("E", "a \x1b[31mb\x1b[0m"), True),
    "a timeout": ("t XFAIL", Failure("Failed", "Timeout >1s", timed_out=True), False),
    "a dead process": ("t XFAIL", Failure("Crash", "the process died (SIGSEGV)"), False),
    "a dead xdist worker, from XML": ("t XFAIL", Failure("", "worker 'gw0' crashed while running 't'"), False),
    "a child's crash, which the test reports": ("t XFAIL", Failure("RuntimeError", "child got SIGSEGV"), True),
    "one of two metrics": ('t XFAIL # match="PerfRegression: speed regressed"', TWO_METRICS, False),
    "both metrics": ('t XFAIL # match="PerfRegression"', TWO_METRICS, True),
    "a regression, beside a missing metric": (
        't XFAIL # match="PerfRegression"',
        Failure("PerfRegression", f"speed regressed by 9.0%: 91\n{missing_line('memory')}"),
        False,
    ),
    "a match that the history has masked": ('t XFAIL # match="token=abcdefgh"', Failure("E", "bad token=***"), True),
}


@pytest.mark.parametrize(("text", "failure", "expected"), CASES.values(), ids=CASES)
def test_forgives(text, failure, expected):
    assert forgives(parse_line(text), failure) is expected


@pytest.mark.parametrize(("text", "failure", "expected"), CASES.values(), ids=CASES)
def test_a_stored_protection_forgives_what_its_line_did(text, failure, expected):
    assert forgives(line_giving(protection(parse_line(text))), failure) is expected
