"""The bot in shadow, held against the old CI: commit by commit, its selection, its verdict and its waivers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Literal

from reprieve import triage
from reprieve.dashboard.timeline import Timeline
from reprieve.files import TextFile
from reprieve.history import pipelines
from reprieve.history.database import Database
from reprieve.history.queries import FailedAttempt, History, StoredReport
from reprieve.history.requests import ACTIVE, BotRequest, Phase, RequestDetail, Verb
from reprieve.history.schema import EXPECTED, FAILED, FLAKY, PASSED, SKIPPED
from reprieve.ingest.choosing import ReportChoice
from reprieve.pipeline.run.result import DONE, PipelineVerdict, StageState
from reprieve.project import Project
from reprieve.text import capped, counted
from reprieve.triage.proposals import ListCover
from reprieve.triage.wrappers import without_echoes
from reprieve.waivers.dialects import TREE
from reprieve.waivers.document import Document, load_waivers, waiver_document
from reprieve.waivers.grammar import read_if_possible
from reprieve.waivers.matching import Matcher
from reprieve.waivers.wrapper import wrapped_entry

_MOST_NAMED = 5
_OF_A_STATUS = {"success": "passed", "failure": "failed", "error": "failed"}


@dataclass
class Comparison:
    """Of all that either system did on one commit."""

    commit: str
    lane: str
    time: float
    commands: list[str]
    state: Literal["agrees", "differs", "waiting"] = "waiting"
    verdict: str | None = None
    old_verdict: str | None = None
    selection: list[str] = field(default_factory=list)  # each a difference, in words
    verdicts: list[str] = field(default_factory=list)
    waivers: list[str] = field(default_factory=list)


def by_commit(requests: Sequence[BotRequest]) -> list[list[BotRequest]]:
    """The newest first. Either system may reuse an earlier pipeline, so only a commit's pipelines together compare."""
    found: dict[str, list[BotRequest]] = {}
    for request in requests:
        if request.commit_sha and (request.pipeline or request.phase == Phase.REFUSED or _passes_unrun(request)):
            found.setdefault(request.commit_sha, []).append(request)
    return sorted(found.values(), key=lambda own: -own[-1].id)


def compare(
    project: Project,
    database: Database,
    requests: list[BotRequest],
    old_status: Callable[[str], str | None] | None,
    timeline: Timeline,
) -> Comparison:
    """`old_status` gives the state of the old CI's status on a commit, if the settings name one."""
    last = requests[-1]
    commands = [one.text.partition("\n")[0][:200] for one in requests if one.text]
    found = Comparison(last.commit_sha or "", last.lane, last.time, commands)
    old = _Results(project, database, found.commit, is_own=False)
    told = old_status(found.commit) if old_status else None
    found.old_verdict = _OF_A_STATUS.get(told or "") if old_status else old.verdict
    if any(one.phase in ACTIVE for one in requests):
        return found
    own = _OwnRun(project, database, requests)
    found.verdict, causes = own.judge(old)
    if old_status and found.verdict == PipelineVerdict.PASSED and (missing := own.left_out()):
        found.verdict, causes = "partly tested", [f"its status waits for {_some(missing)}"]
    if found.old_verdict is None:
        return found
    found.selection = list(own.differences_in_selection(old))
    if found.verdict != found.old_verdict:
        found.verdicts = [f"the old CI {found.old_verdict}, and Reprieve's verdict is {found.verdict}", *causes]
    found.verdicts += own.differences_in_stages(old)
    if last.verb == Verb.POST_MERGE and old.reports:
        found.waivers = list(_differences_in_waivers(project, last, own.waivers, timeline))
    found.state = "differs" if found.selection or found.verdicts or found.waivers else "agrees"
    if found.selection or found.verdicts:  # or the old CI may have refused them too
        found.selection[:0] = own.refusals
    return found


def _passes_unrun(request: BotRequest) -> bool:
    return request.verb in (Verb.SKIP, Verb.REUSE) and request.phase == Phase.ENDED


def _family(project: Project, name: str) -> str:
    """The two systems cut shards in different places."""
    return stage.family if (stage := project.stage_named(name)) else name


def _some(names: Sequence[str]) -> str:
    return ", ".join(capped(names, _MOST_NAMED))


class _Results:
    """One commit's reports: Reprieve's own, or the others. A failure stands until its test passes there."""

    def __init__(self, project: Project, database: Database, commit: str, *, is_own: bool) -> None:
        history = History(database)
        self.reports = [
            one for one in history.reports_of_commit(commit) if (one.build is not None) == is_own and not one.is_pruned
        ]
        self.reports.sort(key=lambda one: (one.time, one.id))
        stages = project.suite.stages
        self._unnamed = stages[0].name if len(stages) == 1 else "(no stage)"
        self.stages = {self.stage_of(report) for report in self.reports}
        self.families = {_family(project, stage) for stage in self.stages}
        self.tests: dict[str, set[str]] = {}  # by family, like the next
        self.ran: dict[str, set[str]] = {}  # and did not skip
        errors, outcomes = (
            without_echoes({one: history.errors_in(one) for one in self.reports}),
            history.outcomes_in(self.reports),
        )
        standing: dict[tuple[str, str], FailedAttempt] = {}
        self.problems: dict[tuple[str, str], str] = {}  # by stage and file
        for report in self.reports:
            family = _family(project, self.stage_of(report))
            self.tests.setdefault(family, set()).update(outcomes[report.id])
            ran = (test for test, outcome in outcomes[report.id].items() if outcome != SKIPPED)
            self.ran.setdefault(family, set()).update(ran, (one.test for one in errors[report]))
            for test in (test for test, outcome in outcomes[report.id].items() if outcome in (PASSED, FLAKY)):
                standing.pop((family, test), None)
            standing |= {
                (family, one.test): one for one in errors[report] if one.result == FAILED and one.outcome != EXPECTED
            }
            self.problems[self.stage_of(report), report.source] = report.problem or ""
        self.failures = list(standing.values())
        self.failing = set(standing)  # by family and test

    def stage_of(self, report: StoredReport) -> str:
        return report.stage or self._unnamed

    @property
    def red_stages(self) -> set[str]:
        incomplete = {stage for (stage, _), problem in self.problems.items() if problem}
        return incomplete | {self.stage_of(one.report) for one in self.failures}

    @property
    def verdict(self) -> str | None:
        return None if not self.reports else "failed" if self.red_stages else "passed"


class _OwnRun:
    """What the bot planned on one commit, and what it ran, if it runs tests in shadow."""

    def __init__(self, project: Project, database: Database, requests: list[BotRequest]) -> None:
        self._project = project
        refused = [one for one in requests if one.phase == Phase.REFUSED]
        self.refusals = [f"Reprieve refuses a command: {one.detail['reply']}" for one in refused]
        acting = [one for one in requests if one.phase != Phase.REFUSED]
        self._excuse = acting[-1].detail["status"] if acting and _passes_unrun(acting[-1]) else None
        details = [one.detail for one in acting if one.phase != Phase.ABORTED]
        self._planned: dict[str, list[str]] = {}
        for stage, tests in (pair for one in details for pair in one.get("planned", {}).items()):
            self._planned.setdefault(stage, []).extend(tests)
        self._last = next((one for one in reversed(details) if "planned" in one or "error" in one), RequestDetail())
        text = "".join(f"{line}\n" for line in self._last.get("waivers", ()))
        self.waivers = waiver_document(TextFile(text.encode(), project.config.waivers), project.dialect)
        runs = pipelines.stage_runs_at(database, [requests[0].commit_sha or ""])
        self._states = {one.name: one.state for one in runs if one.state in (*DONE, StageState.FAILED)}
        self._results = _Results(project, database, requests[0].commit_sha or "", is_own=True)
        self._entries: dict[str, Matcher] = {}
        for family in {_family(project, stage) for stage in self._planned}:
            entries = filter(None, map(read_if_possible, self._tests_of(family)))
            self._entries[family] = Matcher(entries, TREE)

    def judge(self, old: _Results) -> tuple[str, list[str]]:
        """With its causes. Without a run of its own, it judges the old CI's results of the tests that it selects."""
        if self._excuse:
            return PipelineVerdict.PASSED, [self._excuse]
        if "verdict" in self._last:
            return self._last["verdict"], [self._last["summary"]]
        if "planned" not in self._last:
            return PipelineVerdict.INCONCLUSIVE, [self._last.get("error", "it starts no pipeline")]
        cover, causes = ListCover(self._project, self.waivers), list(self._last["check_errors"])
        counting = [one for one in old.failures if self._selects(old.stage_of(one.report), one.test) and not cover(one)]
        causes += [f"{one.test} failed on {old.stage_of(one.report)}, and no waiver covers that" for one in counting]
        causes += [f"{stage}: {why}" for (stage, _), why in old.problems.items() if why and stage in self._planned]
        if causes:
            return PipelineVerdict.FAILED, capped(causes, _MOST_NAMED)
        if doubts := list(self._doubts(old)):
            return PipelineVerdict.INCONCLUSIVE, doubts
        excused = [f"{one.test} failed, but is waived or not selected" for one in old.failures]
        return PipelineVerdict.PASSED, capped(excused, _MOST_NAMED)

    def left_out(self) -> list[str]:
        """The stages of a full run that no command has asked for."""
        return [] if self._excuse else [stage for stage in self._last.get("needed", ()) if stage not in self._planned]

    def _doubts(self, old: _Results) -> Iterator[str]:
        if missing := self._unreported(old):
            yield f"there is no report of {_some(missing)}"
        if held := self._last.get("held"):
            yield f"{_some(held)} would wait for an approval"
        ran = set().union(*old.ran.values())
        for line in filter(None, map(read_if_possible, self._last.get("freed", ()))):
            matcher = Matcher([line], self._project.dialect)
            if not any(matcher.covering([test]) for test in ran):
                yield f"{line.name} is unwaived, and the old CI ran none of its tests"

    def _unreported(self, old: _Results) -> list[str]:
        """A command leaves no report."""
        own = (stage for stage, tests in self._planned.items() if tests)
        return sorted(stage for stage in own if _family(self._project, stage) not in old.families)

    def differences_in_selection(self, old: _Results) -> Iterator[str]:
        if extra := self._unreported(old):
            yield f"only Reprieve selects {counted(len(extra), 'stage')}: {_some(extra)}"
        if extra := sorted(stage for stage in old.stages if _family(self._project, stage) not in self._entries):
            yield f"only the old CI ran {counted(len(extra), 'stage')}: {_some(extra)}"
        for family in sorted(self._entries.keys() & old.tests.keys()):
            covering = {test: self._entries[family].covering([test]) for test in old.tests[family]}
            if extra := sorted(test for test, entries in covering.items() if not entries):
                yield f"on {family}, only the old CI has {counted(len(extra), 'test')}: {_some(extra)}"
            seen = {entry.test for entries in covering.values() for entry in entries}
            seen.update(filter(None, map(wrapped_entry, covering)))
            if extra := sorted(set(self._tests_of(family)) - seen):
                yield f"on {family}, only Reprieve has {counted(len(extra), 'entry', 'entries')}: {_some(extra)}"
            if own := self._results.tests.get(family):
                ran = self._results.ran[family]
                if extra := sorted(ran - old.ran[family]):
                    yield f"on {family}, only Reprieve ran {counted(len(extra), 'test')}: {_some(extra)}"
                if extra := sorted((old.ran[family] & own) - ran):
                    yield f"on {family}, only Reprieve skipped {counted(len(extra), 'test')}: {_some(extra)}"

    def differences_in_stages(self, old: _Results) -> Iterator[str]:
        """Two red verdicts may have different causes."""
        theirs = {_family(self._project, stage) for stage in old.red_stages}
        ours = {_family(self._project, name) for name, state in self._states.items() if state == StageState.FAILED}
        ran = {_family(self._project, name) for name in self._states}
        for family in sorted((theirs ^ ours) & ran & old.tests.keys()):
            yield f"{family} fails only in {'Reprieve' if family in ours else 'the old CI'}"
        for family in sorted(theirs & ours):
            shared = self._results.tests.get(family, set()) & old.tests.get(family, set())
            if differing := {test for where, test in self._results.failing ^ old.failing if where == family} & shared:
                yield f"on {family}, these fail in only one system: {_some(sorted(differing))}"

    def _tests_of(self, family: str) -> list[str]:
        return [test for stage, own in self._planned.items() if _family(self._project, stage) == family for test in own]

    def _selects(self, stage: str, test: str) -> bool:
        entries = self._entries.get(_family(self._project, stage))
        return entries is not None and (bool(entries.covering([test])) or "::" not in test)


def _differences_in_waivers(project: Project, request: BotRequest, then: Document, timeline: Timeline) -> Iterator[str]:
    """What the old system has proposed shows in the list once it is merged, and later in the list's past."""
    found = triage.triage(project, triage.TriageRequest(ReportChoice(commit=request.commit_sha), waivers=then))
    proposed = {line.key: line for proposal in found.proposals for line in proposal.lines}
    old_keys = {line.key for line in then.entries}
    day = date.fromtimestamp(request.time) - timedelta(1)  # in any zone
    former = (one.line for one in timeline.past if one.added and one.added.day >= day)
    lines = (*load_waivers(project.config).waivers, *former)
    since = Matcher((one for one in lines if one.key not in old_keys), project.dialect)
    added = {line.key: line for error in found.uncovered for line in since.covering([error.test])}
    if extra := sorted(proposed[key].name for key in proposed.keys() - added.keys()):
        yield f"Reprieve would waive, and the list has not gained: {_some(extra)}"
    if extra := sorted(added[key].name for key in added.keys() - proposed.keys()):
        yield f"the list has gained, and Reprieve would not propose: {_some(extra)}"
