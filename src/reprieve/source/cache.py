"""Outlines on disk, by the content of their source."""

import gc
import hashlib
import json
import os
import sys
import warnings
from contextlib import suppress
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.files import state_folder
from reprieve.source import outline as outlining
from reprieve.source.outline import Scope, outline

_MOST_FILES = 20_000


class OutlineCache:
    """Only ever a short cut: a damaged entry is made anew, and a read-only checkout goes without."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._folder = project / ".reprieve" / "index"
        self._is_ready = False
        # Another Python, or another way of outlining, never reads these entries.
        self._salt = hashlib.sha256(sys.version.encode() + Path(outlining.__file__).read_bytes()).digest()

    def outline_of(self, source: bytes) -> Scope:
        path = self._folder / hashlib.sha256(self._salt + source).hexdigest()[:40]
        with suppress(OSError, ValueError):
            checksum, _, stored = path.read_bytes().partition(b"\n")
            if checksum == _checksum(stored):
                cached: Scope = json.loads(stored)
                return cached
        scope = _parse(source)
        with suppress(OSError, ReprieveError):
            self._prepare()
            stored = json.dumps(scope, separators=(",", ":")).encode()
            path.write_bytes(_checksum(stored) + b"\n" + stored)
        return scope

    def _prepare(self) -> None:
        if self._is_ready:
            return
        self._is_ready = True
        (state_folder(self._project) / "index").mkdir(exist_ok=True)
        entries = list(os.scandir(self._folder))
        if len(entries) > _MOST_FILES:
            for entry in sorted(entries, key=lambda entry: entry.stat().st_mtime)[: len(entries) // 2]:
                os.unlink(entry)


def _checksum(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def _parse(source: bytes) -> Scope:
    was_enabled = gc.isenabled()
    gc.disable()  # a syntax tree has no cycles, and scanning it costs as much as parsing
    try:
        with warnings.catch_warnings(action="ignore"):  # bad escapes in users' strings are not our finding
            return outline(source)
    finally:
        if was_enabled:
            gc.enable()
