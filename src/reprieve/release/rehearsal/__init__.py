"""A rehearsal: the freed tests run once in their real place, with the edit made, before anybody is offered it."""

import os
import random
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from reprieve.errors import place as where
from reprieve.history.reproductions import Dependence, known_pollutions
from reprieve.pipeline.run.result import StageState
from reprieve.release.ledger import Ledger
from reprieve.release.rehearsal.venues import Draft, Performance, Trouble, Venue, Venues
from reprieve.release.standing import POLLUTION
from reprieve.release.trials.meter import Meter
from reprieve.release.trials.readings import Diagnosis, FailedTrial, TrialRecord
from reprieve.release.trials.replay import OutOfTime, Replayed, Replayer
from reprieve.release.trials.schedule import TrialOptions, take_replay
from reprieve.release.trials.site import TrialSite
from reprieve.results.kinds import INFRASTRUCTURE, OF_THE_GATE
from reprieve.results.outcomes import PASSES, Attempt, Failure, Outcome
from reprieve.runners.trials import TrialRunner, TrialStart
from reprieve.text import capped, counted
from reprieve.waivers.entry import SKIP, Entry

SKIPPED = "the edit was not rehearsed (--no-rehearsal), so its tests may still fail in their suite"
_MOST_REPLAYS = 10  # after which failures are no longer looked into

Freed = Mapping[Entry, Collection[str]]  # by line: the tests that its edit lets run here


class Verdicts(NamedTuple):
    """What a rehearsal says of the lines. Those that it does not name were rehearsed together, and passed."""

    objections: dict[Entry, str]
    unfinished: list[Entry]  # the budget had no room for them


class Rehearsal:
    """Takes lines out of the edit until what is left passes as a whole."""

    def __init__(
        self, site: TrialSite, runner: TrialRunner, ledger: Ledger, options: TrialOptions, meter: Meter | None = None
    ) -> None:
        self.warnings: list[str] = []
        seed = os.environ.get("PYTHONHASHSEED", "")  # the same with and without the edit, or they could not be compared
        self._seed = int(seed) if seed.isdecimal() else random.Random(options.seed).randrange(1, 2**32)
        self.venues = Venues(site, runner, ledger, options.extra_arguments, self._seed, meter)
        self._site = site
        self._runner = runner
        self._ledger = ledger
        self._meter = meter
        self._has_extra_arguments = bool(options.extra_arguments)
        self._replays = 0

    def check(
        self,
        freed: Freed,
        list_with: Callable[[Collection[Entry]], bytes],
        records: Mapping[str, TrialRecord],
        variables_with: Callable[[Collection[Entry]], Mapping[str, str]] = lambda lines: {},
    ) -> Verdicts:
        """`list_with` gives the waiver file with some of the lines' edits. A test that fails has it on its record."""
        self._freed, self._records, self._list_with, self._variables_with = freed, records, list_with, variables_with
        objections: dict[Entry, str] = {}
        lines = [line for line, tests in freed.items() if tests]
        try:
            objections |= self._known_polluters(lines)
            lines = [line for line in lines if line not in objections]
            while lines and (found := self._objections_to(lines)):
                objections |= found
                lines = [line for line in lines if line not in found]
        except OutOfTime:
            return Verdicts(objections, lines)
        if lines and self.venues.homeless:
            tests = ", ".join(capped(self.venues.homeless, 5))
            self.warnings.append(f"rehearsed only with their neighbours, as no stage or suite here runs them: {tests}")
        return Verdicts(objections, [])

    def _known_polluters(self, lines: list[Entry]) -> dict[Entry, str]:
        """Replayed whatever the budget: a suite that shuffles, or is too dear to rehearse, may not show them."""
        owners = {test: line for line in lines for test in self._freed[line]}
        project, machine, objections = self._ledger.project, self._ledger.machine, dict[Entry, str]()
        with project.open_history() as database:
            known = known_pollutions(database)
        for victim, found in known.items():
            culprits = [test for test in found.tests if test != victim and test in owners]
            waiver = self._ledger.matcher.sure_winner(victim, machine.traits)
            if not culprits or (waiver and waiver.waives) or not project.roots.locate(victim):
                continue
            start = TrialStart(found.launch, self._ledger.setups.stage_of(Entry(victim), machine.given))
            replayer = Replayer(self._runner, victim, start, None)
            replayed = None if self._site.cannot_run(start.stage) else replayer.confirm_pollution(found)
            if replayed:
                objections |= self._blame_polluter(replayed, owners)
        return objections

    def _objections_to(self, lines: list[Entry]) -> dict[Entry, str]:
        owners = {test: line for line in lines for test in self._freed[line]}
        performances = self.venues.perform_all({test: self._records[test].line for test in owners}, self._draft(lines))
        if lost := next((one for one in performances if one.result.state is StageState.INFRASTRUCTURE), None):
            return dict.fromkeys(lines, f"the machine failed in the rehearsal: {lost.result.problems[0]}")
        objections: dict[Entry, str] = {}
        for test, line in owners.items():
            if objection := self._own_trouble(test, performances):
                objections.setdefault(line, objection)
        return objections or self._harm(lines, owners, performances)

    def _own_trouble(self, test: str, performances: list[Performance]) -> str | None:
        attempts = [(one, attempt) for one in performances for attempt in one.attempts_of(test)]
        for performance, attempt in attempts:
            if attempt.failure and (attempt.outcome is not Outcome.XFAILED or attempt.waived):
                return self._take_failure(test, attempt, attempt.failure, performance)
        # One that another line still skips is rehearsed when that line goes.
        if any(attempt.outcome in PASSES or attempt.protection == SKIP for _, attempt in attempts):
            return None
        problem = next((problem for one in reversed(performances) for problem in one.result.problems), None)
        reason = next((attempt.reason for _, attempt in attempts), problem or "pytest did not select it")
        self._records[test].doubt = f"it did not run in the rehearsal: {reason}"
        return self._records[test].doubt

    def _take_failure(self, test: str, attempt: Attempt, failure: Failure, performance: Performance) -> str:
        record, launch, order = self._records[test], performance.venue.start.launch, performance.order_around(attempt)
        self._ledger.add_trial(
            self._seed, [Attempt(Outcome.FAILED, attempt.duration, failure, test=test)], launch, has_company=True
        )
        record.runs, record.failures = record.runs + 1, record.failures + 1
        record.seeds.append(self._seed)
        self._runner.keep(performance.folder)
        replayed = self._replay(test, failure, order, performance)
        words = f"it failed in the rehearsal in {performance.venue.name}: {failure.headline[:300]}"
        if replayed:
            take_replay(record, replayed, self._ledger)
        else:
            record.first_failure = FailedTrial(failure.headline, self._seed, performance.command, performance.log)
        if replayed and replayed.reproduction.kind is Dependence.POLLUTED:
            return words
        if self._has_extra_arguments and performance.venue.project is not self._ledger.project:
            return f"{words} (that is without --pytest-args; if CI has those flags, make them the setting pytest-args)"
        if performance.set_aside and not replayed:
            files = ", ".join(capped(list(map(where, performance.set_aside)), 3))
            return f"{words} (that is without what the trials had left behind: {files})"
        return words

    def _harm(self, lines: list[Entry], owners: dict[str, Entry], performances: list[Performance]) -> dict[Entry, str]:
        """Failures of other tests, and of the process, that are not there without the edit."""
        troubled = [one for one in performances if one.troubles]
        if not troubled:
            return {}
        venues, troubles = [one.venue for one in troubled], {name for one in troubled for name in one.troubles}
        new = troubles - self._troubles_with([], venues)
        if new != troubles and (changed := self._site.changed_by_trials()):
            return dict.fromkeys(
                lines, f"{changed} changed during the trials, so the suite's failures may be their doing"
            )
        if new != troubles:
            self.warnings.append(
                f"the rehearsal had {counted(len(troubles - new), 'failure')} that the edit did not cause"
            )
        for performance in troubled:
            for attempt in [one for one in performance.failed if performance.trouble_of(one) in new][:1]:
                if found := self._polluters(attempt, performance, owners):
                    return found
        # No test can be named. Chance is ruled out by a second look, and then halving finds the line.
        if new:
            new &= self._troubles_with(lines, venues)
        if new:
            new -= self._troubles_with([], venues)
        return self._harmful_line(lines, new, troubled) if new else {}

    def _harmful_line(self, lines: list[Entry], new: set[Trouble], troubled: list[Performance]) -> dict[Entry, str]:
        """The first with whose edit, on top of those before it, one of the `new` failures is there."""
        venues, harmless, harmful = [one.venue for one in troubled], 0, len(lines)
        while harmful - harmless > 1:
            middle = (harmless + harmful) // 2
            if new.isdisjoint(self._troubles_with(lines[:middle], venues)):
                harmless = middle
            else:
                harmful = middle
        performance = next(one for one in troubled if not new.isdisjoint(one.troubles))
        victim, line = min(new.intersection(performance.troubles)), lines[harmful - 1]
        objection = f"with it back, {victim.name} fails in the rehearsal: {performance.troubles[victim][:300]}"
        self._runner.keep(performance.folder)
        for test in self._freed[line]:
            self._blame(test, FailedTrial(objection, self._seed, performance.command, performance.log))
        return {line: objection}

    def _polluters(self, victim: Attempt, performance: Performance, owners: dict[str, Entry]) -> dict[Entry, str]:
        assert victim.failure
        replayed = self._replay(victim.test, victim.failure, performance.order_around(victim), performance)
        if replayed is None or replayed.reproduction.kind is not Dependence.POLLUTED:
            return {}
        return self._blame_polluter(replayed, owners)

    def _blame_polluter(self, replayed: Replayed, owners: dict[str, Entry]) -> dict[Entry, str]:
        found = replayed.reproduction
        objection = f"with it back, {found.test} fails in the rehearsal: {replayed.failure.headline[:300]}"
        for test in [one for one in found.others if one in owners][:1]:  # of several that it takes, one can come back
            self._blame(test, FailedTrial(objection, self._seed, replayed.command, replayed.trial.log))
            own = found._replace(test=test, kind=Dependence.POLLUTES, needs=(found.test,))
            self._records[test].reproduction = self._ledger.add_reproduction(own)
            return {owners[test]: objection}
        return {}

    def _blame(self, test: str, failed: FailedTrial) -> None:
        """Its streak ends, or the dashboard and other platforms would take it for ready. No round is lost."""
        self._records[test].first_failure, self._records[test].diagnosis = failed, Diagnosis.POLLUTES
        self._ledger.add_trial(
            self._seed, [Attempt(Outcome.SKIPPED, None, Failure(POLLUTION, failed.error), test=test)]
        )

    def _draft(self, lines: list[Entry]) -> Draft:
        return Draft(self._list_with(lines), self._variables_with(lines))

    def _troubles_with(self, lines: list[Entry], venues: list[Venue]) -> set[Trouble]:
        return {name for one in self.venues.perform(venues, self._draft(lines)) for name in one.troubles}

    def _replay(self, test: str, failure: Failure, order: list[str], performance: Performance) -> Replayed | None:
        self._replays += 1
        is_the_machines = self._ledger.project.kinds.of(failure) == INFRASTRUCTURE
        if (
            self._replays > _MOST_REPLAYS
            or is_the_machines
            or failure.type in OF_THE_GATE
            or failure.phase == "collect"
        ):
            return None
        start, meter = performance.venue.start, self._meter
        # Half of what is left, since the other lines still need their rehearsal.
        deadline = meter.deadline(meter.left(start.gpus) / 2) if meter else None
        replayer = Replayer(self._runner, test, start, failure, deadline)
        try:
            with suppress(OutOfTime):
                return replayer.explain(order, self._seed)
            return None
        finally:
            if meter:
                meter.charge(sum(trial.seconds for trial in replayer.trials), start.gpus)


def freed_here(freed: Mapping[str, Collection[str]], platform: str, tried: Collection[str]) -> list[str]:
    """`freed` has each test's platforms. Those that pytest finds only elsewhere cannot be rehearsed here."""
    return [test for test, platforms in freed.items() if platform in platforms and test in tried]


def uncommitted_warning(files: list[str]) -> list[str]:
    if not files:
        return []
    names = ", ".join(capped(files, 5))
    return [
        f"this proof rests on changes that are not committed; commit them with the list, or it may not hold: {names}"
    ]
