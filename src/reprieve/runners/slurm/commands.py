"""Slurm's own programs."""

import subprocess
from collections.abc import Collection
from typing import TypedDict

from reprieve.errors import ReprieveError
from reprieve.runners import environment_for_jobs

STARTED, ENDED = "slurm-started", "slurm-ended.json"  # what a job writes beside its log
_SECONDS = 120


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
    variables = {
        name: one for name, one in environment_for_jobs().items() if name in kept or not name.startswith(hidden)
    }
    try:
        # In a session of its own, or a Ctrl-C could kill sbatch between submitting a job and naming it.
        done = subprocess.run(
            command,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
            start_new_session=True,
        )
    except OSError as error:
        raise ReprieveError(f"cannot run Slurm's {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise ReprieveError(f"Slurm's {command[0]} gave no answer in {_SECONDS} s") from None
    if done.returncode:
        raise ReprieveError(" ".join(done.stderr.split()) or f"Slurm's {command[0]} failed")
    return done.stdout


def states(jobs: Collection[str]) -> dict[str, str] | None:
    """Of the jobs that Slurm still remembers; None if it cannot be asked. `sacct` would need accounting."""
    numbers = ",".join(sorted({job.partition("_")[0] for job in jobs}))
    try:
        listing = slurm("squeue", "--noheader", "--array", "--states=all", f"--jobs={numbers}", "--format=%i %T")
    except ReprieveError as error:
        return {} if "Invalid job id" in error.message else None
    return dict(line.split() for line in listing.splitlines() if len(line.split()) == 2)
