from datetime import date
from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.errors import place
from reprieve.machine.scopes import traits_named
from reprieve.project import Project
from reprieve.text import counted
from reprieve.waivers.document import Document, load_waivers
from reprieve.waivers.entry import Entry


def command(
    platform: Annotated[str | None, typer.Option(help="Only lines that apply on this platform.")] = None,
    bug: Annotated[str | None, typer.Option(metavar="REF", help="Only lines under this bug.")] = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the waivers. Exits 2 if a line is unreadable."""
    project = Project.find(waives_file)
    document = load_waivers(project.config)
    waivers = document.waivers if bug is None else project.bugs.under(bug, document.waivers)
    if platform is not None:
        described = traits_named(options.platform_name(platform), project.config.platforms)
        waivers = [entry for entry in waivers if described.has(entry.platform)]
    if as_json:
        output.show_json(
            waivers=[output.entry_json(entry) | {"bugs": project.bugs.of(entry)} for entry in waivers],
            unreadable=[{"line": bad.line, "message": bad.message} for bad in document.bad_lines],
        )
    else:
        _show(document, waivers)
    for bad in document.bad_lines:
        output.error(str(bad))
    raise typer.Exit(output.BAD_INPUT if document.bad_lines else output.FINE)


def _show(document: Document, waivers: list[Entry]) -> None:
    today = date.today()
    width = len(str(len(document.file.lines)))
    for entry in waivers:
        is_overdue = entry.is_overdue(today)
        words = [f"{entry.line:>{width}}", f"{entry.action:<5}", entry.name]
        if entry.reason:
            words.append(f"({entry.reason})")
        if entry.comment:
            words.append(f"# {entry.comment}")
        if is_overdue:
            words.append("OVERDUE")
        output.say("  ".join(words), "yellow" if is_overdue else None)
    if document.path.exists():
        output.say(f"{counted(len(waivers), 'waiver')} in {place(document.path)}")
    else:
        output.say(f"No waivers: there is no {place(document.path)} yet, and `reprieve waive` creates it.")
