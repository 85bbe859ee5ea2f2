"""What is stored of a pipeline for its page."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypedDict

from reprieve.pipeline.run import wording
from reprieve.pipeline.run.result import Pipeline, StageResult, StageState
from reprieve.pipeline.run.watching import Follower
from reprieve.results.failure_text import fit_to_show
from reprieve.triage.summary import causes_of

_MOST_NOTES = 200
RUNNING = "running"


class StepDetail(TypedDict, total=False):
    """The JSON of one stage or build. Rows of older releases lack some keys, here and below."""

    state: str  # of a build; a stage's is a column
    counts: dict[str, int]
    seconds: float
    remarks: list[str]
    log: str | None


class PipelineDetail(TypedDict, total=False):
    """The JSON of one pipeline. Until it ends there are only the first three keys."""

    planned: list[str]
    alive_at: float
    started: dict[str, StepDetail]  # its builds and stages
    summary: str
    notes: list[str]
    builds: dict[str, StepDetail]
    causes: list[dict[str, Any]]  # the fields of each `Cause`


def under_way(pipeline: Pipeline, followers: Mapping[str, Follower]) -> str:
    now = time.time()
    started = {
        name: StepDetail(state=one.ending, log=_path(one.log))
        if one.ending
        else StepDetail(state=RUNNING, counts=one.counts(), seconds=now - one.began, log=_path(one.log))
        for name, one in followers.items()
        if one.log
    }
    return json.dumps(PipelineDetail(planned=[one.name for one in pipeline.stages], alive_at=now, started=started))


def at_end(pipeline: Pipeline) -> str:
    builds = {
        f"build {one.name}": StepDetail(state=one.state, remarks=_texts([one.problem]), log=_path(one.log))
        for one in pipeline.builds
    }
    if errors := pipeline.check_errors:
        builds["check of the list"] = StepDetail(state=StageState.FAILED, remarks=_texts([str(errors[0])]))
    detail = PipelineDetail(
        planned=[one.name for one in pipeline.stages],
        summary=wording.verdict_details(pipeline),
        notes=_texts(wording.notes(pipeline)),
        builds=builds,
        causes=list(map(asdict, causes_of(pipeline.triage))) if pipeline.triage else [],
    )
    return json.dumps(detail)


def of_stage(result: StageResult) -> str:
    remarks = _texts([*result.notes, *result.problems])
    return json.dumps(
        StepDetail(counts=result.counts(), seconds=result.seconds, remarks=remarks, log=_path(result.kept_log))
    )


def _texts(texts: Iterable[str | None]) -> list[str]:
    return [fit_to_show(text)[:1000] for text in texts if text][:_MOST_NOTES]


def _path(log: Path | None) -> str | None:
    return str(log) if log else None
