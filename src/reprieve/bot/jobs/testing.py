"""The jobs that run tests: a pull request's pipeline, a main branch's, and a sweep."""

import json
from pathlib import Path

from reprieve.bot.jobs.order import PROGRESS_FILE, JobOrder
from reprieve.bot.jobs.waiving import news_of, waive
from reprieve.bot.permissions import FULL_LABEL
from reprieve.forges.opening import open_forge
from reprieve.history.requests import JobReport
from reprieve.pipeline.plan import PlanRequest
from reprieve.pipeline.plan.flags import Flags, parse_flags
from reprieve.pipeline.run import run_pipeline, wording
from reprieve.pipeline.run.execution import RunRequest
from reprieve.pipeline.run.result import Pipeline, StageResult, StageState
from reprieve.project import Project
from reprieve.release import sweep
from reprieve.release.sweep.wording import propose_releases
from reprieve.release.trials.schedule import TrialOptions
from reprieve.release.trials.site import open_site
from reprieve.runners.processes import write_whole


def pull_request_pipeline(project: Project, order: JobOrder) -> JobReport:
    request = RunRequest(
        PlanRequest(parse_flags(order.detail["flags"]), order.tip),
        output=Path(order.logs),
        number=order.pipeline,
        holds_many_gpus=None if order.detail["many_gpus"] else f"it needs the label {FULL_LABEL}",
        blocks_unrun=project.config.bot.unrun == "block",
    )
    return _describe(run_pipeline(project, request, _ProgressWriter(order)), order)


def post_merge_pipeline(project: Project, order: JobOrder) -> JobReport:
    # A pull request's results are no evidence for the branch, so only a resumed run reuses any: its own.
    flags = Flags(reuse_test=order.pipeline)
    asked = PlanRequest(flags, after_merge=True, build_number=order.detail["build_number"])
    request = RunRequest(asked, output=Path(order.logs), number=order.pipeline)
    pipeline = run_pipeline(project, request, _ProgressWriter(order))
    result = _describe(pipeline, order)
    if pipeline.is_interrupted or "shadow" in order.detail:
        return result
    return result | waive(project, pipeline.id, order)


def scheduled_sweep(project: Project, order: JobOrder) -> JobReport:
    request = sweep.SweepRequest(project.config.sweep.budget, TrialOptions())
    with open_forge(project.config) as forge, open_site(project, order.detail["platform"] or None, None) as site:
        result = sweep.sweep(project, site, project.rule(), request)
        proposed = propose_releases(project, forge, result, order.base, relink=False)
        return news_of(proposed) | {"warnings": result.warnings}


def _describe(pipeline: Pipeline, order: JobOrder) -> JobReport:
    # A run that tested little because little had changed cannot vouch for a later commit.
    is_whole = pipeline.is_complete and not pipeline.plan.is_list_only and pipeline.has_stages
    failed = [one.name for one in pipeline.stages if one.state is StageState.FAILED]
    return {
        "verdict": pipeline.verdict,
        "summary": wording.verdict_line(pipeline),
        "complete": pipeline.is_complete,
        "is_full_pass": is_whole,
        "cancels_a_pass": any(name in pipeline.missing for name in failed),
        "headline": wording.headline(pipeline),
        "next_step": wording.next_step(pipeline, order.base),
        "report": wording.report(pipeline, f"logs/{Path(order.logs).name}"),
    }


class _ProgressWriter:
    """Passes a pipeline's news to the server's progress file and to the job's log."""

    def __init__(self, order: JobOrder) -> None:
        self._path = Path(order.logs, PROGRESS_FILE)
        self._lines: list[str] = []

    def ended(self, result: StageResult) -> None:
        self._lines.append(" ".join(wording.stage_line(result).split()))
        write_whole(self._path, json.dumps(JobReport(progress=self._lines[::-1])))

    def started(self, name: str) -> None:
        print(f"[{name}] started", flush=True)

    def test_failed(self, name: str, test: str) -> None:
        print(f"[{name}] failed: {test!a}", flush=True)

    def output(self, name: str, line: str) -> None:
        print(f"[{name}] {line.encode(errors='replace').decode()}", flush=True)

    def progress(self, done: int, total: int) -> None:
        """A comment is not edited for each test."""
