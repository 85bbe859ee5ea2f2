"""Holding measured values against the history."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from reprieve.config.database import location
from reprieve.errors import place
from reprieve.history import measurements
from reprieve.history.database import Database
from reprieve.history.overruling import fail_tests, void_passes
from reprieve.history.queries import History, StoredReport
from reprieve.machine import with_groups
from reprieve.perf.acceptances import Acceptance, read_acceptances
from reprieve.perf.gate import Excuse, GateContext, MetricFinding, MetricState, excuse_for, failure_of, judge_metric
from reprieve.perf.series import Series
from reprieve.project import Project
from reprieve.results.metrics import BENCHMARK, Metric, missing_line
from reprieve.text import counted
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import id_key
from reprieve.waivers.matching import Matcher


class MetricGate:
    """Puts measured values through the gate, with their series from the history."""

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
        platforms, main = same_platforms(platform), self._project.main
        points = measurements.points_of(self._database, test, like.name, platforms, main) if self._database else []
        scopes = {None, *with_groups(platforms, self._project.config.platforms)}
        entries = [one for one in self._entries.get((id_key(test), like.name), ()) if one.platform in scopes]
        earlier = [point for point in points if before is None or (point.time, point.report) < before]
        return Series(like, earlier, entries, self._project.config.perf, traced)

    def judge(
        self,
        test: str,
        metrics: Sequence[Metric],
        context: GateContext,
        waiver: Entry | None = None,
        *,
        every: bool = False,
    ) -> list[MetricFinding]:
        """Of a test that ran to its end. Metrics that nothing gates are judged only for `every`."""
        wanted = [one for one in metrics if every or one.gate or one.problem or self._main_gates(test, one, context)]
        findings = [self._judge(test, one, context) for one in wanted]
        if not context.only_measures:
            findings += self._missing(test, {one.name for one in metrics}, context)
        return [replace(one, excuse=excuse_for(one, waiver, context)) for one in findings]

    def judge_report(
        self,
        home: Database,
        report: StoredReport,
        waivers: Matcher | None = None,
        *,
        every: bool = False,
        only_new: bool = False,
    ) -> list[MetricFinding]:
        """`home` holds the report, and need not be the history."""
        if not (measured := measurements.measured_in(home, report.id, self.names)):
            return []
        twin = History(self._database).report_with(report.identity) if self._database else None
        excuses = {Excuse.FUNCTIONAL_ONLY: self._project.is_functional_only(report.stage), Excuse.ON_MAIN: only_new}
        context = GateContext(
            report.platform,
            self._project.main.has(report),
            report.time,
            (twin.time, twin.id) if twin else None,
            report.only_measures,
            excuses=frozenset(filter(excuses.get, excuses)),
        )
        traits, findings = report.machine.traits(self._project.config.platforms), []
        for test, metrics in measured.items():
            waiver = waivers.sure_winner(test, traits) if waivers else None
            findings += self.judge(test, metrics, context, waiver, every=every)
        return findings

    def enforce(self, home: Database, number: int) -> list[MetricFinding]:
        """A test that misses its gate is stored as failed. As with any failure, waivers come in when it is read."""
        findings = self.judge_report(home, History(home).report(number))
        blocking: dict[str, list[MetricFinding]] = {}
        for finding in findings:
            if finding.blocks:
                blocking.setdefault(finding.test, []).append(finding)
        fail_tests(home, number, {test: failure_of(own) for test, own in blocking.items()})
        if excused := {one.test for one in findings if one.fails and one.excuse}:
            void_passes(home, number, excused)
        return findings

    @cached_property
    def _entries(self) -> dict[tuple[str, str], list[Acceptance]]:
        found: dict[tuple[str, str], list[Acceptance]] = {}
        for entry in read_acceptances(self._project.baselines):
            found.setdefault((id_key(entry.test), entry.metric), []).append(entry)
        return found

    def _main_gates(self, test: str, metric: Metric, context: GateContext) -> bool:
        """A change that takes a gate away should still hear of its regression."""
        where = same_platforms(context.platform), self._project.main
        points = measurements.points_of(self._database, test, metric.name, *where, most=1) if self._database else []
        return any(point.metric.gate for point in points)

    def _judge(self, test: str, metric: Metric, context: GateContext) -> MetricFinding:
        series = self.series(test, metric, context.platform, context.before)
        finding = judge_metric(test, metric, series, context)
        if finding.state is MetricState.NO_BASELINE:
            return replace(finding, message=f"{finding.message}; {self._shortfall(series)}")
        return finding

    def _shortfall(self, series: Series) -> str:
        policy = self._project.config.perf
        if self._database is None:
            return f"there is none at {place(Path(location(self._project.config)))}"
        needs = "one from the last 90 days" if policy.rule == "trtllm" else policy.min_history
        return (
            f"the main branch has {counted(len(series.steps), 'value')} on this platform, and a baseline needs {needs}"
        )

    def _missing(self, test: str, present: set[str], context: GateContext) -> Iterator[MetricFinding]:
        for name in self.names.get(test, ()):
            if name in present or (name.startswith(BENCHMARK) and not context.has_benchmarks):
                continue
            series = self.series(test, Metric(name, None), context.platform, context.before)
            last = next((point for point in reversed(series.points) if point.metric.value is not None), None)
            if last and last.metric.gate and not (series.entry and series.entry.retired):
                metric = last.metric._replace(value=None, gate=not name.startswith(BENCHMARK))  # xdist turns those off
                is_on_main = metric.gate and self._main_lacks(test, name, last.time, context)
                yield MetricFinding(
                    test, context.platform, metric, MetricState.MISSING, missing_line(name), is_on_main=is_on_main
                )

    def _main_lacks(self, test: str, name: str, since: float, context: GateContext) -> bool:
        """Whether the gate has failed the test on the main branch since, for the lack of this very metric."""
        assert self._database
        for result in History(self._database).recent(test):
            report, lines = result.report, result.failure.message.split("\n") if result.failure else []
            is_comparable = self._project.main.has(report) and report.platform in same_platforms(context.platform)
            is_between = report.time >= since and (context.before is None or (report.time, report.id) < context.before)
            if is_comparable and is_between and not report.is_trial and missing_line(name) in lines:
                return True
        return False


def same_platforms(platform: str) -> set[str]:
    """JUnit XML names no platform where a journal names the system."""
    return {"", sys.platform} if platform in ("", sys.platform) else {platform}
