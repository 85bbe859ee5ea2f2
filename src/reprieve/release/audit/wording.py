"""An audit in words: for a terminal, and as a pull request."""

import difflib
import os
from collections import Counter
from collections.abc import Iterator
from datetime import date

from reprieve.edits.pull_requests import ProposedEdit, PullRequestEditor
from reprieve.errors import ReprieveError
from reprieve.forges import Forge
from reprieve.markdown import bullets, code, fit, text
from reprieve.release.audit import Audit, AuditRequest
from reprieve.release.audit.marks import Mark, Verdict
from reprieve.text import counted, digest
from reprieve.waivers.dialects import dialect_of_titles
from reprieve.waivers.editing import Edit
from reprieve.waivers.render import render_line

_MOST_LISTED = 100  # of one verdict, in Markdown


def path_of(mark: Mark, result: Audit) -> str:
    """From the project's folder."""
    return os.path.relpath(mark.spot.path, result.ledger.project.config.folder.resolve()).replace(os.sep, "/")


def heading(mark: Mark, result: Audit) -> str:
    first, path = next(iter(mark.tests)), path_of(mark, result)
    tests = first.removeprefix(f"{path}::") if len(mark.tests) == 1 else counted(len(mark.tests), "test")
    return f"{path}:{mark.spot.line}  {mark.spot.kind} on {tests}"


def details(mark: Mark) -> Iterator[str]:
    reason = " ".join(mark.reason.split())
    facts = [f'"{reason[:200]}"' if reason else "no reason", *(bug for bug in mark.bugs if bug not in reason)]
    if mark.since:
        days = max((date.today() - mark.since).days, 0)
        facts.append(f"since {mark.since} ({counted(days // 365, 'year') if days >= 730 else counted(days, 'day')})")
    yield ", ".join(facts)
    yield mark.why
    if mark.left_because:
        yield f"left for you to edit: {mark.left_because}"


def summary(result: Audit) -> str:
    found, count = result.found, Counter(mark.verdict for mark in result.found.marks)
    tally = ", ".join(f"{count[verdict]:,} {verdict.replace('_', ' ')}" for verdict in Verdict)
    where = f"{result.ledger.machine.label}, Python {result.ledger.origin.python}"
    alone = f"{counted(found.conditional, 'conditional mark')} and {counted(found.calls, 'call')} such as pytest.skip()"
    return f"{counted(len(found.marks), 'mark')} on {where}: {tally}. Left alone: {alone}."


def diff(result: Audit) -> Iterator[str]:
    paths = {mark.spot.path: path_of(mark, result) for mark in result.edit.lines}
    for path, new in result.edit.new.items():
        before, after = (data.decode(errors="replace").splitlines() for data in (result.edit.old[path], new))
        yield paths[path]
        changes = list(difflib.unified_diff(before, after, n=0, lineterm=""))[2:]
        yield from (f"{line[0]} {line[1:]}" for line in changes if not line.startswith("@@"))
    if lines := [line for own in result.edit.lines.values() for line in own]:
        config = result.ledger.project.config
        yield os.path.relpath(config.waivers, config.folder)
        yield from (f"+ {render_line(line)}" for line in lines)


def as_markdown(result: Audit) -> str:
    parts = ["## Audit of skip and xfail marks", text(summary(result))]
    parts += [f"> {text(warning[:500])}" for warning in result.warnings[:5]]
    rule = result.ledger.rule
    if result.marks_that_are(Verdict.STALE):
        rehearsed = " They then passed a rehearsal together, without their marks." if result.is_rehearsed else ""
        parts.append(
            f"*Stale* means that each test of the mark has passed often enough to rule out a failure rate of"
            f" {100 * rule.max_rate:g}% on this platform.{rehearsed}"
        )
    adopted = [mark for mark, lines in result.edit.lines.items() if lines]
    groups = {"Moved to the list": adopted}
    for verdict in Verdict:
        marks = [mark for mark in result.marks_that_are(verdict) if mark not in adopted]
        groups[verdict.replace("_", " ").capitalize()] = marks
    for title, marks in groups.items():
        if marks:
            parts += [f"### {title}", bullets([_item(mark, result) for mark in marks], _MOST_LISTED)]
    return fit("\n\n".join(parts))


def _item(mark: Mark, result: Audit) -> str:
    # In code spans, "fixes #12" in a reason or an error neither closes that issue nor mentions anybody.
    return "\n".join([code(heading(mark, result)[:500]), *(f"  - {code(one[:600])}" for one in details(mark))])


def propose(forge: Forge, result: Audit, request: AuditRequest, base: str) -> ProposedEdit | None:
    """It replaces the open one's edit. An audit of other paths, or one that adopts, has a pull request of its own."""
    if not result.is_whole:
        return None
    project, edit = result.ledger.project, result.edit
    paths = f"-{digest(sorted(target.test for target in request.targets))[:8]}" if request.targets else ""
    editor = PullRequestEditor(project, forge, base, f"{'adopt' if request.adopts else 'audit'}{paths}")
    if changed := next(filter(editor.differs_at_tip, edit.new), None):
        raise ReprieveError(
            f"differs from that of {base} on the forge; bring the two together, and audit again", changed
        )

    def describe(waivers: Edit) -> tuple[str, str]:
        adopted = sum(map(bool, edit.lines.values()))
        title = dialect_of_titles(project.config).audit_title(len(edit.lines) - adopted, adopted, base)
        return title, as_markdown(result)

    proposed = editor.propose(edit.add_to, describe, edit.new)
    if proposed and proposed.action in ("opened", "updated") and not result.is_applied:
        result.note_releases()
    return proposed
