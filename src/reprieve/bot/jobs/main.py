"""A job's process. It reads its order from standard input, and stops when that closes: its server is then gone."""

import json
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from reprieve.bot.jobs import reading, testing
from reprieve.bot.jobs.order import ON_A_MAIN_BRANCH, ONLY_READING, RESULT_FILE, JobOrder
from reprieve.bot.mirror import check_out, clone, settings_at
from reprieve.config.settings import ForgeSettings
from reprieve.errors import ReprieveError
from reprieve.git import ask_git
from reprieve.history.requests import JobReport, Verb
from reprieve.project import Project
from reprieve.runners.processes import write_whole

_JOBS: dict[str, Callable[[Project, JobOrder], JobReport]] = {
    Verb.INSPECT: reading.inspect,
    Verb.REVIEW: reading.review_list,
    Verb.RUN: testing.pull_request_pipeline,
    Verb.POST_MERGE: testing.post_merge_pipeline,
    Verb.SWEEP: testing.scheduled_sweep,
}


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    order = JobOrder(**json.loads(sys.stdin.buffer.readline()))
    os.environ.update({name: value for name, value in order.secrets.items() if name != "REPRIEVE_DATABASE"})
    threading.Thread(target=_stop_with_server, daemon=True).start()
    try:
        with _checked_out(order) as project:
            result = _JOBS[order.kind](project, order)
    except ReprieveError as error:
        result = {"error": str(error).replace(order.work, "...")}
    except KeyboardInterrupt:
        sys.exit(1)
    write_whole(Path(order.logs, RESULT_FILE), json.dumps(result))


def _stop_with_server() -> None:
    while os.read(sys.stdin.fileno(), 1):
        continue
    os.kill(os.getpid(), signal.SIGTERM)


@contextmanager
def _checked_out(order: JobOrder) -> Iterator[Project]:
    """The commit's files, under the target branch's settings."""
    with _folder(order) as top:
        config = settings_at(top, order.commit if order.kind in ON_A_MAIN_BRANCH else order.tip, top, order.prefix)
        if not config.folder.is_dir():
            raise ReprieveError(f"this commit has no folder {order.prefix}, where the server expects the project")
        os.chdir(config.folder)
        config = config._replace(database=order.database, main_branches=(order.base,))
        yield Project(config.with_forge(ForgeSettings(*order.forge)), config.folder)


@contextmanager
def _folder(order: JobOrder) -> Iterator[Path]:
    home = Path(order.work, "checkouts")
    home.mkdir(exist_ok=True)
    if order.kind in ONLY_READING:
        with tempfile.TemporaryDirectory(dir=home) as scratch:
            # These run for anybody's commit, whose links could lead to the server's files.
            yield _clone(order, Path(scratch), has_links=False)
        return
    top = home / order.lane.replace("/", "-")
    with FileLock(f"{top}.lock"):  # an aborted job may still be ending
        # The same commit keeps its build. Any other starts clean, so nothing of an earlier one can run.
        is_same = top.exists() and ask_git(top, "rev-parse", "HEAD") == order.commit
        if not is_same or ask_git(top, "status", "--porcelain", "-uno") != "":
            shutil.rmtree(top, ignore_errors=True)
            _clone(order, top, has_links=True)
        os.utime(top)
        yield top


def _clone(order: JobOrder, top: Path, *, has_links: bool) -> Path:
    clone(Path(order.work, "mirror.git"), top, has_links=has_links)
    check_out(top, order.base if order.kind in ON_A_MAIN_BRANCH else order.lane, order.commit)
    return top


if __name__ == "__main__":
    main()
