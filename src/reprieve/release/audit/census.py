"""Asking pytest which marks there are, and which tests each of them covers."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from reprieve.errors import ReprieveError, place
from reprieve.plugin.audit.records import LISTING_SUFFIX, AuditOrder
from reprieve.release.audit.marks import Mark, Spot
from reprieve.release.audit.purposes import purpose_in
from reprieve.results.outcomes import Outcome
from reprieve.runners.trials import Trial, TrialOrder, TrialRunner
from reprieve.runners.watch import Deadline
from reprieve.waivers.entry import Entry

_VARIABLE = "REPRIEVE_AUDIT"


def variables_for(
    runner: TrialRunner, off: Iterable[Mark] = (), *, lists: bool = False, hears_threads: bool = False
) -> dict[str, str]:
    """Those that make a pytest process do without some marks, or list them all."""
    path = runner.new_folder() / "audit.json"
    order = AuditOrder(off=[key for mark in off for key in mark.keys], lists=lists, hears_threads=hears_threads)
    path.write_text(json.dumps(order), "utf-8")
    return {_VARIABLE: str(path)}


class Census:
    """What the project's marks are, with all of them on."""

    def __init__(self, runner: TrialRunner) -> None:
        self.marks: dict[Spot, Mark] = {}
        self.collected: set[str] = set()
        self.empty: set[str] = set()
        self.hollow: dict[str, str] = {}  # with the way in which each could pass without checking anything
        self.may_add_marks: dict[str, None] = {}
        self.seen_to_fail: set[str] = set()  # as their marks expect
        self.calls: dict[str, int] = {}  # of `pytest.skip()` and the like, in each file that has tests
        self.patterns: list[str] = []
        self.plugins: set[Path] = set()
        self.broken: dict[str, str] = {}  # the files that do not import, each with its error
        self.absent: dict[str, str] = {}  # those that skip themselves or are ignored here
        self._runner = runner
        self._by_key: dict[str, Mark] = {}

    def collect(self, entries: Iterable[Entry]) -> None:
        for batch in self._batches(entries):
            trial = self._run(TrialOrder(batch, seed=0, collect_only=True))
            if not trial.journal.selections:
                self._runner.keep(trial.folder)
                words = f"{trial.last_words()} (see {place(trial.log)})"
                raise ReprieveError(f"pytest could not collect the tests ({trial.ending}): {words}")
            self.collected.update(test for one in trial.journal.selections.values() for test in one["tests"])
            for name, attempt in trial.journal.collectors.items():
                if attempt.outcome is Outcome.SKIPPED or not attempt.failure:
                    self.absent[name] = attempt.reason or ""
                else:
                    self.broken[name] = attempt.failure.headline[:300]

    def watch(self, tests: Iterable[str], deadline: Deadline) -> list[str]:
        """Run tests once, to see the marks that they get only then. Returns those that there was no time for."""
        left = []
        for batch in self._batches(self._runner.entry_of(test, None) for test in tests):
            while batch:
                trial = self._run(TrialOrder(batch, seed=0, deadline=deadline, goes_on=True))
                results = trial.journal.results
                self.seen_to_fail.update(test for test, one in results.items() if one.outcome is Outcome.XFAILED)
                ran = {test for test, one in results.items() if one.attempts}
                batch = [entry for entry in batch if entry.test in results.keys() - ran]
                if trial.was_cut or not ran:
                    left += [entry.test for entry in batch]
                    break
        return left

    def _batches(self, entries: Iterable[Entry]) -> Sequence[list[Entry]]:
        batches: dict[object, list[Entry]] = {}
        for entry in entries:
            batches.setdefault(self._runner.process_key(entry), []).append(entry)
        return list(batches.values())

    def _run(self, order: TrialOrder) -> Trial:
        self._runner.variables |= variables_for(self._runner, lists=True)
        trial = self._runner.run(order)
        listing = (trial.folder / "journal").with_suffix(LISTING_SUFFIX)
        if order.collect_only and trial.journal.selections and not listing.exists():
            raise ReprieveError(
                "the tests' Python has a plugin that is too old for this; upgrade pytest-reprieve there"
            )
        for line in listing.read_bytes().split(b"\n")[:-1] if listing.exists() else ():  # a kill can cut the last
            self._take(json.loads(line))
        return trial

    def _take(self, record: dict[str, Any]) -> None:
        if "files" in record:
            self.calls |= record["files"]
            self.patterns = record["patterns"]
            self.plugins.update(map(Path, record["plugins"]))
        elif "test" in record:
            test = record["test"]
            for key in record["keys"]:
                self._by_key[key].tests[test] = None
            if record["is_empty"]:
                self.empty.add(test)
            if record["why_hollow"]:
                self.hollow[test] = record["why_hollow"]
            if record["may_add_marks"]:
                self.may_add_marks[test] = None
        else:
            spot = Spot(Path(record["path"]), record["line"], tuple(record["end"]), record["index"], record["kind"])
            new = Mark(spot, record["form"], record["reason"], record["comment"], record["in_class"])
            new.prevents_run = record["prevents_run"]
            mark = self._by_key[record["key"]] = self.marks.setdefault(spot, new)
            mark.purpose = mark.purpose or purpose_in(
                "\n".join([record["reason"], record["comment"], *record["names"]])
            )
            mark.keys.add(record["key"])
            mark.is_conditional |= record["is_conditional"]
            mark.obstacle = mark.obstacle or record["obstacle"]
