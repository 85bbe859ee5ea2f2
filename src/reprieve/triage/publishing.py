"""What a triage puts on the forge: a bug for each cause, and a pull request with the waivers."""

import re
from collections.abc import Callable
from functools import partial

from reprieve.edits.pull_requests import ProposedEdit, PullRequestEditor
from reprieve.errors import ReprieveError
from reprieve.forges import Forge
from reprieve.forges.trackers import NewBug
from reprieve.markdown import code, fenced
from reprieve.project import Project
from reprieve.text import counted
from reprieve.triage.groups import Group
from reprieve.waivers.dialects import dialect_of_titles
from reprieve.waivers.editing import Edit
from reprieve.waivers.entry import Entry
from reprieve.waivers.render import render_line

_MOST_TESTS, _MOST_LINES = 50, 60


def propose_waivers(
    project: Project,
    forge: Forge,
    lines: list[Entry],
    base: str,
    build: str,
    is_needless: Callable[[Entry], bool] | None = None,
) -> ProposedEdit | None:
    """The lines of an open one stay unless they are known to be needless: they may be from another stage's job."""
    if not lines and is_needless is None:
        return None
    proposer = PullRequestEditor(project, forge, base, "waive")
    earlier = lines_of_open_pull(proposer)
    kept = [line for line in earlier if not (is_needless and is_needless(line))]
    if not lines and kept == earlier:
        return None
    return proposer.propose(partial(add_new_lines, [*kept, *lines]), partial(_describe, project, base, build))


def lines_of_open_pull(editor: PullRequestEditor) -> list[Entry]:
    before, after = editor.lists_of_open_pull() or (None, None)
    old = {line.key for line in before.entries} if before else set()
    return [line for line in after.waivers if line.key not in old] if after else []


def add_new_lines(lines: list[Entry], edit: Edit) -> None:
    taken = {line.key for line in edit.document.entries}
    for line in lines:
        if line.key not in taken:
            taken.add(line.key)
            edit.add(line)


def _describe(project: Project, base: str, build: str, edit: Edit) -> tuple[str, str]:
    bugs = {bug: spelling for line in edit.added for bug, spelling in project.bugs.written_in(line).items()}
    in_order = sorted(bugs, key=lambda bug: re.sub(r"\d+", lambda number: number[0].zfill(20), bug))
    named = [
        f"<{bugs[bug]}>" if re.fullmatch(r"https?://[\w./:#?=&%+~-]+", bugs[bug]) else code(bugs[bug])
        for bug in in_order
    ]
    facts = {"Created by": "Reprieve", "Target branch": code(base), "Build": code(build), "Bug(s)": ", ".join(named)}
    parts = [
        "## Auto-generated Waive PR",
        "\n".join(f"- **{name}:** {value}" for name, value in facts.items() if value),
        "### Waive entries added",
        "\n".join(fenced(list(map(render_line, edit.added)), "text")),
        "These tests stop guarding the branch once this is merged, so check first that a revert would not be better.",
    ]
    return dialect_of_titles(project.config).waive_title(len(edit.added), base, build), "\n\n".join(parts)


def file_bugs(project: Project, groups: list[Group], errors: list[ReprieveError]) -> dict[str, tuple[str, bool]]:
    """By each group's id: its bug, and whether that is new."""
    from reprieve.forges.trackers.opening import open_tracker  # httpx is slow to import

    filed = {}
    with open_tracker(project.config) as tracker:
        try:
            for group in groups:
                filed[group.id] = tracker.file(bug_for(group))
        except ReprieveError as error:  # those that were filed still get their lines
            errors.append(error)
    return filed


def bug_for(group: Group) -> NewBug:
    first = group.errors[0]
    output = first.failure.output.split("\n")
    facts = {
        "Platforms": ", ".join(group.platforms),
        "Commit": first.report.commit_sha,
        "Last good commit": group.began[0],
        "First bad commit": group.began[1],
    }
    parts = [
        f"{counted(len(group.tests), 'test')} failed in one way ({code(group.kind)}):",
        "\n".join(f"- {code(test[:500])}" for test in group.tests[:_MOST_TESTS]),
        "\n".join(f"- {name}: {code(value)}" for name, value in facts.items() if value),
        "\n".join(fenced([group.command], "sh")) if group.command else "",
        "\n".join(fenced((first.failure.text or first.failure.whole).split("\n")[-_MOST_LINES:], "text")),
        "\n".join(["The end of its output:", "", *fenced(output[-_MOST_LINES:], "text")]) if any(output) else "",
    ]
    # A title cannot hold a code span, and @ in it would mention somebody.
    title = " ".join(group.summary.split()).replace("@", "@\u200b")[:200]
    return NewBug(f"cause {group.lasting_id}", title, "\n\n".join(filter(None, parts)))
