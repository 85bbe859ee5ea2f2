"""Which entries of a stage share a pytest process."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from reprieve.runners.stage.order import variant_of
from reprieve.suite.roots import Roots
from reprieve.suite.starts import Starts
from reprieve.waivers.arguments import other_options
from reprieve.waivers.entry import Entry


class Part(NamedTuple):
    """Entries that can share a process. With none, all the tests of its start."""

    entries: tuple[Entry, ...]
    start: str  # the path of its table
    options: tuple[str, ...] = ()
    is_isolated: bool = False
    is_apart: bool = False  # its one entry runs all its tests, whatever the others do

    @property
    def variant(self) -> str:
        return variant_of((self.entries[0].test,) if self.is_apart else self.options)


def parts_of(entries: Sequence[Entry], targets: Iterable[str], roots: Roots, starts: Starts) -> list[Part]:
    """Roots have different conftests, and options hold for a whole process."""
    if not entries:
        wanted = list(map(starts.of, targets)) or starts.of_whole_suite()
        return [Part((), path) for path in dict.fromkeys(start.path for start in wanted)]
    groups: dict[object, tuple[Part, list[Entry]]] = {}
    for entry in sorted(entries, key=lambda entry: entry.isolation):
        start = starts.of(entry.paths[0])
        part = Part((), start.path, other_options(entry), entry.isolation, start.process_per_entry)
        key = entry if part.is_isolated or part.is_apart else (part, roots.root_of(entry.paths[0]))
        groups.setdefault(key, (part, []))[1].append(entry)
    return [part._replace(entries=tuple(own)) for part, own in groups.values()]
