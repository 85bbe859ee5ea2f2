"""Deciding, from its journal, when a pytest process has had its time."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from reprieve.results.journal import Journal, read_journal
from reprieve.results.outcomes import Outcome

_LEAST_START_UP_SECONDS = 30  # a short limit is meant for the tests, not for their imports
_SECONDS_TO_EXIT = 10
_SECONDS_FOR_A_TRACEBACK = 5  # from pytest-timeout, if it is there


class Deadline(NamedTuple):
    """At `moment` the process is cut, but a test that is known to pass first gets its `patience`, in seconds.

    Without that, a test that sometimes hangs would be cut each time, and only its passes would count.
    """

    moment: float
    patience: Mapping[str, float] = {}
    seconds: float = 0  # from when it was set
    counts_queue: bool = True  # a budget of GPU time is not spent while a job waits


class Watch:
    """The journal grows as each test starts and ends, so the limit holds for each test by itself."""

    def __init__(
        self,
        journal: Path,
        seconds: float,
        deadline: Deadline | None = None,
        shortest: float | None = None,
        limits: Mapping[str, float] | None = None,
    ) -> None:
        """`limits` are single tests' own. A stage's journal has them, and its caller knows only the `shortest`."""
        self.was_cut = False
        self.has_fired = False
        self._journal = journal
        self._seconds = seconds
        self._shortest = min(seconds, shortest or seconds, *(limits or {}).values())
        self._limits = limits or {}
        self._deadline = deadline
        self._size = 0
        self._changed = time.monotonic()
        self._limit: float | None = None  # of what is running
        self._spared: list[str] | None = None

    def __call__(self, is_running: bool) -> bool:
        """Time in a queue counts only against the deadline."""
        if not is_running and self._deadline and not self._deadline.counts_queue:
            self._deadline = self._deadline._replace(moment=self._deadline.moment + time.monotonic() - self._changed)
        if (size := _size(self._journal)) != self._size or not is_running:
            self._size, self._changed, self._limit = size, time.monotonic(), None
        waited = time.monotonic() - self._changed
        self.has_fired = self._is_overdue(waited) or self._is_past_deadline(waited)
        return self.has_fired

    def _is_overdue(self, waited: float) -> bool:
        if self._limit is None and waited > self._shortest:
            own = read_so_far(self._journal).planned.get("limits", self._limits)
            limits = (
                own[test] + _SECONDS_FOR_A_TRACEBACK if test in own else self._seconds for test in self._running()
            )
            self._limit = max(limits, default=max(self._seconds, _LEAST_START_UP_SECONDS))
        return self._limit is not None and waited > self._limit

    def _is_past_deadline(self, waited: float) -> bool:
        if self._deadline is None or time.monotonic() < self._deadline.moment:
            return False
        running = self._running()
        self._spared = running if self._spared is None else self._spared
        if running and running == self._spared and running[0] in self._deadline.patience:
            return waited > self._deadline.patience[running[0]]
        if waited < _SECONDS_TO_EXIT and has_run_all(read_so_far(self._journal)):
            return False
        self.was_cut = True
        return True

    def _running(self) -> list[str]:
        results = read_so_far(self._journal).results
        return [test for test, result in results.items() if result.outcome is Outcome.CRASHED]


def has_run_all(journal: Journal) -> bool:
    outcomes = {result.outcome for result in journal.results.values()}
    return journal.exit_status is not None or (
        bool(outcomes) and outcomes.isdisjoint((Outcome.CRASHED, Outcome.NOT_RUN))
    )


def read_so_far(journal: Path) -> Journal:
    return read_journal(journal) if _size(journal) else Journal()


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
