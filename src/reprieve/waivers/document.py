"""A whole waiver file or test list: its entries, and the lines that could not be read."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from reprieve.config import Config
from reprieve.errors import ReprieveError, place
from reprieve.files import TextFile
from reprieve.waivers.dialects import Dialect, dialect_of
from reprieve.waivers.entry import Entry, UnreadableLine
from reprieve.waivers.grammar import CONFLICT_MARKERS, parse_line


class BadLine(NamedTuple):
    """A line that could not be read, and why."""

    path: Path
    line: int
    message: str
    is_conflict: bool = False

    def __str__(self) -> str:
        return f"{place(self.path, self.line)}: {self.message}"

    def as_error(self) -> ReprieveError:
        return ReprieveError(self.message, self.path, self.line)


class Document:
    """One bad line never hides the others: it goes into `bad_lines`, and has no effect."""

    def __init__(self, file: TextFile, *, needs_action: bool) -> None:
        self.file = file
        self.path = file.path
        self.entries: list[Entry] = []
        self.bad_lines: list[BadLine] = []
        for number, text in self._lines_outside_conflicts():
            try:
                entry = parse_line(text, number)
                if entry and needs_action and not entry.action:
                    has_marker = entry.timeout_minutes or entry.isolation
                    left_over = ", not a test list's TIMEOUT or ISOLATION" if has_marker else ""
                    raise UnreadableLine(f"expected SKIP or XFAIL after the test{left_over}")
            except UnreadableLine as error:
                self.bad_lines.append(BadLine(self.path, number, str(error)))
                continue
            if entry:
                self.entries.append(entry)

    @property
    def waivers(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.waives]

    def text_of(self, entry: Entry) -> str:
        return self.file.lines[entry.line - 1]

    def refuse_conflicts(self) -> None:
        for bad in self.bad_lines:
            if bad.is_conflict:
                raise bad.as_error()

    def _lines_outside_conflicts(self) -> Iterator[tuple[int, str]]:
        in_conflict = False
        for number, text in enumerate(self.file.lines, 1):
            if text.startswith(CONFLICT_MARKERS):
                if not in_conflict:
                    message = "a git conflict marker; finish the merge, since no line inside it applies"
                    self.bad_lines.append(BadLine(self.path, number, message, is_conflict=True))
                in_conflict = text[0] == "<" or (in_conflict and text[0] != ">")
            elif not in_conflict:
                yield number, text


def waiver_document(file: TextFile, dialect: Dialect) -> Document:
    return Document(file, needs_action=dialect.needs_action)


def load_waivers(config: Config, *, missing_ok: bool = False) -> Document:
    """The project's list. No file is an empty list, unless somebody named the file."""
    if not os.path.lexists(config.waivers) and (missing_ok or not config.waivers_are_named):
        return waiver_document(TextFile(b"", config.waivers), dialect_of(config))
    return waiver_document(TextFile.read(config.waivers), dialect_of(config))


def read_waivers(path: str | os.PathLike[str]) -> list[Entry]:
    """Every SKIP and XFAIL line of a file. Raises ReprieveError if any line is unreadable."""
    document = Document(TextFile.read(Path(path)), needs_action=False)
    if document.bad_lines:
        raise document.bad_lines[0].as_error()
    return document.waivers
