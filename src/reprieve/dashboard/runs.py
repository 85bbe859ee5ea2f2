"""One stored run, with its triage."""

from dataclasses import dataclass, field, replace

from reprieve import triage
from reprieve.dashboard.pipelines import PipelineRow, pipeline_row
from reprieve.history import browsing
from reprieve.history.database import Database
from reprieve.history.queries import History, StoredReport
from reprieve.ingest.choosing import ReportChoice
from reprieve.project import Project
from reprieve.triage.summary import Cause, causes_of


@dataclass(frozen=True)
class ReportRow:
    """One report of a run."""

    name: str
    platform: str
    problem: str | None
    passed: int
    failed: int
    skipped: int
    flaky: int


@dataclass(frozen=True)
class RunView:
    """One run's page."""

    time: float
    commit: str | None
    branch: str | None
    verdict: str
    reports: list[ReportRow]
    pipeline: PipelineRow | None
    is_pruned: bool = False
    uncovered: int = 0
    cause_count: int = 0
    causes: list[Cause] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    is_dirty: bool = False
    is_trial: bool = False


def stored_run(project: Project, database: Database, number: int) -> RunView | None:
    reports, owner = History(database).reports_of_run(number), browsing.pipeline_of(database, number)
    pipeline = pipeline_row(database, owner) if owner else None
    if any(report.is_pruned for report in reports):
        return replace(_bare(reports, pipeline), is_pruned=True)
    return (
        view_of(triage.triage(project, triage.TriageRequest(ReportChoice(run=number))), pipeline) if reports else None
    )


def view_of(result: triage.Triage, pipeline: PipelineRow | None) -> RunView:
    return replace(
        _bare(result.reports, pipeline),
        causes=causes_of(result),
        flaky=result.flaky,
        uncovered=len(result.uncovered),
        cause_count=len(result.groups),
    )


def _bare(reports: list[StoredReport], pipeline: PipelineRow | None) -> RunView:
    rows = [
        ReportRow(one.stage or one.source, one.platform, one.problem, one.passed, one.failed, one.skipped, one.flaky)
        for one in reports
    ]
    failed, incomplete = sum(one.failed for one in reports), sum(bool(one.problem) for one in reports)
    verdict = browsing.run_verdict(failed, incomplete, pipeline.verdict if pipeline else "passed")
    first = reports[0]
    view = RunView(first.time, first.commit_sha, first.branch, verdict, rows, pipeline)
    return replace(view, is_dirty=first.is_dirty, is_trial=first.is_trial)
