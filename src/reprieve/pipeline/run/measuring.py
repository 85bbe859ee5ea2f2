"""Holding a stage's metrics to their baselines."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from reprieve.history.database import open_database
from reprieve.history.location import location
from reprieve.perf import findings
from reprieve.perf.findings import MetricFinding, failure_of
from reprieve.perf.judge import GateContext, MetricGate
from reprieve.pipeline.run.result import StageResult, StageState
from reprieve.project import Project
from reprieve.results.outcomes import PASSES, Attempt, Outcome
from reprieve.runners.stage.order import without_variant


class StageGate:
    def __init__(self, project: Project, result: StageResult, occasion: GateContext) -> None:
        self._project = project
        self._result = result
        self._occasion = occasion
        self._is_functional_only = result.planned.stage.functional_only
        # By test: where its last attempt is, if that passed.
        last = {name: index for index, (name, _, _) in enumerate(result.attempts)}
        self._places = {name: index for name, index in last.items() if result.attempts[index][1].outcome in PASSES}

    def run(self, measure_again: Callable[[set[str]], dict[str, Attempt]]) -> None:
        found = self._judge(list(self._places))
        for _ in range(0 if self._is_functional_only else self._project.config.perf.remeasure):
            if not (suspects := {name for name, own in found.items() if any(self._is_suspect(name, f) for f in own)}):
                break
            again = measure_again(set(map(without_variant, suspects)))
            passed = [name for name in suspects if name in again and again[name].outcome in PASSES]
            for name in passed:
                self._result.notes.append(f"{without_variant(name)} seemed to have regressed, and was measured again")
                self._change(name, metrics=again[name].metrics)
            found |= self._judge(passed)
        for name, own in found.items():
            self._settle(name, own)

    def _judge(self, names: list[str]) -> dict[str, list[MetricFinding]]:
        with open_database(location(self._project.config)) as database:
            judge = MetricGate(self._project, database)
            return {
                name: judge.judge({test: self._attempt(name).metrics}, self._occasion)
                for name in names
                if (test := without_variant(name)) in judge.names or self._attempt(name).metrics
            }

    def _is_suspect(self, name: str, finding: MetricFinding) -> bool:
        is_excused = finding.is_on_main or finding.is_forgiven_by(self._attempt(name).protection)
        return finding.fails and finding.state is findings.MetricState.REGRESSION and not is_excused

    def _settle(self, name: str, own: list[MetricFinding]) -> None:
        result, protection = self._result, self._attempt(name).protection
        failing = [one for one in own if one.fails]
        excuses = {one: self._excuse(one, protection) for one in failing}
        result.findings += [(one, excuses.get(one)) for one in own]
        if blamed := [one for one in failing if not excuses[one]]:
            self._change(name, outcome=Outcome.FAILED, failure=failure_of(blamed))
            result.state = StageState.FAILED
        elif failing and not self._is_functional_only:
            result.excused.add(name)

    def _excuse(self, finding: MetricFinding, protection: str) -> str | None:
        excuses = {
            "it is waived": finding.is_forgiven_by(protection),
            "its stage is functional-only": self._is_functional_only,
            "it is already merged": self._occasion.after_merge,
            "the main branch has it too": finding.is_on_main,
        }
        return next((why for why, holds in excuses.items() if holds), None)

    def _attempt(self, name: str) -> Attempt:
        return self._result.attempts[self._places[name]][1]

    def _change(self, name: str, **fields: Any) -> None:
        _, attempt, process = self._result.attempts[self._places[name]]
        self._result.attempts[self._places[name]] = (name, replace(attempt, **fields), process)
