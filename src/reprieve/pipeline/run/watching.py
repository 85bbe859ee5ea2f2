"""Following running stages through their files, wherever they run."""

import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from reprieve.pipeline.run.result import StageResult, StageState
from reprieve.results.outcomes import FAILURES, PASSES


class Observer(Protocol):
    """Whoever is told of a pipeline as it goes."""

    def started(self, name: str) -> None: ...

    def test_failed(self, name: str, test: str) -> None: ...

    def output(self, name: str, line: str) -> None: ...

    def progress(self, done: int, total: int) -> None: ...

    def ended(self, result: StageResult) -> None: ...


class Follower:
    """Reads the growing files of one stage or build, and tells the observer."""

    def __init__(self, name: str, observer: Observer, *, streams: bool) -> None:
        self.done = 0
        self.left = 0  # in its present process
        self.log: Path | None = None  # once it has started
        self.began = 0.0
        self.ending: StageState | None = None
        self.outcomes: dict[str, str] = {}  # by test, as far as it has got
        self._name = name
        self._observer = observer
        self._streams = streams
        self._offsets: dict[Path, int] = {}

    def counts(self) -> dict[str, int]:
        return dict(Counter(self.outcomes.copy().values()))  # another thread may be reading on

    def read(self, workspaces: list[Path]) -> None:
        if not workspaces:
            return
        if self.log is None:
            self.began = time.time()
            self._observer.started(self._name)
        self.log = workspaces[-1] / "output.log"
        for workspace in workspaces:
            for path in sorted(workspace.glob("process-*.jsonl")):
                for line in self._new_lines(path):
                    self._take(line)
            if self._streams:
                for line in self._new_lines(workspace / "output.log"):
                    self._observer.output(self._name, line.decode(errors="replace").rstrip())

    def _take(self, line: bytes) -> None:
        with suppress(ValueError):  # a lost node can leave anything
            match json.loads(line):
                case {"event": "session"}:
                    self.left = 0
                case {"event": "collected", "tests": tests}:
                    self.left += len(tests)
                case {"event": "end", "test": test, "outcome": outcome}:
                    self.done, self.left = self.done + 1, max(0, self.left - 1)
                    self.outcomes[test] = (
                        "failed" if outcome in FAILURES else "passed" if outcome in PASSES else "skipped"
                    )
                    if outcome in FAILURES:
                        self._observer.test_failed(self._name, test)

    def _new_lines(self, path: Path) -> Iterator[bytes]:
        try:
            with path.open("rb") as file:
                file.seek(self._offsets.get(path, 0))
                for line in file:
                    if not line.endswith(b"\n"):
                        return
                    self._offsets[path] = self._offsets.get(path, 0) + len(line)
                    if not line.startswith(b"\0"):  # a hole, as a network file system can show
                        yield line
        except FileNotFoundError:
            return
