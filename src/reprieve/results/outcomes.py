"""How one test ended. Every report, trial and stage is a sequence of `Attempt`s until the history stores it."""

from dataclasses import dataclass, field
from enum import StrEnum

from reprieve.results.metrics import Metric


class Outcome(StrEnum):
    """How an attempt ended. The last two are only ever said of a whole test."""

    PASSED = "passed"
    FAILED = "failed"
    ERROR = "error"  # in set-up, tear-down or collection
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    XPASSED = "xpassed"
    INTERRUPTED = "interrupted"
    CRASHED = "crashed"
    FLAKY = "flaky"
    NOT_RUN = "not_run"


PASSES = frozenset({Outcome.PASSED, Outcome.XPASSED})
FAILURES = frozenset({Outcome.FAILED, Outcome.ERROR, Outcome.CRASHED})


@dataclass(frozen=True)
class Failure:
    """An error, as text."""

    type: str
    message: str
    text: str = ""
    phase: str = "call"
    timed_out: bool = False

    @property
    def whole(self) -> str:
        """`TypeName: message`, which a waiver's `match` is looked for in."""
        return f"{self.type}: {self.message}" if self.type else self.message

    @property
    def headline(self) -> str:
        """`TypeName: message`, cut to its first line."""
        return ": ".join(part for part in (self.type, self.message.strip().partition("\n")[0]) if part)


@dataclass(unsafe_hash=True)  # never changed, but a frozen one takes three times as long to make
class Attempt:
    """One execution of one test. A retry is another."""

    outcome: Outcome
    duration: float | None = 0.0  # only JUnit XML can leave it out
    failure: Failure | None = None
    reason: str | None = None  # why it was skipped or expected to fail
    waived: bool = False
    worker: str | None = None  # its process, where a run has several
    protection: str = ""  # that its waiver gave it
    metrics: tuple[Metric, ...] = ()
    test: str = ""
    is_node_id: bool = True  # False for a test that is not pytest's
    variant: str = ""  # the options of its entry, since one stage may run a test with several

    @property
    def name_in_stage(self) -> str:
        return self.test + self.variant


@dataclass
class Result:
    """All the attempts at one test in one run."""

    test: str
    attempts: list[Attempt] = field(default_factory=list)

    @property
    def outcome(self) -> Outcome:
        if not self.attempts:
            return Outcome.NOT_RUN
        last = self.attempts[-1].outcome
        if last in PASSES and any(attempt.outcome in FAILURES for attempt in self.attempts):
            return Outcome.FLAKY
        return last

    @property
    def seconds(self) -> float:
        return sum(attempt.duration or 0 for attempt in self.attempts)

    @property
    def failure(self) -> Failure | None:
        """The error of the last attempt that had one, even if it was expected."""
        return next((attempt.failure for attempt in reversed(self.attempts) if attempt.failure), None)
