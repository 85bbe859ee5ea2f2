"""The real places of tests: their stages' processes, or the whole suite."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from reprieve.files import TextFile
from reprieve.pipeline.plan import PlannedStage, PlanRequest, splitter_for
from reprieve.pipeline.plan.flags import Flags
from reprieve.pipeline.plan.splitting import Splitter
from reprieve.pipeline.run.result import StageResult
from reprieve.pipeline.run.stage_run import StageContext, StageRun
from reprieve.project import Project
from reprieve.release.ledger import Ledger
from reprieve.release.setups import Setup
from reprieve.release.trials.meter import Meter
from reprieve.release.trials.replay import OutOfTime, with_later_files
from reprieve.release.trials.site import TrialSite
from reprieve.results.causes import signature
from reprieve.results.conditions import Launch, worker_flags
from reprieve.results.outcomes import FAILURES, PASSES, Attempt, Outcome
from reprieve.runners.trials import TrialRunner, TrialStart
from reprieve.suite.stages import Stage
from reprieve.suite.stages.loading import EVERYTHING, ONLY_STAGE
from reprieve.waivers.document import waiver_document
from reprieve.waivers.entry import SKIP, Entry
from reprieve.waivers.ids import file_of, holds

Tests = Mapping[str, Entry | None]  # each with its waiver
_MOST_PAST_ORDERS = 3  # a shuffled suite has a new one in each run


class Draft(NamedTuple):
    """An edit that is not made yet, as a rehearsal is given it."""

    waivers: bytes
    variables: Mapping[str, str] = {}  # for what is not in the list


class Trouble(NamedTuple):
    """One way in which a test, or a venue outside its tests, has failed."""

    name: str
    cause: str = ""


class Venue(NamedTuple):
    """One stage, as a rehearsal runs it."""

    name: str
    project: Project
    planned: PlannedStage
    seconds: float = 0  # as far as its tests' durations are known

    @property
    def start(self) -> TrialStart:
        return TrialStart(self.project.launch_of(self.planned.stage), self.planned.stage)


@dataclass
class Performance:
    """One run of one venue."""

    venue: Venue
    result: StageResult
    folder: Path
    command: str  # that comes nearest to repeating it
    set_aside: list[Path]

    @property
    def log(self) -> Path:
        return self.result.log or self.folder

    @property
    def failed(self) -> list[Attempt]:
        return [attempt for attempt in self.result.attempts if attempt.outcome in FAILURES and attempt.failure]

    @cached_property
    def troubles(self) -> dict[Trouble, str]:
        """Each with its error."""
        found = {self.trouble_of(attempt): attempt.failure.headline for attempt in self.failed if attempt.failure}
        return found | ({Trouble(self.venue.name): self.result.problems[0]} if self.result.problems else {})

    @property
    def files(self) -> list[str]:
        """In the order in which they ran."""
        return list(dict.fromkeys(file_of(attempt.test) for attempt in self.result.attempts))

    def trouble_of(self, attempt: Attempt) -> Trouble:
        """With its cause, or a test that fails here anyway would hide what the edit does to it."""
        assert attempt.failure
        kind = self.venue.project.kinds.of(attempt.failure)
        return Trouble(attempt.test, signature(attempt.test, attempt.failure, kind))

    def attempts_of(self, test: str) -> list[Attempt]:
        """A file that could not be collected stands for its tests."""
        own = self._by_test.get(test)
        return own or [
            one for name, some in self._by_test.items() if "::" not in name and holds(name, test) for one in some
        ]

    def order_around(self, attempt: Attempt) -> list[str]:
        """What ran before it in its process, itself, and one test of each file that was only imported by then."""
        ran = [one for one in self.result.attempts if one.worker == attempt.worker and "::" in one.test]
        tests = list(dict.fromkeys(one.test for one in ran if one.outcome is not Outcome.SKIPPED))
        return with_later_files(tests, attempt.test)

    @cached_property
    def _by_test(self) -> dict[str, list[Attempt]]:
        found: dict[str, list[Attempt]] = {}
        for attempt in self.result.attempts:
            found.setdefault(attempt.test, []).append(attempt)
        return found


class Venues:
    """Finds the venues of tests on this platform, and runs them as `reprieve run` would, storing nothing."""

    def __init__(
        self,
        site: TrialSite,
        runner: TrialRunner,
        ledger: Ledger,
        extra: tuple[str, ...],
        seed: int,
        meter: Meter | None,
    ) -> None:
        """`extra` are the flags that only this command has."""
        self.homeless: list[str] = []  # the tests that the last rehearsal found no real place for
        self.stays_near = False  # only the tests' neighbours run with them
        self._site = site
        self._runner = runner
        self._ledger = ledger
        self._seed = seed
        self._meter = meter
        project = self._as_asked = self._as_in_ci = ledger.project
        if extra:
            self._as_in_ci = Project(
                project.config._replace(pytest_args=project.config.pytest_args[: -len(extra)]), project.here
            )

    def cost_of(self, tests: Tests, waivers: bytes, meter: Meter) -> float:
        """Of one rehearsal, in the meter's unit. Stages that run side by side take less of the clock."""
        return self._cost(self._real(self._as_in_ci, tests, waivers), meter)

    def perform_all(self, tests: Tests, draft: Draft) -> list[Performance]:
        """A test that does not run as CI would start it gets this command's flags too, and at last its neighbours."""
        if self.stays_near:
            return self.perform(self._neighbourhoods(tests), draft)
        done = self.perform(self._real(self._as_in_ci, tests, draft.waivers), draft)
        done += self.perform(self._past_orders(tests, done), draft)
        if self._as_asked is not self._as_in_ci:
            done += self.perform(self._real(self._as_asked, _not_run(tests, done), draft.waivers), draft)
        self.homeless = list(left := _not_run(tests, done))
        return done + self.perform(self._neighbourhoods(left), draft)

    def perform_only(self, tests: Iterable[str], draft: Draft) -> list[Performance]:
        """These tests or files, and no neighbour."""
        return self.perform(self._neighbourhoods(dict.fromkeys(tests), are_alone=True), draft)

    def perform(self, venues: list[Venue], draft: Draft) -> list[Performance]:
        """Raises OutOfTime."""
        if not venues:
            return []
        if self._meter and self._cost(venues, self._meter) > self._meter.left():
            raise OutOfTime
        cancel = threading.Event()
        with self._site.leftovers.set_aside() as aside, ThreadPoolExecutor(self._site.runner.jobs) as threads:
            try:
                return list(threads.map(lambda venue: self._perform(venue, draft, aside, cancel), venues))
            finally:
                cancel.set()

    def _perform(self, venue: Venue, draft: Draft, aside: list[Path], cancel: threading.Event) -> Performance:
        folder, stage, meter = self._runner.new_folder(), venue.planned.stage, self._meter
        (path := folder / "waives.txt").write_bytes(draft.waivers)
        limit = stage.timeout or venue.project.config.runner.stage_timeout
        allowed = min(limit, max(meter.left(venue.start.gpus), 0.1)) if meter else limit
        planned = PlannedStage(
            stage._replace(timeout=allowed), [], venue.planned.entries, durations=venue.planned.durations
        )
        variables = {**self._runner.variables, **draft.variables, "PYTHONHASHSEED": str(self._seed)}
        context = StageContext(
            venue.project, self._site.runner, Flags(), folder, folder, path, path, cancel, False, variables
        )
        run = StageRun(context, StageResult(planned), {})
        run.run()
        run.tidy_up()
        if meter:
            meter.charge(run.result.seconds, venue.start.gpus)
        if allowed < limit and run.result.problems and run.result.seconds >= allowed:
            raise OutOfTime
        command = venue.start.launch.shell_line(venue.project.interpreter.pytest, self._seed, [f"--waives-file={path}"])
        if self._ledger.project.stage_named(venue.name):
            command = Launch().shell_line(
                ("reprieve", "run"), self._seed, [f"--stage-list={venue.name}", f"--waives-file={path}"]
            )
        return Performance(venue, run.result, folder, command, aside)

    def _cost(self, venues: list[Venue], meter: Meter) -> float:
        costs = [meter.cost(venue.seconds, venue.start.gpus) for venue in venues]
        return sum(costs) if meter.is_gpu_time else max([*costs, sum(costs) / self._site.runner.jobs])

    def _real(self, project: Project, tests: Tests, waivers: bytes) -> list[Venue]:
        if not tests:
            return []
        document = waiver_document(TextFile(waivers, project.config.waivers), project.dialect)
        splitter = splitter_for(project, PlanRequest(), document)
        if not project.config.stage_files():
            return self._whole_suites(project, tests, splitter)
        found = []
        for stage in project.suite.stages:
            if not self._is_here(stage) or self._site.cannot_run(stage):
                continue
            wanted = {entry.test for test in tests for entry, _ in project.lookup.overlaps(stage, Entry(test))}
            if wanted and not wanted.isdisjoint(entry.test for entry in splitter.entries(stage)):
                durations = splitter.durations(stage.platform) if splitter.is_by_tests(stage) else None
                here = stage._replace(platform=self._site.machine.given)
                planned = PlannedStage(here, [], splitter.entries(stage), durations=durations)
                found.append(Venue(stage.name, project, planned, splitter.seconds_of(stage) if self._meter else 0))
        return found

    def _is_here(self, stage: Stage) -> bool:
        """A machine with no name can stand in for any stage that asks for no hardware."""
        name = self._site.machine.given
        return stage.platform == name or not (name or stage.gpus or stage.sm or stage.command)

    def _whole_suites(self, project: Project, tests: Tests, splitter: Splitter) -> list[Venue]:
        """One for each set of flags that the tests have failed with: in one process, and with xdist if they had it."""
        flag_sets, found = list[tuple[str, ...]](), []
        for recorded in {setup.recorded: None for test, line in tests.items() for setup in self._setups(test, line)}:
            flags = _added_flags(project, recorded)
            flag_sets += [flags, (*flags, *worker_flags(recorded))]
        for flags in dict.fromkeys(flag_sets):
            stage = Stage(ONLY_STAGE, self._site.machine.given, pytest_args=flags)
            planned = PlannedStage(stage, [], [EVERYTHING, *self._terms(tests, None)])
            found.append(Venue("the whole suite", project, planned, splitter.seconds_of(stage) if self._meter else 0))
        return found

    def _past_orders(self, tests: Tests, done: list[Performance]) -> list[Venue]:
        """With no stages, only the history can tell that CI names other files than the suite's, or in another order."""
        project, orders, found = self._as_in_ci, [one.files for one in done], list[Venue]()
        if project.config.stage_files():
            return found
        lasts = filter(None, map(self._ledger.last_ordinary_result, tests))
        for report, process in {(one.report, one.process or 0): None for one in lasts}:
            ran = self._ledger.ran_in(report.id, process, with_skipped=True)
            files = [file for file in dict.fromkeys(map(file_of, ran)) if project.roots.locate(file)]
            if files and len(found) < _MOST_PAST_ORDERS and not any(_lies_within(files, one) for one in orders):
                orders.append(files)
                flags = _added_flags(project, report.launch.arguments if report.launch else ())
                stage = Stage(ONLY_STAGE, self._site.machine.given, pytest_args=flags)
                planned = PlannedStage(stage, [], [*map(Entry, files), *self._terms(tests, None)])
                found.append(Venue("the order of its last ordinary run", project, planned, sum(ran.values())))
        return found

    def _neighbourhoods(self, tests: Tests, *, are_alone: bool = False) -> list[Venue]:
        """Their files. Where no stage says what runs together, their folders."""
        groups: dict[object, tuple[TrialStart, list[str]]] = {}
        for test, line in tests.items():
            start = self._setups(test, line)[0].start
            groups.setdefault(start.key, (start, []))[1].append(test)
        found, own_flags = [], len(self._as_asked.config.pytest_args)
        for start, own in groups.values():
            files = list(map(file_of, own))
            folders = [] if start.stage else [file.rpartition("/")[0] for file in files if "/" in file]
            entries = [
                *map(Entry, own if are_alone else dict.fromkeys(folders + files)),
                *self._terms(own, start.stage),
            ]
            stage = (start.stage or Stage(ONLY_STAGE, self._site.machine.given))._replace(
                list=None,
                tests=tuple(entries),
                command=None,
                shard=1,
                shards=1,
                pytest_args=start.launch.arguments[own_flags:],
            )
            found.append(Venue("the company of its neighbours", self._as_asked, PlannedStage(stage, [], entries)))
        return found

    def _setups(self, test: str, line: Entry | None) -> list[Setup]:
        setups = [proof.setup for proof in self._ledger.standing(test, line).proofs]
        return [setup for setup in setups if setup.runs_on(self._ledger.origin.python)] or setups

    def _terms(self, tests: Iterable[str], stage: Stage | None) -> list[Entry]:
        entries = (self._ledger.setups.entry_of(test, stage) for test in tests)
        return [entry for entry in entries if entry.isolation or entry.timeout_minutes]


def _added_flags(project: Project, recorded: Sequence[str]) -> tuple[str, ...]:
    base = project.launch_of(None)
    return base.with_recorded(recorded).arguments[len(base.arguments) :]


def _lies_within(part: list[str], whole: list[str]) -> bool:
    """In the same order."""
    rest = iter(whole)
    return all(one in rest for one in part)


def _not_run(tests: Tests, done: list[Performance]) -> Tests:
    return {test: line for test, line in tests.items() if not any(_has_run(test, one) for one in done)}


def _has_run(test: str, performance: Performance) -> bool:
    attempts = performance.attempts_of(test)
    return any(one.outcome in PASSES or one.failure or one.protection == SKIP for one in attempts)
