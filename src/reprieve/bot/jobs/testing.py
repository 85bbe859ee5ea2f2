"""The jobs that run tests: a pull request's pipeline, a main branch's, and a sweep."""

import json
from functools import partial
from pathlib import Path

from reprieve import triage
from reprieve.bot.jobs.order import PROGRESS_FILE, JobOrder
from reprieve.bot.permissions import FULL_LABEL
from reprieve.edits.pull_requests import ProposedEdit
from reprieve.errors import ReprieveError
from reprieve.forges.opening import open_forge
from reprieve.history.requests import JobReport
from reprieve.ingest.choosing import ReportChoice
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
from reprieve.results.outcomes import PASSES, Outcome
from reprieve.runners.processes import write_whole
from reprieve.runners.stage.order import without_variant
from reprieve.source import answers
from reprieve.triage.publishing import propose_waivers
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import holds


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
    if not project.config.bot.auto_waive or pipeline.is_interrupted:
        return result
    try:
        lines = []
        if (pipeline.triage and pipeline.triage.uncovered) or any(one.excused for one in pipeline.stages):
            found = triage.triage(project, triage.TriageRequest(ReportChoice(run=pipeline.run), file_bugs=True))
            if found.errors:
                result["error"] = str(found.errors[0])
            lines = triage.lines_to_write(project, found, allow_many=False)
        with open_forge(project.config) as forge:
            is_needless = partial(_is_needless, project, pipeline)
            result |= _pull_request(propose_waivers(project, forge, lines, order.base, str(pipeline.id), is_needless))
    except ReprieveError as error:  # the verdict stands
        result["error"] = f"no waive pull request was made: {error}"
    return result


def scheduled_sweep(project: Project, order: JobOrder) -> JobReport:
    request = sweep.SweepRequest(project.config.sweep.budget, TrialOptions())
    with open_forge(project.config) as forge, open_site(project, order.detail["platform"] or None, None) as site:
        result = sweep.sweep(project, site, project.rule(), request)
        proposed = propose_releases(project, forge, result, order.base, relink=False)
        return _pull_request(proposed) | {"warnings": result.warnings}


def _is_needless(project: Project, pipeline: Pipeline, line: Entry) -> bool:
    """Whether its test has really passed, or is gone. A stage that did not run says nothing."""
    outcomes: set[str] = set()
    for stage in pipeline.stages:
        if stage.planned.stage.may_be_on(line.platform, project.config.platforms):
            ran = stage.outcomes(pipeline.id).items()
            outcomes.update(outcome for test, (outcome, _, _) in ran if holds(line.test, without_variant(test)))
    outcomes.discard(Outcome.SKIPPED)
    return outcomes <= PASSES if outcomes else project.index.answer(line.test).state is answers.Presence.MISSING


def _pull_request(proposed: ProposedEdit | None) -> JobReport:
    return {"pull_request": f"{proposed.action} {proposed.url}"} if proposed else {}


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
