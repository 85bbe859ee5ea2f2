"""The jobs that only read a commit. They run none of its code."""

from reprieve.bot.jobs.order import JobOrder
from reprieve.bot.replies import items
from reprieve.check import check
from reprieve.check.problems import ERROR
from reprieve.check.review import PullText, as_markdown, review
from reprieve.errors import ReprieveError
from reprieve.git.revisions import Repository
from reprieve.history import pipelines
from reprieve.history.database import open_database
from reprieve.history.location import location
from reprieve.history.requests import JobReport
from reprieve.markdown import code
from reprieve.pipeline.plan import PlanRequest, make_plan
from reprieve.pipeline.plan.flags import parse_flags
from reprieve.pipeline.run.result import PipelineVerdict
from reprieve.pipeline.run.unwaived import FreedTests
from reprieve.project import Project
from reprieve.text import counted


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
