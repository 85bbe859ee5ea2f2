"""A process that outlives its parent just long enough to end what that had started, even after `kill -9`.

The parent writes it a line for each job that begins or ends. The pipe closes when the parent is gone. It is run as a
script that imports only the standard library, so that it starts in milliseconds.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

_lock = threading.Lock()
_reaper: "subprocess.Popen[bytes] | None" = None


def watch(name: str, *, group: int | None = None, command: tuple[str, ...] = ()) -> None:
    """If this process dies, end all that has the variable `name` or is in that group, or else run the command."""
    _tell([name, {"group": group, "command": command}])


def forget(name: str) -> None:
    _tell([name, None])


def end_marked(mark: str) -> None:
    """What a process started in other groups has inherited its mark. Only Linux shows that."""
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"{mark}=".encode() in (folder / "environ").read_bytes():
                os.kill(int(folder.name), signal.SIGKILL)


def _tell(message: object) -> None:
    global _reaper
    if sys.platform == "win32":
        return
    with _lock, suppress(OSError):  # the job matters more than its guard
        if _reaper is None or _reaper.poll() is not None:
            command, nowhere = [sys.executable, "-I", "-S", __file__], subprocess.DEVNULL
            _reaper = subprocess.Popen(
                command, cwd="/", stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True
            )
        assert _reaper.stdin
        _reaper.stdin.write(json.dumps(message).encode() + b"\n")
        _reaper.stdin.flush()


def _reap() -> None:
    jobs = {}
    for line in sys.stdin.buffer:
        name, job = json.loads(line)
        jobs[name] = job
        if job is None:
            del jobs[name]
    for name, job in jobs.items():
        with suppress(OSError):
            if job["command"]:
                subprocess.run(job["command"], check=False)
                continue
            end_marked(name)
            if job["group"]:
                os.killpg(job["group"], signal.SIGKILL)


if __name__ == "__main__":
    _reap()
