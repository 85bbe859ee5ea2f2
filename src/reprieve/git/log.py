"""Reading git's history."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from reprieve.git import run_git

_FORMAT = "--format=%x00%H%x00%aN%x00%aE%x00%as%x00%B%x00"


@dataclass(frozen=True)
class LogEntry:
    """One commit of `git log`."""

    sha: str
    author: str
    email: str
    day: date
    message: str
    details: str  # the patch or the file names, if they were asked for

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    def changed_lines(self) -> tuple[Counter[str], Counter[str]]:
        """The lines added and the lines removed, less those that only moved."""
        rows = [row for row in self.details.split("\n") if not row.startswith(("+++ ", "--- "))]
        added = Counter(row[1:].strip() for row in rows if row.startswith("+"))
        removed = Counter(row[1:].strip() for row in rows if row.startswith("-"))
        return added - removed, removed - added


def read_log(folder: Path, *arguments: str) -> list[LogEntry]:
    # Users' settings must not colour, sign or reformat what is parsed here.
    plain = ("--no-color", "--no-ext-diff", "--no-show-signature", "--encoding=UTF-8", _FORMAT)
    output = run_git(folder, "--literal-pathspecs", "-c", "core.quotePath=false", "log", *plain, *arguments)
    fields = output.decode(errors="replace").split("\0")[1:]
    rows = (fields[start : start + 6] for start in range(0, len(fields) - 5, 6))
    return [LogEntry(sha, who, email, date.fromisoformat(day), *rest) for sha, who, email, day, *rest in rows]
