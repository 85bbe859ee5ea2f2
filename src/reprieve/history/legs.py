"""Which leg is a result from? A leg is a platform, or one of the systems and versions that it runs side by side.

Versions also move on as time passes, and evidence has to outlast that. So a package parts two legs only where runs
with both of its versions overlap in time.
"""

import time
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import combinations
from typing import NamedTuple

from sqlalchemy import func, select

from reprieve.history.database import Database
from reprieve.history.environments import read_environments
from reprieve.history.main_branch import MainBranch
from reprieve.history.queries import StoredMachine
from reprieve.history.schema import reports
from reprieve.machine import SYSTEMS, Groups
from reprieve.machine.differences import PackageCut, cuts_between, kind_terms
from reprieve.machine.scopes import AND, Traits
from reprieve.results.conditions import Conditions

RECENT_SECONDS = 30 * 86400  # after so long a silence, a leg or a set of flags is no longer in use
_ONE_MATRIX_SECONDS = 6 * 3600  # runs of one commit that are further apart may have had an upgrade between them
_MOST_ENVIRONMENTS = 200  # of one platform and Python, the newest, in which packages are compared


class Sighting(NamedTuple):
    """One kind of machine, and when it ran tests."""

    platform: str
    traits: Traits
    first: float
    last: float
    is_trial: bool = False
    is_mains: bool = False
    commit: str | None = None  # only in recent runs of committed code


class Legs:
    """A leg's name is its platform's, with `&` and whatever parts it from the others: `linux&py3.13&numpy>=2`."""

    def __init__(self, sightings: Iterable[Sighting], groups: Groups, unnamed: str = "") -> None:
        """`unnamed` is the platform of a report that names neither one nor a system."""
        self.groups, self._unnamed = groups, unnamed
        seen = sorted(sightings, key=lambda one: (not one.is_trial, one.last))
        seen = [one._replace(platform=self._platform(one.platform, one.traits)) for one in seen]
        self._kinds = _kinds_in_use(seen)
        self._cuts: dict[str, list[PackageCut]] = {}
        # With no run lately, nothing is known to have been retired; and a trial alone retires nothing that CI ran.
        ends = [one for one in seen if one.last < time.time() + 86400]
        newest = max((one.last for one in ends), default=0)
        newest_run = max((one.last for one in ends if not one.is_trial), default=0)
        alike: dict[str, list[Sighting]] = {}
        for one in seen:
            if one.traits.has_all_versions and not one.is_trial and one.last > newest_run - RECENT_SECONDS:
                alike.setdefault(self.name_of(one.platform, one.traits) or "", []).append(one)
        self._cuts = {name: _cuts_among(own) for name, own in alike.items() if name}
        self.traits: dict[str, Traits] = {}  # each with the versions of its latest run
        self._last: dict[str, tuple[bool, float]] = {}
        for one in seen:
            if (name := self.name_of(one.platform, one.traits)) is not None:
                self._add(name, one)
        self._silent = {
            name
            for name, (has_runs, last) in self._last.items()
            if last < (newest_run if has_runs else newest) - RECENT_SECONDS
        }
        if any(one.is_mains and not one.is_trial for one in seen):  # a branch that tries a version adds no leg
            lasting = {self.name_of(one.platform, one.traits) for one in seen if one.is_mains or one.is_trial}
            self._silent |= {name for name in self.traits if name not in lasting and AND in name}
        self.of = cache(self._find_legs)

    @classmethod
    def stored_in(cls, database: Database, main: MainBranch, groups: Groups) -> "Legs":
        return cls(sightings_in(database, main, groups), groups)

    def name_for(self, machine: StoredMachine) -> str:
        """Its leg, or its platform where that cannot be told."""
        names = self.of(machine)
        return names[0] if len(names) == 1 else machine.platform

    def name_of(self, platform: str, traits: Traits) -> str | None:
        """None if too little is known of the machine to tell."""
        platform = self._platform(platform, traits)
        terms = [term for kind, term in kind_terms(traits).items() if kind in self._kinds.get(platform, ())]
        if None in terms:
            return None
        name = AND.join([platform, *filter(None, terms)])
        if (cuts := self._cuts.get(name)) and not traits.has_all_versions:
            return None
        return AND.join([name, *(cut.side_of(traits.versions) for cut in cuts or ())])

    def may_be_alike(self, one: StoredMachine, other: StoredMachine) -> bool:
        """Whether a test that passes on the one and fails on the other has changed, or is flaky."""
        if one.python and other.python and one.python != other.python:
            return False
        is_vague = not (one.platform or one.platforms) or not (other.platform or other.platforms)
        return is_vague or not set(self.of(one)).isdisjoint(self.of(other))

    def is_living(self, name: str) -> bool:
        return name not in self._silent

    def _find_legs(self, machine: StoredMachine) -> Sequence[str]:
        """Its leg, or else all that it may be."""
        traits = machine.traits(self.groups)
        platform = self._platform(machine.platform, traits)
        if (name := self.name_of(platform, traits)) is not None:
            self.traits.setdefault(name, traits._replace(names={name, platform, *traits.names}))
            return [name]
        known = kind_terms(traits).items()
        legs = {name: kind_terms(own) for name, own in self.traits.items() if name.startswith(platform + AND)}
        alike = [name for name, own in legs.items() if all(term in (None, own[kind]) for kind, term in known)]
        return alike or list(legs)

    def _platform(self, given: str, traits: Traits) -> str:
        return given or min(SYSTEMS & set(traits.names), default=self._unnamed)

    def _add(self, name: str, one: Sighting) -> None:
        old = self.traits.get(name, one.traits)
        best = one.traits if one.traits.has_all_versions or not old.has_all_versions else old
        self.traits[name] = best._replace(names={name, one.platform, *old.names, *one.traits.names})
        has_runs, last = self._last.get(name, (False, 0))
        self._last[name] = has_runs or not one.is_trial, max(last, one.last)


def newest_time(database: Database) -> float:
    """Of any report, unless its clock was far ahead."""
    return database.connection.scalar(select(func.max(reports.c.time)).where(reports.c.time < time.time() + 86400)) or 0


def sightings_in(database: Database, main: MainBranch, groups: Groups) -> list[Sighting]:
    newest = newest_time(database)
    machine = (*reports.c["platform", "platforms", "python", "environment", "is_trial", "branch", "is_dirty"],)
    spans = (func.min(reports.c.time), func.max(reports.c.time))
    is_recent = (
        ~reports.c.is_trial & reports.c.environment.is_not(None) & (reports.c.time > newest - 2 * RECENT_SECONDS)
    )
    has_tests = reports.c.passed + reports.c.failed + reports.c.skipped + reports.c.flaky > 0
    older = select(*machine, func.min(reports.c.commit_sha), *spans).where(has_tests, ~is_recent).group_by(*machine)
    recent = select(*machine, reports.c.commit_sha, *spans).where(has_tests, is_recent)
    rows = [
        *((row, False) for row in database.connection.execute(older)),
        *((row, True) for row in database.connection.execute(recent.group_by(*machine, reports.c.commit_sha))),
    ]
    versions = read_environments(database.connection, (row.environment for row, _ in rows))
    found = []
    for (platform, names, python, environment, is_trial, branch, is_dirty, commit, first, last), by_commit in rows:
        traits = StoredMachine(platform, names, python, environment, versions.get(environment)).traits(groups)
        is_mains = main.has(Conditions(commit, branch, is_dirty))
        found.append(
            Sighting(platform, traits, first, last, is_trial, is_mains, commit if by_commit and not is_dirty else None)
        )
    return found


def _kinds_in_use(seen: list[Sighting]) -> dict[str, set[str]]:
    """By platform, the kinds of term that its runs differ in. Trials decide only where no run has told."""
    terms: dict[tuple[str, str], dict[bool, set[str]]] = {}
    for one in seen:
        for kind, term in kind_terms(one.traits).items():
            if term:
                terms.setdefault((one.platform, kind), {}).setdefault(one.is_trial, set()).add(term)
    found: dict[str, set[str]] = {}
    for (platform, kind), own in terms.items():
        if len(own.get(False) or own[True]) > 1:
            found.setdefault(platform, set()).add(kind)
    return found


def _cuts_among(seen: list[Sighting]) -> list[PackageCut]:
    """The fewest that part every two environments that were in use side by side."""
    environments: dict[object, list[Sighting]] = {}
    for one in reversed(seen):
        environments.setdefault(frozenset(one.traits.versions.items()), []).append(one)
    pairs = combinations(list(environments.values())[:_MOST_ENVIRONMENTS], 2)
    unparted = [(one[0].traits.versions, other[0].traits.versions) for one, other in pairs if _overlap(one, other)]
    cuts = []
    while candidates := {cut for pair in unparted for cut in cuts_between(*pair)}:
        votes = {cut: sum(cut.side_of(one) != cut.side_of(other) for one, other in unparted) for cut in candidates}
        cuts.append(best := min(votes, key=lambda cut: (-votes[cut], cut.rank, cut.release)))
        unparted = [(one, other) for one, other in unparted if best.side_of(one) == best.side_of(other)]
    return sorted(cuts)


def _overlap(one: list[Sighting], other: list[Sighting]) -> bool:
    """A branch that tries an upgrade is no leg, unless it runs both versions itself."""
    first, second = _times_on_main(one), _times_on_main(other)
    if first and second and min(first) <= max(second) and min(second) <= max(first):
        return True
    began = {sighting.commit: sighting.first for sighting in one if sighting.commit}
    return any(abs(began[own.commit] - own.first) < _ONE_MATRIX_SECONDS for own in other if own.commit in began)


def _times_on_main(seen: list[Sighting]) -> list[float]:
    return [moment for one in seen if one.is_mains for moment in (one.first, one.last)]
