import pytest

from tests.trials import TWO_RUNS

pytestmark = pytest.mark.slow

TEST = "test_a.py::test_x"


def history(box, *states, check="assert lib.STATE != 'bad'"):
    """One commit for each state of the library."""
    box.write("test_a.py", f"import lib\ndef test_x(): {check}")
    return [commit(box, state) for state in states]


def commit(box, state, file="lib.py"):
    box.write(file, "def (" if state == "unbuildable" else f"STATE = {state!r}")
    return box.commit(state)


def bisect(box, good, bad, *args):
    return box.reprieve("bisect", TEST, "--good", good, "--bad", bad, "--seed=1", "--confidence=0.9", "--json", *args)


def test_it_finds_the_commit_that_made_a_test_flaky_and_touches_nothing(box):
    commits = history(box, *["good"] * 3, *["bad"] * 3, check="assert lib.STATE != 'bad' or hash('x') % 2")
    box.write("lib.py", "STATE = 'uncommitted'")
    run = bisect(box, commits[0], "HEAD", "--confidence=0.97")
    assert run.code == 0
    assert run.json["commit"] == commits[3]
    assert run.json["finds_fix"] is False
    assert box.git("status", "--short") == "M lib.py"
    assert len(box.git("worktree", "list").splitlines()) == 1


def test_with_the_bad_commit_first_it_finds_the_fix(box):
    commits = history(box, "bad", "bad", "good", "good", "good")
    run = box.reprieve("bisect", TEST, "--good=HEAD", "--bad", commits[0])
    assert run.out.splitlines()[-1].startswith(commits[2])
    assert "This commit fixed the test" in run.out


def test_it_builds_each_commit_and_steps_over_those_that_cannot_run(box):
    box.write(".gitignore", "lib.py")
    box.write("test_a.py", "import lib\ndef test_x(): assert lib.STATE != 'bad'")
    states = ["good", "good", "good", "nobuild", "unbuildable", "good", "bad", "bad"]
    commits = [commit(box, state, "lib.in") for state in states]
    run = bisect(box, commits[0], "HEAD", "--build=! grep -q nobuild lib.in && cp lib.in lib.py")
    skipped = {visit["commit"]: visit["skipped"] for visit in run.json["visits"]}
    assert run.json["commit"] == commits[6]
    assert "the build failed" in skipped[commits[3]]
    assert "in another way" in skipped[commits[4]]


def test_commits_that_cannot_run_beside_the_culprit_leave_candidates(box):
    commits = history(box, "good", "unbuildable", "bad")
    run = bisect(box, commits[0], "HEAD")
    assert run.code == 3
    assert run.json["commit"] is None
    assert run.json["candidates"] == commits[1:]


def test_it_follows_a_merge_into_its_branch_and_imports_from_the_worktree(box, monkeypatch):
    box.write("test_a.py", "import lib\ndef test_x(): assert lib.STATE != 'bad'")
    start = commit(box, "good", "src/lib.py")
    box.git("checkout", "-qb", "side")
    side = [commit(box, state, "src/lib.py") for state in ("good", "bad", "bad")]
    box.git("checkout", "-q", "main")
    box.commit("Something else")
    box.git("merge", "--no-edit", "side")
    monkeypatch.syspath_prepend(box.folder / "src")  # as an editable install does
    monkeypatch.setenv("PYTHONPATH", str(box.folder / "src"))
    assert bisect(box, start, "HEAD").json["commit"] == side[1]


def test_ends_that_are_not_as_claimed_give_no_commit(box):
    box.write("reprieve.toml", TWO_RUNS)
    commits = history(box, "bad", "bad", "good", "good")
    assert f"fails at {commits[0][:10]} too" in bisect(box, commits[0], commits[1], "--confidence=0.995").json["doubt"]
    run = bisect(box, commits[2], commits[3])
    assert run.code == 3
    assert run.json["commit"] is None
    assert "did not fail" in run.json["doubt"]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([TEST, "--good=HEAD", "--bad=main"], "the same commit"),
        ([TEST, "--good=nonsense", "--bad=HEAD"], "unknown revision"),
        (["test_b.py", "--good=HEAD~", "--bad=HEAD"], "cannot run at --bad"),
        ([TEST, "--good=HEAD~", "--bad=HEAD", "--build=echo no compiler; false"], "no compiler"),
    ],
)
def test_bad_input_is_refused(box, args, words):
    history(box, "good", "bad")
    box.reprieve("bisect", *args).assert_refused(words)
    assert len(box.git("worktree", "list").splitlines()) == 1
