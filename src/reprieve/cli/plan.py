import json
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from reprieve.cli import options, output, planning
from reprieve.files import replace_file
from reprieve.pipeline.plan import Plan, make_plan
from reprieve.pipeline.plan.document import as_json as plan_json
from reprieve.pipeline.plan.document import as_matrix
from reprieve.project import Project
from reprieve.text import capped, counted

SETTINGS = planning.SETTINGS
_MOST_REASONS = 3


class PlanFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    MATRIX = "matrix"


def command(
    context: typer.Context,
    base: planning.Base = None,
    after_merge: planning.AfterMerge = False,
    build_number: planning.BuildNumber = None,
    form: Annotated[PlanFormat, typer.Option("--format", help="`matrix` is for GitHub Actions.")] = PlanFormat.TEXT,
    out: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save it for `run --plan`.")
    ] = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Say which stages a run would have, with which tests, and why."""
    request = planning.read_request(context, base, after_merge, build_number)
    project = Project.find(waives_file)
    # A matrix with no saved plan leaves each job to work its shard out, and their histories differ.
    plan = make_plan(project, replace(request, uses_history=form is not PlanFormat.MATRIX or out is not None))
    output.warn(plan.warnings)
    if out:
        replace_file(out, json.dumps(plan_json(project, plan)).encode())
    if form is PlanFormat.MATRIX:
        typer.echo(json.dumps(as_matrix(plan)))
    elif as_json or form is PlanFormat.JSON:
        typer.echo(json.dumps(plan_json(project, plan)))  # indenting 50,000 ids takes ten times as long
    else:
        _show(plan)


def _show(plan: Plan) -> None:
    for one in plan.stages:
        size = counted(
            len(one.tests),
            "entry" if one.targets is None else "freed entry",
            "entries" if one.targets is None else "freed entries",
        )
        size = "a command" if one.stage.command else f"a share of {size}" if one.durations is not None else size
        output.say(f"{one.stage.name}: {size} ({'; '.join(capped(one.why, _MOST_REASONS))})")
        if one.maintenance:
            output.say(f"  skipped for maintenance: {one.maintenance}", "yellow")
    for words in plan.overrides:
        output.say(f"Note: {words}.")
    causes = [*plan.request.flags.restricting, *plan.request.flags.given("debug")]
    extent = f"partial, because of {', '.join(causes)}" if plan.is_partial else "a full plan"
    output.say(f"{'The check and ' if plan.needs_check else ''}{counted(len(plan.stages), 'stage')}: {extent}.")
