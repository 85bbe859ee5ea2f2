from enum import StrEnum
from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.errors import place
from reprieve.perf.acceptances import Acceptance
from reprieve.perf.accepting import accept
from reprieve.project import Project


class Better(StrEnum):
    """A metric's direction."""

    HIGHER = "higher"
    LOWER = "lower"


def command(
    test: Annotated[str, typer.Argument(metavar="TEST", help="A node id.")],
    metric: Annotated[str, typer.Argument(metavar="METRIC", help="Its name.")],
    reason: Annotated[str, typer.Option(help="Why the change is intended.")],
    value: Annotated[float | None, typer.Option(help="The new level. Default: the main branch's present one.")] = None,
    platform: Annotated[str | None, typer.Option(help="Default: the one that has values.")] = None,
    unit: Annotated[str | None, typer.Option(help="Its new unit.")] = None,
    better: Annotated[Better | None, typer.Option(help="Its new direction.")] = None,
    pin: Annotated[bool, typer.Option("--pin", help="Hold the baseline there until the next acceptance.")] = False,
    retire: Annotated[bool, typer.Option("--retire", help="The test no longer records it.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Accept a metric's new level, or pin its baseline, in baselines.yml. Commit that with the change."""

    project = Project.find()
    asked = Acceptance(project.target(test).test, metric, reason, options.optional_platform(platform), value)
    asked = asked._replace(unit=unit, better=better and better.value, pinned=pin, retired=retire)
    lines, is_known = accept(project, asked)
    output.warn(
        [] if is_known else ["the history has no values for that test, metric and platform; check their spelling"]
    )
    if as_json:
        output.show_json(path=place(project.baselines), added=lines)
        return
    for line in lines:
        output.say(f"+ {line}", "green")
    output.say(f"Wrote {place(project.baselines)}; commit it with the change.")
