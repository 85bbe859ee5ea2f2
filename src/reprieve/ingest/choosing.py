"""The reports that a command is asked to look at: given files, or stored ones."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from reprieve.errors import ReprieveError
from reprieve.history.database import Database, scratch_database
from reprieve.history.pipelines import unended_pipeline_of
from reprieve.history.queries import History, StoredReport
from reprieve.history.storing import Origin
from reprieve.ingest import DirectIntake, ingest
from reprieve.project import Project
from reprieve.text import excerpt


class NoRun(ReprieveError):
    """There is nothing to look at."""


@dataclass(frozen=True)
class ReportChoice:
    """Which reports to look at. With nothing set, the newest stored run."""

    files: Sequence[str] = ()
    origin: Origin = field(default_factory=Origin)
    run: int | None = None
    commit: str | None = None


@dataclass(frozen=True)
class OpenReports:
    """The chosen reports, and the databases to ask about them."""

    reports: list[StoredReport]
    home: Database  # that holds them
    history: Database | None
    errors: list[ReprieveError]
    unended: int | None = None  # the pipeline that they are only a part of


@contextmanager
def open_reports(project: Project, choice: ReportChoice) -> Iterator[OpenReports]:
    """Given files are looked at and not kept: `ingest` does that."""
    with ExitStack() as stack:
        history = stack.enter_context(project.open_history()) if project.has_history else None
        if choice.files:
            scratch = stack.enter_context(scratch_database())
            errors = ingest(DirectIntake(project, scratch, choice.origin, history), list(choice.files)).errors
            yield OpenReports(History(scratch).reports_of_run(1), scratch, history, errors)
        elif history and (run := choice.run or History(history).newest_run()):
            unended = None if choice.commit else unended_pipeline_of(history, run)
            yield OpenReports(_stored_reports(History(history), run, choice.commit), history, history, [], unended)
        else:
            raise NoRun("the history has no run yet; name report files, or store them with `reprieve ingest`")


def _stored_reports(history: History, run: int, commit: str | None) -> list[StoredReport]:
    reports = history.reports_of_commit(commit) if commit else history.reports_of_run(run)
    which = f"commit {excerpt(commit)}" if commit else f"run {run}"
    if not reports:
        raise ReprieveError(f"the history has no {which}")
    if any(report.is_pruned for report in reports):
        raise ReprieveError(f"the detail of {which} has been pruned")
    return reports
