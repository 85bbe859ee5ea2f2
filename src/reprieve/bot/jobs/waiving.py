"""The waive pull requests for a main branch's pipeline. They rest on the history alone, so they can be tried again."""

import time
from collections.abc import Iterator
from functools import partial

from reprieve import triage
from reprieve.bot.jobs.order import JobOrder
from reprieve.edits.pull_requests import ProposedEdit
from reprieve.errors import ReprieveError
from reprieve.forges.opening import open_forge
from reprieve.forges.rest import Unreachable
from reprieve.history import pipelines
from reprieve.history.requests import JobReport
from reprieve.ingest.choosing import ReportChoice
from reprieve.pipeline.run.result import REGRESSED
from reprieve.project import Project
from reprieve.results.outcomes import FAILURES, PASSES, Outcome
from reprieve.runners.stage.order import without_variant
from reprieve.source.answers import Presence
from reprieve.triage import flaky
from reprieve.triage.flaky.publishing import propose_flake_waivers
from reprieve.triage.publishing import propose_waivers
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import holds

_SECONDS_OF_AN_OUTAGE = 60  # to wait, where the forge has not said how long


def waive_again(project: Project, order: JobOrder) -> JobReport:
    return waive(project, order.detail["of_pipeline"], order)


def waive(project: Project, pipeline: int, order: JobOrder) -> JobReport:
    """Whatever goes wrong here, the pipeline's verdict stands."""
    policy, result, news = project.config.bot, JobReport(), list[str]()
    with project.open_history() as database:
        run = pipelines.run_of(database, pipeline)
        stages = [one for one in pipelines.stage_runs_at(database, [order.commit]) if one.pipeline == pipeline]
    steps = [_waive_failures(project, run, stages, order.base, pipeline)] if policy.auto_waive else []
    steps += [_waive_flakes(project, run, order.base, pipeline)] if policy.auto_waive_flaky else []
    for step in steps:
        try:
            for outcome in step:
                result |= report_of(outcome) if isinstance(outcome, ReprieveError) else JobReport()
                news += [news_of(outcome)["pull_request"]] if isinstance(outcome, ProposedEdit) else []
        except ReprieveError as error:
            result |= report_of(error)
            result["error"] = f"no waive pull request was made: {error}"
    if news:
        result["pull_request"] = "; ".join(news)
    return result


def report_of(error: ReprieveError) -> JobReport:
    if isinstance(error, Unreachable):
        return {"error": str(error), "retry_after": time.time() + (error.seconds or _SECONDS_OF_AN_OUTAGE)}
    return {"error": str(error)}


def news_of(proposed: ProposedEdit | None) -> JobReport:
    return {"pull_request": f"{proposed.action} {proposed.url}"} if proposed else {}


def _waive_failures(
    project: Project, run: int | None, stages: list[pipelines.StoredStage], base: str, pipeline: int
) -> Iterator[ReprieveError | ProposedEdit | None]:
    lines = []
    if run and any(one.outcome in (*FAILURES, REGRESSED) for stage in stages for one in stage.outcomes.values()):
        leave_flakes = project.config.bot.auto_waive_flaky
        request = triage.TriageRequest(ReportChoice(run=run), file_bugs=True, leave_flakes=leave_flakes)
        found = triage.triage(project, request)
        yield from found.errors[:1]
        lines = triage.lines_to_write(project, found, allow_many=False)
    with open_forge(project.config) as forge:
        yield propose_waivers(project, forge, lines, base, str(pipeline), partial(_is_needless, project, stages))


def _waive_flakes(
    project: Project, run: int | None, base: str, pipeline: int
) -> Iterator[ReprieveError | ProposedEdit | None]:
    """Only a new flake brings a line, so a pull request that somebody has closed does not return with each push."""
    lines = []
    if run:
        request = flaky.FlakyRequest(project.config.triage.flaky_rate, file_bugs=True, run=run)
        found = flaky.triage_flakes(project, request)
        yield from found.errors[:1]
        lines = flaky.lines_to_write(project, found, allow_many=False)
    with open_forge(project.config) as forge:
        yield propose_flake_waivers(project, forge, lines, base, str(pipeline))


def _is_needless(project: Project, stages: list[pipelines.StoredStage], line: Entry) -> bool:
    """Whether its test has really passed, or is gone. A stage that did not run says nothing."""
    outcomes: set[str] = set()
    for own in {one.name: one for one in stages}.values():  # of a resumed pipeline, the last
        stage = project.stage_named(own.name)
        if stage is None or stage.may_be_on(line.platform, project.config.platforms):
            outcomes.update(
                one.outcome for test, one in own.outcomes.items() if holds(line.test, without_variant(test))
            )
    outcomes.discard(Outcome.SKIPPED)
    return outcomes <= PASSES if outcomes else project.index.answer(line.test).state is Presence.MISSING
