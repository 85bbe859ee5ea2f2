"""Which failures are flakes?"""

import pytest

from reprieve.history.legs import Legs
from reprieve.history.main_branch import MainBranch
from reprieve.history.schema import FAILED, FLAKY, PASSED, SKIPPED
from reprieve.results.conditions import Launch
from reprieve.triage.flakiness import Flakiness, is_flake
from tests.stored import stored_result

OUTCOMES = {".": PASSED, "F": FAILED, "O": FAILED, "R": FLAKY, "r": FLAKY, "s": SKIPPED}
CAUSES = {"F": "boom", "R": "boom", "O": "other"}  # `r` is a retry whose error was not kept


def results(commits, **fields):
    """Each word is one commit of main, and each of its letters one run."""
    return [
        (stored_result(OUTCOMES[letter], **{"commit_sha": f"c{number}", "platform": "H100"} | fields), letter)
        for number, word in enumerate(commits.split())
        for letter in word
    ]


def count_flakes(pairs):
    rule = Flakiness(MainBranch(("main",)), Legs([], {}))
    causes = {result: CAUSES.get(letter) for result, letter in pairs}
    suspects = [one._replace(cause=causes[one.result]) for one in rule.suspects(causes)]
    flaky = rule.flaky_causes(suspects, lambda report: False)
    return sum(is_flake(one.cause, flaky) for one in suspects)


ON_MAIN = {
    "one failure in six runs of a commit": ("..F...", 1),
    "the failure is the last of them": (".....F", 1),
    "it failed five times before it passed": ("FFFFF.", 5),
    "a pass on retry": ("R", 1),
    "a break and its fix": (". F .", 0),
    "a break that was run again": (". FF .", 0),
    "a skip is no pass": (". Fs .", 0),
    "two short spells": (". F . F F .", 3),
    "two spells with unlike errors": (". F . O .", 0),
    "the second spell has not ended": (". F . F", 0),
    "two long breaks": (". F F F . F F F .", 0),
    "a known flake fails on another commit": ("F. . F .", 2),
    "a known flake breaks for good": ("F. . F F F", 1),
    "a known flake breaks in another way": ("F. . O .", 1),
    "a retry with no error speaks for any": ("r . O .", 2),
}


@pytest.mark.parametrize(("commits", "flakes"), ON_MAIN.values(), ids=ON_MAIN)
def test_on_the_main_branch(commits, flakes):
    assert count_flakes(results(commits)) == flakes


def launch(*arguments):
    return {"launch": Launch(arguments)}


# The report that failed, the one that passed on its commit, and whether that is a flake.
PAIRS = {
    "another host and hash seed": ({"host": "a", "hash_seed": 1}, {"host": "b", "hash_seed": 2}, True),
    "flags that change nothing": (launch("-q"), launch("-vv", "--tb=short"), True),
    "one does not name its Python": ({"python": "3.12"}, {}, True),
    "the failure stopped its run": ({"passed": 3, "problem": "97 tests never ran"}, {"passed": 100}, True),
    "another platform": ({}, {"platform": "A10"}, False),
    "another Python": ({"python": "3.12"}, {"python": "3.13"}, False),
    "other packages": ({"environment": 1}, {"environment": 2}, False),
    "another stage": ({"stage": "H100-1"}, {"stage": "H100-2"}, False),
    "other flags": (launch("-Werror"), launch(), False),
    "another build": ({"build": "a"}, {"build": "b"}, False),
    "a new file": ({"code": "a"}, {"code": "a+b"}, False),
    "an uncommitted edit failed": ({"is_dirty": True}, {}, False),
    "an uncommitted edit passed": ({}, {"is_dirty": True}, False),
    "neither names a commit": ({"commit_sha": None}, {"commit_sha": None}, False),
    "it passes alone": ({"passed": 100}, {}, False),
    "it fails alone": ({}, {"passed": 100}, False),
    "it failed in a trial, out of its company": ({"is_trial": True}, {}, False),
    "two trials": ({"is_trial": True}, {"is_trial": True}, True),
    "a trial with its polluter": ({"is_trial": True, "has_company": True}, {"is_trial": True}, False),
    "it was a victim": ({"is_collateral": True}, {}, False),
    "an outage": ({"failed": 100, "passed": 0}, {"passed": 100}, False),
    "the pass only measured": ({}, {"only_measures": True}, False),
}


@pytest.mark.parametrize(("failed", "passed", "expected"), PAIRS.values(), ids=PAIRS)
def test_on_one_commit(failed, passed, expected):
    assert count_flakes(results("F", **failed) + results(".", **passed)) == expected


BRANCHES = {
    "a flake that the branch brought": (". .", "F. R", 0),
    "a branch breaks a flaky test with the same error": ("F. .", "FF F . F .", 1),
    "main's flake fails a branch too": ("F. .", "F. R", 3),
    "a branch's rerun shows what main's failure was": (". F .", "F.", 2),
}


@pytest.mark.parametrize(("main", "topic", "flakes"), BRANCHES.values(), ids=BRANCHES)
def test_with_another_branch(main, topic, flakes):
    on_topic = [
        pair
        for number, word in enumerate(topic.split())
        for pair in results(word, branch="topic", commit_sha=f"t{number}")
    ]
    assert count_flakes(results(main) + on_topic) == flakes


def test_one_break_on_two_legs_is_one_spell():
    assert count_flakes(results(". F .") + results(". F .", platform="A10")) == 0


def test_a_broken_commit_that_is_run_again_later_is_no_second_spell():
    assert count_flakes(results(". F .") + results("F", commit_sha="c1") + results(".", commit_sha="c3")) == 0
