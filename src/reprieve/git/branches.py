"""Which of several long-lived branches a checkout's work is for."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from reprieve.git import ask_git, resolve


def tip_of(folder: Path, branch: str) -> str | None:
    """The bot's clones have a branch's name in quoted form."""
    names = (f"remotes/origin/{branch}", f"remotes/origin/{quote(branch, safe='')}", f"heads/{branch}")
    return next(filter(None, (resolve(folder, f"refs/{name}") for name in names)), None)


def nearest_branch(folder: Path, branches: Sequence[str], told: Iterable[str | None], announced: str | None) -> str:
    """The first that is told, checked out, announced or tracked; or else the one that lacks the fewest commits."""
    own = ask_git(folder, "symbolic-ref", "--quiet", "--short", "HEAD")
    tracked = (ask_git(folder, "config", f"branch.{own}.merge") or "").removeprefix("refs/heads/")
    if named := next((name for name in (*told, own, announced, tracked) if name in branches), None):
        return named

    def distance(branch: str) -> tuple[float, bool]:
        """Of two that are as near, the one whose tip the work is built on."""
        tip = tip_of(folder, branch)
        counts = tip and ask_git(folder, "rev-list", "--left-right", "--count", f"{tip}...HEAD", "--")
        behind, ahead = map(int, counts.split()) if counts else (0, float("inf"))
        return ahead, behind > 0

    return min(branches, key=distance)
