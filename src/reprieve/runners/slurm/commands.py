"""Calling Slurm's commands, and reading their options."""

import re
import subprocess
from collections.abc import Sequence

from reprieve.errors import ReprieveError
from reprieve.runners import environment_for_jobs

_SECONDS_TO_ANSWER = 120
_PASSING = re.compile(
    r"(?i)socket timed out|unable to contact slurm controller|temporarily un|zero bytes were|transport endpoint"
    r"|connection (refused|reset)|MaxSubmitJob|GrpSubmitJob|gave no answer|backup controller in standby"
)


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


def may_pass(error: Exception) -> bool:
    """Whether the controller is only busy or away, or the user has too many jobs for now."""
    return _PASSING.search(str(error)) is not None


def on_cluster(name: str | None) -> list[str]:
    return [f"--clusters={name}"] if name else []


def value_of(options: Sequence[str], long: str, short: str) -> str | None:
    """Of the last such option, which is the one that Slurm obeys."""
    for option, following in reversed(list(zip(options, [*options[1:], None], strict=False))):
        if option in (long, short):
            return following
        if option.startswith((f"{long}=", short)):
            return option.partition("=")[2] if option.startswith(long) else option[2:]
    return None
