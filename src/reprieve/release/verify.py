"""`reprieve verify`: run tests until the release rule can judge them, and free those that pass."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from reprieve.edits.bugs import lines_under, tell_of_last_waivers
from reprieve.errors import ReprieveError, place
from reprieve.evidence.release import Health, ReleaseRule
from reprieve.machine import Machine
from reprieve.project import Project
from reprieve.release.decision import LineDecision
from reprieve.release.gathering import decide_here, unheard_of
from reprieve.release.ledger import Ledger
from reprieve.release.parole import without_paroles
from reprieve.release.rehearsal import SKIPPED, Rehearsal, freed_here, uncommitted_warning
from reprieve.release.standing import Standing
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
    is_rehearsed: bool = False
    uncommitted: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def is_whole(self) -> bool:
        return self.edit is not None

    def verdict(self, record: TrialRecord) -> Health:
        if record.first_failure:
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
        collection.refuse_if_none_starts([*targets, *lines])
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
        false_starts = {test: collection[one].false_start for one in (*targets, *lines) for test in collection[one].ids}
        for record in records.values():
            record.doubt = record.doubt or false_starts.get(record.test) or site.unserved(Entry(record.test))
            record.line = waiver_of(record.test, [*targets, *lines], matcher, machine, collection)
        schedule = Schedule(site, runner, list(records.values()), options, ledger)
        is_whole = schedule.run(on_progress)
        ledger.load(records)
        standings = {test: ledger.standing(test, record.line) for test, record in records.items()}
        result = Verification(rule, list(records.values()), standings, warnings=warnings + schedule.warnings)
        if is_whole:
            rehearsal = Rehearsal(site, runner, ledger, options) if options.rehearse else None
            try:
                _release(result, [*targets, *lines], collection, ledger, rehearsal, apply=apply)
            except KeyboardInterrupt:
                result.edit = None
                result.warnings.append("interrupted in the rehearsal: the list is unchanged")
        if any(result.verdict(record) is Health.HEALTHY for record in result.records):
            result.uncommitted = site.uncommitted()
            result.warnings[:0] = uncommitted_warning(result.uncommitted)
    result.warnings += machine.warnings + ledger.warnings
    return result


def _lines_here(project: Project, document: Document, bug: str, machine: Machine, warnings: list[str]) -> list[Entry]:
    lines = lines_under(project, bug, document, warnings.append)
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


def _release(
    result: Verification,
    asked: list[Entry],
    collection: Collection,
    ledger: Ledger,
    rehearsal: Rehearsal | None,
    *,
    apply: bool,
) -> None:
    """The file is read anew, since trials take hours; and again under its lock, since a rehearsal may too."""
    project, document = ledger.project, load_waivers(ledger.project.config)
    decisions = _decide(result, document, asked, collection, ledger)
    going = {line: decision for line, decision in decisions.items() if decision.replacement is not None}
    stays = {line: _why_it_stays(line, decision) for line, decision in decisions.items() if line not in going}
    if going and rehearsal:
        stays |= _rehearse(result, rehearsal, going, document, collection, ledger)
    elif going:
        result.warnings.append(SKIPPED)
    going = {line: decision for line, decision in going.items() if line not in stays}
    result.warnings += (f"{place(document.path, line.line)} stays: {why}" for line, why in stays.items())
    result.edit = Edit(document)
    changed = _make_edit(result.edit, going)
    if apply and going:
        with editing(project.config) as result.edit:
            changed = _make_edit(result.edit, going)
            for line in changed:
                ledger.add_releases(line, going[line].freed)
        result.is_applied = True
        result.warnings += tell_of_last_waivers(project, result.edit, "With proof from trials, `reprieve verify`")
    for line, decision in going.items():
        if line not in changed:
            result.warnings.append(f"{line.name} was edited meanwhile, and is left alone")
        elif decision.replacement:
            result.warnings.append(narrowing.warning(line, sorted(map(str, decision.kept_on))))
        elif caveat := unheard_of(line, decision.freed, project):
            result.warnings.append(f"{line.name}: {caveat}")


def _make_edit(edit: Edit, going: Mapping[Entry, LineDecision]) -> list[Entry]:
    """Returns the lines that were still there."""
    by_text = {line._replace(line=0): line for line in going}
    changed: dict[Entry, None] = {}
    for old in edit.document.waivers:
        if line := by_text.get(old._replace(line=0)):
            edit.narrow(old, going[line].replacement or [])
            changed[line] = None
    return list(changed)


def _rehearse(
    result: Verification,
    rehearsal: Rehearsal,
    going: Mapping[Entry, LineDecision],
    document: Document,
    collection: Collection,
    ledger: Ledger,
) -> dict[Entry, str]:
    def list_with(lines: Iterable[Entry]) -> bytes:
        edit, chosen = Edit(document), {line: going[line] for line in lines}
        _make_edit(edit, chosen)
        without_paroles(edit, going.keys() - chosen.keys())
        return edit.result()

    # Some tests of a wide line may have been proven by an earlier call.
    records = {test: TrialRecord(test, line) for line, decision in going.items() for test in decision.freed}
    records |= {record.test: record for record in result.records}
    freed = {line: freed_here(one.freed, ledger.here, collection[line].tests) for line, one in going.items()}
    objections = rehearsal.check(freed, list_with, records).objections
    result.is_rehearsed = True
    result.warnings += rehearsal.warnings
    result.standings = {record.test: ledger.standing(record.test, record.line) for record in result.records}
    return objections


def _decide(
    result: Verification, document: Document, asked: list[Entry], collection: Collection, ledger: Ledger
) -> dict[Entry, LineDecision]:
    """For the lines of the healthy tests. None is split into lines for single tests: that is left to `sweep`."""
    verdicts = {record.test: result.verdict(record) for record in result.records}
    healthy = {test for test, verdict in verdicts.items() if verdict is Health.HEALTHY}
    if not healthy:
        return {}
    matcher = Matcher(document.entries, ledger.project.dialect)
    concerned = {line.test for test in healthy for line in matcher.covering([test])} | {one.test for one in asked}
    lines = [one for one in document.waivers if one.test in concerned and ledger.machine.is_on(one.platform)]
    collection.load(lines)
    decisions = {}
    for line in lines:
        if healthy.isdisjoint(collection[line].tests):
            continue
        # A line that only lies around others is judged by their tests.
        tests = tests_relying_on(line, matcher, collection) or sorted(healthy.intersection(collection[line].tests))
        ledger.load(tests)
        is_clean = {test: test in healthy for test in tests if test in verdicts}
        is_clean |= {test: ledger.standing(test, line).is_confirmed for test in tests if test not in verdicts}
        decisions[line] = decide_here(line, ledger, is_clean, collection[line].ids)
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
