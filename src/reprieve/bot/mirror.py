"""The server's copy of the repository, and checkouts of it. Only the server fetches, so jobs never need the token."""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from reprieve.config import Config
from reprieve.config.reader import config_in
from reprieve.errors import ReprieveError
from reprieve.files import TextFile
from reprieve.forges import Forge
from reprieve.forges.rest import Unreachable
from reprieve.git import ask_git, resolve, run_git
from reprieve.git.worktrees import NO_HOOKS

_DAY = 86400
_KEPT_DAYS = {"checkouts": 3, "logs": 30}


class Mirror:
    """A bare clone that checkouts borrow from. `prefix` is the project's folder within the repository."""

    def __init__(self, work: Path, forge: Forge, prefix: str) -> None:
        self.work = work
        self.path = work / "mirror.git"
        self.prefix = prefix
        self._forge = forge
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ReprieveError(f"cannot be created: {error.strerror}", work) from None
        with self._lock():
            run_git(self.path, "init", "--quiet", "--bare")
            run_git(self.path, "config", "gc.pruneExpire", "90.days.ago")  # checkouts borrow its objects

    @property
    def repository(self) -> str:
        return self._forge.repository

    def branches_under(self, start: str) -> list[str]:
        """As the forge has them now."""
        rows = self._ask_forge("ls-remote", self._forge.git_url, f"refs/heads/{start}*") or b""
        return [row.partition("\trefs/heads/")[2] for row in rows.decode(errors="replace").splitlines()]

    def forget(self, branch: str) -> None:
        with self._lock():
            run_git(self.path, "update-ref", "-d", _reference(branch))

    def tip(self, branch: str) -> str | None:
        """None if the forge has no such branch."""
        with self._lock():
            return self.known_tip(branch) if self._fetch(f"+refs/heads/{branch}:{_reference(branch)}") else None

    def known_tip(self, branch: str) -> str | None:
        """As it was last fetched."""
        return resolve(self.path, _reference(branch))

    def fetch_head(self, pull: int, commit: str) -> None:
        with self._lock():
            for wanted in (f"+refs/pull/{pull}/head:refs/pull/{pull}/head", commit):  # the first can lag behind
                if not self._has(commit):
                    self._fetch(wanted)
            if not self._has(commit):
                raise Unreachable(f"commit {commit[:10]} cannot be fetched yet")

    def changed(self, old: str, new: str) -> list[str]:
        names = run_git(self.path, "diff", "--name-only", "--no-renames", "-z", old, new, "--")
        return list(filter(None, names.decode(errors="replace").split("\0")))

    def touches(self, tip: str, head: str, name: str) -> bool:
        fork_point = ask_git(self.path, "merge-base", tip, head)
        return fork_point is not None and name in self.changed(fork_point, head)

    def version_of(self, commit: str, name: str) -> str | None:
        return resolve(self.path, f"{commit}:{name}")

    def settings(self, commit: str, top: Path) -> Config:
        return settings_at(self.path, commit, top, self.prefix)

    def tidy_up(self) -> None:
        for kind, days in _KEPT_DAYS.items():
            for path in self.work.glob(f"{kind}/*"):
                with suppress(OSError):
                    if path.is_dir() and time.time() - path.stat().st_mtime > days * _DAY:
                        shutil.rmtree(path, ignore_errors=True)

    def _lock(self) -> FileLock:
        return FileLock(self.work / "mirror.lock")

    def _has(self, commit: str) -> bool:
        return ask_git(self.path, "cat-file", "-e", f"{commit}^{{commit}}") is not None

    def _fetch(self, wanted: str) -> bool:
        return self._ask_forge("fetch", "--quiet", "--no-tags", self._forge.git_url, wanted) is not None

    def _ask_forge(self, *arguments: str) -> bytes | None:
        """None if it has no such ref."""
        try:
            return run_git(self.path, *arguments, variables=self._forge.git_variables() | {"LC_ALL": "C"})
        except ReprieveError as error:
            if "couldn't find remote ref" in error.message:
                return None
            raise Unreachable(error.message) from None


def _reference(branch: str) -> str:
    return f"refs/heads/{quote(branch, safe='')}"  # or a deleted `release` would block `release/1.0`


def clone(mirror: Path, top: Path, *, has_links: bool) -> None:
    setting = f"core.symlinks={str(has_links).lower()}"
    run_git(top.parent, "clone", "--quiet", "--shared", "--no-checkout", "--config", setting, str(mirror), str(top))


def check_out(top: Path, branch: str, commit: str) -> None:
    run_git(top, *NO_HOOKS, "checkout", "--quiet", "--force", "-B", branch, commit)


def view_of(repository: Path, home: Path, prefix: str, branch: str, commit: str) -> Config:
    """A branch's files and settings, in a clone that is only read."""
    top = home / f"view-{quote(branch, safe='')}"
    with FileLock(f"{top}.lock"):
        if ask_git(top, "rev-parse", "--git-dir") != ".git":
            shutil.rmtree(top, ignore_errors=True)
            clone(repository, top, has_links=False)
        ask_git(top, "fetch", "--quiet", "--no-tags", "origin")  # for the other branches' tips
        check_out(top, branch, commit)
    return settings_at(top, commit, top, prefix)._replace(branch=branch)


def settings_at(repository: Path, commit: str, top: Path, prefix: str) -> Config:
    """The settings in a commit, for a checkout at `top`."""
    folder = top / prefix
    for name in ("reprieve.toml", "pyproject.toml"):
        if ask_git(repository, "cat-file", "-e", f"{commit}:{prefix}{name}") is not None:
            data = run_git(repository, "cat-file", "blob", f"{commit}:{prefix}{name}")
            if config := config_in(TextFile(data, folder / name)):
                return config
    return Config.default(folder)
