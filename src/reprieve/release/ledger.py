"""The evidence in the history: where each test stands, and each new trial and release as it happens."""

import os
import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from reprieve.evidence.release import ReleaseRule, Route, Tally
from reprieve.history import evidence
from reprieve.history.database import open_database
from reprieve.history.evidence import Row, StoredRelease
from reprieve.history.location import location
from reprieve.history.queries import History
from reprieve.history.schema import PASSED
from reprieve.history.storing import Store
from reprieve.ingest.origin import find_origin
from reprieve.machine import Machine, with_groups
from reprieve.project import Project
from reprieve.release.counting import EvidenceFilter, Run
from reprieve.results.causes import way_of_failing
from reprieve.results.kinds import Kinds
from reprieve.results.outcomes import Failure
from reprieve.results.report import Case, Report
from reprieve.text import counted
from reprieve.waivers.entry import Entry
from reprieve.waivers.render import render_line

EMPTY_HISTORY = (
    "the history is empty; the release rule keeps its promise only if the history lasts,"
    " so keep .reprieve/history.db between runs or set REPRIEVE_DATABASE"
)
_LAST_PASSES = 5  # that tell how long a test takes


@dataclass(frozen=True)
class Standing:
    """One test on one platform."""

    tally: Tally
    route: Route | None
    runs_left: int
    last: Run | None = None
    failure: Failure | None = None  # the latest, however long ago
    is_changed: bool = False  # that failure is not the one that it was waived for
    is_confirmed: bool = False  # its last pass was on this very code
    seconds: float | None = None  # of a pass
    trials: tuple[Row, ...] = ()  # all of them, evidence or not

    @property
    def is_failing(self) -> bool:
        return self.last is not None and not self.last[1]

    @property
    def fails_while_waived(self) -> bool:
        return self.last is not None and self.is_failing and (self.last[0].is_trial or self.last[0].xfail is not None)


class Ledger:
    def __init__(self, project: Project, rule: ReleaseRule, machine: Machine) -> None:
        self.rule = rule
        self.machine = machine
        self.project = project
        self._location = location(project.config)
        self._kinds = Kinds(project.config.triage.kinds)
        self._rows: dict[str, list[Row]] = {}
        self._releases: dict[str, list[StoredRelease]] = {}
        self._failures: dict[int | None, Failure | None] = {None: None}
        self._run: int | None = None
        # All now: a history that cannot be used should not show after hours, and the commit may move meanwhile.
        origin = find_origin(project)
        self.origin = replace(origin, platform=machine.label, code=project.code.now)
        self._lifetimes = EvidenceFilter(project, origin.branch, lambda row: self._failures[row.failure])
        with open_database(self._location) as database:
            self.was_empty = evidence.is_empty(database)

    def load(self, tests: Iterable[str]) -> None:
        """Read these tests' records anew. All other questions are answered from what was loaded."""
        with open_database(self._location) as database:
            history = History(database)
            for test in tests:
                self._rows[test] = evidence.whole_record(database, test)
                self._releases[test] = evidence.releases_of(database, test)
                for digest in {row.failure for row in self._rows[test]} - self._failures.keys():
                    self._failures[digest] = history.failure(digest)

    def tests_below(self, ids: Iterable[str]) -> list[str]:
        with open_database(self._location) as database:
            return evidence.tests_below(database, ids)

    def platforms(self, test: str, since: float = 0) -> dict[str, set[str]]:
        """Each name that the test has results under, with all the names of those machines."""
        found: dict[str, set[str]] = {}
        for label, names in {(self._label(row), row.platforms) for row in self._rows[test] if row.time >= since}:
            found.setdefault(label, {label}).update(with_groups(names.split(), self.project.config.platforms))
        return found

    def standing(self, test: str, line: Entry | None, platform: str | None = None) -> Standing:
        """By default, on this machine."""
        rows, runs = self._record(test, line, self.machine.label if platform is None else platform)
        tally, last_failure = Tally(), None
        for row, passed in runs:
            if not passed:
                tally, last_failure = self.rule.after_failure(tally), row
                continue
            # Asking git is slow, and matters only at the start of a broken test's streak.
            matters = last_failure and tally.was_broken and tally.streak < self.rule.streak_after_a_fix
            tally = tally.after_passes(
                on_new_code=not (last_failure and matters) or self._lifetimes.differ(last_failure, row)
            )
        on_new_code = bool(last_failure and tally.was_broken and self._lifetimes.differ(last_failure, None))
        failures = [(row, failure) for row, passed in runs if not passed and (failure := self._failures[row.failure])]
        durations = [row.seconds for row in rows if row.outcome == PASSED and row.seconds is not None]
        return Standing(
            tally,
            self.rule.route(tally),
            self.rule.runs_left(tally, on_new_code=on_new_code),
            last=runs[-1] if runs else None,
            failure=failures[-1][1] if failures else None,
            is_changed=bool(failures) and self._has_changed(line, failures),
            is_confirmed=tally.streak > 0 and self._lifetimes.is_this_code(runs[-1][0]),
            seconds=max(durations[-_LAST_PASSES:], default=None),
            trials=tuple(row for row in rows if row.is_trial),
        )

    def add_trial(self, seed: int, cases: list[Case]) -> None:
        """At once, so that even a kill loses nothing; on a new connection, since an idle one may be dropped."""
        report = Report(Path("trial"), iter(cases), os.urandom(16).hex(), platforms=[*self.machine.names()])
        with open_database(self._location) as database:
            store = Store(database, Kinds())
            store.run = self._run
            self._run = store.add(report, self.origin, hash_seed=seed).run

    def add_releases(self, released: Iterable[tuple[Entry, str, Mapping[str, Route]]]) -> None:
        """Each is a line, one of its tests, and the platforms that have let that test go."""
        rows = [
            StoredRelease(
                test, platform, time.time(), self.origin.commit, route, render_line(line), self._ways(test, line)
            )
            for line, test, routes in released
            for platform, route in routes.items()
        ]
        with open_database(self._location) as database:
            evidence.add_releases(database, rows)

    def _record(self, test: str, line: Entry | None, platform: str) -> tuple[list[Row], list[Run]]:
        rows = [row for row in self._rows[test] if self._label(row) == platform]
        releases = [one for one in self._releases[test] if one.platform in (platform, evidence.EVERYWHERE)]
        return rows, self._lifetimes.runs(test, line, rows, releases)

    def _label(self, row: Row) -> str:
        """In a project that names no platforms, a report that names none is this machine's."""
        return row.platform or (sys.platform if self.machine.label == sys.platform else "")

    def _way(self, failure: Failure) -> str:
        return way_of_failing(failure, self._kinds.of(failure))

    def _ways(self, test: str, line: Entry) -> str:
        runs = (run for platform in self.platforms(test) for run in self._record(test, line, platform)[1])
        failures = filter(None, {self._failures[row.failure] for row, passed in runs if not passed})
        return "\n".join(sorted(set(map(self._way, failures))))

    def _has_changed(self, line: Entry | None, failures: list[tuple[Row, Failure]]) -> bool:
        latest = failures[-1][1]
        if line and line.match:
            return bool(latest.type) and line.match not in latest.whole
        # What it was waived for is its last failure before the waiver, or else the first that was seen.
        waived = (index for index, (row, _) in enumerate(failures) if row.is_trial or row.xfail is not None)
        original = failures[max(0, next(waived, len(failures)) - 1)][1]
        return self._way(original) != self._way(latest)


def describe_standing(standing: Standing, rule: ReleaseRule) -> str:
    tally = standing.tally
    streak = counted(tally.streak, "clean run")
    if standing.route is Route.FIXED:
        return f"fixed: {streak} since a code change, after {counted(tally.failures, 'failure')} and no pass"
    lost = f", after {counted(tally.lost_attempts, 'lost attempt')}" if tally.lost_attempts else ""
    if standing.route is Route.PROVEN:
        return f"proven: {streak} in a row rule out a failure rate of {100 * rule.max_rate:g}%{lost}"
    return f"too few runs: {streak} in a row{lost}; it needs {standing.runs_left:,} more"
