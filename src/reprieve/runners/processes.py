"""Child processes that leave nothing behind when they end, hang or are cancelled."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from reprieve.errors import ReprieveError
from reprieve.runners import reaper

_POLL_SECONDS = 0.1
SECONDS_TO_TIDY_UP = 2
_TELLING = re.compile(r"(?:\d+: +)?(?:E |ERROR *:|Fatal|FATAL:|docker: )|.*: error: ")  # after a rank's number, if any
_AFTERMATH = re.compile(r"srun: (?:error: \S+: tasks? \d|Terminating|Job step aborted)|.*slurmstepd.*\*\*\* STEP")


class Cancelled(Exception):
    """The run was called off before the process could end."""


class ProcessEnding(NamedTuple):
    """How a process ended."""

    code: int
    timed_out: bool = False
    seconds: float = 0
    lost: str | None = None  # what became of its machine
    node: str | None = None

    def __str__(self) -> str:
        if self.code < 0 and -self.code in list(signal.Signals):
            return signal.Signals(-self.code).name
        return f"exit code {self.code}"


def run_process(
    command: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    log: Path,
    is_stuck: Callable[[], bool],
    cancel: threading.Event,
    grace: float = SECONDS_TO_TIDY_UP,
) -> ProcessEnding:
    """Run `command` in a process group of its own, and end the whole group afterwards."""
    start, mark = time.monotonic(), f"REPRIEVE_PROCESS_{os.urandom(8).hex().upper()}"
    reaper.watch(mark)
    try:
        with log.open("ab") as output:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env={**environment, mark: "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
    except OSError as error:
        raise ReprieveError(f"cannot start {command[0]}: {error.strerror}") from None
    try:
        reaper.watch(mark, group=process.pid)
        while not cancel.is_set():
            if has_ended(process, _POLL_SECONDS):
                return ProcessEnding(process.returncode, seconds=time.monotonic() - start)
            if is_stuck():
                return ProcessEnding(_end_group(process, grace), timed_out=True, seconds=time.monotonic() - start)
        raise Cancelled
    finally:
        _end_group(process, grace)  # a server that a test left running would hold its port or its GPU
        reaper.end_marked(mark)
        reaper.forget(mark)


def has_ended(process: subprocess.Popen[bytes], seconds_to_wait: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        process.wait(seconds_to_wait)
    return process.returncode is not None


def cancelled_by_signals() -> threading.Event:
    cancel = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: threading.Thread(target=cancel.set).start())  # set() takes a lock
    return cancel


def wait_out_a_signal(ending: ProcessEnding, cancel: threading.Event) -> None:
    """Slurm signals all the processes of a job, in any order. A child that it reached first has not crashed."""
    if ending.code and cancel.wait(0.5 if ending.code in (-signal.SIGTERM, -signal.SIGKILL) else 0):
        raise Cancelled


def write_whole(path: Path, text: str) -> None:
    """For a file that another machine is waiting for."""
    draft = path.with_name(f".{path.name}.new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def last_words(log: Path) -> str:
    """The line of a process's output that best says why it ended."""
    if not log.exists():
        return "no output"
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - 8192))
        lines = [line.strip() for line in file.read().decode(errors="replace").splitlines()]
    lines = [line for line in lines if line and not _AFTERMATH.match(line)] or lines
    telling = list(filter(_TELLING.match, lines))
    return (telling or [line for line in lines if line] or ["no output"])[-1][:300]


def _end_group(process: subprocess.Popen[bytes], grace: float) -> int:
    if sys.platform == "win32":
        process.kill()
        return process.wait()
    for sent in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, sent)
        has_ended(process, grace)
    return process.wait()
