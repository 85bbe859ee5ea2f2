"""Collecting some files as pytest's own search would find them."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from reprieve.config.settings import VerifySettings
from reprieve.release.trials.readings import Diagnosis, FailedTrial, TrialRecord
from reprieve.runners.collection import Collection, Expansion
from reprieve.runners.trials import TrialOrder, TrialRunner
from reprieve.runners.watch import Deadline
from reprieve.suite.roots import Roots
from reprieve.suite.starts import Starts
from reprieve.text import time_taken
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of, holds

_FEW_FILES = 5
_LEAST_SECONDS = 25  # for an import; a little less than any trial has before it times out


class _Search(Roots):
    """Names no file to pytest, which would collect it even if the project has it ignored."""

    def __init__(self, roots: Roots, starts: Starts, folder: Path, within: Sequence[str]) -> None:
        super().__init__(roots.folders)
        self._starts = starts
        self._folder = folder
        self._within = list(map(file_of, within))

    def locate(self, test: str) -> Path | None:
        if not test.endswith(".py"):  # or pytest would import every test file on its way
            return super().locate(test)
        if holder := next((one for one in self._within if holds(one, test)), None):
            return super().locate(holder)
        if (start := self._starts.of(test)).path:
            return self._starts.path_of(start)
        return None if self.folders == (self._folder,) else self.root_of(test)


class Collector:
    """In one revision."""

    def __init__(self, runner: TrialRunner, within: Sequence[str], seconds: float) -> None:
        """The search starts at `within`, if any are given. Each process has `seconds`."""
        config = runner.config
        self.collection = Collection(runner)
        self._runner = runner
        self._within = within
        self._seconds = min(seconds, config.verify.timeout or config.runner.test_timeout)

    def collect(self, files: Mapping[str, str]) -> dict[str, Expansion]:
        """`files` has the id of each."""
        runner, config = self._runner, self._runner.config
        entries = {name: Entry(test) for name, test in files.items()}
        modules = [entry for entry in entries.values() if entry.test.endswith(".py")]
        runner.use(config._replace(verify=VerifySettings(self._seconds)))
        runner.roots = _Search(runner.roots, runner.starts, config.folder, self._within)
        try:
            if len(modules) > _FEW_FILES:  # with a broken conftest, each file would be tried by itself
                self.collection.refuse_if_none_starts(modules[:1])
            self.collection.load(modules)
            self.collection.load(entries.values())
            self.collection.refuse_if_none_starts(entries.values())
        finally:
            runner.use(config)
        return {name: self.collection[entry] for name, entry in entries.items()}

    def failed_import(self, node: str, cause: str) -> TrialRecord:
        """A process of its own gives a log and a command, and tells a slow import from a broken one."""
        deadline = Deadline(time.monotonic() + max(self._seconds, _LEAST_SECONDS))
        trial = self._runner.run(TrialOrder([Entry(node)], seed=0, deadline=deadline, collect_only=True))
        if trial.was_cut:
            return TrialRecord(node, doubt=f"its import was cut off after {time_taken(trial.seconds)}")
        if trial.ending.code == 0:
            return TrialRecord(node, doubt=f"it imports by itself, but not in pytest's search ({cause})")
        failed = FailedTrial(f"it does not import: {cause}", 0, self._runner.command_to_repeat(trial), trial.log)
        return TrialRecord(node, runs=1, failures=1, first_failure=failed, diagnosis=Diagnosis.BROKEN)
