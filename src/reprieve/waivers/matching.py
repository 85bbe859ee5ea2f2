"""Which lines cover a test, and which of them wins."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from reprieve.machine.scopes import Traits
from reprieve.waivers.dialects import Dialect
from reprieve.waivers.entry import Entry, Selection
from reprieve.waivers.ids import file_of, holds, id_key, lineage, split_parameters
from reprieve.waivers.wrapper import WRAPPER, wrapped_entry

# Whether an entry's -k and -m select the test at hand. Only a running pytest can say.
Filter = Callable[[Entry], bool]


def is_excluded(selection: Selection, test: str) -> bool:
    if any(holds(excluded, test) for excluded in selection.excluded):
        return True
    return any(fnmatchcase(node, glob) for glob in selection.excluded_globs for node in lineage(file_of(test)))


class Matcher:
    """An index of entries, for all platforms."""

    def __init__(self, entries: Iterable[Entry], dialect: Dialect) -> None:
        self.dialect = dialect
        self._by_text: dict[str, list[Entry]] = {}
        self._by_path: dict[str, list[Entry]] = {}
        for entry in entries:
            if dialect.ignores(entry):
                continue
            self._by_text.setdefault(id_key(entry.test), []).append(entry)
            if entry.selection and not dialect.is_literal:
                for path in entry.selection.paths:
                    self._by_path.setdefault(id_key(path), []).append(entry)

    def covering(self, spellings: Sequence[str], selects: Filter | None = None) -> list[Entry]:
        """The entries that cover one test, strongest first.

        Without `selects`, an entry with -k or -m counts wherever its paths hold the test.
        """
        ranked = [found for test in spellings for found in self._ranked(test, selects)]
        ranked.sort(key=lambda found: found[0], reverse=True)
        return list(dict.fromkeys(entry for _, entry in ranked))

    def winner(
        self, spellings: Sequence[str], is_on: Callable[[str | None], bool], selects: Filter | None = None
    ) -> Entry | None:
        return next((entry for entry in self.covering(spellings, selects) if is_on(entry.platform)), None)

    def sure_winner(self, test: str, machine: Traits) -> Entry | None:
        """For a result from elsewhere. What a -k or -m selects is unknown there, so such a line is not counted on."""
        return self.winner([test], machine.has, lambda entry: not entry.has_expression)

    def spellings(self, test: str, entries: Iterable[Entry]) -> list[str]:
        """Of a test that `entries` select. A literal line with flags waives a list entry by its text."""
        return [test, *(entry.test for entry in entries if entry.selection and self.dialect.is_literal)]

    def relies_on(self, test: str, line: Entry, is_on: Callable[[str | None], bool]) -> bool:
        """Of a test that `line` selects. Another line with a -k or -m may not select it, and so is not counted on."""
        spellings = self.spellings(test, [line])
        winner = self.winner(spellings, is_on, lambda one: one.key == line.key or not one.has_expression)
        return winner is not None and winner.key == line.key

    def names_worth_a_look(self, holder: str) -> set[str] | None:
        """The tests of a file or class that lines name; None if a line may cover all of them."""
        if holder == file_of(WRAPPER) or any(n in self._by_text or n in self._by_path for n in lineage(holder)):
            return None
        return self._children.get(holder, set())

    @cached_property
    def _children(self) -> dict[str, set[str]]:
        children: dict[str, set[str]] = {}
        for key in (*self._by_text, *self._by_path):
            holder = split_parameters(key)[0].rpartition("::")[0]
            children.setdefault(holder, set()).add(key[len(holder) + 2 :])
        return children

    def _ranked(self, test: str, selects: Filter | None) -> Iterator[tuple[tuple[int, ...], Entry]]:
        for distance, node in enumerate(self._reach(test)):
            for entry in self._by_text.get(node, ()):
                is_scoped = entry.platform is not None and not self.dialect.is_literal
                yield (-distance, False, is_scoped, entry.line), entry
            for entry in self._by_path.get(node, ()):
                assert entry.selection
                if not is_excluded(entry.selection, test) and (selects is None or selects(entry)):
                    yield (-distance, entry.selection.is_filtered, entry.platform is not None, entry.line), entry

    def _reach(self, test: str) -> Sequence[str]:
        """The names under which a line would cover `test`, nearest first."""
        nodes = self.dialect.names_for(test)
        return (inner, *nodes) if (inner := wrapped_entry(test)) else nodes
