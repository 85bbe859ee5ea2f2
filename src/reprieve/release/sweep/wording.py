"""A sweep in words: for a terminal, and as a pull request."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from reprieve.edits.pull_requests import ProposedEdit, PullRequestEditor
from reprieve.errors import ReprieveError, place
from reprieve.evidence.release import Route
from reprieve.forges import Forge
from reprieve.forges.trackers import BugStatus
from reprieve.markdown import MAX_POST, bullets, code, fenced, text
from reprieve.project import Project
from reprieve.release.sweep import Sweep, note_releases
from reprieve.release.sweep.combining import ALL_LEGS
from reprieve.release.sweep.lines import Decision, SweptLine, make_edit
from reprieve.text import capped, counted, digest
from reprieve.waivers.dialects import dialect_of_titles
from reprieve.waivers.editing import Edit

_ROOM_TO_SPARE = 1000
_RARE = (Decision.PAROLE, Decision.RELAPSE)
_HEADINGS = {
    Decision.RELEASE: "Released",
    Decision.NARROW: "Narrowed",
    Decision.PAROLE: "On parole",
    Decision.RELAPSE: "Relapsed on parole",
    Decision.CHANGED: "Failing in another way",
    Decision.DEAD: "Gone",
    Decision.KEEP: "Kept",
}


def in_report_order(result: Sweep) -> list[SweptLine]:
    return sorted(result.waivers, key=lambda waiver: list(Decision).index(waiver.decision))


def details(waiver: SweptLine) -> Iterator[str]:
    yield waiver.reason
    if waiver.decision in (Decision.KEEP, Decision.CHANGED, Decision.RELAPSE):
        for found in waiver.reproductions[:3]:
            yield found.summary if len(waiver.tests) == 1 else f"{found.test}: {found.summary}"
    if waiver.runs_needed and waiver.replacement is None and not waiver.lacks_only_runs:
        yield f"it needs {counted(waiver.runs_needed, 'clean run')}"
    for bug in waiver.bugs:
        if bug.duplicate_of and waiver.replacement != []:
            yield f"{bug.reference} is a duplicate of {bug.duplicate_of} ({bug.state}); --relink moves the line there"
        elif bug.state is BugStatus.UNKNOWN:
            yield f"the state of {bug.reference} is unknown: {bug.note}"
        if bug.state is BugStatus.CLOSED and waiver.failures:
            yield f"{bug.duplicate_of or bug.reference} is closed, and yet the test fails"


def summary(result: Sweep) -> str:
    count = Counter(waiver.decision for waiver in result.waivers)
    tally = ", ".join(
        f"{count[decision]:,} {decision}" for decision in Decision if count[decision] or decision not in _RARE
    )
    elsewhere = f"; {counted(result.elsewhere, 'line')} for other platforms" if result.elsewhere else ""
    runs = counted(sum(waiver.runs for waiver in result.waivers), "run")
    where = result.platform if result.platform == ALL_LEGS else f"{result.ledger.here}, {runs}"
    return f"{counted(len(result.waivers), 'waiver')} on {where}: {tally}{elsewhere}."


def edit_heading(result: Sweep) -> str:
    path = place(result.edit.document.path)
    return f"Updated {path}:" if result.is_applied else f"--apply would change {path}:"


def as_markdown(result: Sweep) -> str:
    """The longest form that a forge takes."""
    most = 400
    while len(body := _markdown(result, most)) > MAX_POST - _ROOM_TO_SPARE and most:
        most //= 2
    return body


def _markdown(result: Sweep, most: int) -> str:
    rule, commit = result.rule, result.ledger.origin.commit_sha
    at = f" At {code(commit[:10])}." if commit else ""
    parts = ["## Waiver sweep", text(summary(result)) + at]
    parts += [f"> {text(warning[:500])}" for warning in result.warnings[:5]]
    for decision, heading in _HEADINGS.items():
        waivers = [waiver for waiver in result.waivers if waiver.decision is decision]
        if not waivers:
            continue
        rows = bullets(list(map(_item, waivers)), most)
        if decision is Decision.KEEP:
            parts += [f"<details><summary>{heading}: {len(waivers):,}</summary>", rows, "</details>"]
        else:
            parts += [f"### {heading}", rows]
    if diff := result.edit.diff():
        parts += ["### The edit", "\n".join(fenced(capped([line[:500] for line in diff], most, "... "), "diff"))]
    routes = {waiver.route for waiver in result.waivers}
    if Route.PROVEN in routes:
        parts.append(
            f"*Proven* means that a test which still fails {100 * rule.max_rate:g}% of the time gets this far in at"
            f" most {100 * (1 - rule.confidence):.3g}% of cases, however often it is tried."
        )
    if Route.PAROLE in routes:
        parts.append(
            "*Parole* turns SKIP into XFAIL. A later sweep removes the line, or puts SKIP back after a failure."
        )
    if result.is_rehearsed and any(routes):
        parts.append(
            "The freed tests passed a rehearsal together, in their stages or the whole suite, with this edit made."
        )
    if Route.FIXED in routes:
        parts.append("*Fixed* is the shorter route for a test that always failed. It can miss a new, rare failure.")
    return "\n\n".join(parts)


def _item(waiver: SweptLine) -> str:
    # In code spans, "fixes #12" in a reason or an error neither closes that issue nor mentions anybody.
    bug = f" ({code(waiver.line.reason[:200])})" if waiver.line.reason else ""
    return "\n".join([f"{code(waiver.line.name[:500])}{bug}", *(f"  - {code(one[:600])}" for one in details(waiver))])


def refuse_edited(project: Project) -> None:
    if edited := project.changes.edited:
        raise ReprieveError(
            f"--open-pr would propose a proof that rests on an uncommitted edit of {edited[0]}; commit or undo it"
        )


def propose_releases(
    project: Project, forge: Forge, result: Sweep, base: str, *, relink: bool, bug: str | None = None
) -> ProposedEdit | None:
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
        command = f"{project.config.serve.prefix} run"
        closing = f"Comment `{command}` to run the freed tests wherever they run, if this repository has the bot."
        return title, f"{as_markdown(replace(result, edit=edit))}\n\n{closing}"

    # A sweep of one bug must not replace the edit of the sweep of all.
    purpose = f"unwaive-{result.platform}" + (f"-{digest(bug)[:8]}" if bug else "")
    proposed = PullRequestEditor(project, forge, base, purpose).propose(change, describe)
    if proposed and proposed.action in ("opened", "updated"):
        note_releases(project, result, proposed.edit, changed)
    return proposed
