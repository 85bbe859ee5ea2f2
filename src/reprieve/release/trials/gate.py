"""Putting a trial's metrics through the gate, so that a slow pass is no evidence."""

from collections import Counter

from reprieve.perf.gate import GateContext, MetricFinding, MetricState, failure_of
from reprieve.perf.judge import MetricGate
from reprieve.project import Project
from reprieve.release.trials.readings import TrialReading, TrialRecord
from reprieve.results.metrics import REGRESSION
from reprieve.runners.trials import Trial


class TrialGate:
    """As in a pipeline, a suspected regression counts only if it is measured again."""

    def __init__(self, project: Project, platform: str) -> None:
        self.warnings: dict[str, None] = {}
        self.unsettled: dict[str, tuple[TrialReading, Trial]] = {}  # suspicions that wait for another measurement
        self._project = project
        self._platform = platform
        self._suspicions: Counter[str] = Counter()
        with project.open_history() as database:
            self._measuring = set(MetricGate(project, database).names)

    def read_pass(self, record: TrialRecord, trial: Trial) -> TrialReading:
        test, found = record.test, self._judge(record.test, trial)
        self.unsettled.pop(test, None)
        if failing := [one for one in found if one.blocks]:
            reading = TrialReading(failure=failure_of(failing))
            self._suspicions[test] += 1
            may_be_noise = all(one.state is MetricState.REGRESSION for one in failing)
            if may_be_noise and self._suspicions[test] <= self._project.config.perf.remeasure:
                self.unsettled[test] = (reading, trial)
                return TrialReading()
            del self._suspicions[test]
            return reading
        del self._suspicions[test]
        unjudged = [one for one in found if one.state is MetricState.NO_BASELINE]
        self.warnings |= dict.fromkeys(one.line for one in unjudged)
        is_waived_for_speed = record.line and (record.line.match or "").startswith(REGRESSION)
        if is_waived_for_speed and (unjudged or not any(one.metric.gate for one in found)):
            cause = unjudged[0].message if unjudged else "it recorded no gated metric"
            return TrialReading(doubt=f"it is waived for a regression, and {cause}")
        return TrialReading(passed=True)

    def _judge(self, test: str, trial: Trial) -> list[MetricFinding]:
        metrics = trial.journal.results[test].attempts[-1].metrics
        if not metrics and test not in self._measuring:
            return []
        with self._project.open_history() as database:
            # After the merge the gate is the stricter, and a released test has to meet that one too.
            return MetricGate(self._project, database).judge(
                test, metrics, GateContext(self._platform, after_merge=True)
            )
