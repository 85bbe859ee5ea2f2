"""Storing a report: wholly, or not at all.

Its attempts stream into temporary tables, which costs little memory and blocks nobody. The database then folds
retries together, and one short transaction moves the result in.
"""

import hashlib
import itertools
import json
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import delete, func, insert, select, text, update

from reprieve.history.bulk import Inserter
from reprieve.history.database import Database
from reprieve.history.environments import add_environment
from reprieve.history.measurements import add_measurements
from reprieve.history.schema import CODES, COUNTS, CRASHED, FAILED, FLAKY, PASSED, SKIPPED, reports, runs
from reprieve.results.conditions import Conditions
from reprieve.results.failure_text import fit_to_keep
from reprieve.results.kinds import OF_THE_GATE, Kinds, Poisoning
from reprieve.results.metrics import Metric
from reprieve.results.outcomes import PASSES, Attempt, Failure, Outcome
from reprieve.results.report import Report, exit_problem

_ENDING = """position INTEGER, process INTEGER,
    name TEXT, is_node_id INTEGER, outcome INTEGER, seconds DOUBLE PRECISION, xfail INTEGER"""
_SCRATCH = {
    "new_attempts": f"{_ENDING}, scope INTEGER",
    "new_results": f"attempts INTEGER, {_ENDING}, is_split BOOLEAN",
    "new_errors": "position INTEGER, name TEXT, outcome INTEGER, failure BIGINT, culprit INTEGER",
    "new_failures": "digest BIGINT, type TEXT, message TEXT, text TEXT, phase TEXT, timed_out INTEGER,"
    " output TEXT, shared_by TEXT",
}
_XFAILS = {Outcome.XPASSED: PASSED, Outcome.XFAILED: FAILED}
_NO_XFAIL = -1  # Python's sqlite3 is slow to bind None
_HAS_FAILED = f"count(*) FILTER (WHERE outcome IN ({FAILED}, {CRASHED})) > 0"
_LAST_PASSED = f"max(position) = max(position) FILTER (WHERE outcome = {PASSED})"
_OUTCOME = f"""CASE WHEN {_LAST_PASSED} AND ({_HAS_FAILED} OR (:repeats_are_retries AND count(*) > 1)) THEN {FLAKY}
    WHEN {_LAST_PASSED} THEN {PASSED} WHEN {_HAS_FAILED} THEN {FAILED} ELSE {SKIPPED} END"""
_FOLD = f"""INSERT INTO new_results
    SELECT count(*), min(position), min(process), name, max(is_node_id), {_OUTCOME},
        sum(seconds), nullif(max(xfail), {_NO_XFAIL}), min(scope) < max(scope)
    FROM new_attempts GROUP BY name"""
# One name in several suites, as on two Pythons or in two browsers: each is counted, and the worst is the test's result.
_PARTS = f"""SELECT name, {_OUTCOME} AS outcome FROM new_attempts
    WHERE name IN (SELECT name FROM new_results WHERE is_split) GROUP BY name, scope"""
_WORST = " ".join(f"WHEN count(*) FILTER (WHERE outcome = {code}) > 0 THEN {code}" for code in (FAILED, FLAKY, PASSED))
_TAKE_WORST = f"""UPDATE new_results SET outcome = worst.outcome
    FROM (SELECT name, CASE {_WORST} ELSE {SKIPPED} END AS outcome FROM ({_PARTS}) parts GROUP BY name) worst
    WHERE worst.name = new_results.name"""
UNFINISHED = "the ingest of its run has not ended: it is still going, was killed, or failed"
_MOVE_IN = (
    """INSERT INTO tests (name, is_node_id) SELECT name, is_node_id = 1 FROM new_results n
       WHERE NOT EXISTS (SELECT 1 FROM tests t WHERE t.name = n.name)""",
    """INSERT INTO failures (digest, type, message, text, phase, timed_out, output, shared_by)
       SELECT digest, type, message, text, phase, timed_out = 1, output, shared_by FROM new_failures
       WHERE TRUE ON CONFLICT DO NOTHING""",
    """INSERT INTO attempts (report, position, test, outcome, failure, culprit)
       SELECT :report, position, t.id, outcome, failure, culprit FROM new_errors e JOIN tests t ON t.name = e.name""",
    """INSERT INTO results (test, report, outcome, attempts, seconds, xfail, position, process, is_collateral)
       SELECT t.id, :report, outcome, attempts, seconds, xfail, position, process, FALSE
       FROM new_results n JOIN tests t USING (name)""",
    """UPDATE results SET failure = a.failure, is_collateral = a.culprit IS NOT NULL FROM attempts a
       WHERE a.report = :report AND results.test = a.test AND results.report = :report
       AND a.position IN (SELECT min(position) FROM new_errors GROUP BY name)""",
)
_FORGET = (
    "DELETE FROM results WHERE report = :report AND test IN (SELECT id FROM tests)",
    "DELETE FROM attempts WHERE report = :report",
    "DELETE FROM runs WHERE report = :report",
    "DELETE FROM reports WHERE id = :report",
)


@dataclass(frozen=True)
class Origin(Conditions):
    """Where a report comes from. What is given here outranks what the report says."""

    time: float | None = None
    exit_code: int | None = None
    is_trial: bool = False
    has_company: bool = False


@dataclass(frozen=True)
class StoreReceipt:
    """Where a report now is. What it holds is for `History.report` to say."""

    id: int
    run: int
    is_new: bool


class Store:
    """Stores the reports of one run."""

    def __init__(self, database: Database, kinds: Kinds) -> None:
        self.run: int | None = None
        self.rejoins = False  # a first report that the history has already stays in its run, and so does the rest
        self._database = database
        self._kinds = kinds
        if database.is_sqlite:  # its defaults make it spill a large report to disk in small pieces
            database.connection.exec_driver_sql("PRAGMA temp.page_size = 32768")
            database.connection.exec_driver_sql("PRAGMA main.cache_size = -8000")  # in KB; a writer fills it all
        for table, columns in _SCRATCH.items():
            database.connection.exec_driver_sql(f"CREATE TEMPORARY TABLE IF NOT EXISTS {table} ({columns})")

    def add(self, report: Report, origin: Origin) -> StoreReceipt:
        with self._database.writing(scratch_only=True) as connection:
            for table in _SCRATCH:
                connection.exec_driver_sql(f"DELETE FROM {table}" if self._database.is_sqlite else f"TRUNCATE {table}")
            metrics = self._copy_in(report.attempts)
            counts = self._fold({"repeats_are_retries": report.repeats_are_retries})
        row = _row(report, origin, counts)
        with self._database.writing() as connection:
            old = connection.execute(select(reports).where(reports.c.identity == row["identity"])).first()
            if old and old.is_synced and not old.is_pruned:  # the report itself knows more than its copy
                for statement in _FORGET:
                    connection.execute(text(statement), {"report": old.id})
                row["problem"], old = row["problem"] or old.problem, None
            if old:
                number, problem = old.id, old.problem or row["problem"]  # an exit code may be given only now
                connection.execute(update(reports).where(reports.c.id == number).values(problem=problem))
            else:
                if versions := origin.versions or report.versions:
                    row["environment"] = add_environment(connection, versions)
                number = connection.execute(insert(reports).values(row).returning(reports.c.id)).scalar_one()
                for statement in _MOVE_IN:
                    connection.execute(text(statement), {"report": number})
                add_measurements(connection, number, metrics)
            if old and self.rejoins and not self.run:
                self.run = connection.scalar(select(func.max(runs.c.run)).where(runs.c.report == number))
            run = self.run or (connection.scalar(select(func.max(runs.c.run))) or 0) + 1
            if not connection.scalar(select(runs.c.run).filter_by(run=run, report=number)):
                connection.execute(insert(runs).values(run=run, report=number))
        self.run = run
        return StoreReceipt(number, run, old is None)

    def end_run(self) -> None:
        """Takes away the report that stood in for those still to come."""
        with self._database.writing() as connection:
            own = select(runs.c.report).where(runs.c.run == self.run)
            stand_ins = delete(reports).where(reports.c.id.in_(own), reports.c.problem == UNFINISHED)
            gone = connection.scalars(stand_ins.returning(reports.c.id)).all()
            connection.execute(delete(runs).where(runs.c.report.in_(gone)))

    def _fold(self, values: dict[str, bool]) -> dict[str, int]:
        """Makes results of the attempts, and counts them."""
        run = self._database.connection.execute
        run(text(_FOLD), values)
        if not self._database.is_sqlite:
            run(text("ANALYZE new_results, new_errors"))
        sums = ", ".join(f"count(*) FILTER (WHERE outcome = {code})" for code in range(len(COUNTS)))
        split, *counts = run(text(f"SELECT count(*) FILTER (WHERE is_split), {sums} FROM new_results")).one()
        if split:
            run(text(_TAKE_WORST), values)
            each = f"SELECT name, outcome FROM new_results WHERE NOT is_split UNION ALL {_PARTS}"
            counts = list(run(text(f"SELECT {sums} FROM ({each}) every_part"), values).one())
        return dict(zip(COUNTS, counts, strict=True))

    def _inserter(self, table: str) -> Inserter:
        return Inserter(self._database, table, [column.split()[0] for column in _SCRATCH[table].split(",")])

    def _copy_in(self, attempts: Iterable[Attempt]) -> dict[str, tuple[Metric, ...]]:
        """Returns what each test measured."""
        poisoning = Poisoning(self._kinds)
        metrics: dict[str, tuple[Metric, ...]] = {}
        processes: dict[str | None, int] = {}
        endings = self._inserter("new_attempts")
        errors = self._inserter("new_errors")
        failures = self._inserter("new_failures")
        positions = itertools.count()
        for position, one in zip(positions, attempts, strict=False):
            code, xfail = CODES[one.outcome], _XFAILS.get(one.outcome, _NO_XFAIL)
            process = processes.setdefault(one.worker, position)
            endings.add(position, process, one.test, int(one.is_node_id), code, one.duration, xfail, one.scope)
            if one.failure:
                failure = fit_to_keep(one.failure)
                row = failure_row(failure)
                failures.add(*row.values())
                culprit = poisoning.culprit_of(one.test, failure, one.worker, position)
                errors.add(position, one.test, code, row["digest"], culprit)
                for later in map(failure_row, map(fit_to_keep, one.later_failures)):
                    failures.add(*later.values())
                    errors.add(next(positions), one.test, code, later["digest"], culprit)
            # Only a last attempt that ran to its end has measured anything.
            if one.metrics and (one.outcome in PASSES or (one.failure and one.failure.type in OF_THE_GATE)):
                metrics[one.test] = one.metrics
            else:
                metrics.pop(one.test, None)
        for inserter in (endings, errors, failures):
            inserter.flush()
        return metrics


def failure_row(failure: Failure) -> dict[str, object]:
    texts = {"type": failure.type, "message": failure.message, "text": failure.text, "phase": failure.phase}
    rest = {"output": failure.output, "shared_by": failure.shared_by}
    content = "\0".join((*texts.values(), str(failure.timed_out), *rest.values())).rstrip("\0")
    digest = int.from_bytes(hashlib.sha256(content.encode()).digest()[:8], signed=True)
    return {"digest": digest, **texts, "timed_out": int(failure.timed_out), **rest}


def _row(report: Report, origin: Origin, counts: dict[str, int]) -> dict[str, Any]:
    stage = origin.stage or report.stage
    platform = (
        origin.platform or (origin.stage or "").partition("-")[0] or report.platform or (stage or "").partition("-")[0]
    )
    # Two runs can write the same XML, so there it takes the same origin too to be the same report.
    context = () if report.is_identity_unique else (origin.commit_sha, origin.branch, stage, platform, origin.time)
    problem = report.problem or exit_problem(origin.exit_code, counts["failed"] > 0)
    if not problem and not any(counts.values()):
        problem = "it holds no test"
    return {
        "identity": hashlib.sha256(repr((report.identity, *context)).encode()).hexdigest(),
        "source": report.path.name.encode(errors="replace").decode(),
        "time": origin.time or report.time or time.time(),
        "commit_sha": origin.commit_sha,
        "is_dirty": origin.is_dirty,
        "code": origin.code,
        "branch": origin.branch,
        "stage": stage,
        "platform": platform,
        "platforms": " ".join(sorted({*report.platforms, platform, stage or ""} - {""})),
        "host": report.host,
        "problem": problem,
        "python": origin.python or report.python,
        "launch": launch.as_json() if (launch := origin.launch or report.launch) else None,
        "build": origin.build,
        "untracked": json.dumps(origin.untracked) if origin.untracked else None,
        "hash_seed": report.hash_seed if origin.hash_seed is None else origin.hash_seed,
        "is_trial": origin.is_trial,
        "has_company": origin.has_company,
        "is_pruned": False,
        "only_measures": report.only_measures,
        **counts,
    }
