from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.edits.unwaive import unwaive
from reprieve.errors import ReprieveError, place
from reprieve.project import Project
from reprieve.text import counted


def command(
    tests: options.Tests = None,
    bug: Annotated[str | None, typer.Option(metavar="REF", help="Unwaive everything under this bug.")] = None,
    platform: Annotated[str | None, typer.Option(help="Unwaive only on this platform or group.")] = None,
    narrow: Annotated[
        bool, typer.Option("--narrow", help="Replace a wider line with lines for what it still has to cover.")
    ] = False,
    python: options.Python = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Remove waivers without proof. `verify --apply` asks for proof first."""
    if bool(tests) == (bug is not None):
        raise ReprieveError("name the tests to unwaive, or give --bug REF, but not both")
    project = Project.find(waives_file)
    project.config = options.with_python(project.config, python)
    targets = [project.target(test) for test in tests or ()]
    outcome = unwaive(project, targets, bug, options.optional_platform(platform), narrow=narrow)
    output.warn([*outcome.edit.document.bad_lines, *outcome.warnings])
    if as_json:
        output.show_json(**output.edit_json(outcome.edit))
        return
    output.show_edit(outcome.edit)
    added = f", and added {len(outcome.edit.added):,} narrower" if outcome.edit.added else ""
    output.say(f"Removed {counted(len(outcome.edit.removed), 'waiver')} from {place(project.config.waivers)}{added}.")
