"""`reprieve verify`: run tests until the release rule can judge them, and free those that pass."""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field

from reprieve.edits.bugs import tell_of_last_waivers
from reprieve.edits.unwaive import known_groups
from reprieve.errors import ReprieveError, place
from reprieve.evidence.release import Health, ReleaseRule, Route
from reprieve.machine import Machine
from reprieve.project import Project
from reprieve.release.gathering import need_of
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
class Release:
    edit: Edit
    is_applied: bool
    notes: list[str] = field(default_factory=list)


def release(
    project: Project,
    proven: Mapping[str, Route],
    asked: list[Entry],
    collection: Collection,
    ledger: Ledger,
    *,
    apply: bool,
) -> Release:
    """Free the lines whose every test is proven on this machine. The file is read anew: trials take hours."""
    # Working it out first also does any collecting before the lock is taken.
    proposal = Release(Edit(load_waivers(project.config)), is_applied=False)
    _propose(project, proposal, proven.keys(), asked, collection, ledger)
    if not apply or not proposal.edit.removed:
        return proposal
    with editing(project.config) as edit:
        applied = Release(edit, is_applied=True)
        _propose(project, applied, proven.keys(), asked, collection, ledger)
        freed = ((line, test) for line in edit.removed for test in collection[line].tests if test in proven)
        ledger.add_releases((line, test, {ledger.machine.label: proven[test]}) for line, test in freed)
    applied.notes += tell_of_last_waivers(project, edit, "With proof from trials, `reprieve verify`")
    return applied


def _propose(
    project: Project,
    into: Release,
    proven: Set[str],
    asked: list[Entry],
    collection: Collection,
    ledger: Ledger,
) -> None:
    document, machine = into.edit.document, ledger.machine
    matcher = Matcher(document.entries, project.dialect)
    lines = [line for line in _lines_concerned(document, matcher, proven, asked) if machine.is_on(line.platform)]
    collection.load(lines)
    for line in lines:
        if proven.isdisjoint(collection[line].tests):
            continue
        if line.permanent:
            into.notes.append(f"{place(document.path, line.line)} stays: it is marked permanent")
            continue
        unproven = [test for test in tests_relying_on(line, matcher, collection) if test not in proven]
        if unproven:
            into.notes.append(
                f"{place(document.path, line.line)} stays: it also covers {counted(len(unproven), 'unproven test')},"
                f" such as {unproven[0]}; `reprieve unwaive --narrow TEST` frees a part"
            )
            continue
        own = proven & {*collection[line].tests}
        needs = (need_of(test, line, ledger, project, is_clean_here=True) for test in own)
        if obstacle := next(filter(None, (need.obstacle for need in needs)), None):
            into.notes.append(f"{place(document.path, line.line)} stays: it still fails on {obstacle}")
            continue
        groups = known_groups(project, line, machine.names())
        others = narrowing.platforms_left(line.platform, machine.names(), groups)
        into.edit.narrow(line, narrowing.on_platforms(line, others))
        if others:
            into.notes.append(narrowing.warning(line, others))


def _lines_concerned(document: Document, matcher: Matcher, proven: Set[str], asked: list[Entry]) -> list[Entry]:
    covering = {line for test in proven for line in matcher.covering([test])}
    named = {entry.test for entry in asked} if proven else set()
    return [line for line in document.waivers if line in covering or line.test in named]


@dataclass
class Verification:
    rule: ReleaseRule
    records: list[TrialRecord]
    standings: dict[str, Standing]
    release: Release | None = None  # None after an interruption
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
    plan: TrialOptions,
    *,
    apply: bool,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Verification:
    refuse_too_many(plan.runs or rule.runs_needed)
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
        schedule = Schedule(runner, list(records.values()), plan, ledger)
        is_whole = schedule.run(on_progress)
        ledger.load(records)
        standings = {test: ledger.standing(test, record.line) for test, record in records.items()}
        result = Verification(rule, list(records.values()), standings, warnings=warnings + schedule.warnings)
        if is_whole:
            healthy = (test for test, record in records.items() if result.verdict(record) is Health.HEALTHY)
            proven = {test: route for test in healthy if (route := standings[test].route)}
            result.release = release(project, proven, [*targets, *lines], collection, ledger, apply=apply)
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
