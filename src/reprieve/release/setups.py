"""Where a test has to be proven: under the Python and the arguments that it failed with, started as its stage would."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

from reprieve.history.legs import RECENT_SECONDS
from reprieve.history.queries import StoredReport, StoredResult
from reprieve.history.schema import PASSED
from reprieve.project import Project
from reprieve.results.conditions import Launch, options_in
from reprieve.runners.trials import TrialStart
from reprieve.suite.lists import load_lists
from reprieve.suite.stages import Stage
from reprieve.suite.stages.lookup import OverlapIndex
from reprieve.waivers.arguments import other_options
from reprieve.waivers.dialects import TREE
from reprieve.waivers.entry import Entry


class Setup(NamedTuple):
    """What has to be the same for a pass to say anything about a failure."""

    python: str | None  # None: any
    start: TrialStart
    recorded: tuple[str, ...] = ()  # the flags in `start` that come from a journal
    told: Launch | None = None  # how it failed elsewhere, if that was with flags that no trial here may be given
    words: int = 0  # how many its journal recorded, given here or not

    @property
    def key(self) -> tuple[str | None, object]:
        return self.python, _essence(self.told or self.start.launch)

    @property
    def missing_flags(self) -> set[str]:
        if self.told is None:
            return set()
        return set(options_in(self.told.arguments)) - set(options_in(self.start.launch.arguments))

    def runs_on(self, python: str | None) -> bool:
        return self.python in (None, python) and self.told is None


_essence = cache(lambda launch: launch.essence)


class Setups:
    """Works setups out from today's stages and lists, so that a fix to a stage is a fix too."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._stages = project.suite.stages if project.config.stage_files() else []
        self.stage_of = cache(self._stage_of)
        self._setup = cache(self._make_setup)

    def usual(self, entry: Entry, platform: str | None) -> Setup:
        """For a test of which the history knows nothing."""
        return self._setup(entry, platform, None, None, (), ())

    def of_report(self, test: str, report: StoredReport, platform: str) -> Setup:
        recorded = report.launch.arguments if report.launch else ()
        told = report.told_launch.arguments if report.told_launch else recorded
        return self._setup(Entry(test), platform, report.python, report.stage, recorded, told)

    def needed(
        self, test: str, platform: str, failed: Sequence[StoredReport], seen: Sequence[StoredResult]
    ) -> list[Setup]:
        """`failed` are the reports with its failures, and `seen` all its results; both oldest first."""
        since = seen[-1].report.time - RECENT_SECONDS if seen else 0
        recent = [one for one in seen if one.report.time > since]
        ordinary = [one for one in recent if not one.report.is_trial]
        living = self._of_reports(test, [one.report for one in ordinary], platform)
        found = self._of_reports(test, [one for one in failed if not one.is_trial], platform)
        if living:  # with no ordinary run lately, nothing is known to have been retired
            found = {key: setup for key, setup in found.items() if key in living}
        if not found:  # it may fail on any Python that has not just seen it pass, and likeliest with the most flags
            has_passed = {one.report.python: one.outcome == PASSED for one in ordinary}
            by_python = {one.python: one for one in sorted(living.values(), key=lambda one: one.words)}
            needed = (one._replace(python=None) if has_passed[one.python] else one for one in by_python.values())
            found = {setup.key: setup for setup in needed}
        usual, setups = self.usual(Entry(test), platform), list(found.values())
        pythons = {one.python for one in failed if one.is_trial} & {one.report.python for one in recent}
        for python in sorted(filter(None, pythons - {one.python for one in setups})):
            setups.append((setups[0] if setups else usual)._replace(python=python))
        # A report that names no Python is most likely from one that is known.
        named = {one.key[1] for one in setups if one.python}
        return [one for one in setups if one.python or one.key[1] not in named] or [usual]

    def _of_reports(self, test: str, reports: list[StoredReport], platform: str) -> dict[object, Setup]:
        kinds = {(one.python, one.stage, one.whole_launch): one for one in reports}.values()
        return {setup.key: setup for setup in (self.of_report(test, one, platform) for one in kinds)}

    def admits(self, test: str, setup: Setup, report: StoredReport, platform: str) -> bool:
        """Whether a pass in that report could have shown a failure of this setup. What is unknown is taken to agree."""
        if setup.python and report.python not in (None, setup.python):
            return False
        if report.is_trial:
            is_built = report.build in (None, self._project.build_key)
            return is_built and (report.launch is None or _essence(report.whole_launch) == setup.key[1])
        if report.launch is None and self._project.stage_named(report.stage) is None:
            return True
        own = self.of_report(test, report, platform)
        # A failure from JUnit XML has no flags on record, so those of a journal are no difference.
        return own.key[1] == setup.key[1] or (not setup.python and own.start.stage is setup.start.stage)

    def entry_of(self, test: str, stage: Stage | None) -> Entry:
        """With the time limit and the isolation that its stage's list gives it, or else any list."""
        listed = self._listed(Entry(test), stage)
        minutes = max((entry.timeout_minutes or 0 for entry in listed), default=0)
        return Entry(test, timeout_minutes=minutes or None, isolation=any(entry.isolation for entry in listed))

    def _make_setup(
        self,
        entry: Entry,
        platform: str | None,
        python: str | None,
        stage_name: str | None,
        recorded: tuple[str, ...],
        told: tuple[str, ...],
    ) -> Setup:
        stage = self._project.stage_named(stage_name)
        if stage and self._project.lookup.overlaps(stage, entry):
            recorded = told = ()  # its stage says how it runs today
        elif not (stage and stage.command):
            stage = self.stage_of(entry, platform)
        options = next(filter(None, map(other_options, self._listed(entry, stage))), ())
        usual = self._project.launch_of(stage, options)
        launch, whole = usual.with_recorded(recorded), usual.with_recorded(told)
        differs = _essence(whole) != _essence(launch)
        return Setup(python, TrialStart(launch, stage), recorded, whole if differs else None, len(told))

    def _stage_of(self, entry: Entry, platform: str | None) -> Stage | None:
        """The smallest stage of the platform that has the test, or else the smallest of all."""
        own = [stage for stage in self._stages if stage.platform == platform]
        having = [stage for stage in own if self._project.lookup.overlaps(stage, entry)]
        usable = having or [stage for stage in own if not stage.command]
        return min(usable, key=lambda stage: (stage.nodes, stage.gpus or 0), default=None)

    def _listed(self, entry: Entry, stage: Stage | None) -> list[Entry]:
        pairs = self._project.lookup.overlaps(stage, entry) if stage else []
        return [listed for listed, _ in pairs or self._all_lists.of(entry)]

    @cached_property
    def _all_lists(self) -> OverlapIndex:
        return OverlapIndex(load_lists(self._project.config).entries, TREE)
