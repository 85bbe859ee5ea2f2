from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated

import typer

from reprieve.cli import options, output
from reprieve.errors import place
from reprieve.evidence.change_points import can_find_changes
from reprieve.perf.gate import amount
from reprieve.perf.trends import NO_CHANGE_POINTS, Trend, idle_entries, trends
from reprieve.project import Project
from reprieve.text import counted


def command(
    test: Annotated[str | None, typer.Argument(metavar="[TEST]", help="A test, class, file or folder.")] = None,
    metric: Annotated[str | None, typer.Option(metavar="NAME", help="Only this metric.")] = None,
    platform: Annotated[str | None, typer.Option(help="Only this platform.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Show the main branch's metrics: each one's baseline, its drift, and the commits at which it changed."""

    project, found = Project.find(), []
    if project.has_history:
        with project.open_history() as database:
            found = list(trends(project, database, test and project.target(test).test, metric, platform))
    output.warn([] if can_find_changes() else [NO_CHANGE_POINTS])
    is_everything = not (test or metric or platform)
    idle = idle_entries(project, found) if is_everything else []
    for entry in idle:
        where = f" on {entry.platform}" if entry.platform else ""
        output.warn([f"{place(project.baselines)}: the history has no {entry.metric} of {entry.test}{where}"])
    if as_json:
        output.show_json(series=[asdict(trend.chart(is_whole=True)) for trend in found])
        return
    for trend in found:
        _show(trend)
    if not found:
        output.say("The history has no such metric from a main branch. Record one, and `reprieve ingest` its report.")


def _show(trend: Trend) -> None:
    series, gate = trend.series, trend.gate
    output.say(f"{trend.test} on {trend.platform}: {trend.name}, {trend.state}", "red" if trend.alarms else None)
    level = f"; baseline {amount(gate.baseline)}, limit {amount(gate.limit)}" if gate else ""
    output.say(
        f"  {counted(len(series.steps), 'value')}, the last {amount(series.steps[-1].value, series.unit)}{level}"
    )
    if entry := series.entry:
        how = "pinned" if entry.pinned else "accepted"
        output.say(f"  {'retired' if entry.retired else how}: {entry.reason}")
    if trend.drift:
        output.say(f"  {trend.drift}", "yellow")
    for change in trend.changes():
        commits = f"{(change.last_before or '?')[:10]}..{(change.first_after or '?')[:10]}"
        verdict = "worse" if change.is_worse else "better"
        how = f"{amount(change.before)} to {amount(change.after, series.unit)}, {verdict}"
        output.say(f"  {datetime.fromtimestamp(change.time, UTC):%Y-%m-%d} {change.size:+.1%} in {commits}: {how}")
