"""Ingesting through a server, from a machine that cannot reach the database."""

import gzip
import json
import os
import tempfile
from contextlib import suppress
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from reprieve.errors import ReprieveError
from reprieve.forges.rest import Api, Refused
from reprieve.history.storing import Origin
from reprieve.ingest import IngestedReport, IntakeClosed
from reprieve.results.last_output import output_records
from reprieve.results.sources import open_report

TOKEN_VARIABLE = "REPRIEVE_API_TOKEN"
MAX_UPLOAD_BYTES = 100 * 1024 * 1024
TOO_LARGE = "an upload can have at most 100 MB, after any gzip"


class _NoSuchRoute(IntakeClosed):
    """The address is wrong, or the server is older than the route."""


class RemoteIntake:
    """Sends reports to a server."""

    def __init__(self, server: str, origin: Origin) -> None:
        if not os.environ.get(TOKEN_VARIABLE):
            raise ReprieveError(f"an upload needs the server's token in {TOKEN_VARIABLE}")
        self.origin = origin
        self._api = Api(f"{server.removesuffix('/api/v1')}/api/v1", lambda: os.environ[TOKEN_VARIABLE], scheme="Bearer")
        time = None if origin.time is None else datetime.fromtimestamp(origin.time, UTC).isoformat()
        self._query: dict[str, str | int | None] = {
            **{name: getattr(origin, name) for name in ("branch", "stage", "platform", "exit_code")},
            "commit": origin.commit_sha,
            "dirty": int(origin.is_dirty),
            "time": time,
        }

    def close(self) -> None:
        self._api.close()

    def add(self, path: Path) -> IngestedReport:
        with tempfile.TemporaryFile() as packed:
            with open_report(path) as (file, _), gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=3) as packer:
                last = b""
                while chunk := file.read(1024 * 1024):
                    packer.write(last := chunk)
                if last.endswith(b"}\n"):  # a journal whose last line is whole
                    packer.writelines(json.dumps(record).encode() + b"\n" for record in output_records(path))
            if packed.tell() > MAX_UPLOAD_BYTES:
                raise ReprieveError(TOO_LARGE, path)
            packed.seek(0)
            return self._send(path, packed)

    def add_lost(self, name: str, problem: str) -> IngestedReport:
        return self._send(Path(name), b"", lost=problem[:500])

    def begin(self, name: str) -> None:
        with suppress(_NoSuchRoute):  # an older server
            self._send(Path(name), b"", "uploads")

    def end(self) -> None:
        if "run" in self._query:
            with suppress(_NoSuchRoute):
                self._upload(f"uploads/{self._query['run']}/end", b"", {}, Path())

    def _send(self, path: Path, content: IO[bytes] | bytes, route: str = "reports", **more: str) -> IngestedReport:
        query = self._query | more | {"name": path.name.encode(errors="replace").decode()[-200:] or None}
        answer = self._upload(route, content, {name: one for name, one in query.items() if one is not None}, path)
        try:
            taken = IngestedReport(
                **{one.name: answer[one.name] for one in fields(IngestedReport) if one.name in answer}
            )
        except TypeError:
            raise IntakeClosed("the answer is not from a Reprieve server; is its address right?") from None
        self._query["run"] = taken.run
        return taken

    def _upload(self, route: str, content: IO[bytes] | bytes, query: dict[str, str | int], path: Path) -> Any:
        try:
            return self._api.upload(route, content, query)
        except ReprieveError as error:
            status = error.status if isinstance(error, Refused) else None
            if status in (400, 413):
                raise ReprieveError(error.message, path) from None
            if status in (404, 405):
                raise _NoSuchRoute(f"{error.message}; is the server's address right?") from None
            raise IntakeClosed(error.message) from None
