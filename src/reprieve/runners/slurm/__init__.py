"""Jobs on a Slurm cluster whose nodes see this checkout, and this Python, at the same paths."""

import json
import re
import threading
import time
from collections.abc import Callable

from reprieve.config.settings import SlurmSettings
from reprieve.errors import ReprieveError
from reprieve.runners import Job, Resources, Unserved
from reprieve.runners.processes import Cancelled, ProcessEnding, last_words
from reprieve.runners.slurm.placement import Placement
from reprieve.runners.slurm.queue import ENDED, ENDED_STATES, GONE, PAUSED, STARTED, SlurmQueue, Ticket, is_paused

_SECONDS_FOR_FILES = 60  # a network file system can show a new file that late
_SECONDS_TO_STOP = 45
# The reasons for waiting that only somebody's change of a limit would end.
_FOR_EVER = re.compile(
    r"Partition(Time|Node)Limit|PartitionConfig|BadConstraints|DependencyNeverSatisfied|Invalid(Account|QOS)"
    r"|(Account|QOS)NotAllowed|(Assoc|QOS)Max(Wall\w*|Cpu|Node|Mem|GRES)PerJob(Limit)?"
)


class SlurmRunner:
    """Runs each job with `sbatch`, and learns its result from the files that it leaves."""

    is_remote = True
    shares_disk = True

    def __init__(self, settings: SlurmSettings, jobs: int, *, is_urgent: bool) -> None:
        self.jobs = jobs
        self._placement = Placement(settings, is_urgent=is_urgent)
        self._patience = settings.max_wait
        self._slots = threading.Semaphore(jobs)
        self._queue = SlurmQueue(settings.max_wait)

    def check(self, resources: Resources) -> None:
        self._placement.options(resources)

    def run(self, job: Job, cancel: threading.Event, is_stuck: Callable[[bool], bool]) -> ProcessEnding:
        options = self._placement.options(job.resources)
        seconds = job.seconds and min(job.seconds, self._placement.most_seconds(options))
        while not self._slots.acquire(timeout=0.1):
            if cancel.is_set():
                raise Cancelled
        ticket = self._queue.add(job._replace(seconds=seconds), options)
        try:
            return self._wait(ticket, cancel, is_stuck)
        finally:
            self._slots.release()
            if not job.log.with_name(ENDED).exists():
                self._stop(ticket)

    def shell(self, resources: Resources) -> list[str]:
        return ["srun", *self._placement.options(resources), "--pty"]

    def close(self) -> None:
        if left := self._queue.close():
            raise ReprieveError(f"Slurm still has jobs of this run; end them with: scancel {' '.join(left)}")

    def _wait(self, ticket: Ticket, cancel: threading.Event, is_stuck: Callable[[bool], bool]) -> ProcessEnding:
        log, queued, started = ticket.job.log, time.monotonic(), None
        while not cancel.wait(0.1):
            state, now = ticket.state, time.monotonic()
            if log.with_name(ENDED).exists():
                code, seconds, node = json.loads(log.with_name(ENDED).read_bytes())
                return ProcessEnding(code, seconds=seconds, node=node)
            if ticket.refusal or not self._queue.is_alive:
                raise Unserved(ticket.refusal or "Slurm's queue can no longer be followed")
            if state in ENDED_STATES and (state not in ("COMPLETED", GONE) or now - ticket.since > _SECONDS_FOR_FILES):
                return _without_result(ticket)
            started = started or (now if log.with_name(STARTED).exists() else None)
            if state == "PENDING" and _FOR_EVER.fullmatch(ticket.reason):
                raise Unserved(f"Slurm will never start job {ticket.id}: {ticket.reason}; see slurm.args")
            # The state may be some seconds old, and a test must not be blamed for a suspension.
            if is_stuck(started is not None and state not in PAUSED) and (state in PAUSED or not is_paused(ticket)):
                return ProcessEnding(-15, timed_out=True, seconds=now - (started or now))
            if started is None and now - queued > self._patience:
                cause = f"; its reason was {ticket.reason}" if ticket.reason else ""
                return ProcessEnding(1, lost=f"Slurm did not start job {ticket.id} within slurm.max-wait{cause}")
        raise Cancelled

    def _stop(self, ticket: Ticket) -> None:
        ticket.is_unwanted, end = True, time.monotonic() + _SECONDS_TO_STOP
        while ticket.state not in ENDED_STATES and time.monotonic() < end and self._queue.is_alive:
            time.sleep(0.1)


def _without_result(ticket: Ticket) -> ProcessEnding:
    if ticket.state == "TIMEOUT":
        return ProcessEnding(-15, timed_out=True)
    if ticket.state == "OUT_OF_MEMORY":
        return ProcessEnding(-9)
    words = ""
    if ticket.state == "FAILED" and (outputs := sorted(ticket.job.log.parent.glob("slurm-*.out"))):
        words = f": {last_words(outputs[0])}"
    return ProcessEnding(1, lost=f"Slurm ended job {ticket.id} as {ticket.state}{words}")
