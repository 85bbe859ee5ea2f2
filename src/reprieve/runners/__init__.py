"""Running things: on this machine, on Slurm or on workers, behind one protocol."""

import os
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from reprieve.errors import ReprieveError
from reprieve.runners.processes import SECONDS_TO_TIDY_UP, ProcessEnding
from reprieve.suite.stages import Stage

LEFTOVERS_VARIABLE = "REPRIEVE_LEFTOVERS"
_NOT_FOR_JOBS = re.compile(r"PYTEST_XDIST_|REPRIEVE_(DATABASE|\w*(TOKEN|SECRET|KEY))$")


class Resources(NamedTuple):
    """The hardware that a job needs."""

    platform: str | None = None
    gpus: int | None = None  # in all its nodes; None: it asks for none, and is denied none
    nodes: int = 1
    pool: str | None = None
    cpu: str | None = None
    sm: str | None = None
    ranks: int = 1


def resources_of(stage: Stage) -> Resources:
    return Resources(stage.platform, stage.gpus, stage.nodes, stage.pool, stage.cpu, stage.sm, stage.ranks)


def one_node_of(stage: Stage) -> Resources:
    return resources_of(stage)._replace(gpus=stage.gpus and stage.gpus // stage.nodes, nodes=1, ranks=1)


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
    in_front: Mapping[str, str] = {}  # of the search paths that it inherits
    # Where it does not see all that this process does, it gets the checkout, the log's folder, and these.
    reads: Sequence[Path] = ()
    writes: Sequence[Path] = ()  # folders
    makes: Sequence[str] = ()  # globs, from its folder

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        return environment_of(self.variables, self.in_front, inherited)


def environment_of(own: Mapping[str, str], in_front: Mapping[str, str], inherited: Mapping[str, str]) -> dict[str, str]:
    """Only what differs from `inherited`."""
    whole = {**inherited, **own}
    return {**own} | {name: os.pathsep.join(filter(None, (one, whole.get(name)))) for name, one in in_front.items()}


class Unserved(ReprieveError):
    """The runner has no such hardware."""


class Runner(Protocol):
    """What a new runner has to offer. `opening.py` chooses among them."""

    is_remote: bool
    shares_disk: bool  # one job finds what another has written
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


def checkout_of(folder: Path) -> Path:
    return next((one for one in (folder, *folder.parents) if os.path.exists(one / ".git")), folder)


def environment_for_jobs() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _NOT_FOR_JOBS.match(name)}


def strict_shell(script: str) -> list[str]:
    """A command that fails as soon as any of the script's does, also within a pipe. Not every `sh` can do that."""
    chooser = 'command -v bash >/dev/null && exec bash -eo pipefail -c "$1"; (set -o pipefail) 2>&- && set -o pipefail'
    return ["sh", "-c", f'{chooser}; set -e; eval "shift; $1"', "sh", script]
