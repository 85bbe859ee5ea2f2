"""What the pages and the API read: the project as it is now, and its history."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import TypeVar

from fastapi import HTTPException

from reprieve.bot.context import Bot
from reprieve.config import Config
from reprieve.dashboard import pipelines, record, runs
from reprieve.dashboard.overview import Board, BugStates, Overview, ask_tracker, overview_of, read_board
from reprieve.dashboard.waivers import WaiverRow, with_bug_states
from reprieve.git import ask_git
from reprieve.history import browsing
from reprieve.history.database import Database, Pool
from reprieve.history.location import location
from reprieve.project import Project
from reprieve.web.fresh import BackgroundCache
from reprieve.web.parameters import Page, Paging

_PATIENCE_SECONDS, _BUG_SECONDS = 1, 600
T = TypeVar("T")


@dataclass(frozen=True)
class Snapshot:
    """The project and its figures, as one request sees them."""

    project: Project
    board: Board
    bugs: BugStates
    is_current: bool

    @property
    def rows(self) -> list[WaiverRow]:
        return with_bug_states(self.board.rows, self.bugs.by_reference)

    @property
    def overview(self) -> Overview:
        return overview_of(self.project, self.board, self.bugs)


class Site:
    """The one source of data for every route, with its caches."""

    def __init__(self, config: Config, bot: Bot | None) -> None:
        self.name = bot.forge.repository if bot else Project(config, config.folder).name
        self._config = config
        self._bot = bot
        self._pool = Pool(location(config))
        self._lock = threading.Lock()
        self._project: tuple[object, Project] | None = None
        self._board = BackgroundCache[Board](_PATIENCE_SECONDS)
        self._bugs = BackgroundCache(_PATIENCE_SECONDS, BugStates())

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def database(self) -> Iterator[Database]:
        with self._pool.reading() as connection:
            yield Database(connection)

    def listing(self, paging: Paging, fetch: Callable[..., list[T]], *arguments: object) -> Page[T]:
        """`fetch` takes the database, the `arguments`, an offset and a limit."""
        with self.database() as database:
            return paging.read(partial(fetch, database, *arguments))

    def project(self) -> Project:
        return self._keyed_project()[1]

    def now(self, *, may_be_stale: bool = True) -> Snapshot:
        """A page can say that newer figures are on their way; a program or a spreadsheet has to wait for them."""
        key, project = self._keyed_project()
        with self.database() as database:
            version = browsing.version(database)
        bugs, _ = self._bugs.get((key, time.time() // _BUG_SECONDS), partial(ask_tracker, project))
        get = self._board.get if may_be_stale else self._board.wait_for
        board, is_current = get((key, version), partial(read_board, project))
        return Snapshot(project, board, bugs, is_current)

    def test(self, test: str) -> record.TestRecord:
        now = self.now()
        with self.database() as database:
            found = record.record_of(now.project, database, test, now.rows, now.board.timeline)
        return _known(found, "neither the history nor the list has such a test")

    def run(self, number: int) -> runs.RunView:
        with self.database() as database:
            return _known(runs.stored_run(self.project(), database, number), f"the history has no run {number}")

    def pipeline(self, number: int) -> pipelines.PipelineView:
        with self.database() as database:
            return _known(pipelines.stored_pipeline(database, number), f"the history has no pipeline {number}")

    def log(self, number: int, stage: str, end: int | None) -> pipelines.LogPart:
        with self.database() as database:
            path = _known(pipelines.log_path(database, number, stage), f"pipeline {number} has no such log")
        homes = [self._config.folder]
        if self._bot:
            homes.append(self._bot.mirror.work)
        return _known(pipelines.read_log_part(path, homes, end), "that log is gone, or is not in this server's folders")

    def _keyed_project(self) -> tuple[object, Project]:
        """With a bot, the main branch's tip; else the work tree. A Project remembers what it has read."""
        config, tip = self._config, self._bot.main_commit() if self._bot else None
        files = (config.waivers, *config.stage_files())
        key = (date.today(), tip or (ask_git(config.folder, "rev-parse", "HEAD"), *map(_stamp, files)))
        with self._lock:
            if self._project is None or self._project[0] != key:
                project = self._bot.project_at(*tip) if self._bot and tip else Project(config, config.folder)
                self._project = (key, project)
            return self._project


def _stamp(path: Path) -> object:
    with suppress(OSError):
        return path.stat().st_mtime_ns, path.stat().st_size
    return None


def _known(found: T | None, otherwise: str) -> T:
    if found is None:
        raise HTTPException(404, otherwise)
    return found
