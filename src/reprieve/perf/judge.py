"""Holding measured values against the history."""

import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from reprieve.errors import place
from reprieve.history import measurements
from reprieve.history.database import Database
from reprieve.history.location import location
from reprieve.history.overruling import fail_tests, void_passes
from reprieve.history.queries import History, StoredReport
from reprieve.machine import with_groups
from reprieve.perf.acceptances import Acceptance, read_acceptances
from reprieve.perf.findings import MetricFinding, MetricState, against, amount, by_test, failure_of
from reprieve.perf.series import Series
from reprieve.project import Project
from reprieve.results.metrics import BENCHMARK, Metric
from reprieve.text import counted, excerpt
from reprieve.waivers.ids import id_key


@dataclass(frozen=True)
class GateContext:
    platform: str
    after_merge: bool
    time: float = field(default_factory=time.time)
    before: tuple[float, int] | None = None  # a stored report is judged by what came before it
    only_measures: bool = False
    has_benchmarks: bool = False  # the results are of a kind that would carry pytest-benchmark's timings


class MetricGate:
    def __init__(self, project: Project, database: Database | None) -> None:
        self._project = project
        self._database = database

    @cached_property
    def names(self) -> dict[str, list[str]]:
        """Of the metrics that each test has ever had."""
        return measurements.names_by_test(self._database) if self._database else {}

    def series(
        self, test: str, like: Metric, platform: str, before: tuple[float, int] | None = None, traced: int = 0
    ) -> Series:
        platforms, branches = same_platforms(platform), self._project.config.mains
        points = measurements.points_of(self._database, test, like.name, platforms, branches) if self._database else []
        scopes = {None, *with_groups(platforms, self._project.config.platforms)}
        entries = [one for one in self._entries.get((id_key(test), like.name), ()) if one.platform in scopes]
        earlier = [point for point in points if before is None or (point.time, point.report) < before]
        return Series(like, earlier, entries, self._project.config.perf, traced)

    def judge(
        self, measured: Mapping[str, Sequence[Metric]], occasion: GateContext, *, only_gated: bool = True
    ) -> list[MetricFinding]:
        """`measured` has each test that ran to its end, with its metrics."""
        findings = []
        for test, own in measured.items():
            wanted = (
                one for one in own if one.gate or one.problem or not only_gated or self._main_gates(test, one, occasion)
            )
            findings += [self._judge(test, one, occasion) for one in wanted]
            findings += () if occasion.only_measures else self._missing(test, {one.name for one in own}, occasion)
        return findings

    def judge_report(self, home: Database, report: StoredReport, *, only_gated: bool = True) -> list[MetricFinding]:
        """`home` holds the report, and need not be the history."""
        if not (measured := measurements.measured_in(home, report.id, self.names)):
            return []
        twin = History(self._database).report_with(report.identity) if self._database else None
        is_merged = report.branch in self._project.config.mains and not report.is_dirty
        before = (twin.time, twin.id) if twin else None
        occasion = GateContext(report.platform, is_merged, report.time, before, report.only_measures)
        return self.judge(measured, occasion, only_gated=only_gated)

    def enforce(self, home: Database, number: int) -> list[MetricFinding]:
        """A test that misses its gate has failed, for triage and the release rule as for people."""
        report = History(home).report(number)
        findings = self.judge_report(home, report)
        if (failing := by_test(findings)) and self._project.is_functional_only(report.stage):
            void_passes(home, number, failing)
        else:
            fail_tests(home, number, {test: failure_of(own) for test, own in failing.items()})
        return findings

    @cached_property
    def _entries(self) -> dict[tuple[str, str], list[Acceptance]]:
        found: dict[tuple[str, str], list[Acceptance]] = {}
        for entry in read_acceptances(self._project.baselines):
            found.setdefault((id_key(entry.test), entry.metric), []).append(entry)
        return found

    def _main_gates(self, test: str, metric: Metric, occasion: GateContext) -> bool:
        """A change that takes a gate away should still hear of its regression."""
        where = same_platforms(occasion.platform), self._project.config.mains
        points = measurements.points_of(self._database, test, metric.name, *where, most=1) if self._database else []
        return any(point.metric.gate for point in points)

    def _judge(self, test: str, metric: Metric, occasion: GateContext) -> MetricFinding:
        series, name = self.series(test, metric, occasion.platform, occasion.before), metric.name
        found = partial(MetricFinding, test, occasion.platform, metric)
        last = series.points[-1].metric if series.has_strayed else None
        if metric.value is None:
            return found(MetricState.INVALID, f"{name} {metric.problem}", is_on_main=bool(last and last.problem))
        gate = series.baseline.gate(occasion.time, after_merge=occasion.after_merge)
        if not series.is_like(metric):
            change = (
                f"its unit from {excerpt(series.unit)} to {excerpt(metric.unit)}"
                if metric.unit != series.unit
                else f"its direction from {series.better} to {metric.better} is better"
            )
            is_on_main = bool(last and (last.unit, last.better) == (metric.unit, metric.better))
            return found(MetricState.CHANGED, f"{name} changed {change}", is_on_main=is_on_main)
        if gate is None:
            return found(MetricState.NO_BASELINE, f"{name} is not judged: {self._too_little(series)}")
        figures, drift = against(metric.value, gate, metric.unit), describe_drift(series, name, gate.baseline)
        if not gate.fails(metric.value):
            return found(MetricState.OK, f"{name} is {figures}", gate, drift=drift)
        size = f" by {gate.loss(metric.value):.1%}" if gate.baseline else ""
        is_known = series.baseline.is_known(metric.value, gate)
        is_pinned = series.baseline.pin is not None
        return found(MetricState.REGRESSION, f"{name} regressed{size}: {figures}", gate, is_known, drift, is_pinned)

    def _too_little(self, series: Series) -> str:
        policy = self._project.config.perf
        if self._database is None:
            return f"too little history; there is none at {place(Path(location(self._project.config)))}"
        has = counted(len(series.steps), "value")
        needs = "one from the last 90 days" if policy.rule == "trtllm" else policy.min_history
        return f"too little history; the main branch has {has} on this platform, and a baseline needs {needs}"

    def _missing(self, test: str, present: set[str], occasion: GateContext) -> Iterator[MetricFinding]:
        for name in self.names.get(test, ()):
            if name in present or (name.startswith(BENCHMARK) and not occasion.has_benchmarks):
                continue
            series = self.series(test, Metric(name, None), occasion.platform, occasion.before)
            last = next((point for point in reversed(series.points) if point.metric.value is not None), None)
            if last and last.metric.gate and not (series.entry and series.entry.retired):
                message = f"{name} is missing: the main branch gates it, and this run did not record it"
                is_on_main = self._main_lacks(test, name, last.time, occasion)
                metric = last.metric._replace(value=None, gate=not name.startswith(BENCHMARK))  # xdist turns those off
                yield MetricFinding(
                    test, occasion.platform, metric, MetricState.MISSING, message, is_on_main=is_on_main
                )

    def _main_lacks(self, test: str, name: str, since: float, occasion: GateContext) -> bool:
        assert self._database
        history = History(self._database)
        failures = (
            history.failure(past.failure)
            for past in history.recent(test)
            if past.report.branch in self._project.config.mains
            and not (past.report.is_dirty or past.report.is_trial)
            and past.report.platform in same_platforms(occasion.platform)
            and past.report.time >= since
            and (occasion.before is None or (past.report.time, past.report.id) < occasion.before)
        )
        return any(f"{name} is missing" in one.message for one in failures if one)


def same_platforms(platform: str) -> set[str]:
    """JUnit XML names no platform where a journal names the system."""
    return {"", sys.platform} if platform in ("", sys.platform) else {platform}


def describe_drift(series: Series, name: str, level: float) -> str | None:
    if (accepted := series.baseline.drift()) is None:
        return None
    start = "its accepted level" if series.entry else "its first level"
    figures = f"from {start} of {amount(accepted.baseline)} to {amount(level, series.unit)}"
    return f"{name} has drifted by {accepted.loss(level):.1%} on the main branch, {figures}"
