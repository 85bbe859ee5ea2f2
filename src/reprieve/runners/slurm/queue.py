"""Talking to Slurm. One thread submits jobs and follows them, so a hundred jobs cost the controller one question."""

import json
import os
import re
import shlex
import sys
import threading
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from math import ceil
from typing import TypedDict

from reprieve.errors import ReprieveError
from reprieve.runners import Job, reaper
from reprieve.runners.slurm.commands import may_pass, on_cluster, slurm, value_of

STARTED, ENDED = "slurm-started", "slurm-ended.json"  # what a job writes beside its log
PAUSED = ("SUSPENDED", "STOPPED")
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
    cluster: str | None = None
    state: str = "NEW"
    reason: str = ""  # why it waits
    not_before: float = 0  # when it may be submitted again
    refusal: str | None = None
    is_unwanted: bool = False
    is_cancelled: bool = False
    since: float = field(default_factory=time.monotonic)  # of its state


class SlurmQueue:
    """Submits, follows and cancels all the jobs of one run."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._most_in_an_array = cache(_most_in_an_array)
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
            sent = [ticket for ticket in self._open() if ticket.id]
            self._cancel([ticket for ticket in sent if ticket.is_unwanted and not ticket.is_cancelled])
            # Ask often about what has just changed, and seldom about the rest.
            youngest = min((0 if one.is_unwanted else time.monotonic() - one.since for one in sent), default=0)
            if sent and time.monotonic() - asked > min(_LONGEST_PAUSE, 0.3 + youngest / 10):
                asked = time.monotonic()
                _refresh(sent)

    def _cancel(self, tickets: list[Ticket]) -> None:
        for cluster, own in _by_cluster(tickets).items():
            with suppress(ReprieveError):  # it is tried again in the next round
                slurm("scancel", *on_cluster(cluster), "--quiet", *(str(ticket.id) for ticket in own))
                for ticket in own:
                    ticket.is_cancelled = True

    def _submit(self, tickets: list[Ticket]) -> None:
        """Like jobs go as one array."""
        batches: dict[object, list[Ticket]] = {}
        for ticket in tickets:
            if ticket.is_unwanted:
                ticket.state = "CANCELLED"
            elif ticket.not_before <= time.monotonic():
                batches.setdefault((ticket.job.name, ticket.options, ticket.job.avoid), []).append(ticket)
        for batch in batches.values():
            # An array that is larger than the user's limit would be refused for ever.
            goes_singly = len(batch) == 1 or any("SubmitJob" in ticket.reason for ticket in batch)
            most = 1 if goes_singly else self._most_in_an_array()
            for start in range(0, len(batch), most):
                self._submit_together(batch[start : start + most])

    def _submit_together(self, tickets: list[Ticket]) -> None:
        try:
            if any(ticket.reason for ticket in tickets):
                _cancel_strays(tickets)
            _sbatch(tickets)
        except (ReprieveError, OSError) as error:
            for ticket in tickets:
                waited = time.monotonic() - ticket.since
                if may_pass(error) and waited < self._patience:
                    ticket.reason, ticket.not_before = str(error), time.monotonic() + min(60, 1 + waited)
                else:
                    ticket.refusal, ticket.state = str(error), GONE
            return
        for ticket in tickets:
            cancel = ("scancel", *on_cluster(ticket.cluster), "--quiet", str(ticket.id))
            reaper.watch(f"slurm {ticket.cluster} {ticket.id}", command=cancel)


def is_paused(ticket: Ticket) -> bool:
    """As of now."""
    if ticket.id:
        _refresh([ticket])
    return ticket.state in PAUSED


def _refresh(tickets: list[Ticket]) -> None:
    for cluster, own in _by_cluster(tickets).items():
        if (found := _states(own, cluster)) is None:
            continue
        for ticket in own:
            state, ticket.reason = found.get(str(ticket.id), (GONE, ""))
            if state != ticket.state:
                ticket.since, ticket.state = time.monotonic(), state
            if state in ENDED_STATES:
                reaper.forget(f"slurm {cluster} {ticket.id}")


def _sbatch(tickets: list[Ticket]) -> None:
    jobs, folder = [ticket.job for ticket in tickets], tickets[0].job.log.parent
    described: list[NodeOrder] = [
        {
            "command": list(job.command),
            "folder": str(job.folder),
            "log": str(job.log),
            "variables": job.environment(os.environ),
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
            excluded = ",".join(filter(None, (value_of(tickets[0].options, "--exclude", "-x"), jobs[0].avoid)))
            answer = slurm(*command, f"--exclude={excluded}", str(folder / "slurm-job.sh"))
    answer = (answer or slurm(*command, str(folder / "slurm-job.sh"))).strip().rpartition("\n")[2]
    number, _, cluster = answer.partition(";")
    for index, ticket in enumerate(tickets):
        ticket.cluster, ticket.reason = cluster or None, ""
        ticket.id, ticket.state = f"{number}_{index}" if len(tickets) > 1 else number, "PENDING"


class NodeOrder(TypedDict):
    """One job, as its node reads it from a JSON file. A queued job may have been written by an earlier release."""

    command: list[str]
    folder: str
    log: str
    variables: dict[str, str]
    grace: float
    cpu: str | None


def _states(tickets: Collection[Ticket], cluster: str | None) -> dict[str, list[str]] | None:
    """With reasons, of the jobs that Slurm remembers; None if it cannot be asked. `sacct` would need accounting."""
    numbers = ",".join(sorted({str(ticket.id).partition("_")[0] for ticket in tickets}))
    question = ("--noheader", "--array", "--states=all", f"--jobs={numbers}", "--format=%i|%T|%r")
    try:
        listing = slurm("squeue", *on_cluster(cluster), *question)
    except ReprieveError as error:
        return {} if "Invalid job id" in error.message else None
    return {row[0]: row[1:] for line in listing.splitlines() if len(row := line.strip().split("|", 2)) == 3}


def _most_in_an_array() -> int:
    """`MaxArraySize=0` turns arrays off."""
    with suppress(ReprieveError):
        if found := re.search(r"(?m)^MaxArraySize *= *(\d+)", slurm("scontrol", "show", "config")):
            return min(_MAX_ARRAY, max(1, int(found[1])))
    return _MAX_ARRAY


def _by_cluster(tickets: Iterable[Ticket]) -> dict[str | None, list[Ticket]]:
    found: dict[str | None, list[Ticket]] = {}
    for ticket in tickets:
        found.setdefault(ticket.cluster, []).append(ticket)
    return found


def _cancel_strays(tickets: list[Ticket]) -> None:
    """An `sbatch` whose answer was lost may have submitted its job. It is known by its working folder."""
    folders = {str(ticket.job.log.parent) for ticket in tickets}
    cluster = on_cluster(value_of(tickets[0].options, "--clusters", "-M"))
    listing = slurm("squeue", *cluster, "--noheader", f"--name=reprieve-{tickets[0].job.name}", "--format=%F|%Z")
    if strays := {row[0] for line in listing.splitlines() if (row := line.partition("|"))[2] in folders}:
        slurm("scancel", *cluster, "--quiet", *strays)
