"""`reprieve run`: from flags to one verdict."""

from dataclasses import replace

from reprieve.errors import ReprieveError
from reprieve.git.tree import WorkTree
from reprieve.history import pipelines
from reprieve.pipeline.plan import make_plan
from reprieve.pipeline.plan.document import read_plan
from reprieve.pipeline.plan.selection import stages_named
from reprieve.pipeline.run.execution import Execution, RunRequest
from reprieve.pipeline.run.recording import PipelineRecorder
from reprieve.pipeline.run.result import Pipeline, StageResult
from reprieve.pipeline.run.watching import Observer
from reprieve.project import Project
from reprieve.runners.opening import open_runner
from reprieve.suite.starts import USUAL


def run_pipeline(project: Project, request: RunRequest, observer: Observer) -> Pipeline:
    with project.open_history() as database:
        may_reuse = not request.planning.flags.disable_reuse_test
        last_report = pipelines.last_report_for(database, WorkTree(project.code).key, even_if_complete=may_reuse)
    # Machines that each run one stage have histories of their own, and must still agree on the shards.
    asked = replace(request.planning, last_report=last_report, uses_history=request.stage is None)
    plan = read_plan(project, request.plan_file) if request.plan_file else make_plan(project, asked)
    if request.plan_file:
        plan.request = replace(plan.request, flags=plan.request.flags.with_manner_of(asked.flags))
    chosen = [one for one in plan.stages if request.stage in (None, one.stage.name)]
    if request.stage is not None and not chosen:
        stages_named(project.suite.stages, [request.stage], "--stage")
        raise ReprieveError(f"this plan has no stage {request.stage}; give the flags that `plan` had, or its --plan")
    if (request.build_to or request.builds_from) and not any(build.outputs for build in project.config.builds):
        raise ReprieveError("--build-to and --builds-from need a table [builds.NAME] with outputs")
    chosen = [] if request.build_to else chosen
    is_on_the_host = any(not (one.stage.command or one.stage.image) for one in chosen)
    if is_on_the_host and not project.config.builds and not project.config.starts:  # a build may install it
        project.interpreters.of(USUAL, None).require_plugin()
    plan.needs_check &= request.stage is None
    is_partial = plan.is_partial or len(chosen) < len(plan.stages)
    flags = plan.request.flags
    full = (
        plan
        if request.plan_file or not plan.is_partial
        else make_plan(project, replace(asked, flags=flags.unrestricted()))
    )
    recording = PipelineRecorder(project, flags, last_report, request.number)
    pipeline = Pipeline(
        recording.id, plan, list(map(StageResult, chosen)), warnings=list(plan.warnings), is_partial=is_partial
    )
    with open_runner(project.config, request.jobs, is_urgent=flags.high_priority) as runner:
        if flags.high_priority and runner.shares_disk and not (runner.is_remote and project.config.slurm.high_priority):
            pipeline.warnings.append("--high-priority has no effect without Slurm and the setting slurm.high-priority")
        execution = Execution(project, pipeline, recording, runner, observer, request)
        try:
            execution.run()
        except KeyboardInterrupt:
            pipeline.is_interrupted = True
    execution.conclude(None if request.plan_file and plan.is_partial else full)
    return pipeline
