"""The main branch's health: each stage as of the newest commit that it ran on."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from reprieve.dashboard.mainline import Mainline, rank_of_code
from reprieve.dashboard.pipelines import detail_of, step_of
from reprieve.dashboard.red import RedStage, StageJudge, StageOutcome
from reprieve.errors import ReprieveError
from reprieve.history import browsing
from reprieve.history.database import Database
from reprieve.history.environments import read_environments
from reprieve.history.legs import RECENT_SECONDS, Legs
from reprieve.history.main_branch import MainBranch
from reprieve.history.schema import COUNTS
from reprieve.pipeline.run.detail import StepDetail
from reprieve.pipeline.run.result import DONE, StageState
from reprieve.project import Project
from reprieve.triage import UNENDED
from reprieve.waivers.document import Document
from reprieve.waivers.render import render_line

_OTHER_LIST = "this list is not the one committed on the main branch: what is red goes by that, and all else by this"
_NOT_TRIED = (StageState.BLOCKED, StageState.ABORTED, StageState.MAINTENANCE)


@dataclass(frozen=True)
class MainHealth:
    """What is red on the main branch."""

    red: list[RedStage] = field(default_factory=list)
    stages: int = 0  # that were looked at
    warnings: list[str] = field(default_factory=list)


def read_main_branch(project: Project, main: MainBranch, database: Database, document: Document) -> MainHealth:
    mainline = Mainline(project, document)
    stages = _sightings(project, main, database, mainline)
    pipelines = {
        StageOutcome(None, row.time, row.commit_sha, None, row.run, row.id): row
        for row in browsing.pipelines_on(database, main)
    }
    every = [*pipelines, *(one for own in stages for one in own)]
    rank = rank_of_code(project, ((one.code, one.time) for one in every))
    judge = StageJudge(project, database, mainline, rank)
    red = {found for own in stages for found in judge.judge(own)}
    rows = [pipelines[one] for one in sorted(pipelines, key=lambda one: (rank[one.code], one.time), reverse=True)]
    red.update(_failed_builds([row for row in rows if row.verdict], project))
    warnings = [f"pipeline {row.id} has not ended: {UNENDED}" for row in rows[:1] if not row.verdict]
    if set(map(render_line, mainline.document.waivers)) != set(map(render_line, document.waivers)):
        warnings.append(_OTHER_LIST)
    return MainHealth(sorted(red, key=lambda one: (-one.failed, one.stage, one.time)), len(stages), warnings)


def _sightings(project: Project, main: MainBranch, database: Database, mainline: Mainline) -> list[list[StageOutcome]]:
    """For each stage and leg that is still in use, oldest first."""
    stage_runs = browsing.stages_on(database, main)
    of_pipelines = {one.name for one in stage_runs}
    found: dict[str | None, dict[str, list[StageOutcome]]] = {}
    everywhere = []
    legs, reports = Legs.stored_in(database, main, {}), browsing.reports_on(database, main)
    versions = read_environments(database.connection, (report.environment for report, _ in reports))
    for report, run in reversed(reports):
        leg = legs.name_for(replace(report.machine, versions=versions.get(report.environment)))
        stage = report.stage or (report.source if report.source in of_pipelines else None)
        sighting = StageOutcome(stage, report.time, report.commit_sha, report.problem, run, report=report, leg=leg)
        if report.platform or any(report.counts.values()):
            found.setdefault(stage, {}).setdefault(leg, []).append(sighting)
        else:  # a lost report, which may be any platform's
            everywhere.append(sighting)
    for sighting in (*everywhere, *filter(None, map(_without_report, reversed(stage_runs)))):
        for own in found.setdefault(sighting.stage, {"": []}).values():
            own.append(sighting)
    removed = set[str]()
    with suppress(ReprieveError):  # with a broken stage file, none is known to be gone
        if of_pipelines and mainline.is_as_checked_out(project.config.stage_files()):
            removed = of_pipelines - {stage.name for stage in project.suite.stages}
    kept = [
        sorted(own, key=lambda one: one.time)
        for stage, by_platform in found.items()
        if stage not in removed
        for own in by_platform.values()
    ]
    latest = max((own[-1].time for own in kept), default=0)
    return [own for own in kept if own[-1].time > min(latest, time.time()) - RECENT_SECONDS]


def _without_report(row: Any) -> StageOutcome | None:
    detail = step_of(row)
    if row.state in _NOT_TRIED or any(map(detail.get("counts", {}).get, COUNTS)):
        return None
    problem = None if row.state in DONE else _problem(detail)
    return StageOutcome(row.name, row.time, row.commit_sha, problem, row.run, row.pipeline)


def _problem(step: StepDetail) -> str:
    return (step.get("remarks") or [step["state"]])[-1]


def _failed_builds(newest_first: list[Any], project: Project) -> Iterator[RedStage]:
    """They block all stages, which then still show an older commit. A pipeline that needs no build clears none."""
    untold = {f"build {build.name}" for build in project.config.builds}
    for pipeline in newest_first:
        for name, step in detail_of(pipeline).get("builds", {}).items():
            if step["state"] in _NOT_TRIED or not (name in untold or pipeline is newest_first[0]):
                continue
            untold.discard(name)
            if step["state"] not in DONE:
                yield RedStage(
                    name, pipeline.run, pipeline.id, pipeline.time, pipeline.commit_sha, 0, _problem(step), None
                )
