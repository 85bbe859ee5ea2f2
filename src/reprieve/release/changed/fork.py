"""The project as it was at the fork point, to learn what a change is not to blame for."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import filterfalse
from pathlib import Path

from reprieve.edits.compare import list_at
from reprieve.errors import ReprieveError
from reprieve.git.differences import generated_modules
from reprieve.git.revisions import Repository
from reprieve.machine import Machine
from reprieve.project import Project
from reprieve.release.trials.copies import move_to_copy
from reprieve.release.trials.readings import read_trial
from reprieve.release.trials.replay import OutOfTime
from reprieve.results.causes import way_of_failing
from reprieve.results.outcomes import Failure, Outcome
from reprieve.runners.trials import TrialOrder, TrialRunner, trial_runner
from reprieve.waivers.matching import Matcher


class Fork:
    """A scratch copy of that commit, and trials in it."""

    def __init__(self, project: Project, top: Path, runner: TrialRunner, is_waived: Callable[[str], bool]) -> None:
        self.top = top
        self.runner = runner
        self.tests: set[str] = set()  # that are known to have counted there
        self._is_waived = is_waived
        self._kinds = project.kinds

    def note_tests(self, tests: Iterable[str]) -> None:
        """A change that unwaives a test answers for its old failure too."""
        self.tests.update(filterfalse(self._is_waived, tests))

    def fails_alike(self, test: str, failure: Failure, tests: Sequence[str], order: TrialOrder) -> bool | None:
        """One trial, of those of `tests` that were there. None if the test neither fails so nor passes."""
        if test not in self.tests:
            return None
        then = [one for one in tests if one in self.tests]
        with suppress(ReprieveError):
            trial = self.runner.run_tests(then, order._replace(company=set(then) - {test}))
            if trial.was_cut:
                raise OutOfTime
            reading = read_trial(trial, test)
            if reading.failure and self._way(reading.failure) == self._way(failure):
                return True
            return False if reading.passed else None
        return None

    def passing(self, tests: Sequence[str], order: TrialOrder) -> set[str]:
        """Those of `tests` that pass there in one trial. They run as company, so no failure ends it."""
        if then := [one for one in tests if one in self.tests]:
            with suppress(ReprieveError):
                trial = self.runner.run_tests(then, order._replace(company=set(then)))
                if trial.was_cut:
                    raise OutOfTime
                return {test for test, one in trial.journal.results.items() if one.outcome is Outcome.XPASSED}
        return set()

    def _way(self, failure: Failure) -> str:
        return way_of_failing(failure, self._kinds.of(failure))


@contextmanager
def open_fork(
    project: Project, repository: Repository, commit: str, like: TrialRunner, machine: Machine
) -> Iterator[Fork]:
    """Its trials are started as those of `like` are."""
    waivers = Matcher(list_at(project, repository, commit).entries, project.dialect)

    def is_waived(test: str) -> bool:
        line = waivers.sure_winner(test, machine.traits)
        return line is not None and line.waives

    with (
        repository.copy_of(commit, None) as top,
        trial_runner(project.config, machine.given, like.runner, project.interpreters) as runner,
    ):
        for name in generated_modules(repository.top):  # nothing is built there, so today's stand in
            with suppress(OSError):
                os.symlink(repository.top / name, top / name)
        move_to_copy(runner, project, top)
        runner.start_of, runner.entry_of, runner.cancel = like.start_of, like.entry_of, like.cancel
        yield Fork(project, top, runner, is_waived)
