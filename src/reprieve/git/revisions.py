"""Other revisions of the project: finding them, and reading their files."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.git import ask_git, git_rows, resolve, run_git
from reprieve.text import excerpt

UNSHALLOW = "run `git fetch --unshallow`, or check out with fetch-depth: 0"


class Repository:
    """The git repository around a folder, for commands that cannot work without one."""

    def __init__(self, folder: Path) -> None:
        try:
            self.top = Path(os.fsdecode(run_git(folder, "rev-parse", "--show-toplevel").rstrip(b"\n")))
        except ReprieveError as error:
            raise ReprieveError(f"this needs a git repository ({error.message})") from None

    @property
    def is_shallow(self) -> bool:
        return ask_git(self.top, "rev-parse", "--is-shallow-repository") == "true"

    @property
    def being_merged(self) -> list[str]:
        """The other parent of a merge that is not committed yet."""
        return (resolve(self.top, "MERGE_HEAD") or "").split()

    def commit(self, revision: str) -> str:
        sha = ask_git(self.top, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        if sha and sha.isalnum():
            return sha
        if self.is_shallow:
            raise ReprieveError(f"this shallow clone has no revision {excerpt(revision)}; {UNSHALLOW}")
        is_remote = resolve(self.top, f"origin/{revision}")
        hint = f"did you mean origin/{revision}?" if is_remote else "check its spelling, or fetch it"
        raise ReprieveError(f"unknown revision {excerpt(revision)}; {hint}")

    def fork_point(self, revision: str) -> str:
        """The newest commit that this work shares with `revision`."""
        if sha := ask_git(self.top, "merge-base", self.commit(revision), self.commit("HEAD"), *self.being_merged):
            return sha
        if self.is_shallow:
            raise ReprieveError(f"this shallow clone ends before HEAD and {excerpt(revision)} meet; {UNSHALLOW}")
        raise ReprieveError(f"HEAD and {excerpt(revision)} have no history in common")

    def name_of(self, path: Path) -> str:
        real = path.resolve()
        if not real.is_relative_to(self.top):
            raise ReprieveError("is outside the git repository", path)
        return real.relative_to(self.top).as_posix()

    def read(self, commit: str, path: Path) -> bytes:
        """A file as it was; empty if it did not exist."""
        listing = run_git(self.top, "--literal-pathspecs", "ls-tree", "-z", commit, "--", self.name_of(path))
        return run_git(self.top, "cat-file", "blob", listing.split()[2].decode()) if listing else b""

    @contextmanager
    def copy_of(self, commit: str, suffixes: tuple[str, ...] | None) -> Iterator[Path]:
        """A scratch copy of a commit. Given `suffixes`, all other files are there but empty.

        It has an index of its own, so the user's index and work tree are not touched.
        """
        with tempfile.TemporaryDirectory(prefix="reprieve-base-") as scratch:
            tree = Path(scratch).resolve() / "tree"
            (tree / ".git").mkdir(parents=True)  # ends the search for settings
            variables = {"GIT_INDEX_FILE": str(Path(scratch, "index")), "GIT_LFS_SKIP_SMUDGE": "1"}
            run_git(self.top, "-c", "core.sparseCheckout=false", "read-tree", commit, variables=variables)
            wanted = []
            for row in git_rows(self.top, "ls-files", "--stage", "-z", variables=variables):
                facts, _, name = row.partition(b"\t")
                path = tree / os.fsdecode(name)
                if facts.startswith(b"160000"):  # a submodule's old state may be absent: today's stands in
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.symlink_to(self.top / os.fsdecode(name))
                elif suffixes is None or path.name.endswith(suffixes) or facts.startswith(b"120000"):
                    wanted.append(name)
                else:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.touch()
            arguments = ("checkout-index", f"--prefix={tree}/", "-z", "--stdin")
            run_git(self.top, *arguments, variables=variables, given=b"\0".join(wanted))
            yield tree
