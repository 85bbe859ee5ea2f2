"""Holding a trial's metrics to their baselines, so that a slow pass is no evidence."""

from collections import Counter

from reprieve.history.database import open_database
from reprieve.history.location import location
from reprieve.perf.findings import MetricState, failure_of
from reprieve.perf.judge import GateContext, MetricGate
from reprieve.project import Project
from reprieve.release.trials.readings import TrialReading, TrialRecord
from reprieve.results.metrics import REGRESSION
from reprieve.runners.trials import Trial


class TrialGate:
    def __init__(self, project: Project, platform: str) -> None:
        self.warnings: dict[str, None] = {}
        self.unsettled: dict[str, tuple[TrialReading, Trial]] = {}  # suspicions that wait for another measurement
        self._project = project
        self._platform = platform
        self._suspicions: Counter[str] = Counter()
        with open_database(location(project.config)) as database:
            self._measuring = set(MetricGate(project, database).names)

    def read_pass(self, record: TrialRecord, trial: Trial) -> TrialReading:
        """As in a pipeline, a suspected regression counts only if it is measured again."""
        test, metrics = record.test, trial.journal.results[record.test].attempts[-1].metrics
        found = []
        if metrics or test in self._measuring:
            with open_database(location(self._project.config)) as database:
                # After the merge the gate is the stricter, and a released test has to meet that one too.
                found = MetricGate(self._project, database).judge(
                    {test: metrics}, GateContext(self._platform, after_merge=True)
                )
        failing = [one for one in found if one.fails]
        self.unsettled.pop(test, None)
        if failing:
            failure = failure_of(failing)
            reading = TrialReading(error=failure.headline, failure=failure)
            self._suspicions[test] += 1
            if (
                all(one.state is MetricState.REGRESSION for one in failing)
                and self._suspicions[test] <= self._project.config.perf.remeasure
            ):
                self.unsettled[test] = (reading, trial)
                return TrialReading()
            del self._suspicions[test]
            return reading
        del self._suspicions[test]
        unjudged = [one for one in found if one.state is MetricState.NO_BASELINE]
        self.warnings |= dict.fromkeys(one.line for one in unjudged)
        if (
            record.line
            and (record.line.match or "").startswith(REGRESSION)
            and (unjudged or not any(one.metric.gate for one in found))
        ):
            cause = unjudged[0].message if unjudged else "it recorded no gated metric"
            return TrialReading(doubt=f"it is waived for a regression, and {cause}")
        return TrialReading(passed=True)
