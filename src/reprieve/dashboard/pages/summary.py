"""The report as Markdown, for a job summary."""

from collections.abc import Callable

from reprieve.dashboard.overview import Overview
from reprieve.dashboard.pages.html import moment
from reprieve.dashboard.pipelines import PipelineRow, PipelineView
from reprieve.dashboard.runs import RunView
from reprieve.dashboard.waivers import WaiverRow
from reprieve.markdown import bullets, code, text
from reprieve.text import capped, counted
from reprieve.triage import Triage
from reprieve.triage.wording import as_markdown

_MOST_ITEMS, _MOST_VALUES, _LONGEST = 20, 8, 300


def of_run(run: RunView | None, view: PipelineView | None, triage: Triage | None) -> list[str]:
    parts = []
    if view:
        pipeline = view.pipeline
        parts += [f"## Pipeline {pipeline.number}: {pipeline.verdict}", _origin(pipeline), text(pipeline.summary or "")]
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
        [f"{_code(one.stage)}: {_code(one.problem or counted(one.failed, 'failure'))}" for one in overview.red],
    )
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
        [
            f"{_code(one.test)}: {counted(one.flakes, 'flake')} in {counted(one.runs, 'run')}"
            for one in overview.flakiest
        ],
    )
    if not overview.has_results:
        parts.append("The history has no results yet; `reprieve ingest` stores them.")
    return parts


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
