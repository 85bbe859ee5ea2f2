"""`reprieve verify`: run tests until the release rule can judge them, and free those that pass."""

from collections.abc import Callable
from dataclasses import dataclass, field

from reprieve.edits.bugs import tell_of_last_waivers
from reprieve.errors import ReprieveError, place
from reprieve.evidence.release import Health, ReleaseRule
from reprieve.machine import Machine
from reprieve.project import Project
from reprieve.release.decision import LineDecision
from reprieve.release.gathering import decide_here
from reprieve.release.ledger import EMPTY_HISTORY, Ledger, Standing
from reprieve.release.trials.readings import TrialRecord
from reprieve.release.trials.schedule import Schedule, TrialOptions, refuse_too_many
from reprieve.release.trials.site import TrialSite
from reprieve.runners.collection import Collection, tests_relying_on, waiver_of
from reprieve.text import counted
from reprieve.waivers import narrowing
from reprieve.waivers.document import Document, load_waivers
from reprieve.waivers.editing import Edit, editing
from reprieve.waivers.entry import Entry
from reprieve.waivers.matching import Matcher


@dataclass
class Verification:
    """What `verify` found, and did to the list."""

    rule: ReleaseRule
    records: list[TrialRecord]
    standings: dict[str, Standing]
    edit: Edit | None = None  # None after an interruption
    is_applied: bool = False
    warnings: list[str] = field(default_factory=list)

    def verdict(self, record: TrialRecord) -> Health:
        if record.failures:
            return Health.FAILING
        is_proven = record.runs and record.doubt is None and self.standings[record.test].route
        return Health.HEALTHY if is_proven else Health.INCONCLUSIVE


def verify(
    project: Project,
    targets: list[Entry],
    bug: str | None,
    site: TrialSite,
    rule: ReleaseRule,
    options: TrialOptions,
    *,
    apply: bool,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Verification:
    refuse_too_many(options.runs or rule.runs_needed)
    machine, document = site.machine, load_waivers(project.config)
    document.refuse_conflicts()  # now, and not after hours of trials
    warnings = [str(bad) for bad in document.bad_lines]
    lines = _lines_here(project, document, bug, machine, warnings) if bug is not None else []
    ledger = Ledger(project, rule, machine)
    for entry in (*targets, *lines):
        if cause := site.unserved(entry):
            raise ReprieveError(f"cannot verify {entry.test} on {machine.label}: {cause}")
    with site.trials() as runner:
        collection = Collection(runner)
        collection.load([*targets, *lines])
        records = {test: TrialRecord(test) for target in targets for test in _tests_of(project, target, collection)}
        matcher = Matcher(document.entries, project.dialect)
        for line in lines:
            if not collection[line].ids:
                records[line.test] = TrialRecord(
                    line.test, doubt=f"pytest does not collect it{_hint(line, collection)}"
                )
            elif tests := tests_relying_on(line, matcher, collection):
                records |= {test: TrialRecord(test) for test in tests}
            else:
                doubt = "no test relies on this line: it matches none, or each has a line of its own"
                records.setdefault(line.test, TrialRecord(line.test, doubt=doubt))
        for record in records.values():
            record.doubt = record.doubt or site.unserved(Entry(record.test))
            record.line = waiver_of(record.test, matcher, machine, collection)
        schedule = Schedule(runner, list(records.values()), options, ledger)
        is_whole = schedule.run(on_progress)
        ledger.load(records)
        standings = {test: ledger.standing(test, record.line) for test, record in records.items()}
        result = Verification(rule, list(records.values()), standings, warnings=warnings + schedule.warnings)
        if is_whole:
            _release(result, [*targets, *lines], collection, ledger, apply=apply)
    result.warnings += machine.warnings + ([EMPTY_HISTORY] if ledger.was_empty else [])
    return result


def _lines_here(project: Project, document: Document, bug: str, machine: Machine, warnings: list[str]) -> list[Entry]:
    lines = project.under_bug(bug, document)
    here = [line for line in lines if machine.is_on(line.platform)]
    elsewhere = sorted({line.platform or "" for line in lines if line not in here})
    if not here:
        message = f"the waivers under {bug} are for {', '.join(elsewhere)}, and this machine is {machine.label}"
        raise ReprieveError("; ".join([message, *machine.warnings, "if it is one of those, say so with --platform"]))
    if elsewhere:
        warnings.append(f"not tried: {counted(len(lines) - len(here), 'line')} for {', '.join(elsewhere)}")
    return here


def _tests_of(project: Project, target: Entry, collection: Collection) -> list[str]:
    if tests := collection[target].ids:
        return tests
    hint = _hint(target, collection)
    if not hint and project.roots.locate(target.paths[0]) is None:
        hint = f"; its file is not under the root ({', '.join(map(place, project.roots.folders))})"
    raise ReprieveError(f"pytest collects no test for {target.test}{hint}")


def _hint(entry: Entry, collection: Collection) -> str:
    nearest = collection[entry].nearest
    return f"; did you mean {nearest}?" if nearest else ""


def _release(result: Verification, asked: list[Entry], collection: Collection, ledger: Ledger, *, apply: bool) -> None:
    """The file is read anew: trials take hours. Working the edit out first does any collecting before the lock."""
    project = ledger.project
    result.edit = Edit(load_waivers(project.config))
    decisions = _decide(result, result.edit, asked, collection, ledger)
    if apply and result.edit.removed:
        with editing(project.config) as result.edit:
            decisions = _decide(result, result.edit, asked, collection, ledger)
            for line, decision in decisions.items():
                ledger.add_releases(line, decision.freed)
        result.is_applied = True
        result.warnings += tell_of_last_waivers(project, result.edit, "With proof from trials, `reprieve verify`")
    for line, decision in decisions.items():
        if decision.replacement is None:
            where = place(result.edit.document.path, line.line)
            result.warnings.append(f"{where} stays: {_why_it_stays(line, decision)}")
        elif decision.replacement:
            result.warnings.append(narrowing.warning(line, sorted(map(str, decision.kept_on))))


def _decide(
    result: Verification, edit: Edit, asked: list[Entry], collection: Collection, ledger: Ledger
) -> dict[Entry, LineDecision]:
    """For the lines of the healthy tests. None is split into lines for single tests: that is left to `sweep`."""
    verdicts = {record.test: result.verdict(record) for record in result.records}
    healthy = {test for test, verdict in verdicts.items() if verdict is Health.HEALTHY}
    matcher = Matcher(edit.document.entries, ledger.project.dialect)
    concerned = {line.test for test in healthy for line in matcher.covering([test])} | {one.test for one in asked}
    lines = [
        one for one in edit.document.waivers if healthy and one.test in concerned and ledger.machine.is_on(one.platform)
    ]
    collection.load(lines)
    decisions = {}
    for line in lines:
        if healthy.isdisjoint(collection[line].tests):
            continue
        # A line that only lies around others is judged by their tests.
        tests = tests_relying_on(line, matcher, collection) or sorted(healthy.intersection(collection[line].tests))
        ledger.load(set(tests) - verdicts.keys())
        is_clean = {test: test in healthy for test in tests if test in verdicts}
        is_clean |= {test: ledger.standing(test, line).is_confirmed for test in tests if test not in verdicts}
        decision = decisions[line] = decide_here(line, ledger, is_clean, collection[line].ids)
        if decision.replacement is not None:
            edit.narrow(line, decision.replacement)
    return decisions


def _why_it_stays(line: Entry, decision: LineDecision) -> str:
    if line.permanent:
        return "it is marked permanent"
    if decision.obstacles:
        return f"it still fails on {min(decision.obstacles.values())}"
    if unproven := [test for test, routes in decision.proven.items() if not routes]:
        return (
            f"it also covers {counted(len(unproven), 'unproven test')}, such as {unproven[0]};"
            " `reprieve unwaive --narrow TEST` frees a part"
        )
    return "other tests or platforms of this line have no proof"
