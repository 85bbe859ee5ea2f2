from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.edits.waive import WaiverTerms, still_there, waive, without_wrappers
from reprieve.errors import ReprieveError, place
from reprieve.project import Project
from reprieve.suite import id_lists
from reprieve.suite.prefixes import split_prefix
from reprieve.text import counted
from reprieve.waivers.entry import SKIP, XFAIL, Entry, UnreadableLine
from reprieve.waivers.fields import read_date


def command(
    bug: Annotated[str, typer.Option(metavar="REF", help="The bug's link or number: the line's reason.")],
    tests: options.Tests = None,
    last_failed: Annotated[bool, typer.Option("--last-failed", help="Waive what pytest last saw fail.")] = False,
    from_file: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Waive the ids in a file; - is standard input.")
    ] = None,
    platform: Annotated[list[str] | None, typer.Option(help="Waive only here. May be repeated.")] = None,
    xfail: Annotated[bool, typer.Option("--xfail", help="Keep running the test, and forgive its failure.")] = False,
    match: Annotated[str | None, typer.Option(help="Text of the known failure; XFAIL forgives no other.")] = None,
    owner: Annotated[str | None, typer.Option(help="Who is to fix it.")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="When it is due, as YYYY-MM-DD.")] = None,
    permanent: Annotated[bool, typer.Option("--permanent", help="No fix is coming: never probe it.")] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Rewrite a line that has other terms.")] = False,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Add waivers. A test that already has its line is left as it is."""
    if not tests and not last_failed and from_file is None:
        raise ReprieveError("name the tests to waive, or give --last-failed or --from FILE")
    project = Project.find(waives_file)
    platforms = tuple(map(options.platform_name, platform or ()))
    bug, action = project.bug_as_listed(bug), XFAIL if xfail else SKIP
    terms = WaiverTerms(bug, platforms, action, match, owner, date.today(), _date(until), permanent or None)
    targets = [project.target(test) for test in tests or ()]
    failed = []
    if last_failed:
        folder, has_prefixes = project.config.folder, project.dialect.has_prefixes
        failed += still_there(
            project, id_lists.last_failed(project.here, folder, project.roots, has_prefixes=has_prefixes)
        )
    if from_file is not None:
        failed += _from_list(project, from_file)
    targets += without_wrappers(failed)
    outcome = waive(project, targets, terms, replace=replace)
    output.warn([*outcome.edit.document.bad_lines, *outcome.warnings])
    if as_json:
        output.show_json(**output.edit_json(outcome.edit), unchanged=list(map(output.entry_json, outcome.unchanged)))
        return
    output.show_edit(outcome.edit)
    already = f"; {len(outcome.unchanged):,} already waived" if outcome.unchanged else ""
    written = counted(len(outcome.edit.added), "waiver")
    output.say(f"Wrote {written} to {place(project.config.waivers)}{already}." if targets else "No tests to waive.")


def _date(typed: str | None) -> date | None:
    try:
        return None if typed is None else read_date("--until", typed)
    except UnreadableLine as error:
        raise ReprieveError(str(error)) from None


def _from_list(project: Project, path: Path) -> list[Entry]:
    def own_id(test: str) -> str:
        _, plain = split_prefix(test, project.roots, project.here, has_prefixes=project.dialect.has_prefixes)
        return project.roots.id_from(project.here, plain)

    entries = id_lists.read_id_list(options.read_text(path))
    return [entry if entry.selection else entry._replace(test=own_id(entry.test)) for entry in entries]
