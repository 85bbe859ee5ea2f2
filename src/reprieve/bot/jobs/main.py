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

from reprieve.bot.jobs import reading, testing, waiving
from reprieve.bot.jobs.order import ON_A_MAIN_BRANCH, ONLY_READING, RESULT_FILE, JobOrder
from reprieve.bot.mirror import check_out, clone, settings_at
from reprieve.config import Config
from reprieve.config.settings import ForgeSettings, Host, SandboxSettings, ServeSettings, WorkerSettings
from reprieve.errors import ReprieveError
from reprieve.git import ask_git
from reprieve.history.requests import JobReport, Verb
from reprieve.project import Project
from reprieve.runners.processes import write_whole
from reprieve.runners.sandbox import outward_link

_JOBS: dict[str, Callable[[Project, JobOrder], JobReport]] = {
    Verb.INSPECT: reading.inspect,
    Verb.REVIEW: reading.review_list,
    Verb.RUN: testing.pull_request_pipeline,
    Verb.POST_MERGE: testing.post_merge_pipeline,
    Verb.MERGE_GROUP: testing.pull_request_pipeline,
    Verb.SWEEP: testing.scheduled_sweep,
    Verb.WAIVE: waiving.waive_again,
}


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    order = JobOrder(**json.loads(sys.stdin.buffer.readline()))
    os.environ.update({name: value for name, value in order.secrets.items() if name != "REPRIEVE_DATABASE"})
    threading.Thread(target=_stop_with_server, daemon=True).start()
    try:
        with _checked_out(order) as project:
            result = reading.plan_in_shadow(project, order) if "shadow" in order.detail else JobReport()
            if not _only_reads(order) or order.kind in ONLY_READING:
                result |= _JOBS[order.kind](project, order)
    except ReprieveError as error:
        result = waiving.report_of(error)
        result["error"] = result["error"].replace(order.work, "...")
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
        yield Project(_with_the_servers(config, order), config.folder)


def _only_reads(order: JobOrder) -> bool:
    runs_in_shadow = order.server is not None and ServeSettings(*order.server["serve"]).shadow_runs
    return order.kind in ONLY_READING or ("shadow" in order.detail and not runs_in_shadow)


def _with_the_servers(config: Config, order: JobOrder) -> Config:
    """No branch's settings can lift the server's isolation."""
    config = config._replace(database=order.database, main_branches=(order.base,), branch=order.base)
    config = config._replace(sandbox=SandboxSettings()).with_forge(ForgeSettings(*order.forge))
    if _only_reads(order) and config.python and not os.path.isabs(config.python):
        config = config._replace(python=None)  # it may be a program of the commit's
    if not (server := order.server):
        return config
    host = Host(Path(server["folder"]), tuple(map(Path, server["private"])))
    config = config._replace(host=host, serve=ServeSettings(*server["serve"]))
    if order.base in server["mains"]:
        config = config._replace(main_branches=tuple(server["mains"]))
    if isolation := server["isolation"]:
        runner, sandbox = config.runner._replace(kind=isolation[0]), SandboxSettings(*isolation[2])
        config = config._replace(runner=runner, workers=WorkerSettings(*isolation[1]), sandbox=sandbox)
    return config


@contextmanager
def _folder(order: JobOrder) -> Iterator[Path]:
    home = Path(order.work, "checkouts")
    home.mkdir(exist_ok=True)
    if _only_reads(order):
        with tempfile.TemporaryDirectory(dir=home) as scratch:
            # These run for anybody's commit, whose links could lead to the server's files.
            yield _clone(order, Path(scratch), has_links=False)
        return
    top = home / order.lane.replace("/", "-")
    with FileLock(f"{top}.lock"):  # an aborted job may still be ending
        # The same commit keeps its build. Any other starts clean, so nothing of an earlier one can run.
        is_same = top.exists() and ask_git(top, "rev-parse", "HEAD") == order.commit
        is_isolated = bool(order.server and order.server["isolation"])
        if not is_same or ask_git(top, "status", "--porcelain", "-uno") != "" or (is_isolated and outward_link(top)):
            shutil.rmtree(top, ignore_errors=True)
            _clone(order, top, has_links=True)
        if is_isolated:
            _refuse_ways_out(top, order.prefix)
        os.utime(top)
        yield top


def _refuse_ways_out(top: Path, prefix: str) -> None:
    """This process reads and writes in the checkout with the server's rights."""
    if link := outward_link(top):
        raise ReprieveError(f"{link.relative_to(top)} is a link that leads out of the checkout")
    if ask_git(top, "ls-files", "--", f"{prefix}.reprieve"):
        raise ReprieveError("this commit has files in .reprieve, which is Reprieve's own folder")


def _clone(order: JobOrder, top: Path, *, has_links: bool) -> Path:
    clone(Path(order.work, "mirror.git"), top, has_links=has_links)
    check_out(top, order.base if order.kind in ON_A_MAIN_BRANCH else order.lane, order.commit)
    return top


if __name__ == "__main__":
    main()
