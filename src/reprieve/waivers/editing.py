"""Changing a waiver file as a careful person would: only the lines concerned."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise

from reprieve.config import Config
from reprieve.files import TextFile, locked, replace_file
from reprieve.waivers.document import Document, load_waivers
from reprieve.waivers.entry import Entry
from reprieve.waivers.formatting import sort_key, start_with_comments
from reprieve.waivers.render import render_line


class Edit:
    """Changes to a document, gathered and then applied at once."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.removed: list[Entry] = []
        self.added: list[Entry] = []
        self._appended: list[tuple[bytes, list[str], int | None]] = []
        self._inserted: dict[tuple[int, bool], list[str]] = {}
        self._replaced: dict[int, list[str]] = {}

    def add(self, entry: Entry) -> None:
        line = render_line(entry)
        self.add_lines([line], line)
        self.added.append(entry)

    def add_lines(self, lines: list[str], sorted_as: str, not_after: int | None = None) -> None:
        """Add lines that belong together, such as a waiver and its comment."""
        self._appended.append((sort_key(sorted_as), lines, not_after))

    def insert(self, index: int, lines: list[str], *, on_top: bool = False) -> None:
        """Put lines right above the one at `index`; `on_top`, above any new lines there too."""
        self._inserted.setdefault((index, on_top), []).extend(lines)

    def set_lines(self, index: int, lines: list[str]) -> None:
        self._replaced[index] = lines

    def replace(self, old: Entry, new: list[Entry]) -> None:
        """Put `new` where `old` stood, under its comment. With nothing new, the line goes."""
        self._replaced[old.line - 1] = sorted(map(render_line, new), key=sort_key)
        self.removed.append(old)
        self.added += new

    def narrow(self, old: Entry, new: list[Entry]) -> None:
        """Replace `old` with those narrower lines that the file does not have yet."""
        if not new:
            self.replace(old, [])
            return
        gone = {entry.line for entry in (*self.removed, old)}
        taken = {entry.key for entry in self.document.entries if entry.line not in gone}
        taken |= {entry.key for entry in self.added}
        new = [entry for entry in new if entry.key not in taken]
        has_comment = start_with_comments(self.document.file.lines, old.line - 1) < old.line - 1
        if has_comment or not self._is_sorted:
            self.replace(old, new)
            return
        self.replace(old, [])
        for entry in new:
            self.add(entry)

    def result(self) -> bytes:
        return self.document.file.splice(self._replaced, self._insertions())

    def diff(self) -> list[str]:
        removed = [f"- {self.document.text_of(entry).strip()}" for entry in self.removed]
        return removed + [f"+ {render_line(entry)}" for entry in self.added]

    @cached_property
    def _sort_keys(self) -> list[bytes]:
        return [sort_key(self.document.text_of(entry)) for entry in self.document.entries]

    @cached_property
    def _is_sorted(self) -> bool:
        return all(one <= following for one, following in pairwise(self._sort_keys))

    def _insertions(self) -> dict[int, list[str]]:
        """A sorted file stays sorted; in any other, new lines go to the end."""
        lines, entries = self.document.file.lines, self.document.entries
        insertions: dict[int, list[str]] = {}
        for key, new, not_after in sorted(self._appended, key=lambda added: added[0]):
            if not entries or not self._is_sorted:
                index = len(lines)
            elif before := bisect_right(self._sort_keys, key):
                index = entries[before - 1].line
            else:
                index = start_with_comments(lines, entries[0].line - 1)
            insertions.setdefault(index if not_after is None else min(index, not_after), []).extend(new)
        for (index, on_top), new in self._inserted.items():
            others = insertions.get(index, [])
            insertions[index] = new + others if on_top else others + new
        return insertions


@contextmanager
def editing(config: Config, *, create: bool = False) -> Iterator[Edit]:
    """Edit the list under its lock. Nothing is written if the block raises."""
    with locked(config.waivers):
        document = load_waivers(config, missing_ok=create)
        document.refuse_conflicts()
        edit = Edit(document)
        yield edit
        if edit.added or edit.removed:
            data = edit.result()
            TextFile(data, config.waivers)  # never write what the reader would refuse
            replace_file(config.waivers, data)
