"""Deciding, from its journal, when a pytest process has had its time."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from reprieve.results.journal import Journal, read_journal
from reprieve.results.outcomes import Outcome
from reprieve.runners import ranks

_LEAST_START_UP_SECONDS = 30  # a short limit is meant for the tests, not for their imports
_SECONDS_TO_EXIT = 10
_SECONDS_OF_A_PAUSE = 3  # between two questions; this process was stopped too, as when Slurm suspends a job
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
        start_up: float = 0,
    ) -> None:
        """`limits` are single tests' own. A stage's journal has them, and its caller knows only the `shortest`."""
        self.was_cut = False
        self.has_fired = False
        self.was_paused = False
        self.seconds_run = 0.0
        self._asked = time.monotonic()
        self._journal = journal
        self._seconds = seconds
        self._shortest = min(seconds, shortest or seconds, *(limits or {}).values())
        self._limits = limits or {}
        self._start_up = max(seconds, start_up, _LEAST_START_UP_SECONDS)
        self._deadline = deadline
        self._size = 0
        self._changed = time.monotonic()
        self._limit: float | None = None  # of what is running
        self._spared: list[str] | None = None

    def __call__(self, is_running: bool) -> bool:
        """Time in a queue counts only against the deadline."""
        gap, self._asked = time.monotonic() - self._asked, time.monotonic()
        if is_running and gap < _SECONDS_OF_A_PAUSE:
            self.seconds_run += gap
        elif self.seconds_run:
            self.was_paused |= not is_running
            self._changed += gap if is_running else 0
        if not is_running and self._deadline and not self._deadline.counts_queue:
            self._deadline = self._deadline._replace(moment=self._deadline.moment + time.monotonic() - self._changed)
        if (size := sum(map(_size, ranks.journals_of(self._journal).values()))) != self._size or not is_running:
            self._size, self._changed, self._limit = size, time.monotonic(), None
        waited = time.monotonic() - self._changed
        self.has_fired = self._is_overdue(waited) or self._is_past_deadline(waited)
        return self.has_fired

    def _is_overdue(self, waited: float) -> bool:
        if self._limit is None and waited > self._shortest:
            journal = read_so_far(self._journal)
            own = journal.planned.get("limits", self._limits)
            limits = (
                own[test] + _SECONDS_FOR_A_TRACEBACK if test in own else self._seconds for test in self._running()
            )
            between = max(self._seconds, _LEAST_START_UP_SECONDS) if self._size else self._start_up
            self._limit = max(limits, default=between)
            if journal.exit_status is not None and self._limits:  # a thread that a test has left keeps it alive
                self._limit = min(self._limit, max(self._limits.values()))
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
    paths = ranks.journals_of(journal)
    each = {rank: read_journal(path) if _size(path) else Journal() for rank, path in paths.items()}
    if len(each) == 1:
        return each[0]
    first = ranks.first_failure(journal)
    return ranks.as_one_journal(each, first[0] if first else None)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
