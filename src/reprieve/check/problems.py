"""A finding of `check` or `review`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from reprieve.errors import ReprieveError, place
from reprieve.waivers.entry import Entry

ERROR, WARNING = "error", "warning"


@dataclass(frozen=True)
class Problem:
    """One broken rule, and where it is broken."""

    rule: str
    path: Path | str  # a file; for `review` also "title", "description" or a commit
    line: int | None
    message: str
    subject: object = None  # what it is about, without line numbers, so that it can be found in another revision
    severity: str = ERROR
    is_inherited: bool = False
    is_guess: bool = False  # likely, not certain: never more than a warning, except under --strict

    def __str__(self) -> str:
        return f"{self.where}: {self.message}"

    @property
    def file(self) -> str:
        return self.path if isinstance(self.path, str) else place(self.path)

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    @classmethod
    def at(cls, rule: str, path: Path, entry: Entry, message: str) -> "Problem":
        return cls(rule, path, entry.line, message, entry.key)

    @classmethod
    def of(cls, rule: str, error: ReprieveError, fallback: Path) -> "Problem":
        return cls(rule, error.path or fallback, error.line, error.message, error.message)


def has_errors(problems: Iterable[Problem]) -> bool:
    return any(problem.severity == ERROR for problem in problems)
