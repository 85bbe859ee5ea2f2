"""`reprieve triage --flaky`: the tests whose flakes cost most, and XFAIL lines for those that flake often."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from reprieve.edits.waive import WaiverTerms, write_lines
from reprieve.errors import ReprieveError
from reprieve.history.flakes import Span
from reprieve.history.queries import History
from reprieve.project import Project
from reprieve.text import digest
from reprieve.triage.flaky.lines import FlakeProposal, FlakeProposer
from reprieve.triage.flaky.survey import FlakyRecord, survey
from reprieve.triage.groups import Group
from reprieve.triage.proposals import NO_BUG_YET, bugs_by_group, refuse_too_many
from reprieve.triage.publishing import file_bugs
from reprieve.waivers.entry import Entry


@dataclass(frozen=True)
class FlakyRequest:
    """Which tests get lines, and under which bugs."""

    rate: float
    bugs: Sequence[str] = ()  # REF for every test, or NUMBER=REF
    file_bugs: bool = False
    allow_many: bool = False
    run: int | None = None  # only the tests that flaked in this one are wanted


@dataclass
class FlakyFinding:
    """One flaky test, and what is proposed for it."""

    record: FlakyRecord
    proposal: FlakeProposal
    bug: str | None = None
    is_new_bug: bool | None = None  # None unless the tracker was asked

    @property
    def id(self) -> str:
        return digest(self.record.figures.test)[:8]

    @property
    def lines(self) -> list[Entry]:
        return [line._replace(reason=self.bug or NO_BUG_YET) for line in self.proposal.lines]


@dataclass
class FlakyTriage:
    """The flaky tests, the costliest first."""

    span: Span
    rate: float
    findings: list[FlakyFinding]
    is_cut: bool
    errors: list[ReprieveError] = field(default_factory=list)
    written: list[Entry] = field(default_factory=list)

    @property
    def unwritten(self) -> list[Entry]:
        keys = {line.key for line in self.written}
        return [line for one in self.findings for line in one.lines if line.key not in keys]


def triage_flakes(project: Project, request: FlakyRequest) -> FlakyTriage:
    found = None
    if project.has_history:
        with project.open_history() as database:
            if found := survey(project, History(database), project.code.head):
                proposer = FlakeProposer(project, database, found, request.rate)
                records = found.records
                if request.run:
                    of_run = set(History(database).reports_of_run(request.run))
                    records = [one for one in records if any(flake.report in of_run for flake in one.flakes)]
                findings = [FlakyFinding(record, proposer.propose(record)) for record in records]
    if found is None:
        raise ReprieveError("the history has no run yet, and flakes are found there; store runs with `reprieve ingest`")
    result = FlakyTriage(found.span, request.rate, findings, found.is_cut)
    given = bugs_by_group(project, request.bugs, [one.id for one in findings])
    for one in findings:
        one.bug = WaiverTerms(given[one.id]).bug.strip() if one.id in given else None
    if request.file_bugs:
        refuse_too_many(project, result.unwritten, allow_many=request.allow_many)
        _file_bugs(project, result)
    return result


def lines_to_write(project: Project, result: FlakyTriage, *, allow_many: bool) -> list[Entry]:
    """Those of the tests that have a bug."""
    lines = [line for one in result.findings if one.bug for line in one.lines]
    refuse_too_many(project, lines, allow_many=allow_many)
    return lines


def apply(project: Project, result: FlakyTriage, *, allow_many: bool) -> None:
    if lines := lines_to_write(project, result, allow_many=allow_many):
        result.written = write_lines(project, lines).edit.added


def _file_bugs(project: Project, result: FlakyTriage) -> None:
    """One for each cause, which is the bug that an ordinary triage finds or files for it."""
    groups: dict[str, Group] = {}
    homes: list[tuple[FlakyFinding, Group]] = []
    for one in result.findings:
        if one.lines and not one.bug:
            flake = one.proposal.forgiven[-1]
            group = Group(flake.cause or "", project.kinds.of(flake.errors[0].failure), is_lethal=False)
            homes.append((one, groups.setdefault(group.id, group)))
            groups[group.id].errors.append(flake.errors[0])
    filed = file_bugs(project, list(groups.values()), result.errors)
    for one, group in homes:
        if group.id in filed:
            one.bug, one.is_new_bug = filed[group.id]
