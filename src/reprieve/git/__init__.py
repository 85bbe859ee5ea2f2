"""Questions for git."""

import os
import re
import subprocess
from collections.abc import Iterable
from datetime import UTC, date, datetime
from pathlib import Path
from typing import NamedTuple

from reprieve.errors import ReprieveError
from reprieve.text import printable


class Commit(NamedTuple):
    """The commit that `git blame` names for a line."""

    sha: str
    author: str
    day: date
    subject: str


def run_git(folder: Path, *arguments: str, variables: dict[str, str] | None = None, given: bytes = b"") -> bytes:
    environment = {**os.environ, **(variables or {})}
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, env=environment, capture_output=True, input=given)
    except OSError as error:
        raise ReprieveError(f"cannot run git: {error.strerror}") from None
    if done.returncode:
        lines = [line.strip() for line in done.stderr.decode(errors="replace").strip().splitlines()]
        reasons = [line for line in lines if re.match(r"remote: *\S|! \[", line)]  # of a refused push
        raise ReprieveError(f"git failed: {printable('; '.join(reasons or lines[:1])[:600])}")
    return done.stdout


def ask_git(folder: Path, *arguments: str) -> str | None:
    """git's answer, or None where it has none, as outside a repository."""
    try:
        return run_git(folder, *arguments).decode(errors="replace").strip()
    except ReprieveError:
        return None


def resolve(folder: Path, name: str) -> str | None:
    """The id of a revision or of a file in one, if it exists."""
    return ask_git(folder, "rev-parse", "--verify", "--quiet", name)


def git_rows(folder: Path, *arguments: str, variables: dict[str, str] | None = None) -> list[bytes]:
    """The output of a command that was given -z."""
    return list(filter(None, run_git(folder, *arguments, variables=variables).split(b"\0")))


def is_within(folder: Path, commit: str, tip: str) -> bool:
    """Whether `tip` is known to be `commit`, or to come after it."""
    return ask_git(folder, "merge-base", "--is-ancestor", "--end-of-options", commit, tip) is not None


def ignored_among(folder: Path, paths: Iterable[str]) -> set[str]:
    try:
        found = run_git(folder, "check-ignore", "-z", "--stdin", given=b"\0".join(map(os.fsencode, paths)))
    except ReprieveError:  # none is, or this is no repository
        return set()
    return set(map(os.fsdecode, found.split(b"\0")))


def own_repository(folder: Path) -> str | None:
    """`owner/name` of the repository where a bare `#12` would be filed."""
    for remote in ("upstream", "origin"):  # a fork's issues live upstream
        url = ask_git(folder, "config", "--get", f"remote.{remote}.url") or ""
        if found := re.match(r"(?:\w+://[^/]+/|[^/:]+:)(.+/.+?)(?:\.git)?/?$", url):
            return found[1].lower()
    return None


def last_change(path: Path, line: int) -> Commit | None:
    """The commit that wrote a line; None if it is not committed."""
    return last_changes(path, [line]).get(line)


def last_changes(path: Path, lines: Iterable[int]) -> dict[int, Commit]:
    ranges = [f"-L{line},{line}" for line in lines]
    blame = ask_git(path.parent, "blame", "--line-porcelain", "-w", *ranges, "--", path.name)
    found = {}
    for block in re.split(r"\n\t[^\n]*\n?", blame or ""):
        if (heading := block.split(maxsplit=3)) and heading[0].strip("0"):
            facts = dict(row.partition(" ")[::2] for row in block.split("\n"))
            day = datetime.fromtimestamp(int(facts["author-time"]), UTC).date()
            found[int(heading[2])] = Commit(heading[0], facts["author"], day, facts["summary"])
    return found
