"""Where one test stands on one platform."""

from dataclasses import dataclass
from typing import NamedTuple

from reprieve.evidence.release import ReleaseRule, Route, Tally
from reprieve.history.queries import StoredResult
from reprieve.history.reproductions import Reproduction
from reprieve.history.schema import PASSED
from reprieve.release.counting import CountedRun
from reprieve.release.setups import Setup
from reprieve.results.conditions import Launch
from reprieve.results.outcomes import Failure
from reprieve.text import counted

POLLUTION = "Pollution"  # the type of the failure that is stored for a test which broke another


class Company(NamedTuple):
    """The tests that a failure may depend on: those that are known to, or all that ran before it."""

    tests: tuple[str, ...] = ()  # with the test itself, in their order
    report: int = 0
    process: int = 0


class Proof(NamedTuple):
    """How far a test has come under one setup."""

    setup: Setup
    tally: Tally
    route: Route | None
    runs_left: int
    company: Company | None = None
    lacks_company: bool = False  # none of its passes was in that company
    seed: int | None = None  # of its last failure
    has_ordinary_pass: bool = False
    failed_with: Launch | None = None  # of its last failure in an ordinary run, if that recorded its flags


@dataclass(frozen=True)
class Standing:
    """One test on one platform."""

    proofs: tuple[Proof, ...]  # it needs them all
    python: str | None = None  # of this command's trials, if they are for its leg
    last: CountedRun | None = None
    failure: Failure | None = None  # the latest, however long ago
    is_changed: bool = False  # that failure is not the one that it was waived for
    is_confirmed: bool = False  # its last pass was on this very code
    clean_runs: int = 0  # since its last failure, on any Python and in any company
    outdated: int = 0  # passes since its last failure that no longer count, or never did
    seconds: float | None = None  # of a pass
    trials: tuple[StoredResult, ...] = ()  # all of them, evidence or not
    reproduction: Reproduction | None = None
    paroles: tuple[float, ...] = ()  # when each began
    failures: tuple[StoredResult, ...] = ()  # those that count
    skips_itself: bool = False  # so its leg has no use for the line

    @property
    def weakest(self) -> Proof:
        return max(self.proofs, key=lambda proof: (proof.runs_left, proof.route is Route.FIXED))

    @property
    def tally(self) -> Tally:
        return self.weakest.tally

    @property
    def route(self) -> Route | None:
        return self.weakest.route

    @property
    def runs_left(self) -> int:
        return sum(proof.runs_left for proof in self.proofs)

    @property
    def is_in_ordinary_runs(self) -> bool:
        """Whether it has passed in its real place, under every setup."""
        return all(proof.has_ordinary_pass for proof in self.proofs)

    @property
    def out_of_reach(self) -> str | None:
        """The Pythons and flags that it still has to be proven with, and that this command's trials lack."""
        unproven = [one.setup for one in self.proofs if one.runs_left and self.python]
        pythons = sorted({one.python for one in unproven if one.python and one.python != self.python})
        flags = sorted({flag for one in unproven for flag in one.missing_flags})
        parts = [pythons and f"on Python {' and '.join(pythons)}", flags and f"with {' and '.join(flags)}"]
        return " ".join(part for part in parts if part) or None

    @property
    def last_probed(self) -> float | None:
        return self.trials[-1].report.time if self.trials else None

    @property
    def is_failing(self) -> bool:
        return self.last is not None and not self.last.passed

    @property
    def pollution(self) -> str | None:
        """How it broke another test in a rehearsal. It passes by itself, so only a pass on other code gives hope."""
        found = next((one for one in reversed(self.trials) if one.failure and one.failure.type == POLLUTION), None)
        if not (found and found.failure):
            return None
        results = (*self.trials, *([self.last.result] if self.last else ()))
        since = [one.report for one in results if one.outcome == PASSED and one.report.time > found.report.time]
        return None if any(not one.code or one.code != found.report.code for one in since) else found.failure.message

    @property
    def fails_while_waived(self) -> bool:
        if self.last is None or self.last.passed:
            return False
        return self.last.result.report.is_trial or self.last.result.xfail is not None


def describe_standing(standing: Standing, rule: ReleaseRule) -> str:
    tally = standing.tally
    streak = counted(tally.streak, "clean run")
    if standing.route is Route.FIXED:
        return f"fixed: {streak} since a code change, after {counted(tally.failures, 'failure')} and no pass"
    lost = f", after {counted(tally.lost_rounds, 'lost round')}" if tally.lost_rounds else ""
    if standing.route is Route.PROVEN:
        return f"proven: {streak} in a row rule out a failure rate of {100 * rule.max_rate:g}%{lost}"
    words = f"too few runs: {streak} in a row{lost}; it needs {standing.runs_left:,} more"
    if standing.out_of_reach:
        return f"{words}, {standing.out_of_reach}, where it failed or may have"
    if standing.weakest.lacks_company:
        words += ", with one in the company that it failed in"
    if standing.outdated:
        words += f" ({counted(standing.outdated, 'pass', 'passes')} on other code or settings not counted)"
    return words
