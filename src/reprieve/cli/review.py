from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from reprieve.check.problems import has_errors
from reprieve.cli import options, output, problems
from reprieve.cli.diff import changes_json
from reprieve.project import Project


def command(
    base: Annotated[str, typer.Option(metavar="REV", help="The branch that this work is to be merged into.")],
    title: Annotated[str | None, typer.Option(help="The pull request's title.")] = None,
    body_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its description; - is standard input.")
    ] = None,
    label: Annotated[list[str] | None, typer.Option(help="Its labels, with commas between. May be repeated.")] = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Review a change to the list, offline, in Markdown. Exits 1 if it breaks a policy."""
    from reprieve.check.review import PullText, as_markdown, review

    body = None if body_file is None else options.read_text(body_file).text
    labels = tuple(name.strip() for names in label or () for name in names.split(","))
    result = review(Project.find(waives_file), base, PullText(title, body, labels))
    if as_json:
        related = [
            {"commit": one.commit.sha, "author": one.commit.author, "date": one.commit.day}
            | {"subject": one.commit.subject, "why": one.why}
            for one in result.related
        ]
        output.show_json(
            problems=problems.as_json(result.problems),
            changes=changes_json(result.changes),
            related=related,
            reviewers=list(map(asdict, result.reviewers)),
            notes=result.notes,
        )
    else:
        typer.echo(as_markdown(result))
    raise typer.Exit(output.FINDINGS if has_errors(result.problems) else output.FINE)
