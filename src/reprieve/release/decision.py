"""May this line be released? `verify`, `sweep` and the dashboard all ask `decide`, and nothing else says.

How many passes one test needs on one platform is `evidence/release.py`. Which of its results count is `counting.py`.
"""

import sys
from collections.abc import Mapping, Set
from typing import NamedTuple

from reprieve.evidence.release import Route
from reprieve.machine import SYSTEMS, Groups
from reprieve.machine.differences import ABSENT
from reprieve.machine.scopes import AND, Traits, is_plain, terms_of
from reprieve.waivers.entry import Entry
from reprieve.waivers.narrowing import for_tests, platforms_left, within

MOST_SPLIT_TESTS = 20  # beyond this, one wide line is easier to read
Scope = str | None  # a line's platform; None is everywhere


class PlatformEvidence(NamedTuple):
    """Where one test stands on one leg."""

    traits: Traits
    route: Route | None = None  # by which it is proven there
    fails_while_waived: bool = False


ByPlatform = Mapping[str, PlatformEvidence]  # by the leg's name


class LineEvidence(NamedTuple):
    """All that is known of the tests that rely on one line."""

    line: Entry
    tests: Mapping[str, ByPlatform]
    absent_tests: Mapping[str, ByPlatform] = {}  # that have run lately, and that pytest does not find here
    here: Set[str] = frozenset()  # the legs on which pytest was asked, by all their names
    may_split: Set[str] = frozenset()  # the tests that may be left behind on a line of their own


class LineDecision(NamedTuple):
    """What becomes of a line, and why."""

    proven: dict[str, dict[str, Route]]  # by test and platform, whether or not that is enough for the line
    obstacles: dict[str, str]  # by test: a platform that still fails, and that no scope can tell from a proven one
    replacement: list[Entry] | None = None  # None: it stays. Empty: it goes.
    freed: Mapping[str, Mapping[str, Route]] = {}  # the part of `proven` that the edit lets go
    kept_on: Set[Scope] = frozenset()  # where the whole line stays
    split_off: Set[str] = frozenset()  # the tests that get lines of their own


def decide(evidence: LineEvidence, groups: Groups) -> LineDecision:
    line = evidence.line
    proven, obstacles, needs = {}, {}, {}
    for test, platforms in evidence.tests.items():
        reached = {name: one for name, one in platforms.items() if _reaches(line, one)}
        routes = {name: one.route for name, one in reached.items() if name and one.route}
        needs[test], obstacle = _scopes_needed(line, reached, routes.keys(), groups)
        if obstacle:
            obstacles[test] = obstacle
        proven[test] = {} if line.platform in needs[test] else routes
    stays = LineDecision(proven, obstacles)
    if line.permanent or not any(proven.values()):
        return stays

    # A platform that needs the line for all its tests keeps it as it is.
    kept_on = set.intersection(*needs.values()) | _scopes_of_absent_tests(evidence)
    split_off = {test: scopes - kept_on for test, scopes in needs.items() if scopes - kept_on}
    if len(split_off) > MOST_SPLIT_TESTS or not evidence.may_split >= split_off.keys():
        kept_on, split_off = kept_on.union(*split_off.values()), {}
    freed = {}
    for test, routes in proven.items():
        if own := {name: route for name, route in routes.items() if name not in kept_on}:
            freed[test] = own
    if line.platform in kept_on or not freed:
        return stays

    legs = {name: one.traits for own in evidence.tests.values() for name, one in own.items()}
    replacement = on_legs(line, kept_on, legs)
    for test, scopes in split_off.items():
        replacement += on_legs(for_tests(line, [test])[0], scopes, legs)
    if line.key in [one.key for one in replacement]:
        return stays
    return LineDecision(proven, obstacles, replacement, freed, kept_on, split_off.keys())


def _scopes_needed(
    line: Entry, platforms: ByPlatform, proven: Set[str], groups: Groups
) -> tuple[set[Scope], str | None]:
    """Where one test has to stay waived, and any obstacle."""
    if not proven:
        return {line.platform}, None
    freed = [platforms[name].traits for name in proven]
    names = set(proven).union(*(one.names for one in freed))
    configured = platforms_left(line.platform, names, groups)
    needed: set[Scope] = {name for name in configured if not any(one.has(name) for one in freed)}
    for name in sorted(platforms.keys() - proven):
        # Results under `linux`, or under no name, may well be from a proven machine that was not told its name.
        is_vague = not name or name in names or (name == sys.platform and SYSTEMS.isdisjoint(names))
        if not is_plain(name) and any(one.has(_as_scope(name)) for one in freed):
            return {line.platform}, name if platforms[name].fails_while_waived else None
        if not is_vague:
            needed.add(name)
        elif platforms[name].fails_while_waived:
            return {line.platform}, name or "an unnamed platform"
    return ({line.platform} if line.platform in needed else needed), None


def _scopes_of_absent_tests(evidence: LineEvidence) -> set[Scope]:
    scopes: set[Scope] = set()
    for platforms in evidence.absent_tests.values():
        for name, one in platforms.items():
            if one.route or not _reaches(evidence.line, one):
                continue
            if name and name not in evidence.here:
                scopes.add(name)
            elif one.fails_while_waived:
                scopes.add(evidence.line.platform)
    return scopes


def _reaches(line: Entry, platform: PlatformEvidence) -> bool:
    return platform.traits.may_have(line.platform)


def on_legs(line: Entry, kept: Set[Scope], legs: Mapping[str, Traits]) -> list[Entry]:
    """The line for these legs alone. Each scope says no more than what parts its leg from the others in `legs`."""
    others = [traits for name, traits in legs.items() if name not in kept]
    scopes: set[Scope] = {line.platform} & set(kept)
    for name in filter(None, kept - scopes):
        terms = terms_of(_as_scope(name))
        for term in [] if is_plain(name) else list(terms):
            fewer = [one for one in terms if one != term]
            is_within_line = all(one in fewer or not is_plain(one) for one in terms_of(line.platform))
            if fewer and (is_within_line or not is_plain(term)) and not _reaches_any(line, fewer, others):
                terms = fewer
        scopes.add(within(line.platform, AND.join(terms)))
    return [line._replace(platform=scope) for scope in sorted(scopes, key=str)]


def _reaches_any(line: Entry, terms: list[str], legs: list[Traits]) -> bool:
    return any(one.may_have(within(line.platform, AND.join(terms))) for one in legs)


def _as_scope(leg: str) -> str:
    return AND.join(term for term in terms_of(leg) if term and not term.startswith(ABSENT))
