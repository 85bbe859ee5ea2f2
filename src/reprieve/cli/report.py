from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from reprieve.cli import options, origin, output
from reprieve.dashboard.pages.report import make_report
from reprieve.errors import ReprieveError, place
from reprieve.files import replace_file
from reprieve.project import Project

_DEFAULT = "reprieve-report.html"


class ReportFormat(StrEnum):
    """What to write."""

    HTML = "html"
    MARKDOWN = "markdown"


def command(
    files: origin.Files = None,
    out: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help=f"Default: {_DEFAULT}; for Markdown, standard output."),
    ] = None,
    form: Annotated[
        ReportFormat | None, typer.Option("--format", help="Default: Markdown for a .md file, else HTML.")
    ] = None,
    run: origin.Run = None,
    commit: origin.StoredCommit = None,
    branch: origin.Branch = None,
    stage: origin.Stage = None,
    platform: origin.Platform = None,
    exit_code: origin.ExitCode = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Write the overview and a run's triage as one HTML file, or as Markdown. Failed tests still exit 0."""

    project = Project.find(waives_file)
    report = make_report(project, origin.read_choice(project, files, run, commit, branch, stage, platform, exit_code))
    is_markdown = form is ReportFormat.MARKDOWN or (form is None and out is not None and out.suffix.lower() == ".md")
    path = out or (None if is_markdown else Path(_DEFAULT))
    if path:
        _write(path, report.as_markdown().encode(errors="replace") if is_markdown else report.as_html())
    if as_json:
        output.show_json(path=path and place(path), overview=asdict(report.overview))
    elif path:
        output.say(f"Wrote {place(path)}")
    else:
        typer.echo(report.as_markdown(), nl=False)
    errors = report.triage.errors if report.triage else []
    for error in errors:
        output.error(str(error))
    raise typer.Exit(output.BAD_INPUT if errors else output.FINE)


def _write(path: Path, data: bytes) -> None:
    # `report -o results.xml`, with the report's own name forgotten, must not wipe the results.
    if path.suffix.lower() in (".xml", ".jsonl", ".json", ".gz", ".txt", ".py") and path.is_file():
        raise ReprieveError("is no HTML or Markdown file, so it is not overwritten; name another", path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and not path.is_file():  # a pipe or a device
            path.write_bytes(data)
        else:
            replace_file(path, data, is_in_project=False)
    except OSError as error:
        raise ReprieveError(f"cannot be written: {error.strerror}", path) from None
