"""The one error that users see, and how a place is shown in it."""

import os
from pathlib import Path


class ReprieveError(Exception):
    """Bad input or usage. The message names the cause and, where there is one, the next step."""

    def __init__(self, message: str, path: Path | None = None, line: int | None = None) -> None:
        super().__init__(message, path, line)
        self.message = message
        self.path = path
        self.line = line

    def __str__(self) -> str:
        return f"{place(self.path, self.line)}: {self.message}" if self.path else self.message


def place(path: Path, line: int | None = None) -> str:
    """`file:line`, as an editor opened in the working directory would find it."""
    try:
        shown = min(os.path.relpath(path), str(path), key=len)
    except (OSError, ValueError):  # a deleted working directory, or another Windows drive
        shown = str(path)
    return f"{shown}:{line}" if line else shown
