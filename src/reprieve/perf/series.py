"""One metric of one test on one platform: its main branch's values, replayed through the rule."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from reprieve.config.settings import PerfPolicy
from reprieve.evidence.baseline import Baseline, NoiseBaseline, Pin, Threshold
from reprieve.evidence.trtllm_baseline import TrtllmBaseline
from reprieve.history.measurements import Point
from reprieve.perf.acceptances import Acceptance
from reprieve.results.metrics import BENCHMARK, LOWER, Metric

_MOST_UNCHANGED = 30  # after which an accepted change is taken to have been dropped


class JudgedValue(NamedTuple):
    """One value of a series."""

    point: Point
    value: float
    gate: Threshold | None  # that it met


def min_change_of(policy: PerfPolicy, name: str) -> float:
    return next((one for pattern, one in policy.min_changes.items() if fnmatchcase(name, pattern)), policy.min_change)


class Series:
    """Its baseline, as its values and accepted levels have left it."""

    def __init__(
        self, like: Metric, points: Sequence[Point], entries: Sequence[Acceptance], policy: PerfPolicy, traced: int = 0
    ) -> None:
        """`like` gives the unit and direction where there is no point. The last `traced` steps get their gates."""
        self.points = points
        self.steps: list[JudgedValue] = []  # in the present unit
        self.entry: Acceptance | None = None  # the one in force
        self.has_strayed = False  # the newest point is unusable, or in another unit
        self.min_change = min_change_of(policy, like.name)
        self._policy = policy
        self._old_level: Threshold | None = None  # while an accepted change has not reached the main branch
        self._unchanged: list[tuple[float, float]] = []  # the values meanwhile
        first = next((point.metric for point in points if point.metric.value is not None), like)
        self._restart(first.unit, first.better)
        waiting = list(entries)
        for index, point in enumerate(points):
            while waiting and waiting[0].since < point.time:
                self._accept(waiting.pop(0), point.time)
            self._add(point, is_traced=index >= len(points) - traced)
        for entry in waiting:
            self._accept(entry, points[-1].time if points else 0)

    def is_like(self, metric: Metric) -> bool:
        return (metric.unit, metric.better) == (self.unit, self.better)

    def _restart(self, unit: str, better: str) -> None:
        self.unit, self.better, self.steps = unit, better, []
        sign = 1 if better == LOWER else -1
        self.baseline: Baseline = (
            TrtllmBaseline(sign)
            if self._policy.rule == "trtllm"
            else NoiseBaseline(sign, self.min_change, self._policy.min_history)
        )

    def _accept(self, entry: Acceptance, time: float) -> None:
        self.entry, self.has_strayed, self._old_level = entry, False, None
        self._unchanged = []
        kind = (self.unit if entry.unit is None else entry.unit, entry.better or self.better)
        if kind != (self.unit, self.better):
            self._restart(*kind)
        if entry.value is None:
            return
        if entry.pinned:
            self.baseline.pin = Pin(entry.value, entry.tolerance, entry.tolerance_after_merge)
            return
        self.baseline.pin = None
        if (old := self.baseline.gate(time, after_merge=True)) and old.loss(entry.value) > 0:
            self._old_level = old._replace(tolerance=old.loss(entry.value) / 2)
        self.baseline.accept(entry.value)

    def _add(self, point: Point, *, is_traced: bool) -> None:
        metric = point.metric
        if metric.name.startswith(BENCHMARK) and self.steps and self.steps[-1].value == metric.value:
            return  # one timing, from both its journal and its JSON
        is_other = metric.value is not None and not self.is_like(metric)
        if is_other and self.baseline.gate(point.time, after_merge=True) is None:
            self._restart(metric.unit, metric.better)  # no baseline is lost
        self.has_strayed = metric.value is None or not self.is_like(metric)
        if self.has_strayed or metric.value is None:
            return
        gate = self.baseline.gate(point.time, after_merge=True) if is_traced else None
        self.steps.append(JudgedValue(point, metric.value, gate))
        if self._old_level and not self._old_level.fails(metric.value):
            self._unchanged.append((metric.value, point.time))
            if len(self._unchanged) < _MOST_UNCHANGED:
                return
        else:
            self._unchanged = [(metric.value, point.time)]
        self._old_level = None
        for value, time in self._unchanged:
            self.baseline.add(value, time)
