"""Keeping the running test's captured output in files that have names. pytest's own vanish with its process."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

from reprieve.plugin.internals import capture_descriptors
from reprieve.results.last_output import EARLIER, ERR, OUT, output_folder, stream_path


class LastingOutput:
    """This process's files. Where they cannot be made, a crash only loses its output."""

    def __init__(self, config: pytest.Config, journal: Path, worker: str | None) -> None:
        self._folder = output_folder(journal)
        self._earlier = stream_path(journal, worker, EARLIER)
        self._held = ""
        if worker is None:
            self.remove()
        with suppress(OSError):
            for stream, descriptor in zip((OUT, ERR), capture_descriptors(config), strict=False):
                self._folder.mkdir(exist_ok=True)
                (self._folder / ".gitignore").write_bytes(b"*\n")
                with stream_path(journal, worker, stream).open("w+b") as file:
                    os.dup2(file.fileno(), descriptor, inheritable=False)

    def hold(self, text: str) -> None:
        """pytest empties its files after each phase of a test."""
        if text != self._held:
            self._held = text
            with suppress(OSError):
                self._earlier.write_text(text, encoding="utf-8", errors="replace")

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
