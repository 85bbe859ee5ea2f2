"""Where a line's tests have their evidence, and where they still need the line."""

import sys
import time
from typing import NamedTuple

from reprieve.evidence.release import Route
from reprieve.machine import SYSTEMS
from reprieve.project import Project
from reprieve.release.ledger import Ledger
from reprieve.source.answers import Presence
from reprieve.source.index import SourceIndex
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import id_key
from reprieve.waivers.narrowing import platforms_left

_RECENT_SECONDS = 30 * 86400


class Need(NamedTuple):
    freed: dict[str, Route]
    scopes: frozenset[str | None]  # that the test's lines must have from now on
    obstacle: str | None = None  # a platform that still fails, and that no scope can tell from a freed one


def need_of(test: str, line: Entry, ledger: Ledger, project: Project, *, is_clean_here: bool) -> Need:
    here = ledger.machine.label
    known = ledger.platforms(test)
    for name, names in project.platforms_with(Entry(test)).items():
        known[name] = known.get(name, set()) | names
    known[here] = known.get(here, set()) | ledger.machine.names()
    known = {name: names for name, names in known.items() if line.platform in (None, *names)}
    standings = {name: ledger.standing(test, line, name) for name in known}
    freed = {
        name: one.route for name, one in standings.items() if one.route and name and (is_clean_here or name != here)
    }
    unchanged = frozenset([line.platform])
    if not freed:
        return Need({}, unchanged)
    names = set(freed).union(*(known[name] for name in freed))
    left = set(platforms_left(line.platform, names, project.config.platforms))
    for name in sorted(known.keys() - freed.keys()):
        # Results under `linux`, or under no name, may well be from a freed machine that was not told its name.
        is_vague = not name or name in names or (name == sys.platform and SYSTEMS.isdisjoint(names))
        if not is_vague:
            left.add(name)
        elif standings[name].fails_while_waived:
            return Need({}, unchanged, name or "an unnamed platform")
    return Need({}, unchanged) if line.platform in left else Need(freed, frozenset(left))


def with_other_tests(line: Entry, tests: list[str], ledger: Ledger, index: SourceIndex) -> set[str | None]:
    """The scopes that keep the whole line, for its tests that have run lately and that pytest does not find here."""
    # One that is plainly in the source, and was not selected by the line's -k or -m, is not the line's.
    not_its_own = (Presence.MISSING, Presence.EXISTS) if line.has_expression else (Presence.MISSING,)
    others = sorted(set(ledger.tests_below(map(id_key, line.paths))) - set(tests))
    others = [test for test in others if index.answer(test).state not in not_its_own]
    ledger.load(others)
    scopes: set[str | None] = set()
    for test in others:
        for name, names in ledger.platforms(test, since=time.time() - _RECENT_SECONDS).items():
            if line.platform not in (None, *names) or (standing := ledger.standing(test, line, name)).route:
                continue
            if name and name not in ledger.machine.names():
                scopes.add(name)
            elif standing.fails_while_waived:
                scopes.add(line.platform)
    return scopes
