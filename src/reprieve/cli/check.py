from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from reprieve.check.problems import ERROR, WARNING, has_errors
from reprieve.cli import options, output, problems
from reprieve.cli.progress import stoppable
from reprieve.errors import place
from reprieve.git import ask_git
from reprieve.project import Project
from reprieve.text import counted

if TYPE_CHECKING:
    from reprieve.check import CheckResult


class CheckFormat(StrEnum):
    """The values of `--format`."""

    TEXT = "text"
    JSON = "json"
    GITHUB = "github"


def command(
    collect: Annotated[bool, typer.Option("--collect", help="Settle unknown entries by importing the tests.")] = False,
    base: Annotated[
        str | None, typer.Option(metavar="REV", help="Make damage inherited from this revision a warning.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Treat warnings as errors, unless inherited.")] = False,
    show_unknown: Annotated[bool, typer.Option("--show-unknown", help="Say why each unknown entry is so.")] = False,
    form: Annotated[CheckFormat, typer.Option("--format", help="`github` prints annotations.")] = CheckFormat.TEXT,
    python: options.Python = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Find dead, doubled and doubtful lines in the waiver file and the test lists, without importing the tests."""
    from reprieve.check import check

    project = Project.find(waives_file)
    project.config = options.with_python(project.config, python)
    with stoppable():
        checked = check(project, collect=collect, base=base, strict=strict)
    if as_json or form is CheckFormat.JSON:
        _show_json(checked)
    else:
        if form is CheckFormat.GITHUB:
            top = ask_git(project.config.folder, "rev-parse", "--show-toplevel")
            problems.annotate(checked.problems, Path(top) if top else project.here)
        else:
            problems.show(checked.problems)
        if show_unknown:
            for one in checked.unknown:
                output.say(f"{place(one.path, one.entry.line)}: unknown: {one.entry.test}: {one.cause}")
        output.say(_summary(checked, collect))
    raise typer.Exit(output.FINDINGS if has_errors(checked.problems) else output.FINE)


def _summary(checked: "CheckResult", collect: bool) -> str:
    count = Counter(problem.severity for problem in checked.problems)
    listed = f" and {counted(checked.list_entries, 'list entry', 'list entries')}" if checked.list_entries else ""
    hint = "--show-unknown says why" if collect else "--collect settles them"
    unknown = f"{len(checked.unknown):,} unknown" + (f" ({hint})" if checked.unknown else "")
    found = f"{counted(count[ERROR], ERROR)}, {counted(count[WARNING], WARNING)}, {unknown}"
    return f"Checked {counted(checked.waivers, 'waiver')}{listed}: {found}."


def _show_json(checked: "CheckResult") -> None:
    unknown = [
        {"path": place(one.path), "line": one.entry.line, "test": one.entry.test, "cause": one.cause}
        for one in checked.unknown
    ]
    summary = {"waivers": checked.waivers, "list_entries": checked.list_entries, "unknown": len(unknown)}
    output.show_json(problems=problems.as_json(checked.problems), unknown=unknown, summary=summary)
