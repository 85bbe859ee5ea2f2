"""Jobs on machines that share no disk with this one. The team's own engine starts `reprieve work` for each."""

import os
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import ceil, inf
from pathlib import Path

import msgspec

from reprieve.config import Config
from reprieve.errors import ReprieveError
from reprieve.files import state_folder
from reprieve.runners import Job, Resources, Unserved, environment_for_jobs, reaper, strict_shell
from reprieve.runners.processes import Cancelled, ProcessEnding
from reprieve.runners.remote.order import TOKEN_VARIABLE, URL_VARIABLE, WorkResult
from reprieve.runners.remote.packing import Packer, take_outputs
from reprieve.runners.remote.spool import MADE, PACK, RUNNING, SpooledJob, spool_in
from reprieve.text import printable

_SECONDS_TO_ANSWER = 120
_SECONDS_OF_A_LULL = 10  # after so long with no word, the files here are too old to time a test by
_SECONDS_TO_PREPARE = 3600
_PAUSES = (1, 5)  # before submitting again
_UNSERVED = 3  # the exit code of `submit` for hardware that the engine lacks


class WorkerRunner:
    """Offers each job through the server, and follows it by the files that arrive."""

    is_remote = True
    shares_disk = False

    def __init__(self, config: Config, jobs: int, *, is_urgent: bool) -> None:
        self.jobs = jobs
        self._settings = config.workers
        self._url = config.workers.url or config.serve.url
        if not self._settings.submit or not self._url:
            raise ReprieveError("workers need the settings workers.submit, and workers.url or serve.url")
        self._home = config.host.folder if config.host else config.folder
        self._spool = spool_in(state_folder(self._home).parent)
        self._is_urgent = is_urgent
        self._slots = threading.Semaphore(jobs)
        self._packer = Packer(config, self._spool)
        for token in self._spool.glob("*/token"):  # of runs that were killed
            if not SpooledJob(token.parent).has_owner:
                shutil.rmtree(token.parent, ignore_errors=True)

    def check(self, resources: Resources) -> None:
        """Only the engine knows, and then the worker."""

    def run(self, job: Job, cancel: threading.Event, is_stuck: Callable[[bool], bool]) -> ProcessEnding:
        while not self._slots.acquire(timeout=0.1):
            if cancel.is_set():
                raise Cancelled
        try:
            with SpooledJob.opened(self._spool) as (spooled, token):
                order = self._packer.order_for(job)
                spooled.order_path.write_bytes(msgspec.json.encode(order))
                (spooled.folder / PACK).symlink_to(self._packer.pack_of(order))
                return self._see_through(job, spooled, token, cancel, is_stuck)
        finally:
            self._slots.release()

    def shell(self, resources: Resources) -> list[str]:
        return []

    def close(self) -> None:
        self._packer.close()

    def _see_through(
        self, job: Job, spooled: SpooledJob, token: str, cancel: threading.Event, is_stuck: Callable[[bool], bool]
    ) -> ProcessEnding:
        variables = self._described(job, spooled.folder.name)
        code, words = self._submit(variables | {TOKEN_VARIABLE: token}, cancel)
        if code == _UNSERVED:
            raise Unserved(f"workers.submit has no machine for it: {words}")
        if code and not (spooled.last_beat or spooled.result):  # it may have started a worker all the same
            return ProcessEnding(1, lost=f"workers.submit failed: {words}")
        variables["REPRIEVE_JOB_HANDLE"] = words
        undo = self._settings.cancel
        if undo:
            assignments = map("=".join, variables.items())
            shell = strict_shell(f'cd "$REPRIEVE_JOB_HOME"\n{undo}')
            reaper.watch(token, command=("env", f"REPRIEVE_JOB_HOME={self._home}", *assignments, *shell))
        try:
            return self._wait(job, spooled, cancel, is_stuck)
        finally:
            spooled.close()
            if undo and not spooled.result:
                self._call(undo, variables)
            reaper.forget(token)

    def _wait(
        self, job: Job, spooled: SpooledJob, cancel: threading.Event, is_stuck: Callable[[bool], bool]
    ) -> ProcessEnding:
        last, heard, started = None, time.monotonic(), inf
        while not cancel.wait(0.1):
            if result := spooled.result:
                return _ending(result, spooled, job)
            now = time.monotonic()
            if (beat := spooled.last_beat) != last:
                last, heard, started = beat, now, min(started, now)
            if last is None and now - heard > self._settings.max_wait:
                return ProcessEnding(1, lost="no worker took the job within workers.max-wait")
            if last and now - heard > self._settings.silence:
                return ProcessEnding(1, lost=f"its worker has been silent for {self._settings.silence:g} s")
            is_running = (last or "").startswith(RUNNING) and now - heard < _SECONDS_OF_A_LULL
            if is_stuck(is_running) or now - started > (job.seconds or inf) + _SECONDS_TO_PREPARE:
                return ProcessEnding(-15, timed_out=True, seconds=max(0, now - started))
        raise Cancelled

    def _described(self, job: Job, name: str) -> dict[str, str]:
        """As variables, so that no stage's text is ever part of a command."""
        resources = job.resources
        return {
            URL_VARIABLE: f"{self._url}/work/{name}",
            "REPRIEVE_JOB_ID": name,
            "REPRIEVE_JOB_NAME": job.name,
            "REPRIEVE_JOB_PLATFORM": resources.platform or "",
            "REPRIEVE_JOB_POOL": resources.pool or "",
            "REPRIEVE_JOB_CPU": resources.cpu or "",
            "REPRIEVE_JOB_NODES": str(resources.nodes),
            "REPRIEVE_JOB_GPUS": str((resources.gpus or 0) // resources.nodes),
            "REPRIEVE_JOB_RANKS": str(resources.ranks),
            "REPRIEVE_JOB_MINUTES": str(ceil(job.seconds / 60)) if job.seconds else "",
            "REPRIEVE_JOB_AVOID": job.avoid or "",
            "REPRIEVE_JOB_URGENT": "1" * self._is_urgent,
        }

    def _submit(self, variables: Mapping[str, str], cancel: threading.Event) -> tuple[int, str]:
        """If a try that seemed to fail has started a worker, only one of the two gets the job."""
        for pause in (*_PAUSES, None):
            code, words = self._call(self._settings.submit or "", variables)
            if code in (0, _UNSERVED) or pause is None:
                break
            if cancel.wait(pause):
                raise Cancelled
        return code, words.replace(variables[TOKEN_VARIABLE], "***")

    def _call(self, script: str, variables: Mapping[str, str]) -> tuple[int, str]:
        """Its exit code, and the last line that it printed, or else complained of."""
        # Files, not pipes: a worker that it leaves in the background would hold a pipe open.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            code, environment = 1, environment_for_jobs() | dict(variables)
            with suppress(subprocess.TimeoutExpired):
                code = subprocess.run(
                    strict_shell(script),
                    cwd=self._home,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=err,
                    timeout=_SECONDS_TO_ANSWER,
                    start_new_session=True,
                ).returncode
            told = err if code and err.tell() else out
            text = os.pread(told.fileno(), 4096, max(0, os.fstat(told.fileno()).st_size - 4096))
        words = printable(text.decode(errors="replace").strip().rpartition("\n")[2])
        return code, words or ("it said nothing, or took over two minutes" if code else "")


def _ending(result: WorkResult, spooled: SpooledJob, job: Job) -> ProcessEnding:
    if result.refusal:
        raise Unserved(f"the worker {result.node} is not the machine for it: {printable(result.refusal[:300])}")
    if result.trouble:
        return ProcessEnding(
            1, lost=f"the worker {result.node} failed: {printable(result.trouble[:300])}", node=result.node
        )
    if job.makes and not result.code:
        take_outputs(Path(spooled.folder, MADE), job)
    return ProcessEnding(result.code, result.timed_out, result.seconds, node=result.node)
