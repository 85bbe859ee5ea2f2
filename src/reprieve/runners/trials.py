"""One fresh pytest process, with waivers off, for a given list of tests."""

import itertools
import shlex
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from reprieve.config import Config
from reprieve.errors import ReprieveError, place
from reprieve.files import state_folder
from reprieve.results.journal import Journal
from reprieve.results.outcomes import FAILURES
from reprieve.runners import Job, Resources, Runner, resources_of
from reprieve.runners.local import LocalRunner
from reprieve.runners.processes import ProcessEnding, last_words
from reprieve.runners.watch import Deadline, Watch, read_so_far
from reprieve.suite.roots import Roots, as_argument, paths_to_collect
from reprieve.suite.stages import Stage
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of
from reprieve.waivers.render import render_line

_TRIES = 3
_USAGE_ERROR, _NO_TESTS = 4, 5


@dataclass(frozen=True)
class Trial:
    """One process that has ended."""

    tests: tuple[str, ...]
    seed: int
    folder: Path
    journal: Journal
    ending: ProcessEnding
    seconds: float = 0
    was_cut: bool = False  # by the deadline, through no fault of a test

    @property
    def log(self) -> Path:
        return self.folder / "output.log"

    @property
    def ended_badly(self) -> bool:
        """Whether the process died, or exited with a failure that no test or file accounts for."""
        if self.ending.timed_out or self.journal.exit_status is None:
            return True
        has_failure = any(one.outcome in FAILURES for one in self.journal.attempts())
        return self.ending.code not in ((0, 1, 2, _NO_TESTS) if has_failure else (0, _NO_TESTS))

    def last_words(self) -> str:
        return last_words(self.log)


class TrialRunner:
    """Starts trials through a runner, and keeps the files of those that failed."""

    def __init__(self, config: Config, folder: Path, platform: str | None, runner: Runner) -> None:
        self.runner = runner
        self.stage_of: Callable[[Entry], Stage | None] = lambda entry: None  # whose hardware and settings it needs
        self.deadline: Deadline | None = None
        self.variables: dict[str, str] = {}
        self.use(config)
        self.cancel = threading.Event()
        self._folder = folder
        self._platform = platform
        self._numbers = itertools.count(1)
        self._kept: set[Path] = set()

    def use(self, config: Config) -> None:
        """Run the next trials in this project's folder."""
        self.config = config
        self.roots = Roots(config.roots)

    def run(self, entries: Sequence[Entry], seed: int, *, collect_only: bool = False) -> Trial:
        """A trial whose machine is lost says nothing about any test, and is run again."""
        for _ in range(_TRIES):
            trial = self._run_once(entries, seed, collect_only=collect_only)
            if not trial.ending.lost:
                self._refuse_false_start(trial)
                return trial
        raise ReprieveError(f"a trial was lost {_TRIES} times: {trial.ending.lost}")

    def _run_once(self, entries: Sequence[Entry], seed: int, *, collect_only: bool) -> Trial:
        stage = self.stage_of(entries[0])
        folder = self._folder / str(next(self._numbers))
        journal = folder / "journal.jsonl"
        lines = (render_line(Entry(entry.test, selection=entry.selection)) + "\n" for entry in entries)
        try:
            folder.mkdir()
            (folder / "tests.txt").write_text("".join(lines), encoding="utf-8")
        except OSError as error:
            raise ReprieveError(f"cannot be written: {error.strerror}", folder) from None
        command = [
            *self._pytest(stage),
            *("-p", "reprieve"),  # even where plugins are not loaded by default
            *("-o", f"cache_dir={folder / 'cache'}"),  # the user's last failures stay as they are
            f"--reprieve-journal={journal}",
            f"--reprieve-trial={folder / 'tests.txt'}",
            *([f"--reprieve-platform={self._platform}"] if self._platform else []),
            *(["--collect-only", "-qq"] if collect_only else []),
            *self._paths([path for entry in entries for path in entry.paths]),
        ]
        platform = self._platform if self.runner.is_remote else None
        resources = resources_of(stage) if stage else Resources(platform)
        variables = {**(stage.env if stage else {}), **self.variables, "PYTHONHASHSEED": str(seed)}
        job = Job("trial", command, self.config.folder, folder / "output.log", variables, resources)
        watch = Watch(journal, self.config.verify.timeout, self.deadline)
        ending = self.runner.run(job, self.cancel, watch)
        if ending.timed_out and not watch.has_fired:
            ending = ending._replace(lost="Slurm's time limit ended it; raise that in slurm.args")
        tests = tuple(entry.test for entry in entries)
        return Trial(
            tests,
            seed,
            folder,
            Journal() if ending.lost else read_so_far(journal),
            ending,
            ending.seconds,
            watch.was_cut,
        )

    def run_tests(self, tests: Sequence[str], seed: int) -> Trial:
        return self.run([Entry(test) for test in tests], seed)

    def keep(self, trial: Trial) -> None:
        """Leave a trial's list, journal and output on disk."""
        self._kept.add(trial.folder)

    def command_to_repeat(self, trial: Trial) -> str:
        """A shell command that runs the same tests in the same order with the same hash seed."""
        self.keep(trial)
        test, paths = trial.tests[0], self._paths(trial.tests)
        if len(trial.tests) == 1 and paths and paths[0].endswith(".py"):
            arguments = ["--no-waives", paths[0] + test[len(file_of(test)) :]]
        else:
            arguments = [f"--reprieve-trial={as_argument(trial.folder / 'tests.txt', self.config.folder)}", *paths]
        move = "" if Path.cwd() == self.config.folder else f"cd {shlex.quote(str(self.config.folder))} && "
        return (
            f"{move}PYTHONHASHSEED={trial.seed} {shlex.join([*self._pytest(self.stage_of(Entry(test))), *arguments])}"
        )

    def process_key(self, entry: Entry) -> object:
        """Entries may share a process only if this is the same for them."""
        stage = self.stage_of(entry)
        return next(filter(None, map(self.roots.root_of, entry.paths)), None), stage and stage.family

    def tidy_up(self) -> None:
        for folder in set(self._folder.iterdir()) - self._kept:
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            self._folder.rmdir()

    def _pytest(self, stage: Stage | None) -> list[str]:
        launcher, own = (stage.launcher, stage.pytest_args) if stage else ((), ())
        return [*launcher, sys.executable, "-m", "pytest", *self.config.pytest_args, *own]

    def _paths(self, tests: Sequence[str]) -> list[str]:
        return paths_to_collect(tests, self.roots, self.config.folder)

    def _refuse_false_start(self, trial: Trial) -> None:
        never_began = not trial.journal.session and trial.ending.code == 1
        if not never_began and trial.ending.code != _USAGE_ERROR:
            return
        if b"while loading conftest" in trial.log.read_bytes():
            return  # the tests under that conftest fail; the others may be fine
        self.keep(trial)
        raise ReprieveError(f"pytest could not start: {trial.last_words()} (see {place(trial.log)})")


@contextmanager
def trial_runner(config: Config, platform: str | None = None, runner: Runner | None = None) -> Iterator[TrialRunner]:
    home = state_folder(config.folder) / "trials"
    try:
        home.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=home))
    except OSError as error:
        raise ReprieveError(f"cannot be written: {error.strerror}", home) from None
    trials = TrialRunner(config, folder, platform, runner or LocalRunner(config.platforms, 1))
    try:
        yield trials
    finally:
        trials.tidy_up()
