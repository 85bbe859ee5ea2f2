"""`reprieve triage`: a red run as a few causes, and the waivers for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from reprieve.edits.waive import write_lines
from reprieve.errors import ReprieveError
from reprieve.history.legs import Legs, sightings_in
from reprieve.history.queries import FailedAttempt, History, StoredReport
from reprieve.history.reproductions import Dependence, Reproduction, latest_reproductions
from reprieve.history.schema import EXPECTED, FLAKY
from reprieve.ingest.choosing import ReportChoice, open_reports
from reprieve.project import Project
from reprieve.results.kinds import INFRASTRUCTURE, OF_THE_GATE
from reprieve.results.outcomes import Failure
from reprieve.runners.pasting import command_for_gate
from reprieve.triage.groups import Causes, FailureStatus, Group, group_errors
from reprieve.triage.past import FailureHistory, results_of
from reprieve.triage.proposals import ListCover, Proposal, bugs_by_group, propose, refuse_too_many
from reprieve.triage.publishing import file_bugs
from reprieve.triage.relapses import Probation
from reprieve.triage.wrappers import without_echoes
from reprieve.waivers.document import Document, load_waivers
from reprieve.waivers.entry import Entry
from reprieve.waivers.wrapper import wrapped_entry

_OF_ORDER = (Dependence.POLLUTED, Dependence.NEEDS_SETUP)
UNENDED = "it is still running, or was killed"


@dataclass(frozen=True)
class TriageRequest:
    """Which reports to look at, and how."""

    choice: ReportChoice
    bugs: Sequence[str] = ()  # REF for every group, or GROUP=REF
    find_outages: bool = True
    file_bugs: bool = False
    allow_many: bool = False
    waivers: Document | None = None  # those that were in effect, if not the project's
    base: str | None = None  # the commit of the main branch that a change was tested on
    leave_flakes: bool = False  # to `triage.flaky`, unless only SKIP can contain them


@dataclass
class Triage:
    """A run's causes, and the waivers for them."""

    reports: list[StoredReport]
    groups: list[Group]
    proposals: list[Proposal]
    flaky: list[str]  # passed on a retry, where the report kept the error
    errors: list[ReprieveError]
    has_history: bool
    uncovered: list[FailedAttempt]
    filed: dict[str, tuple[str, bool]]  # by group: its bug, and whether that is new
    attempts: dict[StoredReport, list[FailedAttempt]]  # all that ended in an error
    unended: int | None = None  # the pipeline that the reports are only a part of
    written: list[Entry] = field(default_factory=list)
    legs: dict[StoredReport, str] = field(default_factory=dict)
    knows_base: bool = False  # the history has a run of that commit
    is_of_a_change: bool = False  # its reports are known to be from another branch

    @property
    def incomplete(self) -> list[tuple[str, str]]:
        """What is not whole, and why."""
        found = [(report.source, report.problem) for report in self.reports if report.problem]
        return found + ([(f"pipeline {self.unended}", UNENDED)] if self.unended else [])


def triage(project: Project, request: TriageRequest) -> Triage:
    with open_reports(project, request.choice) as chosen:
        database, reports, errors = chosen.history, chosen.reports, chosen.errors
        project = project.on_branch(reports[0].branch if reports else None)
        sources = list(filter(None, dict.fromkeys((database, chosen.home))))
        histories = list(map(History, sources))
        filed: dict[str, tuple[str, bool]] = {}
        causes = Causes(project.kinds)
        cover = ListCover(project, request.waivers or load_waivers(project.config, missing_ok=True))
        found = without_echoes({report: histories[-1].errors_in(report) for report in reports})
        groups = group_errors(found, causes, cover, find_outages=request.find_outages)
        tests = {error.test for group in groups for error in group.errors}
        results = (result for pair in zip(sources, histories, strict=True) for result in results_of(tests, *pair))
        seen = [one for source in sources for one in sightings_in(source, project.main, project.config.platforms)]
        legs = Legs(seen, project.config.platforms)
        past = FailureHistory(results, reports, causes, project.main, legs, project.config.folder, request.base)
        knows_base = bool(database and request.base and histories[0].reports_of_commit(request.base))
        probation = Probation(project, database, project.kinds)
        known = latest_reproductions(database, tests) if database else {}
        for group in groups:
            _judge(project, group, cover, past, probation, known)
        bugs = bugs_by_group(project, request.bugs, [group.id for group in groups])
        proposals_under = partial(propose, project, groups, cover=cover, past=past, leave_flakes=request.leave_flakes)
        proposals = proposals_under(bugs)
        if request.file_bugs:
            refuse_too_many(project, [line for one in proposals for line in one.lines], allow_many=request.allow_many)
            lacking = [group for group, one in zip(groups, proposals, strict=True) if one.lines and not one.has_bug]
            filed = file_bugs(project, lacking, errors)
            proposals = proposals_under({group: bug for group, (bug, _) in filed.items()} | bugs)
    flaky = dict.fromkeys(error.test for errors_ in found.values() for error in errors_ if error.result == FLAKY)
    uncovered = _uncovered(groups, cover)
    result = Triage(
        reports, groups, proposals, list(flaky), errors, database is not None, uncovered, filed, found, chosen.unended
    )
    result.legs = {report: legs.name_for(report.machine) or report.source for report in reports}
    result.knows_base = knows_base
    result.is_of_a_change = any(_is_of_a_change(project, report) for report in reports)
    return result


def _is_of_a_change(project: Project, report: StoredReport) -> bool:
    return report.branch is not None and report.branch not in project.config.mains


def lines_to_write(project: Project, result: Triage, *, allow_many: bool) -> list[Entry]:
    """The proposals of the groups that have a bug."""
    lines = [line for proposal in result.proposals if proposal.has_bug for line in proposal.lines]
    refuse_too_many(project, lines, allow_many=allow_many)
    return lines


def apply(project: Project, result: Triage, *, allow_many: bool) -> None:
    if lines := lines_to_write(project, result, allow_many=allow_many):
        result.written = write_lines(project, lines).edit.added
        cover = ListCover(project, load_waivers(project.config))
        groups = group_errors(result.attempts, Causes(project.kinds), cover, find_outages=False)
        result.uncovered = _uncovered(groups, cover)


def _judge(
    project: Project,
    group: Group,
    cover: ListCover,
    past: FailureHistory,
    probation: Probation,
    known: Mapping[str, Reproduction],
) -> None:
    order = list(FailureStatus)
    verdicts: list[tuple[int, bool, int, tuple[str | None, str | None]]] = []
    for error in group.errors:
        status, began = past.judge(error)
        group.verdicts.append(FailureStatus.WAIVED if cover(error) else status)  # main may share a relapse
        if cover(error):
            status = FailureStatus.WAIVED
        elif group.kind != INFRASTRUCTURE and (relapse := probation.relapse(error)):
            status = FailureStatus.RELAPSE
            if relapse not in group.relapses:
                group.relapses.append(relapse)
        group.statuses[error.test] = min(status, group.statuses.get(error.test, status), key=order.index)
        verdicts.append((order.index(status), began[0] is None, len(verdicts), began))
    group.began = min(verdicts)[-1]
    # The test that is most in need of attention.
    first = min(group.errors, key=lambda error: order.index(group.statuses[error.test]))
    group.reproductions = [known[test] for test in group.tests if test in known and known[test].kind in _OF_ORDER]
    if first.test in known and known[first.test].kind is Dependence.POLLUTED:
        found = known[first.test]
        group.command = project.command_for(found.test, found.tests, found.launch, found.hash_seed)
    elif first.is_node_id and not wrapped_entry(first.test):
        group.command = command_to_repeat(project, first.test, first.report, first.failure)


def command_to_repeat(project: Project, test: str, report: StoredReport, failure: Failure) -> str:
    launch = project.launch_then(report)
    if failure.type in OF_THE_GATE:
        return command_for_gate(project.config, project.here, test, launch, report.hash_seed, report.platform)
    return project.command_for(test, [test], launch, report.hash_seed)


def _uncovered(groups: list[Group], cover: ListCover) -> list[FailedAttempt]:
    errors = (error for group in groups for error in (*group.errors, *group.victims))
    return [error for error in errors if error.outcome != EXPECTED and not cover(error)]
