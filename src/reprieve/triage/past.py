"""What the history says of a failure: new, flaky, or already failing on the main branch."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path

from reprieve.git import ask_git, resolve
from reprieve.history.database import Database
from reprieve.history.evidence import tests_below
from reprieve.history.legs import Legs
from reprieve.history.main_branch import MainBranch
from reprieve.history.queries import FailedAttempt, History, StoredMachine, StoredReport, StoredResult
from reprieve.history.schema import FAILED, PASSED, SKIPPED
from reprieve.machine.scopes import is_plain
from reprieve.results.causes import withheld_message
from reprieve.results.kinds import INFRASTRUCTURE, OF_THE_GATE
from reprieve.results.metrics import without_figures
from reprieve.triage.flakiness import STEADY, Flakiness, is_flake, tells_of_its_test
from reprieve.triage.groups import Causes, FailureStatus

_MOST_COMMITS, _TESTS_OF_A_FILE = 20_000, 20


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
        self._flakiness = Flakiness(main, legs)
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
        on_main = _without_other_stages(self._on_main(alike if self._age else earlier), report)
        is_same = [past.outcome == FAILED and why == cause for past, why in on_main]
        streak = len(is_same) - max((index + 1 for index, same in enumerate(is_same) if not same), default=0)
        passes = [past for past, _ in on_main[: len(on_main) - streak] if past.outcome != FAILED]
        good = passes[-1].report.commit_sha if passes else None
        bad = on_main[-streak][0].report.commit_sha if streak else _first_bad_on_branch(report, cause, earlier)
        if error.failure.type in OF_THE_GATE and (self._main.has(report) or streak):
            bad = _since_any_metric(error, [past for past, _ in on_main]) or bad
        tested = report.commit_sha if self._main.has(report) else None
        if streak and self._was_reverted(good, bad, on_main[-1][0].report.commit_sha, tested):
            return FailureStatus.NEW, (good, report.commit_sha)
        if earlier and streak < STEADY and self._is_flaky(error, cause, earlier):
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
        results = [past for past, _ in self._evidence[test]]
        now = (one for one in results if one.report.identity in self._current and one.outcome == PASSED)
        return {one.report.machine for one in now} | passing_elsewhere(results, failing, self.legs)

    def _is_flaky(self, error: FailedAttempt, cause: str, earlier: list[tuple[StoredResult, str | None]]) -> bool:
        report = error.report
        causes = {past.report.identity: why for past, why in earlier} | {report.identity: cause}
        results = [*(past for past, _ in earlier), StoredResult(report, FAILED, None, False, None, error.failure)]
        suspects = [one._replace(cause=causes[one.result.report.identity]) for one in self._flakiness.suspects(results)]

        def is_this_code(where: StoredReport) -> bool:
            return where.commit_sha == report.commit_sha and (report.is_dirty or not where.is_dirty)

        return is_flake(cause, self._flakiness.flaky_causes(suspects, is_this_code))

    def _ask_if_reverted(self, good: str | None, bad: str | None, last_seen: str | None, tested: str | None) -> bool:
        """Whether git shows the breaking change undone since main's last run, up to `tested` or else to HEAD."""
        if not all(re.fullmatch("[0-9a-f]{7,64}", commit or "") for commit in (good, bad, last_seen)):
            return False
        suspects = (ask_git(self._folder, "rev-list", f"{good}..{bad}", "--") or "").split()
        since = f"{last_seen}..{(tested and resolve(self._folder, tested + '^{commit}')) or 'HEAD'}"
        messages = ask_git(self._folder, "log", "--format=%B", "--grep=This reverts", since, "--") or ""
        return not set(suspects).isdisjoint(re.findall(r"This reverts commit ([0-9a-f]+)", messages))


def passing_elsewhere(
    results: Iterable[StoredResult], failing: Iterable[StoredMachine], legs: Legs
) -> set[StoredMachine]:
    """The machines of the other legs where a test passed last time. Its results are oldest first."""
    latest = {}
    for past in results:
        # A platform that runs seldom still passes. A version that is no longer tested calls for no scope.
        if len(names := legs.of(past.report.machine)) == 1 and (is_plain(names[0]) or legs.is_living(names[0])):
            latest[names[0]] = past
    own = {leg for machine in failing for leg in legs.of(machine)}
    return {one.report.machine for leg, one in latest.items() if leg not in own and one.outcome == PASSED}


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
        if tells_of_its_test(past) and not is_the_machines:
            found[test].append((past, causes.cause_of(test, past.failure) if past.failure else None))
    return found


def _without_other_stages(
    results: list[tuple[StoredResult, str | None]], report: StoredReport
) -> list[tuple[StoredResult, str | None]]:
    """Where the report's own stage ran the test too, another's pass only shows that it has other settings."""
    reports = (report, *(past.report for past, _ in results))
    own = {one.commit_sha for one in reports if report.stage and one.stage == report.stage} - {None}
    return [
        (past, why)
        for past, why in results
        if past.outcome == FAILED or past.report.stage in (None, report.stage) or past.report.commit_sha not in own
    ]


def _since_any_metric(error: FailedAttempt, on_main: list[StoredResult]) -> str | None:
    """A second metric that misses its gate makes a new cause, but the test has been failing since the first did."""
    troubles = set(without_figures(error.failure.message))

    def shares_one(past: StoredResult) -> bool:
        return past.failure is not None and not troubles.isdisjoint(without_figures(past.failure.message))

    spell = list(takewhile(shares_one, reversed(on_main)))
    return spell[-1].report.commit_sha if spell else None


def _first_bad_on_branch(
    report: StoredReport, cause: str, earlier: list[tuple[StoredResult, str | None]]
) -> str | None:
    own = [(past, why) for past, why in reversed(earlier) if report.branch and past.report.branch == report.branch]
    own = [pair for pair in own if report.is_dirty or not pair[0].report.is_dirty]
    spell = list(takewhile(lambda pair: pair[0].outcome == FAILED and pair[1] == cause, own))
    return (spell[-1][0].report if spell else report).commit_sha
