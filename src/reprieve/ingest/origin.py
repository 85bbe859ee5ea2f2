"""Which commit and branch a run was on: from flags, else the checkout, else the CI system."""

import os
import re
from pathlib import Path

from reprieve.git import ask_git, is_within
from reprieve.git.code import PROSE
from reprieve.history.storing import Origin
from reprieve.machine.ci import branch_in_ci, commit_in_ci
from reprieve.project import Project


def find_origin(project: Project, commit: str | None = None, branch: str | None = None) -> Origin:
    announced = commit_in_ci()
    commit = commit and full_commit(project, commit)
    head = None if commit else ask_git(project.config.folder, "rev-parse", "--verify", "--quiet", "HEAD")
    commit = commit or head or announced
    branch = project.config.plain_branch(branch) if branch else _branch(project, commit, announced)
    return Origin(commit, branch, bool(head) and _is_dirty(project))


def full_commit(project: Project, name: str) -> str:
    """For HEAD, a tag or a short id, if git knows it. Under two names, one commit would count as two."""
    is_full = re.fullmatch("[0-9a-f]{40,}", name)
    return name if is_full else project.code.object_id(f"{name}^{{commit}}") or name


def _is_dirty(project: Project) -> bool:
    """An edit of the list, or of prose, is no change to the code."""
    paths = [":/", *(f":(top,exclude)*{suffix.decode()}" for suffix in PROSE)]
    if project.code.list_name:
        paths.append(f":(top,literal,exclude){project.code.list_name}")
    return bool(ask_git(project.config.folder, "--no-optional-locks", "status", "--porcelain", "-uno", "--", *paths))


def _branch(project: Project, commit: str | None, announced: str | None) -> str | None:
    """A workflow that a comment starts is told of the main branch, and may then check out a pull request."""
    folder, mains = project.config.folder, project.config.mains
    told, own = branch_in_ci(mains), ask_git(folder, "symbolic-ref", "--quiet", "--short", "HEAD")
    if not commit or not (told or announced):
        return told or own
    if own in mains and _is_published(folder, commit, own):
        return own
    branch = told or own
    if branch not in mains:
        return branch
    if announced:
        is_mains = announced.startswith(commit) or bool(told and is_within(folder, commit, announced))
    else:  # the branch's name is taken on trust, unless git knows both and can tell
        is_mains = not all(project.code.object_id(name) for name in (commit, f"origin/{branch}"))
    if is_mains or _is_published(folder, commit, branch):
        return branch
    return f"pull-request/{own}" if own in mains else own


def _is_published(folder: Path, commit: str, branch: str | None) -> bool:
    """Where a workflow has checked out a fork, `origin` is the fork."""
    ours = os.environ.get("GITHUB_REPOSITORY", "").lower()
    address = (ask_git(folder, "remote", "get-url", "origin") or ours).lower().rstrip("/").removesuffix(".git")
    return address.endswith(ours) and is_within(folder, commit, f"origin/{branch}")
