"""Sending a job's files back: its log and journals as they grow, and the rest at its end."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from reprieve.errors import ReprieveError
from reprieve.runners.outputs import paths_under, sha256_of
from reprieve.runners.remote.link import ServerLink
from reprieve.runners.remote.order import PIECE_BYTES, SentFile, WorkResult

# In this order, so that the server never has a process's notes without its journal.
_GROWING = ("*.jsonl", "*.ranks/*", "process-*.json", "output.log")
_NOT_SENT = ("site", "cache", "tmp")  # folders of the workspace


class _File(NamedTuple):
    """One that goes back."""

    folder: int
    name: str
    path: Path


class Sender:
    """Remembers how much of each file the server has."""

    def __init__(self, link: ServerLink, folders: list[Path], home: Path, makes: list[str]) -> None:
        self._link = link
        self._folders = folders
        self._home = home
        self._makes = makes
        self._given = set(folders[0].iterdir())
        self._sent: dict[_File, int] = {}

    def send_news(self) -> None:
        for path in (path for pattern in _GROWING for path in sorted(self._folders[0].glob(pattern))):
            with suppress(OSError):
                self._send(_File(0, path.relative_to(self._folders[0]).as_posix(), path))

    def require_whole_outputs(self) -> None:
        """Or the stages would fail for the lack of one, and be blamed."""
        for path in self._made():
            if (path.is_symlink() and not path.is_file()) or not path.relative_to(self._home).as_posix().isprintable():
                name = ascii(path.relative_to(self._home).as_posix())
                raise ReprieveError(
                    f"the output {name} is a link to no file, or has an odd name; pack it in an archive"
                )

    def finish(self, result: WorkResult) -> None:
        files = list(self._all_files())
        result.files = [
            SentFile(folder, name, path.stat().st_size, sha256_of(path), os.access(path, os.X_OK))
            for folder, name, path in files
        ]
        for _ in range(3):
            for file in files:
                self._send(file)
            damaged = msgspec.json.decode(self._link.call("POST", "/result", msgspec.json.encode(result)))["damaged"]
            if not damaged:
                return
            for index in damaged:
                del self._sent[files[index]]
        raise ReprieveError(f"{files[damaged[0]].name} does not reach the server whole")

    def _send(self, file: _File) -> None:
        if self._sent.get(file) == file.path.stat().st_size:
            return
        with file.path.open("rb") as source:
            source.seek(offset := self._sent.get(file, 0))
            while (piece := source.read(PIECE_BYTES)) or file not in self._sent:
                self._link.call("PUT", "/output", piece, folder=file.folder, path=file.name, offset=offset)
                offset = self._sent[file] = offset + len(piece)

    def _made(self) -> set[Path]:
        return paths_under(self._home, self._makes)

    def _all_files(self) -> Iterator[_File]:
        for number, folder in enumerate([*self._folders, self._home]):
            for path in sorted(folder.rglob("*") if number < len(self._folders) else self._made()):
                name = path.relative_to(folder)
                is_scratch = (number == 0 and name.parts[0] in _NOT_SENT) or "__pycache__" in name.parts
                if path.is_file() and path not in self._given and not is_scratch and name.as_posix().isprintable():
                    yield _File(number, name.as_posix(), path)
