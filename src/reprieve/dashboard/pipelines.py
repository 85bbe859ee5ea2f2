"""Pipelines as they are stored."""

import json
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from reprieve.history import browsing
from reprieve.history.database import Database
from reprieve.history.pipelines import unpack_outcomes
from reprieve.history.requests import ACTIVE, Phase
from reprieve.pipeline.run.detail import RUNNING, PipelineDetail, StepDetail
from reprieve.pipeline.run.result import DONE
from reprieve.runners.stage.order import without_variant
from reprieve.triage.summary import Cause

MOST_TESTS = 500
SILENCE_SECONDS = 30
KILLED, _UNFINISHED = "killed", "unfinished"


@dataclass(frozen=True)
class PipelineRow:
    """One pipeline, in a list."""

    number: int
    time: float
    commit: str | None
    branch: str | None
    flags: str
    verdict: str
    summary: str | None
    pull_request: int | None
    asked_by: str | None
    run: int | None
    state: str = ""  # its verdict; but `running` or `killed`, where that is `unfinished`
    is_dirty: bool = False


@dataclass(frozen=True)
class StageRow:
    """One stage or build, on its pipeline's page."""

    name: str
    state: str
    counts: dict[str, int]
    seconds: float | None
    remarks: list[str]
    has_log: bool


@dataclass(frozen=True)
class StageTest:
    """A test that a stage reused, or ran under a waiver."""

    test: str
    options: str
    stage: str
    outcome: str
    waiver: str
    pipeline: int  # in which it ran


@dataclass(frozen=True)
class PipelineView:
    """One pipeline's page."""

    pipeline: PipelineRow
    notes: list[str]
    stages: list[StageRow]
    causes: list[Cause]
    reused_count: int
    reused: list[StageTest]
    waived_count: int
    waived: list[StageTest]

    @property
    def not_passed(self) -> list[StageRow]:
        return [one for one in self.stages if one.state not in DONE]


def list_pipelines(database: Database, offset: int, limit: int) -> list[PipelineRow]:
    return list(map(_row, browsing.list_pipelines(database, offset, limit)))


def pipeline_row(database: Database, number: int) -> PipelineRow | None:
    return next(map(_row, browsing.list_pipelines(database, 0, 1, number)), None)


def stored_pipeline(database: Database, number: int) -> PipelineView | None:
    if not (found := browsing.list_pipelines(database, 0, 1, number)):
        return None
    detail = detail_of(found[0])
    # A pipeline that was resumed has some stages twice.
    runs = {run.name: run for run in browsing.stages_of(database, number)}
    tests = [
        StageTest(without_variant(test), " ".join(test.split("\0")[1:]), name, outcome, waiver.strip(), source)
        for name, run in runs.items()
        for test, (outcome, waiver, source) in unpack_outcomes(run.outcomes).items()
        if waiver or source != number
    ]
    reused = [one for one in tests if one.pipeline != number and not one.waiver]
    waived = [one for one in tests if one.waiver]
    row = _row(found[0])
    stages = [
        StageRow(
            name, one["state"], one.get("counts", {}), one.get("seconds"), one.get("remarks", []), bool(one.get("log"))
        )
        for name, one in _steps(detail, runs.values(), row.state).items()
    ]
    causes = [Cause(**one) for one in detail.get("causes", ())]
    return PipelineView(
        row,
        detail.get("notes", []),
        stages,
        causes,
        len(reused),
        reused[:MOST_TESTS],
        len(waived),
        waived[:MOST_TESTS],
    )


def newest_without_run(database: Database, newest_run: int | None) -> PipelineView | None:
    """The last pipeline, if it came after every run and stored none: its build failed, or all was reused."""
    for row in browsing.list_pipelines(database, 0, 1):
        if row.run is None and row.last_run is not None and row.last_run >= (newest_run or 0):
            return stored_pipeline(database, row.id)
    return None


def log_path(database: Database, number: int, stage: str) -> Path | None:
    for row in browsing.list_pipelines(database, 0, 1, number):
        log = _steps(detail_of(row), browsing.stages_of(database, number), RUNNING).get(stage, {}).get("log")
        return Path(log) if log else None
    return None


def detail_of(pipeline: Any) -> PipelineDetail:
    return cast(PipelineDetail, json.loads(pipeline.detail or "{}"))


def step_of(stage: Any) -> StepDetail:
    return cast(StepDetail, {"state": stage.state, **json.loads(stage.detail or "{}")})


def _steps(detail: PipelineDetail, runs: Iterable[Any], state: str) -> dict[str, StepDetail]:
    """`state` is the pipeline's."""
    planned = detail.get("planned", [])
    steps = {name: one for name, one in detail.get("started", {}).items() if name not in planned}
    steps |= detail.get("builds", {})
    steps |= {run.name: step_of(run) for run in runs}
    for name in planned:
        waiting = StepDetail(state="waiting" if state in ACTIVE else _UNFINISHED)
        steps.setdefault(name, detail.get("started", {}).get(name, waiting))
    for one in steps.values():
        if one["state"] == RUNNING and state not in ACTIVE:
            one["state"] = KILLED
    return steps


def _row(row: Any) -> PipelineRow:
    kind, _, number = (row.lane or "").partition("/")
    error = None if row.verdict else json.loads(row.answer or "{}").get("error")
    verdict, summary = row.verdict, detail_of(row).get("summary") or error
    if row.phase in ACTIVE:
        verdict = row.phase
    elif error:
        verdict = "could not run"
    elif not verdict and row.phase == Phase.ABORTED:
        verdict = "aborted"
    elif not verdict:
        verdict = _UNFINISHED
    state = verdict
    if verdict == _UNFINISHED:
        is_alive = time.time() - detail_of(row).get("alive_at", row.time) < SILENCE_SECONDS
        state, summary = (RUNNING, "it is still running") if is_alive else (KILLED, "it was killed before its verdict")
    return PipelineRow(
        row.id,
        row.time,
        row.commit_sha,
        row.branch,
        row.flags,
        verdict,
        summary,
        int(number) if kind == "pull" else None,
        row.author,
        row.run,
        state,
        row.is_dirty,
    )
