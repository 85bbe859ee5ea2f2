"""A triage for the author of a change: what it broke, leg by leg, and the waivers that it adds. It offers no waiver."""

from collections import Counter
from typing import NamedTuple

from reprieve.edits.compare import diff, list_at
from reprieve.evidence.release import Health
from reprieve.forges import Forge
from reprieve.git import is_within
from reprieve.git.revisions import Repository
from reprieve.history.evidence import tests_below
from reprieve.history.legs import Legs
from reprieve.history.queries import History, StoredReport
from reprieve.history.schema import PASSED, SKIPPED
from reprieve.markdown import bullets, code, fenced, hidden_mark
from reprieve.project import Project
from reprieve.results.kinds import INFRASTRUCTURE
from reprieve.text import counted
from reprieve.triage import Triage
from reprieve.triage.groups import FailureStatus, Group
from reprieve.triage.verified import Verified, section
from reprieve.waivers.changes import ChangeKind
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import id_key
from reprieve.waivers.protection import is_weaker, protection
from reprieve.waivers.render import render_line

_MARK = hidden_mark("tests")
_MOST_CAUSES, _MOST_TESTS, _MOST_LINES, _LONGEST = 20, 10, 100, 500
_BROKEN, _MACHINE, _FLAKY, _ON_MAIN, _WAIVED = _SECTIONS = (
    "Broken by this change",
    "The machine failed",
    "Known flakes",
    "Already broken on main",
    "Waived",
)
_SECTION_OF = {
    FailureStatus.RELAPSE: _BROKEN,
    FailureStatus.NEW: _BROKEN,
    FailureStatus.FLAKY: _FLAKY,
    FailureStatus.FAILING_ON_MAIN: _ON_MAIN,
    FailureStatus.WAIVED: _WAIVED,
}

_Failures = dict[str, dict[str, set[str]]]  # by a group's id and then by test: its legs


class AddedWaiver(NamedTuple):
    """A line that forgives more than the target branch does."""

    line: Entry
    fails_on_main: bool  # in its latest run on some leg that the line covers


def added_waivers(project: Project, fork: str) -> list[AddedWaiver]:
    repository = Repository(project.config.folder)
    before, after = (list_at(project, repository, commit) for commit in (fork, None))
    lines: list[Entry] = []
    for change in diff(project, before, after):
        is_wider = change.kind in (ChangeKind.ADDED, ChangeKind.WIDENED)
        lines += (new for new in change.after if is_wider or is_weaker(protection(change.before[0]), protection(new)))
    return [AddedWaiver(line, _fails_on_main(project, line)) for line in dict.fromkeys(lines)]


def _fails_on_main(project: Project, line: Entry) -> bool:
    if not project.has_history:
        return False
    with project.open_history() as database:
        results = History(database).recent_of_each(set(tests_below(database, map(id_key, line.paths))))
        legs, latest = Legs.stored_in(database, project.main, project.config.platforms), {}
        for test, result in sorted(results, key=lambda pair: pair[1].report.time):
            report, has_run = result.report, result.outcome != SKIPPED or result.xfail is not None
            if has_run and project.main.has(report) and report.machine.traits(legs.groups).may_have(line.platform):
                latest[test, legs.name_for(report.machine)] = result
    return any(result.outcome != PASSED for result in latest.values())


def as_markdown(result: Triage, added: list[AddedWaiver], verified: Verified) -> str:
    sections = _by_section(result)
    parts = [f"## Tests: {_headline(result, sections, added, verified)}"]
    parts += [f"**Incomplete:** {code(name)}: {code(problem)}" for name, problem in result.incomplete]
    parts += [f"**Unreadable:** {code(str(error))}" for error in result.errors]
    parts.append(_table(result, sections))
    if sections[_BROKEN] and not result.knows_base:
        parts.append("The history has no run of this change's base commit yet, so a failure may also be main's.")
    for title, failures in sections.items():
        groups = [group for group in result.groups if group.id in failures]
        parts += [f"### {title}"] if groups else []
        for group in groups[:_MOST_CAUSES]:
            parts += _cause(group, failures[group.id], with_command=title == _BROKEN)
        if len(groups) > _MOST_CAUSES:
            parts.append(f"And {counted(len(groups) - _MOST_CAUSES, 'more cause')}.")
    parts += section(verified)
    if result.flaky:
        parts += ["### Passed on a retry", bullets([code(test[:_LONGEST]) for test in result.flaky], _MOST_TESTS)]
    if added:
        parts += ["### Waivers that this change adds", bullets(list(map(_waiver, added)), _MOST_LINES)]
    return "\n\n".join(filter(None, parts))


def keep_comment(project: Project, forge: Forge, number: int, body: str) -> str | None:
    """Writes or rewrites our one comment. Returns why it did not."""
    from reprieve.forges.rest import Refused  # httpx is slow to import

    try:
        if not is_within(project.config.folder, forge.pull(number).head, "HEAD"):
            return f"pull request {number} has commits that this checkout lacks"
        ours = (one for one in forge.comments(number) if one.body.startswith(_MARK))
        if (old := next((one for one in ours if one.author == forge.own_login()), None)) is None:
            forge.add_comment(number, f"{_MARK}\n{body}")
        elif old.body != f"{_MARK}\n{body}":
            forge.edit_comment(old.id, f"{_MARK}\n{body}")
    except Refused as error:
        if error.status != 403:
            raise
        return "the token may not write there, as on a fork's pull request"
    return None


def _by_section(result: Triage) -> dict[str, _Failures]:
    """A test can be broken on main on one leg, and by the change on another."""
    sections: dict[str, _Failures] = {title: {} for title in _SECTIONS}
    for group in result.groups:
        for error, status in zip(group.errors, group.verdicts, strict=True):
            title = _MACHINE if group.kind == INFRASTRUCTURE else _SECTION_OF[status]
            sections[title].setdefault(group.id, {}).setdefault(error.test, set()).add(result.legs[error.report])
    return sections


def _headline(result: Triage, sections: dict[str, _Failures], added: list[AddedWaiver], verified: Verified) -> str:
    broken = {test for tests in sections[_BROKEN].values() for test in tests}
    if broken:
        words = f"this change breaks {counted(len(broken), 'test')}"
    elif failing := verified.with_verdict(Health.FAILING):
        words = f"{counted(len(failing), 'new or edited test')} failed in trials"
    elif result.incomplete or result.errors or sections[_MACHINE] or not result.reports or verified.unfinished:
        words = "the run is incomplete"
    elif any(group.victims for group in result.groups):
        words = "the run is incomplete, since a failure poisoned its process"
    else:
        words = "no failure is new" if result.groups else "all passed"
    return f"{words}, with {counted(len(added), 'new waiver')}" if added else words


def _table(result: Triage, sections: dict[str, _Failures]) -> str:
    legs: dict[str, list[StoredReport]] = {}
    for report in result.reports:
        if any(report.counts.values()):
            legs.setdefault(result.legs[report], []).append(report)
    titles = [title for title in _SECTIONS if sections[title] or title in (_BROKEN, _FLAKY, _ON_MAIN)]
    counts = Counter(
        (title, leg) for title in titles for tests in sections[title].values() for own in tests.values() for leg in own
    )
    rows = [["Leg", "Passed", *titles], ["---"] * (len(titles) + 2)]
    for leg, reports in sorted(legs.items()):
        figures = [sum(report.passed + report.flaky for report in reports), *(counts[title, leg] for title in titles)]
        rows.append([code(leg).replace("|", "\\|"), *(f"{figure:,}" for figure in figures)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) if legs else ""


def _cause(group: Group, tests: dict[str, set[str]], *, with_command: bool) -> list[str]:
    items = [f"{code(test[:_LONGEST])} on {', '.join(map(code, sorted(legs)))}" for test, legs in tests.items()]
    parts = [code(group.summary[:_LONGEST]), bullets(items, _MOST_TESTS)]
    if with_command and any(relapse.test in tests for relapse in group.relapses):
        parts.append("It was waived for this failure before, so its fix may be what the change undoes.")
    if group.collateral:
        parts.append(f"It poisoned the process, so {counted(len(group.collateral), 'later test')} told nothing.")
    if with_command and group.command:
        parts.append("\n".join(fenced([group.command], "sh")))
    return parts


def _waiver(added: AddedWaiver) -> str:
    remark = "it fails on main" if added.fails_on_main else "**it is not known to fail on main now**"
    return f"{code(render_line(added.line)[:_LONGEST])}: {remark}"
