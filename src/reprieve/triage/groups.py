"""From a run's errors to a few causes."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cache

from reprieve.history.queries import FailedAttempt, StoredReport
from reprieve.history.reproductions import Reproduction
from reprieve.history.schema import EXPECTED, FAILED
from reprieve.results.causes import signature, telling_line
from reprieve.results.kinds import ASSERTION, INFRASTRUCTURE, OF_THE_GATE, OUTAGE_TESTS, Kinds, looks_like_outage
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
    later: list[FailedAttempt] = field(default_factory=list)  # its tests' other errors, of a retry or a tear-down
    statuses: dict[str, FailureStatus] = field(default_factory=dict)
    verdicts: list[FailureStatus] = field(default_factory=list)  # of each error, apart from any relapse
    began: tuple[str | None, str | None] = (None, None)  # the last good commit and the first bad one
    command: str | None = None
    reproductions: list[Reproduction] = field(default_factory=list)  # of its tests that depend on others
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


class Causes:
    """Works out each failure's kind and cause once, however many times a triage asks."""

    def __init__(self, kinds: Kinds) -> None:
        self.kinds = kinds
        self.kind_of = cache(kinds.of)
        self.cause_of = cache(lambda test, failure: signature(test, failure, self.kind_of(failure)))


def group_errors(
    errors: dict[StoredReport, list[FailedAttempt]],
    causes: Causes,
    is_covered: Callable[[FailedAttempt], bool],
    *,
    find_outages: bool,
) -> list[Group]:
    own = {report: _first_failures(found, is_covered) for report, found in errors.items()}
    outages = _outages(own, causes) if find_outages else set()
    groups: dict[tuple[str, str], Group] = {}
    for report, failures in own.items():
        by_position = {error.position: error for error in errors[report]}
        homes: dict[int, Group] = {}
        is_outage = report in outages
        # A culprit counts even where its own failure was expected, or went away on a retry.
        culprits = [by_position[error.culprit] for error in failures if error.culprit is not None]
        for error in {one.position: one for one in (*failures, *culprits) if one.culprit is None}.values():
            kind = INFRASTRUCTURE if is_outage else causes.kind_of(error.failure)
            cause = causes.cause_of(error.test, error.failure)
            if (kind, cause) not in groups:
                groups[kind, cause] = Group(cause, kind, causes.kinds.is_lethal(error.failure))
            homes[error.position] = groups[kind, cause]
            homes[error.position].errors.append(error)
        for error in failures:
            if error.culprit is not None:
                homes[error.culprit].victims.append(error)
                homes[error.culprit].is_lethal = True
        by_test = {by_position[position].test: home for position, home in homes.items()}
        for error in errors[report]:
            if error.position not in homes and error.test in by_test and not error.failure.shared_by:
                by_test[error.test].later.append(error)
    return sorted(groups.values(), key=lambda group: (-len(group.errors) - len(group.victims), group.cause))


def _first_failures(errors: list[FailedAttempt], is_covered: Callable[[FailedAttempt], bool]) -> list[FailedAttempt]:
    """One for each test that failed. A later one, of a retry or a tear-down, counts once the first is waived."""
    first: dict[tuple[str, str], FailedAttempt] = {}
    for error in errors:
        if error.result == FAILED and error.outcome != EXPECTED:
            key = (error.test, error.failure.shared_by)
            if key not in first or (is_covered(first[key]) and not is_covered(error)):
                first[key] = error
    return list(first.values())


def _outages(failures: dict[StoredReport, list[FailedAttempt]], causes: Causes) -> set[StoredReport]:
    """Reports in which nearly every test failed. If that is so on several hosts and all of them, it is the code."""
    found = set()
    for report, errors in failures.items():
        own = Counter(causes.kind_of(error.failure) in _WRONG_ANSWERS for error in errors if error.culprit is None)
        # A handful of wrong answers is more likely a run of only the failing tests.
        if looks_like_outage(own.total(), report.ran) or looks_like_outage(own[False], report.ran, OUTAGE_TESTS):
            found.add(report)
    if len(found) < len(failures):
        return found
    if len({report.host for report in found}) > 1:
        return set()
    # With no healthy machine to compare with, many unrelated errors are more likely a run of only the failing tests.
    distinct = {report: {causes.cause_of(one.test, one.failure) for one in failures[report]} for report in found}
    return {report for report in found if 2 * len(distinct[report]) <= len(failures[report])}
