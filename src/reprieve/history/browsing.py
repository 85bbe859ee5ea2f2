"""What the pages ask. Each question is bounded, so that it costs the same in any size of history."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import func, select

from reprieve.history.bulk import in_parts
from reprieve.history.database import Database
from reprieve.history.flakes import first_runs
from reprieve.history.main_branch import MainBranch
from reprieve.history.queries import History, StoredReport, StoredResult, at_or_below
from reprieve.history.schema import (
    COUNTS,
    FAILED,
    FLAKY,
    PASSED,
    SKIPPED,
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

_NEWEST_REPORTS, _NEWEST_PIPELINES, _MOST_WORDS, _MOST_LATER = 2000, 20, 20, 100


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
    is_dirty: bool = False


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
    is_dirty: bool = False


def version(database: Database) -> tuple[object, ...]:
    """It changes whenever there is new evidence."""
    newest = [func.max(table.c.id) for table in (reports, releases, failures, pipelines, stage_runs)]
    # Stored rows change too: a report is given again with its exit code, and a pipeline ends.
    changed = [
        select(column).order_by(column.table.c.id.desc()).limit(_NEWEST_REPORTS).subquery().c[0]
        for column in (reports.c.problem, pipelines.c.verdict)
    ]
    facts = [select(one) for one in (*newest, func.max(runs.c.run), *map(func.count, changed))]
    facts.append(select(reports.c.identity).order_by(reports.c.id.desc()).limit(1))  # another history, of the same size
    return tuple(database.connection.execute(select(*(one.scalar_subquery() for one in facts))).one())


def find_tests(database: Database, words: Sequence[str], others: Iterable[str], offset: int, limit: int) -> list[str]:
    """Among the history's and the `others`. A database knows the letter cases of ASCII alone, so it only sifts."""
    wanted = [word.casefold() for word in words]
    sieve = (tests.c.name.icontains(word, autoescape=True) for word in words[:_MOST_WORDS] if word.isascii())
    names = {*database.connection.scalars(select(tests.c.name).where(*sieve)), *others}
    return sorted(name for name in names if all(map(name.casefold().__contains__, wanted)))[offset : offset + limit]


def shown_main(database: Database, main: MainBranch, *, is_in_git: bool) -> MainBranch:
    """Results that name no code are the main branch's only where it can have no others."""
    has_others = is_in_git or database.connection.scalar(select(reports.c.id).where(main.condition(reports)).limit(1))
    return main._replace(has_unversioned=not has_others)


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
            func.count().filter(reports.c.is_dirty).label("dirty"),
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
    return replace(RunRow(*row), verdict=verdict, is_dirty=bool(row.dirty))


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
    run_of = first_runs(database, (one.report.id for one in found))
    return [_result_row(one, run_of[one.report.id]) for one in found]


def _result_row(result: StoredResult, run: int) -> ResultRow:
    report = result.report
    outcome = "xfailed" if result.xfail == FAILED and result.outcome != FAILED else COUNTS[result.outcome]
    where = (report.time, report.commit_sha, report.branch, report.platform, report.stage, report.is_trial)
    return ResultRow(report.id, run, *where, outcome, result.seconds, result.error, report.is_dirty)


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


def tests_with_errors(database: Database, numbers: Iterable[int]) -> Iterator[tuple[str, int]]:
    """Each with the report, among these, in which it had one."""
    query = select(tests.c.name, attempts.c.report).join_from(attempts, tests, tests.c.id == attempts.c.test)
    for some in in_parts(numbers):
        yield from database.connection.execute(query.where(attempts.c.report.in_(some)))


def reports_with(database: Database, test: str, first: int, *, skips: bool) -> set[int]:
    """From that report on, those in which the test, or one below it, has a result."""
    wanted = select(tests.c.id).where(at_or_below(test, database.is_sqlite))
    query = select(results.c.report).where(results.c.test.in_(wanted), results.c.report >= first)
    return set(database.connection.scalars(query if skips else query.where(results.c.outcome != SKIPPED)))


def has_moved_on(database: Database, main: MainBranch, report: StoredReport) -> bool:
    """Whether its stage has since run on another commit."""
    later = (reports.c.id > report.id, reports.c.stage == report.stage, reports.c.commit_sha != report.commit_sha)
    query = select(reports.c.id).where(*later, main.condition(reports), ~reports.c.is_trial)
    return database.connection.scalar(query.limit(1)) is not None


def turning_points(
    database: Database, main: MainBranch, test: str, moment: float
) -> tuple[float | None, float | None, list[int]]:
    """Before `moment`, a test's last failure and the first pass after that. Then the main branch's later failures."""
    run, own = database.connection.scalars, select(tests.c.id).where(tests.c.name == test).scalar_subquery()
    joined = select(reports.c.time).join_from(results, reports, reports.c.id == results.c.report)
    joined = joined.where(results.c.test == own, ~results.c.is_collateral, main.condition(reports) | reports.c.is_trial)
    before, has_failed = joined.where(reports.c.time <= moment), results.c.outcome == FAILED
    failed = run(
        before.where(has_failed | (results.c.xfail == FAILED)).order_by(reports.c.time.desc()).limit(1)
    ).first()
    passes = before.where(results.c.outcome == PASSED, reports.c.time > (failed or 0))
    passed = run(passes.order_by(reports.c.time).limit(1)).first() if failed else None
    later = joined.with_only_columns(reports.c.id).where(has_failed, reports.c.time > moment, ~reports.c.is_trial)
    return failed, passed, list(run(later.limit(_MOST_LATER)))


def expected_failures(database: Database, test: str) -> dict[str, int]:
    """By platform. The counts have them among the skipped."""
    query = (
        select(reports.c.platform, func.count())
        .join_from(results, reports, reports.c.id == results.c.report)
        .where(results.c.test.in_(select(tests.c.id).where(at_or_below(test, database.is_sqlite))))
        .where(results.c.outcome == SKIPPED, results.c.xfail == FAILED)
        .group_by(reports.c.platform)
    )
    return dict(iter(database.connection.execute(query)))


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
