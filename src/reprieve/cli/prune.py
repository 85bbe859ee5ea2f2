import time
from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.history.pruning import prune
from reprieve.project import Project
from reprieve.text import counted
from reprieve.waivers.document import load_waivers
from reprieve.waivers.ids import id_key


def command(
    days: Annotated[int, typer.Option(min=0, max=100_000, help="Keep the detail of this many days.")] = 90,
    apply: Annotated[bool, typer.Option("--apply", help="Drop the older detail.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Drop old results and failure texts from the history, keeping their counts. Waived tests keep all theirs."""

    project, reports, results = Project.find(), 0, 0
    if project.has_history:
        waived = [id_key(path) for line in load_waivers(project.config).waivers for path in line.paths]
        with project.open_history() as database:
            reports, results = prune(database, time.time() - days * 86400, waived, apply=apply)
    if as_json:
        output.show_json(reports=reports, results=results, applied=apply)
    else:
        what = f"{counted(results, 'result')} in {counted(reports, 'report')}"
        output.say(f"Pruned {what}." if apply else f"--apply would prune {what}.")
