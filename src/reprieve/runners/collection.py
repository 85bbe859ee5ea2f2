"""Asking pytest which tests an entry stands for, and which of them rely on a line."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from reprieve.errors import ReprieveError, place
from reprieve.machine import Machine
from reprieve.results.outcomes import Outcome
from reprieve.runners.trials import Trial, TrialOrder, TrialRunner
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of, holds, id_key
from reprieve.waivers.matching import Matcher


@dataclass
class Expansion:
    """The tests that one entry stands for."""

    tests: list[str] = field(default_factory=list)
    # What may hide tests of the entry, with the reason: a file that fails on import, or skips itself.
    uncollected: dict[str, str] = field(default_factory=dict)
    nearest: str | None = None
    file_has_tests: bool = False
    false_start: str | None = None  # why pytest cannot start for it, which says nothing about its tests

    @property
    def ids(self) -> list[str]:
        return [*self.tests, *self.uncollected]


class Collection:
    """Collects each entry once, however often it is asked for."""

    def __init__(self, runner: TrialRunner) -> None:
        self._runner = runner
        self._known: dict[str, Expansion] = {}

    def __getitem__(self, entry: Entry) -> Expansion:
        self.load([entry])
        return self._known[entry.test]

    def load(self, entries: Iterable[Entry]) -> None:
        batches: dict[object, dict[str, Entry]] = {}
        for entry in entries:
            if entry.test not in self._known:
                batches.setdefault(self._runner.process_key(entry), {})[entry.test] = entry
        for group in batches.values():
            self._collect(list(group.values()))

    def refuse_if_none_starts(self, entries: Iterable[Entry]) -> None:
        causes = [self[entry].false_start for entry in entries]
        if causes and all(causes):
            raise ReprieveError(str(causes[0]))

    def _collect(self, entries: Sequence[Entry]) -> None:
        trial = self._runner.run(TrialOrder(entries, seed=0, collect_only=True))
        if trial.journal.selections:
            self._known.update({entry.test: _expansion(entry, trial) for entry in entries})
            return
        files = sorted({file_of(entry.test) for entry in entries})
        if len(files) == 1:
            cause = f"pytest died ({trial.ending}): {trial.last_words()}"
            false_start = None
            if not trial.journal.session:
                self._runner.keep(trial.folder)
                false_start = f"pytest could not start: {trial.last_words()} (see {place(trial.log)})"
            for entry in entries:
                uncollected = dict.fromkeys(entry.paths, cause)
                self._known[entry.test] = Expansion(uncollected=uncollected, false_start=false_start)
            return
        # Some import killed the process. Halve the files until it harms only its own entries.
        first = set(files[: len(files) // 2])
        self._collect([entry for entry in entries if file_of(entry.test) in first])
        self._collect([entry for entry in entries if file_of(entry.test) not in first])


def _expansion(entry: Entry, trial: Trial) -> Expansion:
    selection = trial.journal.selections.get(entry.test, {})
    expansion = Expansion(list(dict.fromkeys(selection.get("tests", ()))), nearest=selection.get("nearest"))
    expansion.file_has_tests = bool(selection.get("file_has_tests"))
    for collector, attempt in trial.journal.collectors.items():
        if attempt.outcome is Outcome.SKIPPED or not attempt.failure:
            cause = f"skipped: {attempt.reason}"
        else:
            cause = attempt.failure.headline
        for path in entry.paths:
            if holds(path, collector):
                expansion.uncollected[collector] = cause
            elif holds(collector, path):
                expansion.uncollected[path] = cause
    return expansion


def tests_relying_on(line: Entry, matcher: Matcher, collection: Collection) -> list[str]:
    """The tests under `line`, less those that a more specific line waives wherever `line` holds."""
    expansion = collection[line]
    tests = expansion.tests
    if matcher.dialect.names_one_id(line.test):
        tests = [test for test in tests if id_key(test) == id_key(line.test)]

    def has_own_line(test: str) -> bool:
        covering = [
            entry
            for entry in matcher.covering([test], lambda entry: test in collection[entry].tests)
            if entry.platform in (None, line.platform)
        ]
        return line in covering and covering[0].waives and id_key(covering[0].test) != id_key(line.test)

    return [test for test in (*tests, *expansion.uncollected) if not has_own_line(test)]


def waiver_of(
    test: str, asked: Iterable[Entry], matcher: Matcher, machine: Machine, collection: Collection
) -> Entry | None:
    """`asked` are the entries that the test may have come from."""

    def selects(entry: Entry) -> bool:
        return test in collection[entry].ids

    spellings = matcher.spellings(test, (entry for entry in asked if entry.selection and selects(entry)))
    line = matcher.winner(spellings, machine.is_on, selects)
    return line if line and line.waives else None
