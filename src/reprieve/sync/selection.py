"""Which of the passes and skips that rosters stand for become rows here. All of them would be millions."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from reprieve.history.legs import RECENT_SECONDS
from reprieve.history.main_branch import MainBranch
from reprieve.history.queries import RECENT
from reprieve.history.schema import FAILED, FLAKY, PASSED
from reprieve.results.conditions import Conditions
from reprieve.results.kinds import looks_like_outage
from reprieve.sync.archive import Archive, SharedReport
from reprieve.sync.layout import check_rows
from reprieve.sync.records import Report, Result, Tests
from reprieve.sync.waived import WaivedTests

_NEWEST_FAILING = 5  # reports that are taken whole, for `reproduce`
_essence = cache(lambda start: start and start.launch.essence)


class Leg(NamedTuple):
    """Where a report ran."""

    names: tuple[str, ...]  # one, unless too little is known of its machine
    python: str | None
    scopes: frozenset[str | None]  # of the list's lines that may hold there


class Selection:
    """Every result that a report spells out is taken. This chooses among the others."""

    def __init__(
        self,
        archive: Archive,
        reports: Sequence[SharedReport],
        waived: WaivedTests,
        main: MainBranch,
        leg_of: Callable[[Report], Leg],
    ) -> None:
        """`reports` are oldest first."""
        self._archive = archive
        self._ordinary = [one for one in reports if not one.record.is_trial]
        self._waived = waived
        self._leg = {one: leg_of(one.record) for one in self._ordinary}
        is_mains = cache(lambda commit, branch: main.has(Conditions(commit, branch)))
        self._mains = {one for one in self._ordinary if is_mains(one.record.commit_sha, one.record.branch)}

    @cached_property
    def last_failures(self) -> list[tuple[SharedReport, Result]]:
        """Each waived test's, on each leg and in each setup. Trials replay its company, and parole reads its text."""
        last = {}
        for shared in self._ordinary:
            report = shared.record
            where = (self._leg[shared], shared in self._mains, report.stage, _essence(report.start), _is_outage(report))
            for result in report.results:
                if result.errors and self._waived.lines_of(result.test):
                    is_doubtful = result.is_collateral or shared.run.causes[result.errors[0].cause].is_machines
                    last[result.test, where, is_doubtful, _has_failed(result)] = shared, result
        return list(last.values())

    @cached_property
    def whole(self) -> set[SharedReport]:
        """The reports of which every result is taken. They tell where any test last passed, and in what order."""
        newest = {(self._leg[one], one in self._mains, one.record.stage): one for one in self._ordinary}
        since = self._ordinary[-1].record.time - RECENT_SECONDS if self._ordinary else 0
        living = (one for one in newest.values() if one.record.time > since)
        failing = [one for one in self._ordinary if one.record.counts[FAILED] and one.record.time > since]
        return {*living, *failing[-_NEWEST_FAILING:]}

    @cached_property
    def in_company(self) -> dict[SharedReport, set[str]]:
        """The tests of whose process every result is taken, by report."""
        found: dict[SharedReport, set[str]] = {}
        for shared, result in self.last_failures:
            if result.follows_others:
                found.setdefault(shared, set()).add(result.test)
        return found

    def implied(self, also: Set[str]) -> Iterator[tuple[SharedReport, dict[str, int]]]:
        """For each report, the chosen tests and their outcomes. `also` are tests that verdicts may be asked for.

        A waived test gets every pass. Any test of interest gets the results that verdicts look at, and the first pass
        after each failure: without that, a flaky test would look as if it had always failed, and take the short route.
        """
        every = set[str]().union(*(one.ids for one in self._archive.all_of(Tests).values()))
        listed, wanted = list(filter(self._waived.lines_of, every)), {*also, *self._failing()}
        scopes = {leg.scopes for leg in self._leg.values()}
        waived_under = {one: {test for test in listed if self._waived.has(test, one)} for one in scopes}
        readers = {one: self._reader(wanted | waived_under[one]) for one in scopes}

        def outcomes_in(shared: SharedReport) -> dict[str, int]:
            return readers[self._leg[shared].scopes](shared.record.roster)

        recent = self._recent(outcomes_in)
        awaited: dict[Leg, set[str]] = defaultdict(set)
        for shared in self._ordinary:
            outcomes, spelt_out = outcomes_in(shared), shared.record.results
            waiting = awaited[self._leg[shared]] if shared in self._mains and not shared.record.only_measures else set()
            waived = waived_under[self._leg[shared].scopes]
            passes = {test for test in outcomes.keys() & (waived | waiting) if outcomes[test] == PASSED}
            chosen = passes.union(recent.get(shared, ())).difference(one.test for one in spelt_out)
            waiting -= passes & chosen
            waiting.update(one.test for one in spelt_out if _has_failed(one))
            yield shared, {test: outcomes[test] for test in chosen}

    def _failing(self) -> Iterator[str]:
        """An outage, or a branch that breaks everything, says nothing of its tests."""
        for shared in self._ordinary:
            if (shared in self._mains or shared in self.whole) and not _is_outage(shared.record):
                yield from (one.test for one in shared.record.results if _has_failed(one))

    def _reader(self, tests: Set[str]) -> Callable[[str | None], dict[str, int]]:
        """It tells what a roster says of these tests."""

        @cache
        def in_stretch(name: str) -> dict[str, int]:
            return {test: outcome for test, outcome, _ in self._archive.tests_in(name) if test in tests}

        @lru_cache(maxsize=256)
        def in_roster(name: str | None) -> dict[str, int]:
            found: dict[str, int] = {}
            for stretch in self._archive.stretches(name):
                found |= in_stretch(stretch)
            return found

        return in_roster

    def _recent(self, outcomes_in: Callable[[SharedReport], dict[str, int]]) -> dict[SharedReport, Set[str]]:
        """On each leg, a test's last results: as many as triage reads, and all of its last 30 days."""
        found: dict[SharedReport, Set[str]] = {}
        seen: dict[tuple[Leg, str], tuple[int, float]] = {}
        sated: dict[Leg, set[str]] = defaultdict(set)
        rows = 0
        for shared in reversed(self._ordinary):
            leg, time = self._leg[shared], shared.record.time
            found[shared] = outcomes_in(shared).keys() - sated[leg]
            check_rows(rows := rows + len(found[shared]), shared.path)
            for test in found[shared]:
                number, newest = seen.get((leg, test), (0, time))
                seen[leg, test] = number + 1, newest
                if number >= RECENT and time < newest - RECENT_SECONDS:
                    sated[leg].add(test)
        return found


def _has_failed(result: Result) -> bool:
    return result.outcome in (FAILED, FLAKY) or result.xfail == FAILED


def _is_outage(report: Report) -> bool:
    passed, failed, _, flaky = report.counts
    return looks_like_outage(failed, passed + failed + flaky)
