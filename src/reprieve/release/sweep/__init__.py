"""`reprieve sweep`: find the waivers that are no longer needed, within a time budget."""

import time
from collections.abc import Callable, Container
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from reprieve.config.values import Budget
from reprieve.edits.bugs import lines_under, look_up, references, tell_of_last_waivers
from reprieve.evidence.release import ReleaseRule
from reprieve.history.sweeps import Finding, StoredSweep, add_sweep
from reprieve.project import Project
from reprieve.release.ledger import Ledger
from reprieve.release.parole import without_paroles
from reprieve.release.rehearsal import SKIPPED, Rehearsal, freed_here, uncommitted_warning
from reprieve.release.sweep.budget import BudgetedSchedule
from reprieve.release.sweep.dead import judge_missing, spare_if_all_are_missing
from reprieve.release.sweep.deciding import LineJudge
from reprieve.release.sweep.lines import SweptLine, make_edit
from reprieve.release.sweep.priority import in_order
from reprieve.release.trials.meter import Meter
from reprieve.release.trials.readings import TrialRecord
from reprieve.release.trials.schedule import TrialOptions, refuse_too_many
from reprieve.release.trials.site import TrialSite
from reprieve.runners.collection import Collection, tests_relying_on
from reprieve.runners.trials import TrialRunner
from reprieve.waivers.document import load_waivers
from reprieve.waivers.editing import Edit, editing
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of
from reprieve.waivers.matching import Matcher
from reprieve.waivers.render import render_line

_TRACKERS_SHARE, _TRACKERS_LEAST_SECONDS = 0.2, 10


@dataclass(frozen=True)
class SweepRequest:
    """The flags of `sweep`."""

    budget: Budget
    options: TrialOptions
    apply: bool = False
    relink: bool = False
    bug: str | None = None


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
    is_rehearsed: bool = False  # all that its edit frees here
    uncommitted: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def open_lines(self) -> list[SweptLine]:
        return [waiver for waiver in self.waivers if waiver.is_open]


def sweep(
    project: Project,
    site: TrialSite,
    rule: ReleaseRule,
    request: SweepRequest,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Sweep:
    meter, result = Meter(request.budget), begin(project, site, rule, request.bug)
    try:
        ask_tracker(project, result.open_lines, request.budget.seconds, result.warnings)
        if cause := site.refusal():
            result.warnings.append(f"{cause}, so nothing was probed: results would be filed under a wrong name")
        else:
            with site.trials(build=bool(result.open_lines)) as runner:
                _probe(result, site, runner, request, meter, on_progress)
    except KeyboardInterrupt:
        result.is_whole = False
        result.warnings.append("interrupted: the list is unchanged")
    if not result.is_whole:  # nothing has had its rehearsal
        for waiver in result.waivers:
            if waiver.freed:
                waiver.keep("the sweep was interrupted before its rehearsal")
    elif result.has_probed and project.code.now:
        _store_findings(result, project.code.now.partition("+")[0])
    result.warnings += site.machine.warnings
    finish(project, result, request)
    return result


def finish(project: Project, result: Sweep, request: SweepRequest) -> None:
    make_edit(result.edit, result.waivers, relink=request.relink)
    if request.apply and result.is_whole and result.edit.removed:
        _apply(project, result, relink=request.relink)
    result.warnings += result.ledger.warnings if result.waivers else ()


def _store_findings(result: Sweep, code: str) -> None:
    """For `--combine`."""
    ledger, findings = result.ledger, []
    for waiver in result.waivers:
        cleared = {test: str(routes[ledger.here]) for test, routes in waiver.freed.items() if ledger.here in routes}
        tests, is_changed = [*waiver.tests, *waiver.unprobed], waiver.replacement is not None
        findings.append(
            Finding(render_line(waiver.line), waiver.decision.value, tests, cleared, is_changed, result.is_rehearsed)
        )
    machine = ledger.machine
    names = " ".join(sorted({machine.label, *machine.names()}))
    with ledger.project.open_history() as database:
        add_sweep(database, StoredSweep(time.time(), code, machine.label, names, machine.versions, findings))


def begin(project: Project, site: TrialSite, rule: ReleaseRule, bug: str | None) -> Sweep:
    """With the lines of this platform, each still to be probed or with the reason why not."""
    refuse_too_many(rule.runs_needed)
    machine, document = site.machine, load_waivers(project.config)
    document.refuse_conflicts()  # now, and not after hours of trials
    warnings = list(map(str, document.bad_lines))
    lines = document.waivers if bug is None else lines_under(project, bug, document, warnings.append)
    waivers = [SweptLine(line) for line in lines if machine.is_on(line.platform)]
    for waiver in waivers:
        if obstacle := "it is marked permanent" if waiver.line.permanent else site.obstacle(waiver.line):
            waiver.reason, waiver.is_open = obstacle, False
    result = Sweep(
        rule, machine.label, waivers, len(lines) - len(waivers), Edit(document), Ledger(project, rule, machine)
    )
    result.warnings += warnings
    return result


def ask_tracker(project: Project, waivers: list[SweptLine], budget: float, warnings: list[str]) -> None:
    seconds = max(_TRACKERS_LEAST_SECONDS, budget * _TRACKERS_SHARE)
    bugs = look_up(project, (waiver.line for waiver in waivers), seconds, warnings.append)
    for waiver in waivers:
        waiver.bugs = [bugs[name] for name in references(project, waiver.line) if name in bugs]


def find_tests(result: Sweep, site: TrialSite, runner: TrialRunner) -> dict[str, TrialRecord]:
    """Gives each open line its tests, and returns a record for each of those."""
    project, waivers = result.ledger.project, result.open_lines
    collection, matcher = Collection(runner), Matcher(result.edit.document.entries, project.dialect)
    with ThreadPoolExecutor(1) as thread:  # pytest's collection leaves this process idle
        reading = thread.submit(result.ledger.read_ahead, {waiver.line for waiver in waivers})
        collection.load(waiver.line for waiver in waivers)
        reading.result()
    records: dict[str, TrialRecord] = {}
    collection.refuse_if_none_starts(waiver.line for waiver in waivers)
    for waiver in waivers:
        if cause := collection[waiver.line].false_start:
            waiver.reason, waiver.unprobed = cause, list(map(file_of, waiver.line.paths))
        elif not judge_missing(result.ledger, waiver, collection[waiver.line]):
            waiver.collected = collection[waiver.line].ids
            waiver.tests = tests_relying_on(waiver.line, matcher, collection)
            waiver.reason = "no test relies on this line: it matches none, or each has a line of its own"
            records |= {test: TrialRecord(test, waiver.line, doubt=site.obstacle(Entry(test))) for test in waiver.tests}
    result.warnings += spare_if_all_are_missing(project, waivers)
    result.ledger.load(records)
    return records


def rehearsal_cost(result: Sweep, rehearsal: Rehearsal, records: dict[str, TrialRecord], meter: Meter) -> float:
    """If every line were to go."""
    edit = Edit(result.edit.document)
    for waiver in result.open_lines:
        edit.replace(waiver.line, [])
    return rehearsal.venues.cost_of({test: record.line for test, record in records.items()}, edit.result(), meter)


def _probe(
    result: Sweep,
    site: TrialSite,
    runner: TrialRunner,
    request: SweepRequest,
    meter: Meter,
    on_progress: Callable[[int, int], None],
) -> None:
    ledger, records = result.ledger, find_tests(result, site, runner)
    waivers = [waiver for waiver in result.waivers if waiver.tests]
    standings = {test: ledger.standing(test, record.line) for test, record in records.items()}
    lines = [[records[test] for test in waiver.tests] for waiver in in_order(ledger.project, waivers, standings)]
    rehearsal = Rehearsal(site, runner, ledger, request.options, meter)
    meter.top_up_for_trials()
    cost = partial(rehearsal_cost, result, rehearsal, records, meter)
    schedule = BudgetedSchedule(site, runner, lines, request.options, ledger, meter, cost)
    result.has_probed = True
    result.is_whole = schedule.run(on_progress)
    result.warnings += schedule.warnings
    ledger.load(records)
    judge = LineJudge(ledger, records, schedule)
    for waiver in waivers:
        judge.settle(waiver)
    if not result.is_whole or not any(waiver.freed for waiver in waivers):
        return
    if request.options.rehearse:
        meter.top_up_for_rehearsal()
        _rehearse(result, rehearsal, judge, records)
    else:
        result.warnings.insert(0, SKIPPED)
    if any(waiver.freed for waiver in waivers):
        result.uncommitted = site.uncommitted()
        result.warnings[:0] = uncommitted_warning(result.uncommitted)


def _rehearse(result: Sweep, rehearsal: Rehearsal, judge: LineJudge, records: dict[str, TrialRecord]) -> None:
    freeing = {waiver.line: waiver for waiver in result.waivers if waiver.freed}

    def list_with(lines: Container[Entry]) -> bytes:
        edit = Edit(result.edit.document)
        make_edit(edit, [one for one in result.waivers if one.line in lines or not one.freed], relink=False)
        without_paroles(edit, (line for line in freeing if line not in lines))
        return edit.result()

    freed = {line: freed_here(waiver.freed, result.ledger.here, records) for line, waiver in freeing.items()}
    verdicts = rehearsal.check(freed, list_with, records)
    for line, objection in verdicts.objections.items():
        judge.object_to(freeing[line], objection)
    for line in verdicts.unfinished:
        judge.do_without_rehearsal(freeing[line])
    result.warnings += rehearsal.warnings
    result.is_rehearsed = not verdicts.unfinished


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
