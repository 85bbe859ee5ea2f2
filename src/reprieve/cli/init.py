from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.edits.github_actions import write_workflows
from reprieve.edits.init import init
from reprieve.project import Project


def command(
    workflows: Annotated[
        bool, typer.Option("--workflows", help="Also write the workflows for GitHub Actions.")
    ] = False,
    action: Annotated[
        str | None, typer.Option(metavar="OWNER/REPO@REF", help="Where those find Reprieve's action.")
    ] = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Create the waiver file, and set up git's merge driver for it. Safe to repeat."""
    project = Project.find(waives_file)
    written = write_workflows(project, action) if workflows or action is not None else []
    done = init(project) + written
    if as_json:
        output.show_json(done=done)
        return
    for sentence in done:
        output.say(sentence)
    output.say("After a red pytest run: reprieve waive --last-failed --bug REF")
