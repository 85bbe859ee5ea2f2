"""Lines that speak of the same tests."""

from collections.abc import Iterator

from reprieve.check.problems import Problem
from reprieve.config import Config
from reprieve.suite.lists import Lists
from reprieve.waivers.bugs import Bugs
from reprieve.waivers.dialects import dialect_of
from reprieve.waivers.document import Document
from reprieve.waivers.entry import SKIP, Entry
from reprieve.waivers.formatting import rivals
from reprieve.waivers.ids import id_key
from reprieve.waivers.overlap import Containment, scope_holds


def between_waivers(document: Document, bugs: Bugs, config: Config) -> Iterator[Problem]:
    winners: dict[tuple[str, str], Entry] = {}
    for entry in document.entries:
        if earlier := winners.get(entry.key):
            message = f"{entry.name} is on {_describe(earlier)} and on {_describe(entry)}; the last wins, so keep one"
            yield Problem.at("duplicate", document.path, entry, message)
        winners[entry.key] = entry
    containment = Containment(winners.values(), dialect_of(config), config.platforms)
    for entry in winners.values():
        wide = next(iter(containment.around(entry)), None)
        if wide is None:
            continue
        if (wide.action, wide.match) == (entry.action, entry.match) or wide.action == entry.action == SKIP:
            other_bug = "" if bugs.same(wide, entry) else ", under another bug"
            message = (
                f"{_describe(wide)} already covers {entry.name}{other_bug}, so removing this line would free nothing"
            )
            yield Problem.at("shadowed", document.path, entry, message)
        else:
            winner = wide if _loses(entry, wide, config) else entry
            message = f"{_describe(entry)} and {_describe(wide)} both cover {entry.name}; line {winner.line} wins"
            yield Problem.at("conflicting", document.path, entry, message)


def between_rivals(document: Document, config: Config) -> Iterator[Problem]:
    """Lines for two scopes that one machine can have, such as `linux` and `H100`."""
    entries = {entry.line: entry for entry in document.entries}
    for numbers in sorted(rivals(document.entries, dialect_of(config), config.platforms)):
        one, other = map(entries.__getitem__, numbers)
        is_nested = any(scope_holds(a.platform, b.platform, config.platforms) for a, b in ((one, other), (other, one)))
        if one.action != other.action and not is_nested:
            message = f"{_describe(one)} and {_describe(other)} may both apply to {other.test}; line {other.line} wins"
            yield Problem.at("conflicting", document.path, other, message)


def within_lists(lists: Lists) -> Iterator[Problem]:
    for path, entries in lists.groups:
        first: dict[tuple[str, str], Entry] = {}
        for entry in entries:
            if first.setdefault(entry.key, entry) is not entry:
                message = f"{entry.name} is already on line {first[entry.key].line} of this list"
                yield Problem.at("repeated-entry", path, entry, message)


def _loses(narrow: Entry, wide: Entry, config: Config) -> bool:
    is_tie = id_key(narrow.test) == id_key(wide.test) and (dialect_of(config).is_literal or wide.platform is not None)
    return is_tie and wide.line > narrow.line


def _describe(entry: Entry) -> str:
    return f"line {entry.line} ({entry.action or 'no action'}, {entry.reason or 'no reason'})"
