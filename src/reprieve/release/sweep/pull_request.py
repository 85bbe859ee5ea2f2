"""A sweep's edit as a pull request, with its evidence."""

from dataclasses import replace

from reprieve.edits.pull_requests import ProposedEdit, PullRequestEditor
from reprieve.forges import Forge
from reprieve.project import Project
from reprieve.release.sweep import Sweep, note_releases
from reprieve.release.sweep.lines import SweptLine, make_edit
from reprieve.release.sweep.wording import as_markdown
from reprieve.waivers.dialects import dialect_of_titles
from reprieve.waivers.editing import Edit


def propose_releases(project: Project, forge: Forge, result: Sweep, base: str, *, relink: bool) -> ProposedEdit | None:
    """It replaces the open one's edit, since a test that was proven yesterday may have failed today."""
    if not result.is_whole or not result.has_probed:
        return None
    changed: list[SweptLine] = []

    def change(edit: Edit) -> None:
        waivers, warnings = make_edit(edit, result.waivers, relink=relink)
        changed.extend(waivers)
        result.warnings += warnings

    def describe(edit: Edit) -> tuple[str, str]:
        title = dialect_of_titles(project.config).unwaive_title(len(edit.removed), base, result.platform)
        closing = "Comment `/bot run` to run the freed tests wherever they run, if this repository has the bot."
        return title, f"{as_markdown(replace(result, edit=edit))}\n\n{closing}"

    proposed = PullRequestEditor(project, forge, base, f"unwaive-{result.platform}").propose(change, describe)
    if proposed and proposed.action in ("opened", "updated"):
        note_releases(project, result, proposed.edit, changed)
    return proposed
