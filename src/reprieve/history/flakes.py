"""What is asked in order to find flaky tests, and what they cost. Each question is bounded by the `Span`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, case, exists, func, literal, select, text

from reprieve.history.bulk import in_parts
from reprieve.history.database import Database
from reprieve.history.legs import RECENT_SECONDS, newest_time
from reprieve.history.queries import RECENT, History, StoredResult
from reprieve.history.schema import (
    FAILED,
    FLAKY,
    PASSED,
    SKIPPED,
    attempts,
    pipelines,
    reports,
    results,
    runs,
    stage_runs,
    tests,
)

MOST_SUSPECTS = 200
_MOST_REPORTS, _MOST_RESULTS = 20_000, 1000  # in all, and of one test
_OF_A_RETRY = 0.5  # its likelihood, beside 1 for a failure that passed in a rerun
_STEPS_FOR_RETRIES, _FEWEST_SEARCHED = 200_000, 3
_OF_THE_TEST = results.c.test == select(tests.c.id).where(tests.c.name == bindparam("name")).scalar_subquery()
_OF_THE_ATTEMPT = (results.c.test == attempts.c.test) & (results.c.report == attempts.c.report)
_OUTCOMES = (
    select(*results.c["report", "outcome", "xfail", "is_collateral"])
    .where(_OF_THE_TEST, results.c.report >= bindparam("first"), results.c.outcome != SKIPPED)
    .order_by(results.c.report.desc())
    .limit(_MOST_RESULTS)
)
_RETRIES = select(func.sum(results.c.seconds * (results.c.attempts - 1) / results.c.attempts)).where(
    _OF_THE_TEST, results.c.report.in_(bindparam("reports"))
)
# Results are keyed by test, so the way to one report's is through every test.
_MEAN_SECONDS = text("""SELECT avg(coalesce(r.seconds, 0)) FROM tests t CROSS JOIN results r
    WHERE r.test = t.id AND r.report = :report""")


class Span(NamedTuple):
    """The reports that are looked at: those of the last 30 days with runs, and at least the last 200."""

    first_report: int
    began: float
    reports: int


class RunFacts(NamedTuple):
    """All that can have made a run red."""

    failed: int  # results
    incomplete: dict[int, str]  # by report: its stage, or else its name
    verdict: str | None  # of its pipeline
    stages: dict[str, str]  # the state of each


def recent_span(database: Database) -> Span | None:
    """None if there is no ordinary run."""
    newest = select(reports.c.id, reports.c.time).where(~reports.c.is_trial, ~reports.c.is_pruned)
    rows = database.connection.execute(newest.order_by(reports.c.id.desc()).limit(_MOST_REPORTS)).all()
    since = newest_time(database) - RECENT_SECONDS
    last = max((age for age, (_, time) in enumerate(rows) if age < RECENT or time > since), default=None)
    return None if last is None else Span(rows[last].id, min(time for _, time in rows[: last + 1]), last + 1)


def suspects(database: Database, span: Span, is_own: ColumnElement[bool]) -> list[str]:
    """The tests that failed in such reports and have also passed, the likeliest to be flaky first."""
    twin, passed = reports.alias("twin"), results.alias("passed")
    is_a_pass = passed.c.outcome.in_((PASSED, FLAKY))
    is_rerun = [twin.c[name].is_not_distinct_from(reports.c[name]) for name in ("platform", "stage", "python")]
    passed_in_rerun = exists().where(
        twin.c.commit_sha == reports.c.commit_sha,
        twin.c.id != reports.c.id,
        *is_rerun,
        exists()
        .where(passed.c.test == attempts.c.test, passed.c.report == twin.c.id, is_a_pass)
        .correlate(attempts, twin),
    )
    # A commit that breaks thousands of tests, or a machine that does, must not crowd out one that failed alone.
    weight = 1.0 / (reports.c.failed + reports.c.flaky)
    # A retry made no run red, and a failure with no pass on its commit is most often a break.
    likelihood = case((results.c.outcome == FLAKY, _OF_A_RETRY), (passed_in_rerun, 1.0), else_=0.0)
    is_wanted = (reports.c.id >= span.first_report) & is_own & ~reports.c.is_trial
    with_errors = (
        select(attempts.c.test, likelihood.label("likelihood"), weight.label("weight"))
        .join_from(reports, attempts, attempts.c.report == reports.c.id)
        .join(results, _OF_THE_ATTEMPT)
        .where(is_wanted, reports.c.failed + reports.c.flaky > 0)
        .where(results.c.outcome.in_((FAILED, FLAKY)), ~results.c.is_collateral)
    )
    without_errors = (
        select(results.c.test, literal(_OF_A_RETRY), weight)
        .join_from(results, reports, reports.c.id == results.c.report)
        .where(results.c.test.in_(select(tests.c.id)), results.c.outcome == FLAKY)
        .where(results.c.report.in_(_with_bare_retries(database, is_wanted)))
    )
    each = with_errors.union_all(without_errors).subquery()
    likely = func.sum(each.c.likelihood * each.c.weight).label("likely")
    failing = select(each.c.test, likely, func.sum(each.c.weight).label("weight")).group_by(each.c.test).subquery()
    query = (
        select(tests.c.name)
        .join_from(failing, tests, tests.c.id == failing.c.test)
        .where(exists().where(passed.c.test == failing.c.test, passed.c.report >= span.first_report, is_a_pass))
        .order_by((failing.c.likely + failing.c.weight / (failing.c.weight + 10)).desc(), tests.c.name)
        .limit(MOST_SUSPECTS)
    )
    return list(database.connection.scalars(query))


def _with_bare_retries(database: Database, is_wanted: ColumnElement[bool]) -> list[int]:
    """The newest reports whose retries have no error, as in pytest-rerunfailures' XML. Each costs a step a test."""
    has_error = exists().where(attempts.c.report == reports.c.id, _OF_THE_ATTEMPT, results.c.outcome == FLAKY)
    most = max(_STEPS_FOR_RETRIES // (count_tests(database) or 1), _FEWEST_SEARCHED)
    query = select(reports.c.id).where(is_wanted, reports.c.flaky > 0, ~has_error)
    return list(database.connection.scalars(query.order_by(reports.c.id.desc()).limit(most)))


def outcomes_of(database: Database, history: History, test: str, span: Span) -> list[StoredResult]:
    """Less its skips, and without the errors, which are long."""
    rows = database.connection.execute(_OUTCOMES, {"name": test, "first": span.first_report}).all()
    known = history.reports_numbered(row[0] for row in rows)
    return [
        StoredResult(known[report], outcome, xfail, is_void, None, None) for report, outcome, xfail, is_void in rows
    ]


def seconds_before_retries(database: Database, test: str, numbers: Sequence[int]) -> float:
    """Only the sum of a test's attempts is stored, so they are taken to be equally long."""
    return float(database.connection.scalar(_RETRIES, {"name": test, "reports": numbers}) or 0) if numbers else 0


def mean_seconds(database: Database, report: int) -> float:
    """Of its tests. It costs a step for each test that the history knows."""
    return float(database.connection.scalar(_MEAN_SECONDS, {"report": report}) or 0)


def count_tests(database: Database) -> int:
    return database.connection.scalar(select(func.max(tests.c.id))) or 0


def first_runs(database: Database, numbers: Iterable[int]) -> dict[int, int]:
    """By report. One that was given again is in later runs too."""
    query = select(runs.c.report, func.min(runs.c.run)).group_by(runs.c.report)
    return dict(_rows_for(database, query, runs.c.report, numbers))


def facts_of_runs(database: Database, numbers: set[int]) -> dict[int, RunFacts]:
    found = {run: RunFacts(0, {}, None, {}) for run in numbers}
    name = func.coalesce(reports.c.stage, reports.c.source)
    red = select(runs.c.run, reports.c.id, name, reports.c.failed, reports.c.problem).where(
        reports.c.id == runs.c.report, (reports.c.failed > 0) | reports.c.problem.is_not(None)
    )
    for run, report, stage, failed, problem in _rows_for(database, red, runs.c.run, numbers):
        found[run] = found[run]._replace(failed=found[run].failed + failed)
        if problem:
            found[run].incomplete[report] = stage
    stages = select(pipelines.c.run, pipelines.c.verdict, stage_runs.c.name, stage_runs.c.state).where(
        stage_runs.c.pipeline == pipelines.c.id
    )
    for run, verdict, stage, state in _rows_for(database, stages.order_by(stage_runs.c.id), pipelines.c.run, numbers):
        found[run] = found[run]._replace(verdict=verdict)
        found[run].stages[stage] = state
    return found


def victims_in(database: Database, numbers: Iterable[int]) -> dict[tuple[int, int], int]:
    """How many tests failed because of an attempt, by its report and position."""
    query = (
        select(attempts.c.report, attempts.c.culprit, func.count(attempts.c.test.distinct()))
        .join(results, _OF_THE_ATTEMPT)
        .where(attempts.c.culprit.is_not(None), results.c.outcome == FAILED)
        .group_by(attempts.c.report, attempts.c.culprit)
    )
    return {(report, at): count for report, at, count in _rows_for(database, query, attempts.c.report, numbers)}


def _rows_for(database: Database, query: Any, column: ColumnElement[int], numbers: Iterable[int]) -> Iterator[Any]:
    for some in in_parts(numbers):
        yield from database.connection.execute(query.where(column.in_(some)))
