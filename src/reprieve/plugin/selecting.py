"""`--test-list`: keep the listed tests, in the list's order, with the list's markers."""

from functools import partial
from pathlib import Path

import pytest

from reprieve.errors import place
from reprieve.files import TextFile
from reprieve.machine import Machine
from reprieve.plugin import marks
from reprieve.plugin.expressions import selects
from reprieve.plugin.naming import NodeNames
from reprieve.plugin.summary import Summary
from reprieve.plugin.waiving import LISTED_AS
from reprieve.text import nearest
from reprieve.waivers.dialects import TREE, Dialect
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of, holds, id_key
from reprieve.waivers.matching import Matcher, wrapped_entry

_MOST_SUGGESTIONS = 50  # with more unknown names than this, the list is for another suite


class Selector:
    def __init__(
        self,
        config: pytest.Config,
        path: Path,
        dialect: Dialect,
        names: NodeNames,
        machine: Machine,
        summary: Summary,
    ) -> None:
        document = Document(TextFile.read(path), needs_action=False)
        if document.bad_lines:  # running fewer tests than were listed must not look like a pass
            raise document.bad_lines[0].as_error()
        self.entries = [entry for entry in document.entries if machine.is_on(entry.platform)]
        self.selected: dict[Entry, list[pytest.Item]] = {entry: [] for entry in self.entries}
        self.names = names
        self._config = config
        self._path = path
        self._dialect = dialect
        self._summary = summary
        self._matcher = Matcher(self.entries, TREE)
        self._seen: set[pytest.Item] = set()
        self._ids_by_file: dict[str, list[str]] = {}

    def select(self, items: list[pytest.Item]) -> None:
        self._seen.update(items)
        kept: list[tuple[int, pytest.Item]] = []
        dropped = []
        for item in items:
            entries = self._entries_for(item)
            if not entries:
                dropped.append(item)
                continue
            kept.append((min(entry.line for entry in entries), item))
            self._mark(item, entries)
        items[:] = [item for _, item in sorted(kept, key=lambda pair: pair[0])]
        if dropped:
            self._config.hook.pytest_deselected(items=dropped)
        if not self._config.option.reprieve_job:  # a stage reports them itself
            self._report_unknown()

    def account_for(self, collected: list[pytest.Item]) -> None:
        """Add to `selected` the tests that were dropped before `select` saw them. They still do not run."""
        for item in collected:
            if item not in self._seen:
                for entry in self._entries_for(item):
                    self.selected[entry].append(item)

    def nearest_to(self, entry: Entry) -> str | None:
        return nearest(entry.test, self._ids_by_file.get(file_of(entry.test), ()))

    def has_tests_in(self, entry: Entry) -> bool:
        """Whether pytest found any test, selected or not, in each of the entry's files and folders."""
        return all(any(holds(file_of(path), file) for file in self._ids_by_file) for path in entry.paths)

    def _entries_for(self, item: pytest.Item) -> list[Entry]:
        spellings = self.names.of(item)
        for test in spellings:
            self._ids_by_file.setdefault(file_of(test), []).append(test)
        entries = self._matcher.covering(spellings, partial(self._selects, item))
        if self._dialect.is_literal:
            own = {*map(id_key, spellings), *map(wrapped_entry, spellings)}
            entries = [
                entry for entry in entries if id_key(entry.test) in own or not self._dialect.names_one_id(entry.test)
            ]
        return entries

    def _selects(self, item: pytest.Item, entry: Entry) -> bool:
        try:
            return selects(entry, item)
        except ValueError as error:
            raise pytest.UsageError(f"reprieve: {place(self._path, entry.line)}: {error}") from None

    def _mark(self, item: pytest.Item, entries: list[Entry]) -> None:
        for entry in entries:
            self.selected[entry].append(item)
        strongest = item.stash[LISTED_AS] = entries[0]
        marks.apply_action(item, strongest, self._path)
        if minutes := next((entry.timeout_minutes for entry in entries if entry.timeout_minutes), None):
            marks.add_registered_mark(item, "timeout", minutes * 60)
            item.stash[marks.TIMEOUT_MINUTES] = minutes
            if not hasattr(self._config.option, "timeout_method") and not self._config.option.reprieve_job:
                self._summary.warn(f"{place(self._path)}: TIMEOUT has no effect without pytest-timeout")

    def _report_unknown(self) -> None:
        unknown = [entry for entry, items in self.selected.items() if not items]
        for entry in unknown:
            best = self.nearest_to(entry) if len(unknown) <= _MOST_SUGGESTIONS else None
            hint = f"; did you mean {best}?" if best else ""
            self._summary.warn(f"{place(self._path, entry.line)}: no collected test is {entry.test}{hint}")
