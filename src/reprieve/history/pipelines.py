"""Pipelines and their stages: what later runs reuse, and how long tests take."""

import json
import time
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, insert, select, text, update

from reprieve.history.database import Database
from reprieve.history.schema import FAILED, FLAKY, PASSED, pipelines, reports, runs, stage_runs
from reprieve.history.storing import Origin

_RECENT_RESULTS = 20
_DURATIONS = f"""
    SELECT t.name, p.platform, avg(r.seconds) FROM tests t
    CROSS JOIN results r JOIN reports p ON p.id = r.report
    WHERE r.test = t.id AND r.report <= :last AND r.report >= coalesce((
            SELECT report FROM results WHERE test = t.id AND report <= :last
            ORDER BY report DESC LIMIT 1 OFFSET {_RECENT_RESULTS - 1}), 0)
        AND t.is_node_id AND r.seconds IS NOT NULL AND r.outcome IN ({PASSED}, {FAILED}, {FLAKY})
    GROUP BY t.name, p.platform"""


class ReusableResult(NamedTuple):
    """What a later pipeline needs to know of one test in one stage."""

    outcome: str
    protection: str  # that its waiver gave it
    pipeline: int  # in which it ran


Outcomes = dict[str, ReusableResult]  # by `Attempt.name_in_stage`


class StoredStage(NamedTuple):
    """One stage of one pipeline, under the keys by which it can be reused."""

    pipeline: int
    name: str
    family_key: str
    key: str
    state: str
    outcomes: Outcomes


def start_pipeline(database: Database, origin: Origin, flags: str, last_report: int, number: int | None) -> int:
    """`number` is that of a row which the bot has made for it."""
    row = {
        "time": time.time(),
        "commit_sha": origin.commit_sha,
        "branch": origin.branch,
        "is_dirty": origin.is_dirty,
        "flags": flags,
        "last_report": last_report,
        "last_run": database.connection.scalar(select(func.max(runs.c.run))) or 0,
    }
    if number is not None:
        update_pipeline(database, number, **row)
        return number
    with database.writing() as connection:
        added = insert(pipelines).values(**row, is_complete=False).returning(pipelines.c.id)
        return int(connection.execute(added).scalar_one())


def update_pipeline(database: Database, pipeline: int, **values: object) -> None:
    with database.writing() as connection:
        connection.execute(update(pipelines).where(pipelines.c.id == pipeline).values(**values))


def has_pipeline(database: Database, pipeline: int) -> bool:
    return database.connection.scalar(select(pipelines.c.id).where(pipelines.c.id == pipeline)) is not None


def run_of(database: Database, pipeline: int) -> int | None:
    """That holds its reports."""
    run: int | None = database.connection.scalar(select(pipelines.c.run).where(pipelines.c.id == pipeline))
    return run


def unended_pipeline_of(database: Database, run: int) -> int | None:
    """It is under way, or was killed."""
    number: int | None = database.connection.scalar(select(pipelines.c.id).filter_by(run=run, verdict=None))
    return number


def add_stage_run(database: Database, run: StoredStage, detail: str) -> None:
    row = run._asdict() | {"outcomes": zlib.compress(json.dumps(run.outcomes).encode(), 1), "detail": detail}
    with database.writing() as connection:
        connection.execute(insert(stage_runs).values(row))


def stage_runs_on(database: Database, tree: str) -> list[StoredStage]:
    return _stage_runs(database, pipelines.c.tree == tree)


def stage_runs_at(database: Database, commits: Sequence[str]) -> list[StoredStage]:
    return _stage_runs(database, pipelines.c.commit_sha.in_(commits))


def _stage_runs(database: Database, condition: ColumnElement[bool]) -> list[StoredStage]:
    """Oldest first."""
    query = (
        select(*(stage_runs.c[name] for name in StoredStage._fields))
        .join_from(stage_runs, pipelines, pipelines.c.id == stage_runs.c.pipeline)
        .where(condition)
        .order_by(stage_runs.c.id)
    )
    found = [StoredStage(*row) for row in database.connection.execute(query)]
    return [run._replace(outcomes=unpack_outcomes(run.outcomes)) for run in found]


def unpack_outcomes(data: object) -> Outcomes:
    assert isinstance(data, bytes)
    return {test: ReusableResult(*fields) for test, fields in json.loads(zlib.decompress(data)).items()}


def last_report_for(database: Database, tree: str | None, *, even_if_complete: bool) -> int:
    """The newest report whose durations count. While a tree's runs are still adding up, its shards hold still."""
    newest = select(pipelines).where(pipelines.c.tree == tree).order_by(pipelines.c.id.desc()).limit(1)
    if tree and (row := database.connection.execute(newest).first()) and (even_if_complete or not row.is_complete):
        return int(row.last_report)
    return database.connection.scalar(select(func.max(reports.c.id))) or 0


def durations(database: Database, last_report: int) -> dict[str, dict[str, float]]:
    """By platform and test: the mean of the test's recent runs."""
    found: dict[str, dict[str, float]] = {}
    for test, platform, seconds in database.connection.execute(text(_DURATIONS), {"last": last_report}):
        found.setdefault(platform, {})[test] = round(seconds, 4)
    return found
