from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from reprieve.cli import options, output, problems
from reprieve.cli.perf import findings_json
from reprieve.cli.plan import SETTINGS, AfterMerge, Base, BuildNumber, read_request
from reprieve.cli.progress import progress, stoppable
from reprieve.cli.triage import groups_json
from reprieve.errors import ReprieveError, place
from reprieve.pipeline.run import run_pipeline, wording
from reprieve.pipeline.run.execution import RunRequest
from reprieve.pipeline.run.result import DONE, Pipeline, PipelineVerdict, StageResult
from reprieve.project import Project
from reprieve.triage.wording import as_text

__all__ = ["SETTINGS", "command"]
_EXITS = {PipelineVerdict.PASSED: output.FINE, PipelineVerdict.FAILED: output.FINDINGS}
_COLOURS = {"passed": "green", "reused": "green", "failed": "red"}
_MOST_LIVE_FAILURES = 50


def command(
    context: typer.Context,
    base: Base = None,
    after_merge: AfterMerge = False,
    build_number: BuildNumber = None,
    stage: Annotated[str | None, typer.Option(metavar="NAME", help="Run this one stage of the plan.")] = None,
    plan: Annotated[Path | None, typer.Option(metavar="FILE", help="Follow a plan from `plan -o`.")] = None,
    runner: options.Runner = None,
    jobs: options.Jobs = None,
    out: Annotated[Path | None, typer.Option("--output", "-o", metavar="DIR", help="For logs and JUnit XML.")] = None,
    build_to: Annotated[Path | None, typer.Option(metavar="DIR", help="Only build, and put the outputs there.")] = None,
    builds_from: Annotated[Path | None, typer.Option(metavar="DIR", help="Take what --build-to wrote.")] = None,
    pytest_args: options.PytestArgs = None,
    python: options.Python = None,
    waives_file: options.WaivesFile = None,
    as_json: options.AsJson = False,
) -> None:
    """Run a pipeline, on this machine or on Slurm.

    Exits 0 if it passed, 1 if it failed, and 3 if it was aborted or some stage could not run.
    """
    asked = read_request(context, base, after_merge, build_number)
    if plan and (base or after_merge or asked.flags.selecting or asked.flags.post_merge):
        raise ReprieveError("--plan has already chosen the stages; only --stage can choose among them")
    project = Project.find(waives_file).on_branch(base)
    project.config = options.for_trials(project.config, python, None, pytest_args, runner)
    request = RunRequest(asked, plan, stage, jobs, out, build_to=build_to, builds_from=builds_from)
    with stoppable(), progress("tests") as on_progress:
        pipeline = run_pipeline(project, request, _Live(on_progress))
    output.warn(pipeline.warnings)
    (_show_json if as_json else _show)(pipeline)
    raise typer.Exit(_EXITS.get(pipeline.verdict, output.INCONCLUSIVE))


class _Live:
    """Tells the terminal of a pipeline as it goes."""

    def __init__(self, on_progress: Callable[[int, int], None]) -> None:
        self._on_progress = on_progress
        self._failures = 0

    def started(self, name: str) -> None:
        output.remark(f"[{name}] started")

    def test_failed(self, name: str, test: str) -> None:
        self._failures += 1
        if self._failures <= _MOST_LIVE_FAILURES:
            output.remark(f"[{name}] failed: {test}")

    def output(self, name: str, line: str) -> None:
        output.remark(f"[{name}] {line.expandtabs()}")

    def progress(self, done: int, total: int) -> None:
        self._on_progress(done, total)

    def ended(self, result: StageResult) -> None:
        if result.log:
            output.remark(f"[{result.name}] {result.state} after {result.seconds:,.0f} s")


def _show(pipeline: Pipeline) -> None:
    problems.show(pipeline.check_errors)
    if pipeline.triage:
        for line in as_text(pipeline.triage):
            output.say(line)
    for build in pipeline.builds:
        log = f" (see {place(build.log)})" if build.log and build.state not in DONE else ""
        output.say(
            f"{build.state:<14} build {build.name}{f': {build.problem}' if build.problem else ''}{log}",
            _COLOURS.get(build.state),
        )
    for result in pipeline.stages:
        output.say(wording.stage_line(result), _COLOURS.get(result.state, "yellow"))
        for line in wording.stage_details(result):
            output.say(f"{'':<15}{line}")
    for line, cause in pipeline.unproven.items():
        output.say(f"{line} is unwaived, and has not really passed: {cause}", "yellow")
    output.say(wording.verdict_line(pipeline), _COLOURS.get(pipeline.verdict, "yellow"))


def _show_json(pipeline: Pipeline) -> None:
    stages = [
        {"name": one.name, "state": one.state, **one.counts()}
        | {name: getattr(one, name) for name in ("problems", "notes", "seconds", "log", "junit", "enter")}
        for one in pipeline.stages
    ]
    output.show_json(
        verdict=pipeline.verdict,
        summary=wording.verdict_line(pipeline),
        pipeline=pipeline.id,
        partial=pipeline.is_partial,
        complete=pipeline.is_complete,
        missing=pipeline.missing,
        stages=stages,
        builds=[vars(build) for build in pipeline.builds],
        problems=problems.as_json(pipeline.check_errors),
        unproven=pipeline.unproven,
        groups=groups_json(pipeline.triage) if pipeline.triage else [],
        flaky=pipeline.triage.flaky if pipeline.triage else [],
        **findings_json(pipeline.findings),
        warnings=pipeline.warnings,
    )
