"""What a job is told, and the checkout that it works in."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from reprieve.bot.checkouts import check_out, clone, settings_at
from reprieve.config.settings import ForgeSettings
from reprieve.errors import ReprieveError
from reprieve.git import ask_git
from reprieve.history.requests import JobInput, Verb
from reprieve.project import Project

ON_A_MAIN_BRANCH = (Verb.POST_MERGE, Verb.SWEEP)
ONLY_READING = (Verb.INSPECT, Verb.REVIEW)
PROGRESS_FILE, RESULT_FILE = "progress.json", "result.json"  # each holds a JobReport, in the job's folder of logs


@dataclass(frozen=True)
class JobOrder:
    kind: str  # a Verb
    lane: str
    commit: str
    base: str
    tip: str  # of the target branch, whose settings hold
    pipeline: int | None
    tries: int
    detail: JobInput
    logs: str
    work: str
    prefix: str
    database: str
    forge: Sequence[Any]  # the fields of ForgeSettings
    secrets: dict[str, str]


@contextmanager
def checked_out(order: JobOrder) -> Iterator[Project]:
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
