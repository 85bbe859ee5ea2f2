"""The main branch as git has it, whatever is checked out: its list, its files and the order of its commits."""

from collections.abc import Hashable, Iterable
from math import inf
from pathlib import Path

from reprieve.edits.compare import is_named_by_a_flag, list_at
from reprieve.git import ask_git
from reprieve.git.branches import tip_of
from reprieve.git.revisions import Repository
from reprieve.project import Project
from reprieve.waivers.document import Document

_MOST_COMMITS = 5000


def tip_elsewhere(project: Project) -> str | None:
    """The main branch's commit, unless that branch is checked out or this clone lacks it."""
    folder, names = project.config.folder, project.main.names
    if not project.code.head or ask_git(folder, "symbolic-ref", "--quiet", "--short", "HEAD") in names:
        return None
    return next(filter(None, (tip_of(folder, name) for name in names)), None)


class Mainline:
    """What another branch, or an uncommitted edit, has waived is still red on the main one."""

    def __init__(self, project: Project, checked_out: Document) -> None:
        self._folder, self._tip = project.config.folder, tip_elsewhere(project)
        commit = self._tip or project.code.head
        is_in_git = commit and _list_belongs_in(project, commit)
        self.document = list_at(project, Repository(self._folder), commit) if is_in_git else checked_out

    def is_as_checked_out(self, paths: Iterable[Path | str]) -> bool:
        arguments = ("--literal-pathspecs", "diff", "--name-only", self._tip or "", "--", *map(str, paths))
        return self._tip is None or ask_git(self._folder, *arguments) == ""


def _list_belongs_in(project: Project, commit: str) -> bool:
    """One that the commit lacks is an uncommitted edit, unless this repository was never meant to have it."""
    config, code = project.config, project.code
    if not code.list_name:  # it lies outside the repository
        return False
    if code.object_id(f"{commit}:{code.list_name}"):
        return True
    is_in_a_submodule = ask_git(config.waivers.parent, "rev-parse", "--show-toplevel") not in (None, str(code.top))
    is_ignored = ask_git(config.folder, "check-ignore", "--", str(config.waivers))
    return not (is_in_a_submodule or is_ignored or is_named_by_a_flag(config))


def rank_of_code(project: Project, tested: Iterable[tuple[Hashable, float]]) -> dict[Hashable, int]:
    """Newer code ranks higher: by git where it knows the commits, and else by when each was first seen."""
    first_seen = dict(sorted(tested, key=lambda pair: -pair[1]))
    tips = (f"refs/{home}/{name}" for home in ("heads", "remotes/origin") for name in project.main.names)
    options = ("--ignore-missing", "--topo-order", "--reverse", "--timestamp", f"-{_MOST_COMMITS}")
    rows = map(
        str.split, (ask_git(project.config.folder, "rev-list", *options, "HEAD", *tips, "--") or "").splitlines()
    )
    made: dict[Hashable, int] = {commit: int(seconds) + 1 for seconds, commit in rows if commit in first_seen}
    # A late job on an old commit must not outrank one that this clone has yet to fetch.
    order = sorted(first_seen, key=lambda code: min(first_seen[code], made.get(code, inf)))
    by_git = iter(made)
    return {next(by_git) if code in made else code: place for place, code in enumerate(order)}
