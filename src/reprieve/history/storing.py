"""Storing a report: wholly, or not at all.

Its attempts stream into temporary tables, which costs little memory and blocks nobody. The database then folds
retries together, and one short transaction moves the result in.
"""

import hashlib
import time
from collections import Counter
from dataclasses import dataclass
from itertools import compress, count, islice
from operator import add, attrgetter
from typing import Any

from sqlalchemy import func, insert, select, text, update

from reprieve.history.database import Database
from reprieve.history.measurements import add_measurements
from reprieve.history.schema import CODES, COUNTS, CRASHED, EXPECTED, FAILED, FLAKY, PASSED, SKIPPED, reports, runs
from reprieve.results.failure_text import fit_to_keep
from reprieve.results.kinds import OF_THE_GATE, Kinds, Poisoning
from reprieve.results.metrics import Metric
from reprieve.results.outcomes import PASSES, Attempt, Failure, Outcome
from reprieve.results.report import Report, exit_problem

_BATCH = 2000
_RESULT = "name TEXT, is_node_id INTEGER, step BIGINT, seconds DOUBLE PRECISION, attempts INTEGER DEFAULT 1"
_SCRATCH = {
    "new_results": _RESULT,
    "new_folded": _RESULT,
    "new_repeats": "name TEXT",
    "new_xfails": "name TEXT, outcome INTEGER",
    "new_errors": "name TEXT, position INTEGER, outcome INTEGER, failure BIGINT, culprit INTEGER",
    "new_failures": "digest BIGINT, type TEXT, message TEXT, text TEXT, phase TEXT, timed_out INTEGER",
}
# A step is an attempt's position times 8 plus its outcome, so a test's greatest step holds its last outcome.
_STEPS = {outcome: {CRASHED: FAILED, EXPECTED: SKIPPED}.get(code, code) for outcome, code in CODES.items()}
_XFAILS = {Outcome.XPASSED: PASSED, Outcome.XFAILED: FAILED}
_FOLD = (
    f"""INSERT INTO new_folded
        SELECT name, max(is_node_id),
            CASE WHEN count(*) = 1 THEN max(step)
                 WHEN max(CASE WHEN step % 8 = {FAILED} THEN 1 ELSE 0 END) = 1
                     THEN CASE WHEN max(step) % 8 = {PASSED} THEN {FLAKY} ELSE {FAILED} END
                 WHEN max(step) % 8 = {SKIPPED} THEN {SKIPPED}
                 ELSE :repeated_pass END,
            sum(seconds), count(*)
        FROM new_results WHERE name IN (SELECT name FROM new_repeats) GROUP BY name""",
    "DELETE FROM new_results WHERE name IN (SELECT name FROM new_repeats)",
    "INSERT INTO new_results SELECT * FROM new_folded",
)
_MOVE_IN = (
    """INSERT INTO tests (name, is_node_id) SELECT name, is_node_id = 1 FROM new_results n
       WHERE NOT EXISTS (SELECT 1 FROM tests t WHERE t.name = n.name)""",
    """INSERT INTO failures (digest, type, message, text, phase, timed_out)
       SELECT digest, type, message, text, phase, timed_out = 1 FROM new_failures WHERE TRUE ON CONFLICT DO NOTHING""",
    """INSERT INTO attempts (report, position, test, outcome, failure, culprit)
       SELECT :report, position, t.id, outcome, failure, culprit FROM new_errors e JOIN tests t ON t.name = e.name""",
    """INSERT INTO results (test, report, outcome, attempts, seconds, is_collateral)
       SELECT t.id, :report, step % 8, attempts, seconds, FALSE FROM new_results n JOIN tests t ON t.name = n.name""",
    """UPDATE results SET failure = a.failure, is_collateral = a.culprit IS NOT NULL FROM attempts a
       WHERE a.report = :report AND results.test = a.test AND results.report = :report
       AND a.position IN (SELECT min(position) FROM new_errors GROUP BY name)""",
    """UPDATE results SET xfail = x.outcome
       FROM (SELECT t.id, max(outcome) AS outcome FROM new_xfails n JOIN tests t ON t.name = n.name GROUP BY t.id) x
       WHERE results.test = x.id AND results.report = :report""",
)


@dataclass(frozen=True)
class Origin:
    """Where a report comes from. What is given here outranks what the report says."""

    commit_sha: str | None = None
    branch: str | None = None
    is_dirty: bool = False
    stage: str | None = None
    platform: str | None = None
    time: float | None = None
    exit_code: int | None = None
    code: str | None = None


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
        self._database = database
        self._kinds = kinds
        self._has_repeats = False
        if database.is_sqlite:
            database.connection.exec_driver_sql("PRAGMA temp.page_size = 32768")
            database.connection.exec_driver_sql("PRAGMA main.cache_size = -8000")  # in KB
        for table, columns in _SCRATCH.items():
            database.connection.exec_driver_sql(f"CREATE TEMPORARY TABLE IF NOT EXISTS {table} ({columns})")

    def add(self, report: Report, origin: Origin, *, hash_seed: int | None = None) -> StoreReceipt:
        """`hash_seed` marks a trial."""
        counts = self._stage(report)
        row: dict[str, Any] = _row(report, origin, counts) | {"is_trial": hash_seed is not None, "hash_seed": hash_seed}
        with self._database.writing() as connection:
            if old := connection.execute(select(reports).where(reports.c.identity == row["identity"])).first():
                number, problem = old.id, old.problem or row["problem"]  # an exit code may be given only now
                connection.execute(update(reports).where(reports.c.id == number).values(problem=problem))
            else:
                number = connection.execute(insert(reports).values(row).returning(reports.c.id)).scalar_one()
                for statement in _MOVE_IN:
                    connection.execute(text(statement), {"report": number})
                add_measurements(connection, number, self._metrics)
            run = self.run or (connection.scalar(select(func.max(runs.c.run))) or 0) + 1
            if not connection.scalar(select(runs.c.run).filter_by(run=run, report=number)):
                connection.execute(insert(runs).values(run=run, report=number))
        self.run = run
        return StoreReceipt(number, run, old is None)

    def _stage(self, report: Report) -> dict[str, int]:
        poisoning = Poisoning(self._kinds)
        seen: set[int] = set()  # hashes of names: sorting them all to find the few that repeat would cost more
        self._has_repeats = False
        self._metrics: dict[str, tuple[Metric, ...]] = {}
        with self._database.writing(scratch_only=True) as connection:
            for table in _SCRATCH:
                connection.exec_driver_sql(f"DELETE FROM {table}" if self._database.is_sqlite else f"TRUNCATE {table}")
            for number, batch in enumerate(iter(lambda: list(islice(report.attempts, _BATCH)), [])):
                self._stage_batch(batch, number * _BATCH, seen, poisoning)
            for statement in _FOLD if self._has_repeats else ():
                connection.execute(text(statement), {"repeated_pass": FLAKY if report.repeats_are_retries else PASSED})
            if not self._database.is_sqlite:
                connection.exec_driver_sql("ANALYZE new_results, new_errors, new_xfails")
            sums = ", ".join(f"count(*) FILTER (WHERE step % 8 = {code})" for code in range(len(COUNTS)))
            return dict(zip(COUNTS, connection.execute(text(f"SELECT {sums} FROM new_results")).one(), strict=True))

    def _stage_batch(self, batch: list[Attempt], start: int, seen: set[int], poisoning: Poisoning) -> None:
        # Column by column, so that Python runs no code of ours for a plain pass.
        fields = attrgetter("test", "is_node_id", "outcome", "duration", "failure")
        names, are_node_ids, outcomes, seconds, raws = zip(*map(fields, batch), strict=True)
        for one in batch:  # only a last attempt that ran to its end has measured anything
            if one.metrics and (one.outcome in PASSES or (one.failure and one.failure.type in OF_THE_GATE)):
                self._metrics[one.test] = one.metrics
            elif self._metrics:
                self._metrics.pop(one.test, None)
        results: list[object] = [None] * (4 * len(batch))
        results[0::4], results[1::4], results[3::4] = names, map(int, are_node_ids), seconds
        results[2::4] = map(add, count(8 * start, 8), map(_STEPS.__getitem__, outcomes))
        self._insert("new_results (name, is_node_id, step, seconds)", 4, results)
        hashes = set(map(hash, names))
        if len(hashes) < len(names) or not seen.isdisjoint(hashes):
            repeats = [name for name, times in Counter(names).items() if times > 1 or hash(name) in seen]
            self._insert("new_repeats", 1, [*repeats])
            self._has_repeats = True
        seen |= hashes
        if not _XFAILS.keys().isdisjoint(outcomes):
            xfails = ((one.test, _XFAILS[one.outcome]) for one in batch if one.outcome in _XFAILS)
            self._insert("new_xfails", 2, [value for row in xfails for value in row])
        errors: list[object] = []
        failures: list[object] = []
        for position, one in compress(enumerate(batch, start), raws):
            test, outcome, raw, process = one.test, one.outcome, one.failure, one.worker
            assert raw
            failure = fit_to_keep(raw)
            row = failure_row(failure)
            failures += row
            errors += test, position, CODES[outcome], row[0], poisoning.culprit_of(test, failure, process, position)
        self._insert("new_errors", 5, errors)
        self._insert("new_failures", 6, failures)

    def _insert(self, table: str, width: int, values: list[object]) -> None:
        if values:  # straight to the driver: SQLAlchemy's own handling of each row would double the time
            marks = ", ".join(["?" if self._database.is_sqlite else "%s"] * width)
            rows = ", ".join([f"({marks})"] * (len(values) // width))
            self._database.connection.exec_driver_sql(f"INSERT INTO {table} VALUES {rows}", tuple(values))


def failure_row(failure: Failure) -> tuple[Any, ...]:
    parts = (failure.type, failure.message, failure.text, failure.phase)
    digest = hashlib.sha256("\0".join((*parts, str(failure.timed_out))).encode()).digest()
    return int.from_bytes(digest[:8], signed=True), *parts, +failure.timed_out


def _row(report: Report, origin: Origin, counts: dict[str, int]) -> dict[str, Any]:
    stage = origin.stage or report.stage
    platform = (
        origin.platform or (origin.stage or "").partition("-")[0] or report.platform or (stage or "").partition("-")[0]
    )
    # Two runs can write the same XML, so there it takes the same origin too to be the same report.
    context = () if report.is_identity_unique else (origin.commit_sha, origin.branch, stage, platform, origin.time)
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
        "problem": report.problem
        or exit_problem(origin.exit_code, counts["failed"] > 0)
        or (None if any(counts.values()) else "it holds no test"),
        "is_pruned": False,
        "only_measures": report.only_measures,
        **counts,
    }
