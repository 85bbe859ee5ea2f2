"""What the ref's files hold. They are an interface, and they come from anyone who can push: every field is bounded."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate, chain
from typing import Annotated

from msgspec import Meta, Struct

from reprieve.history.reproductions import Dependence
from reprieve.history.schema import CRASHED, FAILED, FLAKY, PASSED
from reprieve.history.sweeps import Finding
from reprieve.results.conditions import Launch
from reprieve.results.report import read_versions
from reprieve.text import excerpt

LONGEST_LABEL, LONGEST_TEXT, MOST_TESTS, LARGEST = 4096, 65_536, 2_000_000, 2**31 - 1
_CONTROLS = r"\x00-\x1f\x7f\x85\u2028\u2029"
COMMIT = r"\A\w[\w./+-]{0,199}\Z"

Name = Annotated[str, Meta(pattern=r"\A[0-9a-f]{20}\Z")]  # of another file
Label = Annotated[str, Meta(max_length=LONGEST_LABEL)]
Platform = Annotated[str, Meta(max_length=LONGEST_LABEL, pattern=rf"\A[^{_CONTROLS}]*\Z")]  # it may become a scope
Text = Annotated[str, Meta(max_length=LONGEST_TEXT)]
Commit = Annotated[str, Meta(pattern=COMMIT)]
Count = Annotated[int, Meta(ge=0, le=LARGEST)]
Position = Annotated[int, Meta(ge=-LARGEST, le=LARGEST)]
Seed = Annotated[int, Meta(ge=0, lt=2**32)]
Seconds = Annotated[float, Meta(ge=0, le=1e12)]

CONTROL = re.compile(f"[{_CONTROLS}]")
_LEAVES_THE_PROJECT = re.compile(r"\A(?:[/\\]|[A-Za-z]:)|(?:\A|[/\\])\.\.(?:[/\\]|\Z)")


def is_inside_project(path: str) -> bool:
    return not _LEAVES_THE_PROJECT.search(path)


@lru_cache(maxsize=100_000)
def is_safe_id(test: str) -> bool:
    """Whether pytest, given it, would look for a test of this project."""
    is_one_line = 0 < len(test) <= LONGEST_TEXT and not CONTROL.search(test)
    return is_one_line and not test.lstrip().startswith(("-", "@")) and is_inside_project(test.partition("::")[0])


def _require(is_true: bool, fault: str) -> None:
    if not is_true:
        raise ValueError(fault)


def _require_safe_ids(tests: Iterable[str]) -> None:
    for test in tests:
        if not is_safe_id(test):
            raise ValueError(f"{excerpt(test)} is no test of this project")


def _require_one_line(text: str) -> None:
    _require(not CONTROL.search(text.replace("\t", " ")), "a waiver's line has a control character")


class Record(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """An unknown field is refused, so nothing nests deeper than these types do."""


class Start(Record, frozen=True):
    """A `Launch`, as it is told."""

    arguments: Annotated[tuple[Text, ...], Meta(max_length=1000)] = ()
    env: Annotated[tuple[tuple[Label, Text], ...], Meta(max_length=1000)] = ()
    launcher: Annotated[tuple[Text, ...], Meta(max_length=1000)] = ()

    @property
    def launch(self) -> Launch:
        return Launch(self.arguments, self.env, self.launcher)


class Cause(Record, frozen=True):
    """A failure, less its text."""

    type: Label
    digest: Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]  # of its signature
    files: tuple[Label, ...] = ()  # in its traceback
    phase: Label = "call"
    timed_out: bool = False
    shared_by: Text = ""
    is_machines: bool = False  # an infrastructure failure that no waiver was written for


class Error(Record, frozen=True, array_like=True):
    """An attempt that ended in an error."""

    position: Position
    outcome: Annotated[int, Meta(ge=PASSED, le=CRASHED)]
    cause: Count  # its place among the file's
    culprit: Position | None = None


class Result(Record, frozen=True, array_like=True):
    """One that a roster cannot stand for."""

    test: Text
    outcome: Annotated[int, Meta(ge=PASSED, le=FLAKY)]
    seconds: Seconds | None = None
    xfail: Annotated[int, Meta(ge=PASSED, le=FAILED)] | None = None
    errors: tuple[Error, ...] = ()
    follows_others: bool = False  # in its process
    attempts: Count = 1
    is_collateral: bool = False
    is_node_id: bool = True


class Report(Record, frozen=True):
    """The fields that the table `reports` has too mean the same."""

    identity: Annotated[str, Meta(min_length=1, max_length=128)]
    source: Label
    time: Seconds
    counts: tuple[Count, Count, Count, Count]
    results: tuple[Result, ...] = ()
    roster: Name | None = None
    versions: Name | None = None
    commit_sha: Commit | None = None
    code: Label | None = None
    branch: Label | None = None
    stage: Label | None = None
    platform: Platform = ""
    platforms: Platform = ""
    python: Annotated[str, Meta(pattern=r"\A[0-9]\.[0-9]{1,3}\Z")] | None = None
    start: Start | None = None
    build: Label | None = None
    hash_seed: Seed | None = None
    untracked: Annotated[tuple[Label, ...], Meta(max_length=1000)] = ()
    problem: Label | None = None
    is_trial: bool = False
    has_company: bool = False
    only_measures: bool = False
    is_pruned: bool = False

    def __post_init__(self) -> None:
        _require_safe_ids(one.test for one in self.results if one.is_node_id)
        _require(len({one.test for one in self.results}) == len(self.results), "a test has two results")
        _require(all(map(is_inside_project, self.untracked)), "an untracked file is outside the project")
        _require(sum(self.counts) <= LARGEST, "it counts too many tests")
        errors = [error for one in self.results for error in one.errors]
        culprits = {error.position: error.culprit for error in errors}
        _require(len(culprits) == len(errors), "two errors have one position")
        _require(all(one is None or culprits.get(one, 0) is None for one in culprits.values()), "a culprit is missing")


class Run(Record, frozen=True):
    """Reports that one command stored."""

    key: Label  # the same in each file of a long run
    reports: tuple[Report, ...]
    causes: tuple[Cause, ...] = ()

    def __post_init__(self) -> None:
        used = (error.cause for report in self.reports for one in report.results for error in one.errors)
        _require(max(used, default=-1) < len(self.causes), "an error's cause is missing")


class FailureText(Record, frozen=True, array_like=True):
    """What a `Cause` lacks."""

    message: Text
    text: Text
    output: Text


class Order(Record, frozen=True):
    """How a report's tests ran."""

    # For each process, its tests' places in the roster. Each is the step from the last, which is mostly 1.
    processes: list[list[Position]]
    milliseconds: list[Count]  # in the roster's order

    @property
    def places(self) -> list[list[int]]:
        return [list(accumulate(steps)) for steps in self.processes]

    def __post_init__(self) -> None:
        _require(sorted(chain(*self.places)) == list(range(len(self.milliseconds))), "an order is not its roster's")


class Detail(Record, frozen=True):
    """The part of a run that expires."""

    run: Name
    orders: tuple[Order | None, ...]  # for each report
    texts: tuple[FailureText, ...] = ()  # for each cause, or for none


class Tests(Record, frozen=True):
    """A stretch of a roster. All passed, but those that were skipped and those whose report has a result for them."""

    ids: tuple[Text, ...]
    skipped: frozenset[Count] = frozenset()  # places in `ids`
    foreign: frozenset[Count] = frozenset()  # of those that are not pytest's

    def __post_init__(self) -> None:
        _require_safe_ids(test for place, test in enumerate(self.ids) if place not in self.foreign)


class Roster(Record, frozen=True):
    """A report's tests, sorted. It is in stretches, so that a new test costs only one of them."""

    stretches: tuple[Name, ...]


class Environment(Record, frozen=True):
    """The versions of Python and its packages."""

    versions: Annotated[dict[Label, Label], Meta(max_length=10_000)]

    def __post_init__(self) -> None:
        _require((read_versions(self.versions) or {}) == self.versions, "a package or its version is not well formed")


class Release(Record, frozen=True):
    """As `StoredRelease`."""

    test: Text
    platform: Platform
    time: Seconds
    commit_sha: Commit | None
    route: Annotated[str, Meta(pattern=r"\A[a-z_]{1,40}\Z")]
    line: Text
    ways: Text

    def __post_init__(self) -> None:
        _require_safe_ids([self.test])
        _require_one_line(self.line)


class Replay(Record, frozen=True):
    """As `Reproduction`."""

    test: Text
    kind: Dependence
    tests: Annotated[tuple[Text, ...], Meta(min_length=1)]
    start: Start
    hash_seed: Seed
    needs: tuple[Text, ...]
    platform: Platform
    time: Seconds
    commit_sha: Commit | None

    def __post_init__(self) -> None:
        _require_safe_ids([self.test, *self.tests, *self.needs])
        _require(bool(self.needs) or self.kind is not Dependence.POLLUTES, "a polluter has no victim")


class Notes(Record, frozen=True):
    """What is known of tests, apart from their results."""

    releases: tuple[Release, ...] = ()
    replays: tuple[Replay, ...] = ()


class Sweep(Record, frozen=True):
    """As `StoredSweep`."""

    time: Seconds
    code: Annotated[str, Meta(max_length=200)]
    platform: Platform
    platforms: Platform
    versions: Name
    findings: list[Finding]

    def __post_init__(self) -> None:
        for finding in self.findings:
            _require_one_line(finding.line)
            _require_safe_ids([*finding.tests, *finding.cleared])
