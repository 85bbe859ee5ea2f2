"""Logging the files and folders that a trial creates, so that a rehearsal can do without them."""

import json
import os
import re
import sys
from contextlib import suppress
from typing import Any

_MOST_PATHS = 2000
_NEVER = re.compile(r"^/(dev|proc|sys)/|/(\.reprieve|\.git|pytest-of-[^/]+)(/|$)|/__pycache__(/.*\.pyc.*)?$")
# Every program keeps its own things in these.
_SHARED_FOLDERS = (".cache", ".config", ".local", "share", "state", "tmp")


def log_new_files(log: str) -> None:
    """Each is written before it is made, since a cold cache may be just what kills the process."""
    descriptor = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    logged: set[str] = set()

    def note(target: Any) -> None:
        path = os.path.abspath(os.fsdecode(target))
        if path in logged or len(logged) > _MOST_PATHS or _NEVER.search(path) or os.path.lexists(path):
            return
        if os.path.basename(path) not in _SHARED_FOLDERS:
            logged.add(path)
            os.write(descriptor, (json.dumps(path) + "\n").encode())

    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "os.mkdir", "os.rename", "sqlite3.connect"):
            with suppress(OSError, TypeError, ValueError):  # a descriptor for a path, or a deleted working directory
                if event != "open" or arguments[2] & os.O_CREAT:
                    note(arguments[event == "os.rename"])

    sys.addaudithook(hear)
