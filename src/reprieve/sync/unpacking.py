"""Putting what the ref holds into the local history."""

import json
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

from reprieve.history import evidence
from reprieve.history.database import Database
from reprieve.history.environments import add_environment
from reprieve.history.exchange import Importer, KnownReport, known_reports, tests_that_failed_here
from reprieve.history.legs import Legs, sightings_in
from reprieve.history.main_branch import MainBranch
from reprieve.history.queries import StoredMachine
from reprieve.history.schema import COUNTS
from reprieve.project import Project
from reprieve.results.outcomes import WITHHELD, Failure
from reprieve.sync.archive import Archive, SharedReport
from reprieve.sync.launches import LaunchFilter
from reprieve.sync.layout import check_rows
from reprieve.sync.places import Place, places_in
from reprieve.sync.records import Cause, Environment, Report, Result, Start
from reprieve.sync.selection import Leg, Selection
from reprieve.sync.waived import WaivedTests

_AS_THEY_ARE = (
    *("identity", "source", "time", "commit_sha", "code", "branch", "stage", "platform", "platforms", "python"),
    *("build", "hash_seed", "problem", "is_trial", "has_company", "only_measures", "is_pruned"),
)

_Outcomes = dict[SharedReport, dict[str, int]]  # by test
_Places = dict[SharedReport, dict[str, Place]]


class Unpacker:
    """Adds reports and their results, within the caller's transaction. Doing it again adds nothing."""

    def __init__(self, project: Project, database: Database, archive: Archive, launches: LaunchFilter) -> None:
        self.received = 0
        self._project = project
        self._database = database
        self._archive = archive
        self._launches = launches
        self._importer = Importer(database)
        self._environment = cache(self._add_environment)
        self._launch_columns = cache(self._make_launch_columns)

    def unpack(self, reports: list[SharedReport], waived: WaivedTests) -> Selection:
        before = known_reports(self._database)
        new = [one for one in reports if one.record.identity not in before]
        self._importer.add_reports([self._row(one.record) for one in new], [one.run.key for one in new])
        self.received, known = len(new), known_reports(self._database)
        ids = {one: known[one.record.identity].id for one in reports if _may_be_filled(before.get(one.record.identity))}
        for shared, number in ids.items():  # which flags are the project's own depends on the checkout
            if (launch := self._launch_columns(shared.record.start)["launch"]) != known[shared.record.identity].launch:
                self._importer.set_launch(number, launch)
        selection = self._select(reports, waived)
        self._add_results(selection, ids, set(new))
        return selection

    def _select(self, reports: list[SharedReport], waived: WaivedTests) -> Selection:
        main, groups = MainBranch(self._project.config.mains), self._project.config.platforms
        legs = Legs(sightings_in(self._database, main, groups), groups)

        @cache
        def leg_of(machine: StoredMachine) -> Leg:
            names = tuple(legs.of(machine))
            scopes = waived.scopes_on(machine.traits(groups), *(legs.traits[name] for name in names))
            return Leg(names, machine.python, scopes)

        return Selection(self._archive, reports, waived, main, lambda report: leg_of(self._machine(report)))

    def _machine(self, report: Report) -> StoredMachine:
        versions = self._archive.named(Environment, report.versions).versions if report.versions else None
        environment = self._environment(report.versions)
        return StoredMachine(report.platform, report.platforms, report.python, environment, versions)

    def _add_results(self, selection: Selection, ids: dict[SharedReport, int], new: set[SharedReport]) -> None:
        asked = tests_that_failed_here(self._database) | evidence.released_tests(self._database)
        implied, places, rows = {}, {}, 0
        for shared, outcomes in selection.implied(asked):
            if shared not in ids:
                continue
            if shared in selection.whole or shared in selection.in_company:
                roster = [
                    row
                    for name in self._archive.stretches(shared.record.roster)
                    for row in self._archive.tests_in(name)
                ]
                around = None if shared in selection.whole else selection.in_company[shared]
                places[shared] = placed = places_in(shared, [row[0] for row in roster], around)
                outcomes |= {test: outcome for test, outcome, _ in roster if around is None or test in placed}
            implied[shared] = outcomes
            check_rows(rows := rows + len(outcomes), shared.path)
        spelt_out = {one: number for one, number in ids.items() if one in new or one in places}
        tests = self._add_tests(implied, spelt_out)
        self._add_implied(implied, ids, places, tests)
        self._add_spelt_out(spelt_out, new, places, tests)

    def _add_tests(self, implied: _Outcomes, spelt_out: Iterable[SharedReport]) -> dict[str, int]:
        needed = set[str]().union(*implied.values())
        stretches = set[str]().union(*map(self._archive.stretches, {one.record.roster for one in implied}))
        rostered = (row for name in stretches for row in self._archive.tests_in(name))
        is_node_id = {test: is_pytests for test, _, is_pytests in rostered if test in needed}
        is_node_id |= {one.test: one.is_node_id for shared in spelt_out for one in shared.record.results}
        return self._importer.add_tests(dict(sorted(is_node_id.items())))

    def _add_implied(
        self, implied: _Outcomes, ids: dict[SharedReport, int], places: _Places, tests: dict[str, int]
    ) -> None:
        bare, placed = self._importer.plain_results(), self._importer.plain_results("position", "process", "seconds")
        for shared, outcomes in implied.items():
            report, own = ids[shared], places.get(shared, {})
            for test in outcomes.keys() - {one.test for one in shared.record.results}:
                if test in own:
                    placed.add(tests[test], report, outcomes[test], *own[test])
                else:
                    bare.add(tests[test], report, outcomes[test])
        bare.flush()
        placed.flush()

    def _add_spelt_out(
        self, ids: dict[SharedReport, int], new: set[SharedReport], places: _Places, tests: dict[str, int]
    ) -> None:
        failures = {path: list(_failures_of(one)) for path, one in {one.path: one for one in ids}.items()}
        digest_of = self._importer.add_failures({one for own in failures.values() for one in own})
        digests = {path: [digest_of[one] for one in own] for path, own in failures.items()}
        results, attempts = self._importer.results(), self._importer.attempts()
        for shared, report in ids.items():
            own, placed = digests[shared.path], places.get(shared, {})
            for one in shared.record.results:
                test, failure = tests[one.test], own[one.errors[0].cause] if one.errors else None
                position, process, _ = placed.get(one.test, (None, None, None))
                ending = (one.outcome, one.attempts, one.seconds, failure, _says_nothing(shared, one), one.xfail)
                results.add(test, report, *ending, position, process)
                for error in one.errors if shared in new else ():
                    attempts.add(report, error.position, test, error.outcome, own[error.cause], error.culprit)
        results.flush()
        attempts.flush()

    def _row(self, report: Report) -> dict[str, object]:
        return {
            **{name: getattr(report, name) for name in _AS_THEY_ARE},
            **dict(zip(COUNTS, report.counts, strict=True)),
            **self._launch_columns(report.start),
            "untracked": json.dumps(report.untracked) if report.untracked else None,
            "environment": self._environment(report.versions),
            "is_dirty": False,
            "is_synced": True,
        }

    def _make_launch_columns(self, start: Start | None) -> dict[str, str | None]:
        if start is None:
            return {"launch": None, "told_launch": None}
        return {"launch": self._launches.runnable(start.launch).as_json(), "told_launch": start.launch.as_json()}

    def _add_environment(self, name: str | None) -> int | None:
        if name is None:
            return None
        return add_environment(self._database.connection, self._archive.named(Environment, name).versions)


def _may_be_filled(before: KnownReport | None) -> bool:
    return before is None or (before.is_synced and not before.is_pruned)


def _says_nothing(shared: SharedReport, result: Result) -> bool:
    """Without its text, an infrastructure failure would be taken for the test's own."""
    if result.is_collateral or not result.errors or (shared.detail and shared.detail.texts):
        return result.is_collateral
    return shared.run.causes[result.errors[0].cause].is_machines


def _failures_of(shared: SharedReport) -> Iterator[Failure]:
    """Of its whole run."""
    if not (shared.detail and shared.detail.texts):
        return map(_withheld, shared.run.causes)
    return (
        Failure(cause.type, one.message, one.text, cause.phase, cause.timed_out, one.output, cause.shared_by)
        for cause, one in zip(shared.run.causes, shared.detail.texts, strict=True)
    )


@lru_cache(maxsize=10_000)
def _withheld(cause: Cause) -> Failure:
    frames = "".join(f'  File "{name}"\n' for name in cause.files)
    return Failure(cause.type, WITHHELD + cause.digest, frames, cause.phase, cause.timed_out, "", cause.shared_by)
