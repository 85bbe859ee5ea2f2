"""The evidence in the history: where each test stands, and each new trial and release as it happens."""

import os
import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from reprieve.evidence.release import ReleaseRule, Route, Tally
from reprieve.history import evidence
from reprieve.history.evidence import StoredRelease
from reprieve.history.queries import History, StoredReport, StoredResult
from reprieve.history.schema import PASSED
from reprieve.history.storing import Store
from reprieve.ingest.origin import find_origin
from reprieve.machine import Machine, with_groups
from reprieve.project import Project
from reprieve.release.counting import CountedRun, EvidenceFilter
from reprieve.results.causes import way_of_failing
from reprieve.results.forgiveness import is_named_by
from reprieve.results.kinds import Kinds
from reprieve.results.outcomes import Attempt, Failure
from reprieve.results.report import Report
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
    last: CountedRun | None = None
    failure: Failure | None = None  # the latest, however long ago
    is_changed: bool = False  # that failure is not the one that it was waived for
    is_confirmed: bool = False  # its last pass was on this very code
    seconds: float | None = None  # of a pass
    trials: tuple[StoredResult, ...] = ()  # all of them, evidence or not

    @property
    def last_probed(self) -> float | None:
        return self.trials[-1].report.time if self.trials else None

    @property
    def is_failing(self) -> bool:
        return self.last is not None and not self.last.passed

    @property
    def fails_while_waived(self) -> bool:
        if self.last is None or self.last.passed:
            return False
        return self.last.result.report.is_trial or self.last.result.xfail is not None


class Ledger:
    """The history, as one command on one machine reads it and adds to it."""

    def __init__(self, project: Project, rule: ReleaseRule, machine: Machine) -> None:
        self.rule = rule
        self.machine = machine
        self.project = project
        self._results: dict[str, list[StoredResult]] = {}
        self._releases: dict[str, list[StoredRelease]] = {}
        self._run: int | None = None
        # All now: a history that cannot be used should not show after hours, and the commit may move meanwhile.
        origin = find_origin(project)
        self.origin = replace(origin, platform=machine.label, code=project.code.now)
        self._filter = EvidenceFilter(project, origin.branch)
        with self.project.open_history() as database:
            self.was_empty = evidence.is_empty(database)

    def load(self, tests: Iterable[str]) -> None:
        """Read these tests' records anew. All other questions are answered from what was loaded."""
        with self.project.open_history() as database:
            history = History(database)
            for test in tests:
                self._results[test] = history.recent(test, most=None)
                self._releases[test] = evidence.releases_of(database, test)

    def tests_below(self, ids: Iterable[str]) -> list[str]:
        with self.project.open_history() as database:
            return evidence.tests_below(database, ids)

    def platforms(self, test: str, since: float = 0) -> dict[str, set[str]]:
        """Each name that the test has results under, with all the names of those machines."""
        found: dict[str, set[str]] = {}
        reports = (one.report for one in self._results[test] if one.report.time >= since)
        for label, names in {(self._label(report), report.platforms) for report in reports}:
            found.setdefault(label, {label}).update(with_groups(names.split(), self.project.config.platforms))
        return found

    def standing(self, test: str, line: Entry | None, platform: str | None = None) -> Standing:
        """By default, on this machine."""
        results, runs = self._record(test, line, self.machine.label if platform is None else platform)
        tally, failed_on = Tally(), None
        for result, passed in runs:
            if not passed:
                tally, failed_on = self.rule.after_failure(tally), result.report
            # Asking git is slow, and matters only at the start of a broken test's streak.
            elif failed_on and tally.was_broken and tally.streak < self.rule.streak_after_a_fix:
                tally = tally.after_passes(on_new_code=self._filter.differ(failed_on, result.report))
            else:
                tally = tally.after_passes(on_new_code=True)
        on_new_code = bool(failed_on and tally.was_broken and self._filter.differ(failed_on, None))
        failed = [result for result, passed in runs if not passed and result.failure]
        durations = [one.seconds for one in results if one.outcome == PASSED and one.seconds is not None]
        return Standing(
            tally,
            self.rule.route(tally),
            self.rule.runs_left(tally, on_new_code=on_new_code),
            last=runs[-1] if runs else None,
            failure=failed[-1].failure if failed else None,
            is_changed=bool(failed) and self._has_changed(line, failed),
            is_confirmed=tally.streak > 0 and self._filter.is_this_code(runs[-1].result.report),
            seconds=max(durations[-_LAST_PASSES:], default=None),
            trials=tuple(one for one in results if one.report.is_trial),
        )

    def add_trial(self, seed: int, attempts: list[Attempt]) -> None:
        """At once, so that even a kill loses nothing."""
        report = Report(Path("trial"), iter(attempts), os.urandom(16).hex(), platforms=[*self.machine.names()])
        with self.project.open_history() as database:
            store = Store(database, Kinds())
            store.run = self._run
            self._run = store.add(report, self.origin, hash_seed=seed).run

    def add_releases(self, line: Entry, freed: Mapping[str, Mapping[str, Route]]) -> None:
        """`freed` is by test and platform."""
        text, commit = render_line(line), self.origin.commit_sha
        rows = [
            StoredRelease(test, platform, time.time(), commit, route, text, self._ways(test, line))
            for test, routes in freed.items()
            for platform, route in routes.items()
        ]
        with self.project.open_history() as database:
            evidence.add_releases(database, rows)

    def _record(self, test: str, line: Entry | None, platform: str) -> tuple[list[StoredResult], list[CountedRun]]:
        rows = [row for row in self._results[test] if self._label(row.report) == platform]
        releases = [one for one in self._releases[test] if one.platform in (platform, evidence.EVERYWHERE)]
        return rows, self._filter.runs(test, line, rows, releases)

    def _label(self, report: StoredReport) -> str:
        """In a project that names no platforms, a report that names none is this machine's."""
        return report.platform or (sys.platform if self.machine.label == sys.platform else "")

    def _way(self, failure: Failure) -> str:
        return way_of_failing(failure, self.project.kinds.of(failure))

    def _ways(self, test: str, line: Entry) -> str:
        runs = (run for platform in self.platforms(test) for run in self._record(test, line, platform)[1])
        failures = filter(None, {run.result.failure for run in runs if not run.passed})
        return "\n".join(sorted(set(map(self._way, failures))))

    def _has_changed(self, line: Entry | None, failed: list[StoredResult]) -> bool:
        # What it was waived for is its last failure before the waiver, or else the first that was seen.
        waived = (index for index, one in enumerate(failed) if one.report.is_trial or one.xfail is not None)
        original, latest = failed[max(0, next(waived, len(failed)) - 1)].failure, failed[-1].failure
        assert original
        assert latest
        if line and line.match:
            return bool(latest.type) and not is_named_by(line.match, latest)
        return self._way(original) != self._way(latest)


def describe_standing(standing: Standing, rule: ReleaseRule) -> str:
    tally = standing.tally
    streak = counted(tally.streak, "clean run")
    if standing.route is Route.FIXED:
        return f"fixed: {streak} since a code change, after {counted(tally.failures, 'failure')} and no pass"
    lost = f", after {counted(tally.lost_rounds, 'lost round')}" if tally.lost_rounds else ""
    if standing.route is Route.PROVEN:
        return f"proven: {streak} in a row rule out a failure rate of {100 * rule.max_rate:g}%{lost}"
    return f"too few runs: {streak} in a row{lost}; it needs {standing.runs_left:,} more"
