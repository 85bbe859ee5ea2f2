"""Making a job self-contained: its commit, what the checkout has besides, and the builds' outputs."""

import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from reprieve import __version__
from reprieve.config import Config
from reprieve.config.database import location
from reprieve.errors import ReprieveError
from reprieve.git import git_rows, resolve, run_git
from reprieve.runners import Job, checkout_of
from reprieve.runners.outputs import Outputs, paths_under
from reprieve.runners.remote.order import GivenFile, WorkOrder
from reprieve.suite.stages import Stage

_TRUSTED = {".git", ".reprieve"}


class Packer:
    """For the jobs of one runner, which mostly share a commit."""

    def __init__(self, config: Config, spool: Path) -> None:
        self._config = config
        self._packs = tempfile.TemporaryDirectory(dir=spool.parent, prefix="packs-")
        self._lock = threading.Lock()

    def close(self) -> None:
        self._packs.cleanup()

    def order_for(self, job: Job) -> WorkOrder:
        top, returns = checkout_of(job.folder), [job.log.parent, *job.writes]
        if not (commit := resolve(top, "HEAD")):
            raise ReprieveError("workers fetch a commit, and this checkout has none")
        different = self._differences(top)
        outputs, stage = Outputs(self._config), Stage("", job.resources.platform, cpu=job.resources.cpu)
        checksums = outputs.checksums_for(stage)
        paths = dict.fromkeys([*different, *outputs.files_for(stage), *job.reads, *job.log.parent.iterdir()])
        others = (*returns, *(path.parent for path in job.reads), self._config.folder)
        return WorkOrder(
            release=__version__,
            name=job.name,
            places=list(map(str, dict.fromkeys([top, *(path for path in others if not path.is_relative_to(top))]))),
            python=sys.executable,
            commit=commit,
            files=[_given(path, checksums) for path in paths if path.is_symlink() or path.is_file()],
            folders=[str(path) for path in job.log.parent.iterdir() if path.is_dir()],
            gone=[str(path) for path in different if not (path.is_symlink() or path.is_file())],
            returns=list(map(str, returns)),
            makes=list(job.makes),
            command=list(job.command),
            folder=str(job.folder),
            variables=dict(job.variables),
            in_front=dict(job.in_front),
            resources=job.resources._asdict(),
            platforms={name: list(members) for name, members in self._config.platforms.items()},
            seconds=job.seconds,
            grace=job.grace,
            silence=self._config.workers.silence,
        )

    def _differences(self, top: Path) -> list[Path]:
        """From the commit. The history stays here, even if git does not ignore it."""
        names = git_rows(top, "diff", "--name-only", "--no-renames", "--ignore-submodules=all", "-z", "HEAD", "--")
        names += git_rows(top, "ls-files", "--others", "--exclude-standard", "-z")
        # git has been told not to look at these, and may not know that they have changed.
        names += [row[2:] for row in git_rows(top, "ls-files", "-v", "-z") if row[:1] in (b"h", b"s", b"S")]
        paths, history = [top / os.fsdecode(name) for name in names], str(location(self._config))
        if unfit := next((path for path in paths if re.search("[\udc80-\udcff]", str(path))), None):
            raise ReprieveError("a worker can get a file whose name is not UTF-8 only once it is committed", unfit)
        return [path for path in paths if str(path) not in (history, f"{history}-journal")]

    def pack_of(self, order: WorkOrder) -> Path:
        """The commit's own objects, with no history."""
        top, path = Path(order.places[0]), Path(self._packs.name, f"{order.commit}.pack")
        with self._lock:
            if not path.exists():
                objects = run_git(top, "rev-list", "--objects", "--max-count=1", order.commit, "--")
                name = (
                    run_git(top, "pack-objects", "--quiet", str(path.with_suffix("")), given=objects).decode().strip()
                )
                path.with_name(f"{order.commit}-{name}.pack").rename(path)
        return path


def take_outputs(made: Path, job: Job) -> None:
    """Only what the build was to make, and never through a link or into what this process trusts."""
    top = checkout_of(job.folder)
    tracked = {top / os.fsdecode(name) for name in git_rows(top, "ls-files", "-z")}
    # The worker began without what an earlier build left here, so that must not reach the stages.
    for old in _files_under(job.folder, job.makes):
        name = old.relative_to(job.folder)
        is_own = not _TRUSTED & set(name.parts) and old.parent.resolve() == job.folder.resolve() / name.parent
        if is_own and old not in tracked:
            old.unlink()
    for path in _files_under(made, job.makes):
        name = path.relative_to(made)
        target = job.folder / name
        if _TRUSTED & set(name.parts) or target.parent.resolve() != job.folder.resolve() / name.parent:
            raise ReprieveError(f"the output {name} cannot be put into the checkout")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            shutil.move(path, target)
        except OSError as error:
            raise ReprieveError(f"the output {name} cannot be put into the checkout: {error.strerror}") from None


def _files_under(folder: Path, patterns: Sequence[str]) -> list[Path]:
    return sorted(one for one in paths_under(folder, patterns) if one.is_file())


def _given(path: Path, checksums: dict[str, str]) -> GivenFile:
    if path.is_symlink():
        return GivenFile(str(path), link=os.readlink(path))
    return GivenFile(str(path), is_executable=os.access(path, os.X_OK), sha256=checksums.get(str(path)))
