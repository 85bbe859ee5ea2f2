"""Which of a test's failures are flakes. Triage's statuses, `triage --flaky` and the pages all ask here."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import StrEnum
from functools import cache, lru_cache
from itertools import takewhile
from typing import NamedTuple

from reprieve.history.legs import Legs
from reprieve.history.main_branch import MainBranch
from reprieve.history.queries import StoredReport, StoredResult
from reprieve.history.schema import FAILED, FLAKY, PASSED, SKIPPED
from reprieve.results.conditions import Launch

STEADY = 3  # failures in a row that make a flaky test a failing one


class Sign(StrEnum):
    """Why a failure may be a flake."""

    RETRY = "retry"
    SAME_COMMIT = "same_commit"  # it also passed there, under the same conditions
    SHORT_SPELL = "short_spell"  # on the main branch, where a break and its fix look the same


class Suspect(NamedTuple):
    """A failure that may be a flake."""

    result: StoredResult
    sign: Sign
    place: int = 0  # among the main branch's results
    end: tuple[int, StoredReport] | None = None  # the pass that ended its spell, with its place
    cause: str | None = None  # None if the report did not keep the error

    @property
    def is_proven(self) -> bool:
        return self.sign is not Sign.SHORT_SPELL


class Flakiness:
    """Judges one test at a time, in two steps, so that only the errors of its suspects need to be read."""

    def __init__(self, main: MainBranch, legs: Legs) -> None:
        self._main = main
        self._may_be_one_leg = cache(legs.may_be_alike)

    def suspects(self, results: Iterable[StoredResult]) -> list[Suspect]:
        """By the outcomes alone."""
        telling = list(filter(tells_of_its_test, results))
        failures = [one for one in telling if one.outcome != PASSED]
        passes: dict[str | None, list[StoredReport]] = {one.report.commit_sha: [] for one in failures}
        for one in telling:
            commit = one.report.commit_sha
            if commit and commit in passes and one.outcome == PASSED and not one.report.is_dirty:
                passes[commit].append(one.report)
        on_main = self.on_main(telling)
        places = {one.report.identity: place for place, one in enumerate(on_main) if one.outcome == FAILED}
        found = []
        for one in failures:
            report = one.report
            if one.outcome == FLAKY:
                found.append(Suspect(one, Sign.RETRY))
            elif not report.is_dirty and any(self._is_rerun(report, other) for other in passes[report.commit_sha]):
                found.append(Suspect(one, Sign.SAME_COMMIT))
            elif report.identity in places and (spell := self._short_spell(on_main, places[report.identity])):
                found.append(spell)
        return found

    def flaky_causes(self, suspects: Sequence[Suspect], is_at_hand: Callable[[StoredReport], bool]) -> set[str | None]:
        """`is_at_hand` tells the reports of the code in question, which count as the main branch's do."""
        own = [one for one in suspects if self._main.has(one.result.report) or is_at_hand(one.result.report)]
        # The trouble of another branch is its own, unless the same error is seen here.
        elsewhere = {one.cause for one in suspects if one.is_proven and not one.result.report.is_dirty}
        found = {one.cause for one in own if one.is_proven or one.cause in elsewhere}
        spells: dict[str | None, list[Suspect]] = defaultdict(list)
        for one in own:
            if one.end and one.cause not in found:
                spells[one.cause].append(one)
        return found | {cause for cause, ended in spells.items() if self._has_come_back(ended)}

    def on_main(self, results: Iterable[StoredResult]) -> list[StoredResult]:
        """Its ordinary runs, oldest first. A job that is run again stays with its commit."""
        own = sorted(
            (one for one in results if self._main.has(one.report) and not one.report.is_trial),
            key=lambda one: one.report.time,
        )
        began = {one.report.commit_sha: one.report.time for one in reversed(own) if one.report.commit_sha}
        return sorted(own, key=lambda one: began.get(one.report.commit_sha or "", one.report.time))

    def present_spell(self, on_main: Sequence[StoredResult], like: StoredReport) -> list[StoredResult]:
        """The failures in a row that such runs end with, newest first."""
        latest = (on_main[place] for place in self._alike(on_main, like, reversed(range(len(on_main)))))
        return list(takewhile(lambda one: one.outcome == FAILED, latest))

    def _short_spell(self, on_main: Sequence[StoredResult], place: int) -> Suspect | None:
        failure, length, end = on_main[place], 1, None
        for way in (range(place - 1, -1, -1), range(place + 1, len(on_main))):
            for other in self._alike(on_main, failure.report, way):
                if on_main[other].outcome != FAILED:
                    end = (other, on_main[other].report) if other > place else None
                    break
                length += 1
                if length == STEADY:
                    return None
        return Suspect(failure, Sign.SHORT_SPELL, place, end)

    def _has_come_back(self, ended: Sequence[Suspect]) -> bool:
        """One spell is a break and its fix, on however many legs it shows."""
        ends = {one.end for one in ended if one.end}
        return any(
            place < one.place and self._are_alike(one.result.report, report) for place, report in ends for one in ended
        )

    def _alike(self, results: Sequence[StoredResult], like: StoredReport, places: Iterable[int]) -> Iterator[int]:
        return (place for place in places if self._are_alike(like, results[place].report))

    def _is_rerun(self, failed: StoredReport, passed: StoredReport) -> bool:
        """On one commit. An upgrade, another build or a new file is a change that can explain the difference."""
        if any(_differ(getattr(failed, name), getattr(passed, name)) for name in ("environment", "build", "code")):
            return False
        return self._are_alike(failed, passed)

    def _are_alike(self, failed: StoredReport, other: StoredReport) -> bool:
        """Whether the other run could have shown the failure. What a report does not say is no difference."""
        if _differ(failed.stage, other.stage) or not self._may_be_one_leg(failed.machine, other.machine):
            return False
        if _differ(_essence(failed.whole_launch), _essence(other.whole_launch)):
            return False
        if failed.is_trial:
            return other.is_trial and failed.has_company == other.has_company
        # A test that fails in the suite and passes alone, or the other way round, depends on its company.
        smaller, larger = sorted((failed, other), key=lambda one: one.size)
        return 2 * smaller.size >= larger.size or smaller.problem is not None  # it was cut short, as by -x


def is_flake(cause: str | None, flaky_causes: set[str | None]) -> bool:
    """A retry whose error was not kept may have had any."""
    return cause in flaky_causes or None in flaky_causes


def tells_of_its_test(result: StoredResult) -> bool:
    if result.outcome == SKIPPED or result.is_collateral:
        return False
    return not (result.report.is_outage if result.outcome == FAILED else result.report.only_measures)


@lru_cache(maxsize=4096)
def _essence(launch: Launch | None) -> object:
    return launch and launch.essence


def _differ(one: object, other: object) -> bool:
    return one is not None and other is not None and one != other
