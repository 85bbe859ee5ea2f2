"""The reports that a command is asked to look at: given files, or stored ones."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from reprieve.errors import ReprieveError
from reprieve.history.browsing import has_passed
from reprieve.history.database import Database, scratch_database
from reprieve.history.pipelines import unended_pipeline_of
from reprieve.history.queries import History, StoredReport
from reprieve.history.schema import FAILED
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
    with_its_commit: bool = False  # the newest run, and all that still stands of its commit's other runs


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
            commit = choice.commit and project.code.object_id(f"{choice.commit}^{{commit}}")  # as HEAD or a tag
            reports = _stored_reports(History(history), run, commit or choice.commit)
            if choice.with_its_commit and not (choice.run or choice.commit):
                reports += _standing_beside(reports, history)
            yield OpenReports(reports, history, history, [], unended)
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


def _standing_beside(newest: list[StoredReport], database: Database) -> list[StoredReport]:
    if newest[0].is_dirty or not newest[0].commit_sha:
        return []
    history = History(database)
    found = [one for one in history.reports_of_commit(newest[0].commit_sha) if not (one.is_dirty or one.is_pruned)]
    standing = []
    for index, old in enumerate(found):
        reruns = [one for one in found[index + 1 :] if _is_rerun(one, old)]
        failed = {error.test for error in history.errors_in(old) if error.result == FAILED} if reruns else ()
        if not reruns or not all(any(has_passed(database, test, one.id) for one in reruns) for test in failed):
            standing.append(old)
    return [one for one in standing if one not in newest]


def _is_rerun(later: StoredReport, old: StoredReport) -> bool:
    """Two reports that name neither their stage nor their Python may be from any two jobs."""
    if later.problem or later.stage != old.stage:
        return False
    if not any(old.counts.values()):  # it was lost, so only its name is known
        return later.source == old.source
    is_alike = (later.machine, later.source) == (old.machine, old.source)
    return is_alike and bool(old.python or old.stage)
