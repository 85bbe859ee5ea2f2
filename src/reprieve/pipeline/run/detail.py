"""What is stored of a pipeline for its page."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from reprieve.pipeline.run import wording
from reprieve.pipeline.run.result import Pipeline, StageResult, StageState
from reprieve.results.failure_text import fit_to_show
from reprieve.triage.summary import causes_of

_MOST_NOTES = 200


def at_start(pipeline: Pipeline) -> str:
    return json.dumps({"planned": [one.name for one in pipeline.stages]})


def at_end(pipeline: Pipeline) -> str:
    builds: dict[str, object] = {
        f"build {one.name}": {"state": one.state, "remarks": _texts([one.problem]), "log": _path(one.log)}
        for one in pipeline.builds
    }
    if pipeline.check_errors:
        builds["check of the list"] = {
            "state": StageState.FAILED,
            "remarks": _texts(map(str, pipeline.check_errors[:1])),
        }
    return json.dumps(
        {
            "planned": [one.name for one in pipeline.stages],
            "summary": wording.verdict_details(pipeline),
            "notes": _texts(wording.notes(pipeline)),
            "builds": builds,
            "causes": list(map(asdict, causes_of(pipeline.triage))) if pipeline.triage else [],
        }
    )


def of_stage(result: StageResult) -> str:
    remarks = _texts([*result.notes, *result.problems])
    return json.dumps(
        {"counts": result.counts(), "seconds": result.seconds, "remarks": remarks, "log": _path(result.log)}
    )


def _texts(texts: Iterable[str | None]) -> list[str]:
    return [fit_to_show(text)[:1000] for text in texts if text][:_MOST_NOTES]


def _path(log: Path | None) -> str | None:
    return str(log) if log else None
