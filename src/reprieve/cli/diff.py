import re
from collections import Counter
from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.edits.compare import diff, list_at
from reprieve.git import run_git
from reprieve.git.revisions import Repository
from reprieve.project import Project
from reprieve.waivers.changes import LineChange


def command(
    old: Annotated[str, typer.Argument(metavar="REV", help="The earlier revision.")],
    new: Annotated[str | None, typer.Argument(metavar="[REV]", help="The later one. Default: the work tree.")] = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Show what was added, removed, narrowed, widened, relinked or changed."""
    project = Project.find(waives_file)
    repository = Repository(project.config.folder)
    if new is None and (span := re.fullmatch(r"(.+?)(\.\.\.?)(.*)", old)):  # as git writes a range
        old, new = span[1], span[3] or "HEAD"
        if span[2] == "...":
            old = run_git(repository.top, "merge-base", repository.commit(old), repository.commit(new)).decode().strip()
    before = list_at(project, repository, repository.commit(old))
    after = list_at(project, repository, None if new is None else repository.commit(new))
    changes = diff(project, before, after)
    output.warn([*before.bad_lines, *after.bad_lines])
    if as_json:
        output.show_json(changes=changes_json(changes))
        return
    for change in changes:
        output.say(f"{change.kind} {change.subject.name}")
        for entry in change.before:
            output.say(f"  - {before.text_of(entry).strip()}", "red")
        for entry in change.after:
            output.say(f"  + {after.text_of(entry).strip()}", "green")
    kinds = Counter(change.kind for change in changes)
    output.say(", ".join(f"{count} {kind}" for kind, count in kinds.items()) or "No change.")


def changes_json(changes: list[LineChange]) -> list[dict[str, object]]:
    return [
        {
            "kind": change.kind,
            "test": change.subject.test,
            "platform": change.subject.platform,
            "before": list(map(output.entry_json, change.before)),
            "after": list(map(output.entry_json, change.after)),
        }
        for change in changes
    ]
