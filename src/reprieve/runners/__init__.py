"""Running things: on this machine or on Slurm, behind one protocol."""

import os
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from reprieve.errors import ReprieveError
from reprieve.runners.processes import SECONDS_TO_TIDY_UP, ProcessEnding
from reprieve.suite.stages import Stage

_NOT_FOR_JOBS = re.compile(r"PYTEST_XDIST_|REPRIEVE_(DATABASE|\w*(TOKEN|SECRET|KEY))$")


class Resources(NamedTuple):
    """The hardware that a job needs."""

    platform: str | None = None
    gpus: int | None = None  # in all its nodes; None: it asks for none, and is denied none
    nodes: int = 1
    pool: str | None = None
    cpu: str | None = None
    sm: str | None = None


def resources_of(stage: Stage) -> Resources:
    return Resources(stage.platform, stage.gpus, stage.nodes, stage.pool, stage.cpu, stage.sm)


def stage_variables(stage: Stage, workspace: Path) -> dict[str, str]:
    """What tests are told of their stage, beside its own `env`."""
    own = {"REPRIEVE_STAGE": stage.name, "REPRIEVE_WORKSPACE": str(workspace)}
    return own | {"REPRIEVE_PLATFORM": stage.platform} if stage.platform else own


class Job(NamedTuple):
    """One command for a runner."""

    name: str
    command: Sequence[str]
    folder: Path
    log: Path  # the runner may keep files of its own beside it
    variables: Mapping[str, str] = {}
    resources: Resources = Resources()
    seconds: float | None = None  # a backstop, for a job that does not end by itself
    avoid: str | None = None  # a node, if there is another
    grace: float = SECONDS_TO_TIDY_UP


class Unserved(ReprieveError):
    """The runner has no such hardware."""


class Runner(Protocol):
    """What a new runner has to offer. `opening.py` chooses among them."""

    is_remote: bool
    jobs: int  # that are worth starting at once

    def check(self, resources: Resources) -> None:
        """Raises Unserved."""

    def run(self, job: Job, cancel: threading.Event, is_stuck: Callable[[bool], bool]) -> ProcessEnding:
        """Waits for the job, in any thread. Raises Unserved, or Cancelled once nothing of the job is left.

        `is_stuck` is asked often, and told whether the job has started.
        """

    def shell(self, resources: Resources) -> list[str]:
        """The words to put before a shell, to get one where such a job runs."""

    def close(self) -> None: ...


def environment_for_jobs() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _NOT_FOR_JOBS.match(name)}


def strict_shell(script: str) -> list[str]:
    """A command that fails as soon as any of the script's does, also within a pipe. Not every `sh` can do that."""
    chooser = 'command -v bash >/dev/null && exec bash -eo pipefail -c "$1"; (set -o pipefail) 2>&- && set -o pipefail'
    return ["sh", "-c", f'{chooser}; set -e; eval "shift; $1"', "sh", script]
