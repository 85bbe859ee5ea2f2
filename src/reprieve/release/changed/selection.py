"""The tests that a change adds or edits, and their neighbours: the source proposes files, and pytest collects them."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.files import read_bytes
from reprieve.machine import Machine
from reprieve.project import Project
from reprieve.release.changed.collecting import Collector
from reprieve.release.changed.comparison import Collected, Comparison
from reprieve.release.changed.fork import Fork
from reprieve.release.changed.layout import Layout
from reprieve.release.trials.readings import TrialRecord
from reprieve.runners.collection import Expansion, waiver_of
from reprieve.runners.trials import TrialRunner
from reprieve.source.uses.syntax import Parser
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of, holds

_NEAREST_FILES = 4  # in a changed test's folder, whose tests are its neighbours too
_HAS_A_TEST = re.compile(rb"\bdef test")


@dataclass
class Selection:
    """What there is to try."""

    records: list[TrialRecord] = field(default_factory=list)  # some have their verdict already
    reasons: dict[str, str] = field(default_factory=dict)  # why each counts as changed
    neighbours: dict[str, list[str]] = field(default_factory=dict)  # by file: unchanged tests, nearest first
    order: list[str] = field(default_factory=list)  # of all those tests, as pytest collects them
    not_followed: list[str] = field(default_factory=list)


class Selector:
    """Compares the work tree with the fork point. A file has a name in git, and an id among the tests."""

    def __init__(
        self, project: Project, machine: Machine, runner: TrialRunner, fork: Fork, within: list[str], seconds: float
    ) -> None:
        """`within` limits the choice, and `seconds` each collection."""
        assert project.code.top
        self._project = project
        self._top = project.code.top
        self._machine = machine
        self._matcher = project.matcher()
        self._runner = runner
        self._fork = fork
        self._within = within
        self._layout = Layout(project.config, self._top)
        self._here, self._there = Collector(runner, within, seconds), Collector(fork.runner, within, seconds)
        self._ids: dict[str, str] = {}  # by name

    def select(self, changed: list[str]) -> Selection:
        parser = Parser(self._project.interpreter.path)
        comparison = Comparison(self._top, self._fork.top, changed, self._layout, parser)
        files = self._wanted([*comparison.changed_files, *comparison.files_reached()])
        nearby = {name: self._wanted(self._files_beside(name)) for name in files if (self._top / name).is_file()}
        to_import = list(dict.fromkeys([*nearby, *self._wanted(comparison.importers())]))
        every = [*to_import, *(one for names in nearby.values() for one in names)]
        now = self._here.collect({name: self._ids[name] for name in every})
        before = self._collect_at_fork([*files, *(name for name in to_import if now[name].uncollected)])
        unchanged = {name: one for name, one in now.items() if name not in files}
        self._fork.note_tests(test for one in (unchanged | before).values() for test in one.tests)

        found = Selection(not_followed=comparison.not_followed())
        for test, reason in comparison.reasons(self._by_name(now, nearby), self._by_name(before, files)).items():
            found.reasons[self._ids[file_of(test)] + test[len(file_of(test)) :]] = reason
        found.order = [test for name in sorted(now) for test in now[name].tests]
        self._add_tests(found, nearby, now)
        causes: set[str] = set()
        for name in to_import:
            if name in changed or not causes.issuperset(now[name].uncollected.values()):
                found.records += self._uncollected(name, now[name], before.get(name), is_changed=name in changed)
                causes.update(now[name].uncollected.values())
        if not any(record.first_failure for record in found.records):
            doubt = "it is not valid Python, and no test was seen to import it"
            found.records += (TrialRecord(name, doubt=doubt) for name in comparison.unparsed() if name not in files)
        return found

    def _add_tests(self, found: Selection, nearby: dict[str, list[str]], now: dict[str, Expansion]) -> None:
        lines = {test: self._waiver(test) for test in found.order}
        unfit = {test for test in found.order if lines[test] or self._runner.entry_of(test, None).isolation}
        for test in filter(self._is_within, found.reasons):
            doubt = "it is waived, so it is not tried; `reprieve verify TEST` tries it" if lines[test] else None
            found.records.append(TrialRecord(test, lines[test], doubt=doubt))
        for name, files in nearby.items():
            tests = (test for one in (name, *files) for test in now[one].tests)
            found.neighbours[self._ids[name]] = [one for one in tests if one not in found.reasons and one not in unfit]

    def _uncollected(
        self, name: str, now: Expansion, before: Expansion | None, *, is_changed: bool
    ) -> Iterable[TrialRecord]:
        if is_changed and not now.ids and self._layout.is_test_file(name) and self._has_a_test(name):
            doubt = "pytest finds no test in it; if its search does not go there, name the folder"
            yield TrialRecord(self._ids[name], doubt=doubt)
        for node, cause in now.uncollected.items():
            is_old = before is not None and cause in map(self._as_if_here, before.uncollected.values())
            is_meant = cause.startswith("skipped: ") or self._waiver(node)
            if not (is_old or is_meant):
                yield self._here.failed_import(node, cause)
            elif is_changed or not is_meant:  # the fork point may have imported today's installed package
                yield TrialRecord(node, doubt=f"it is not collected here{', nor at the fork point' * is_old} ({cause})")

    def _has_a_test(self, name: str) -> bool:
        return bool(_HAS_A_TEST.search(read_bytes(self._top / name)))

    def _waiver(self, test: str) -> Entry | None:
        return waiver_of(test, (), self._matcher, self._machine, self._here.collection)

    def _as_if_here(self, text: str) -> str:
        return text.replace(str(self._fork.top), str(self._top))

    def _wanted(self, names: Iterable[str]) -> list[str]:
        found = []
        for name in names:
            ids = self._project.roots.ids_of(self._top / name)
            if ids and (not self._within or any(holds(file_of(path), ids[0]) for path in self._within)):
                self._ids[name] = ids[0]
                found.append(name)
        return found

    def _is_within(self, test: str) -> bool:
        return not self._within or any(holds(path, test) for path in self._within)

    def _files_beside(self, name: str) -> list[str]:
        folder = Path(name).parent
        names = ((folder / one).as_posix() for one in os.listdir(self._top / folder))
        places = {one: index for index, one in enumerate(sorted({name, *filter(self._layout.is_test_file, names)}))}
        return sorted(places, key=lambda one: abs(places[one] - places[name]))[1 : 1 + _NEAREST_FILES]

    def _collect_at_fork(self, names: list[str]) -> dict[str, Expansion]:
        files = {name: self._ids[name] for name in names if (self._fork.top / name).is_file()}
        with suppress(ReprieveError):
            return self._there.collect(files)
        return {name: Expansion(uncollected={name: "pytest could not start"}) for name in files}

    def _by_name(self, expansions: dict[str, Expansion], names: Iterable[str]) -> Collected:
        """With ids that begin with the files' names. A parameter may hold the path of the checkout."""
        found: dict[str, list[str] | None] = {}
        for name in filter(expansions.__contains__, names):
            tests = [name + self._as_if_here(test[len(file_of(test)) :]) for test in expansions[name].tests]
            found[name] = None if expansions[name].uncollected and not tests else tests
        return found
