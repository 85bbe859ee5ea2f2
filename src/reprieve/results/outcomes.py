"""How one test ended. Every report, trial and stage is a sequence of `Attempt`s until the history stores it."""

import re
from dataclasses import dataclass, field
from enum import Enum

from reprieve.results.metrics import Metric


class Outcome(str, Enum):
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

    __str__ = str.__str__  # as in a StrEnum, which Python 3.10 lacks


PASSES = frozenset({Outcome.PASSED, Outcome.XPASSED})
SKIPS = frozenset({Outcome.SKIPPED, Outcome.XFAILED})
FAILURES = frozenset({Outcome.FAILED, Outcome.ERROR, Outcome.CRASHED})
SHARED_BY_PROPERTY = "reprieve.shared_by"  # carries `Failure.shared_by` in JUnit XML
STOPPED_PROPERTY = "reprieve.stopped_early"  # of a suite, whose XML would not show what -x has left out
MACHINE_PROPERTY = "reprieve.machine"  # of a suite: JSON with its `names`, its `python` and perhaps all `versions`
WITHHELD = "its text was not shared; cause "  # begins the message of a failure that `sync` brought without it
_RULE = re.compile(r"\A[-=*#]{10,}\n\s*")  # a row of signs that only frames the message


@dataclass(frozen=True)
class Failure:
    """An error, as text."""

    type: str
    message: str
    text: str = ""
    phase: str = "call"
    timed_out: bool = False
    output: str = ""  # the end of what the test, and a command that failed in it, had printed
    shared_by: str = ""  # the class, file or suite whose fixture failed in tear-down, while this test happened to run

    @property
    def is_withheld(self) -> bool:
        return self.message.startswith(WITHHELD)

    @property
    def whole(self) -> str:
        """`TypeName: message`, which a waiver's `match` is looked for in."""
        return f"{self.type}: {self.message}" if self.type else self.message

    @property
    def headline(self) -> str:
        """`TypeName: message`, cut to its first line."""
        first = _RULE.sub("", self.message.strip(), 1).partition("\n")[0]
        return ": ".join(part for part in (self.type, first) if part)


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
    scope: int = 0  # in JUnit XML, two cases of one name are one test's attempts only if this is the same
    later_failures: tuple[Failure, ...] = ()  # of other subtests, or of the tear-down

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
