"""Putting a line's evidence together for `decision.decide`."""

import time
from collections.abc import Collection, Iterable, Mapping, Set

from reprieve.errors import place
from reprieve.evidence.release import Route
from reprieve.history.legs import RECENT_SECONDS
from reprieve.history.schema import PASSED
from reprieve.machine.scopes import Traits, platform_of
from reprieve.project import Project
from reprieve.release.decision import ByPlatform, LineDecision, LineEvidence, PlatformEvidence, decide
from reprieve.release.ledger import Ledger
from reprieve.source.answers import Presence
from reprieve.text import capped
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import holds, id_key

Platforms = Mapping[str, Traits]  # by the leg's name


def decide_here(
    line: Entry,
    ledger: Ledger,
    is_clean: Mapping[str, bool],
    collected: Collection[str],
    may_split: Set[str] | None = None,
    *,
    on_parole: bool = False,
) -> LineDecision:
    """On a machine that has run trials, and has collected the line's tests. Without `may_split`, no line is split.

    `is_clean` has each test that relies on the line, and whether it has passed on this very code and not failed since.
    `on_parole` asks what would be left of the line if those that are clean had their proof here.
    """
    label, names = ledger.here, {ledger.here, *ledger.machine.names()}
    tests = {}
    for test, known in known_platforms(is_clean, ledger, {label: ledger.machine.traits}).items():
        tests[test] = own = _evidence_on(known, test, line, ledger)
        if label in own and (on_parole or not is_clean[test]):
            own[label] = own[label]._replace(route=Route.PAROLE if is_clean[test] else None)
    has_proof = any(one.route for own in tests.values() for one in own.values())
    absent = absent_tests(line, collected, ledger) if has_proof else {}
    # Such a test exists only under settings that this command lacks.
    unseen = {test: absent.pop(test) for test in list(absent) if _still_relies_on(line, test, collected, ledger)}
    splittable = set() if may_split is None else {*may_split, *unseen}
    evidence = LineEvidence(line, tests | unseen, absent, names, splittable)
    return decide(evidence, ledger.project.config.platforms)


def decide_from_history(line: Entry, ledger: Ledger, tests: Collection[str], untried: Collection[str]) -> LineDecision:
    """On a machine that runs nothing, and so is no platform. `untried` are further tests, of which nothing is known."""
    evidence: dict[str, ByPlatform] = {test: {} for test in untried}
    for test, known in known_platforms(tests, ledger, {}).items():
        evidence[test] = _evidence_on(known, test, line, ledger)
    return decide(LineEvidence(line, evidence), ledger.project.config.platforms)


def known_platforms(tests: Iterable[str], ledger: Ledger, here: Platforms) -> dict[str, Platforms]:
    """For each test of a line. A platform that runs one of them runs them all, unless its stages say otherwise."""
    ran = {test: ledger.platforms(test) for test in tests}
    staged = {test: _staged(test, ledger) for test in ran}
    every, found = _merged(*staged.values(), *ran.values(), here), dict[str, Platforms]()
    with_stages = {stage.platform for stage in ledger.project.suite.stages} if any(staged.values()) else set()
    for test, own in staged.items():
        left_out = with_stages.difference(map(platform_of, (*own, *ran[test]))) if own else ()
        found[test] = {name: traits for name, traits in every.items() if platform_of(name) not in left_out}
    return found


def unheard_of(line: Entry, tests: Collection[str], project: Project) -> str | None:
    """What to say when a line frees these tests for more machines than the decision has known of."""
    lists = [] if line.platform else project.unplaced_lists_with(tests)
    if not lists:
        return None
    names = ", ".join(capped([place(path) for path in lists], 3))
    return f"it is also freed for {names}, which no stage runs: only ingested results can speak for those machines"


def _staged(test: str, ledger: Ledger) -> Platforms:
    """A platform that has a stage for the test, or else each of its living legs."""
    found = {}
    for platform, names in ledger.project.platforms_with(Entry(test)).items():
        legs = [name for name in ledger.legs.traits if platform_of(name) == platform and ledger.legs.is_living(name)]
        for name in legs or [platform]:
            known = ledger.legs.traits.get(name, Traits(set(), groups=ledger.project.config.platforms))
            found[name] = known._replace(names={*known.names, *names})
    return found


def _merged(*each: Platforms) -> Platforms:
    """A leg has all the names that any gives it, and the versions that the last does."""
    found: dict[str, Traits] = {}
    for platforms in each:
        for name, traits in platforms.items():
            found[name] = traits._replace(names={*found.get(name, traits).names, *traits.names})
    return found


def _evidence_on(platforms: Platforms, test: str, line: Entry, ledger: Ledger) -> dict[str, PlatformEvidence]:
    standings = {name: ledger.standing(test, line, name) for name in platforms}
    return {
        name: PlatformEvidence(platforms[name], one.route, one.fails_while_waived)
        for name, one in standings.items()
        if not one.skips_itself
    }


def _still_relies_on(line: Entry, test: str, collected: Collection[str], ledger: Ledger) -> bool:
    """Whether ordinary runs on this platform have lately had the test, under this line."""
    if "::" not in test and any(holds(test, one) for one in collected):  # a file that now imports
        return False
    last = ledger.last_ordinary_result(test, ledger.here)
    if last is None or (line.has_expression and last.outcome == PASSED):  # then its -k or -m did not select it
        return False
    return ledger.matcher.relies_on(test, line, ledger.machine.is_on)


def absent_tests(line: Entry, collected: Collection[str], ledger: Ledger) -> dict[str, ByPlatform]:
    # One that is plainly in the source, and was not selected by the line's -k or -m, is not the line's.
    not_its_own = (Presence.MISSING, Presence.EXISTS) if line.has_expression else (Presence.MISSING,)
    others = sorted(set(ledger.tests_below(map(id_key, line.paths))) - set(collected))
    others = [test for test in others if ledger.project.index.answer(test).state not in not_its_own]
    ledger.load(others)
    since = time.time() - RECENT_SECONDS
    legs = {test: _still_absent_on(test, ledger.platforms(test, since), collected, ledger) for test in others}
    return {test: _evidence_on(own, test, line, ledger) for test, own in legs.items() if own}


def _still_absent_on(test: str, legs: Platforms, collected: Collection[str], ledger: Ledger) -> Platforms:
    """A file that could not be imported has results of its own. They end where one of its tests has a later one."""
    inner = [one for one in collected if holds(test, one)] if "::" not in test else []
    return {
        leg: traits
        for leg, traits in legs.items()
        if not any(ledger.last_seen(one, leg) > ledger.last_seen(test, leg) for one in inner)
    }
