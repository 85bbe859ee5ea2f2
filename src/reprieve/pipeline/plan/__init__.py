"""`reprieve plan`: which stages a run has, which tests each has, and why."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date

from reprieve.errors import ReprieveError
from reprieve.git.tree import WorkTree
from reprieve.pipeline.plan.change import FreedLine, FreedLineFinder, pauses_in_effect, read_change
from reprieve.pipeline.plan.flags import Flags
from reprieve.pipeline.plan.selection import StageSelector
from reprieve.pipeline.plan.splitting import Recorded, Splitter
from reprieve.project import Project
from reprieve.suite.stages import Stage, pattern_for
from reprieve.text import counted
from reprieve.waivers.document import Document, load_waivers
from reprieve.waivers.entry import Entry


@dataclass(frozen=True)
class PlanRequest:
    """What a caller asks of a plan."""

    flags: Flags = field(default_factory=Flags)
    base: str | None = None
    after_merge: bool = False  # the main branch's own pipeline
    build_number: int | None = None
    uses_history: bool = True  # for durations
    last_report: int | None = None  # of the history, if the caller has chosen


@dataclass
class PlannedStage:
    """One stage, with its share of the tests."""

    stage: Stage
    why: list[str]
    entries: list[Entry]
    targets: list[Entry] | None = None  # if it is narrowed to freed tests
    durations: dict[str, float] | None = None  # if it takes its share of the collected tests
    maintenance: str | None = None
    whole: "PlannedStage | None" = None  # the same stage, were it not narrowed

    @property
    def tests(self) -> list[str]:
        return [entry.test for entry in (self.entries if self.targets is None else self.targets)]


@dataclass
class Plan:
    """All that a run is to do."""

    request: PlanRequest
    waivers: Document  # in effect
    stages: list[PlannedStage]
    overrides: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    freed: list[FreedLine] = field(default_factory=list)
    before: list[Entry] = field(default_factory=list)  # the list at the base, if anything is freed
    is_list_only: bool = False  # nothing else has changed
    needs_check: bool = False
    needs_build: bool = True

    @property
    def is_partial(self) -> bool:
        return bool(self.request.flags.restricting or self.request.flags.debug)


def splitter_for(project: Project, request: PlanRequest, waivers: Document | None = None) -> Splitter:
    def recorded() -> Recorded:
        if not request.uses_history or not project.has_history:
            return {}
        from reprieve.history import pipelines

        with project.open_history() as database:
            last = request.last_report
            if last is None:
                last = pipelines.last_report_for(database, WorkTree(project.code).key, even_if_complete=False)
            return pipelines.durations(database, last)

    return Splitter(project.suite, (waivers or load_waivers(project.config)).entries, recorded)


def make_plan(project: Project, request: PlanRequest) -> Plan:
    flags, suite = request.flags, project.suite
    change = read_change(project, request.base)
    splitter = splitter_for(project, request, change.waivers)
    selection = StageSelector(
        suite.stages, flags, project.config.platforms, after_merge=request.after_merge, build=request.build_number
    )
    selection.select([] if request.after_merge else change.paths, project.config.paths)
    overrides = [f"{cause} overrides {flag}" for cause, flag in selection.overrides]
    plan = Plan(request, change.waivers, [], overrides, needs_check=change.touches_list or flags.stage_list == ())
    why = selection.why
    if change.touches_list and not request.after_merge:
        plan.freed = list(FreedLineFinder(project, splitter, list(change.before), change.waivers.entries).find())
        plan.before, plan.is_list_only = list(change.before) if plan.freed else [], not change.paths
        if plan.is_list_only and not flags.selecting and not flags.disable_cbts:
            why = {}
            plan.overrides += [f"a change to the list only overrides {flag}" for flag in flags.given("post_merge")]
    plan.stages = [_whole(stage, why[stage.name], splitter) for stage in suite.stages if stage.name in why]
    _add_freed(plan, suite.stages, splitter)
    plan.needs_build = bool(flags.restricting) or any(not one.stage.docs for one in plan.stages)
    plan.overrides += [
        f"--disable-reuse-test overrides {one}" for one in flags.given("reuse_test") if flags.disable_reuse_test
    ]
    _pause(project, plan)
    plan.warnings += (f"the pattern {pattern} of the stage files matches no stage" for pattern in suite.idle_patterns)
    plan.warnings += [*_missing_shards(project, plan), *_freed_and_not_run(plan)]
    if flags.debug and (len(plan.stages) != 1 or (flags.stage_list is None and len(suite.stages) > 1)):
        raise ReprieveError("--debug needs exactly one stage in --stage-list")
    return plan


def _whole(stage: Stage, why: list[str], splitter: Splitter) -> PlannedStage:
    durations = splitter.durations(stage.platform) if splitter.is_by_tests(stage) else None
    return PlannedStage(stage, why, splitter.entries(stage), durations=durations)


def _add_freed(plan: Plan, stages: list[Stage], splitter: Splitter) -> None:
    planned = {one.stage.name: one for one in plan.stages}
    served: set[str] = set()
    for stage in stages:
        own = [freed for freed in plan.freed if stage.name in freed.stages]
        why = [f"it has tests that were freed from {freed.line.name}" for freed in own]
        if own and stage.name in planned:
            planned[stage.name].why += why
        elif own and not plan.request.flags.restricting and stage.family not in served:
            pairs = [pair for freed in own for pair in freed.stages[stage.name]]
            entries, targets = (list(dict.fromkeys(side)) for side in zip(*pairs, strict=True))
            planned[stage.name] = PlannedStage(stage, why, entries, targets, whole=_whole(stage, why, splitter))
            if splitter.is_by_tests(stage):  # one shard runs them all
                served.add(stage.family)
    plan.stages = [planned[stage.name] for stage in stages if stage.name in planned]
    families = {stage.name: stage.family for stage in stages}
    for freed in plan.freed:
        freed.stages = {
            name: pairs for name, pairs in freed.stages.items() if name in planned or families[name] not in served
        }


def _pause(project: Project, plan: Plan) -> None:
    for pattern, pause in pauses_in_effect(project, plan.request.base).items():
        matches = pattern_for(pattern).match
        if pause.until and pause.until < date.today():
            plan.warnings.append(f"the maintenance of {pattern} ended on {pause.until}, so it runs; remove its line")
            continue
        if not any(matches(stage.name) for stage in project.suite.stages):
            plan.warnings.append(f"the maintenance pattern {pattern} matches no stage")
        for one in plan.stages:
            one.maintenance = one.maintenance or (
                (pause.reason or "no reason is given") if matches(one.stage.name) else None
            )


def _missing_shards(project: Project, plan: Plan) -> Iterator[str]:
    def family(stage: Stage) -> object:
        return stage.platform, stage.list, stage.tests, stage.post_merge, stage.backend, stage.shards

    defined: dict[object, set[int]] = {}
    for stage in project.suite.stages:
        defined.setdefault(family(stage), set()).add(stage.shard)
    for one in plan.stages:
        stage = one.stage
        if missing := stage.shards - len(defined[family(stage)]):
            yield f"{stage.family} has {stage.shards} shards, and no stage runs {missing} of them"
        if not stage.command and not project.suite.entries(stage):
            yield f"the list {stage.list} has no test for {stage.family}, so that stage will fail"


def _freed_and_not_run(plan: Plan) -> Iterator[str]:
    running = {one.stage.name for one in plan.stages if not one.maintenance}
    for freed in plan.freed:
        if freed.is_dead:
            yield f"{freed.line.name} is unwaived, and no such test exists"
        elif not freed.stages:
            yield f"{freed.line.name} is unwaived, and no stage runs it"
        elif left_out := sorted(freed.stages.keys() - running):
            stages = f"{counted(len(left_out), 'stage')} with it: {', '.join(left_out[:5])}"
            yield f"{freed.line.name} is unwaived, and this plan leaves out {stages}"
