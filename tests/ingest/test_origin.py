"""Which commit and branch was a run on?"""

import pytest

from reprieve.edits.pull_requests import target_branch
from reprieve.errors import ReprieveError
from reprieve.ingest.origin import find_origin
from reprieve.project import Project


def origin(*flags):
    found = find_origin(Project.find(), *flags)
    return found.commit_sha, found.branch


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"GITHUB_SHA": "abc", "GITHUB_HEAD_REF": "", "GITHUB_REF_NAME": "main"}, ("abc", "main")),
        ({"GITHUB_SHA": "abc", "GITHUB_HEAD_REF": "main", "GITHUB_REF_NAME": "7/merge"}, ("abc", "pull-request/main")),
        ({"CI_COMMIT_SHA": "abc", "CI_COMMIT_REF_NAME": "topic"}, ("abc", "topic")),
        ({"GIT_COMMIT": "abc", "GIT_BRANCH": "origin/release/1"}, ("abc", "release/1")),
    ],
)
def test_with_no_checkout_the_ci_system_says_and_flags_overrule_it(box, monkeypatch, variables, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert origin() == expected
    assert origin("f1", "b") == ("f1", "b")


@pytest.fixture
def commits(box, monkeypatch):
    """As in a workflow that a comment starts: it is told of main, whatever it checks out."""
    older, main = box.commit("Older"), box.commit("Main")
    box.git("update-ref", "refs/remotes/origin/main", main)
    box.git("checkout", "--quiet", "--detach")
    monkeypatch.setenv("GITHUB_SHA", main)
    monkeypatch.setenv("GITHUB_REF_NAME", "main")
    return {"older": older, "main": main, "pull": box.commit("A pull request")}


@pytest.mark.parametrize(
    ("name", "how", "branch"),
    [
        ("main", ["--detach"], "main"),
        ("older", ["--detach"], "main"),
        ("pull", ["--detach"], None),
        ("pull", ["-B", "topic"], "topic"),
        ("pull", ["-B", "main"], "pull-request/main"),
    ],
)
def test_what_is_checked_out_decides(box, commits, name, how, branch):
    box.git("checkout", "--quiet", *how, commits[name])
    assert origin() == (commits[name], branch)
    if branch == "main":
        assert target_branch(Project.find(), branch) == "main"
    else:
        with pytest.raises(ReprieveError, match="main branch"):
            target_branch(Project.find(), branch)


def test_a_forks_main_is_not_ours(box, commits, monkeypatch):
    monkeypatch.setenv("GITHUB_REPOSITORY", "team/project")
    box.git("checkout", "--quiet", "-B", "main")
    box.git("update-ref", "refs/remotes/origin/main", commits["pull"])
    box.git("remote", "add", "origin", "https://forge.example/stranger/project.git")
    assert origin() == (commits["pull"], "pull-request/main")
    box.git("remote", "set-url", "origin", "https://forge.example/Team/project.git")
    assert origin() == (commits["pull"], "main")


def test_main_is_main_in_a_pull_requests_workflow_and_a_name_alone_makes_nothing_main(box, commits, monkeypatch):
    monkeypatch.delenv("GITHUB_SHA")
    assert origin() == (commits["pull"], None)
    assert origin("origin/main") == (commits["main"], "main")
    monkeypatch.setenv("GITHUB_HEAD_REF", "topic")
    box.git("checkout", "--quiet", "main")
    assert origin() == (commits["main"], "main")
