"""`reprieve sweep`: find the waivers that are no longer needed, within a time budget."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from reprieve.edits.bugs import look_up, references, tell_of_last_waivers
from reprieve.evidence.release import ReleaseRule
from reprieve.machine import Machine
from reprieve.project import Project
from reprieve.release.ledger import EMPTY_HISTORY, Ledger
from reprieve.release.sweep.budget import BudgetedSchedule
from reprieve.release.sweep.dead import judge_missing, spare_if_all_are_missing
from reprieve.release.sweep.deciding import settle
from reprieve.release.sweep.lines import SweptLine, make_edit
from reprieve.release.sweep.priority import in_order
from reprieve.release.trials.readings import TrialRecord
from reprieve.release.trials.schedule import TrialOptions, refuse_too_many
from reprieve.release.trials.site import TrialSite
from reprieve.runners.collection import Collection, tests_relying_on
from reprieve.runners.trials import TrialRunner
from reprieve.waivers.document import Document, load_waivers
from reprieve.waivers.editing import Edit, editing
from reprieve.waivers.entry import Entry
from reprieve.waivers.matching import Matcher

_TRACKERS_SHARE, _TRACKERS_LEAST_SECONDS = 0.2, 10
_TRIALS_LEAST_SHARE = 0.5  # however long collecting took, or a slow import would stop all progress


@dataclass(frozen=True)
class SweepRequest:
    """The flags of `sweep`."""

    seconds: float
    options: TrialOptions
    apply: bool = False
    relink: bool = False


@dataclass
class Sweep:
    """What a sweep found, and did to the list."""

    rule: ReleaseRule
    platform: str
    waivers: list[SweptLine]
    elsewhere: int  # lines for other platforms
    edit: Edit
    ledger: Ledger
    has_probed: bool = False  # False if this platform cannot be served
    is_whole: bool = True  # False after an interruption
    is_applied: bool = False
    warnings: list[str] = field(default_factory=list)


def sweep(
    project: Project,
    site: TrialSite,
    rule: ReleaseRule,
    request: SweepRequest,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Sweep:
    refuse_too_many(rule.runs_needed)
    end = time.monotonic() + request.seconds
    machine, document = site.machine, load_waivers(project.config)
    document.refuse_conflicts()  # now, and not after hours of trials
    ledger = Ledger(project, rule, machine)
    waivers = [SweptLine(line) for line in document.waivers if machine.is_on(line.platform)]
    elsewhere = len(document.waivers) - len(waivers)
    result = Sweep(rule, machine.label, waivers, elsewhere, Edit(document), ledger)
    result.warnings += [*map(str, document.bad_lines), *([EMPTY_HISTORY] if ledger.was_empty and waivers else [])]
    open_ones = []
    for waiver in waivers:
        if obstacle := "it is marked permanent" if waiver.line.permanent else site.obstacle(waiver.line):
            waiver.reason = obstacle
        else:
            open_ones.append(waiver)
    try:
        _ask_tracker(project, open_ones, request.seconds, result.warnings)
        if cause := site.refusal():
            result.warnings.append(f"{cause}, so nothing was probed: results would be filed under a wrong name")
        else:
            with site.trials() as runner:
                live = _find_tests(project, document, open_ones, runner, machine)
                result.warnings += spare_if_all_are_missing(project, open_ones)
                seconds = max(end - time.monotonic(), request.seconds * _TRIALS_LEAST_SHARE)
                _probe(project, site, live, runner, ledger, SweepRequest(seconds, request.options), result, on_progress)
    except KeyboardInterrupt:
        result.is_whole = False
        result.warnings.append("interrupted: the list is unchanged")
    make_edit(result.edit, waivers, relink=request.relink)
    if request.apply and result.is_whole and result.edit.removed:
        _apply(project, result, relink=request.relink)
    result.warnings += machine.warnings
    return result


def _ask_tracker(project: Project, waivers: list[SweptLine], budget: float, warnings: list[str]) -> None:
    seconds = max(_TRACKERS_LEAST_SECONDS, budget * _TRACKERS_SHARE)
    bugs = look_up(project, (waiver.line for waiver in waivers), seconds, warnings.append)
    for waiver in waivers:
        waiver.bugs = [bugs[name] for name in references(project, waiver.line) if name in bugs]


def _find_tests(
    project: Project, document: Document, waivers: list[SweptLine], runner: TrialRunner, machine: Machine
) -> list[SweptLine]:
    """The waivers that have tests to probe."""
    collection, matcher = Collection(runner), Matcher(document.entries, project.dialect)
    collection.load(waiver.line for waiver in waivers)
    for waiver in waivers:
        if not judge_missing(project, waiver, collection[waiver.line], machine.names()):
            waiver.collected = collection[waiver.line].ids
            waiver.tests = tests_relying_on(waiver.line, matcher, collection)
            waiver.reason = "no test relies on this line: it matches none, or each has a line of its own"
    return [waiver for waiver in waivers if waiver.tests]


def _probe(
    project: Project,
    site: TrialSite,
    waivers: list[SweptLine],
    runner: TrialRunner,
    ledger: Ledger,
    request: SweepRequest,
    result: Sweep,
    on_progress: Callable[[int, int], None],
) -> None:
    records = {
        test: TrialRecord(test, waiver.line, doubt=site.obstacle(Entry(test)))
        for waiver in waivers
        for test in waiver.tests
    }
    ledger.load(records)
    standings = {test: ledger.standing(test, record.line) for test, record in records.items()}
    lines = [waiver.tests for waiver in in_order(project, waivers, standings)]
    schedule = BudgetedSchedule(
        runner, list(records.values()), request.options, ledger, lines, standings, request.seconds
    )
    result.has_probed = True
    result.is_whole = schedule.run(on_progress)
    result.warnings += schedule.warnings
    ledger.load(records)
    for waiver in waivers:
        settle(waiver, ledger, records, request.seconds)


def _apply(project: Project, result: Sweep, *, relink: bool) -> None:
    with editing(project.config) as edit:
        changed, warnings = make_edit(edit, result.waivers, relink=relink)
    result.edit, result.is_applied = edit, True
    result.warnings += warnings
    note_releases(project, result, edit, changed)


def note_releases(project: Project, result: Sweep, edit: Edit, changed: list[SweptLine]) -> None:
    """Tell the history and the tracker of an edit that has been made, or proposed."""
    for one in changed:
        result.ledger.add_releases(one.line, one.freed)
    relinked = [one.line for one in changed if one.replacement != []]
    result.warnings += tell_of_last_waivers(project, edit, "`reprieve sweep`", besides=relinked)
