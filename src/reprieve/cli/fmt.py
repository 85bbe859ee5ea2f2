from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.edits.fmt import fmt
from reprieve.errors import place
from reprieve.project import Project


def command(
    check: Annotated[bool, typer.Option("--check", help="Write nothing; exit 1 if a file would change.")] = False,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Sort the waiver file in byte order, keeping each comment with its line and every winner the same."""
    outcome = fmt(Project.find(waives_file).config, write=not check)
    output.warn(outcome.bad_lines)
    for error in outcome.errors:
        output.error(str(error))
    names = [place(path) for path in outcome.changed]
    if as_json:
        output.show_json(changed=names)
    else:
        for name in names:
            output.say(f"{name} needs `reprieve fmt`." if check else f"Formatted {name}.")
        if not names and not outcome.errors:
            output.say("Nothing to change.")
    if outcome.errors:
        raise typer.Exit(output.BAD_INPUT)
    raise typer.Exit(output.FINDINGS if check and names else output.FINE)
