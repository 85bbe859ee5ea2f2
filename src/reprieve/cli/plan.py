"""`plan`, and what `run` shares with it: the flags of `/bot run`, and those that say which pipeline it is."""

import json
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.files import replace_file
from reprieve.machine.ci import build_number as from_ci
from reprieve.pipeline.plan import Plan, PlanRequest, make_plan
from reprieve.pipeline.plan.document import as_json as plan_json
from reprieve.pipeline.plan.document import as_matrix
from reprieve.pipeline.plan.flags import describe_flags, parse_flags
from reprieve.project import Project
from reprieve.text import capped, counted

Base = Annotated[str | None, typer.Option(metavar="REV", help="Plan by what has changed since this branch.")]
AfterMerge = Annotated[bool, typer.Option("--after-merge", help="The main branch's own pipeline, with every stage.")]
BuildNumber = Annotated[int | None, typer.Option(min=0, help="Picks among rotating stages. Default: the CI's.")]

SETTINGS = {
    "context_settings": {"allow_extra_args": True, "ignore_unknown_options": True},
    "epilog": "\b\nThe flags of /bot run:\n" + "\n".join(f"  {flag:<26}{text}" for flag, text in describe_flags()),
}
_MOST_REASONS = 3


class PlanFormat(StrEnum):
    """How to print a plan."""

    TEXT = "text"
    JSON = "json"
    MATRIX = "matrix"


def command(
    context: typer.Context,
    base: Base = None,
    after_merge: AfterMerge = False,
    build_number: BuildNumber = None,
    form: Annotated[PlanFormat, typer.Option("--format", help="`matrix` is for GitHub Actions.")] = PlanFormat.TEXT,
    out: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save it for `run --plan`.")
    ] = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Say which stages a run would have, with which tests, and why."""
    request = read_request(context, base, after_merge, build_number)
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
        kind = "" if one.targets is None else "freed "
        size = counted(len(one.tests), f"{kind}entry", f"{kind}entries")
        if one.stage.command:
            size = "a command"
        elif one.durations is not None:
            size = f"a share of {size}"
        output.say(f"{one.stage.name}: {size} ({'; '.join(capped(one.why, _MOST_REASONS))})")
        if one.maintenance:
            output.say(f"  skipped for maintenance: {one.maintenance}", "yellow")
    for words in plan.overrides:
        output.say(f"Note: {words}.")
    causes = [*plan.request.flags.restricting, *plan.request.flags.given("debug")]
    extent = f"partial, because of {', '.join(causes)}" if plan.is_partial else "a full plan"
    output.say(f"{'The check and ' if plan.needs_check else ''}{counted(len(plan.stages), 'stage')}: {extent}.")


def read_request(context: typer.Context, base: str | None, after_merge: bool, build_number: int | None) -> PlanRequest:
    own = [flag for option in context.command.params for flag in option.opts]
    if build_number is None and after_merge:
        build_number = from_ci()
    return PlanRequest(parse_flags(context.args, own), base, after_merge, build_number)
