"""What the author of a change is told, and the one comment that holds it."""

import pytest

from reprieve.results.causes import match_text, withheld_message
from reprieve.results.outcomes import Failure
from tests.action.test_workflows import REPO, pull
from tests.sandbox import wait_for
from tests.trials import ordinary_run, project

SOURCE = """import os, pytest
@pytest.mark.parametrize('name', ['old', 'flaky', 'new', 'hidden'])
def test_x(name):
    if name in os.environ.get('FAIL', ''): raise ValueError(f'{name} | @all <b>')
"""
FLAGS = ("triage", "--commit=HEAD", "--base=main", "--format=markdown")


@pytest.fixture
def change(box):
    """Main is red on 3.10. The change also breaks that test on 3.13, and another on 3.10."""
    project(box, SOURCE)
    for python, failing in (("3.10", "old"), ("3.13", "flaky"), ("3.13", "")):
        ordinary_run(box, python=python, FAIL=failing)
    box.git("checkout", "--quiet", "-b", "topic")
    box.waive("test_a.py::test_x[hidden] SKIP (B-2)")
    head = box.commit()
    for python, failing in (("3.10", "old new"), ("3.13", "old flaky")):
        ordinary_run(box, python=python, FAIL=failing)
    return head


@pytest.mark.slow
def test_it_is_told_by_leg_and_offers_no_line(box, change):
    said = box.reprieve(*FLAGS).out
    assert said.startswith("## Tests: this change breaks 2 tests, with 1 new waiver")
    assert "| `linux&py3.10` | 1 | 1 | 0 | 1 |\n| `linux&py3.13` | 1 | 1 | 1 | 0 |" in said
    broken, flakes, on_main, added = said.split("### ")[1:]
    assert "`test_a.py::test_x[old]` on `linux&py3.13`\n" in broken
    assert "`test_a.py::test_x[new]` on `linux&py3.10`\n" in broken
    assert "`test_a.py::test_x[flaky]` on `linux&py3.13`\n" in flakes
    assert "`test_a.py::test_x[old]` on `linux&py3.10`\n" in on_main
    assert "`test_a.py::test_x[hidden] SKIP (B-2)`: **it is not known to fail on main now**" in added
    assert said.count("SKIP") == 1
    assert "test_x[new] SKIP" not in box.reprieve("report", "--format=markdown").out


@pytest.mark.slow
@pytest.mark.parametrize(("at_base", "later", "said"), [("", "new", "breaks 1 test"), ("new", "", "no failure is new")])
def test_it_is_judged_by_its_base_and_not_by_mains_latest_job(box, at_base, later, said):
    older, base, newer = project(box, SOURCE), box.commit(), box.commit()
    box.git("checkout", "--quiet", "-b", "topic", base)
    box.commit("Another change")
    ordinary_run(box, FAIL="new")
    for commit, failing in ((base, at_base), (older, later), (newer, later)):
        box.git("checkout", "--quiet", "-B", "main", commit)
        ordinary_run(box, FAIL=failing)
    box.git("checkout", "--quiet", "topic")
    assert said in box.reprieve(*FLAGS).out.splitlines()[0]


def test_a_failure_without_its_text_gives_no_match():
    assert match_text([Failure("KeyError", withheld_message("KeyError: 'a'"))]) is None


def test_one_comment_is_kept_on_gitea(box, gitea, change, monkeypatch):
    path = f"repos/{(repository := gitea.new_repository())}"
    box.git(
        "push", "--quiet", f"{gitea.url.replace('//', f'//tester:{gitea.token}@')}/{repository}.git", "main", "topic"
    )
    wait_for(lambda: not gitea.call("GET", path)["empty"] and len(gitea.call("GET", f"{path}/branches")) == 2)
    number = gitea.call("POST", f"{path}/pulls", head="topic", base="main", title="A change")["number"]
    gitea.call("PUT", f"{path}/collaborators/guest", permission="read")
    gitea.call("POST", f"{path}/issues/{number}/comments", "guest", body="<!-- reprieve: tests -->\nmine")
    box.write("reprieve.toml", f"forge = {{kind = 'gitea', url = '{gitea.url}', repository = '{repository}'}}")
    monkeypatch.setenv("REPRIEVE_FORGE_TOKEN", gitea.token)
    for lines in (box.lines(), []):
        box.waive(*lines)
        said = box.reprieve(*FLAGS, f"--comment={number}")
        theirs, ours = (one["body"] for one in gitea.call("GET", f"{path}/issues/{number}/comments"))
        assert (said.code, theirs[-4:], ours) == (1, "mine", f"<!-- reprieve: tests -->\n{said.out.strip()}")


def test_on_github_with_a_workflows_token(box, github, change, monkeypatch):
    for name, value in (("SERVER_URL", github.url), ("REPOSITORY", "team/project"), ("TOKEN", "s3cret")):
        monkeypatch.setenv(f"GITHUB_{name}", value)
    forbidden = (403, {"message": "Resource not accessible by integration"}, {})
    old = {"id": 5, "user": {"login": "github-actions[bot]"}, "body": "<!-- reprieve: tests -->\nold"}
    github.answer("GET /user", forbidden)
    github.answer(f"GET {REPO}/pulls/7", pull(7, change), pull(7, change), pull(7))
    github.answer(f"GET {REPO}/issues/7/comments", [], [old])
    github.answer(f"POST {REPO}/issues/7/comments", forbidden)
    github.answer(f"PATCH {REPO}/issues/comments/5", {"id": 5})
    from_a_fork, edited, outdated = (box.reprieve(*FLAGS, "--comment=7") for _ in range(3))
    assert (from_a_fork.code, "may not write" in from_a_fork.err, from_a_fork.out) == (1, True, edited.out)
    assert "has commits that this checkout lacks" in outdated.err
    (sent,) = github.sent(f"PATCH {REPO}/issues/comments/5")
    assert edited.out.strip() in sent["body"]
