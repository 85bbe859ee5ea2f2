"""Changing what is stored: passes that the gate overrules, and old detail that is pruned while every count stays."""

from collections.abc import Iterable, Mapping

from sqlalchemy import Column, Integer, MetaData, Table, insert, select, text, true, update

from reprieve.history.database import Database
from reprieve.history.queries import at_or_below
from reprieve.history.schema import COUNTS, FAILED, FLAKY, PASSED, reports, tests
from reprieve.history.storing import failure_row
from reprieve.results.failure_text import fit_to_keep
from reprieve.results.outcomes import Failure
from reprieve.waivers.ids import WHOLE_SUITE

_SPARED = Table("spared", MetaData(), Column("test", Integer), prefixes=["TEMPORARY"])
_OLD = "report IN (SELECT id FROM reports WHERE time < :before) AND test NOT IN (SELECT test FROM spared)"
_STEPS = (
    f"""INSERT INTO totals (test, platform, outcome, count)
        SELECT test, platform, outcome, count(*) FROM results JOIN reports ON reports.id = results.report
        WHERE {_OLD} GROUP BY test, platform, outcome
        ON CONFLICT (test, platform, outcome) DO UPDATE SET count = totals.count + excluded.count""",
    f"DELETE FROM results WHERE {_OLD}",
    f"DELETE FROM attempts WHERE {_OLD}",
    "DELETE FROM failures WHERE digest IN (SELECT digest FROM failures EXCEPT SELECT failure FROM attempts)",
    "DELETE FROM stage_runs WHERE pipeline IN (SELECT id FROM pipelines WHERE time < :before)",
    # The report's own row stays: it has its counts, and keeps the same file from being taken again.
    "UPDATE reports SET is_pruned = TRUE WHERE time < :before AND NOT is_pruned",
)
_OWN = "report = :report AND test = (SELECT id FROM tests WHERE name = :test)"
_FAIL = (
    """INSERT INTO failures (digest, type, message, text, phase, timed_out)
       VALUES (:digest, :type, :message, :text, 'call', FALSE) ON CONFLICT DO NOTHING""",
    f"""INSERT INTO attempts (report, position, test, outcome, failure)
        SELECT :report, (SELECT coalesce(min(position), 0) - 1 FROM attempts WHERE report = :report AND position < 0),
            id, {FAILED}, :digest FROM tests WHERE name = :test""",
    f"""UPDATE results SET outcome = {FAILED}, failure = :digest,
        xfail = CASE WHEN xfail IS NOT NULL THEN {FAILED} END WHERE {_OWN}""",
)


def fail_tests(database: Database, report: int, failures: Mapping[str, Failure]) -> None:
    for test, failure in failures.items():
        row = failure_row(fit_to_keep(failure)) | {"report": report, "test": test}
        with database.writing() as connection:
            outcome = connection.scalar(text(f"SELECT outcome FROM results WHERE {_OWN}"), row)
            if outcome in (PASSED, FLAKY):
                for statement in _FAIL:
                    connection.execute(text(statement), row)
                counts = {COUNTS[outcome]: reports.c[COUNTS[outcome]] - 1, "failed": reports.c.failed + 1}
                connection.execute(update(reports).where(reports.c.id == report).values(counts))


def void_passes(database: Database, report: int, tests: Iterable[str]) -> None:
    """They stay passes, and are no evidence."""
    statement = text(f"UPDATE results SET is_collateral = TRUE WHERE {_OWN}")
    with database.writing() as connection:
        for test in tests:
            connection.execute(statement, {"report": report, "test": test})


def prune(database: Database, before: float, waived: Iterable[str], *, apply: bool) -> tuple[int, int]:
    """How many reports have results older than `before`, and how many results. With `apply`, those go.

    The tests at or below `waived` keep theirs, or the release rule would forget their lost rounds.
    """
    count = f"SELECT count(DISTINCT report), count(*) FROM results WHERE {_OLD}"
    with database.writing() as connection:
        _SPARED.create(connection)
        for test in set(waived):
            wanted = true() if test == WHOLE_SUITE else at_or_below(test, database.is_sqlite)
            connection.execute(insert(_SPARED).from_select(["test"], select(tests.c.id).where(wanted)))
        reports, results = connection.execute(text(count), {"before": before}).one()
        if apply and reports:
            for step in _STEPS:
                connection.execute(text(step), {"before": before})
        _SPARED.drop(connection)
    if apply and reports and database.is_sqlite:
        database.connection.exec_driver_sql("VACUUM")  # or the file never shrinks
    return reports, results
