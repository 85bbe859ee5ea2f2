"""All that is known of one test, or of a class, file or folder."""

from dataclasses import dataclass, field
from datetime import date

from reprieve.dashboard.timeline import ListStay, Timeline
from reprieve.dashboard.verdict import TestVerdict, verdict_of
from reprieve.dashboard.waivers import WaiverRow
from reprieve.errors import ReprieveError
from reprieve.history import browsing, evidence
from reprieve.history.database import Database
from reprieve.history.flakes import first_runs
from reprieve.history.queries import History
from reprieve.perf.trends import Chart, trends
from reprieve.pipeline.stages import stages_running
from reprieve.plugin.expressions import selected_by_name
from reprieve.project import Project
from reprieve.results.causes import signature, telling_line
from reprieve.results.outcomes import Failure
from reprieve.text import printable
from reprieve.triage import command_to_repeat
from reprieve.triage.summary import end_of_output
from reprieve.waivers.entry import Entry
from reprieve.waivers.grammar import read_if_possible
from reprieve.waivers.ids import holds, id_key
from reprieve.waivers.matching import Matcher
from reprieve.waivers.render import render_line

RESULTS, MOST_BELOW, MOST_CHARTS = 100, 200, 24


@dataclass
class FailureKind:
    """One way in which a test has failed."""

    kind: str
    summary: str
    text: str
    count: int
    last_time: float
    last_commit: str | None
    platforms: list[str]
    # Of the latest.
    stage: str | None = None
    pipeline: int | None = None
    output: str = ""
    command: str | None = None


@dataclass(frozen=True)
class FormerWaiver:
    """A line that git saw come and go."""

    line: str
    added: date | None
    removed: date | None
    removed_by: str | None
    commit: str | None
    subject: str | None


@dataclass(frozen=True)
class TestRecord:
    """One test's page."""

    test: str
    counts: dict[str, dict[str, int]]  # by platform, over all time
    results: list[browsing.ResultRow]
    failures: list[FailureKind]
    waivers: list[WaiverRow]
    former_waivers: list[FormerWaiver]
    stages: list[str] | None  # None: the project has no stage file
    metrics: list[Chart]
    below: list[str]
    warnings: list[str]
    verdict: TestVerdict = field(default_factory=TestVerdict)
    expected_failures: dict[str, int] = field(default_factory=dict)  # by platform: a part of the skipped in `counts`
    left_out: dict[str, int] = field(default_factory=dict)  # of the lists above that were cut short


def record_of(
    project: Project, database: Database, test: str, rows: list[WaiverRow], timeline: Timeline, offset: int = 0
) -> TestRecord | None:
    """None for a name that neither the history nor the list knows. `offset` is that of its results."""
    key, history = id_key(test), History(database)
    results, has_results = browsing.results_of(database, key, offset, RESULTS), bool(history.results(key, 0, 1))
    below = sorted(set(evidence.tests_below(database, [key])) - {key})
    waivers = [row for row in rows if _bears_on(project, database, _as_entry(row), test)]
    former = [spell for spell in timeline.past if _bears_on(project, database, spell.line, test)]
    named = (*(row.test for row in waivers), *(spell.line.test for spell in former))
    if not (has_results or below or any(holds(test, name) for name in named)):
        return None
    warnings, stages, series = [], None, []
    try:
        if project.config.stage_files():
            stages = [stage.name for stage in stages_running(project, read_if_possible(test) or Entry(test))]
        series = list(trends(project, database, key)) if has_results else []
    except ReprieveError as error:
        warnings.append(printable(str(error)))
    beyond = {
        "below": len(below) - MOST_BELOW,
        "former_waivers": len(former) - MOST_BELOW,
        "metrics": len(series) - MOST_CHARTS,
    }
    return TestRecord(
        test,
        history.counts([key]) if has_results else {},
        results,
        _failures(project, history, key),
        waivers,
        list(map(_former, former[:MOST_BELOW])),
        stages,
        [one.chart() for one in series[:MOST_CHARTS]],
        below[:MOST_BELOW],
        warnings,
        verdict_of(project, history, key) if has_results else TestVerdict(),
        browsing.expected_failures(database, key) if has_results else {},
        {name: count for name, count in beyond.items() if count > 0},
    )


def _as_entry(row: WaiverRow) -> Entry:
    return (" " in row.test and read_if_possible(row.test)) or Entry(row.test)


def _bears_on(project: Project, database: Database, line: Entry, test: str) -> bool:
    if line.test == test or any(holds(test, path) for path in line.paths):
        return True
    is_below = any(holds(path, test) for path in line.paths)
    if not is_below or not Matcher([line], project.dialect).covering([test]):
        return False
    if not line.has_expression:
        return True
    # A -k that finds no test by its name goes by marks, which may be on any.
    selected = selected_by_name(line, evidence.tests_below(database, (id_key(printable(one)) for one in line.paths)))
    return not selected or any(holds(test, one) for one in selected)


def _former(spell: ListStay) -> FormerWaiver:
    added, removed = spell.line.since or (spell.added.day if spell.added else None), spell.removed
    assert removed
    return FormerWaiver(
        printable(render_line(spell.line)), added, removed.day, removed.author, removed.sha, removed.subject
    )


def _failures(project: Project, history: History, test: str) -> list[FailureKind]:
    """By cause, the latest first."""
    kinds, found, causes = project.kinds, dict[str, FailureKind](), dict[Failure, str]()
    for past in reversed(history.recent(test)):
        if (failure := past.failure) is None or past.is_collateral:
            continue
        if failure not in causes:
            kind, report = kinds.of(failure), past.report
            causes[failure] = signature(test, failure, kind)
            if causes[failure] not in found:
                found[causes[failure]] = FailureKind(
                    *(kind, telling_line(failure), failure.text, 0, report.time, report.commit_sha, [], report.stage),
                    browsing.pipeline_of(history.database, first_runs(history.database, [report.id])[report.id]),
                    end_of_output(failure),
                    None if project.lacks_file_of(test) else command_to_repeat(project, test, report, failure),
                )
        own = found[causes[failure]]
        own.count, own.platforms = own.count + 1, sorted({*own.platforms, past.report.platform} - {""})
    return list(found.values())
