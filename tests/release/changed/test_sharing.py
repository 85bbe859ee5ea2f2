"""How a budget is shared. It is of GPU time, which runs out only as it is charged."""

from collections import Counter

import pytest

from reprieve.config.values import Budget
from reprieve.release.changed.sharing import Shares, Turn


def shares_of(seconds):
    return Shares(Budget(seconds, is_gpu_time=True), jobs=1)


def test_a_slow_test_gets_no_more_time_than_each_quick_one():
    shares, runs, seconds = shares_of(1000), Counter(), {"slow": 100, "a": 1, "b": 1}
    for _ in range(40):
        for test in shares.next_tests(shares.able(seconds, 1), 1):
            runs[test] += 1
            shares.note_run(test, seconds[test], has_passed=True)
            shares.charge(Turn.TOGETHER, seconds[test], 1)
    assert runs["slow"] in (2, 3)
    assert runs["a"] == runs["b"] >= 38


def test_a_function_with_thousands_of_cases_crowds_no_other_out():
    shares, tests = shares_of(1000), [*(f"a.py::many[{number}]" for number in range(2000)), "a.py::one"]
    for _ in range(8):
        chosen = shares.next_tests(tests, 1)
        assert "a.py::one" in chosen
        for test in chosen:
            shares.note_run(test, 0, has_passed=True)


@pytest.mark.parametrize(
    ("cut", "then_passed_in", "is_in_doubt"), [(30, 40, False), (30, 1, True)], ids=["slow", "hung"]
)
def test_a_later_pass_clears_only_a_test_that_was_slow(cut, then_passed_in, is_in_doubt):
    shares = shares_of(300)
    shares.note_cut("a", cut)
    shares.note_run("a", then_passed_in, has_passed=True)
    assert ("a" in shares.too_slow) == is_in_doubt


def test_a_test_that_may_hang_gets_a_third_and_then_waits_for_all_others():
    shares = shares_of(90)
    assert shares.deadline(["hang"], 1, others_wait=True).seconds == pytest.approx(30)
    shares.charge(Turn.ALONE, 30, 1)
    shares.too_slow["hang"] = 30
    assert (shares.able(["hang", "other"], 1), shares.able(["hang"], 1)) == (["other"], ["hang"])
    shares.charge(Turn.TOGETHER, 20, 1)
    assert shares.able(["hang"], 1) == []


@pytest.mark.parametrize(("passed_in", "limit"), [(None, None), (1, 25), (100, None)], ids=["new", "quick", "slow"])
def test_only_a_test_that_has_passed_quickly_is_taken_to_hang(passed_in, limit):
    shares = shares_of(300)
    shares.note_run("a", passed_in or 0, has_passed=passed_in is not None)
    assert shares.hangs_after("a") == limit


def test_runs_alone_go_first_but_leave_most_of_the_budget():
    shares, turns = shares_of(300), Counter()
    while shares.meter.left() > 0:
        turns[turn := next(one for one in shares.turns() if one is not Turn.INQUIRY)] += 1
        assert turn is Turn.ALONE or turns[Turn.ALONE] >= 50
        shares.charge(turn, 2, 1)
    assert turns == {Turn.ALONE: 50, Turn.COMPANY: 50, Turn.TOGETHER: 50}


def test_failures_are_explained_for_a_quarter_beyond_the_budget():
    shares = shares_of(100)
    shares.charge(Turn.ALONE, 100, 1)
    assert shares.for_inquiry(1, waiting=0).seconds == 25
    shares.charge(Turn.INQUIRY, 25, 1)
    assert shares.for_inquiry(1, waiting=0) is None
