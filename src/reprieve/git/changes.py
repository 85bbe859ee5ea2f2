"""What has changed since a commit, and what has been reverted, from one reading of the log."""

import os
import re
from collections.abc import Iterable
from datetime import date
from functools import cache, cached_property
from typing import NamedTuple

from reprieve.git import ask_git
from reprieve.git.code import PROSE, CodeFingerprints
from reprieve.git.log import LogEntry, read_log

MOST_COMMITS = 5000
_RAW = re.compile(r"(?m)^:\d+ \d+ (\w+) (\w+) \w+\t(.*)")
_REVERTS = re.compile(r"This reverts (?:merge request|commit) ([0-9a-f]{7,64})")
_WORK_TREE = -1


class Revert(NamedTuple):
    """Two places in the log, where 0 is HEAD: a change was undone at the one, and had been made at the other."""

    undone: int
    made: int


class RecentChanges:
    """The commits that led to HEAD along first parents, newest first, and the edits that are not committed."""

    def __init__(self, code: CodeFingerprints) -> None:
        self._code = code
        self._against_head = cache(self._ask_against_head)

    @cached_property
    def log(self) -> list[tuple[LogEntry, dict[str, tuple[str, str]]]]:
        """Each with its files, and their old and new contents' ids."""
        if not (self._code.top and self._code.head):
            return []
        arguments = ("--first-parent", "-m", "--raw", "--no-abbrev", "--no-renames", f"-{MOST_COMMITS}", "HEAD", "--")
        commits = read_log(self._code.top, *arguments)
        found = [(one, {name: (old, new) for old, new, name in _RAW.findall(one.details)}) for one in commits]
        found[-1][1].clear()  # a first commit, or the edge of a shallow clone, seems to add every file
        return found

    @cached_property
    def places(self) -> dict[str | None, int]:
        return {commit.sha: index for index, (commit, _) in enumerate(self.log)}

    @cached_property
    def edited(self) -> list[str]:
        """The tracked files that differ from HEAD, less the list."""
        if not (self._code.top and self._code.head):
            return []
        arguments = ("--no-optional-locks", "diff", "--name-only", "--no-renames", "--ignore-submodules=untracked")
        names = (ask_git(self._code.top, *arguments, "-z", "HEAD", "--") or "").split("\0")
        return [name for name in names if name and name != self._code.list_name]

    def files_like(self, paths: Iterable[str]) -> set[str]:
        """The changed files that these may be. A traceback's paths are another machine's, or an installed copy's."""
        found = set()
        for path in paths:
            parts = re.split(r"[/\\]", path)
            for name in self._by_last_part.get(parts[-1], ()):
                shared = min(2, len(parts), name.count("/") + 1)
                if name.split("/")[-shared:] == parts[-shared:]:
                    found.add(name)
        return found

    def has_changed(self, files: set[str], commit: str) -> bool:
        """Whether one of them differs from what it was at that ancestor of HEAD."""
        if not files:
            return False
        if commit in self.places:
            return min(map(self._last_changes.__getitem__, files)) < self.places[commit]
        return not files.isdisjoint({*self._against_head(commit), *self.edited})

    def place_of(self, commit: str | None, day: date) -> int:
        """For a commit that came in by a merge, or that is not known, the newest place that is no later than `day`."""
        if commit in self.places:
            return self.places[commit]
        return next((index for index, (one, _) in enumerate(self.log) if one.day <= day), len(self.log))

    @cached_property
    def reverts(self) -> list[Revert]:
        """Those that say so, and those by hand that give a file a content that it had before."""
        found: set[Revert] = set()
        replaced: dict[tuple[str, str], int] = {}  # each former content, with the place of the commit that ended it
        for place, (commit, files) in reversed(list(enumerate(self.log))):
            own = {name: ids for name, ids in files.items() if self._is_code(name)}
            found.update(
                Revert(place, replaced[name, new]) for name, (_, new) in own.items() if (name, new) in replaced
            )
            replaced |= {(name, old): place for name, (old, _) in own.items()}
            if own:
                found.update(Revert(place, self._place_of_named(one)) for one in _REVERTS.findall(commit.message))
        contents = self._code.tracked() if self.edited else {}
        for name in filter(self._is_code, self.edited):
            content = contents.get(os.fsencode(name), b"0" * len(self._code.head or "")).decode(errors="replace")
            if (name, content) in replaced:
                found.add(Revert(_WORK_TREE, replaced[name, content]))
        return sorted(found)

    def _place_of_named(self, sha: str) -> int:
        """That of the merge, for a commit that came in by one."""
        if sha in self.places or not self._code.top:
            return self.places.get(sha, 0)
        later = ask_git(self._code.top, "rev-list", "--ancestry-path", f"{sha}..HEAD", "--") or ""
        own = [place for commit, place in self.places.items() if commit and commit.startswith(sha)]
        return max(own or [self.places[one] for one in later.split() if one in self.places], default=0)

    def _is_code(self, name: str) -> bool:
        return name != self._code.list_name and not os.fsencode(name).endswith(PROSE)

    @cached_property
    def _last_changes(self) -> dict[str, int]:
        found = {name: place for place, (_, files) in reversed(list(enumerate(self.log))) for name in files}
        return found | dict.fromkeys(self.edited, _WORK_TREE)

    @cached_property
    def _by_last_part(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self._last_changes:
            found.setdefault(name.rpartition("/")[2], []).append(name)
        return found

    def _ask_against_head(self, commit: str) -> list[str]:
        assert self._code.top
        return (ask_git(self._code.top, "diff", "--name-only", "--no-renames", "-z", commit, "HEAD", "--") or "").split(
            "\0"
        )
