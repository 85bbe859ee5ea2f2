"""What the worker is told, and what it leaves behind. Both are files, since it may run on another machine."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reprieve.errors import ReprieveError
from reprieve.results.journal import DEATH, Journal
from reprieve.results.outcomes import Attempt, Failure, Outcome
from reprieve.runners.processes import write_whole
from reprieve.runners.starting import Recipe
from reprieve.runners.watch import read_so_far
from reprieve.suite.starts import USUAL

if TYPE_CHECKING:  # a worker has no need to import pytest
    from reprieve.plugin.context import StageJob

ORDER, SUMMARY = "order.json", "summary.json"


@dataclass
class StageOrder:
    """All that a worker needs. A queued job may have one from an older release."""

    folder: str
    recipes: dict[str, Recipe]  # by the path of each start; the commands lack only what selects tests
    entries: list[str]  # as lines of a test list; none for the whole suite
    targets: list[str]  # if any, only their files are collected
    job: "StageJob"
    test_seconds: float
    stage_seconds: float
    retry: dict[str, Any]
    elsewhere: list[str]  # other shards' entries that lie within these
    starts: list[dict[str, Any]] = field(default_factory=list)  # those of the recipes; the checkout may have others

    def save(self, workspace: Path) -> None:
        write_whole(workspace / ORDER, json.dumps(asdict(self)))

    @classmethod
    def load(cls, workspace: Path) -> "StageOrder":
        given = json.loads((workspace / ORDER).read_bytes())
        if "pytest" in given:
            return cls(recipes={USUAL.path: Recipe(given["folder"], given.pop("pytest"))}, **given)
        return cls(recipes={path: Recipe(**one) for path, one in given.pop("recipes").items()}, **given)


@dataclass
class ProcessNotes:
    """The worker's word on one pytest process that has ended."""

    death: list[str] | None = None  # the type and the message, for the tests that were running
    timed_out: bool = False
    collateral: list[str] = field(default_factory=list)
    is_tainted: bool = False  # it failed outside its tests, or may have, so their passes must not be reused

    def save(self, journal: Path) -> None:
        write_whole(journal.with_suffix(".json"), json.dumps(asdict(self)))

    @classmethod
    def load(cls, journal: Path) -> "ProcessNotes | None":
        path = journal.with_suffix(".json")
        return cls(**json.loads(path.read_bytes())) if path.exists() else None


def variant_of(options: tuple[str, ...]) -> str:
    """What follows the id of a test that one stage may run in several ways: with other options, or for two entries."""
    return "".join(f"\0{option}" for option in options)


def without_variant(name: str) -> str:
    return name.partition("\0")[0]


def journal_path(workspace: Path, number: int) -> Path:
    return workspace / f"process-{number:04}.jsonl"


def attempts_in(journal: Journal, notes: ProcessNotes | None) -> Iterator[Attempt]:
    """Those that say something about their tests. Without `notes` the process was stopped from outside."""
    for attempt in journal.attempts():
        if notes and attempt.test in notes.collateral:
            continue
        if attempt.outcome not in (Outcome.CRASHED, Outcome.INTERRUPTED):
            yield attempt
        elif notes:
            failure = attempt.failure if attempt.outcome is Outcome.CRASHED and attempt.failure else DEATH
            if notes.death and failure.message == DEATH.message:  # the journal knows no better
                failure = Failure(notes.death[0], notes.death[1], timed_out=notes.timed_out, output=failure.output)
            yield replace(attempt, outcome=Outcome.CRASHED, failure=failure)


@dataclass
class WorkerOutput:
    """What a worker left in its workspace."""

    attempts: list[Attempt] = field(default_factory=list)
    reused: dict[str, None] = field(default_factory=dict)
    session: dict[str, Any] = field(default_factory=dict)
    tainted: set[str] = field(default_factory=set)
    has_tests: bool = False  # even if none was to run
    problems: list[str] | None = None  # None: the worker never reached its end


def gather(workspace: Path) -> WorkerOutput:
    found, collectors = WorkerOutput(), set[str]()
    for path in sorted(workspace.glob("process-*.jsonl"), key=lambda path: int(path.stem.partition("-")[2])):
        try:
            journal = read_so_far(path)
        except ReprieveError:  # a lost node can leave half a file
            return found
        notes, variant = ProcessNotes.load(path), journal.planned.get("variant", "")
        for attempt in attempts_in(journal, notes):
            if attempt.test in collectors and attempt.test in journal.collectors:
                continue  # each process meets a broken file again
            own_variant = variant if attempt.test in journal.results else ""
            found.attempts.append(replace(attempt, variant=own_variant, worker=f"{path.stem} {attempt.worker}"))
            # With no notes, the worker was lost before it could say what a failed session meant.
            if notes.is_tainted if notes else journal.failed_outside:
                found.tainted.add(attempt.test + own_variant)
            else:
                found.tainted.discard(attempt.test + own_variant)
        collectors.update(journal.collectors)
        found.reused |= dict.fromkeys(test + variant for test in journal.planned.get("reused", ()))
        found.has_tests |= journal.planned.get("has_tests", False)
        found.session = journal.session or found.session
    if (workspace / SUMMARY).exists():
        found.problems = json.loads((workspace / SUMMARY).read_bytes())
    return found
