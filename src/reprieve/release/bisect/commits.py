"""Running one test at any commit."""

import os
import random
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.git.worktrees import check_out
from reprieve.project import Project
from reprieve.release.trials.copies import move_to_copy
from reprieve.release.trials.readings import death_of, read_trial
from reprieve.results.outcomes import Failure
from reprieve.runners import strict_shell
from reprieve.runners.processes import last_words, run_process
from reprieve.runners.trials import TrialOrder, TrialRunner
from reprieve.waivers.entry import Entry


class CannotRun(Exception):
    """This commit can say nothing about the test."""


@dataclass
class Visit:
    """The runs at one commit."""

    runs: int = 0
    failures: int = 0
    skipped: str | None = None


class CommitRunner:
    """Checks out, builds and tries commits in a work tree of its own."""

    def __init__(
        self,
        project: Project,
        test: str,
        tree: Path,
        runner: TrialRunner,
        build: str | None,
        seed: int | None,
        on_run: Callable[[int], None],
    ) -> None:
        self.visits: dict[str, Visit] = {}
        self._test = test
        self._tree = tree
        self._runner = runner
        self._build = build
        self._chance = random.Random(seed)
        self._on_run = on_run
        self._at: str | None = None
        move_to_copy(runner, project, tree)
        # Bytecode is checked by size and second, and commits change faster.
        runner.variables["PYTHONDONTWRITEBYTECODE"] = "1"

    def run(self, commit: str) -> Failure | None:
        """One trial: its failure, or None for a pass."""
        visit = self.visits.setdefault(commit, Visit())
        self._prepare(commit)
        if self._runner.roots.locate(self._test) is None and not self._runner.config.pytest_args:
            raise CannotRun("the test's file does not exist")
        try:
            trial = self._runner.run(TrialOrder([Entry(self._test)], self._chance.randrange(1, 2**32)))
        except ReprieveError as error:
            raise CannotRun(error.message) from None
        tests = [test for one in trial.journal.selections.values() for test in one["tests"]] or [self._test]
        readings = {test: read_trial(trial, test) for test in tests}
        failures = [one.failure for one in readings.values() if one.failure]
        if not failures and trial.ended_badly:
            failures = [replace(death_of(trial, "outside the test"), phase="collect")]
        if not failures and not any(one.passed for one in readings.values()):
            raise CannotRun(next((one.doubt for one in readings.values() if one.doubt), "pytest ran no test"))
        visit.runs += 1
        visit.failures += bool(failures)
        self._on_run(sum(one.runs for one in self.visits.values()))
        return failures[0] if failures else None

    def _prepare(self, commit: str) -> None:
        if commit == self._at:
            return
        self._at = None
        check_out(self._tree, commit)
        folder = self._runner.config.folder
        if not folder.is_dir():
            raise CannotRun("the project's folder does not exist")
        if self._build:
            log, variables = self._tree.parent / "build.log", os.environ | self._runner.variables
            ending = run_process(strict_shell(self._build), folder, variables, log, lambda: False, threading.Event())
            if ending.code:
                raise CannotRun(f"the build failed ({ending}): {last_words(log)}")
        self._at = commit
