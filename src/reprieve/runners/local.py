"""Jobs on this machine: a few at a time, each with GPUs of its own."""

import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from functools import cached_property

from reprieve.config import Config
from reprieve.machine import PLATFORM_VARIABLE, Groups, Machine, members
from reprieve.machine.claims import impossible_name
from reprieve.machine.gpu import visible_gpus
from reprieve.machine.models import MODELS, model_in
from reprieve.runners import Job, Resources, Unserved, environment_for_jobs
from reprieve.runners.processes import Cancelled, ProcessEnding, run_process
from reprieve.runners.sandbox import Sandbox
from reprieve.text import counted


class LocalRunner:
    """Runs each job as a child process, once a slot and its GPUs are free."""

    is_remote = False
    shares_disk = True

    def __init__(self, groups: Groups, jobs: int, sandbox: Sandbox | None = None) -> None:
        self._sandbox = sandbox
        self.jobs = jobs
        self._groups = groups
        self._running = 0
        self._taken: set[str] = set()
        self._turn = threading.Condition()

    def check(self, resources: Resources) -> None:
        if cause := self._refusal(resources):
            raise Unserved(cause)

    def run(self, job: Job, cancel: threading.Event, is_stuck: Callable[[bool], bool]) -> ProcessEnding:
        self.check(job.resources)
        while (gpus := self._acquire(job.resources)) is None:
            if cancel.is_set():
                raise Cancelled
            if is_stuck(False):
                return ProcessEnding(0, timed_out=True)
        try:
            if cancel.is_set():
                raise Cancelled
            inherited = self._sandbox.variables() if self._sandbox else environment_for_jobs()
            environment = inherited | job.environment(inherited)
            if job.resources.gpus is not None:
                environment["CUDA_VISIBLE_DEVICES"] = ",".join(gpus)
                if "CUDA_VISIBLE_DEVICES" not in os.environ:  # NVML counts in PCI order; CUDA does only if told to
                    environment["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
            end = time.monotonic() + (job.seconds or float("inf"))

            def is_over() -> bool:
                return is_stuck(True) or time.monotonic() > end

            with self._sandbox.around(job) if self._sandbox else nullcontext(job.command) as command:
                ending = run_process(command, job.folder, environment, job.log, is_over, cancel, job.grace)
            is_a_signal = self._sandbox and ending.code - 128 in list(
                signal.Signals
            )  # bubblewrap tells it as a shell does
            return ending._replace(code=128 - ending.code) if is_a_signal else ending
        finally:
            with self._turn:
                self._running -= 1
                self._taken -= set(gpus)
                self._turn.notify_all()

    def shell(self, resources: Resources) -> list[str]:
        return []

    def close(self) -> None:
        """Each job's processes end with it."""

    @cached_property
    def _gpus(self) -> dict[str, str | None]:
        return visible_gpus()

    def _suitable(self, resources: Resources) -> list[str]:
        """A GPU whose model cannot be read is taken on trust."""
        wanted = model_in(resources.platform or "")

        def suits(name: str | None) -> bool:
            own = model_in(name or "")
            return not name or (own == wanted if wanted else not own or resources.sm in (None, MODELS[own]))

        return [gpu for gpu, name in self._gpus.items() if suits(name)]

    def _acquire(self, resources: Resources) -> list[str] | None:
        with self._turn:
            free = [gpu for gpu in self._suitable(resources) if gpu not in self._taken] if resources.gpus else []
            if self._running >= self.jobs or len(free) < (resources.gpus or 0):
                self._turn.wait(0.1)
                return None
            self._running += 1
            self._taken.update(free[: resources.gpus])
            return free[: resources.gpus]

    def _refusal(self, resources: Resources) -> str | None:
        name, own = resources.platform, os.environ.get(PLATFORM_VARIABLE)
        if resources.nodes > 1:
            return f"it needs {resources.nodes} nodes, which takes Slurm"
        if resources.ranks > 1:
            return f"it needs {resources.ranks} ranks, which takes Slurm"
        if resources.cpu and resources.cpu not in Machine({}).facts:
            return f"it needs an {resources.cpu} processor"
        if resources.gpus and own and name and own not in members(name, self._groups):
            return f"it is for {name}, and {PLATFORM_VARIABLE} says that this machine is {own}"
        if resources.gpus and self._gpus and not self._suitable(resources):
            return f"it is for {name}, and this machine has {', '.join(sorted(set(map(str, self._gpus.values()))))}"
        if resources.gpus and (found := len(self._suitable(resources))) < resources.gpus:
            return f"it needs {counted(resources.gpus, 'GPU')}, and this machine has {found or 'none'}"
        return impossible_name(name) if name else None


def local_runner(config: Config, jobs: int) -> LocalRunner:
    return LocalRunner(config.platforms, jobs, Sandbox(config) if config.is_sandboxed else None)
