"""Telling whether two runs were on the same code, committed or not."""

import hashlib
import os
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.git import ask_git, git_rows, resolve, run_git

Files = dict[bytes, bytes]  # each name, with the id of its content

PROSE = (b".md", b".rst")


class CodeFingerprints:
    """Fingerprints of a repository's content, less its waiver file. All answers are None outside a repository."""

    def __init__(self, folder: Path, waivers: Path) -> None:
        top = ask_git(folder, "rev-parse", "--show-toplevel")
        self.folder = folder
        self.top = Path(top) if top else None
        real = waivers.resolve()
        self.list_name = real.relative_to(top).as_posix() if top and real.is_relative_to(top) else None
        self.of_commit: Callable[[str | None], str | None] = cache(self._of_commit)
        self.includes: Callable[[str | None], bool | None] = cache(self._includes)
        self._objects: dict[str, str | None] = {}

    @cached_property
    def head(self) -> str | None:
        return resolve(self.top, "HEAD") if self.top else None

    @cached_property
    def now(self) -> str | None:
        """Of the work tree: its tracked files, and after a + its new Python files. Other new files may be logs."""
        if not self.head:
            return None
        new = self.untracked("*.py")
        return self.fingerprint(self.tracked()) + (f"+{self.fingerprint(new)}" if new else "")

    def look_up(self, names: Iterable[str]) -> None:
        """Ask for many objects' ids at once: a process for each would take most of a short sweep."""
        new = [name for name in set(names) if name not in self._objects and name.isprintable()]
        if new and self.top:
            given = "".join(f"{name}\n" for name in new).encode()
            answers = run_git(self.top, "cat-file", "--batch-check=%(objectname)", given=given).decode(errors="replace")
            self._objects |= {
                name: None if " " in one else one for name, one in zip(new, answers.splitlines(), strict=True)
            }

    def object_id(self, name: str) -> str | None:
        """Of a commit, or of `COMMIT:PATH`. None if this clone has no such thing."""
        if name not in self._objects:
            self.look_up([name])
        return self._objects.get(name)

    def differ(self, one: tuple[str | None, str | None], other: tuple[str | None, str | None]) -> bool:
        """Whether the tracked code is known to differ. Each side is a fingerprint, a commit, or both."""
        prints = [(code or self.of_commit(commit) or "").partition("+")[0] for code, commit in (one, other)]
        if all(prints):
            return prints[0] != prints[1]
        return bool(one[1] and other[1] and not one[1].startswith(other[1]) and not other[1].startswith(one[1]))

    def tracked(self) -> Files:
        assert self.top
        rows = (row.partition(b"\t") for row in git_rows(self.top, "ls-files", "--stage", "-z"))
        files = {name: facts.split()[1] for facts, _, name in rows}
        arguments = ("diff", "--name-only", "--no-renames", "--ignore-submodules=untracked", "-z")
        changed = git_rows(self.top, "--no-optional-locks", *arguments)
        return {name: files[name] for name in files.keys() - set(changed)} | self._on_disk(changed)

    def untracked(self, *patterns: str) -> Files:
        assert self.top
        return self._on_disk(git_rows(self.top, "ls-files", "--others", "--exclude-standard", "-z", "--", *patterns))

    def fingerprint(self, files: Files, ignored: tuple[bytes, ...] = PROSE) -> str:
        own = os.fsencode(self.list_name or "")
        kept = sorted(pair for pair in files.items() if pair[0] != own and not pair[0].endswith(ignored))
        return hashlib.sha256(b"\0".join(part for pair in kept for part in pair)).hexdigest()[:32]

    def _on_disk(self, names: list[bytes]) -> Files:
        assert self.top
        files, plain = {}, []
        for name in names:
            path = self.top / os.fsdecode(name)
            if path.is_symlink():
                files[name] = os.fsencode(os.readlink(path))
            elif path.is_file():
                plain.append(name)
            elif path.is_dir() and (inner := CodeFingerprints(path, path)).top not in (None, self.top):  # a submodule
                files[name] = inner.fingerprint(inner.tracked()).encode()
        for start in range(0, len(plain), 500):
            some = plain[start : start + 500]
            files |= zip(some, run_git(self.top, "hash-object", "--", *map(os.fsdecode, some)).split(), strict=True)
        return files

    def _of_commit(self, commit: str | None) -> str | None:
        if not self.top or not _is_sha(commit) or not self.object_id(commit or ""):
            return None
        try:
            rows = (row.partition(b"\t") for row in git_rows(self.top, "ls-tree", "-r", "-z", f"{commit}^{{tree}}"))
        except ReprieveError:
            return None
        return self.fingerprint({name: facts.split()[2] for facts, _, name in rows})

    @cached_property
    def _newest_ancestors(self) -> set[str]:
        return set((ask_git(self.folder, "rev-list", "-20000", "HEAD", "--") or "").split())

    def _includes(self, commit: str | None) -> bool | None:
        """Whether HEAD is, or comes after, `commit`. None if this clone cannot tell."""
        if not self.top or not _is_sha(commit) or not (commit := self.object_id(commit or "")):
            return None
        if commit in self._newest_ancestors:
            return True
        beyond = ask_git(self.top, "rev-list", "-1", f"{commit}^{{commit}}", "^HEAD", "--")
        if beyond and ask_git(self.top, "rev-parse", "--is-shallow-repository") == "true":
            return None
        return None if beyond is None else not beyond


def _is_sha(text: str | None) -> bool:
    return text is not None and len(text) >= 7 and set(text.lower()) <= set("0123456789abcdef")
