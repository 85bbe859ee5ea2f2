from collections.abc import Iterable
from typing import Annotated

import typer

from reprieve.cli import options, origin, output
from reprieve.ingest.choosing import OpenReports, open_reports
from reprieve.perf.gate import IF_INTENDED, MetricFinding, MetricState
from reprieve.perf.judge import MetricGate
from reprieve.project import Project
from reprieve.text import counted

_NO_METRIC = "the reports hold no metric of a test that passed; record one with the fixture record_metric"


def command(
    files: origin.Files = None,
    run: origin.Run = None,
    commit: origin.StoredCommit = None,
    only_new: Annotated[
        bool, typer.Option("--only-new", help="Only warn of what the main branch has too, as for a pull request.")
    ] = False,
    branch: origin.Branch = None,
    stage: origin.Stage = None,
    platform: origin.Platform = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Judge the metrics in reports against the main branch's history.

    Exits 1 on a regression, or a metric that is missing or has changed its unit; 2 on a value that is no number;
    3 if there is too little history, or nothing to judge.
    """
    project = Project.find(waives_file)
    choice, waivers = origin.read_choice(project, files, run, commit, branch, stage, platform), project.matcher()
    with open_reports(project, choice) as opened:
        gate, findings = MetricGate(project, opened.history), []
        for report in opened.reports:
            findings += gate.judge_report(opened.home, report, waivers, every=True, only_new=only_new)
    output.warn(f"{one.test}: {one.drift}" for one in findings if one.drift)
    output.warn(f"{report.source} is incomplete: {report.problem}" for report in opened.reports if report.problem)
    if not findings and not opened.errors:
        output.warn([_NO_METRIC])
    for error in opened.errors:
        output.error(str(error))
    code = _exit_code(findings, opened)
    if as_json:
        verdict = ("passed", "failed", "bad input", "inconclusive")[code]
        output.show_json(verdict=verdict, **findings_json(findings), errors=list(map(str, opened.errors)))
    else:
        _show(findings)
    raise typer.Exit(code)


def findings_json(findings: Iterable[MetricFinding]) -> dict[str, object]:
    rows = [
        {
            **{name: getattr(one, name) for name in ("test", "platform", "state", "message", "drift")},
            "metric": one.metric.name,
            **{name: getattr(one.metric, name) for name in ("value", "unit", "better", "gate")},
            "baseline": one.gate and one.gate.baseline,
            "limit": one.gate and one.gate.limit,
            "on_main": one.is_on_main,
            "excuse": one.excuse if one.state is not MetricState.OK else None,
        }
        for one in findings
    ]
    return {
        "regressions": [row for row in rows if row["state"] is MetricState.REGRESSION and row["gate"]],
        "metrics": rows,
    }


def _exit_code(findings: list[MetricFinding], opened: OpenReports) -> int:
    states = {finding.state for finding in findings if not finding.excuse}
    if opened.errors or MetricState.INVALID in states:
        return output.BAD_INPUT
    if any(finding.blocks for finding in findings):
        return output.FINDINGS
    is_open = MetricState.NO_BASELINE in states or not findings or any(one.problem for one in opened.reports)
    return output.INCONCLUSIVE if is_open else output.FINE


def _show(findings: list[MetricFinding]) -> None:
    for finding in sorted(findings, key=lambda one: (one.state is not MetricState.OK, one.fails)):
        if finding.state is MetricState.OK:
            output.say(f"{finding.state:<12}{finding.line}", "green")
            continue
        note = (
            f"; only a warning, as {finding.excuse}"
            if finding.excuse
            else "; the main branch has it too" * finding.is_on_main
        )
        colour = "red" if finding.blocks else "yellow"
        output.say(f"{finding.state.replace('_', ' '):<12}{finding.line}{note}", colour)
        if not finding.excuse and finding.way_to_accept:
            output.say(f"{'':<12}{IF_INTENDED} {finding.way_to_accept}")
    states = [finding.state for finding in findings]
    if states:
        tally = ", ".join(f"{states.count(one):,} {one.replace('_', ' ')}" for one in MetricState if one in states)
        output.say(f"{counted(len(states), 'metric')}: {tally}.")
