"""The marks that an audit is about: those of the named tests, each with every test that it covers."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from reprieve.errors import ReprieveError, place
from reprieve.git import last_changes
from reprieve.git.revisions import UNSHALLOW, Repository
from reprieve.plugin.audit.records import ADDED
from reprieve.project import Project
from reprieve.release.audit.census import Census
from reprieve.release.audit.importers import Importers
from reprieve.release.audit.marks import Mark
from reprieve.release.trials.meter import Meter
from reprieve.runners.trials import TrialRunner
from reprieve.suite.stages.loading import EVERYTHING
from reprieve.text import counted
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import WHOLE_SUITE, file_of, id_key, lineage, split_parameters

_SHARE_FOR_WATCHING = 0.25  # of the budget


@dataclass
class Found:
    """All that is known before a mark is turned off."""

    census: Census
    importers: Importers
    marks: list[Mark] = field(default_factory=list)  # the unconditional ones, in the order of the source
    conditional: int = 0
    calls: int = 0
    broken: dict[str, str] = field(default_factory=dict)  # of the named files
    is_whole_suite: bool = True
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def seen_classes(self) -> set[str]:
        tests = self.census.collected.union(*(mark.tests for mark in self.census.marks.values()))
        return {name for test in tests for name in split_parameters(test)[0].split("::")[1:-1]}


class MarkFinder:
    """Collects the named tests, then whatever else may share their marks."""

    def __init__(self, project: Project, runner: TrialRunner, targets: Sequence[Entry]) -> None:
        self._project = project
        self._targets = targets
        self._named = {id_key(target.test) for target in targets} or {WHOLE_SUITE}
        self._census = Census(runner)
        self.found = Found(self._census, Importers(project.config.folder), is_whole_suite=WHOLE_SUITE in self._named)

    def collect(self) -> None:
        for target in self._targets:
            if target.selection or not self._project.roots.locate(target.test):
                folders = ", ".join(map(place, self._project.roots.folders))
                raise ReprieveError(f"{target.test} is no file, folder or test under {folders}")
        census = self._census
        census.collect(self._targets or self._whole_suite())
        self.found.broken = dict(census.broken)
        self.found.calls = sum(census.calls.values())
        for name in sorted(self._named - {one for test in census.collected for one in lineage(test)}):
            self._explain_lack_of_tests(name)

    def complete(self, meter: Meter) -> None:
        found, census = self.found, self._census
        if not found.is_whole_suite:
            census.collect(self._relatives([mark for mark in self._own_marks() if not mark.is_conditional]))
        skipped = {test for mark in census.marks.values() if _always_skips(mark) for test in mark.tests}
        watched = [test for test in census.may_add_marks if self._is_named(test) and test not in skipped]
        if left := census.watch(watched, meter.deadline(meter.total * _SHARE_FOR_WATCHING)):
            tests = counted(len(left), "test")
            found.warnings.append(f"{tests} may add marks as they run, and had no turn; raise --budget")
        own = sorted(self._own_marks(), key=lambda mark: mark.spot)
        found.marks = [mark for mark in own if not mark.is_conditional]
        found.conditional = len(own) - len(found.marks)
        for mark in found.marks:
            mark.bugs = self._project.bugs.in_text(mark.reason) or self._project.bugs.in_text(mark.comment)
        self._date()

    def _whole_suite(self) -> list[Entry]:
        """Stages say what the suite is. Without any, pytest's settings do."""
        suite = self._project.suite
        listed = [entry for stage in suite.stages for entry in suite.entries(stage)]
        files = {file_of(path) for entry in listed for path in entry.paths if self._project.roots.locate(path)}
        return [EVERYTHING] if WHOLE_SUITE in files or not files else list(map(Entry, sorted(files)))

    def _explain_lack_of_tests(self, target: str) -> None:
        census, where = self._census, "here" if target == WHOLE_SUITE else f"in {target}"
        causes = [f"{name} does not import: {error}" for name, error in census.broken.items()]
        causes += [f"{name} is skipped whole: {reason}" for name, reason in census.absent.items()]
        if not census.collected:
            raise ReprieveError("; ".join([f"pytest collects no test {where}", *causes[:3]]))
        self.found.warnings.append(f"pytest collects no test {where}")

    def _is_named(self, test: str) -> bool:
        return not self._named.isdisjoint(lineage(test))

    def _own_marks(self) -> list[Mark]:
        return [mark for mark in self._census.marks.values() if any(map(self._is_named, mark.tests))]

    def _relatives(self, marks: list[Mark]) -> list[Entry]:
        """The test files, not collected yet, that have or import the file of one of these marks."""
        census, homes = self._census, {mark.spot.path for mark in marks if mark.form != ADDED}
        paths = homes | self.found.importers.of(homes)
        own = (path for path in paths if any(fnmatch(path.name, pattern) for pattern in census.patterns))
        files = {name for path in own for name in self._project.roots.ids_of(path)[:1]}
        return list(map(Entry, sorted(files.difference(census.calls, census.broken, census.absent))))

    def _date(self) -> None:
        if not self._project.code.head:
            self.found.warnings.append("there is no git history here, so no mark has an age, and none can be edited")
            return
        if Repository(self._project.config.folder).is_shallow:
            self.found.warnings.append(f"this shallow clone cannot tell how old a mark is; {UNSHALLOW}")
            return
        lines: dict[Path, set[int]] = {}
        for mark in self.found.marks:
            lines.setdefault(mark.spot.path, set()).add(mark.spot.line)
        with ThreadPoolExecutor() as threads:
            commits = dict(zip(lines, threads.map(last_changes, lines, lines.values()), strict=True))
        for mark in self.found.marks:
            commit = commits[mark.spot.path].get(mark.spot.line)
            mark.since = commit.day if commit else None


def unseen_tests(mark: Mark, found: Found, project: Project) -> str | None:
    """Why the mark may cover more tests than pytest has shown."""
    reached = {mark.spot.path, *found.importers.of([mark.spot.path])}
    if not found.is_whole_suite and any(one.name == "conftest.py" or one in found.census.plugins for one in reached):
        return "a conftest or a plugin may give it to other tests than these; audit the whole suite"
    holders = {one for path in reached for name in project.roots.ids_of(path) for one in lineage(name)}
    for name in sorted(holders & {file_of(one) for one in (*found.census.broken, *found.census.absent)}):
        return f"{name} may share it, and cannot run here"
    heirs = found.importers.last_heirs(mark.in_class, reached) if mark.in_class else set()
    if heirs := heirs - found.seen_classes:
        return f"the class {min(heirs)} may inherit it, and pytest does not collect that here"
    return None


def _always_skips(mark: Mark) -> bool:
    return mark.prevents_run and not mark.is_conditional
