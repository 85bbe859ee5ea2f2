"""A pipeline as Markdown, for a comment."""

from reprieve.markdown import bullets, code, text
from reprieve.pipeline.run import wording
from reprieve.pipeline.run.result import DONE, Pipeline, PipelineVerdict, StageState
from reprieve.triage.groups import FailureStatus
from reprieve.triage.wording import causes_as_markdown

_MOST_ROWS, _MOST_NOTES = 100, 20


def headline(pipeline: Pipeline) -> str:
    details = wording.verdict_details(pipeline)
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
    notes = [
        *(f"build {one.name} {one.state}: {one.problem}" for one in pipeline.builds if one.problem),
        *(f"{one.name} {one.state}: {problem}" for one in pipeline.stages for problem in one.problems[:3]),
        *(f"{one.name}: to enter its workspace on the server: {one.enter}" for one in pipeline.stages if one.enter),
        *wording.notes(pipeline),
    ]
    parts = [bullets([code(note[:600]) for note in notes], _MOST_NOTES)]
    if pipeline.triage:
        parts += causes_as_markdown(pipeline.triage, with_proposals=False)
    if pipeline.stages:
        rows = []
        for one in sorted(pipeline.stages, key=lambda one: one.state in DONE)[:_MOST_ROWS]:
            counts = " | ".join(f"{count:,}" for count in one.counts().values())
            rows.append(f"| {code(one.name)} | {one.state} | {counts} |")
        table = ["| Stage | State | Passed | Failed | Flaky | Skipped | Reused |", "| --- " * 7 + "|", *rows]
        parts += [
            "### Stages",
            "\n".join(table),
            f"Its JUnit reports are in {code(logs)} of the server's work folder.",
        ]
    return "\n\n".join(filter(None, parts))
