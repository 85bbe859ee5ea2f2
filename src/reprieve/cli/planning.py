"""What `plan` and `run` share: the flags of `/bot run`, and those that say which pipeline it is."""

from typing import Annotated

import typer

from reprieve.pipeline.plan import PlanRequest
from reprieve.pipeline.plan.flags import describe_flags, parse_flags

Base = Annotated[str | None, typer.Option(metavar="REV", help="Plan by what has changed since this branch.")]
AfterMerge = Annotated[bool, typer.Option("--after-merge", help="The main branch's own pipeline, with every stage.")]
BuildNumber = Annotated[int | None, typer.Option(min=0, help="Picks among rotating stages. Default: the CI's.")]

SETTINGS = {
    "context_settings": {"allow_extra_args": True, "ignore_unknown_options": True},
    "epilog": "\b\nThe flags of /bot run:\n" + "\n".join(f"  {flag:<26}{text}" for flag, text in describe_flags()),
}


def read_request(context: typer.Context, base: str | None, after_merge: bool, build_number: int | None) -> PlanRequest:
    own = [flag for option in context.command.params for flag in option.opts]
    if build_number is None and after_merge:
        from reprieve.ingest.origin import build_number as from_ci

        build_number = from_ci()
    return PlanRequest(parse_flags(context.args, own), base, after_merge, build_number)
