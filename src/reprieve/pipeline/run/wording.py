"""A pipeline in words."""

from collections import Counter
from collections.abc import Iterator

from reprieve.errors import place
from reprieve.perf.gate import MetricState
from reprieve.pipeline.run.result import DONE, Pipeline, PipelineVerdict, StageResult, StageState
from reprieve.text import capped, counted

_MOST_PROBLEMS, _MOST_NAMES = 10, 5
_STATES = {StageState.MAINTENANCE: "in maintenance", StageState.INFRASTRUCTURE: "lost to the machine"}


def stage_line(result: StageResult) -> str:
    tally = ", ".join(f"{count:,} {name}" for name, count in result.counts().items() if count)
    return f"{result.state:<14} {result.name}" + (f": {tally}" if tally else "")


def stage_details(result: StageResult) -> Iterator[str]:
    yield from (*result.notes, *capped(result.problems, _MOST_PROBLEMS, "... "))
    if result.log and result.state not in DONE:
        yield f"log: {place(result.log)}"
    if result.enter:
        yield f"its workspace is kept; to enter it: {result.enter}"


def verdict_line(pipeline: Pipeline) -> str:
    verdict = "is inconclusive" if pipeline.verdict is PipelineVerdict.INCONCLUSIVE else pipeline.verdict
    return f"Pipeline {pipeline.id} {verdict}: {verdict_details(pipeline)}."


def verdict_details(pipeline: Pipeline) -> str:
    count = Counter(result.state for result in pipeline.stages)
    parts = [
        ", ".join(
            f"{counted(count[state], 'stage')} {_STATES.get(state, state)}" for state in StageState if count[state]
        )
        or "no stage was needed"
    ]
    if pipeline.is_partial and not pipeline.stages:
        parts = ["checks only"]
    if pipeline.check_errors:
        parts.append(f"the check found {counted(len(pipeline.check_errors), 'error')}")
    if pipeline.unproven:
        parts.append(f"{counted(len(pipeline.unproven), 'unwaived line')} not shown to pass")
    if flaky := sum(result.counts()["flaky"] for result in pipeline.stages):
        parts.append(f"{counted(flaky, 'test')} passed only on a retry")
    if excused := sum(one.fails and not one.blocks for one in pipeline.findings):
        parts.append(f"{counted(excused, 'metric')} missed the gate, as a warning")
    if unjudged := sum(one.state is MetricState.NO_BASELINE for one in pipeline.findings):
        parts.append(f"{counted(unjudged, 'metric')} not judged, for want of history")
    if paused := [result.name for result in pipeline.stages if result.state is StageState.MAINTENANCE]:
        parts.append(f"skipped for maintenance, and so untested: {_some(paused)}")
    if pipeline.is_partial and pipeline.is_complete:
        parts.append("with earlier runs on this tree, that is a full pass")
    elif pipeline.is_partial and pipeline.verdict is PipelineVerdict.PASSED:
        parts.append(f"partly tested: a full pass still needs {_some(pipeline.missing)}")
    return "; ".join(parts)


def notes(pipeline: Pipeline) -> list[str]:
    """What is about no one stage."""
    return [
        *map(str, pipeline.check_errors),
        *(f"{line} is unwaived, and has not really passed: {cause}" for line, cause in pipeline.unproven.items()),
        *pipeline.plan.overrides,
        *pipeline.warnings,
    ]


def metric_warnings(pipeline: Pipeline) -> Iterator[str]:
    yield from (f"{one.line}; only a warning, as {one.excuse}" for one in pipeline.findings if one.fails and one.excuse)
    yield from (f"{one.test}: {one.drift}" for one in pipeline.findings if one.drift)
    yield from (one.line for one in pipeline.findings if not one.fails and one.state is not MetricState.OK)


def _some(names: list[str]) -> str:
    return ", ".join(capped(names, _MOST_NAMES))
