"""Printing. Users' text is never read as markup, and cannot send codes to the terminal."""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING

import typer

from reprieve.text import printable
from reprieve.waivers.entry import Entry

if TYPE_CHECKING:
    from reprieve.edits.pull_requests import ProposedEdit
    from reprieve.history.reproductions import Reproduction
    from reprieve.project import Project
    from reprieve.waivers.editing import Edit

FINE, FINDINGS, BAD_INPUT, INCONCLUSIVE = range(4)
_MOST_WARNINGS = 20


def say(text: str = "", colour: str | None = None) -> None:
    typer.secho(printable(text), fg=colour)


def error(text: str) -> None:
    typer.secho(f"error: {printable(text)}", fg="red", err=True)


def remark(text: str) -> None:
    typer.echo(printable(text), err=True)


def warn(messages: Iterable[object]) -> None:
    texts = list(dict.fromkeys(map(str, messages)))
    if len(texts) > _MOST_WARNINGS:
        texts[_MOST_WARNINGS:] = [f"... and {len(texts) - _MOST_WARNINGS} more"]
    for text in texts:
        typer.secho(f"warning: {printable(text)}", fg="yellow", err=True)


def show_json(**document: object) -> None:
    typer.echo(json.dumps(document, indent=2, default=str))


def show_edit(edit: "Edit") -> None:
    for line in edit.diff():
        say(line, "red" if line.startswith("-") else "green")


def entry_json(entry: Entry) -> dict[str, object]:
    fields = ("line", "test", "platform", "action", "reason", "owner", "since", "until", "match", "permanent")
    return {field: getattr(entry, field) for field in fields}


def reproduction_json(found: "Reproduction", project: "Project") -> dict[str, object]:
    fields = {name: getattr(found, name) for name in ("test", "kind", "summary", "tests", "needs", "platform")}
    return fields | {
        "commit": found.commit_sha,
        "command": project.command_for(found.test, found.tests, found.launch, found.hash_seed),
    }


def edit_json(edit: "Edit") -> dict[str, object]:
    return {
        "added": [entry_json(entry) | {"line": None} for entry in edit.added],
        "removed": [entry_json(entry) for entry in edit.removed],
    }


def show_pull_request(proposed: "ProposedEdit | None") -> None:
    """On standard error, so that a report on standard output stays whole."""
    remark(f"Pull request {proposed.action}: {proposed.url}" if proposed else "No pull request is needed.")


def pull_request_json(proposed: "ProposedEdit | None") -> dict[str, str] | None:
    return {"url": proposed.url, "action": proposed.action} if proposed else None
