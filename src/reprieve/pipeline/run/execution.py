"""A plan under way: the check, the builds, the single-GPU stages and then the multi-GPU ones."""

import shutil
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from reprieve import triage
from reprieve.check.problems import ERROR
from reprieve.errors import ReprieveError
from reprieve.files import state_folder
from reprieve.git.tree import WorkTree
from reprieve.history import pipelines
from reprieve.ingest.choosing import ReportChoice
from reprieve.pipeline import plan
from reprieve.pipeline.plan import Plan, PlannedStage
from reprieve.pipeline.run import detail
from reprieve.pipeline.run.builds import BuildRequest, run_builds
from reprieve.pipeline.run.recording import PipelineRecorder
from reprieve.pipeline.run.result import DONE, Pipeline, StageResult, StageState, write_report
from reprieve.pipeline.run.reuse import Reuse, can_be_reused
from reprieve.pipeline.run.stage_run import StageContext, StageRun
from reprieve.pipeline.run.unwaived import FreedTests
from reprieve.pipeline.run.watching import Follower, Observer
from reprieve.pipeline.run.wording import metric_warnings
from reprieve.project import Project
from reprieve.runners import Resources, Runner, Unserved
from reprieve.runners.outputs import processor_of
from reprieve.suite.stages import Stage, takes_many_gpus
from reprieve.waivers.render import render_line

_KEPT_PIPELINES = 20
_SECONDS_BETWEEN_LOOKS = 0.5


@dataclass(frozen=True)
class RunRequest:
    """What a caller asks of a pipeline."""

    planning: plan.PlanRequest
    plan_file: Path | None = None
    stage: str | None = None  # the one stage of the plan to run
    jobs: int | None = None
    output: Path | None = None
    # For the bot.
    number: int | None = None
    holds_many_gpus: str | None = None  # why stages with several GPUs may not run
    blocks_unrun: bool = False  # a freed test that no stage runs is more than a warning
    # For machines that share no disk.
    build_to: Path | None = None  # then no stage runs
    builds_from: Path | None = None


class Execution:
    """Takes one pipeline from its plan to its verdict."""

    def __init__(
        self,
        project: Project,
        pipeline: Pipeline,
        recording: PipelineRecorder,
        runner: Runner,
        observer: Observer,
        request: RunRequest,
    ) -> None:
        self._project = project
        self._pipeline = pipeline
        self._plan = pipeline.plan
        self._flags = pipeline.plan.request.flags
        self._recording = recording
        self._observer = observer
        self._request = request
        self._waivers = pipeline.plan.waivers
        pipeline.warnings += map(str, self._waivers.bad_lines)
        folder = _new_folder(project, pipeline.id)
        (folder / ".waives.txt").write_bytes(self._waivers.file.splice({}, {}))
        (folder / ".before.txt").write_text(
            "".join(f"{render_line(one)}\n" for one in self._plan.before), encoding="utf-8"
        )
        output = (request.output or folder).absolute()
        try:
            output.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ReprieveError(f"cannot be created: {error.strerror}", output) from None
        self._context = StageContext(
            project,
            runner,
            self._flags,
            folder,
            output,
            folder / ".waives.txt",
            folder / ".before.txt",
            threading.Event(),
            self._plan.request.after_merge or recording.is_on_main,
        )
        self._unwaived = FreedTests(project, self._plan)
        self._tree: WorkTree | None = None
        self._reuse = partial(Reuse, project, self._waivers.entries, is_built_elsewhere=request.builds_from is not None)
        self._known = self._reusable = self._reuse([])
        self._followers: dict[str, Follower] = {}
        self._unbuilt: dict[str, str] = {}  # by processor: why

    @property
    def _fails_fast(self) -> bool:
        return not self._flags.disable_fail_fast and not self._plan.request.after_merge

    def run(self) -> None:
        with self._recording.showing_life(lambda: detail.under_way(self._pipeline, self._followers.copy())):
            self._run()

    def _run(self) -> None:
        pipeline = self._pipeline
        if self._plan.needs_check:
            from reprieve.check import check

            problems = check(self._project, base=self._plan.request.base).problems
            pipeline.check_errors = [problem for problem in problems if problem.severity == ERROR]
        obstacle = "the check failed" if pipeline.check_errors and self._fails_fast else self._build()
        self._look_back()
        for is_multi in (False, True):
            stages = [one for one in pipeline.stages if one.planned.stage.multi_gpu == is_multi]
            self._run_stages(stages, obstacle)
            # Multi-GPU time is dear, so it waits for the others even without fail-fast.
            if not self._plan.request.after_merge and (
                bad := [one for one in stages if one.state in (StageState.FAILED, StageState.INFRASTRUCTURE)]
            ):
                obstacle = obstacle or f"{bad[0].name} did not pass"

    def conclude(self, full: Plan | None) -> None:
        """`full` is the plan that partial runs have to add up to, if that is known."""
        pipeline, tree = self._pipeline, None
        if self._tree and (changed := self._tree.after_run()):
            pipeline.warnings.append(f"{changed} changed during the run, so none of its results will be reused")
        elif self._tree:
            tree = self._tree.key
        self._add_up(full)
        pipeline.warnings += metric_warnings(pipeline)
        pipeline.run = self._recording.run
        # The verdict goes first, or the triage would take the run for an unfinished one.
        self._recording.update(tree=tree, verdict=pipeline.verdict.value, is_complete=pipeline.is_complete)
        if self._recording.run and any(one.counts()["failed"] or one.counts()["flaky"] for one in pipeline.stages):
            pipeline.triage = triage.triage(
                self._project, triage.TriageRequest(ReportChoice(run=self._recording.run), waivers=self._waivers)
            )
        self._recording.update(detail=detail.at_end(pipeline))

    def _build(self) -> str | None:
        builds, asked, context = self._project.config.builds, self._request, self._context
        if not builds or not (self._plan.needs_build or asked.build_to):
            return None
        request = BuildRequest(
            self._processors(), not self._flags.disable_reuse_test, asked.builds_from, asked.build_to
        )
        self._pipeline.builds = run_builds(self._project, context.runner, context.folder, self._follower, request)
        cpus = {build.name: build.cpu for build in builds}
        for bad in (one for one in self._pipeline.builds if one.state not in DONE):
            if not (cpu := cpus[bad.name]) or bad.state is not StageState.UNSERVED:
                return f"the build {bad.name} did not pass"
            self._unbuilt[cpu] = f"the build {bad.name} did not pass"
        return None

    def _processors(self) -> set[str]:
        """With --build-to, each machine builds for those that it has."""
        stages = [one.stage for one in self._plan.stages if self._request.stage in (None, one.stage.name)]
        wanted = set(map(processor_of, stages)) or {processor_of(None)}
        for build in self._project.config.builds if self._request.build_to else ():
            try:
                if build.cpu in wanted:
                    self._context.runner.check(Resources(pool=build.pool, cpu=build.cpu))
            except Unserved as error:
                wanted.discard(build.cpu)
                self._pipeline.warnings.append(f"the build {build.name} is left to another machine: {error.message}")
        return wanted

    def _follower(self, name: str) -> Follower:
        return self._followers.setdefault(name, Follower(name, self._observer, streams=self._flags.detailed_log))

    def _look_back(self) -> None:
        """After the builds, which may write source files."""
        self._tree = WorkTree(self._project.code)
        self._recording.update(tree=self._tree.key)
        runs, wanted = self._recording.earlier_runs(self._tree.key), self._flags.reuse_test
        self._known = self._reuse(runs)
        usable = (
            []
            if self._flags.disable_reuse_test or self._flags.debug
            else [one for one in runs if not wanted or one.pipeline == wanted]
        )
        self._reusable = self._reuse(usable)
        if wanted not in (None, 0, self._pipeline.id) and not usable and not self._flags.disable_reuse_test:
            self._pipeline.warnings.append(f"pipeline {wanted} ran on another tree, so nothing is reused")

    def _run_stages(self, stages: list[StageResult], obstacle: str | None) -> None:
        runs = []
        for result in stages:
            usable = self._reusable.tests(result.planned, partial(self._unwaived.is_enough, result.planned.stage))
            usable = {test: one for test, one in usable.items() if can_be_reused(one)}
            if self._settle(result, usable, obstacle):
                self._finish(result)
            else:
                runs.append(StageRun(self._context, result, usable))
        with ThreadPoolExecutor(self._context.runner.jobs) as threads:
            running = {threads.submit(self._run_stage, run): run for run in runs}
            try:
                self._wait(running)
            except BaseException:
                self._context.cancel.set()
                _whatever_comes(partial(self._wait, running))  # what has finished is worth keeping
                raise

    def _settle(self, result: StageResult, usable: pipelines.Outcomes, obstacle: str | None) -> bool:
        """Whether the stage has its state without running."""
        planned = result.planned
        if earlier := self._reusable.stage(planned, self._plan, usable):
            result.state, result.reused = StageState.REUSED, earlier.outcomes
            result.notes.append(f"from pipeline {earlier.pipeline}")
        elif planned.maintenance:
            result.state, result.problems = StageState.MAINTENANCE, [planned.maintenance]
        elif self._is_empty(planned):
            result.state = StageState.EMPTY
        elif obstacle := obstacle or self._unbuilt.get(processor_of(planned.stage)) or self._hold_on(planned.stage):
            result.state, result.problems = StageState.BLOCKED, [obstacle]
        elif not planned.entries and not planned.stage.command:
            result.state, result.problems = StageState.FAILED, [f"the list {planned.stage.list} has no test for it"]
        else:
            return False
        return True

    def _is_empty(self, planned: PlannedStage) -> bool:
        return not planned.entries and bool(self._project.suite.entries(planned.stage))

    def _hold_on(self, stage: Stage) -> str | None:
        return self._request.holds_many_gpus if takes_many_gpus(stage) else None

    def _add_up(self, full: Plan | None) -> None:
        pipeline, plan = self._pipeline, full or self._plan
        own = {one.name: one.outcomes(pipeline.id) for one in pipeline.stages if one.state in DONE}
        outcomes = {}
        for one in plan.stages:
            earlier = self._known.stage(one, plan, self._known.tests(one, lambda *_: True))
            if plan is self._plan and one.stage.name in own:
                outcomes[one.stage.name] = own[one.stage.name]
            elif earlier or self._is_empty(one):
                outcomes[one.stage.name] = earlier.outcomes if earlier else {}
        paused = {one.stage.name for one in plan.stages if one.maintenance} - outcomes.keys()
        names = (one.stage.name for one in plan.stages)
        pipeline.missing = [name for name in names if full is None or not (name in paused or name in outcomes)]
        pipeline.unproven, warnings = self._unwaived.judge(outcomes, paused, blocks_unrun=self._request.blocks_unrun)
        pipeline.warnings += warnings

    def _run_stage(self, run: StageRun) -> None:
        run.run()
        if run.result.state is StageState.FAILED and self._fails_fast:
            self._context.cancel.set()  # here, or this thread would start the next stage first

    def _wait(self, running: dict[Future[None], StageRun]) -> None:
        while running:
            ended = wait(running, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED).done
            for run in running.values():
                if run.has_started:
                    self._follower(run.result.name).read(run.workspaces)
            done = sum(follower.done for follower in self._followers.values())
            self._observer.progress(done, done + sum(follower.left for follower in self._followers.values()))
            for future in ended:
                run = running.pop(future)
                future.result()
                run.tidy_up(is_output_shared=self._request.number is None)
                self._finish(run.result)

    def _finish(self, result: StageResult) -> None:
        planned, number = result.planned, self._pipeline.id
        keys = self._known.family_key(planned), self._known.key(planned, self._plan)
        run = pipelines.StoredStage(number, result.name, *keys, result.state.value, result.outcomes(number))
        self._recording.add(result, run, is_remote=self._context.runner.is_remote)
        self._known.add(run)
        write_report(result, self._context.output)
        self._observer.ended(result)


def _whatever_comes(work: Callable[[], None]) -> None:
    """A second Ctrl-C must not leave processes behind."""
    while True:
        try:
            return work()
        except KeyboardInterrupt:
            continue


def _new_folder(project: Project, number: int) -> Path:
    home = state_folder(project.config.folder) / "pipelines"
    try:
        for old in sorted(home.glob("*"), key=lambda path: path.stat().st_mtime)[: -_KEPT_PIPELINES + 1]:
            shutil.rmtree(old, ignore_errors=True)
        shutil.rmtree(home / str(number), ignore_errors=True)  # from a history that has since been replaced
        (home / str(number)).mkdir(parents=True)
    except OSError as error:
        raise ReprieveError(f"cannot be written: {error.strerror}", home) from None
    return home / str(number)
