"""`reprieve report`: the overview and one run's triage, in a file that stands alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from reprieve import triage
from reprieve.dashboard import pipelines
from reprieve.dashboard.overview import Overview, ask_tracker, overview_of, read_board
from reprieve.dashboard.pages.html import moment, render
from reprieve.dashboard.payoff import Payoff
from reprieve.dashboard.pipelines import PipelineRow, PipelineView
from reprieve.dashboard.red import RedStage
from reprieve.dashboard.runs import RunView, view_of
from reprieve.dashboard.waivers import WaiverRow, with_bug_states
from reprieve.history.browsing import pipeline_of
from reprieve.history.queries import History
from reprieve.ingest.choosing import NoRun, ReportChoice
from reprieve.markdown import bullets, code, text
from reprieve.project import Project
from reprieve.text import capped, counted
from reprieve.triage import Triage
from reprieve.triage.flaky.wording import cost_in_words, rate_in_words
from reprieve.triage.wording import as_markdown

_MOST_ITEMS, _MOST_VALUES, _LONGEST = 20, 8, 300
_MOST_CAUSES = _MOST_TESTS = 3  # of a red stage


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
            found = triage.triage(project, triage.TriageRequest(replace(choice, with_its_commit=not pipeline)))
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


def of_run(run: RunView | None, view: PipelineView | None, triage: Triage | None) -> list[str]:
    parts = []
    if view:
        pipeline = view.pipeline
        parts += [f"## Pipeline {pipeline.number}: {pipeline.state}", _origin(pipeline), text(pipeline.summary or "")]
        steps = [
            " ".join([f"{_code(one.name)}: {one.state}", *map(_code, one.remarks[-1:])]) for one in view.not_passed
        ]
        parts.append(bullets(steps, _MOST_ITEMS))
    elif run:
        parts += [f"## The run: {run.verdict}", _origin(run)]
    return parts + ([as_markdown(triage)] if triage else [])


def of_overview(overview: Overview) -> list[str]:
    parts = ["## Waivers", f"{counted(overview.waivers, 'waiver')}.{_trend(overview)}"]
    parts.append("\n".join(_tally(facet, counts) for facet, counts in overview.by.items() if counts))
    parts += _section("Warnings", list(map(_code, overview.warnings)))
    parts += _section(
        "Red on the main branch",
        [line for one in overview.red for line in _red_lines(one)],
    )
    parts += _section("What the loop has paid", _payoff_lines(overview.payoff))
    parts += _waivers("Ready to release", overview.ready, lambda row: counted(row.clean_runs, "clean run"))
    parts += _waivers(
        "Partly ready",
        overview.partly_ready,
        lambda row: f"{row.proven_tests:,} of {counted(row.tests, 'test')} proven somewhere",
    )
    parts += _waivers("Overdue", overview.overdue, lambda row: f"due on {row.until}")
    parts += _waivers("Closed bug, but still failing", overview.closed_but_failing, lambda row: _code(row.error or ""))
    parts += _section(
        "The flakiest tests",
        [f"{_code(one.test)}: {rate_in_words(one)}; {cost_in_words(one)}" for one in overview.flakiest],
    )
    if not overview.has_results:
        parts.append("The history has no results yet; `reprieve ingest` stores them.")
    return parts


def _red_lines(stage: RedStage) -> list[str]:
    lines = [f"{_code(stage.stage)}: {_code(stage.problem or counted(stage.failed, 'failure'))}"]
    for cause in stage.causes[:_MOST_CAUSES]:
        more = f" and {cause.count - _MOST_TESTS:,} more" if cause.count > _MOST_TESTS else ""
        lines.append(f"{', '.join(map(_code, cause.tests[:_MOST_TESTS]))}{more}: {_code(cause.error)}")
    return lines


def _payoff_lines(payoff: Payoff) -> list[str]:
    relapses = counted(payoff.relapses, "relapse")
    returned = f"{counted(payoff.given_back, 'test')} given back in {payoff.days} days, with {relapses}"
    lost = f"{counted(payoff.lost_runs, 'run')} and {payoff.lost_minutes:,.0f} minutes lost to flakes"
    return [returned] * bool(payoff.given_back) + [lost] * bool(payoff.flaky_tests)


def _origin(one: RunView | PipelineRow) -> str:
    commit, branch = one.commit and f", at {_code(one.commit[:10])}", one.branch and f" on {_code(one.branch)}"
    return f"{moment(one.time)}{commit or ''}{branch or ''}"


def _trend(overview: Overview) -> str:
    today = overview.over_time[-1].day
    earlier = [one for one in overview.over_time if (today - one.day).days >= 30]
    return f" Thirty days ago there were {earlier[-1].waivers:,}." if earlier else ""


def _tally(facet: str, counts: dict[str, int]) -> str:
    values = [f"{_code(name)} {count:,}" for name, count in counts.items()]
    return f"- By {facet}: {', '.join(capped(values, _MOST_VALUES))}"


def _waivers(title: str, rows: list[WaiverRow], remark: Callable[[WaiverRow], str]) -> list[str]:
    names = (" ".join(map(_code, filter(None, (row.test, row.platform, row.reason, row.owner)))) for row in rows)
    return _section(title, [f"{name}: {remark(row)}" for name, row in zip(names, rows, strict=True)])


def _section(title: str, items: list[str]) -> list[str]:
    return [f"### {title}", bullets(items, _MOST_ITEMS)] if items else []


def _code(text: str) -> str:
    return code(text[:_LONGEST])
