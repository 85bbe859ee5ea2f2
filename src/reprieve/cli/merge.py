"""`merge` and `effective`, which differ only in where their three lists come from."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.config import Config, find_config
from reprieve.edits.compare import effective, merge
from reprieve.errors import ReprieveError
from reprieve.files import TextFile, replace_file
from reprieve.project import Project
from reprieve.waivers.document import Document
from reprieve.waivers.merging import Merge

Output = Annotated[Path | None, typer.Option("--output", "-o", metavar="OUT", help="Default: standard output.")]


def merge_command(
    base: Annotated[Path, typer.Argument(metavar="BASE", help="The list that both sides began from.")],
    ours: Annotated[Path, typer.Argument(metavar="OURS", help="Our side.")],
    theirs: Annotated[Path, typer.Argument(metavar="THEIRS", help="Their side.")],
    out: Output = None,
    path: Annotated[Path | None, typer.Option(help="Where the list lives, to find its project's settings.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Merge three waiver files waiver by waiver. Exits 1 on a true conflict, which is marked in the result."""
    try:
        here = Path(os.path.abspath(path)).parent if path else Path.cwd()
        project = Project(find_config(here), here)
    except ReprieveError as error:  # in the middle of a merge, the settings may be in conflict too
        output.warn([f"{error}; merging with the default settings"])
        project = Project(Config.default(Path.cwd()), Path.cwd())
    documents = (Document(TextFile.read(path), needs_action=False) for path in (base, ours, theirs))
    _finish(merge(project, *documents), out, as_json)


def effective_command(
    base: Annotated[str, typer.Option(metavar="REV", help="The branch that this work is to be merged into.")],
    out: Output = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Print the list that would be in force if this work were merged into its target now."""
    _finish(effective(Project.find(waives_file), base), out, as_json)


def _finish(merged: Merge, out: Path | None, as_json: bool) -> None:
    if out is not None and str(out) != "-":
        replace_file(out, merged.data)
    elif not as_json:
        sys.stdout.buffer.write(merged.data)
    if as_json:
        waivers = Document(TextFile(merged.data, out or Path("-")), needs_action=False).waivers
        output.show_json(waivers=list(map(output.entry_json, waivers)), conflicts=list(map(asdict, merged.conflicts)))
    for conflict in merged.conflicts:
        output.error(f"a conflict over {conflict.name}: {conflict.cause}")
        for side, lines in (("base", conflict.base), ("ours", conflict.ours), ("theirs", conflict.theirs)):
            for line in lines or ["(no line)"]:
                output.remark(f"  {side + ':':<8}{line.strip()}")
    raise typer.Exit(output.FINDINGS if merged.conflicts else output.FINE)
