"""Changing stored passes, for what their process could not know of."""

from collections.abc import Iterable, Mapping

from sqlalchemy import text, update

from reprieve.history.database import Database
from reprieve.history.schema import COUNTS, FAILED, FLAKY, PASSED, reports
from reprieve.history.storing import failure_row
from reprieve.results.failure_text import fit_to_keep
from reprieve.results.outcomes import Failure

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
