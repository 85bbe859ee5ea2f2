"""A second checkout, so that the user's own is never touched."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reprieve.git import ask_git, run_git

NO_HOOKS = ("-c", "core.hooksPath=/dev/null")


@contextmanager
def worktree(top: Path, commit: str) -> Iterator[Path]:
    """Outside the project, or pytest would find the project's own conftests above it."""
    scratch = Path(tempfile.mkdtemp(prefix="reprieve-worktree-")).resolve()
    tree = scratch / top.name
    try:
        run_git(top, *NO_HOOKS, "worktree", "add", "--quiet", "--detach", str(tree), commit)
        yield tree
    finally:
        ask_git(top, "worktree", "remove", "--force", "--force", str(tree))
        shutil.rmtree(scratch, ignore_errors=True)


def check_out(tree: Path, commit: str) -> None:
    """Ignored files stay, so that builds can be incremental."""
    run_git(tree, *NO_HOOKS, "checkout", "--quiet", "--force", "--detach", commit)
    run_git(tree, "clean", "--quiet", "--force", "-d")
