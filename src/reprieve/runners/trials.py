"""One fresh pytest process, with waivers off, for a given list of tests."""

import itertools
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from reprieve.config import Config
from reprieve.config.settings import Start
from reprieve.errors import ReprieveError, place
from reprieve.files import state_folder
from reprieve.results.conditions import Launch
from reprieve.results.journal import Journal
from reprieve.results.outcomes import FAILURES
from reprieve.runners import Job, Resources, Runner, one_node_of, resources_of, stage_variables
from reprieve.runners.installing import install_first, site_in
from reprieve.runners.interpreter import Interpreters
from reprieve.runners.local import local_runner
from reprieve.runners.processes import ProcessEnding, last_words
from reprieve.runners.ranks import as_one_ending
from reprieve.runners.starting import Recipe, Surroundings, pytest_recipe
from reprieve.runners.watch import Deadline, Watch, read_so_far
from reprieve.suite.roots import Roots, as_argument, paths_to_collect, selection_of
from reprieve.suite.stages import Stage
from reprieve.suite.starts import USUAL, Starts, takes_a_list
from reprieve.waivers.entry import XFAIL, Entry
from reprieve.waivers.ids import WHOLE_SUITE, file_of
from reprieve.waivers.render import render_line

_TRIES = 3
_USAGE_ERROR, _NO_TESTS = 4, 5
MOST_NAMED_TESTS = 10  # in a command for a person


class TrialStart(NamedTuple):
    """How a trial is started, and on whose hardware."""

    launch: Launch
    stage: Stage | None = None

    @property
    def key(self) -> object:
        return self.launch, self.stage and self.stage.family

    @property
    def gpus(self) -> int:
        """That it is charged for. A test that names no hardware is taken to use one."""
        return (self.stage and self.stage.gpus) or 1


class TrialOrder(NamedTuple):
    """What one trial is to run."""

    entries: Sequence[Entry]  # in their order
    seed: int
    start: TrialStart | None = None  # by default, that of the first entry
    company: Collection[str] = ()  # the entries that run only for what they leave behind, however they end
    deadline: Deadline | None = None
    collect_only: bool = False
    is_by_name: bool = False  # with the very arguments that a person would be given
    goes_on: bool = False  # after a failure, unless that has poisoned the process


@dataclass(frozen=True)
class Trial:
    """One process that has ended."""

    order: TrialOrder
    start: TrialStart
    folder: Path
    journal: Journal
    ending: ProcessEnding
    was_cut: bool = False  # by the deadline, through no fault of a test

    @property
    def tests(self) -> list[str]:
        """Those that it was to judge."""
        return [entry.test for entry in self.order.entries if entry.test not in self.order.company]

    @property
    def seconds(self) -> float:
        return self.ending.seconds

    @property
    def log(self) -> Path:
        return self.folder / "output.log"

    @property
    def ended_badly(self) -> bool:
        """Whether the process died, or exited with a failure that no test or file accounts for."""
        if self.ending.timed_out or self.journal.exit_status is None or self.journal.failed_outside:
            return True
        has_failure = any(one.outcome in FAILURES for one in self.journal.attempts())
        return self.ending.code not in ((0, 1, 2, _NO_TESTS) if has_failure else (0, _NO_TESTS))

    def last_words(self) -> str:
        return last_words(self.log)


class TrialRunner:
    """Starts trials through a runner, and keeps the files of those that failed."""

    def __init__(
        self, config: Config, folder: Path, platform: str | None, runner: Runner, interpreters: Interpreters
    ) -> None:
        self.runner = runner
        self.start_of: Callable[[Entry], TrialStart] = lambda entry: TrialStart(Launch(self.config.pytest_args))
        self.entry_of: Callable[[str, Stage | None], Entry] = lambda test, stage: Entry(test)  # with its list's terms
        self.variables: dict[str, str] = {}
        self._interpreters = interpreters
        self._own_config = config
        self._sites: dict[object, Path | None] = {}
        self._installing = threading.Lock()
        self.use(config)
        self.cancel = threading.Event()
        self._folder = folder
        self._platform = platform
        self._numbers = itertools.count(1)
        self._kept: set[Path] = set()
        self._bad_company: set[str] = set()

    def use(self, config: Config) -> None:
        """Run the next trials in this project's folder."""
        self.config = config
        self.roots = Roots(config.roots)
        self.starts = Starts(config)

    def run(self, order: TrialOrder) -> Trial:
        """A trial whose machine is lost says nothing about any test, and is run again."""
        for _ in range(_TRIES):
            trial = self._run_once(order)
            if not trial.ending.lost:
                self._refuse_false_start(trial)
                return trial
        raise ReprieveError(f"a trial was lost {_TRIES} times: {trial.ending.lost}")

    def run_tests(self, tests: Sequence[str], order: TrialOrder) -> Trial:
        """`order` has all but the entries. Company that ends the process is left out from then on."""
        start = order.start or self.start_of(Entry(next(test for test in tests if test not in order.company)))
        while True:
            fit = (test for test in tests if test not in self._bad_company or test not in order.company)
            trial = self.run(order._replace(entries=[self.entry_of(test, start.stage) for test in fit], start=start))
            results = trial.journal.results
            bad = {test for test in order.company if test in results and results[test].outcome in FAILURES}
            if not bad - self._bad_company or trial.was_cut or order.is_by_name:
                return trial
            self._bad_company |= bad

    def new_folder(self) -> Path:
        folder = self._folder / str(next(self._numbers))
        try:
            folder.mkdir()
        except OSError as error:
            raise ReprieveError(f"cannot be written: {error.strerror}", folder) from None
        return folder

    def keep(self, folder: Path) -> None:
        """Leave a trial's list, journal and output on disk."""
        self._kept.add(folder)

    def command_to_repeat(self, trial: Trial, *, by_name: bool = True) -> str:
        """A shell command that runs the same tests in the same order, under the same conditions."""
        self.keep(trial.folder)
        tests, root = [entry.test for entry in trial.order.entries], self._root_of(trial.order)
        folder, paths = self.starts.folder_of(root), self._paths(tests, root)
        is_nameable = all(path.endswith(".py") for path in paths) and all(map(self.roots.locate, tests))
        if by_name and is_nameable and len(tests) <= MOST_NAMED_TESTS and not takes_a_list(root):
            selection = selection_of(tests, self.roots, folder)
        else:
            selection = [f"--reprieve-trial={as_argument(trial.folder / 'tests.txt', folder)}", *paths]
        if site := self._site_for(trial.start.stage, trial.folder):
            self.keep(site.parent)
        variables = trial.start.launch.variables_to_show | {"PYTHONHASHSEED": str(trial.order.seed)}
        recipe = self._recipe(root, trial.start, trial.folder, variables, has_journal=False)
        return recipe.filled({"list": trial.folder / "journal.list"}).shell_line(selection, Path.cwd())

    def process_key(self, entry: Entry, start: TrialStart | None = None) -> object:
        """Entries may share a process only if this is the same for them. Without `start`, they are only collected."""
        path = next(filter(self.roots.root_of, entry.paths), entry.paths[0])
        root = self.starts.of(path)
        # Two files of one name cannot be imported side by side, and one file's tests may leave state for another's.
        alone = root.process_per_entry and (file_of(path) if start else file_of(path).rpartition("/")[0])
        return self.roots.root_of(path), root.path, alone, (start or self.start_of(entry)).key

    def tidy_up(self) -> None:
        for folder in set(self._folder.iterdir()) - self._kept:
            shutil.rmtree(folder, ignore_errors=True)
        with suppress(OSError):
            self._folder.rmdir()

    def _run_once(self, order: TrialOrder) -> Trial:
        start, folder = order.start or self.start_of(order.entries[0]), self.new_folder()
        journal, stage, root = folder / "journal.jsonl", start.stage, self._root_of(order)
        variables = self._interpreters.of(root, stage).variables | (stage_variables(stage, folder) if stage else {})
        variables |= dict(start.launch.env) | self.variables | {"PYTHONHASHSEED": str(order.seed)}
        recipe = self._recipe(root, start, folder, variables, has_journal=True)
        recipe = recipe.for_process(journal, lambda: self.starts.ids_for_list(root, order.entries))
        command = [
            *recipe.command,
            *("-p", "reprieve"),  # even where plugins are not loaded by default
            *("-o", f"cache_dir={folder / 'cache'}"),  # the user's last failures stay as they are
            f"--reprieve-journal={journal}",
            *self._selection(order, folder, root),
        ]
        platform = self._platform if self.runner.is_remote else None
        resources = resources_of(stage) if stage else Resources(platform)
        installing = (
            install_first(self._own_config, stage, folder, variables) if stage and not self.runner.shares_disk else []
        )
        command[:0] = installing
        job = Job("trial", command, Path(recipe.folder), folder / "output.log", recipe.variables, resources)
        job = job._replace(in_front=recipe.in_front)
        limits = {entry.test: 60.0 * entry.timeout_minutes for entry in order.entries if entry.timeout_minutes}
        seconds = self.config.verify.timeout or self.config.runner.test_timeout
        watch = Watch(
            journal, seconds, order.deadline, None, limits, self.config.runner.stage_timeout * bool(installing)
        )
        ending = as_one_ending(journal, self.runner.run(job, self.cancel, watch))
        if ending.timed_out and not watch.has_fired:
            ending = ending._replace(lost="Slurm's time limit ended it; raise that in slurm.args")
        found = Journal() if ending.lost else read_so_far(journal)
        # Only Slurm says that it has suspended a job. A worker that is not heard may well be running.
        if (
            watch.was_paused
            and self.runner.shares_disk
            and not watch.has_fired
            and any(one.failure and one.failure.timed_out for one in found.attempts())
        ):
            ending, found = ending._replace(lost="a test's time ran out while its job was suspended"), Journal()
        return Trial(order, start, folder, found, ending, watch.was_cut)

    def _root_of(self, order: TrialOrder) -> Start:
        own = (entry for entry in order.entries if entry.test not in order.company)
        return self.starts.of(next(own, order.entries[0]).paths[0])

    def _recipe(
        self, root: Start, start: TrialStart, folder: Path, variables: dict[str, str], *, has_journal: bool
    ) -> Recipe:
        (output := folder / "output").mkdir(exist_ok=True)
        recipe = pytest_recipe(self.starts, root, start.launch, self._interpreters.of(root, start.stage).pytest)
        surroundings = Surroundings(
            self._own_config, start.stage, output, self._site_for(start.stage, folder), variables
        )
        return surroundings.around(recipe, self.config.folder, has_journal=has_journal)

    def _site_for(self, stage: Stage | None, trial: Path) -> Path | None:
        """Its install step runs once for all its trials, if they can see what it makes."""
        if not (stage and stage.install and self.runner.shares_disk):
            return site_in(trial, stage)
        with self._installing:
            if stage.family not in self._sites:
                self._sites[stage.family] = self._install(stage)
            return self._sites[stage.family]

    def _install(self, stage: Stage) -> Path | None:
        folder, config = self.new_folder(), self._own_config
        variables = self._interpreters.of(USUAL, stage).variables | stage_variables(stage, folder) | dict(stage.env)
        command, log = install_first(config, stage, folder, variables), folder / "output.log"
        job = Job("install", command, config.folder, log, {}, one_node_of(stage), config.runner.stage_timeout)
        ending = self.runner.run(job, self.cancel, lambda is_running: False)
        if ending.code or ending.timed_out or ending.lost:
            self.keep(folder)
            cause = ending.lost or last_words(log).removeprefix("ERROR: ")
            raise ReprieveError(f"no test of {stage.name} can be tried: {cause} (see {place(log)})")
        return site_in(folder, stage)

    def _selection(self, order: TrialOrder, folder: Path, root: Start) -> list[str]:
        lines = []
        for entry in order.entries:
            action = XFAIL if entry.test in order.company else None
            lines.append(Entry(entry.test, action, selection=entry.selection, timeout_minutes=entry.timeout_minutes))
        try:
            (folder / "tests.txt").write_text("".join(f"{render_line(one)}\n" for one in lines), encoding="utf-8")
        except OSError as error:
            raise ReprieveError(f"cannot be written: {error.strerror}", folder) from None
        words = [f"--reprieve-platform={self._platform}"] if self._platform else []
        if order.is_by_name and not takes_a_list(root):
            return words + selection_of([entry.test for entry in lines], self.roots, self.starts.folder_of(root))
        if order.collect_only:
            words += ["--collect-only", "-qq"]
        if order.goes_on:
            words.append("--reprieve-go-on")
        paths = self._paths([path for entry in lines for path in entry.paths], root)
        return [*words, f"--reprieve-trial={folder / 'tests.txt'}", *paths]

    def _paths(self, tests: Sequence[str], root: Start) -> list[str]:
        return [] if WHOLE_SUITE in tests else paths_to_collect(tests, self.roots, self.starts.folder_of(root))

    def _refuse_false_start(self, trial: Trial) -> None:
        never_began = not trial.journal.session and trial.ending.code == 1
        if trial.order.is_by_name or (not never_began and trial.ending.code != _USAGE_ERROR):
            return
        if b"while loading conftest" in trial.log.read_bytes():
            return  # other folders' tests may be fine
        self.keep(trial.folder)
        raise ReprieveError(f"pytest could not start: {trial.last_words()} (see {place(trial.log)})")


@contextmanager
def trial_runner(
    config: Config, platform: str | None = None, runner: Runner | None = None, interpreters: Interpreters | None = None
) -> Iterator[TrialRunner]:
    home = state_folder(config.folder) / "trials"
    try:
        home.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=home))
    except OSError as error:
        raise ReprieveError(f"cannot be written: {error.strerror}", home) from None
    runner, interpreters = runner or local_runner(config, 1), interpreters or Interpreters(config)
    trials = TrialRunner(config, folder, platform, runner, interpreters)
    try:
        yield trials
    finally:
        trials.tidy_up()
