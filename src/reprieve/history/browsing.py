"""What the pages ask. Each question is bounded, so that it costs the same in any size of history."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import func, select

from reprieve.history.database import Database
from reprieve.history.main_branch import MainBranch
from reprieve.history.queries import History, StoredReport, StoredResult, at_or_below
from reprieve.history.schema import (
    COUNTS,
    FAILED,
    FLAKY,
    PASSED,
    attempts,
    failures,
    pipelines,
    releases,
    reports,
    requests,
    results,
    runs,
    stage_runs,
    tests,
)

_NEWEST_REPORTS, _NEWEST_ERRORS, _NEWEST_PIPELINES = 2000, 10_000, 20


@dataclass(frozen=True)
class RunRow:
    """One run, in a list."""

    number: int
    time: float
    commit: str | None
    branch: str | None
    reports: int
    incomplete: int
    passed: int
    failed: int
    skipped: int
    flaky: int
    pipeline: int | None
    verdict: str


@dataclass(frozen=True)
class ResultRow:
    """One result, in a test's list."""

    report: int
    run: int
    time: float
    commit: str | None
    branch: str | None
    platform: str
    stage: str | None
    is_trial: bool
    outcome: str
    seconds: float | None
    error: str | None


def version(database: Database) -> tuple[object, ...]:
    """It changes whenever there is new evidence."""
    newest = [func.max(table.c.id) for table in (reports, releases, failures, pipelines, stage_runs)]
    # Stored rows change too: a report is given again with its exit code, and a pipeline ends.
    changed = [
        select(column).order_by(column.table.c.id.desc()).limit(_NEWEST_REPORTS).subquery().c[0]
        for column in (reports.c.problem, pipelines.c.verdict)
    ]
    facts = (*newest, func.max(runs.c.run), *map(func.count, changed))
    return tuple(database.connection.execute(select(*(select(one).scalar_subquery() for one in facts))).one())


def find_tests(database: Database, words: Sequence[str], offset: int, limit: int) -> list[str]:
    wanted = (tests.c.name.icontains(word, autoescape=True) for word in words)
    query = select(tests.c.name).where(*wanted).order_by(tests.c.name).offset(offset).limit(limit)
    return list(database.connection.scalars(query))


def list_runs(database: Database, offset: int, limit: int, number: int | None = None) -> list[RunRow]:
    """Newest first, without trials."""
    joined = runs.join(reports, reports.c.id == runs.c.report)
    newest = select(runs.c.run).select_from(joined).where(~reports.c.is_trial).group_by(runs.c.run)
    newest = newest.order_by(runs.c.run.desc()).offset(offset).limit(limit)
    numbers = [number] if number else list(database.connection.scalars(newest))
    query = (
        select(
            runs.c.run,
            *(func.max(reports.c[name]) for name in ("time", "commit_sha", "branch")),
            func.count(),
            func.count(reports.c.problem).label("incomplete"),
            *(func.sum(reports.c[name]).label(name) for name in COUNTS),
            func.max(pipelines.c.id).label("pipeline"),
            func.max(pipelines.c.verdict).label("verdict"),
        )
        .select_from(joined.outerjoin(pipelines, pipelines.c.run == runs.c.run))
        .where(runs.c.run.in_(numbers))
        .group_by(runs.c.run)
        .order_by(runs.c.run.desc())
    )
    rows: Sequence[Any] = database.connection.execute(query).all()
    return [_run_row(row) for row in rows]


def _run_row(row: Any) -> RunRow:
    verdict = run_verdict(row.failed, row.incomplete, row.verdict if row.pipeline else "passed")
    return replace(RunRow(*row), verdict=verdict)


def run_verdict(failed: int, incomplete: int, of_its_pipeline: str | None) -> str:
    """What happened then, whatever has been waived since."""
    if failed or of_its_pipeline == "failed":
        return "failed"
    return "incomplete" if incomplete or of_its_pipeline != "passed" else "passed"


def pipeline_of(database: Database, run: int) -> int | None:
    number: int | None = database.connection.scalar(select(func.max(pipelines.c.id)).where(pipelines.c.run == run))
    return number


def results_of(database: Database, test: str, offset: int, limit: int) -> list[ResultRow]:
    """The last to be stored come first."""
    found = History(database).results(test, offset, limit)
    query = select(runs.c.report, func.min(runs.c.run)).where(runs.c.report.in_([one.report.id for one in found]))
    first_runs = dict(database.connection.execute(query.group_by(runs.c.report)).all())
    return [_result_row(one, first_runs[one.report.id]) for one in found]


def _result_row(result: StoredResult, run: int) -> ResultRow:
    report = result.report
    outcome = "xfailed" if result.xfail == FAILED and result.outcome != FAILED else COUNTS[result.outcome]
    where = (report.time, report.commit_sha, report.branch, report.platform, report.stage, report.is_trial)
    return ResultRow(report.id, run, *where, outcome, result.seconds, result.error)


def reports_on(database: Database, main: MainBranch) -> list[tuple[StoredReport, int]]:
    """The newest reports of the main branch, each with the last run that it is in."""
    last_run = select(func.max(runs.c.run)).where(runs.c.report == reports.c.id).scalar_subquery()
    query = select(reports, last_run).where(main.condition(reports), ~reports.c.is_trial)
    rows = database.connection.execute(query.order_by(reports.c.id.desc()).limit(_NEWEST_REPORTS))
    return [(StoredReport.of_row(report), run) for *report, run in rows]


def pipelines_on(database: Database, main: MainBranch) -> Sequence[Any]:
    """Those that have begun, newest first."""
    query = select(pipelines).where(main.condition(pipelines), pipelines.c.last_run.is_not(None))
    return database.connection.execute(query.order_by(pipelines.c.id.desc()).limit(_NEWEST_PIPELINES)).all()


def stages_on(database: Database, main: MainBranch) -> Sequence[Any]:
    """The newest stages of the main branch's pipelines, less their outcomes."""
    own = (stage_runs.c[name] for name in ("pipeline", "name", "state", "detail"))
    query = select(*own, pipelines.c.time, pipelines.c.commit_sha, pipelines.c.run).join_from(
        stage_runs, pipelines, pipelines.c.id == stage_runs.c.pipeline
    )
    query = query.where(main.condition(pipelines)).order_by(stage_runs.c.id.desc())
    return database.connection.execute(query.limit(_NEWEST_REPORTS)).all()


def has_passed(database: Database, test: str, report: int) -> bool:
    """Or a test below it has: a file that could not be collected has no pass of its own."""
    wanted = select(tests.c.id).where(at_or_below(test, database.is_sqlite))
    passes = select(results.c.test).where(
        results.c.test.in_(wanted), results.c.report == report, results.c.outcome.in_((PASSED, FLAKY))
    )
    return database.connection.scalar(passes.limit(1)) is not None


def lately_failing(database: Database, main: MainBranch, most: int) -> list[str]:
    """Those that passed on a retry come first."""
    newest = (
        select(attempts.c.report, attempts.c.test).order_by(attempts.c.report.desc()).limit(_NEWEST_ERRORS).subquery()
    )
    query = (
        select(tests.c.name)
        .join_from(newest, reports, reports.c.id == newest.c.report)
        .join(results, (results.c.test == newest.c.test) & (results.c.report == newest.c.report))
        .join(tests, tests.c.id == newest.c.test)
        .where(main.condition(reports), ~reports.c.is_trial, results.c.outcome.in_((FAILED, FLAKY)))
        .group_by(tests.c.name)
        .order_by(func.max(results.c.outcome).desc(), func.count().desc(), tests.c.name)
        .limit(most)
    )
    return list(database.connection.scalars(query))


def list_pipelines(database: Database, offset: int, limit: int, number: int | None = None) -> Sequence[Any]:
    """Newest first, each with the bot's request if there was one."""
    query = select(pipelines).order_by(pipelines.c.id.desc()).offset(offset).limit(limit)
    chosen = (query.where(pipelines.c.id == number) if number else query).subquery()
    asked = (requests.c.lane, requests.c.author, requests.c.phase, requests.c.detail.label("answer"))
    joined = select(chosen, *asked).outerjoin_from(chosen, requests, requests.c.pipeline == chosen.c.id)
    return database.connection.execute(joined.order_by(chosen.c.id.desc())).all()


def stages_of(database: Database, pipeline: int) -> Sequence[Any]:
    query = select(stage_runs).where(stage_runs.c.pipeline == pipeline).order_by(stage_runs.c.id)
    return database.connection.execute(query).all()
