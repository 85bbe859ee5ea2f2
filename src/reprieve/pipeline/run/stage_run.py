"""Running one stage through a runner, with a second start if the machine fails."""

import os
import shlex
import shutil
import sys
import threading
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from reprieve.config.settings import Start
from reprieve.errors import ReprieveError
from reprieve.history.pipelines import Outcomes
from reprieve.perf.gate import Excuse, GateContext
from reprieve.pipeline.plan.flags import Flags
from reprieve.pipeline.run.measuring import gate_stage
from reprieve.pipeline.run.result import StageResult, StageState
from reprieve.project import Project
from reprieve.results.conditions import flag_names
from reprieve.results.kinds import INFRASTRUCTURE, looks_like_outage
from reprieve.results.outcomes import FAILURES, PASSES, Attempt
from reprieve.runners import Job, Runner, Unserved, resources_of, stage_variables, strict_shell
from reprieve.runners.installing import install_first, site_in
from reprieve.runners.processes import Cancelled, ProcessEnding, last_words
from reprieve.runners.stage.order import StageOrder, WorkerOutput, gather, without_variant
from reprieve.runners.starting import Recipe, Surroundings, pytest_recipe
from reprieve.suite.stages import pattern_for
from reprieve.suite.stages.loading import EVERYTHING
from reprieve.suite.starts import USUAL
from reprieve.waivers.arguments import other_options
from reprieve.waivers.ids import id_key, lineage
from reprieve.waivers.render import render_line

if TYPE_CHECKING:
    from reprieve.plugin.context import StageJob

_SECONDS_TO_TIDY_UP = 15  # for the worker, which first has to end its own processes
_SECONDS_TO_SPARE = 120
_FILTERS = frozenset({"-k", "-m", "--deselect", "--splits"})


@dataclass(frozen=True)
class StageContext:
    """What all the stages of a pipeline share."""

    project: Project
    runner: Runner
    flags: Flags
    folder: Path  # for workspaces
    output: Path  # for logs and JUnit reports
    waivers: Path  # the list as it was at the start
    before: Path
    cancel: threading.Event
    after_merge: bool
    variables: dict[str, str] = field(default_factory=dict)


class StageRun:
    """Starts one stage's jobs, and fills in its result."""

    def __init__(self, context: StageContext, result: StageResult, usable: Outcomes) -> None:
        self.result = result
        self.workspaces: list[Path] = []
        self.has_started = False
        self._context = context
        self._config = context.project.config
        self._limits = self._config.runner
        self._planned = result.planned
        self._stage = result.planned.stage
        self._usable = usable
        self._kinds = context.project.kinds

    def run(self) -> None:
        start = time.monotonic()
        try:
            cause, node = self._start(None, is_last=False)
            if cause:
                self.result.notes.append(f"it was run again, because {cause}")
                self._start(node, is_last=True)
            gate_stage(self._context.project, self.result, self._gate_context(), self._measure_again)
        except Cancelled:
            self.result.state = StageState.ABORTED
        except Unserved as error:
            self.result.state, self.result.problems = StageState.UNSERVED, [error.message]
        except ReprieveError as error:
            self.result.state, self.result.problems = StageState.FAILED, [str(error)]
        if not self.result.findings:  # what was never judged must not be reused
            gated = (one for one in self.result.attempts if any(metric.gate for metric in one.metrics))
            self.result.tainted.update(one.name_in_stage for one in gated)
        self.result.seconds = time.monotonic() - start

    def tidy_up(self, *, is_output_shared: bool = False) -> None:
        """If the next pipeline may write to the same folder, the pages get a copy of the log."""
        logs = [path for workspace in self.workspaces if (path := workspace / "output.log").exists()]
        if logs:
            self.result.log = self._context.output / self._stage.name / "output.log"
            self.result.log.parent.mkdir(parents=True, exist_ok=True)
            with self.result.log.open("wb") as whole:
                for path in logs:
                    with path.open("rb") as part:
                        shutil.copyfileobj(part, whole)
            kept = self._context.folder / self._stage.name / "output.log"
            is_safe = not is_output_shared or kept == self.result.log
            self.result.kept_log = self.result.log if is_safe else shutil.copyfile(self.result.log, kept)
        if not self._context.flags.debug:
            for workspace in self.workspaces:
                shutil.rmtree(workspace, ignore_errors=True)
        elif self.workspaces and self._context.runner.shares_disk:
            self.result.enter = self._way_in(self.workspaces[-1])

    def _start(self, avoid: str | None, *, is_last: bool) -> tuple[str | None, str | None]:
        """Returns what went wrong with the machine, if anything, and its node."""
        workspace = self._new_workspace()
        try:
            ending = self._context.runner.run(self._job(workspace, avoid), self._context.cancel, self._is_stuck)
        except Cancelled:
            self._take(gather(workspace), only_passes=False)
            raise
        self.has_started = True
        found = gather(workspace)
        cause = ending.lost or self._machines_fault(found, is_last=is_last)
        self._take(found, only_passes=bool(ending.lost or (cause and not is_last)))
        if not cause or is_last:
            self._conclude(found, ending, cause, workspace)
        return cause, ending.node

    def _gate_context(self) -> GateContext:
        after_merge = self._context.after_merge
        excuses = {
            Excuse.ON_MAIN: True,
            Excuse.MERGED: after_merge,
            Excuse.FUNCTIONAL_ONLY: self._stage.functional_only,
        }
        platform = self.result.platform(is_remote=self._context.runner.is_remote)
        return GateContext(platform, after_merge, has_benchmarks=True, excuses=frozenset(filter(excuses.get, excuses)))

    def _measure_again(self, tests: set[str]) -> list[Attempt]:
        workspace = self._new_workspace()
        ending = self._context.runner.run(self._job(workspace, None, tests), self._context.cancel, self._is_stuck)
        if ending.lost:
            raise Unserved(f"a suspected regression could not be measured again: {ending.lost}")
        return gather(workspace).attempts

    def _new_workspace(self) -> Path:
        if self._context.cancel.is_set():
            raise Cancelled
        workspace = self._context.folder / self._stage.name / f"attempt-{len(self.workspaces) + 1}"
        workspace.mkdir(parents=True)
        self.workspaces.append(workspace)
        return workspace

    def _is_stuck(self, is_running: bool) -> bool:
        self.has_started |= is_running
        return False  # the worker keeps the time limits

    def _job(self, workspace: Path, avoid: str | None, only: set[str] | None = None) -> Job:
        stage, log = self._stage, workspace / "output.log"
        seconds = stage.timeout or self._limits.stage_timeout
        if stage.command:
            recipe = self._surroundings(workspace, USUAL).around(Recipe("", list(stage.launcher)), self._config.folder)
            command = [*recipe.command, *strict_shell(stage.command)]
        else:
            order = self._order(workspace, seconds)
            if only:
                order.targets = sorted(only)
                order.job |= {"only": order.targets, "shard": None, "done": {}}
            order.save(workspace)
            command = [sys.executable, "-P", "-m", "reprieve.runners.stage.worker", str(workspace), str(log)]
            seconds += _SECONDS_TO_SPARE
            recipe = Recipe("", [], stage_variables(stage, workspace))  # each process has its own for the rest
        command[:0] = install_first(self._config, stage, workspace, self._variables(workspace, USUAL))
        job = Job(stage.name, command, self._config.folder, log, recipe.variables, resources_of(stage), seconds)
        reads, writes = [self._context.waivers, self._context.before], [self._context.output / stage.name]
        return job._replace(
            avoid=avoid, grace=_SECONDS_TO_TIDY_UP, in_front=recipe.in_front, reads=reads, writes=writes
        )

    def _surroundings(self, workspace: Path, start: Start) -> Surroundings:
        (output := self._context.output / self._stage.name).mkdir(parents=True, exist_ok=True)
        site = site_in(workspace, self._stage)
        return Surroundings(self._config, self._stage, output, site, self._variables(workspace, start))

    def _recipe(self, workspace: Path, start: Start) -> Recipe:
        project, flags = self._context.project, self._context.flags
        python = project.interpreters.of(start, self._stage).pytest
        recipe = pytest_recipe(project.starts, start, project.launch_of(self._stage), python)
        recipe = self._surroundings(workspace, start).around(recipe, self._config.folder, has_journal=True)
        command = [
            *recipe.command,
            *("-p", "reprieve", "-o", f"cache_dir={workspace / 'cache'}"),
            *(("-vv", "--capture=no") if flags.detailed_log else ()),
            *((f"--basetemp={workspace / 'tmp'}",) if flags.debug and self._stage.ranks == 1 else ()),
        ]
        return replace(recipe, command=command)

    def _variables(self, workspace: Path, start: Start) -> dict[str, str]:
        project = self._context.project
        own = project.interpreters.of(start, self._stage).variables | stage_variables(self._stage, workspace)
        own |= self._context.variables
        if self._context.flags.detailed_log:
            own["PYTHONUNBUFFERED"] = "1"
        return own | dict(project.launch_of(self._stage).env)

    def _order(self, workspace: Path, seconds: float) -> StageOrder:
        planned, stage, starts = self._planned, self._stage, self._context.project.starts
        sound = (one for one in self.result.attempts if one.name_in_stage not in self.result.tainted)
        passed = {one.name_in_stage: one.protection for one in sound}
        job: StageJob = {
            "stage": stage.name if stage.platform else None,
            "platform": stage.platform,
            "waivers": str(self._context.waivers),
            "before": None if planned.targets is None else str(self._context.before),
            "shard": None if planned.durations is None else (stage.shard, stage.shards),
            "durations": planned.durations,
            "former": str(self._context.before),
            "has_own_filter": not _FILTERS.isdisjoint(flag_names(stage.pytest_args)),
            "is_inline": not stage.list,
            "unit_marks": stage.unit_marks,
            "has_ranks": stage.ranks > 1,
            "done": {test: one.protection for test, one in self._usable.items()} | passed,
        }
        overrides = (own for name, own in self._config.retry.stages.items() if pattern_for(name).match(stage.name))
        retry = self._config.retry._replace(**next(overrides, {}), stages={})._asdict()
        entries = [] if planned.entries == [EVERYTHING] else list(map(render_line, planned.entries))
        targets = [path for target in planned.targets or () for path in target.paths]
        used = [starts.of(entry.paths[0]) for entry in planned.entries] if entries else starts.of_whole_suite()
        used += map(starts.of, targets)
        return StageOrder(
            str(self._config.folder),
            {path: self._recipe(workspace, start) for path, start in {one.path: one for one in used}.items()},
            entries,
            targets,
            job,
            self._limits.test_timeout,
            seconds,
            retry,
            self._elsewhere(),
            [start._asdict() for start in self._config.starts if start in used],
        )

    def _elsewhere(self) -> list[str]:
        own = {entry.test for entry in self._planned.entries}
        paths = {id_key(path) for entry in self._planned.entries if not other_options(entry) for path in entry.paths}
        return [
            render_line(entry)
            for entry in (self._context.project.suite.entries(self._stage) if self._stage.shards > 1 else ())
            if entry.test not in own and not paths.isdisjoint(lineage(entry.paths[0])[1:]) and not other_options(entry)
        ]

    def _machines_fault(self, found: WorkerOutput, *, is_last: bool) -> str | None:
        failures = {one.name_in_stage: one.failure for one in found.attempts if one.outcome in FAILURES and one.failure}
        for test, failure in failures.items():
            if self._kinds.of(failure) == INFRASTRUCTURE:
                return f"the machine failed in {without_variant(test)}: {failure.headline[:200]}"
        passed = len({one.name_in_stage for one in found.attempts if one.outcome in PASSES})
        # Only another node can tell a sick one from broken code.
        if self._context.runner.is_remote and not is_last and looks_like_outage(len(failures), passed + len(failures)):
            return "nearly all its tests failed"
        return None

    def _take(self, found: WorkerOutput, *, only_passes: bool) -> None:
        """What a failing machine says against a test is not kept."""
        doubted = {one.name_in_stage for one in found.attempts if only_passes and one.outcome not in PASSES}
        number = len(self.workspaces)
        own = {one.name_in_stage for one in self.result.attempts}
        self.result.reused |= {test: self._usable[test] for test in found.reused if test not in own}
        self.result.attempts += [
            replace(one, worker=f"{number} {one.worker}") for one in found.attempts if one.name_in_stage not in doubted
        ]
        self.result.tainted |= found.tainted - doubted
        self.result.session = found.session or self.result.session

    def _conclude(self, found: WorkerOutput, ending: ProcessEnding, cause: str | None, workspace: Path) -> None:
        result = self.result
        if ending.lost:
            result.state, result.problems = StageState.INFRASTRUCTURE, [ending.lost]
            return
        result.problems = self._problems(found, ending, workspace)
        failures = [one.failure for one in result.results().values() if one.outcome in FAILURES]
        if any(failure is None or self._kinds.of(failure) != INFRASTRUCTURE for failure in failures) or (
            result.problems and not cause
        ):
            result.state = StageState.FAILED
        elif cause:
            result.state, result.problems = StageState.INFRASTRUCTURE, [cause, *result.problems]
        else:
            result.state = StageState.REUSED if result.reused and not result.attempts else StageState.PASSED

    def _problems(self, found: WorkerOutput, ending: ProcessEnding, workspace: Path) -> list[str]:
        if ending.timed_out:
            return ["it did not end within its time limit"]
        if ending.code or (found.problems is None and not self._stage.command):
            return [f"it ended with {ending}: {last_words(workspace / 'output.log')}"]
        is_whole = self._planned.targets is None and not self._stage.command
        attempts = self.result.attempts  # with no test, these are files that skipped themselves or are broken
        if found.problems or not is_whole or found.has_tests or any(one.failure or one.waived for one in attempts):
            return found.problems or []
        return [
            f"pytest ran no test: {attempts[0].test} skipped itself ({attempts[0].reason})"
            if attempts
            else "pytest ran no test"
        ]

    def _way_in(self, workspace: Path) -> str:
        surroundings = replace(self._surroundings(workspace, USUAL), stage=self._stage._replace(ranks=1))
        recipe = surroundings.around(Recipe("", []), self._config.folder)
        lines = [
            "#!/bin/sh",
            f"cd {shlex.quote(str(self._config.folder))} || exit",
            *(f"export {name}={shlex.quote(value)}" for name, value in recipe.environment(os.environ).items()),
            f'exec {shlex.join(recipe.command)} sh "$@"' if recipe.command else 'exec "${SHELL:-sh}" "$@"',
        ]
        (workspace / "enter.sh").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return shlex.join([*self._context.runner.shell(resources_of(self._stage)), "sh", str(workspace / "enter.sh")])
