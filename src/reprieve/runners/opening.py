"""The runner that the settings or a flag name."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from reprieve.config import Config
from reprieve.runners import Runner
from reprieve.runners.local import local_runner

_REMOTE_JOBS = 32


@contextmanager
def open_runner(
    config: Config, jobs: int | None, *, for_trials: bool = False, is_urgent: bool = False
) -> Iterator[Runner]:
    settings = config.runner
    runner: Runner
    if settings.kind == "slurm":
        from reprieve.runners.slurm import SlurmRunner

        runner = SlurmRunner(config.slurm, jobs or settings.jobs or _REMOTE_JOBS, is_urgent=is_urgent)
    elif settings.kind == "workers":
        from reprieve.runners.remote import WorkerRunner

        runner = WorkerRunner(config, jobs or settings.jobs or _REMOTE_JOBS, is_urgent=is_urgent)
    else:
        # Trials go one at a time, since copies of one test may want the same GPU, port or file.
        runner = local_runner(config, jobs or (1 if for_trials else settings.jobs or os.cpu_count() or 1))
    with closing(runner):
        yield runner
