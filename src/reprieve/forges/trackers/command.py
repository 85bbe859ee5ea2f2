"""A private tracker, through commands that the project supplies."""

import json
import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from reprieve.config.settings import TrackerSettings
from reprieve.errors import ReprieveError
from reprieve.forges.rest import Unreachable
from reprieve.forges.trackers import BugState, BugStatus, NewBug
from reprieve.text import excerpt

TIMEOUT_SECONDS = 30
_MAX_OUTPUT = 1024 * 1024
_OPEN = ("open", "opened", "new", "reopened", "assigned", "in progress")
_CLOSED = ("closed", "fixed", "resolved", "done", "verified", "duplicate", "wontfix")
_STATES = dict.fromkeys(_OPEN, BugStatus.OPEN) | dict.fromkeys(_CLOSED, BugStatus.CLOSED)


class CommandTracker:
    """Runs one of the project's commands for each question, and reads JSON from its output."""

    def __init__(self, settings: TrackerSettings, folder: Path) -> None:
        self._settings = settings
        self._folder = folder

    def read(self, reference: str) -> BugState:
        answer = self._object(self._run(self._settings.command, reference))
        word, original = str(answer.get("state")), answer.get("duplicate_of")
        state = _STATES.get(word.lower().replace("_", " "), BugStatus.UNKNOWN)
        note = f"the tracker's command gave the state {excerpt(word)}" if state is BugStatus.UNKNOWN else None
        return BugState(state, str(original) if original else None, note)

    def file(self, bug: NewBug) -> tuple[str, bool]:
        if not self._settings.file_command:
            raise ReprieveError("filing a bug needs the setting tracker.file-command")
        answer = self._object(self._run(self._settings.file_command, bug.key, bug._asdict()))
        if not isinstance(answer.get("reference"), str) or not answer["reference"].strip():
            raise ReprieveError('the tracker\'s file-command printed no "reference"')
        return answer["reference"].strip(), bool(answer.get("new", True))

    def comment(self, reference: str, key: str, text: str) -> bool:
        if self._settings.comment_command:
            self._run(self._settings.comment_command, reference, {"key": key, "body": text})
        return bool(self._settings.comment_command)

    def close(self) -> None:
        """Nothing stays open between commands."""

    def _run(self, command: tuple[str, ...], argument: str, given: object = None) -> bytes:
        if argument.startswith("-") or not argument.isprintable():
            raise ReprieveError(f"{excerpt(argument)} cannot be passed to the tracker's command as a reference")
        # Files, not pipes: a daemon that the command leaves behind would hold a pipe open.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            try:
                process = subprocess.Popen(
                    [*command, argument],
                    cwd=self._folder,
                    stdin=subprocess.PIPE,
                    stdout=out,
                    stderr=err,
                    start_new_session=True,
                )
            except OSError as error:
                raise Unreachable(f"cannot start the tracker's command {command[0]}: {error.strerror}") from None
            try:
                process.communicate(json.dumps(given).encode() if given else b"", TIMEOUT_SECONDS)
            except subprocess.TimeoutExpired:
                raise Unreachable(f"the tracker's command gave no answer in {TIMEOUT_SECONDS} s") from None
            finally:
                _end(process)
            out.seek(0), err.seek(0)
            if process.returncode:
                words = err.read(_MAX_OUTPUT).decode(errors="replace").strip().rpartition("\n")[2]
                raise ReprieveError(f"the tracker's command exited with {process.returncode}: {excerpt(words, 200)}")
            return out.read(_MAX_OUTPUT)

    def _object(self, output: bytes) -> dict[str, Any]:
        with suppress(ValueError, RecursionError):
            if isinstance(answer := json.loads(output), dict):
                return answer
        raise ReprieveError(f"the tracker's command printed {excerpt(output.decode(errors='replace'))}, not JSON")


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with suppress(ProcessLookupError, AttributeError):  # Windows has no process groups
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
