"""`reprieve metrics`: where each series stands, and where it changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from reprieve.evidence.baseline import Threshold
from reprieve.evidence.change_points import can_find_changes, find_changes
from reprieve.history import measurements
from reprieve.history.database import Database
from reprieve.machine import with_groups
from reprieve.perf.acceptances import Acceptance, read_acceptances
from reprieve.perf.gate import describe_drift
from reprieve.perf.judge import MetricGate, same_platforms
from reprieve.perf.series import JudgedValue, Series
from reprieve.project import Project
from reprieve.results.metrics import LOWER, Metric
from reprieve.waivers.ids import holds, id_key

NO_CHANGE_POINTS = "change points need the library ruptures: install Reprieve with the extra `perf`"
_TRACED = 100


@dataclass(frozen=True)
class LevelShift:
    """A change point."""

    time: float
    last_before: str | None  # commits
    first_after: str | None
    before: float  # levels
    after: float
    size: float
    is_worse: bool
    position: int


@dataclass(frozen=True)
class ChartPoint:
    """One value, with the threshold that it met."""

    time: float
    commit: str | None
    value: float
    baseline: float | None
    limit: float | None
    is_regression: bool


@dataclass(frozen=True)
class Chart:
    """A trend as plain data."""

    test: str
    metric: str
    platform: str
    unit: str
    better: str
    state: str
    count: int
    value: float
    baseline: float | None
    limit: float | None
    drift: str | None
    reason: str | None
    has_change_points: bool
    changes: list[LevelShift]
    points: list[ChartPoint]


@dataclass(frozen=True)
class Trend:
    """One series, as it stands now."""

    test: str
    name: str
    platform: str
    series: Series
    gate: Threshold | None

    @property
    def alarms(self) -> list[JudgedValue]:
        """The newest values, as far back as they all miss their gates; oldest first."""
        if not self.gate or not self.gate.fails(self.series.steps[-1].value):
            return []
        return [*takewhile(lambda step: step.gate and step.gate.fails(step.value), reversed(self.series.steps))][::-1]

    @property
    def drift(self) -> str | None:
        return describe_drift(self.series, self.name, self.gate.baseline) if self.gate else None

    @property
    def state(self) -> str:
        if not self.gate:
            return "no baseline"
        if self.alarms:
            return "regressed"
        return "drifted" if self.drift else "ok"

    def changes(self, last: int | None = None) -> list[LevelShift]:
        """Among the `last` values, or all. Empty without the library."""
        steps = self.series.steps[-last:] if last else self.series.steps
        found = find_changes([step.value for step in steps], self.series.min_change) if can_find_changes() else []
        return [
            LevelShift(
                steps[one.position].point.time,
                steps[one.position - 1].point.commit,
                steps[one.position].point.commit,
                one.before,
                one.after,
                one.size,
                (one.size > 0) == (self.series.better == LOWER),
                one.position,
            )
            for one in found
        ]

    def chart(self, *, is_whole: bool = False) -> Chart:
        """Its last values and their change points; or, if `is_whole`, all its change points and no values."""
        series = self.series
        points = [
            ChartPoint(point.time, point.commit, value, *_levels(gate), gate is not None and gate.fails(value))
            for point, value, gate in ([] if is_whole else series.steps[-_TRACED:])
        ]
        return Chart(
            *(self.test, self.name, self.platform, series.unit, series.better, self.state),
            len(series.steps),
            series.steps[-1].value,
            *_levels(self.gate),
            self.drift,
            series.entry.reason if series.entry else None,
            can_find_changes(),
            self.changes(None if is_whole else _TRACED),
            points,
        )


def _levels(gate: Threshold | None) -> tuple[float | None, float | None]:
    return (gate.baseline, gate.limit) if gate else (None, None)


def trends(
    project: Project, database: Database, test: str | None = None, name: str | None = None, platform: str | None = None
) -> Iterator[Trend]:
    """Of the tests at or below `test`."""
    judge = MetricGate(project, database)
    for own, names in judge.names.items():
        for metric in (one for one in names if name in (None, one) and (test in (None, own) or holds(test or "", own))):
            seen = measurements.platforms_of(database, own, metric, project.main)
            for where in sorted({max(same_platforms(one)) for one in seen}):
                if platform not in (None, where):
                    continue
                series = judge.series(own, Metric(metric, None), where, traced=_TRACED)
                if series.steps:
                    gate = series.baseline.gate(series.points[-1].time, after_merge=True)
                    yield Trend(own, metric, where, series, gate)


def idle_entries(project: Project, found: list[Trend]) -> list[Acceptance]:
    """Those that bear on none of the series, as a misspelt one does."""
    groups = project.config.platforms
    keys = {
        (id_key(one.test), one.name, scope) for one in found for scope in (None, *with_groups([one.platform], groups))
    }
    return [
        one for one in read_acceptances(project.baselines) if (id_key(one.test), one.metric, one.platform) not in keys
    ]
