"""Trying an audit's edit with pytest before it stands. What would change more than is meant is taken out of it."""

import itertools
from collections.abc import Callable, Iterable
from contextlib import suppress

from reprieve.errors import ReprieveError
from reprieve.plugin.audit.records import ADDED
from reprieve.project import Project
from reprieve.release.audit.census import Census, variables_for
from reprieve.release.audit.editing import MarkEdit, MarkEditor, in_place
from reprieve.release.audit.finding import Found
from reprieve.release.audit.marks import Mark
from reprieve.release.rehearsal.venues import Draft, Performance, Venues
from reprieve.release.trials.meter import Meter
from reprieve.release.trials.replay import OutOfTime
from reprieve.results.outcomes import FAILURES, Failure, Outcome
from reprieve.runners.trials import TrialRunner
from reprieve.waivers.document import load_waivers
from reprieve.waivers.editing import Edit
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of

_MORE_SEEDS = 4  # under which an error's text is sampled, since that of a set varies


class EditCheck:
    """Compares collections and runs of the project as it is, and with the edit in place."""

    def __init__(
        self, project: Project, found: Found, runner: TrialRunner, venues_for: Callable[[int, Meter | None], Venues]
    ) -> None:
        """`venues_for` is given a hash seed."""
        self._project = project
        self._found = found
        self._runner = runner
        self._venues_for = venues_for
        self._seeds = itertools.count(1)

    def sound_part(self, edit: MarkEdit, editor: MarkEditor, for_the_suite: Meter | None) -> MarkEdit:
        if not edit.lines:
            return edit
        stale = [mark for mark, lines in edit.lines.items() if not lines]
        adopted = [mark for mark, lines in edit.lines.items() if lines]
        files = sorted(self._files_reached_by(edit))
        before = _outcomes(self._run(files, self._draft(MarkEdit())))
        if expecting := [mark for mark in adopted if not mark.prevents_run]:
            edit = editor.plan(stale, adopted, self._failures_without(expecting, files, for_the_suite))
        while edit.lines:
            with in_place(edit):
                faults = self._faults_in_collection(edit, files) or self._faults_in_run(edit, files, before)
            if not faults:
                break
            for mark, fault in faults.items():
                mark.left_because = fault
            edit = editor.without({mark: lines for mark, lines in edit.lines.items() if mark not in faults})
        return edit

    def _failures_without(self, marks: list[Mark], files: list[str], meter: Meter | None) -> dict[str, list[Failure]]:
        """An error may be another in company than alone. The suite runs too, if there is a meter and it has room."""
        tests, draft = [test for mark in marks for test in mark.tests], self._draft(MarkEdit(), marks)
        done = [one for own in (files, *[tests] * _MORE_SEEDS) for one in self._run(own, draft)]
        if meter:
            with suppress(OutOfTime):
                done += self._venues_for(next(self._seeds), meter).perform_all(dict.fromkeys(tests), draft)
        found: dict[str, list[Failure]] = {}
        for attempt in (attempt for one in done for attempt in one.failed):
            found.setdefault(attempt.test, []).extend(filter(None, [attempt.failure]))
        return found

    def _files_reached_by(self, edit: MarkEdit) -> set[str]:
        reached = {*edit.new, *self._found.importers.of(edit.new)}
        names = {name for path in reached for name in self._project.roots.ids_of(path)[:1]}
        return (names & self._found.census.calls.keys()) | {file_of(test) for mark in edit.lines for test in mark.tests}

    def _faults_in_collection(self, edit: MarkEdit, files: list[str]) -> dict[Mark, str]:
        """The same tests have to be there, with the same marks but those that go."""
        before, after, own = self._found.census, Census(self._runner), set(files)
        try:
            after.collect(map(Entry, files))
        except ReprieveError as error:
            return dict.fromkeys(edit.lines, f"with the edit, {error.message}")
        expected = _marked([mark for mark in before.marks.values() if mark not in edit.lines], own)
        changed = {one[0] for one in expected ^ _marked(after.marks.values(), own)}
        changed |= {test for test in before.collected if file_of(test) in own} - after.collected
        changed |= after.broken.keys() - before.broken.keys()
        return self._blame(edit, {test: f"the edit would change more than meant for {test}" for test in changed})

    def _faults_in_run(self, edit: MarkEdit, files: list[str], before: dict[str, Outcome]) -> dict[Mark, str]:
        adopted = {test for mark, lines in edit.lines.items() if lines for test in mark.tests}

        def differences() -> dict[str, str]:
            after, found = _outcomes(self._run(files, self._draft(edit))), {}
            for test in after.keys() | adopted:
                old, new = before.get(test, Outcome.NOT_RUN), after.get(test, Outcome.NOT_RUN)
                is_same = old is new and old in (Outcome.SKIPPED, Outcome.XFAILED)
                if (test in adopted and not is_same) or (new in FAILURES and old not in FAILURES):
                    found[test] = f"the result of {test} is {old} without the edit, and {new} with it"
            return found

        found = differences()
        if found.keys() - adopted:  # a second look, in case another test is flaky
            again = differences()
            found = {test: fault for test, fault in found.items() if test in adopted or test in again}
        return self._blame(edit, found)

    def _blame(self, edit: MarkEdit, faults: dict[str, str]) -> dict[Mark, str]:
        """The test's own marks; or else those in its file; or else all."""
        found: dict[Mark, str] = {}
        for test, fault in sorted(faults.items(), reverse=True):
            path = self._project.roots.locate(test)
            own = [mark for mark in edit.lines if test in mark.tests]
            near = [mark for mark in edit.lines if path and mark.spot.path == path.resolve()]
            found |= dict.fromkeys(own or near or edit.lines, fault)
        return found

    def _run(self, tests: list[str], draft: Draft) -> list[Performance]:
        return self._venues_for(next(self._seeds), None).perform_only(tests, draft)

    def _draft(self, edit: MarkEdit, off: Iterable[Mark] = ()) -> Draft:
        waivers = Edit(load_waivers(self._project.config, missing_ok=True))
        edit.add_to(waivers)
        return Draft(waivers.result(), variables_for(self._runner, off))


def _outcomes(done: list[Performance]) -> dict[str, Outcome]:
    """A flaky test passes now and then, under its mark and under its line."""
    attempts = (attempt for one in done for attempt in one.result.attempts)
    return {one.test: Outcome.XFAILED if one.outcome is Outcome.XPASSED else one.outcome for one in attempts}


def _marked(marks: Iterable[Mark], files: set[str]) -> set[tuple[str, str, str]]:
    """Less the marks that code adds, since some come only as a test runs."""
    written = (mark for mark in marks if mark.form != ADDED)
    return {(test, one.spot.kind, one.form) for one in written for test in one.tests if file_of(test) in files}
