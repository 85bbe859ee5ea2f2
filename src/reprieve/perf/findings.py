"""What the gate says of one metric, in words and as a test's failure."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from reprieve.evidence.baseline import Threshold
from reprieve.results.metrics import BAD_METRIC, REGRESSION, Metric
from reprieve.results.outcomes import Failure
from reprieve.waivers.protection import forgives

IF_INTENDED = "if that is intended:"


class MetricState(StrEnum):
    OK = "ok"
    REGRESSION = "regression"
    INVALID = "invalid"
    CHANGED = "changed"  # its unit or direction
    MISSING = "missing"
    NO_BASELINE = "no_baseline"


@dataclass(frozen=True)
class MetricFinding:
    test: str
    platform: str
    metric: Metric
    state: MetricState
    message: str
    gate: Threshold | None = None
    is_on_main: bool = False  # the main branch has the same trouble
    drift: str | None = None
    is_pinned: bool = False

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

    def is_forgiven_by(self, protection: str) -> bool:
        return forgives(protection, failure_of([self]).whole)


def failure_of(findings: Sequence[MetricFinding]) -> Failure:
    """Of one test. Each line of its message is one metric, and begins with its name."""
    messages = [one.message for one in findings]
    ways = [f"{IF_INTENDED} {one.way_to_accept}" for one in findings if one.way_to_accept]
    kind = REGRESSION if any(one.state is MetricState.REGRESSION for one in findings) else BAD_METRIC
    return Failure(kind, "\n".join(messages), "\n".join([*messages, *ways]))


def by_test(findings: Sequence[MetricFinding]) -> dict[str, list[MetricFinding]]:
    """Those that fail."""
    found: dict[str, list[MetricFinding]] = {}
    for finding in findings:
        if finding.fails:
            found.setdefault(finding.test, []).append(finding)
    return found


def amount(value: float, unit: str = "") -> str:
    number = f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,.5g}"
    return f"{number} {unit}".rstrip()


def against(value: float, gate: Threshold, unit: str) -> str:
    return f"{amount(value, unit)} against a baseline of {amount(gate.baseline)} (limit {amount(gate.limit)})"
