from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

import typer

from reprieve.cli import options, origin, output
from reprieve.perf.findings import IF_INTENDED, MetricFinding, MetricState
from reprieve.project import Project
from reprieve.text import counted

if TYPE_CHECKING:
    from reprieve.triage.judging import Judgement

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
    from reprieve.triage.judging import judge_reports

    project = Project.find(waives_file)
    choice = origin.read_choice(project, files, run, commit, branch, stage, platform)
    result = judge_reports(project, choice, only_new=only_new)
    output.warn(f"{one.test}: {one.drift}" for one, _ in result.findings if one.drift)
    output.warn(f"{report.source} is incomplete: {report.problem}" for report in result.incomplete)
    output.warn([] if result.findings or result.errors else [_NO_METRIC])
    for error in result.errors:
        output.error(str(error))
    code = _exit_code(result)
    if as_json:
        verdict = ("passed", "failed", "bad input", "inconclusive")[code]
        output.show_json(verdict=verdict, **findings_json(result.findings), errors=list(map(str, result.errors)))
    else:
        _show(result)
    raise typer.Exit(code)


def findings_json(findings: Iterable[tuple[MetricFinding, str | None]]) -> dict[str, object]:
    rows = [
        {
            **{name: getattr(one, name) for name in ("test", "platform", "state", "message", "drift")},
            "metric": one.metric.name,
            **{name: getattr(one.metric, name) for name in ("value", "unit", "better", "gate")},
            "baseline": one.gate and one.gate.baseline,
            "limit": one.gate and one.gate.limit,
            "on_main": one.is_on_main,
            "excuse": excuse if one.state is not MetricState.OK else None,
        }
        for one, excuse in findings
    ]
    return {
        "regressions": [row for row in rows if row["state"] is MetricState.REGRESSION and row["gate"]],
        "metrics": rows,
    }


def _exit_code(result: "Judgement") -> int:
    states = {finding.state for finding, excuse in result.findings if not excuse}
    if result.errors or MetricState.INVALID in states:
        return output.BAD_INPUT
    if states - {MetricState.OK, MetricState.NO_BASELINE}:
        return output.FINDINGS
    is_open = MetricState.NO_BASELINE in states or result.incomplete or not result.findings
    return output.INCONCLUSIVE if is_open else output.FINE


def _show(result: "Judgement") -> None:
    for finding, excuse in sorted(
        result.findings, key=lambda pair: (pair[0].state is not MetricState.OK, pair[0].fails)
    ):
        if finding.state is MetricState.OK:
            output.say(f"{finding.state:<12}{finding.line}", "green")
            continue
        note = f"; only a warning, as {excuse}" if excuse else "; the main branch has it too" * finding.is_on_main
        colour = "red" if finding.fails and not excuse else "yellow"
        output.say(f"{finding.state.replace('_', ' '):<12}{finding.line}{note}", colour)
        if not excuse and finding.way_to_accept:
            output.say(f"{'':<12}{IF_INTENDED} {finding.way_to_accept}")
    states = [finding.state for finding, _ in result.findings]
    if states:
        tally = ", ".join(f"{states.count(one):,} {one.replace('_', ' ')}" for one in MetricState if one in states)
        output.say(f"{counted(len(states), 'metric')}: {tally}.")
