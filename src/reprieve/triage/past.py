"""What the history says of a failure: new, flaky, or already failing on the main branch."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise, takewhile
from pathlib import Path

from reprieve.git import ask_git
from reprieve.history.queries import FailedAttempt, History, PastResult, StoredReport
from reprieve.history.schema import FAILED, FLAKY, PASSED, SKIPPED
from reprieve.results.causes import signature
from reprieve.results.kinds import INFRASTRUCTURE, Kinds, looks_like_outage
from reprieve.triage.groups import FailureStatus, cause_of

_STEADY = 3  # failures in a row that make a flaky test a failing one


class FailureHistory:
    def __init__(
        self,
        histories: Sequence[History],
        current: Sequence[StoredReport],
        kinds: Kinds,
        main_branches: tuple[str, ...],
        folder: Path,
    ) -> None:
        self._histories = histories
        self._current = {report.identity for report in current}
        self._kinds = kinds
        self._main_branches = main_branches
        self._folder = folder
        self._evidence = cache(self._read_evidence)
        self._was_reverted = cache(self._ask_if_reverted)

    def judge(self, error: FailedAttempt) -> tuple[FailureStatus, tuple[str | None, str | None]]:
        """The status, and the last good and first bad commit."""
        report, cause = error.report, cause_of(error, self._kinds)
        earlier = [
            (past, why)
            for past, why in self._evidence(error.test)
            if past.report.identity not in self._current
            and past.report.time <= report.time
            and (past.report.platform == report.platform or not (past.report.platform and report.platform))
        ]
        on_main = [(past, why) for past, why in earlier if past.report.branch in self._main_branches]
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

    def passes_elsewhere(self, test: str, failing: set[str]) -> bool:
        """Whether the test's latest result on some other platform is a pass."""
        latest = {past.report.platform: past.outcome for past, _ in self._evidence(test)}
        return any(outcome == PASSED for platform, outcome in latest.items() if platform and platform not in failing)

    def _is_flaky(
        self, report: StoredReport, cause: str, earlier: list[tuple[PastResult, str | None]], is_same: list[bool]
    ) -> bool:
        # One spell of failures and then passes is a break and its fix, or a change and its revert.
        if sum(same and not following for same, following in pairwise(is_same)) > 1:
            return True
        passed, failed = set(), {None if report.is_dirty else report.commit_sha}
        for past, why in earlier:
            where = past.report
            if where.branch not in self._main_branches and where.commit_sha != report.commit_sha:
                continue  # another branch's trouble is its own
            if past.outcome == FLAKY and why in (None, cause):
                return True
            if not where.is_dirty and past.outcome == PASSED:
                passed.add(where.commit_sha)
            elif not where.is_dirty and why == cause:
                failed.add(where.commit_sha)
        return bool(passed & failed - {None})

    def _read_evidence(self, test: str) -> list[tuple[PastResult, str | None]]:
        """The results that say something about the test itself, each with its cause."""
        found = []
        for history in self._histories:
            causes: dict[int | None, tuple[str | None, str | None]] = {None: (None, None)}
            for past in history.recent(test):
                if past.outcome == SKIPPED or past.is_collateral:
                    continue
                if past.failure not in causes and (failure := history.failure(past.failure)):
                    kind = self._kinds.of(failure)
                    causes[past.failure] = kind, signature(test, failure, kind)
                past_kind, cause = causes.get(past.failure, (None, None))
                is_outage = past.outcome == FAILED and looks_like_outage(past.report.failed, past.report)
                if past_kind != INFRASTRUCTURE and not is_outage:
                    found.append((past, cause))
        return sorted(found, key=lambda pair: pair[0].report.time)

    def _ask_if_reverted(self, good: str | None, bad: str | None, last_seen: str | None) -> bool:
        """Whether git shows the breaking change undone since main's last run."""
        if not all(re.fullmatch("[0-9a-f]{7,64}", commit or "") for commit in (good, bad, last_seen)):
            return False
        suspects = (ask_git(self._folder, "rev-list", f"{good}..{bad}", "--") or "").split()
        messages = ask_git(self._folder, "log", "--format=%B", "--grep=This reverts", f"{last_seen}..HEAD", "--") or ""
        return not set(suspects).isdisjoint(re.findall(r"This reverts commit ([0-9a-f]+)", messages))


def _first_bad_on_branch(report: StoredReport, cause: str, earlier: list[tuple[PastResult, str | None]]) -> str | None:
    own = [(past, why) for past, why in reversed(earlier) if report.branch and past.report.branch == report.branch]
    spell = list(takewhile(lambda pair: pair[0].outcome == FAILED and pair[1] == cause, own))
    return (spell[-1][0].report if spell else report).commit_sha
