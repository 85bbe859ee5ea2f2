"""What a batch script runs on its node: one job, read from a file, so that no user's text is ever in a script."""

import json
import os
import platform
import sys
import time
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.machine import Machine
from reprieve.runners.processes import Cancelled, cancelled_by_signals, run_process, wait_out_a_signal, write_whole
from reprieve.runners.slurm.queue import ENDED, STARTED, NodeOrder


def main(jobs: Path, index: int) -> None:
    job: NodeOrder = json.loads(jobs.read_bytes())[index]
    log, start, cancel = Path(job["log"]), time.monotonic(), cancelled_by_signals()
    if job["cpu"] and job["cpu"] not in Machine({}).facts:  # Slurm cannot be asked for a processor
        sys.exit(f"ERROR: the job needs an {job['cpu']} processor; say where it runs in [slurm.pools]")
    try:
        with log.with_name(STARTED).open("x", encoding="utf-8") as started:
            started.write(platform.node())
    except FileExistsError:  # the answer to its first submission was lost
        sys.exit("ERROR: another copy of this job has started")
    environment = os.environ | job["variables"]
    try:
        ending = run_process(job["command"], Path(job["folder"]), environment, log, lambda: False, cancel, job["grace"])
        wait_out_a_signal(ending, cancel)
    except Cancelled:
        sys.exit(1)  # with no result: Slurm's state says why
    except ReprieveError as error:
        sys.exit(str(error))
    node = os.environ.get("SLURMD_NODENAME")
    write_whole(log.with_name(ENDED), json.dumps([ending.code, time.monotonic() - start, node]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(os.environ.get("SLURM_ARRAY_TASK_ID", 0)))
