"""The bot's threads: some keep lanes up to date, some run jobs, and one keeps time."""

import hashlib
import logging
import os
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from reprieve.bot.branches import sync_branch
from reprieve.bot.context import BRANCH, PULL, Bot
from reprieve.bot.jobs.launching import JobLauncher, ServerStopping
from reprieve.bot.mirror import Mirror
from reprieve.bot.pulls import PullSync
from reprieve.config import Config
from reprieve.config.settings import ServeSettings
from reprieve.errors import ReprieveError
from reprieve.forges.opening import open_forge
from reprieve.forges.rest import Refused, Unreachable
from reprieve.git import ask_git
from reprieve.history.database import Pool
from reprieve.history.location import location
from reprieve.history.queue import RequestQueue
from reprieve.history.requests import BotRequest, JobReport, Phase, Verb

log = logging.getLogger("reprieve.bot")

_LEASE_SECONDS, _IDLE_SECONDS, _LONGEST_WAIT = 60, 0.2, 120
_LANE_WORKERS, _MOST_TRIES = 3, 3


class Workers:
    """The running threads. Each repeats one step until the server stops."""

    def __init__(self, bot: Bot, stop: threading.Event) -> None:
        self._bot = bot
        self._stop = stop
        pipelines = partial(self._run_job, (Verb.RUN, Verb.POST_MERGE))
        steps = [
            *[(self._tend_lane, _IDLE_SECONDS)] * _LANE_WORKERS,
            *[(pipelines, _IDLE_SECONDS)] * max(1, bot.settings.pipelines),
            # These two have workers of their own, so that neither waits for hours behind a pipeline.
            (partial(self._run_job, (Verb.REVIEW,)), _IDLE_SECONDS),
            (partial(self._run_job, (Verb.SWEEP,)), 5 * _IDLE_SECONDS),
            (self._refresh, bot.settings.refresh),
            (bot.queue.renew, _LEASE_SECONDS / 4),
        ]
        self._threads = [threading.Thread(target=self._repeat, args=step, daemon=True) for step in steps]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def _repeat(self, step: Callable[[], object], pause: float) -> None:
        while not self._stop.is_set():
            try:
                if not step():
                    self._stop.wait(pause)
            except Exception as error:  # a worker outlives every fault
                _log_fault(error, "a worker's step failed")
                self._stop.wait(max(pause, 2))

    def _tend_lane(self) -> bool:
        if (lane := self._bot.queue.take_lane()) is None:
            return False
        retry_in = None
        try:
            if lane.name.startswith(PULL):
                PullSync(self._bot, lane).run()
            elif lane.name.startswith(BRANCH):
                sync_branch(self._bot, lane)
        except ServerStopping:
            retry_in = 0.0
        except Exception as error:
            _log_fault(error, "a lane is not up to date", lane=lane.name, failures=lane.failures + 1)
            is_gone = isinstance(error, Refused) and error.status in (404, 410) and lane.failures >= _MOST_TRIES
            asked = error.seconds if isinstance(error, Unreachable) else 0
            retry_in = None if is_gone else max(asked, min(_LONGEST_WAIT, 2.0 ** min(lane.failures, 10)))
        self._persist(partial(self._bot.queue.leave_lane, lane, retry_in))
        return True

    def _run_job(self, verbs: tuple[Verb, ...]) -> bool:
        queue = self._bot.queue
        if (request := queue.take_job(verbs)) is None:
            return False
        facts = {"lane": request.lane, "verb": request.verb, "pipeline": request.pipeline, "commit": request.commit_sha}
        log.info("job started", extra={"facts": facts})
        phase, result = Phase.ENDED, JobReport()
        try:
            result = self._do(request)
        except ServerStopping:
            phase = Phase.QUEUED
        except Unreachable as error:
            _log_fault(error, "a job has to wait", **facts)
            phase = Phase.QUEUED
            self._stop.wait(max(5, min(error.seconds, _LONGEST_WAIT)))
        except Exception as error:
            _log_fault(error, "a job could not run", **facts)
            result = {"error": str(error) if isinstance(error, ReprieveError) else "the bot failed; see its log"}
        self._persist(partial(queue.report, request, result, phase))
        outcome = {name: value for name, value in result.items() if name in ("verdict", "error", "pull_request")}
        log.info("job ended" if phase == Phase.ENDED else "job stopped", extra={"facts": facts | outcome})
        return True

    def _do(self, request: BotRequest) -> JobReport:
        bot = self._bot
        if request.tries > _MOST_TRIES:
            raise ReprieveError(f"its server died {_MOST_TRIES} times while it ran")
        if (tip := bot.mirror.tip(request.base or "")) is None:
            raise ReprieveError(f"the branch {request.base} is gone")
        if request.lane.startswith(PULL):  # another server may have taken the command
            bot.mirror.fetch_head(int(request.lane.removeprefix(PULL)), request.commit_sha or "")
        is_wanted, on_progress = partial(self._is_wanted, request), partial(self._note, request)
        return bot.launcher.run(request.verb, request, tip, request.detail, is_wanted, on_progress)

    def _is_wanted(self, request: BotRequest) -> bool:
        try:
            return self._bot.queue.is_mine(request)
        except ReprieveError:  # hours of tests should outlast a moment without the database
            return True

    def _note(self, request: BotRequest, progress: JobReport) -> None:
        try:
            self._bot.queue.report(request, progress)
        except ReprieveError as error:
            _log_fault(error, "progress was not stored")

    def _persist(self, write: Callable[[], None]) -> None:
        """A lease that is never given back would be renewed for ever."""
        while True:
            try:
                return write()
            except ReprieveError as error:
                _log_fault(error, "the database cannot be written")
                if self._stop.wait(2):
                    return None

    def _refresh(self) -> None:
        """Webhooks are hints: this finds what they missed."""
        bot = self._bot
        for branch in bot.config.mains:
            bot.queue.poke(BRANCH + branch)
        known, pulls = bot.queue.memories(), {f"{PULL}{pull.number}": pull for pull in bot.forge.open_pulls()}
        bot.queue.note_heads((name, pull.head, pull.updated) for name, pull in pulls.items() if name not in known)
        for name, pull in pulls.items():
            memory = known.get(name, {})
            # The forge's times are whole seconds, so a fresh one may hide a second change.
            is_fresh = time.time() - pull.updated < 2 * bot.settings.refresh + 1
            has_changed = (memory.get("updated"), memory.get("head")) != (pull.updated, pull.head)
            if (is_fresh or has_changed) and (memory or pull.updated >= bot.installed):
                bot.queue.poke(name)
        for name in bot.queue.busy_lanes() - pulls.keys():
            if name.startswith(PULL):
                bot.queue.poke(name)  # it may have been closed
        bot.mirror.tidy_up()


@contextmanager
def running_bot(config: Config, settings: ServeSettings) -> Iterator[Bot]:
    """When it ends, running jobs go back into the queue, and the next start resumes them."""
    stop = threading.Event()
    with ExitStack() as stack:
        forge = stack.enter_context(open_forge(config))
        pool = stack.enter_context(closing(Pool(location(config))))
        queue = RequestQueue(pool, f"{_machine()} {os.getpid()} {os.urandom(4).hex()}", _LEASE_SECONDS, _is_dead)
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        own_cache = cache / "reprieve" / hashlib.sha256(forge.git_url.encode()).hexdigest()[:12]
        work = config.folder / settings.work if settings.work else own_cache
        mirror = Mirror(work.resolve(), forge, _prefix(config, forge.repository))
        bot = Bot(config, settings, forge, queue, mirror, JobLauncher(config, mirror, stop), queue.installed())
        stack.enter_context(closing(Workers(bot, stop)))
        log.info("bot started", extra={"facts": {"repository": forge.repository, "work": str(work)}})
        yield bot


def _prefix(config: Config, repository: str) -> str:
    """The project's folder. A server may also be started inside some other repository."""
    remotes = (ask_git(config.folder, "remote", "--verbose") or "").lower()
    is_a_clone = re.search(rf"[/:]{re.escape(repository.lower())}(\.git)?/? ", remotes)
    return (is_a_clone and ask_git(config.folder, "rev-parse", "--show-prefix")) or ""


def _machine() -> str:
    """Containers can share a host name, and not their process ids."""
    try:
        return f"{socket.gethostname()}:{os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return socket.gethostname()


def _is_dead(worker: str) -> bool:
    """On this machine there is no need to wait for a lease to run out."""
    machine, pid, _ = worker.rsplit(" ", 2)
    if machine != _machine():
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return int(pid) == os.getpid()  # an earlier server with this same id


def _log_fault(error: Exception, message: str, **facts: object) -> None:
    is_known = isinstance(error, ReprieveError)
    level = logging.WARNING if is_known else logging.ERROR
    log.log(level, message, exc_info=not is_known, extra={"facts": facts | {"cause": str(error)}})
