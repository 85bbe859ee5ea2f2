"""Rules that hold lines against each other, and against the test lists."""

from collections.abc import Iterator, Set

from reprieve.check.problems import Problem
from reprieve.config import Config
from reprieve.suite.lists import Lists
from reprieve.text import did_you_mean
from reprieve.waivers.bugs import Bugs
from reprieve.waivers.dialects import TREE, UNIT_TESTS, dialect_of
from reprieve.waivers.document import Document
from reprieve.waivers.entry import SKIP, Entry
from reprieve.waivers.formatting import rivals
from reprieve.waivers.ids import file_of, id_key, lineage
from reprieve.waivers.matching import Matcher
from reprieve.waivers.overlap import Containment, scope_holds

_MOST_SUGGESTIONS = 200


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
            message = f"{_describe(wide)} already covers {entry.name}{other_bug}"
            message += ", so removing this line would free nothing"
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


def unlisted(document: Document, lists: Lists, config: Config, *, but_not: Set[int]) -> Iterator[Problem]:
    """`but_not` holds the numbers of lines that are already known to be dead."""
    entries = list({entry.test: entry for entry in lists.entries}.values())
    if not entries or lists.bad_files:  # a list that cannot be read may run anything
        return
    exact = {id_key(entry.test) for entry in entries}
    matcher = Matcher(entries, TREE)
    above: set[str] = set()
    by_file: dict[str, list[str]] = {}
    for entry in entries:
        above.update(*map(lineage, entry.paths))
        by_file.setdefault(file_of(entry.paths[0]), []).append(entry.test)

    def is_run(waiver: Entry) -> bool:
        if id_key(waiver.test) in exact:
            return True
        if dialect_of(config).is_literal and not _reaches_inner_tests(waiver):
            return False
        return any(id_key(path) in above or matcher.covering([path]) for path in waiver.paths)

    idle = [waiver for waiver in document.waivers if waiver.line not in but_not and not is_run(waiver)]
    for waiver in idle:
        message = f"no test list runs {waiver.test}"
        if len(idle) <= _MOST_SUGGESTIONS:
            message += did_you_mean(waiver.test, by_file.get(file_of(waiver.paths[0]), ()))
        yield Problem.at("unlisted", document.path, waiver, message)


def _reaches_inner_tests(waiver: Entry) -> bool:
    """Any other waiver has to equal a list's entry."""
    return waiver.test.startswith(UNIT_TESTS) and not waiver.selection and file_of(waiver.test).endswith(".py")
