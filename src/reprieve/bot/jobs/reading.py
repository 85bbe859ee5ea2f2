"""The jobs that only read a commit. They run none of its code."""

from dataclasses import replace

from reprieve.bot.jobs.order import JobOrder
from reprieve.bot.replies import items
from reprieve.check import check
from reprieve.check.problems import ERROR
from reprieve.check.review import PullText, as_markdown, review
from reprieve.config.database import location
from reprieve.errors import ReprieveError
from reprieve.git.revisions import Repository
from reprieve.history import pipelines
from reprieve.history.database import open_database
from reprieve.history.requests import JobReport, Verb
from reprieve.markdown import code
from reprieve.pipeline.plan import PlanRequest, make_plan
from reprieve.pipeline.plan.flags import parse_flags
from reprieve.pipeline.run.result import PipelineVerdict
from reprieve.pipeline.run.unwaived import FreedTests
from reprieve.project import Project
from reprieve.suite.stages import takes_many_gpus
from reprieve.text import counted
from reprieve.waivers.render import render_line


def inspect(project: Project, order: JobOrder) -> JobReport:
    """Refuses flags that select nothing real. Says which freed tests have not passed at the given commits."""
    flags = parse_flags(order.detail.get("flags", ()))
    plan = make_plan(project, PlanRequest(flags, order.tip))
    with open_database(location(project.config)) as database:
        if flags.reuse_test and not pipelines.has_pipeline(database, flags.reuse_test):
            raise ReprieveError(f"--reuse-test: there is no pipeline {flags.reuse_test}")
        runs = pipelines.stage_runs_at(database, order.detail.get("commits", ()))
    return {"untested": FreedTests(project, plan).untested(runs)}


def review_list(project: Project, order: JobOrder) -> JobReport:
    """It has a verdict only on a change that needs no pipeline."""
    text = PullText(order.detail["title"], order.detail["body"], tuple(order.detail["labels"]))
    reviewed = as_markdown(review(project, order.tip, text))
    parts = []
    if errors := [str(one) for one in check(project, base=order.tip).problems if one.severity == ERROR]:
        parts += ["## The check failed", items(errors)]
        if Repository(project.config.folder).fork_point(order.tip) != order.tip:
            parts.append(f"If a test is newer than this branch, merge {code(order.base)} first.")
    parts.append(reviewed)
    try:
        plan = make_plan(project, PlanRequest(base=order.tip))
    except ReprieveError as error:
        return {"report": "\n\n".join([*parts, "### It cannot be planned", items([str(error)])])}
    freed = [f"{one.line.name}: {', '.join(one.stages) or 'no stage runs it'}" for one in plan.freed if not one.is_dead]
    if freed:
        parts += ["### Unwaived, and where they must pass", items(freed), "`/bot run` runs them there."]
    result = JobReport(report="\n\n".join(parts))
    if freed or not plan.is_list_only:
        return result
    if errors:
        summary = f"The check found {counted(len(errors), 'error')}"
        return result | {"verdict": PipelineVerdict.FAILED, "summary": summary}
    return result | {"verdict": PipelineVerdict.PASSED, "summary": "It frees no test, and the check passed"}


def plan_in_shadow(project: Project, order: JobOrder) -> JobReport:
    """What a pipeline would run, to be held against the old CI's reports."""
    request = PlanRequest(parse_flags(order.detail.get("flags", ())), order.tip)
    if order.kind == Verb.POST_MERGE:
        request = PlanRequest(after_merge=True, build_number=order.detail["build_number"])
    plan = make_plan(project, request)
    problems = check(project, base=request.base).problems if plan.needs_check else []
    full = make_plan(project, replace(request, flags=request.flags.unrestricted())) if plan.is_partial else plan
    is_held = not order.detail.get("many_gpus", True)
    return {
        "freed": [render_line(one.line) for one in plan.freed if one.stages],
        "held": [one.stage.name for one in plan.stages if is_held and takes_many_gpus(one.stage)],
        "needed": [one.stage.name for one in full.stages if not one.maintenance],
        "planned": {one.stage.name: one.tests for one in plan.stages if not one.maintenance},
        "waivers": list(map(render_line, plan.waivers.entries)),
        "check_errors": [str(one) for one in problems if one.severity == ERROR],
    }
