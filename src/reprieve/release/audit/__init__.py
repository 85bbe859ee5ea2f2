"""`reprieve audit`: find out which of a project's own skip and xfail marks are still needed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from reprieve.config.values import Budget
from reprieve.errors import ReprieveError
from reprieve.evidence.release import ReleaseRule
from reprieve.files import read_bytes
from reprieve.project import Project
from reprieve.release.audit.checking import EditCheck
from reprieve.release.audit.editing import MarkEdit, MarkEditor, in_place
from reprieve.release.audit.finding import Found, MarkFinder
from reprieve.release.audit.judging import FOR_A_SUITE_NOT_ASKED_FOR, MarkJudge
from reprieve.release.audit.marks import Mark, Verdict
from reprieve.release.ledger import Ledger
from reprieve.release.rehearsal import uncommitted_warning
from reprieve.release.rehearsal.venues import Venues
from reprieve.release.sweep.lines import SweptLine
from reprieve.release.trials.meter import Meter
from reprieve.release.trials.schedule import TrialOptions, refuse_too_many
from reprieve.release.trials.site import TrialSite
from reprieve.runners.trials import TrialRunner
from reprieve.waivers.document import load_waivers
from reprieve.waivers.editing import editing
from reprieve.waivers.entry import Entry


@dataclass(frozen=True)
class AuditRequest:
    """The arguments of `audit`."""

    targets: Sequence[Entry]
    budget: Budget
    options: TrialOptions
    removes: bool = False
    adopts: bool = False
    writes: bool = False  # False where the edit is only for a pull request

    @property
    def edits(self) -> bool:
        return self.removes or self.adopts


@dataclass
class Audit:
    """What an audit found, and did."""

    found: Found
    ledger: Ledger
    edit: MarkEdit = field(default_factory=MarkEdit)
    lines: dict[str, SweptLine] = field(default_factory=dict)  # that stood in for the tests
    is_whole: bool = True  # False after an interruption
    is_applied: bool = False
    is_rehearsed: bool = False
    uncommitted: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def marks_that_are(self, verdict: Verdict) -> list[Mark]:
        return [mark for mark in self.found.marks if mark.verdict is verdict]

    def note_releases(self) -> None:
        """So that a later failure is known for a relapse."""
        for test in {test for mark, lines in self.edit.lines.items() if not lines for test in mark.tests}:
            self.ledger.add_releases(self.lines[test].line, self.lines[test].freed)


def audit(
    project: Project,
    site: TrialSite,
    rule: ReleaseRule,
    request: AuditRequest,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Audit:
    refuse_too_many(rule.runs_needed)
    load_waivers(project.config).refuse_conflicts()
    if request.edits and not project.code.head:
        raise ReprieveError("an edit of the tests needs git, to show it and to undo it; commit them first")
    if cause := site.refusal():
        raise ReprieveError(f"{cause}, so no mark can be tried")
    meter, ledger = Meter(request.budget), Ledger(project, rule, site.machine)
    with site.trials() as runner:
        finder = MarkFinder(project, runner, request.targets)
        result = Audit(finder.found, ledger)
        try:
            finder.collect()
            _refuse_broken_files(result, request)
            finder.complete(meter)
            _judge(result, site, runner, request, meter, on_progress)
        except KeyboardInterrupt:
            result.is_whole = False
    if not result.is_whole:
        result.edit = MarkEdit()
        result.warnings.append("interrupted: no file is changed")
        for mark in result.marks_that_are(Verdict.STALE):
            mark.verdict, mark.why = Verdict.UNKNOWN, "the audit was interrupted before its rehearsal had ended"
    elif request.writes and result.edit.lines:
        _apply(project, result)
    result.warnings += [*result.found.warnings, *site.machine.warnings]
    return result


def _refuse_broken_files(result: Audit, request: AuditRequest) -> None:
    for name, error in result.found.broken.items():
        if request.edits:
            raise ReprieveError(f"{name} does not import ({error}), so nothing is edited; mend it, or name other paths")
        result.warnings.append(f"{name} does not import, so its marks are not audited: {error}")


def _judge(
    result: Audit,
    site: TrialSite,
    runner: TrialRunner,
    request: AuditRequest,
    meter: Meter,
    on_progress: Callable[[int, int], None],
) -> None:
    found, ledger = result.found, result.ledger
    sources = {path: read_bytes(path) for path in {mark.spot.path for mark in found.marks}}
    judge = MarkJudge(found, site, runner, ledger, request.options, meter)
    result.is_whole = judge.judge(on_progress)
    result.lines, result.is_rehearsed = judge.lines, judge.is_rehearsed
    result.warnings += judge.warnings
    if not result.is_whole:
        return
    if stale := result.marks_that_are(Verdict.STALE):
        result.uncommitted = site.uncommitted()
        result.warnings[:0] = uncommitted_warning(result.uncommitted)
    editor = MarkEditor(ledger.project, found, sources)
    needed = result.marks_that_are(Verdict.NEEDED) if request.adopts else []
    result.edit = editor.plan(stale if request.removes or not request.adopts else [], needed)
    if request.edits:
        venues_for = partial(Venues, site, runner, ledger, request.options.extra_arguments)
        for_the_suite = Meter(request.budget if found.is_whole_suite else FOR_A_SUITE_NOT_ASKED_FOR)
        check = EditCheck(ledger.project, found, runner, venues_for)
        result.edit = check.sound_part(result.edit, editor, for_the_suite if request.options.rehearse else None)


def _apply(project: Project, result: Audit) -> None:
    with in_place(result.edit, for_good=True):
        if any(result.edit.lines.values()):
            with editing(project.config, create=True) as waivers:
                result.edit.add_to(waivers)
    result.is_applied = True
    result.note_releases()
