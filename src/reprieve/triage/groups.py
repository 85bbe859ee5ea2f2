"""From a run's errors to a few causes."""

import hashlib
import re
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from reprieve.history.queries import FailedAttempt, StoredReport
from reprieve.history.schema import EXPECTED, FAILED
from reprieve.results.causes import signature, telling_line
from reprieve.results.kinds import ASSERTION, CRASH, INFRASTRUCTURE, OF_THE_GATE, OUTAGE_TESTS, Kinds, looks_like_outage
from reprieve.triage.relapses import Relapse
from reprieve.waivers.ids import split_parameters

_WRONG_ANSWERS = (ASSERTION, *OF_THE_GATE.values())


class FailureStatus(StrEnum):  # the most pressing first
    """What the history and the list say of a failure."""

    RELAPSE = "relapse"
    NEW = "new"
    FLAKY = "flaky"
    FAILING_ON_MAIN = "failing_on_main"
    WAIVED = "waived"


@dataclass
class Group:
    """The failures with one cause."""

    cause: str
    kind: str
    is_lethal: bool  # it kills or poisons the process
    errors: list[FailedAttempt] = field(default_factory=list)
    victims: list[FailedAttempt] = field(default_factory=list)
    statuses: dict[str, FailureStatus] = field(default_factory=dict)
    began: tuple[str | None, str | None] = (None, None)  # the last good commit and the first bad one
    command: str | None = None
    relapses: list[Relapse] = field(default_factory=list)

    @property
    def id(self) -> str:
        return hashlib.sha256(f"{self.kind} {self.cause}".encode()).hexdigest()[:8]

    @property
    def lasting_id(self) -> str:
        """Unlike `id`, it survives an edit that moves a bare assert to another line."""
        cause = re.sub(r"(?<=\.py):\d+$", f" {split_parameters(self.errors[0].test)[0]}", self.cause)
        return hashlib.sha256(f"{self.kind} {cause}".encode()).hexdigest()[:16]

    @property
    def summary(self) -> str:
        return telling_line(self.errors[0].failure)

    @property
    def tests(self) -> list[str]:
        return list(dict.fromkeys(error.test for error in self.errors))

    @property
    def collateral(self) -> list[str]:
        return list(dict.fromkeys(error.test for error in self.victims))

    @property
    def platforms(self) -> list[str]:
        return sorted({error.report.platform for error in self.errors} - {""})

    @property
    def status(self) -> FailureStatus:
        return min(self.statuses.values(), key=list(FailureStatus).index)


def group_errors(errors: dict[StoredReport, list[FailedAttempt]], kinds: Kinds, *, find_outages: bool) -> list[Group]:
    own = {report: _first_failures(found) for report, found in errors.items()}
    outages = _outages(own, kinds) if find_outages else set()
    groups: dict[tuple[str, str], Group] = {}
    for report, failures in own.items():
        by_position = {error.position: error for error in errors[report]}
        homes: dict[int, Group] = {}
        # A culprit counts even where its own failure was expected, or went away on a retry.
        culprits = [by_position[error.culprit] for error in failures if error.culprit is not None]
        for error in {one.position: one for one in (*failures, *culprits) if one.culprit is None}.values():
            kind = kinds.of(error.failure)
            cause = cause_of(error, kinds)
            key = (INFRASTRUCTURE if report in outages else kind, cause)
            is_lethal = kind == CRASH or error.failure.timed_out or kinds.poison_in(error.failure) is not None
            homes[error.position] = groups.setdefault(key, Group(cause, key[0], is_lethal))
            homes[error.position].errors.append(error)
        for error in failures:
            if error.culprit is not None:
                homes[error.culprit].victims.append(error)
                homes[error.culprit].is_lethal = True
    return sorted(groups.values(), key=lambda group: (-len(group.errors) - len(group.victims), group.cause))


def cause_of(error: FailedAttempt, kinds: Kinds) -> str:
    return signature(error.test, error.failure, kinds.of(error.failure))


def _first_failures(errors: list[FailedAttempt]) -> list[FailedAttempt]:
    """One error for each test that failed: a later one is a retry, or a tear-down that follows from it."""
    first: dict[str, FailedAttempt] = {}
    for error in errors:
        if error.result == FAILED and error.outcome != EXPECTED:
            first.setdefault(error.test, error)
    return list(first.values())


def _outages(failures: dict[StoredReport, list[FailedAttempt]], kinds: Kinds) -> set[StoredReport]:
    """Reports in which nearly every test failed. If that is so on several hosts and all of them, it is the code."""
    found = set()
    for report, errors in failures.items():
        own = Counter(kinds.of(error.failure) in _WRONG_ANSWERS for error in errors if error.culprit is None)
        # A handful of wrong answers is more likely a run of only the failing tests.
        if looks_like_outage(own.total(), report.ran) or looks_like_outage(own[False], report.ran, OUTAGE_TESTS):
            found.add(report)
    if len(found) < len(failures):
        return found
    if len({report.host for report in found}) > 1:
        return set()
    # With no healthy machine to compare with, many unrelated errors are more likely a run of only the failing tests.
    causes = {report: {cause_of(error, kinds) for error in failures[report]} for report in found}
    return {report for report in found if 2 * len(causes[report]) <= len(failures[report])}
