"""Is this failure new, flaky, or already failing on the main branch?"""

import pytest

from reprieve.history.legs import Legs
from reprieve.history.main_branch import MainBranch
from reprieve.history.schema import FAILED, FLAKY, PASSED, SKIPPED
from reprieve.results.kinds import Kinds
from reprieve.triage.groups import Causes
from reprieve.triage.past import FailureHistory
from tests.stored import failed_attempt, stored_report, stored_result

TEST, BOOM = "t/test_a.py::test_x", "ValueError: the pool is empty"
PASS, FAILURE = {"outcome": PASSED}, {"outcome": FAILED, "error": BOOM}
LETTERS = {
    ".": PASS,
    "F": FAILURE,
    "s": {"outcome": SKIPPED},
    "R": {"outcome": FLAKY, "error": BOOM},  # a pass on retry
    "r": {"outcome": FLAKY, "error": "KeyError: 'k'"},
    "O": FAILURE | {"error": "KeyError: 'k'"},
    "b": FAILURE | {"branch": "topic"},
    "o": FAILURE | {"branch": "other"},
    "a": FAILURE | {"platform": "A10"},
    "A": PASS | {"platform": "A10"},
    "n": FAILURE | {"platform": ""},
    "e": FAILURE | {"is_dirty": True},
    "v": FAILURE | {"is_collateral": True},
    "m": FAILURE | {"error": "OSError: No space left on device"},
    "x": FAILURE | {"failed": 50, "passed": 0},
    "l": FAILURE | {"time": 200},
    "=": PASS | {"commit_sha": "now", "branch": "topic"},
}


def history_of(letters, folder):
    """The results are on H100 and main, at the commits c0, c1 and so on, unless their letter says otherwise."""
    rows = [
        stored_result(**{"time": number, "commit_sha": f"c{number}", "platform": "H100"} | LETTERS[letter])
        for number, letter in enumerate(letters)
    ]
    return FailureHistory(
        [(TEST, row) for row in rows], [], Causes(Kinds()), MainBranch(("main",)), Legs([], {}), folder
    )


# The past, and then the status with the last good and the first bad commit.
CASES = {
    "no history": ("", "new", None, "now"),
    "main passes": ("..", "new", "c1", "now"),
    "main fails in the same way": ("..FF", "failing_on_main", "c1", "c2"),
    "main has always failed": ("F", "failing_on_main", None, "c0"),
    "a skip does not end a spell of failures": (".FsF", "failing_on_main", "c0", "c1"),
    "main fails in another way": (".O", "new", "c0", "now"),
    "main broke and was mended": (".F.", "new", "c2", "now"),
    "main broke again": (".F.F", "failing_on_main", "c2", "c3"),
    "two spells have come and gone": (".F.F.", "flaky", None, None),
    "it once passed on retry": (".R.", "flaky", None, None),
    "that retry was for another error": (".r.", "new", "c2", "now"),
    "a flaky test that fails twice in a row": (".R.FF", "flaky", None, None),
    "a flaky test that fails three times in a row": (".R.FFF", "failing_on_main", "c2", "c3"),
    "it passed on this very commit": ("=", "flaky", None, None),
    "it began earlier on this branch": (".bb", "new", "c0", "c1"),
    "another branch has it": (".o", "new", "c0", "now"),
    "another platform has it": (".a", "new", "c0", "now"),
    "a result with no platform may be this one's": (".n", "failing_on_main", "c0", "c1"),
    "an uncommitted edit on main had it": (".e", "new", "c0", "now"),
    "on main it was another test's victim": (".v", "new", "c0", "now"),
    "the machine's failure does not end a spell": (".Fm", "failing_on_main", "c0", "c1"),
    "on main it failed in an outage": (".x", "new", "c0", "now"),
    "main failed only later": (".l", "new", "c0", "now"),
}


@pytest.mark.parametrize(("past", "status", "good", "bad"), CASES.values(), ids=CASES)
def test_a_failure_on_a_branch(tmp_path, past, status, good, bad):
    report = stored_report(time=100, commit_sha="now", branch="topic", platform="H100")
    assert history_of(past, tmp_path).judge(failed_attempt(report, TEST, BOOM)) == (status, (good, bad))


ELSEWHERE = {
    "it has run only here": (".", False),
    "it passes on another platform": ("A", True),
    "it passed there, and now fails": ("Aa", False),
    "it failed there, and now passes": ("aA", True),
}


@pytest.mark.parametrize(("past", "expected"), ELSEWHERE.values(), ids=ELSEWHERE)
def test_whether_it_passes_elsewhere(tmp_path, past, expected):
    assert bool(history_of(past, tmp_path).passing_on(TEST, [stored_report(platform="H100").machine])) is expected
