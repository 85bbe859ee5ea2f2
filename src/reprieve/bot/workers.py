"""The bot's threads: some keep lanes up to date, some run jobs, and one keeps time."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from reprieve.bot.branches import sync_branch
from reprieve.bot.context import BRANCH, GROUP, PULL, Bot
from reprieve.bot.jobs.launching import ServerStopping
from reprieve.bot.merge_queue import QUEUE, sync_group
from reprieve.bot.pulls import PullSync
from reprieve.errors import ReprieveError
from reprieve.forges.rest import Refused, Unreachable
from reprieve.history.requests import BotRequest, JobReport, Phase, Verb

log = logging.getLogger("reprieve.bot")

LEASE_SECONDS, _IDLE_SECONDS, _LONGEST_WAIT = 60, 0.2, 120
_LANE_WORKERS, _MOST_TRIES = 3, 3


class Workers:
    """The running threads. Each repeats one step until the server stops."""

    def __init__(self, bot: Bot, stop: threading.Event) -> None:
        self._bot = bot
        self._stop = stop
        pipelines = partial(self._run_job, (Verb.RUN, Verb.POST_MERGE, Verb.MERGE_GROUP))
        steps = [
            *[(self._tend_lane, _IDLE_SECONDS)] * _LANE_WORKERS,
            *[(pipelines, _IDLE_SECONDS)] * max(1, bot.settings.pipelines),
            # These two have workers of their own, so that neither waits for hours behind a pipeline.
            (partial(self._run_job, (Verb.REVIEW, Verb.WAIVE)), _IDLE_SECONDS),
            (partial(self._run_job, (Verb.SWEEP,)), 5 * _IDLE_SECONDS),
            (self._refresh, bot.settings.refresh),
            (bot.queue.renew, LEASE_SECONDS / 4),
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
                log_fault(error, "a worker's step failed")
                self._stop.wait(max(pause, 2))

    def _tend_lane(self) -> bool:
        if (lane := self._bot.queue.take_lane()) is None:
            return False
        retry_in = trouble = None
        try:
            if lane.name.startswith(PULL):
                PullSync(self._bot, lane).run()
            elif lane.name.startswith(BRANCH):
                sync_branch(self._bot, lane)
            elif lane.name.startswith(GROUP):
                sync_group(self._bot, lane)
        except ServerStopping:
            retry_in = 0.0
        except Exception as error:
            log_fault(error, "a lane is not up to date", lane=lane.name, failures=lane.failures + 1)
            is_gone = isinstance(error, Refused) and error.status in (404, 410) and lane.failures >= _MOST_TRIES
            asked = error.seconds if isinstance(error, Unreachable) else 0
            retry_in = None if is_gone else max(asked, min(_LONGEST_WAIT, 2.0 ** min(lane.failures, 10)))
            trouble = None if is_gone or not lane.failures else _in_short(error)
        self._note_trouble(lane.name, trouble)
        self._persist(partial(self._bot.queue.leave_lane, lane, retry_in))
        return True

    def _note_trouble(self, where: str, trouble: str | None) -> None:
        if trouble:
            self._bot.troubles[where] = trouble
        else:
            self._bot.troubles.pop(where, None)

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
            log_fault(error, "a job has to wait", **facts)
            phase = Phase.QUEUED
            self._stop.wait(max(5, min(error.seconds, _LONGEST_WAIT)))
        except Exception as error:
            log_fault(error, "a job could not run", **facts)
            result = {"error": str(error) if isinstance(error, ReprieveError) else "the bot failed; see its log"}
        self._persist(partial(queue.report, request, result, phase))
        if phase == Phase.ENDED and request.verb in (Verb.POST_MERGE, Verb.WAIVE, Verb.SWEEP):  # nobody gets a reply
            kind = Verb.SWEEP if request.verb == Verb.SWEEP else Verb.POST_MERGE
            trouble = f"a {kind} job could not finish; see the log" if "error" in result else None
            self._note_trouble(f"{kind} {request.base}", trouble)
        outcome = {name: value for name, value in result.items() if name in ("verdict", "error", "pull_request")}
        level = logging.WARNING if "error" in result else logging.INFO
        log.log(level, "job ended" if phase == Phase.ENDED else "job stopped", extra={"facts": facts | outcome})
        return True

    def _do(self, request: BotRequest) -> JobReport:
        bot = self._bot
        if request.tries > _MOST_TRIES:
            raise ReprieveError(f"its server died {_MOST_TRIES} times while it ran")
        if (tip := bot.mirror.tip(request.base or "")) is None:
            raise ReprieveError(f"the branch {request.base} is gone")
        if request.lane.startswith(PULL):  # another server may have taken the command
            bot.mirror.fetch_head(int(request.lane.removeprefix(PULL)), request.commit_sha or "")
        elif request.lane.startswith(GROUP):
            bot.mirror.tip(request.lane.removeprefix(GROUP))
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
            log_fault(error, "progress was not stored")

    def _persist(self, write: Callable[[], None]) -> None:
        """A lease that is never given back would be renewed for ever."""
        while True:
            try:
                return write()
            except ReprieveError as error:
                log_fault(error, "the database cannot be written")
                if self._stop.wait(2):
                    return None

    def _refresh(self) -> None:
        try:
            self._find_what_was_missed()
        except Exception as error:
            self._note_trouble("refresh", _in_short(error))
            raise
        self._note_trouble("refresh", None)

    def _find_what_was_missed(self) -> None:
        """Webhooks are only hints."""
        bot, name = self._bot, self._bot.forge.repository
        bot.forge.locate()
        if bot.forge.repository.lower() != name.lower():
            log.warning(f"the repository is now {bot.forge.repository}; set forge.repository to that")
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
            if name.startswith((PULL, GROUP)):
                bot.queue.poke(name)  # it may have been closed
        if bot.config.forge and bot.config.forge.kind == "github":
            for branch in bot.mirror.branches_under(QUEUE):
                bot.queue.poke(GROUP + branch)
        bot.mirror.tidy_up()


def _in_short(error: Exception) -> str:
    """For anybody to read."""
    if isinstance(error, Refused):
        return f"the forge answers HTTP {error.status}"
    return "the forge cannot be reached, or limits the bot" if isinstance(error, Unreachable) else "see the log"


def log_fault(error: Exception, message: str, **facts: object) -> None:
    is_known = isinstance(error, ReprieveError)
    level = logging.WARNING if is_known else logging.ERROR
    log.log(level, message, exc_info=not is_known, extra={"facts": facts | {"cause": str(error)}})
