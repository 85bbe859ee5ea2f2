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
from reprieve.bot.mirror import view_of
from reprieve.config import Config
from reprieve.config.database import location, url_of
from reprieve.dashboard import logs, pipelines, record, runs, shadow
from reprieve.dashboard.mainline import tip_elsewhere
from reprieve.dashboard.overview import Board, BugStates, Overview, ask_tracker, overview_of, read_board
from reprieve.dashboard.waivers import WaiverRow, with_bug_states
from reprieve.files import state_folder
from reprieve.git import ask_git
from reprieve.git.branches import tip_of
from reprieve.history import browsing
from reprieve.history.database import Database, Pool
from reprieve.project import Project
from reprieve.runners import checkout_of
from reprieve.runners.remote.spool import spool_in
from reprieve.text import printable
from reprieve.waivers.document import load_waivers
from reprieve.web.fresh import BackgroundCache
from reprieve.web.parameters import Page, Paging

_PATIENCE_SECONDS, _BUG_SECONDS = 1, 600
_MOST_IN_SHADOW = 1000
T = TypeVar("T")


@dataclass(frozen=True)
class Snapshot:
    """The project and its figures, as one request sees them."""

    project: Project
    board: Board
    bugs: BugStates

    @property
    def rows(self) -> list[WaiverRow]:
        return with_bug_states(self.board.rows, self.bugs.by_reference)

    @property
    def overview(self) -> Overview:
        return overview_of(self.project, self.board, self.bugs)


class Site:
    """The one source of data for every route, with its caches."""

    def __init__(self, config: Config, bot: Bot | None, line: tuple[str, ...]) -> None:
        """`line` has the names of one main branch."""
        self.name = bot.forge.repository if bot else Project(config, config.folder).name
        first, *others = (names[0] for names in config.lines_of_work)
        self.paths = {first: ""} | {name: f"branches/{name.replace('/', '~')}/" for name in others}
        self.branch, self.path = line[0], self.paths[line[0]]
        self.has_shadow = config.serve.shadow
        self.spool = spool_in(config.folder)
        self._line = line
        self.config = config
        self.notice: str | None = None  # for every page
        self._bot = bot
        self._pool = Pool(location(config))
        self._lock = threading.Lock()
        self._project: tuple[object, Project] | None = None
        self._board_lock = threading.Lock()
        self._board: tuple[object, Board] | None = None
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

    def now(self) -> Snapshot:
        """Requests that come together share one working out."""
        asked = time.time()
        key, project = self._keyed_project()
        bugs = self._bugs.get((key, asked // _BUG_SECONDS), partial(ask_tracker, project))
        with self._board_lock:
            with self.database() as database:
                version = (key, browsing.version(database), tip_elsewhere(project))
            if self._board is None or (self._board[0] != version and self._board[1].time <= asked):
                self._board = (version, read_board(project))
            return Snapshot(project, self._board[1], bugs)

    def tests(self, paging: Paging, words: str) -> Page[str]:
        lines = load_waivers(self.project().config, missing_ok=True).waivers
        return self.listing(paging, browsing.find_tests, words.split(), [printable(line.test) for line in lines])

    def test(self, test: str, offset: int = 0) -> record.TestRecord:
        now = self.now()
        with self.database() as database:
            found = record.record_of(now.project, database, test, now.rows, now.board.timeline, offset)
        return _known(found, "neither the history nor the list has such a test")

    def run(self, number: int) -> runs.RunView:
        with self.database() as database:
            return _known(runs.stored_run(self.project(), database, number), f"the history has no run {number}")

    def pipeline(self, number: int) -> pipelines.PipelineView:
        with self.database() as database:
            return _known(pipelines.stored_pipeline(database, number), f"the history has no pipeline {number}")

    def log(self, number: int, stage: str, end: int | None, test: str | None) -> logs.LogPart:
        with self.database() as database:
            path = _known(pipelines.log_path(database, number, stage), f"pipeline {number} has no such log")
        homes = [self.config.folder]
        if self._bot:
            homes.append(self._bot.mirror.work)
        return _known(
            logs.read_log_part(path, homes, end, test), "that log is gone, or is not in this server's folders"
        )

    def shadow(self, paging: Paging) -> Page[shadow.Comparison]:
        """Of the requests whose base is this branch, or else no main branch."""
        if not (bot := self._bot):
            return Page([], None)
        elsewhere = set(self.config.mains).difference(self._line)
        requests = [one for one in bot.queue.in_shadow(_MOST_IN_SHADOW) if one.base not in elsewhere]
        cut = paging.cut(shadow.by_commit([one for one in requests if not self.path or one.base in self._line]))
        context = bot.settings.old_status
        old_status = partial(bot.forge.status_of, context=context) if context else None
        now = self.now()
        with self.database() as database:
            found = [shadow.compare(now.project, database, own, old_status, now.board.timeline) for own in cut.items]
        return Page(found, cut.next)

    def _keyed_project(self) -> tuple[object, Project]:
        """With a bot, the branch's tip; else the work tree, if that is on it. A Project remembers what it has read."""
        config, tip = self.config, self._bot.main_commit(self._line) if self._bot else self._tip_elsewhere()
        files = (config.waivers, *config.stage_files())
        key = (date.today(), tip or (ask_git(config.folder, "rev-parse", "HEAD"), *map(stamp_of, files)))
        with self._lock:
            if self._project is None or self._project[0] != key:
                own = config._replace(branch=self.branch)
                self._project = (key, self._project_at(*tip) if tip else Project(own, config.folder))
            return self._project

    def _tip_elsewhere(self) -> tuple[str, str] | None:
        if self.branch in Project(self.config, self.config.folder).main.names:
            return None
        tips = ((name, tip_of(self.config.folder, name)) for name in self._line)
        return _known(next(((name, tip) for name, tip in tips if tip), None), f"this clone has no branch {self.branch}")

    def _project_at(self, branch: str, commit: str) -> Project:
        if self._bot:
            return self._bot.project_at(branch, commit)
        own, prefix = self.config, ask_git(self.config.folder, "rev-parse", "--show-prefix") or ""
        config = view_of(checkout_of(own.folder), state_folder(own.folder), prefix, branch, commit)
        return Project(config._replace(database=url_of(own), main_branches=own.main_branches), config.folder)


def stamp_of(path: Path) -> object:
    with suppress(OSError):
        return path.stat().st_mtime_ns, path.stat().st_size
    return None


def _known(found: T | None, otherwise: str) -> T:
    if found is None:
        raise HTTPException(404, otherwise)
    return found
