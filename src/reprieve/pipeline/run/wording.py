"""A pipeline in words: for a terminal, and as Markdown for a comment."""

from collections import Counter
from collections.abc import Iterator

from reprieve.errors import place
from reprieve.markdown import bullets, code, text
from reprieve.perf.gate import MetricState
from reprieve.pipeline.run.result import DONE, Pipeline, PipelineVerdict, StageResult, StageState
from reprieve.text import capped, counted
from reprieve.triage.groups import FailureStatus
from reprieve.triage.wording import causes_as_markdown

_MOST_ROWS, _MOST_NOTES = 100, 20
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


def headline(pipeline: Pipeline) -> str:
    details = verdict_details(pipeline)
    return text(details[0].upper() + details[1:]) + "."


def next_step(pipeline: Pipeline, base: str) -> str:
    states = {one.state for one in pipeline.stages}
    statuses = (
        {status for group in pipeline.triage.groups for status in group.statuses.values()} if pipeline.triage else set()
    )
    if pipeline.verdict is PipelineVerdict.PASSED:
        return (
            "nothing; the required status is green."
            if pipeline.is_complete
            else "comment `/bot run` for the rest; what has passed is reused."
        )
    if pipeline.check_errors:
        return "mend the list; `reprieve check` shows the same errors."
    if StageState.FAILED in states and statuses and statuses <= {FailureStatus.FAILING_ON_MAIN, FailureStatus.FLAKY}:
        if FailureStatus.FAILING_ON_MAIN not in statuses:
            return "these tests are known to be flaky; `/bot run` tries only them again."
        return f"this is not your change: it also fails on {code(base)}. Once that is waived, comment `/bot run`."
    if ways := [one.way_to_accept for one in pipeline.findings if one.blocks and one.way_to_accept]:
        return f"mend the failures; if a metric's change is intended, commit what {code(ways[0])} writes."
    if pipeline.verdict is PipelineVerdict.FAILED:
        return "mend the new failures, push, and comment `/bot run`."
    if pipeline.unproven:
        return "an unwaived test has not really passed; make it run, or keep its waiver."
    if StageState.INFRASTRUCTURE in states:
        return "a machine failed, not your change; `/bot run` runs only what is left."
    if held := next((one for one in pipeline.stages if one.state is StageState.BLOCKED), None):
        return f"{code(held.name)} is blocked: {code(held.problems[0])}. Then `/bot run` runs only what is left."
    return "see why the stages below could not run. `/bot run` then runs only those."


def report(pipeline: Pipeline, logs: str) -> str:
    remarks = [
        *(f"build {one.name} {one.state}: {one.problem}" for one in pipeline.builds if one.problem),
        *(f"{one.name} {one.state}: {problem}" for one in pipeline.stages for problem in one.problems[:3]),
        *(f"{one.name}: to enter its workspace on the server: {one.enter}" for one in pipeline.stages if one.enter),
        *notes(pipeline),
    ]
    parts = [bullets([code(note[:600]) for note in remarks], _MOST_NOTES)]
    if pipeline.triage:
        parts += causes_as_markdown(pipeline.triage, with_proposals=False)
    if pipeline.stages:
        rows = []
        for one in sorted(pipeline.stages, key=lambda one: one.state in DONE)[:_MOST_ROWS]:
            counts = " | ".join(f"{count:,}" for count in one.counts().values())
            rows.append(f"| {code(one.name)} | {one.state} | {counts} |")
        table = ["| Stage | State | Passed | Failed | Flaky | Skipped | Reused |", "| --- " * 7 + "|", *rows]
        parts += ["### Stages", "\n".join(table), f"Its JUnit reports are in {code(logs)} of the server's work folder."]
    return "\n\n".join(filter(None, parts))
