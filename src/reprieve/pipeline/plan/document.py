"""A plan as JSON, which is also how it gets to other machines."""

import json
from pathlib import Path
from typing import Any

from reprieve.errors import ReprieveError
from reprieve.files import TextFile, read_bytes
from reprieve.pipeline.plan import Plan, PlannedStage, PlanRequest
from reprieve.pipeline.plan.change import FreedLine
from reprieve.pipeline.plan.flags import parse_flags
from reprieve.project import Project
from reprieve.waivers.document import load_waivers, waiver_document
from reprieve.waivers.entry import Entry
from reprieve.waivers.grammar import parse_line
from reprieve.waivers.render import render_line

VERSION = 1
_MOST_MATRIX_JOBS = 256  # GitHub's limit


def as_json(project: Project, plan: Plan) -> dict[str, Any]:
    return {
        "version": VERSION,
        "commit": project.code.head,
        "flags": plan.request.flags.words(),
        "base": plan.request.base,
        "after_merge": plan.request.after_merge,
        "partial": plan.is_partial,
        "needs_check": plan.needs_check,
        "overrides": plan.overrides,
        "warnings": plan.warnings,
        "freed": [
            {
                "test": one.line.test,
                "platform": one.line.platform,
                "line": render_line(one.line),
                "stages": list(one.stages),
                "dead": one.is_dead,
            }
            for one in plan.freed
        ],
        "waivers": plan.waivers.file.lines if plan.request.base else None,
        "before": list(map(render_line, plan.before)),
        "stages": [_stage_json(one) for one in plan.stages],
    }


def _stage_json(one: PlannedStage) -> dict[str, Any]:
    found = {
        name: getattr(one.stage, name) for name in ("name", "platform", "pool", "gpus", "nodes", "shard", "shards")
    }
    found |= {"why": one.why, "maintenance": one.maintenance, "narrowed": one.targets is not None, "tests": one.tests}
    if one.targets is not None:
        found["entries"] = [entry.test for entry in one.entries]
    if one.durations is not None:
        found["durations"] = one.durations
    return found


def as_matrix(plan: Plan) -> dict[str, Any]:
    stages = [one.stage for one in plan.stages if not one.maintenance]
    if len(stages) > _MOST_MATRIX_JOBS:
        raise ReprieveError(f"the plan has {len(stages)} stages, and a matrix can have {_MOST_MATRIX_JOBS}")
    names = ("platform", "pool", "gpus", "nodes", "multi_gpu")
    return {"include": [{"stage": stage.name} | {name: getattr(stage, name) for name in names} for stage in stages]}


def read_plan(project: Project, path: Path) -> Plan:
    try:
        document = json.loads(read_bytes(path))
        if document["version"] > VERSION:
            raise ReprieveError("this plan is from a newer release; upgrade Reprieve", path)
        if document["commit"] and project.code.head and document["commit"] != project.code.head:
            raise ReprieveError(
                f"this plan is for commit {document['commit'][:10]}, not {project.code.head[:10]}", path
            )
        request = PlanRequest(parse_flags(document["flags"]), document["base"], bool(document["after_merge"]))
        waivers = load_waivers(project.config)
        if document["waivers"] is not None:
            data = "\n".join(document["waivers"]).encode(errors="surrogateescape")
            waivers = waiver_document(TextFile(data, waivers.path), project.dialect)
        plan = Plan(
            request, waivers, [_read_stage(project, one, path) for one in document["stages"]], document["overrides"]
        )
        plan.freed = [
            FreedLine(_line(one["line"]), {name: [] for name in one["stages"]}, one["dead"])
            for one in document["freed"]
        ]
        plan.needs_check = bool(document["needs_check"])
        plan.before, plan.warnings = list(map(_line, document["before"])), list(document["warnings"])
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise ReprieveError("not a plan; write one with `reprieve plan -o FILE`", path) from None
    return plan


def _read_stage(project: Project, given: dict[str, Any], path: Path) -> PlannedStage:
    stage = next((stage for stage in project.suite.stages if stage.name == given["name"]), None)
    listed = {entry.test: entry for entry in project.suite.entries(stage)} if stage else {}
    wanted = given["entries"] if given["narrowed"] else given["tests"]
    if stage is None or not listed.keys() >= set(wanted):
        raise ReprieveError(f"the plan's stage {given['name']} is not what this checkout defines", path)
    targets = [project.target(test) for test in given["tests"]] if given["narrowed"] else None
    durations = {str(test): float(one) for test, one in given["durations"].items()} if "durations" in given else None
    return PlannedStage(
        stage, list(given["why"]), [listed[test] for test in wanted], targets, durations, given["maintenance"]
    )


def _line(text: str) -> Entry:
    if (entry := parse_line(text)) is None:
        raise ValueError(text)
    return entry
