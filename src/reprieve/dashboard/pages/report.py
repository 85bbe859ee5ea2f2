"""`reprieve report`: the overview and one run's triage, in a file that stands alone."""

from dataclasses import dataclass

from reprieve import triage
from reprieve.dashboard import pipelines
from reprieve.dashboard.overview import Overview, ask_tracker, overview_of, read_board
from reprieve.dashboard.pages.html import render
from reprieve.dashboard.pages.summary import of_overview, of_run
from reprieve.dashboard.runs import RunView, view_of
from reprieve.dashboard.waivers import WaiverRow, with_bug_states
from reprieve.history.browsing import pipeline_of
from reprieve.history.queries import History
from reprieve.ingest.choosing import NoRun, ReportChoice
from reprieve.project import Project


@dataclass(frozen=True)
class StaticReport:
    """The overview and one run, for a file."""

    name: str
    overview: Overview
    rows: list[WaiverRow]
    triage: triage.Triage | None
    pipeline: pipelines.PipelineView | None

    @property
    def run(self) -> RunView | None:
        pipeline = self.pipeline.pipeline if self.pipeline else None
        return view_of(self.triage, pipeline) if self.triage and self.triage.reports else None

    def as_html(self) -> bytes:
        errors = list(map(str, self.triage.errors)) if self.triage else []
        values = {"overview": self.overview, "rows": self.rows, "run": self.run, "view": self.pipeline}
        return render("report.html", None, name=self.name, errors=errors, **values)

    def as_markdown(self) -> str:
        return (
            "\n\n".join(filter(None, [*of_run(self.run, self.pipeline, self.triage), *of_overview(self.overview)]))
            + "\n"
        )


def make_report(project: Project, choice: ReportChoice) -> StaticReport:
    pipeline, found = _pipeline(project, choice), None
    try:
        if pipeline is None or pipeline.pipeline.run:
            found = triage.triage(project, triage.TriageRequest(choice))
    except NoRun:
        if choice.run or choice.commit:
            raise
    board, bugs = read_board(project), ask_tracker(project)
    rows = with_bug_states(board.rows, bugs.by_reference)
    return StaticReport(project.name, overview_of(project, board, bugs), rows, found, pipeline)


def _pipeline(project: Project, choice: ReportChoice) -> pipelines.PipelineView | None:
    if choice.files or choice.commit or not project.has_history:
        return None
    with project.open_history() as database:
        run = choice.run or History(database).newest_run()
        if not choice.run and (later := pipelines.newest_without_run(database, run)):
            return later
        number = pipeline_of(database, run) if run else None
        return pipelines.stored_pipeline(database, number) if number else None
