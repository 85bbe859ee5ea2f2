import sys

import pytest


@pytest.fixture
def branches(box):
    """Commit a base with the driver set up, then one list on `topic` and another on `main`."""

    def make(base, main, topic):
        box.waive(*base)
        box.commit()
        box.reprieve("init")
        box.commit()
        box.git("checkout", "-b", "topic")
        box.waive(*topic)
        box.commit("Topic")
        box.git("checkout", "main")
        box.waive(*main)
        box.commit("Main")
        box.git("checkout", "topic")

    return make


@pytest.mark.parametrize("verb", ["merge", "rebase"])
def test_neighbouring_lines_merge_in_real_git(box, branches, verb):
    branches(["a SKIP", "z SKIP"], ["a SKIP", "m SKIP", "z SKIP"], ["a SKIP", "n SKIP", "z SKIP"])
    box.git(verb, "main")
    assert box.lines() == ["a SKIP", "m SKIP", "n SKIP", "z SKIP"]
    assert box.git("status", "--short") == ""


def test_a_true_conflict_stops_git_and_shows_both_sides(box, branches):
    branches(["a SKIP (B-1)"], ["a SKIP (B-2)", "b SKIP"], [])
    run = box.run("git", "merge", "main")
    assert run.code == 1
    assert box.git("status", "--short") == "UU waives.txt"
    assert box.lines() == ["<<<<<<< ours", "=======", "a SKIP (B-2)", ">>>>>>> theirs", "b SKIP"]
    assert "ours:   (no line)" in run.err
    assert "theirs: a SKIP (B-2)" in run.err


def test_a_stale_branch_does_not_bring_back_what_main_dropped(box, branches):
    branches(["a SKIP", "b SKIP"], ["a SKIP", "d SKIP"], ["a SKIP", "b SKIP", "c SKIP"])
    assert box.reprieve("effective", "--base=main").out == "a SKIP\nc SKIP\nd SKIP\n"
    assert box.reprieve("effective", "--base=main", "-o", "out.txt").code == 0
    assert box.lines("out.txt") == ["a SKIP", "c SKIP", "d SKIP"]
    assert len(box.lines()) == 3


def test_init_sets_the_driver_up_once_and_keeps_other_attributes(box):
    box.write("reprieve.toml", "waivers = 'ci/my [list].txt'")
    box.write("ci/.gitattributes", b"*.bin binary")
    box.commit()
    box.reprieve("init")
    box.reprieve("init")
    assert len(box.lines("ci/.gitattributes")) == 2
    assert box.git("check-attr", "merge", "ci/my [list].txt").endswith("merge: reprieve")


def test_bad_input_leaves_the_output_alone(box):
    box.write("pyproject.toml", "<<<<<<< reprieve")
    box.write("ours", "a SKIP\n")
    box.write("marked", "<<<<<<< x\n")
    for theirs, cause in (("nothing", "no such file"), ("marked", "conflict marker")):
        run = box.reprieve("merge", "ours", "ours", theirs, "-o", "ours")
        assert run.code == 2
        assert cause in run.err
        assert box.lines("ours") == ["a SKIP"]
    assert box.reprieve("merge", "ours", "ours", "ours", "-o", "out").code == 0


def test_a_moved_list_is_still_the_same_list(box, branches):
    branches(["a.py SKIP", "b.py SKIP"], ["a.py SKIP"], ["a.py SKIP", "b.py SKIP"])
    box.write("reprieve.toml", "waivers = 'moved.txt'")
    box.git("mv", "waives.txt", "moved.txt")
    assert box.reprieve("effective", "--base=main").out == "a.py SKIP\n"
    assert box.reprieve("diff", "main...HEAD").out == "No change.\n"
    assert box.reprieve("check", "--base=main").code == 0


def test_what_a_merge_brings_in_is_inherited_and_needs_no_sign_off(box, branches):
    branches([], ["gone.py SKIP (BUG-1)"], ["# ours"])
    box.git("merge", "--no-commit", "main")
    assert box.reprieve("check").code == 1
    assert box.reprieve("check", "--base=HEAD").code == 0
    assert box.reprieve("check", "--base=main").code == 0
    assert box.reprieve("sign-off", ".git/MERGE_MSG").code == 0


def test_without_its_environment_the_driver_merges_by_text(box, branches):
    branches(["a SKIP"], ["a SKIP", "m SKIP"], ["a SKIP", "n SKIP"])
    box.git(
        "config", "merge.reprieve.driver", box.git("config", "merge.reprieve.driver").replace(sys.executable, "gone")
    )
    assert box.run("git", "merge", "main").code == 1
    assert {"m SKIP", "n SKIP", "======="} <= set(box.lines())
