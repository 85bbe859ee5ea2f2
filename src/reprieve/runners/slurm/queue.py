"""Talking to Slurm. One thread submits jobs and follows them, so a hundred jobs cost the controller one question."""

import json
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from math import ceil
from typing import TypedDict

from reprieve.errors import ReprieveError
from reprieve.runners import Job, environment_for_jobs, reaper

STARTED, ENDED = "slurm-started", "slurm-ended.json"  # what a job writes beside its log
_SECONDS_TO_ANSWER = 120
GONE = "GONE"
ENDED_STATES = frozenset(
    {
        GONE,
        "COMPLETED",
        "FAILED",
        "CANCELLED",
        "TIMEOUT",
        "NODE_FAIL",
        "BOOT_FAIL",
        "PREEMPTED",
        "DEADLINE",
        "OUT_OF_MEMORY",
    }
)
_SECONDS_TO_GATHER, _SECONDS_TO_LEAVE = 0.15, 60
_LONGEST_PAUSE = 15
_MAX_ARRAY = 1000  # Slurm's default limit


@dataclass(eq=False)
class Ticket:
    """One job's place in Slurm's queue, shared by the thread that waits and the one that follows."""

    job: Job
    options: tuple[str, ...]
    id: str | None = None
    state: str = "NEW"
    refusal: str | None = None
    is_unwanted: bool = False
    is_cancelled: bool = False
    since: float = field(default_factory=time.monotonic)  # of its state


class SlurmQueue:
    """Submits, follows and cancels all the jobs of one run."""

    def __init__(self) -> None:
        self._tickets: list[Ticket] = []
        self._lock = threading.Lock()
        self._leave_by = float("inf")
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def add(self, job: Job, options: list[str]) -> Ticket:
        with self._lock:
            self._tickets.append(ticket := Ticket(job, tuple(options)))
        return ticket

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> list[str]:
        """Cancels what is left, and waits for it to go. Returns the jobs that would not."""
        for ticket in self._open():
            ticket.is_unwanted = True
        self._leave_by = time.monotonic() + _SECONDS_TO_LEAVE
        while self._thread.is_alive():
            with suppress(KeyboardInterrupt):  # a second Ctrl-C must not leave jobs behind
                self._thread.join()
        return [ticket.id for ticket in self._open() if ticket.id]

    def _open(self) -> list[Ticket]:
        with self._lock:
            self._tickets = [ticket for ticket in self._tickets if ticket.state not in ENDED_STATES]
            return list(self._tickets)

    def _follow(self) -> None:
        asked = 0.0
        while (self._open() or self._leave_by == float("inf")) and time.monotonic() < self._leave_by:
            time.sleep(_SECONDS_TO_GATHER)
            self._submit([ticket for ticket in self._open() if ticket.id is None])
            sent = {ticket.id: ticket for ticket in self._open() if ticket.id}
            self._cancel([ticket for ticket in sent.values() if ticket.is_unwanted and not ticket.is_cancelled])
            # Ask often about what has just changed, and seldom about the rest.
            youngest = min((0 if one.is_unwanted else time.monotonic() - one.since for one in sent.values()), default=0)
            if sent and time.monotonic() - asked > min(_LONGEST_PAUSE, 0.3 + youngest / 10):
                asked = time.monotonic()
                _refresh(sent)

    def _cancel(self, tickets: list[Ticket]) -> None:
        with suppress(ReprieveError):  # it is tried again in the next round
            if tickets:
                slurm("scancel", "--quiet", *(str(ticket.id) for ticket in tickets))
            for ticket in tickets:
                ticket.is_cancelled = True

    def _submit(self, tickets: list[Ticket]) -> None:
        """Like jobs go as one array."""
        batches: dict[object, list[Ticket]] = {}
        for ticket in tickets:
            if ticket.is_unwanted:
                ticket.state = "CANCELLED"
            else:
                batches.setdefault((ticket.job.name, ticket.options, ticket.job.avoid), []).append(ticket)
        for batch in batches.values():
            for start in range(0, len(batch), _MAX_ARRAY):
                part = batch[start : start + _MAX_ARRAY]
                try:
                    _sbatch(part)
                except (ReprieveError, OSError) as error:
                    for ticket in part:
                        ticket.refusal, ticket.state = str(error), GONE
                    continue
                for ticket in part:
                    reaper.watch(f"slurm {ticket.id}", command=("scancel", "--quiet", str(ticket.id)))


def _refresh(tickets: dict[str, Ticket]) -> None:
    if (found := _states(tickets)) is None:
        return
    for number, ticket in tickets.items():
        if (state := found.get(number, GONE)) != ticket.state:
            ticket.since, ticket.state = time.monotonic(), state
            if state in ENDED_STATES:
                reaper.forget(f"slurm {number}")


def _sbatch(tickets: list[Ticket]) -> None:
    jobs, folder = [ticket.job for ticket in tickets], tickets[0].job.log.parent
    described: list[NodeOrder] = [
        {
            "command": list(job.command),
            "folder": str(job.folder),
            "log": str(job.log),
            "variables": dict(job.variables),
            "grace": job.grace,
            "cpu": job.resources.cpu,
        }
        for job in jobs
    ]
    (folder / "slurm-jobs.json").write_text(json.dumps(described), encoding="utf-8")
    launch = shlex.join([sys.executable, "-P", "-m", "reprieve.runners.slurm.launch", "slurm-jobs.json"])
    (folder / "slurm-job.sh").write_text(f"#!/bin/sh\nexec {launch}\n", encoding="utf-8")
    command = ["sbatch"]
    if seconds := max(job.seconds or 0 for job in jobs):
        command.append(f"--time={ceil(seconds / 60)}")
    command += [*tickets[0].options, "--parsable", "--no-requeue"]  # a job that ran again quietly would hide a crash
    command += [f"--job-name=reprieve-{jobs[0].name}", f"--chdir={folder}", "--output=slurm-%j.out"]
    if len(jobs) > 1:
        command.append(f"--array=0-{len(jobs) - 1}")
    answer = None
    if jobs[0].avoid:
        with suppress(ReprieveError):  # it may be the only node of its kind
            answer = slurm(*command, f"--exclude={jobs[0].avoid}", str(folder / "slurm-job.sh"))
    number = (answer or slurm(*command, str(folder / "slurm-job.sh"))).strip().rpartition("\n")[2].partition(";")[0]
    for index, ticket in enumerate(tickets):
        ticket.id, ticket.state = f"{number}_{index}" if len(tickets) > 1 else number, "PENDING"


class NodeOrder(TypedDict):
    """One job, as its node reads it from a JSON file. A queued job may have been written by an earlier release."""

    command: list[str]
    folder: str
    log: str
    variables: dict[str, str]
    grace: float
    cpu: str | None


def slurm(*command: str) -> str:
    # An enclosing job's settings would leak into the new one, and SQUEUE_* would hide jobs.
    hidden = ("SLURM_", "SQUEUE_", "SINFO_", "SCANCEL_", "CUDA_VISIBLE_DEVICES")
    kept = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT", "SLURM_CLUSTERS")
    inherited = environment_for_jobs()
    variables = {name: one for name, one in inherited.items() if name in kept or not name.startswith(hidden)}
    try:
        # In a session of its own, or a Ctrl-C could kill sbatch between submitting a job and naming it.
        done = subprocess.run(
            command,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS_TO_ANSWER,
            start_new_session=True,
        )
    except OSError as error:
        raise ReprieveError(f"cannot run Slurm's {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise ReprieveError(f"Slurm's {command[0]} gave no answer in {_SECONDS_TO_ANSWER} s") from None
    if done.returncode:
        raise ReprieveError(" ".join(done.stderr.split()) or f"Slurm's {command[0]} failed")
    return done.stdout


def _states(jobs: Collection[str]) -> dict[str, str] | None:
    """Of the jobs that Slurm still remembers; None if it cannot be asked. `sacct` would need accounting."""
    numbers = ",".join(sorted({job.partition("_")[0] for job in jobs}))
    try:
        listing = slurm("squeue", "--noheader", "--array", "--states=all", f"--jobs={numbers}", "--format=%i %T")
    except ReprieveError as error:
        return {} if "Invalid job id" in error.message else None
    return dict(line.split() for line in listing.splitlines() if len(line.split()) == 2)
