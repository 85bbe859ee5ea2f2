"""The bot's queue. The database is the broker: workers take turns through leases."""

import json
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import fields

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from reprieve.history.database import Pool
from reprieve.history.requests import ACTIVE, BotRequest, JobReport, Lane, LaneMemory, Phase, Verb
from reprieve.history.schema import heads, lanes, pipelines, requests

_COLUMNS = [requests.c[one.name] for one in fields(BotRequest)]
_INSTALLED = "installed"


class RequestQueue:
    """One server's handle on the requests and lanes that all servers share."""

    def __init__(self, pool: Pool, worker: str, lease_seconds: float, is_dead: Callable[[str], bool]) -> None:
        self._pool = pool
        self._worker = worker
        self._lease = lease_seconds
        self._is_dead = is_dead

    def installed(self) -> float:
        """When the bot first started. What is older is not its business."""
        with self._pool.writing() as connection:
            _ensure_lane(connection, _INSTALLED, {"time": int(time.time())})
        return float(self.memories()[_INSTALLED]["time"])

    def poke(self, lane: str, head: tuple[str, float] | None = None) -> None:
        """Have a worker look at the lane. `head` is a commit that it had at some time."""
        with self._pool.writing() as connection:
            _poke(connection, lane)
            if head:
                _note_head(connection, lane, *head)

    def note_heads(self, seen: Iterable[tuple[str, str, float]]) -> None:
        """Each is a lane, a commit, and a time at which that was its head."""
        with self._pool.writing() as connection:
            for lane, commit, moment in seen:
                _note_head(connection, lane, commit, moment)

    def add(self, request: BotRequest, per_minute: int | None = None) -> BotRequest:
        """The stored request with that key: this one, unless it was there before."""
        with self._pool.writing() as connection:
            if found := _select(connection, requests.c.key == request.key):
                return found[0]
            if per_minute is not None:
                recent = (requests.c.author == request.author) & (requests.c.time > request.time - 60)
                sent = connection.scalar(select(func.count()).where(recent, requests.c.time <= request.time)) or 0
                if sent >= per_minute:
                    request.phase = Phase.FLOODED
            row = vars(request) | {"detail": json.dumps(request.detail)}
            del row["id"]
            request.id = connection.execute(insert(requests).values(row).returning(requests.c.id)).scalar_one()
            _poke(connection, request.lane)
        return request

    def in_lane(self, lane: str, most: int = 1000) -> list[BotRequest]:
        """The newest, and all that have not been answered; oldest first."""
        own = requests.c.lane == lane
        kept = select(requests.c.id).where(own, requests.c.phase != Phase.FLOODED)
        newest = kept.order_by(requests.c.id.desc()).limit(most)
        with self._pool.reading() as connection:
            return _select(connection, own & (requests.c.id.in_(newest) | (requests.c.published < requests.c.version)))

    def in_shadow(self, most: int) -> list[BotRequest]:
        """The newest that came while the bot was in shadow; oldest first."""
        own = select(requests.c.id).where(requests.c.detail.contains('"shadow": true'))
        with self._pool.reading() as connection:
            return _select(connection, requests.c.id.in_(own.order_by(requests.c.id.desc()).limit(most)))

    def settle(self, request: BotRequest, aborted: Iterable[BotRequest] = (), why: str = "") -> None:
        """Store what became of a request, and abort others, at one stroke."""
        with self._pool.writing() as connection:
            _abort(connection, aborted, why)
            if request.phase == Phase.QUEUED and request.verb == Verb.RUN:
                request.pipeline = _new_pipeline(connection, request)
            names = ("verb", "phase", "commit_sha", "base", "is_urgent", "pipeline")
            values = {name: getattr(request, name) for name in names}
            _change(connection, request.id, **values, detail=json.dumps(request.detail))

    def abort(self, request: BotRequest, why: str) -> None:
        with self._pool.writing() as connection:
            _abort(connection, [request], why)

    def mark_published(self, request: BotRequest) -> None:
        with self._pool.writing() as connection:
            connection.execute(update(requests).where(requests.c.id == request.id).values(published=request.version))

    def take_job(self, verbs: Collection[Verb]) -> BotRequest | None:
        """The most urgent that waits, or whose worker is gone. A lane runs one such job at a time."""
        with self._pool.reading() as connection:  # idle workers ask often, and should not take the write lock
            if self._next_job(connection, verbs) is None:
                return None
        with self._pool.writing() as connection:
            if request := self._next_job(connection, verbs):
                request.phase, request.tries = Phase.RUNNING, request.tries + 1
                if request.verb in (Verb.POST_MERGE, Verb.MERGE_GROUP) and request.pipeline is None:
                    request.pipeline = _new_pipeline(connection, request)
                values = {"phase": request.phase, "tries": request.tries, "pipeline": request.pipeline}
                _change(connection, request.id, **values, **self._new_lease())
                _poke(connection, request.lane)
        return request

    def is_mine(self, request: BotRequest) -> bool:
        """False once it has been aborted, or taken over."""
        with self._pool.reading() as connection:
            return bool(_select(connection, self._holds(request) & (requests.c.phase == Phase.RUNNING)))

    def report(self, request: BotRequest, news: JobReport, phase: Phase = Phase.RUNNING) -> None:
        """From the worker that runs the job. One that was aborted stays so. To queue it again is not a try."""
        with self._pool.writing() as connection:
            for found in _select(connection, self._holds(request)):
                values: dict[str, object] = {"detail": json.dumps({**found.detail, **news})}
                if found.phase == Phase.RUNNING:
                    values["phase"] = phase
                if phase != Phase.RUNNING:
                    values |= {"worker": None, "tries": found.tries - (phase == Phase.QUEUED)}
                _change(connection, found.id, **values)
                _poke(connection, request.lane)

    def take_lane(self) -> Lane | None:
        with self._pool.reading() as connection:
            if self._next_lane(connection) is None:
                return None
        with self._pool.writing() as connection:
            if lane := self._next_lane(connection):
                connection.execute(update(lanes).where(lanes.c.name == lane.name).values(self._new_lease()))
        return lane

    def leave_lane(self, lane: Lane, retry_in: float | None = None) -> None:
        values = {"done": lane.wanted, "failures": 0} if retry_in is None else {"failures": lane.failures + 1}
        own = update(lanes).where(lanes.c.name == lane.name, lanes.c.worker == self._worker)
        not_before = time.time() + (retry_in or 0)
        with self._pool.writing() as connection:
            connection.execute(own.values(**values, worker=None, not_before=not_before, memory=json.dumps(lane.memory)))

    def memories(self) -> dict[str, LaneMemory]:
        with self._pool.reading() as connection:
            rows = connection.execute(select(lanes.c.name, lanes.c.memory))
            return {name: json.loads(memory) for name, memory in rows}

    def busy_lanes(self) -> set[str]:
        with self._pool.reading() as connection:
            return set(connection.scalars(select(requests.c.lane).where(requests.c.phase.in_(ACTIVE))))

    def head_since(self, lane: str, commit: str, seen: float) -> float:
        """The earliest time from which `commit`, which was the head at `seen`, is known to have been it throughout."""
        with self._pool.writing() as connection:
            _note_head(connection, lane, commit, seen)
            rows = connection.execute(select(heads.c.commit_sha, heads.c.time).where(heads.c.lane == lane)).all()
            other = max((row.time for row in rows if row.commit_sha != commit), default=0)
            connection.execute(delete(heads).where(heads.c.lane == lane, heads.c.time < other))
        times = [row.time for row in rows if row.commit_sha == commit and row.time >= other]
        return float(min(times, default=max(seen, other)))

    def renew(self) -> None:
        with self._pool.writing() as connection:
            for table in (lanes, requests):
                connection.execute(update(table).where(table.c.worker == self._worker).values(self._new_lease()))

    def _next_job(self, connection: Connection, verbs: Collection[Verb]) -> BotRequest | None:
        query = select(requests.c.id, requests.c.lane, requests.c.worker, requests.c.lease)
        query = query.where(requests.c.verb.in_(verbs), requests.c.phase.in_(ACTIVE))
        rows = connection.execute(query.order_by(requests.c.is_urgent.desc(), requests.c.id)).all()
        busy = {row.lane for row in rows if not self._is_free(row.worker, row.lease)}
        found = next((row.id for row in rows if row.lane not in busy), None)
        return None if found is None else _select(connection, requests.c.id == found)[0]

    def _next_lane(self, connection: Connection) -> Lane | None:
        due = select(lanes).where(lanes.c.wanted > lanes.c.done, lanes.c.not_before <= time.time())
        for row in connection.execute(due.order_by(lanes.c.not_before)).all():
            if self._is_free(row.worker, row.lease):
                return Lane(row.name, row.wanted, row.failures, json.loads(row.memory))
        return None

    def _new_lease(self) -> dict[str, object]:
        return {"worker": self._worker, "lease": time.time() + self._lease}

    def _holds(self, request: BotRequest) -> ColumnElement[bool]:
        return (requests.c.id == request.id) & (requests.c.worker == self._worker)

    def _is_free(self, worker: str | None, lease: float | None) -> bool:
        return worker is None or (worker != self._worker and ((lease or 0) < time.time() or self._is_dead(worker)))


def _select(connection: Connection, condition: ColumnElement[bool]) -> list[BotRequest]:
    rows = connection.execute(select(*_COLUMNS).where(condition).order_by(requests.c.id))
    return [BotRequest(**row._asdict() | {"detail": json.loads(row.detail)}) for row in rows]


def _change(connection: Connection, number: int, **values: object) -> None:
    connection.execute(update(requests).where(requests.c.id == number).values(**values, version=requests.c.version + 1))


def _abort(connection: Connection, some: Iterable[BotRequest], why: str) -> None:
    for found in _select(connection, requests.c.id.in_([one.id for one in some]) & requests.c.phase.in_(ACTIVE)):
        _change(connection, found.id, phase=Phase.ABORTED, detail=json.dumps(found.detail | {"aborted": why}))


def _new_pipeline(connection: Connection, request: BotRequest) -> int:
    """Made with its request, so that one command has one pipeline however often it is resumed."""
    row = {"time": time.time(), "commit_sha": request.commit_sha, "flags": "", "last_report": 0, "is_complete": False}
    return int(connection.execute(insert(pipelines).values(row).returning(pipelines.c.id)).scalar_one())


def _ensure_lane(connection: Connection, lane: str, memory: LaneMemory) -> None:
    if connection.scalar(select(lanes.c.name).where(lanes.c.name == lane)) is None:
        row = {"name": lane, "wanted": 0, "done": 0, "not_before": 0, "failures": 0, "memory": json.dumps(memory)}
        connection.execute(insert(lanes).values(row))


def _poke(connection: Connection, lane: str) -> None:
    _ensure_lane(connection, lane, {})
    connection.execute(update(lanes).where(lanes.c.name == lane).values(wanted=lanes.c.wanted + 1))


def _note_head(connection: Connection, lane: str, commit: str, seen: float) -> None:
    row = {"lane": lane, "commit_sha": commit, "time": seen}
    if connection.scalar(select(heads.c.lane).filter_by(**row)) is None:
        connection.execute(insert(heads).values(row))
