"""Which commit and branch a run was on: from flags, else the CI system, else git."""

import os

from reprieve.git import ask_git
from reprieve.git.code import PROSE
from reprieve.history.storing import Origin
from reprieve.project import Project

# GitHub Actions, GitLab and Jenkins. A pull request's own branch comes before the one that it is aimed at.
_COMMITS = ("GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT")
_BRANCHES = (
    *("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "GITHUB_REF"),
    *("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH", "CI_COMMIT_REF_NAME"),
    *("CHANGE_BRANCH", "BRANCH_NAME", "GIT_LOCAL_BRANCH", "GIT_BRANCH"),
)
_BUILDS = ("BUILD_NUMBER", "GITHUB_RUN_NUMBER", "CI_PIPELINE_IID")
_PULL_REQUESTS = ("GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CHANGE_BRANCH")


def find_origin(project: Project, commit: str | None = None, branch: str | None = None) -> Origin:
    folder = project.config.folder
    commit = commit or next(filter(None, map(os.environ.get, _COMMITS)), None)
    is_dirty = False
    if commit is None:
        commit = ask_git(folder, "rev-parse", "--verify", "--quiet", "HEAD")
        # An edit of the list, or of prose, is no change to the code.
        paths = [":/", *(f":(top,exclude)*{suffix.decode()}" for suffix in PROSE)]
        if project.code.list_name:
            paths.append(f":(top,literal,exclude){project.code.list_name}")
        is_dirty = bool(
            commit and ask_git(folder, "--no-optional-locks", "status", "--porcelain", "-uno", "--", *paths)
        )
    branch = (
        branch or _branch_in_ci(project.config.mains) or ask_git(folder, "symbolic-ref", "--quiet", "--short", "HEAD")
    )
    return Origin(commit, branch, is_dirty)


def _branch_in_ci(main_branches: tuple[str, ...]) -> str | None:
    name = next((name for name in _BRANCHES if os.environ.get(name)), None)
    if name is None:
        return None
    branch = os.environ[name].removeprefix("refs/heads/").removeprefix("refs/remotes/").removeprefix("origin/")
    # A pull request from a fork's main branch says nothing about ours.
    return f"pull-request/{branch}" if name in _PULL_REQUESTS and branch in main_branches else branch


def build_number() -> int | None:
    return next((int(text) for name in _BUILDS if (text := os.environ.get(name, "")).isdecimal()), None)
