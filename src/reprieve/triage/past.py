"""What the history says of a failure: new, flaky, or already failing on the main branch."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise, takewhile
from pathlib import Path

from reprieve.git import ask_git
from reprieve.history.database import Database
from reprieve.history.evidence import tests_below
from reprieve.history.legs import Legs
from reprieve.history.main_branch import MainBranch
from reprieve.history.queries import FailedAttempt, History, StoredMachine, StoredReport, StoredResult
from reprieve.history.schema import FAILED, FLAKY, PASSED, SKIPPED
from reprieve.machine.scopes import is_plain
from reprieve.results.causes import withheld_message
from reprieve.results.kinds import INFRASTRUCTURE
from reprieve.triage.groups import Causes, FailureStatus

_MOST_COMMITS, _TESTS_OF_A_FILE = 20_000, 20
_STEADY = 3  # failures in a row that make a flaky test a failing one


class FailureHistory:
    """Holds each failure against its test's earlier results."""

    def __init__(
        self,
        results: Iterable[tuple[str, StoredResult]],
        current: Sequence[StoredReport],
        causes: Causes,
        main: MainBranch,
        legs: Legs,
        folder: Path,
        base: str | None = None,
    ) -> None:
        """`base` is the commit of main that a change was tested on. Without it, the clock tells what came before."""
        commits = ask_git(folder, "rev-list", "--topo-order", f"-{_MOST_COMMITS}", base, "--") if base else None
        self._age = {commit: age for age, commit in enumerate((commits or "").split())}
        self._current = {report.identity for report in current}
        self._causes = causes
        self._main = main
        self.legs = legs
        self._may_be_alike = cache(legs.may_be_alike)
        self._folder = folder
        self._evidence = _evidence_in(results, causes)
        self._was_reverted = cache(self._ask_if_reverted)

    def judge(self, error: FailedAttempt) -> tuple[FailureStatus, tuple[str | None, str | None]]:
        """The status, and the last good and first bad commit."""
        report, cause = error.report, self._causes.cause_of(error.test, error.failure)
        withheld = withheld_message(cause)
        alike = [
            (past, cause if past.failure and past.failure.message == withheld else why)
            for past, why in self._evidence[error.test]
            if past.report.identity not in self._current and self._may_be_alike(past.report.machine, report.machine)
        ]
        earlier = [pair for pair in alike if pair[0].report.time <= report.time]
        on_main = self._on_main(alike if self._age else earlier)
        is_same = [past.outcome == FAILED and why == cause for past, why in on_main]
        streak = len(is_same) - max((index + 1 for index, same in enumerate(is_same) if not same), default=0)
        passes = [past for past, _ in on_main[: len(on_main) - streak] if past.outcome != FAILED]
        good = passes[-1].report.commit_sha if passes else None
        bad = on_main[-streak][0].report.commit_sha if streak else _first_bad_on_branch(report, cause, earlier)
        if streak and self._was_reverted(good, bad, on_main[-1][0].report.commit_sha):
            return FailureStatus.NEW, (good, report.commit_sha)
        if streak < _STEADY and self._is_flaky(report, cause, earlier, is_same):
            return FailureStatus.FLAKY, (None, None)
        return (FailureStatus.FAILING_ON_MAIN if streak else FailureStatus.NEW), (good, bad)

    def _on_main(self, results: list[tuple[StoredResult, str | None]]) -> list[tuple[StoredResult, str | None]]:
        """Oldest first. A job can be run again long after its commit, so ancestry outranks the clock."""
        own = [pair for pair in results if self._main.has(pair[0].report)]
        if not self._age:
            return own
        below = (pair for pair in own if pair[0].report.commit_sha in self._age)
        return sorted(below, key=lambda pair: -self._age[pair[0].report.commit_sha or ""])

    def passing_on(self, test: str, failing: Iterable[StoredMachine]) -> set[StoredMachine]:
        """The machines where it has just passed, and the other legs where it did last time."""
        passes, latest = set(), {}
        for past, _ in self._evidence[test]:
            if past.report.identity in self._current and past.outcome == PASSED:
                passes.add(past.report.machine)
            # A platform that runs seldom still passes. A version that is no longer tested calls for no scope.
            if len(legs := self.legs.of(past.report.machine)) == 1 and (
                is_plain(legs[0]) or self.legs.is_living(legs[0])
            ):
                latest[legs[0]] = past
        own = {leg for machine in failing for leg in self.legs.of(machine)}
        return passes | {one.report.machine for leg, one in latest.items() if leg not in own and one.outcome == PASSED}

    def _is_flaky(
        self, report: StoredReport, cause: str, earlier: list[tuple[StoredResult, str | None]], is_same: list[bool]
    ) -> bool:
        # One spell of failures and then passes is a break and its fix, or a change and its revert.
        if sum(same and not following for same, following in pairwise(is_same)) > 1:
            return True
        passed, failed = set(), {None if report.is_dirty else report.commit_sha}
        for past, why in earlier:
            where = past.report
            is_this_code = where.commit_sha == report.commit_sha and (report.is_dirty or not where.is_dirty)
            if not self._main.has(where) and not is_this_code:
                continue  # the trouble of another branch, or of an uncommitted edit, is its own
            if past.outcome == FLAKY and why in (None, cause):
                return True
            if not where.is_dirty and past.outcome == PASSED:
                passed.add(where.commit_sha)
            elif not where.is_dirty and why == cause:
                failed.add(where.commit_sha)
        return bool(passed & failed - {None})

    def _ask_if_reverted(self, good: str | None, bad: str | None, last_seen: str | None) -> bool:
        """Whether git shows the breaking change undone since main's last run."""
        if not all(re.fullmatch("[0-9a-f]{7,64}", commit or "") for commit in (good, bad, last_seen)):
            return False
        suspects = (ask_git(self._folder, "rev-list", f"{good}..{bad}", "--") or "").split()
        messages = ask_git(self._folder, "log", "--format=%B", "--grep=This reverts", f"{last_seen}..HEAD", "--") or ""
        return not set(suspects).isdisjoint(re.findall(r"This reverts commit ([0-9a-f]+)", messages))


def results_of(tests: set[str], database: Database, history: History) -> Iterator[tuple[str, StoredResult]]:
    """A file that cannot be imported fails under its own name, and has passed wherever one of its tests was found."""
    yield from history.recent_of_each(tests)
    for file in (test for test in tests if test.endswith(".py") and "::" not in test):
        some = set(tests_below(database, [file])[: _TESTS_OF_A_FILE + 1]) - {file}
        reports = {result.report for _, result in history.recent_of_each(some) if result.outcome != SKIPPED}
        failed = {result.report for result in history.recent(file)}
        yield from ((file, StoredResult(report, PASSED, None, False, None, None)) for report in reports - failed)


def _evidence_in(
    results: Iterable[tuple[str, StoredResult]], causes: Causes
) -> dict[str, list[tuple[StoredResult, str | None]]]:
    """By test, the results that say something about the test itself, each with its cause."""
    found: dict[str, list[tuple[StoredResult, str | None]]] = defaultdict(list)
    for test, past in sorted(results, key=lambda pair: pair[1].report.time):
        is_the_machines = past.failure and causes.kind_of(past.failure) == INFRASTRUCTURE
        is_outage = past.outcome == FAILED and past.report.is_outage
        if not (past.outcome == SKIPPED or past.is_collateral or is_the_machines or is_outage):
            found[test].append((past, causes.cause_of(test, past.failure) if past.failure else None))
    return found


def _first_bad_on_branch(
    report: StoredReport, cause: str, earlier: list[tuple[StoredResult, str | None]]
) -> str | None:
    own = [(past, why) for past, why in reversed(earlier) if report.branch and past.report.branch == report.branch]
    own = [pair for pair in own if report.is_dirty or not pair[0].report.is_dirty]
    spell = list(takewhile(lambda pair: pair[0].outcome == FAILED and pair[1] == cause, own))
    return (spell[-1][0].report if spell else report).commit_sha
