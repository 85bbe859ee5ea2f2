"""A job's folder on the server. Its runner makes it, and the routes that a worker calls fill it.

They are different processes. The job is open for as long as its runner holds a lock, so no crash leaves a token valid.
"""

import hashlib
import hmac
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath

import msgspec
from filelock import FileLock, Timeout

from reprieve.errors import ReprieveError
from reprieve.runners.outputs import sha256_of
from reprieve.runners.processes import write_whole
from reprieve.runners.remote.order import MOST_FILE_BYTES, SentFile, WorkOrder, WorkResult

PACK, MADE = "commit.pack", "made"
RUNNING = "running"


class Denied(ReprieveError):
    """A worker's request is refused."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def spool_in(folder: Path) -> Path:
    return folder / ".reprieve/jobs"


class SpooledJob:
    """One job that a worker may ask about."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @classmethod
    @contextmanager
    def opened(cls, spool: Path) -> Iterator[tuple["SpooledJob", str]]:
        """With its token, of which only a digest is kept."""
        job, token = cls(spool / secrets.token_hex(12)), secrets.token_urlsafe(32)
        job.folder.mkdir(parents=True, mode=0o700)
        try:
            with FileLock(job.folder / "owner"):
                write_whole(job.folder / "token", _digest(token))
                yield job, token
        finally:
            job.close()
            shutil.rmtree(job.folder, ignore_errors=True)

    @classmethod
    def admit(cls, spool: Path, name: str, token: str, worker: str) -> "SpooledJob":
        """The first worker to show the token gets the job. An engine may start one twice."""
        job = cls(spool / name)
        expected = job._read("token")
        if not expected or not job.has_owner:
            raise Denied("there is no such job, or it has ended", 410)
        if not hmac.compare_digest(expected, _digest(token)):
            raise Denied("that is not this job's token", 401)
        if job._read("worker") is None:
            with job._while_open():
                if job._read("worker") is None:
                    write_whole(job.folder / "worker", _digest(worker))
        if job._read("worker") != _digest(worker):
            raise Denied("another worker has this job", 409)
        if job._read("result"):
            raise Denied("there is no such job, or it has ended", 410)
        return job

    @property
    def has_owner(self) -> bool:
        # Asking takes the lock for a moment, and so two must not ask at once.
        with suppress(OSError), FileLock(self.folder.parent / "asking"):
            try:
                with FileLock(self.folder / "owner", timeout=0):
                    return False
            except Timeout:
                return True
        return False

    @property
    def order(self) -> WorkOrder:
        return _read_order(self.order_path)

    @property
    def order_path(self) -> Path:
        return self.folder / "order.json"

    @property
    def last_beat(self) -> str | None:
        """It differs each time, and begins with RUNNING once the command does."""
        return self._read("beat") or self._read("worker")

    @property
    def result(self) -> WorkResult | None:
        text = self._read("result")
        return msgspec.json.decode(text, type=WorkResult) if text else None

    def beat(self, *, is_running: bool) -> None:
        with self._while_open():
            write_whole(self.folder / "beat", f"{RUNNING * is_running} {secrets.token_hex(8)}")

    def write(self, folder: int, name: str, offset: int, data: bytes) -> None:
        """Sending a piece twice does no harm."""
        if offset + len(data) > MOST_FILE_BYTES:
            raise Denied("a file can have at most 50 GB", 413)
        with self._while_open():
            path = self._target(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
            with path.open("r+b") as file:
                file.seek(min(offset, path.stat().st_size))  # after a gap, `finish` asks for the file again
                file.write(data)

    def finish(self, result: WorkResult) -> list[int]:
        """The places in the result of the files that are not whole. With none, the job has ended."""
        with self._while_open():
            damaged = [index for index, sent in enumerate(result.files) if not self._settle(sent)]
            if not damaged:
                write_whole(self.folder / "result", msgspec.json.encode(result).decode())
        return damaged

    def close(self) -> None:
        """Once this returns, no worker writes anything more."""
        with suppress(OSError), FileLock(self.folder / "writing"):
            (self.folder / "token").unlink()

    def _settle(self, sent: SentFile) -> bool:
        path = self._target(sent.folder, sent.path)
        if not path.is_file() or path.stat().st_size < sent.size:
            return False
        os.truncate(path, sent.size)
        path.chmod(0o755 if sent.is_executable else 0o644)
        return sha256_of(path) == sent.sha256

    def _target(self, folder: int, name: str) -> Path:
        """No link is ever made in these folders."""
        folders, parts = [*map(Path, self.order.returns), self.folder / MADE], PurePosixPath(name).parts
        if not 0 <= folder < len(folders) or not parts or {"/", ".."} & set(parts) or "\0" in name:
            raise Denied("that is no file of this job", 400)
        return folders[folder] / name

    @contextmanager
    def _while_open(self) -> Iterator[None]:
        ended = Denied("there is no such job, or it has ended", 410)
        if not self._read("token"):
            raise ended
        with FileLock(self.folder / "writing"):
            if not self._read("token") or self._read("result"):
                raise ended
            try:
                yield
            except OSError as error:
                raise Denied(f"the server cannot store that: {error.strerror}", 507) from None

    def _read(self, name: str) -> str | None:
        try:
            return (self.folder / name).read_text(encoding="utf-8")
        except OSError:
            return None


@lru_cache(maxsize=64)  # it is asked for with each of a build's files
def _read_order(path: Path) -> WorkOrder:
    return msgspec.json.decode(path.read_bytes(), type=WorkOrder)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
