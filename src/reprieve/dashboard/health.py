"""The main branch's health: each stage as of the newest commit that it ran on, and the tests that come and go."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from reprieve.dashboard.pipelines import detail_of, step_of
from reprieve.errors import ReprieveError
from reprieve.git import ask_git
from reprieve.history import browsing
from reprieve.history.database import Database
from reprieve.history.environments import read_environments
from reprieve.history.legs import RECENT_SECONDS, Legs
from reprieve.history.main_branch import MainBranch
from reprieve.history.queries import FailedAttempt, History, StoredReport
from reprieve.history.schema import COUNTS, EXPECTED, FAILED, FLAKY, PASSED, SKIPPED
from reprieve.pipeline.run.detail import StepDetail
from reprieve.pipeline.run.result import DONE, StageState
from reprieve.project import Project
from reprieve.triage import UNENDED
from reprieve.triage.proposals import ListCover
from reprieve.waivers.document import Document

_MOST_SUSPECTS, _MOST_FLAKY = 200, 10
_MOST_COMMITS = 5000
_NOT_TRIED = (StageState.BLOCKED, StageState.ABORTED, StageState.MAINTENANCE)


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
    error: str | None


@dataclass(frozen=True)
class MainHealth:
    """What is red on the main branch."""

    red: list[RedStage] = field(default_factory=list)
    stages: int = 0  # that were looked at
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _StageOutcome:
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
    def code(self) -> object:
        """Outside git, each run is taken to be on new code."""
        return self.commit or self.run or (self.pipeline,)


def read_main_branch(project: Project, main: MainBranch, database: Database, document: Document) -> MainHealth:
    stages, cover = _sightings(project, main, database), ListCover(project, document)
    pipelines = {
        _StageOutcome(None, row.time, row.commit_sha, None, row.run, row.id): row
        for row in browsing.pipelines_on(database, main)
    }
    rank = _rank_of_code(project, [*pipelines, *(one for own in stages for one in own)])
    red: set[RedStage] = set()
    for own in stages:
        newest = max((one.code for one in own), key=rank.__getitem__)
        red.update(_judge([one for one in own if one.code == newest], database, cover))
    rows = [pipelines[one] for one in sorted(pipelines, key=lambda one: (rank[one.code], one.time), reverse=True)]
    if ended := next((row for row in rows if row.verdict), None):
        red.update(_failed_builds(ended))
    warnings = [f"pipeline {row.id} has not ended: {UNENDED}" for row in rows[:1] if not row.verdict]
    return MainHealth(sorted(red, key=lambda one: (-one.failed, one.stage, one.time)), len(stages), warnings)


def _sightings(project: Project, main: MainBranch, database: Database) -> list[list[_StageOutcome]]:
    """For each stage and leg that is still in use, oldest first."""
    stage_runs = browsing.stages_on(database, main)
    of_pipelines = {one.name for one in stage_runs}
    found: dict[str | None, dict[str, list[_StageOutcome]]] = {}
    everywhere = []
    legs, reports = Legs.stored_in(database, main, {}), browsing.reports_on(database, main)
    versions = read_environments(database.connection, (report.environment for report, _ in reports))
    for report, run in reversed(reports):
        leg = legs.name_for(replace(report.machine, versions=versions.get(report.environment)))
        stage = report.stage or (report.source if report.source in of_pipelines else None)
        sighting = _StageOutcome(stage, report.time, report.commit_sha, report.problem, run, report=report, leg=leg)
        if report.platform or any(report.counts.values()):
            found.setdefault(stage, {}).setdefault(leg, []).append(sighting)
        else:  # a lost report, which may be any platform's
            everywhere.append(sighting)
    for sighting in (*everywhere, *filter(None, map(_without_report, reversed(stage_runs)))):
        for own in found.setdefault(sighting.stage, {"": []}).values():
            own.append(sighting)
    removed = set[str]()
    with suppress(ReprieveError):  # with a broken stage file, none is known to be gone
        removed = of_pipelines and of_pipelines - {stage.name for stage in project.suite.stages}
    kept = [
        sorted(own, key=lambda one: one.time)
        for stage, by_platform in found.items()
        if stage not in removed
        for own in by_platform.values()
    ]
    latest = max((own[-1].time for own in kept), default=0)
    return [own for own in kept if own[-1].time > min(latest, time.time()) - RECENT_SECONDS]


def _without_report(row: Any) -> _StageOutcome | None:
    detail = step_of(row)
    if row.state in _NOT_TRIED or any(map(detail.get("counts", {}).get, COUNTS)):
        return None
    problem = None if row.state in DONE else _problem(detail)
    return _StageOutcome(row.name, row.time, row.commit_sha, problem, row.run, row.pipeline)


def _problem(step: StepDetail) -> str:
    return (step.get("remarks") or [step["state"]])[-1]


def _rank_of_code(project: Project, sightings: list[_StageOutcome]) -> dict[object, int]:
    """Newer code ranks higher: by git where it knows the commits, and else by when each was first tested."""
    order = list(dict.fromkeys(one.code for one in sorted(sightings, key=lambda one: one.time)))
    tips = (f"refs/{home}/{name}" for home in ("heads", "remotes/origin") for name in project.config.mains)
    arguments = ("rev-list", "--ignore-missing", "--topo-order", "--reverse", f"-{_MOST_COMMITS}", "HEAD", *tips, "--")
    tested = set(order)
    known = [commit for commit in (ask_git(project.config.folder, *arguments) or "").split() if commit in tested]
    in_git, by_git = set(known), iter(known)
    return {next(by_git) if code in in_git else code: place for place, code in enumerate(order)}


def _judge(sightings: list[_StageOutcome], database: Database, cover: ListCover) -> Iterator[RedStage]:
    """On one commit a failure stands until its test passes on that Python, and a problem until a later run is whole."""
    history = History(database)
    failures: dict[tuple[str, str | None], tuple[FailedAttempt, _StageOutcome]] = {}
    problems: list[_StageOutcome] = []
    for one in sightings:
        problems = [*problems, one] if one.problem else [old for old in problems if not _replaces(one, old)]
        if one.report is None:
            failures = failures if one.problem else {}
            continue
        failures = {
            (test, python): old
            for (test, python), old in failures.items()
            if python not in (None, one.report.python) or not browsing.has_passed(database, test, one.report.id)
        }
        errors = history.errors_in(one.report) if one.report.failed else []
        failures |= {
            (error.test, one.report.python): (error, one)
            for error in errors
            if error.result == FAILED and error.outcome != EXPECTED and not cover(error)
        }
    if failures or problems:
        first, shown = next(iter(failures.values())) if failures else (None, problems[-1])
        name = shown.stage or shown.leg or (shown.report and shown.report.source) or ""
        problem = problems[-1].problem if problems else None
        error = first.failure.headline if first else None
        yield RedStage(name, shown.run, shown.pipeline, shown.time, shown.commit, len(failures), problem, error)


def _replaces(whole: _StageOutcome, broken: _StageOutcome) -> bool:
    if whole.report is None or broken.report is None:
        return True
    # Reports that name no stage may be from different jobs.
    return whole.run != broken.run and (whole.stage is not None or whole.report.source == broken.report.source)


def _failed_builds(pipeline: Any) -> Iterator[RedStage]:
    """They block all stages, which then still show an older commit."""
    for name, step in detail_of(pipeline).get("builds", {}).items():
        if step["state"] not in (*DONE, *_NOT_TRIED):
            problem = _problem(step)
            yield RedStage(name, pipeline.run, pipeline.id, pipeline.time, pipeline.commit_sha, 0, problem, None)


@dataclass(frozen=True)
class FlakyTest:
    """A test that has both failed and passed on the main branch."""

    test: str
    flakes: int
    runs: int


def flakiest(main: MainBranch, database: Database) -> list[FlakyTest]:
    """A flake is a pass on retry, or a spell of failures that ended. One such spell is a break and its fix."""
    history, legs, found = History(database), Legs.stored_in(database, main, {}), []
    for test in browsing.lately_failing(database, main, _MOST_SUSPECTS):
        by_platform: dict[str, list[int]] = {}
        for past in history.recent(test):
            report = past.report
            is_void = past.outcome == SKIPPED or past.is_collateral or report.is_outage or report.is_trial
            if main.has(report) and not is_void:
                by_platform.setdefault(legs.name_for(report.machine), []).append(past.outcome)
        flakes = 0
        for outcomes in by_platform.values():
            spells = sum(pair == (FAILED, PASSED) for pair in pairwise(outcomes))
            flakes += outcomes.count(FLAKY) + (spells if spells > 1 else 0)
        if flakes:
            found.append(FlakyTest(test, flakes, sum(map(len, by_platform.values()))))
    return sorted(found, key=lambda one: (-one.flakes / one.runs, one.test))[:_MOST_FLAKY]
