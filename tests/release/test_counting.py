"""Which of a test's stored results are evidence for its present waiver?"""

import pytest

from reprieve.history.evidence import StoredRelease
from reprieve.history.schema import FAILED, FLAKY, PASSED, SKIPPED
from reprieve.project import Project
from reprieve.release.counting import EvidenceFilter
from reprieve.waivers.grammar import parse_line
from tests.stored import stored_result

TEST = "test_a.py::test_x"
SKIP, XFAIL = f"{TEST} SKIP", f"{TEST} XFAIL"
BOOM, FULL_DISK = "KeyError: 1", "OSError: No space left on device"
IN_2020, DAY = 1_600_000_000, 86400  # on 13 September

TRIAL_PASS = {"outcome": PASSED, "xfail": PASSED, "is_trial": True}
TRIAL_FAILURE = {"outcome": FAILED, "error": BOOM, "is_trial": True}
PLAIN_PASS = {"outcome": PASSED}  # as JUnit XML has it, under a waiver or not
PLAIN_FAILURE = {"outcome": FAILED, "error": BOOM}
XPASS = {"outcome": PASSED, "xfail": PASSED}
XFAILURE = {"outcome": SKIPPED, "xfail": FAILED, "error": BOOM}
OUTAGE = {"failed": 50, "passed": 0}


def counted(line, results, releases=(), branch="main"):
    """The runs that count, oldest first: . is a pass and F a failure. The results are a day apart."""
    rows = [stored_result(**{"time": IN_2020 + day * DAY} | one) for day, one in enumerate(results)]
    runs = EvidenceFilter(Project.find(), branch).runs(TEST, line and parse_line(line), rows, list(releases))
    return "".join("." if run.passed else "F" for run in runs)


ONE_RESULT = {
    "a trial's pass": (SKIP, TRIAL_PASS, "."),
    "a trial's failure": (SKIP, TRIAL_FAILURE, "F"),
    "a pass under XFAIL": (XFAIL, XPASS, "."),
    "an expected failure": (XFAIL, XFAILURE, "F"),
    "an ordinary failure": (SKIP, PLAIN_FAILURE, "F"),
    "a pass on retry is a failure": (XFAIL, {"outcome": FLAKY, "error": BOOM}, "F"),
    "a skip": (SKIP, {"outcome": SKIPPED}, ""),
    "an ordinary pass of a skipped test": (SKIP, PLAIN_PASS, ""),
    "a run that only measures": (XFAIL, XPASS | {"only_measures": True}, ""),
    "a victim of another test": (XFAIL, XFAILURE | {"is_collateral": True}, ""),
    "the machine's failure": (XFAIL, XFAILURE | {"error": FULL_DISK}, ""),
    "the machine's failure, if it is waived for that": (f"{XFAIL} # match=space", XFAILURE | {"error": FULL_DISK}, "F"),
    "a failure in an outage": (SKIP, PLAIN_FAILURE | OUTAGE, ""),
    "an expected failure in an outage": (XFAIL, XFAILURE | OUTAGE, "F"),
    "another branch's failure": (XFAIL, XFAILURE | {"branch": "work"}, ""),
    "another branch's trial": (SKIP, TRIAL_PASS | {"branch": "work"}, ""),
    "a pass on an edit that is gone": (SKIP, TRIAL_PASS | {"is_dirty": True}, ""),
    "a pass from before the waiver's date": (f"{XFAIL} # since=2021-01-01", XPASS, ""),
    "a date that is still to come hides nothing": (f"{XFAIL} # since=2999-01-01", XPASS, "."),
    "a trial from before the waiver": (SKIP, TRIAL_PASS | {"xfail": None}, ""),
    "a trial of a test that has no waiver": (None, TRIAL_PASS | {"xfail": None}, "."),
    "an ordinary pass of a test that has no waiver": (None, PLAIN_PASS, ""),
}


@pytest.mark.parametrize(("line", "result", "expected"), ONE_RESULT.values(), ids=ONE_RESULT)
def test_one_result(box, line, result, expected):
    assert counted(line, [result]) == expected


VOID = TRIAL_FAILURE | {"error": FULL_DISK}
RECORDS = {
    "runs stay in their order": (SKIP, [TRIAL_PASS, TRIAL_FAILURE, TRIAL_PASS], ".F."),
    "a void trial takes the streak with it": (SKIP, [TRIAL_PASS, TRIAL_FAILURE, TRIAL_PASS, TRIAL_PASS, VOID], ".F"),
    "so does a crash outside the tests": (SKIP, [TRIAL_PASS, TRIAL_FAILURE | {"outcome": SKIPPED}], ""),
    "a trial that was cut short does not": (SKIP, [TRIAL_PASS, {"outcome": SKIPPED, "is_trial": True}], "."),
    "nor the machine's failure in an ordinary run": (XFAIL, [XPASS, XFAILURE | {"error": FULL_DISK}], "."),
    "a pass with no waiver ends an earlier life": (
        SKIP,
        [TRIAL_FAILURE, TRIAL_PASS | {"xfail": None}, TRIAL_PASS],
        ".",
    ),
    "a test that passed meanwhile was not broken": (SKIP, [PLAIN_FAILURE, PLAIN_PASS, PLAIN_FAILURE], "F"),
    "but such a pass hides no lost attempt": (SKIP, [TRIAL_PASS, TRIAL_FAILURE, PLAIN_PASS], ".F"),
    "nor does an edit that is gone": (SKIP, [TRIAL_PASS | {"is_dirty": True}, TRIAL_FAILURE], ".F"),
    "a plain pass may be from before the waiver": (XFAIL, [PLAIN_PASS], ""),
    "not after an expected failure": (XFAIL, [XFAILURE, PLAIN_PASS], "F."),
    "nor after the waiver's first day": (f"{XFAIL} # since=2020-09-01", [PLAIN_PASS], "."),
}


@pytest.mark.parametrize(("line", "results", "expected"), RECORDS.values(), ids=RECORDS)
def test_a_record(box, line, results, expected):
    assert counted(line, results) == expected


def test_a_branch_counts_its_own_trials(box):
    assert counted(SKIP, [TRIAL_PASS | {"branch": "work"}], branch="work") == "."


def test_a_release_ends_the_evidence_before_it(box):
    release = StoredRelease(TEST, "", IN_2020 + DAY / 2, None, "proven", SKIP, "")
    assert counted(SKIP, [TRIAL_FAILURE, TRIAL_PASS], [release]) == "."


THEN = {
    "XFAIL": ([XFAIL], "F."),
    "SKIP": ([SKIP], ""),
    "no line": ([], ""),
    "XFAIL on its file": (["test_a.py XFAIL"], "F."),
}


@pytest.mark.parametrize(("lines_then", "expected"), THEN.values(), ids=THEN)
def test_the_list_at_its_commit_tells_what_a_plain_pass_was(box, lines_then, expected):
    box.waive(*lines_then)
    then = {"commit_sha": box.commit()}
    box.waive(XFAIL)
    box.commit()
    assert counted(XFAIL, [PLAIN_FAILURE | then, PLAIN_PASS | then]) == expected
