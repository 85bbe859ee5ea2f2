"""Whether a metric has regressed, and whether that counts. `ingest`, `perf`, `run` and the trials all ask here."""

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial

from reprieve.evidence.baseline import Threshold
from reprieve.perf.series import Series
from reprieve.results.forgiveness import forgives
from reprieve.results.metrics import BAD_METRIC, REGRESSION, Metric, regression_line
from reprieve.results.outcomes import Failure
from reprieve.text import excerpt
from reprieve.waivers.entry import Entry

IF_INTENDED = "if that is intended:"


class Excuse(StrEnum):
    """Why a missed gate is only a warning."""

    NOT_GATED = "it is not gated"
    WAIVED = "it is waived"
    FUNCTIONAL_ONLY = "its stage is functional-only"
    MERGED = "it is already merged"
    ON_MAIN = "the main branch has it too"


class MetricState(StrEnum):
    """How a measured value stands to its series."""

    OK = "ok"
    REGRESSION = "regression"
    INVALID = "invalid"
    CHANGED = "changed"  # its unit or direction
    MISSING = "missing"
    NO_BASELINE = "no_baseline"


@dataclass(frozen=True)
class MetricFinding:
    """What the gate says of one metric of one test."""

    test: str
    platform: str
    metric: Metric
    state: MetricState
    message: str
    gate: Threshold | None = None
    is_on_main: bool = False  # the main branch has the same trouble
    drift: str | None = None
    is_pinned: bool = False
    excuse: Excuse | None = None

    @property
    def fails(self) -> bool:
        return self.metric.gate and self.state not in (MetricState.OK, MetricState.NO_BASELINE)

    @property
    def line(self) -> str:
        return f"{self.test}{f' on {self.platform}' if self.platform else ''}: {self.message}"

    @property
    def way_to_accept(self) -> str | None:
        metric = self.metric
        words = {
            MetricState.REGRESSION: [f"--value={metric.value!r}", *["--pin"] * self.is_pinned],
            MetricState.CHANGED: [f"--value={metric.value!r}", f"--unit={metric.unit}", f"--better={metric.better}"],
            MetricState.MISSING: ["--retire"],
        }.get(self.state)
        where = [f"--platform={self.platform}"] if self.platform else []
        command = ["reprieve", "accept", self.test, metric.name]
        return shlex.join([*command, *words, *where, "--reason", "WHY"]) if words else None

    @property
    def blocks(self) -> bool:
        return self.fails and not self.excuse

    @property
    def is_suspect(self) -> bool:
        """Whether it could be noise, and is worth measuring again."""
        is_news = not self.is_on_main and self.excuse in (None, Excuse.MERGED)
        return self.state is MetricState.REGRESSION and is_news


def failure_of(findings: Sequence[MetricFinding]) -> Failure:
    """Of one test. Each line of its message is one metric, and begins with its name."""
    messages = [one.message for one in findings]
    ways = [f"{IF_INTENDED} {one.way_to_accept}" for one in findings if one.way_to_accept]
    kind = REGRESSION if any(one.state is MetricState.REGRESSION for one in findings) else BAD_METRIC
    return Failure(kind, "\n".join(messages), "\n".join([*messages, *ways]))


def amount(value: float, unit: str = "") -> str:
    number = f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.5g}"
    return f"{number} {unit}".rstrip()


def against(value: float, gate: Threshold, unit: str) -> str:
    return f"{amount(value, unit)} against a baseline of {amount(gate.baseline)} (limit {amount(gate.limit)})"


@dataclass(frozen=True)
class GateContext:
    """Where, when and for whom values were measured."""

    platform: str
    after_merge: bool
    time: float = field(default_factory=time.time)
    before: tuple[float, int] | None = None  # a stored report is judged by what came before it
    only_measures: bool = False
    has_benchmarks: bool = False  # the results are of a kind that would carry pytest-benchmark's timings
    excuses: frozenset[Excuse] = frozenset()  # those of the last three that the caller accepts


def judge_metric(test: str, metric: Metric, series: Series, context: GateContext) -> MetricFinding:
    found, name = partial(MetricFinding, test, context.platform, metric), metric.name
    last = series.points[-1].metric if series.has_strayed else None
    if metric.value is None:
        return found(MetricState.INVALID, f"{name} {metric.problem}", is_on_main=bool(last and last.problem))
    if not series.is_like(metric):
        change = f"its unit from {excerpt(series.unit)} to {excerpt(metric.unit)}"
        if metric.unit == series.unit:
            change = f"its direction from {series.better} to {metric.better} is better"
        is_on_main = bool(last and (last.unit, last.better) == (metric.unit, metric.better))
        return found(MetricState.CHANGED, f"{name} changed {change}", is_on_main=is_on_main)
    gate = series.baseline.gate(context.time, after_merge=context.after_merge)
    if gate is None:
        return found(MetricState.NO_BASELINE, f"{name} is not judged: too little history")
    figures, drift = against(metric.value, gate, metric.unit), describe_drift(series, name, gate.baseline)
    if not gate.fails(metric.value):
        return found(MetricState.OK, f"{name} is {figures}", gate, drift=drift)
    message = regression_line(name, gate.loss(metric.value) if gate.baseline else None, figures)
    is_on_main = series.baseline.is_known(metric.value, gate)
    return found(MetricState.REGRESSION, message, gate, is_on_main, drift, series.baseline.pin is not None)


def excuse_for(finding: MetricFinding, waiver: Entry | None, context: GateContext) -> Excuse | None:
    if not finding.metric.gate:
        return Excuse.NOT_GATED
    if finding.fails and forgives(waiver, failure_of([finding])):
        return Excuse.WAIVED
    if Excuse.FUNCTIONAL_ONLY in context.excuses:
        return Excuse.FUNCTIONAL_ONLY
    if finding.fails and Excuse.MERGED in context.excuses:
        return Excuse.MERGED
    return Excuse.ON_MAIN if finding.is_on_main and Excuse.ON_MAIN in context.excuses else None


def describe_drift(series: Series, name: str, level: float) -> str | None:
    if (accepted := series.baseline.drift()) is None:
        return None
    start = "its accepted level" if series.entry else "its first level"
    figures = f"from {start} of {amount(accepted.baseline)} to {amount(level, series.unit)}"
    return f"{name} has drifted by {accepted.loss(level):.1%} on the main branch, {figures}"
