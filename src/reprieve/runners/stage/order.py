"""What the worker is told, and what it leaves behind. Both are files, since it may run on another machine."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from reprieve.errors import ReprieveError
from reprieve.results.journal import Journal
from reprieve.results.outcomes import Attempt, Failure, Outcome
from reprieve.runners.processes import write_whole
from reprieve.runners.watch import read_so_far

ORDER, SUMMARY = "order.json", "summary.json"


@dataclass
class StageOrder:
    folder: str
    pytest: list[str]  # the command, less what selects tests
    entries: list[str]  # as lines of a test list; none for the whole suite
    targets: list[str]  # if any, only their files are collected
    job: dict[str, Any]  # for the plugin
    test_seconds: float
    stage_seconds: float
    retry: dict[str, Any]
    elsewhere: list[str]  # other shards' entries that lie within these

    def save(self, workspace: Path) -> None:
        write_whole(workspace / ORDER, json.dumps(asdict(self)))

    @classmethod
    def load(cls, workspace: Path) -> "StageOrder":
        return cls(**json.loads((workspace / ORDER).read_bytes()))


@dataclass
class ProcessNotes:
    """The worker's word on one pytest process that has ended."""

    death: list[str] | None = None  # the type and the message, for the tests that were running
    timed_out: bool = False
    collateral: list[str] = field(default_factory=list)
    is_tainted: bool = False  # it failed outside its tests, so their passes must not be reused

    def save(self, journal: Path) -> None:
        write_whole(journal.with_suffix(".json"), json.dumps(asdict(self)))


def variant_of(options: tuple[str, ...]) -> str:
    """What follows the id of a test that ran with options of its entry's. One stage may run it with several."""
    return "".join(f"\0{option}" for option in options)


def without_variant(name: str) -> str:
    return name.partition("\0")[0]


def journal_path(workspace: Path, number: int) -> Path:
    return workspace / f"process-{number:04}.jsonl"


def attempts_in(journal: Journal, notes: ProcessNotes | None) -> list[tuple[str, Attempt]]:
    """Those that say something about their tests. Without `notes` the process was stopped from outside."""
    found = list(journal.collectors.items())
    for test, index in journal.order:
        attempt = journal.results[test].attempts[index]
        if attempt.outcome in (Outcome.CRASHED, Outcome.INTERRUPTED):
            if notes is None:
                continue
            kind, message = notes.death or ("Crash", "the process died while this test was running")
            failure = Failure(kind, message, timed_out=notes.timed_out)
            attempt = Attempt(Outcome.CRASHED, attempt.duration, failure, worker=attempt.worker)
        if notes is None or test not in notes.collateral:
            found.append((test, attempt))
    return found


@dataclass
class WorkerOutput:
    attempts: list[tuple[str, Attempt, str]] = field(default_factory=list)  # each with its process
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
        notes = (
            ProcessNotes(**json.loads(path.with_suffix(".json").read_bytes()))
            if path.with_suffix(".json").exists()
            else None
        )
        variant, process = journal.planned.get("variant", ""), path.stem
        attempts = [
            (test + variant if test in journal.results else test, attempt, f"{process} {attempt.worker}")
            for test, attempt in attempts_in(journal, notes)
            if test not in collectors or test not in journal.collectors  # each process meets a broken file again
        ]
        found.attempts += attempts
        found.tainted.update(test for test, _, _ in attempts if notes and notes.is_tainted)
        collectors.update(journal.collectors)
        found.reused |= dict.fromkeys(test + variant for test in journal.planned.get("reused", ()))
        found.has_tests |= journal.planned.get("has_tests", False)
        found.session = journal.session or found.session
    if (workspace / SUMMARY).exists():
        found.problems = json.loads((workspace / SUMMARY).read_bytes())
    return found
