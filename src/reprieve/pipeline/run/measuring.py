"""Putting a stage's metrics through the gate."""

from collections.abc import Callable
from dataclasses import replace

from reprieve.perf.gate import GateContext, MetricFinding, failure_of
from reprieve.perf.judge import MetricGate
from reprieve.pipeline.run.result import StageResult, StageState
from reprieve.project import Project
from reprieve.results.outcomes import PASSES, Attempt, Outcome
from reprieve.waivers.protection import line_giving


def gate_stage(
    project: Project, result: StageResult, context: GateContext, measure_again: Callable[[set[str]], list[Attempt]]
) -> None:
    """A suspected regression counts only if it is measured again."""
    attempts = result.attempts
    last = {attempt.name_in_stage: index for index, attempt in enumerate(attempts)}
    found = _judge(project, {index: attempts[index] for index in last.values()}, context)
    for _ in range(project.config.perf.remeasure):
        suspects = [index for index, own in found.items() if any(one.is_suspect for one in own)]
        if not suspects:
            break
        again = {one.name_in_stage: one for one in measure_again({attempts[index].test for index in suspects})}
        for index in suspects:
            if (new := again.get(attempts[index].name_in_stage)) and new.outcome in PASSES:
                result.notes.append(f"{new.test} seemed to have regressed, and was measured again")
                attempts[index] = replace(attempts[index], metrics=new.metrics)
        found |= _judge(project, {index: attempts[index] for index in suspects}, context)
    for index, own in found.items():
        result.findings += own
        if blocking := [one for one in own if one.blocks]:
            attempts[index] = replace(attempts[index], outcome=Outcome.FAILED, failure=failure_of(blocking))
            result.state = StageState.FAILED
        elif any(one.fails for one in own) and not result.planned.stage.functional_only:
            result.excused.add(attempts[index].name_in_stage)


def _judge(project: Project, attempts: dict[int, Attempt], context: GateContext) -> dict[int, list[MetricFinding]]:
    with project.open_history() as database:
        gate = MetricGate(project, database)
        return {
            index: gate.judge(one.test, one.metrics, context, line_giving(one.protection))
            for index, one in attempts.items()
            if one.outcome in PASSES and (one.metrics or one.test in gate.names)
        }
