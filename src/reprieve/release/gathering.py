"""Putting a line's evidence together for `decision.decide`."""

import time
from collections.abc import Collection, Mapping, Set

from reprieve.release.decision import ByPlatform, LineDecision, LineEvidence, PlatformEvidence, decide
from reprieve.release.ledger import Ledger
from reprieve.source.answers import Presence
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import id_key

_RECENT_SECONDS = 30 * 86400


def decide_here(
    line: Entry,
    ledger: Ledger,
    is_clean: Mapping[str, bool],
    collected: Collection[str],
    may_split: Set[str] = frozenset(),
) -> LineDecision:
    """On a machine that has run trials, and has collected the line's tests.

    `is_clean` has each test that relies on the line, and whether it has passed on this very code and not failed since.
    """
    label, names = ledger.machine.label, ledger.machine.names()
    tests = {}
    for test in is_clean:
        known = _known_platforms(test, ledger)
        known.setdefault(label, set()).update(names)
        tests[test] = own = _evidence_on(known, test, line, ledger)
        if not is_clean[test]:
            own[label] = own[label]._replace(route=None)
    has_proof = any(one.route for own in tests.values() for one in own.values())
    absent = _absent_tests(line, collected, ledger) if has_proof else {}
    return decide(LineEvidence(line, tests, absent, names, may_split), ledger.project.config.platforms)


def decide_from_history(line: Entry, ledger: Ledger, tests: Collection[str], untried: Collection[str]) -> LineDecision:
    """On a machine that runs nothing, and so is no platform. `untried` are further tests, of which nothing is known."""
    evidence: dict[str, ByPlatform] = {test: {} for test in untried}
    evidence |= {test: _evidence_on(_known_platforms(test, ledger), test, line, ledger) for test in tests}
    return decide(LineEvidence(line, evidence), ledger.project.config.platforms)


def _known_platforms(test: str, ledger: Ledger) -> dict[str, set[str]]:
    """Those that have run the test, and those whose stages would."""
    known = ledger.platforms(test)
    for platform, names in ledger.project.platforms_with(Entry(test)).items():
        known.setdefault(platform, set()).update(names)
    return known


def _evidence_on(
    platforms: Mapping[str, set[str]], test: str, line: Entry, ledger: Ledger
) -> dict[str, PlatformEvidence]:
    standings = {name: ledger.standing(test, line, name) for name in platforms}
    return {
        name: PlatformEvidence(platforms[name], one.route, one.fails_while_waived) for name, one in standings.items()
    }


def _absent_tests(line: Entry, collected: Collection[str], ledger: Ledger) -> dict[str, ByPlatform]:
    # One that is plainly in the source, and was not selected by the line's -k or -m, is not the line's.
    not_its_own = (Presence.MISSING, Presence.EXISTS) if line.has_expression else (Presence.MISSING,)
    others = sorted(set(ledger.tests_below(map(id_key, line.paths))) - set(collected))
    others = [test for test in others if ledger.project.index.answer(test).state not in not_its_own]
    ledger.load(others)
    since = time.time() - _RECENT_SECONDS
    return {test: _evidence_on(ledger.platforms(test, since), test, line, ledger) for test in others}
