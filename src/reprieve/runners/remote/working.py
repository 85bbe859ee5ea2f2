"""`reprieve work`: fetch one job, run it, and send back what it made."""

import json
import os
import platform
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from reprieve import __version__
from reprieve.errors import ReprieveError
from reprieve.files import state_folder
from reprieve.git import run_git
from reprieve.git.worktrees import NO_HOOKS
from reprieve.runners import Job, Resources, Unserved
from reprieve.runners.local import LocalRunner
from reprieve.runners.outputs import require_checksums
from reprieve.runners.processes import Cancelled
from reprieve.runners.remote.link import Dismissed, ServerLink
from reprieve.runners.remote.order import WorkOrder, WorkResult
from reprieve.runners.remote.sending import Sender

_SECONDS_BETWEEN_BEATS = 1
_BEFORE_A_PATH = r"(?:(?<![\w./-])|(?<=://)|(?<=:///)|(?<=(?<![\w./-])-[A-Za-z]))"  # also as in file:// and -I
_ORDERS = ("order.json", "install.json")  # in the workspace; they hold paths too


def work(url: str, token: str, home: Path | None, cancel: threading.Event) -> str:
    """Returns what to tell whoever reads the engine's log. Raises Dismissed."""
    with closing(ServerLink(url, token)) as link:
        link.stop = cancel
        given = link.call("GET", "")
        try:
            order = msgspec.json.decode(given, type=WorkOrder)
        except msgspec.MsgspecError:
            raise ReprieveError("the answer is no job for this release of Reprieve; is the address right?") from None
        link.patience = order.silence
        try:
            scratch = tempfile.TemporaryDirectory(prefix="reprieve-", dir=home, ignore_cleanup_errors=True)
        except OSError as error:
            raise ReprieveError(f"cannot be written: {error.strerror}", home) from None
        with scratch:
            result = _Work(link, order, Path(scratch.name).resolve(), cancel).run()
    return f"{order.name}: {result.refusal or result.trouble or f'it ended with exit code {result.code}'}"


class _Work:
    """One job, in a folder of its own."""

    def __init__(self, link: ServerLink, order: WorkOrder, home: Path, cancel: threading.Event) -> None:
        self._link = link
        self._order = order
        self._home = home
        self._cancel = cancel
        self._own = {name: str(home / str(index) / Path(name).name) for index, name in enumerate(order.places)}
        self._own |= {order.python: sys.executable, os.path.dirname(order.python): os.path.dirname(sys.executable)}
        # The server's Python may be in /usr/bin, which says nothing about the other programs there.
        names = (re.escape(name) + "(?!/)" * (name not in order.places) for name in sorted(self._own, reverse=True))
        self._servers = re.compile(rf"{_BEFORE_A_PATH}(?:{'|'.join(names)})(?![\w.-])")
        self._sender: Sender | None = None
        self._dismissal: ReprieveError | None = None

    def run(self) -> WorkResult:
        node = re.sub(r"[^\w.-]", "", os.environ.get("SLURMD_NODENAME") or platform.node(), flags=re.ASCII)[:255]
        with self._beating(sends_news=True):
            try:
                result = self._attempt()
            except (Cancelled, Dismissed) as error:
                raise self._dismissal or Dismissed(str(error) or "it was stopped") from None
            except Unserved as error:
                result = WorkResult(refusal=error.message)
            except (ReprieveError, OSError) as error:
                result = WorkResult(trouble=str(error))
        result.node = node
        with self._beating(sends_news=False):
            if self._sender:
                self._sender.finish(result)
            else:
                self._link.call("POST", "/result", msgspec.json.encode(result))
        return result

    def _attempt(self) -> WorkResult:
        order, runner = self._order, LocalRunner({name: tuple(own) for name, own in self._order.platforms.items()}, 1)
        if order.release != __version__:
            raise Unserved(f"it has Reprieve {__version__}, and the server {order.release}")
        resources = self._own_share(Resources(**self._here(order.resources)))
        runner.check(resources)
        self._check_out()
        self._fetch_files()
        folders, folder = [self._path(name) for name in order.returns], self._path(order.folder)
        self._sender = Sender(self._link, folders, folder, order.makes)
        job = Job(order.name, self._here(order.command), folder, folders[0] / "output.log", self._here(order.variables))
        job = job._replace(resources=resources, seconds=order.seconds, grace=order.grace)
        ending = runner.run(job._replace(in_front=self._here(order.in_front)), self._cancel, lambda is_running: False)
        if self._cancel.wait(0.5 if ending.code < 0 else 0):  # an engine signals all of a job's processes at once
            raise Cancelled
        self._sender.require_whole_outputs()
        return WorkResult(ending.code, ending.timed_out, ending.seconds)

    def _own_share(self, resources: Resources) -> Resources:
        """Of a job that has several nodes, this is the first."""
        nodes = int(os.environ.get("SLURM_JOB_NUM_NODES", 0))
        if (resources.nodes > 1 or resources.ranks > 1) and nodes < resources.nodes:
            raise Unserved(f"it needs a Slurm job of {resources.nodes} nodes")
        return resources._replace(gpus=resources.gpus and resources.gpus // resources.nodes, nodes=1, ranks=1)

    def _check_out(self) -> None:
        top, commit = self._path(self._order.places[0]), self._order.commit
        top.mkdir(parents=True)
        run_git(top, "init", "--quiet", *(["--object-format=sha256"] if len(commit) == 64 else []))
        self._link.fetch("/commit", pack := top / ".git/objects/pack/pack-job.pack")
        (top / ".git/shallow").write_text(f"{commit}\n", encoding="ascii")
        run_git(top, "index-pack", str(pack))
        run_git(top, *NO_HOOKS, "checkout", "--quiet", "--detach", commit)

    def _fetch_files(self) -> None:
        order = self._order
        for path in map(self._path, order.gone):
            if not path.is_dir() or path.is_symlink():
                path.unlink(missing_ok=True)
        for folder in map(self._path, (*order.returns, *order.folders)):
            folder.mkdir(parents=True, exist_ok=True)
            if state := next((one for one in folder.parents if one.name == ".reprieve"), None):
                state_folder(state.parent)  # which hides itself from git
        for number, given in enumerate(order.files):
            path = self._path(given.path)
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.is_dir() and not path.is_symlink():  # in the commit
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
            if given.link is not None:
                path.symlink_to(given.link)
                continue
            self._link.fetch(f"/files/{number}", path)
            path.chmod(0o755 if given.is_executable else 0o644)
        require_checksums({str(self._path(one.path)): one.sha256 for one in order.files if one.sha256})
        for path in filter(Path.exists, (self._path(order.returns[0]) / name for name in _ORDERS)):
            path.write_text(json.dumps(self._here(json.loads(path.read_bytes()))), encoding="utf-8")

    @contextmanager
    def _beating(self, *, sends_news: bool) -> Iterator[None]:
        done = threading.Event()

        def beat() -> None:
            try:
                while not done.wait(min(_SECONDS_BETWEEN_BEATS, self._order.silence / 5)):
                    if sender := sends_news and self._sender:
                        sender.send_news()
                    self._link.call("POST", "/beat", running=bool(sender))
            except ReprieveError as error:
                if sends_news:
                    self._dismissal = Dismissed(error.message)
                    self._cancel.set()

        (thread := threading.Thread(target=beat)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _path(self, name: str) -> Path:
        path = Path(os.path.normpath(self._here(name)))
        if not path.is_relative_to(self._home):
            raise ReprieveError(f"the order names {name}, which is in none of its folders")
        return path

    def _here(self, value: Any) -> Any:
        """With this machine's paths in the place of the server's."""
        if isinstance(value, str):
            return self._servers.sub(lambda found: self._own[found[0]], value)
        if isinstance(value, dict):
            return {self._here(key): self._here(one) for key, one in value.items()}
        return list(map(self._here, value)) if isinstance(value, list) else value
