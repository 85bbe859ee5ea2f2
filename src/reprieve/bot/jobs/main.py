"""A job's process. It reads its order from standard input, and stops when that closes: its server is then gone."""

import json
import os
import signal
import sys
import threading
from pathlib import Path

from reprieve.bot.jobs.order import ONLY_READING, RESULT_FILE, JobOrder, checked_out
from reprieve.errors import ReprieveError
from reprieve.history.requests import JobReport, Verb
from reprieve.project import Project
from reprieve.runners.processes import write_whole


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    order = JobOrder(**json.loads(sys.stdin.buffer.readline()))
    os.environ.update({name: value for name, value in order.secrets.items() if name != "REPRIEVE_DATABASE"})
    threading.Thread(target=_stop_with_server, daemon=True).start()
    try:
        with checked_out(order) as project:
            result = _do(project, order)
    except ReprieveError as error:
        result = {"error": str(error).replace(order.work, "...")}
    except KeyboardInterrupt:
        sys.exit(1)
    write_whole(Path(order.logs, RESULT_FILE), json.dumps(result))


def _do(project: Project, order: JobOrder) -> JobReport:
    if order.kind in ONLY_READING:
        from reprieve.bot.jobs import reading

        return (reading.review_list if order.kind == Verb.REVIEW else reading.inspect)(project, order)
    from reprieve.bot.jobs import testing

    jobs = {Verb.RUN: testing.pull_request_pipeline, Verb.POST_MERGE: testing.post_merge_pipeline}
    return jobs.get(Verb(order.kind), testing.scheduled_sweep)(project, order)


def _stop_with_server() -> None:
    while os.read(sys.stdin.fileno(), 1):
        continue
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    main()
