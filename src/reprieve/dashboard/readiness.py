"""How near a line is to its release. It asks the same rule as `sweep` does, and runs nothing."""

from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from typing import NamedTuple

from reprieve.plugin.expressions import selected_by_name
from reprieve.project import Project
from reprieve.release.gathering import decide_from_history, known_platforms
from reprieve.release.ledger import Ledger
from reprieve.release.standing import Standing
from reprieve.release.sweep.dead import all_are_missing
from reprieve.results.causes import telling_line
from reprieve.source import answers
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import id_key, lineage
from reprieve.waivers.matching import Matcher

MOST_TESTS = 200  # of one line


class Readiness(StrEnum):
    """How near a line is to its release."""

    READY = "ready"
    PARTLY_READY = "partly_ready"  # on some platforms, or for some of its tests
    PASSING = "passing"
    FAILING = "failing"
    UNTRIED = "untried"
    DEAD = "dead"  # the source has no such test
    PERMANENT = "permanent"


@dataclass(frozen=True)
class PlatformProgress:
    """On one platform, for the line's test that has least."""

    platform: str
    clean_runs: int
    runs_needed: int
    error: str | None  # if its last run failed


class LineReadiness(NamedTuple):
    """One line's state, with the figures behind it."""

    state: Readiness
    evidence: list[PlatformProgress]
    tests: int = 0
    proven_tests: int = 0


class ReadinessReader:
    """Finds each line's tests in the history, since no page may collect them."""

    def __init__(self, project: Project, document: Document) -> None:
        self._project = project
        self._ledger = Ledger(project, project.rule(), None)
        self._matcher = Matcher(document.entries, project.dialect)
        self._has_source = not all_are_missing(project, document.waivers)
        # At once, so that the reports which the tests share are read once.
        self._known = self._ledger.tests_of_each(document.waivers)
        self._ledger.load({test for own in self._known.values() if len(own) <= MOST_TESTS for test in own})

    def read(self, line: Entry) -> LineReadiness:
        if all(map(self._is_gone, line.paths)):
            return LineReadiness(Readiness.DEAD, [])
        known = self._known[line]
        relying = [test for test in known if self._relies_on(line, test)]
        by_name = selected_by_name(line, relying)
        tests = list(islice((test for test in by_name or relying if not self._is_gone(test)), MOST_TESTS + 1))
        tests, beyond = tests[:MOST_TESTS], tests[MOST_TESTS:]
        self._ledger.load(tests)
        if line.selection and line.has_expression and (line.selection.marks or not by_name):
            tests = [test for test in tests if self._has_trials(line, test)]  # only they show what marks select
        standings: dict[str, list[Standing]] = {}
        for test, platforms in known_platforms(tests, self._ledger, {}).items():
            for platform in (name for name, traits in platforms.items() if traits.may_have(line.platform)):
                if not (one := self._ledger.standing(test, line, platform)).skips_itself:
                    standings.setdefault(platform, []).append(one)
        every = [one for own in standings.values() for one in own]
        untried = [*beyond, *self._unseen(line, known)] if any(one.tally.streak for one in every) else []
        evidence = [self._evidence(platform, own, bool(untried)) for platform, own in sorted(standings.items())]
        is_failing = any(one.error for one in evidence)
        if any(one.route for one in every) and not any(one.pollution for one in every):
            decision = decide_from_history(line, self._ledger, tests, untried)
            total, proven = len(decision.proven), sum(map(bool, decision.proven.values()))
            if decision.replacement == []:
                return LineReadiness(Readiness.READY, [one for one in evidence if not one.runs_needed], total, proven)
            if proven and (decision.replacement or not is_failing):
                return LineReadiness(Readiness.PARTLY_READY, evidence, total, proven)
        if is_failing:
            return LineReadiness(Readiness.FAILING, evidence, len(tests))
        return LineReadiness(
            Readiness.PASSING if any(one.tally.streak for one in every) else Readiness.UNTRIED, evidence, len(tests)
        )

    def _evidence(self, platform: str, standings: list[Standing], has_untried: bool) -> PlatformProgress:
        runs = [(one.runs_left, -one.tally.streak) for one in standings]
        needed, clean = max(runs + [(self._ledger.rule.runs_needed, 0)] * has_untried)
        return PlatformProgress(platform, -clean, needed, next(filter(None, map(_error_of, standings)), None))

    def _relies_on(self, line: Entry, test: str) -> bool:
        return self._matcher.relies_on(test, line, (None, line.platform).__contains__)

    def _is_gone(self, test: str) -> bool:
        return self._has_source and self._project.index.answer(test).state is answers.Presence.MISSING

    def _has_trials(self, line: Entry, test: str) -> bool:
        return any(self._ledger.standing(test, line, platform).trials for platform in self._ledger.platforms(test))

    def _unseen(self, line: Entry, known: list[str]) -> list[str]:
        """The line's tests that are in the source, and not yet in the history."""
        if line.selection and line.selection.marks:
            return []
        seen = {node for test in known for node in lineage(test)}
        plain = (test for path in line.paths for test in self._project.index.plain_tests(path))
        unseen = list(
            islice((one for one in plain if id_key(one) not in seen and self._relies_on(line, one)), MOST_TESTS)
        )
        return selected_by_name(line, unseen)


def _error_of(standing: Standing) -> str | None:
    if standing.is_failing:
        return (standing.failure and telling_line(standing.failure)) or "failed"
    return standing.pollution
