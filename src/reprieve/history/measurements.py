"""What tests have measured."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, insert, select

from reprieve.history.database import Database
from reprieve.history.main_branch import MainBranch
from reprieve.history.schema import FLAKY, PASSED, failures, measurements, metrics, reports, results, tests
from reprieve.results.metrics import BAD_METRIC, REGRESSION, Metric

MAX_POINTS = 5000
_METRIC = (metrics.c.name, *(measurements.c[name] for name in Metric._fields[1:]))
_JOINED = measurements.join(metrics, metrics.c.id == measurements.c.metric)


class Point(NamedTuple):
    """One measurement of a series."""

    time: float
    report: int
    commit: str | None
    metric: Metric


def add_measurements(connection: Connection, report: int, measured: Mapping[str, Sequence[Metric]]) -> None:
    """Inside the transaction that stores the report."""
    if not measured:
        return
    known = {(test, name): number for number, test, name in connection.execute(select(metrics))}
    rows = []
    for test, own in measured.items():
        for metric in {one.name: one for one in own}.values():
            if (number := known.get((test, metric.name))) is None:
                added = insert(metrics).values(test=test, name=metric.name).returning(metrics.c.id)
                number = connection.execute(added).scalar_one()
            fields = {name: value for name, value in metric._asdict().items() if name != "name"}
            rows.append({"metric": number, "report": report, **fields})
    connection.execute(insert(measurements), rows)


def names_by_test(database: Database, test: str | None = None) -> dict[str, list[str]]:
    query = select(metrics.c.test, metrics.c.name).order_by(metrics.c.test, metrics.c.name)
    found: dict[str, list[str]] = {}
    for own, name in database.connection.execute(query if test is None else query.where(metrics.c.test == test)):
        found.setdefault(own, []).append(name)
    return found


def measured_in(database: Database, report: int, expected: Collection[str]) -> dict[str, list[Metric]]:
    """By test. Those of `expected` that ran to their end are there even if they measured nothing."""
    found: dict[str, list[Metric]] = {}
    query = select(metrics.c.test, *_METRIC).select_from(_JOINED).where(measurements.c.report == report)
    for test, *fields in database.connection.execute(query.order_by(metrics.c.id)):
        found.setdefault(test, []).append(Metric(*fields))
    has_ended = results.c.outcome.in_((PASSED, FLAKY)) | failures.c.type.in_((REGRESSION, BAD_METRIC))
    ended = (
        select(tests.c.name)
        .join(results, (results.c.test == tests.c.id) & (results.c.report == report))
        .outerjoin(failures, failures.c.digest == results.c.failure)
        .where(has_ended)
    )
    others = [test for test in expected if test not in found]
    for start in range(0, len(others), 500):
        some = ended.where(tests.c.name.in_(others[start : start + 500]))
        found |= {test: [] for test in database.connection.scalars(some)}
    return found


def platforms_of(database: Database, test: str, name: str, main: MainBranch) -> list[str]:
    newest = (
        select(reports.c.platform)
        .join_from(_JOINED, reports, reports.c.id == measurements.c.report)
        .where(metrics.c.test == test, metrics.c.name == name, main.condition(reports))
    )
    return sorted(database.connection.scalars(newest.distinct()))


def points_of(
    database: Database, test: str, name: str, platforms: Collection[str], main: MainBranch, most: int = MAX_POINTS
) -> list[Point]:
    """Of the main branches, oldest first."""
    query = (
        select(reports.c.time, reports.c.id, reports.c.commit_sha, *_METRIC)
        .join_from(_JOINED, reports, reports.c.id == measurements.c.report)
        .where(
            metrics.c.test == test, metrics.c.name == name, reports.c.platform.in_(platforms), main.condition(reports)
        )
        .order_by(reports.c.time.desc(), reports.c.id.desc())
        .limit(most)
    )
    rows = database.connection.execute(query).all()
    return [Point(time, report, commit, Metric(*fields)) for time, report, commit, *fields in reversed(rows)]
