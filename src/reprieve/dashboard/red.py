"""Whether one stage is red on the main branch, and for what."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from reprieve.dashboard.mainline import Mainline
from reprieve.git import ask_git
from reprieve.history import browsing
from reprieve.history.database import Database
from reprieve.history.legs import RECENT_SECONDS
from reprieve.history.queries import FailedAttempt, History, StoredReport
from reprieve.history.schema import EXPECTED, FAILED
from reprieve.project import Project
from reprieve.results.causes import telling_line
from reprieve.source.answers import Presence
from reprieve.triage.groups import Causes
from reprieve.triage.proposals import ListCover
from reprieve.waivers.ids import file_of, split_parameters

_MOST_CAUSES, _MOST_TESTS = 50, 100


@dataclass(frozen=True)
class RedCause:
    """The failures of a red stage that have one cause."""

    error: str
    count: int  # of its tests, which `tests` may not all name
    tests: tuple[str, ...]


@dataclass(frozen=True)
class RedStage:
    """A stage or a build that is incomplete, or has failures that no waiver covers."""

    stage: str
    run: int | None
    pipeline: int | None  # if there is no report to show
    time: float
    commit: str | None
    failed: int
    problem: str | None
    error: str | None  # of its first failure
    causes: tuple[RedCause, ...] = ()  # the largest


@dataclass(frozen=True)
class StageOutcome:
    """One report; or one stage of a pipeline that left none, as when it is reused or is only a command."""

    stage: str | None
    time: float
    commit: str | None
    problem: str | None
    run: int | None = None
    pipeline: int | None = None
    report: StoredReport | None = None
    leg: str = ""

    @property
    def source(self) -> str:
        return self.report.source if self.report else ""

    @property
    def code(self) -> Hashable:
        """Outside git, each run is taken to be on new code."""
        return self.commit or self.run or (self.pipeline,)


_Failures = dict[tuple[str, str | None], tuple[FailedAttempt, StageOutcome]]  # by test and Python


class StageJudge:
    """Tells what is red among the sightings of one stage and leg."""

    def __init__(self, project: Project, database: Database, mainline: Mainline, rank: Mapping[Hashable, int]) -> None:
        self._project, self._database, self._mainline, self._rank = project, database, mainline, rank
        self._history, self._causes = History(database), Causes(project.kinds)
        self._cover = ListCover(project, mainline.document)

    def judge(self, own: list[StageOutcome]) -> Iterator[RedStage]:
        """A report that names no commit may be of any, so it can add a failure but clears none of a commit."""
        placed = [one for one in own if one.commit]
        unplaced = [one for one in own if not one.commit and (not placed or one.time > placed[-1].time)]
        for some in filter(None, (placed, unplaced)):
            yield from self._judge(some)

    def _judge(self, own: list[StageOutcome]) -> Iterator[RedStage]:
        """On one commit a failure stands until its test passes on that Python, and a problem until a run is whole."""
        newest = max((one.code for one in own), key=self._rank.__getitem__)
        failures: _Failures = {}
        problems: list[StageOutcome] = []
        if own[0].stage is None:  # a newer commit's reports may all be from other jobs
            failures, problems = self._left_by_older_commits(own, newest)
        for one in (one for one in own if one.code == newest):
            problems = [*problems, one] if one.problem else [old for old in problems if not _replaces(one, old)]
            if one.report is None:
                failures = failures if one.problem else {}
                continue
            failures = {
                (test, python): old
                for (test, python), old in failures.items()
                if python not in (None, one.report.python)
                or not browsing.has_passed(self._database, test, one.report.id)
            }
            failures |= self._failures_in(one)
        if failures or problems:
            yield self._red(list(failures.values()), problems)

    def _failures_in(self, one: StageOutcome) -> _Failures:
        errors = self._history.errors_in(one.report) if one.report and one.report.failed else []
        return {
            (error.test, error.report.python): (error, one)
            for error in errors
            if error.result == FAILED and error.outcome != EXPECTED and not self._cover(error)
        }

    def _left_by_older_commits(self, own: list[StageOutcome], newest: Hashable) -> tuple[_Failures, list[StageOutcome]]:
        """Failures of tests that have no result on newer code, and problems of jobs that have not come again."""
        since = own[-1].time - RECENT_SECONDS
        by_report = {one.report.id: one for one in own if one.report and one.time > since}
        rank = {number: self._rank[one.code] for number, one in by_report.items()}
        older = [number for number, one in by_report.items() if one.report and one.report.failed and one.code != newest]
        last: dict[str, int] = {}
        for test, number in browsing.tests_with_errors(self._database, older):
            last[test] = max(last.get(test, number), number, key=rank.__getitem__)
        standing: dict[int, set[str]] = {}
        for test, number in last.items():
            newer = {other: by_report[other] for other, place in rank.items() if place > rank[number]}
            if not self._is_overtaken(test, by_report[number], newer):
                standing.setdefault(number, set()).add(test)
        failures = {
            key: found
            for number, tests in standing.items()
            for key, found in self._failures_in(by_report[number]).items()
            if key[0] in tests and not self._is_deleted(key[0]) and not self._passed_again(key[0], found[1], own)
        }
        jobs: dict[str, list[StageOutcome]] = {}
        for one in sorted(by_report.values(), key=lambda one: self._rank[one.code]):
            jobs.setdefault(one.source, []).append(one)
        # A file's name that only one commit had is no job's, and would never come again.
        ends = (job[-1] for job in jobs.values() if job[0].code != job[-1].code)
        return failures, [one for one in ends if one.problem and one.code != newest]

    def _is_overtaken(self, test: str, failed: StageOutcome, newer: Mapping[int, StageOutcome]) -> bool:
        """It ran on newer code; or its own job came again, and skipped it or had other cases of its function."""
        if not newer.keys().isdisjoint(browsing.reports_with(self._database, test, min(newer), skips=False)):
            return True
        siblings = browsing.reports_with(self._database, split_parameters(test)[0], min(newer), skips=True)
        return any(newer[number].source == failed.source for number in siblings & newer.keys())

    def _passed_again(self, test: str, failed: StageOutcome, own: list[StageOutcome]) -> bool:
        reruns = (one.report for one in own[own.index(failed) + 1 :] if one.report and one.code == failed.code)
        return any(browsing.has_passed(self._database, test, report.id) for report in reruns)

    def _is_deleted(self, test: str) -> bool:
        """A file that git has never had may only be unknown to this checkout."""
        project = self._project
        if project.index.answer(test).state is not Presence.MISSING:
            return False
        pattern = f"*{Path(file_of(test)).name}"
        was_there = project.roots.locate(test) or ask_git(
            project.config.folder, "log", "-1", "--format=%H", "--", pattern
        )
        return bool(was_there) and self._mainline.is_as_checked_out([project.roots.locate(test) or "."])

    def _red(self, failures: list[tuple[FailedAttempt, StageOutcome]], problems: list[StageOutcome]) -> RedStage:
        first, shown = failures[0] if failures else (None, problems[-1])
        groups: dict[str, list[FailedAttempt]] = {}
        for error, _ in failures:
            groups.setdefault(self._causes.cause_of(error.test, error.failure), []).append(error)
        causes = tuple(
            RedCause(telling_line(own[0].failure), len(own), tuple(one.test for one in own[:_MOST_TESTS]))
            for own in sorted(groups.values(), key=len, reverse=True)[:_MOST_CAUSES]
        )
        name, problem = shown.stage or shown.leg or shown.source, problems[-1].problem if problems else None
        headline = first.failure.headline if first else None
        return RedStage(
            name, shown.run, shown.pipeline, shown.time, shown.commit, len(failures), problem, headline, causes
        )


def _replaces(whole: StageOutcome, broken: StageOutcome) -> bool:
    if whole.report is None or broken.report is None:
        return True
    # Reports that name no stage may be from different jobs.
    return whole.run != broken.run and (whole.stage is not None or whole.report.source == broken.report.source)
