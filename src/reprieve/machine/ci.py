"""What the CI system that started this process says of its job."""

import os

# GitHub Actions, GitLab and Jenkins. A pull request's own branch comes before the one that it is aimed at.
_COMMITS = ("GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT")
_BRANCHES = (
    *("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "GITHUB_REF"),
    *("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH", "CI_COMMIT_REF_NAME"),
    *("CHANGE_BRANCH", "BRANCH_NAME", "GIT_LOCAL_BRANCH", "GIT_BRANCH"),
)
_BUILDS = ("BUILD_NUMBER", "GITHUB_RUN_NUMBER", "CI_PIPELINE_IID")
_TARGETS = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "CHANGE_TARGET")
_PULL_REQUESTS = ("GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CHANGE_BRANCH")


def commit_in_ci() -> str | None:
    return next(filter(None, map(os.environ.get, _COMMITS)), None)


def is_in_ci() -> bool:
    return commit_in_ci() is not None


def branch_in_ci(main_branches: tuple[str, ...]) -> str | None:
    name = next((name for name in _BRANCHES if os.environ.get(name)), None)
    if name is None:
        return None
    branch = os.environ[name].removeprefix("refs/heads/").removeprefix("refs/remotes/").removeprefix("origin/")
    # A pull request from a fork's main branch says nothing about ours.
    return f"pull-request/{branch}" if name in _PULL_REQUESTS and branch in main_branches else branch


def target_in_ci() -> str | None:
    """The branch that a pull request is aimed at."""
    return next(filter(None, map(os.environ.get, _TARGETS)), None)


def build_number() -> int | None:
    return next((int(text) for name in _BUILDS if (text := os.environ.get(name, "")).isdecimal()), None)
