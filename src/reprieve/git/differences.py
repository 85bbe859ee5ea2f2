"""The files in which the work tree differs from a commit."""

import os
from pathlib import Path

from reprieve.git import git_rows


def differing_files(top: Path, commit: str) -> list[str]:
    """Tracked files, with edits that are not committed. A file that has moved is there under both names."""
    arguments = ("diff", "--name-only", "--no-renames", "--ignore-submodules=untracked", "-z", commit, "--")
    return _names(top, "--no-optional-locks", *arguments)


def python_files(top: Path) -> list[str]:
    """All that git does not ignore."""
    return _names(top, "ls-files", "--cached", "--others", "--exclude-standard", "-z", "--", "*.py")


def generated_modules(top: Path) -> list[str]:
    """What a build has put among the tracked files, such as an extension or `_version.py`."""
    ignored = _names(top, "ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z")
    return [name for name in ignored if name.endswith((".py", ".so", ".pyd", ".dylib", ".dll"))]


def _names(top: Path, *arguments: str) -> list[str]:
    return list(map(os.fsdecode, git_rows(top, *arguments)))
