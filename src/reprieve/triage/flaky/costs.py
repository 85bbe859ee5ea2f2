"""What flakes have cost: the runs that they made red, and the time of what had to be run again."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, islice, zip_longest
from statistics import fmean
from typing import NamedTuple

from reprieve.history import flakes
from reprieve.history.database import Database
from reprieve.history.flakes import RunFacts
from reprieve.history.queries import FailedAttempt, StoredReport
from reprieve.triage.flakiness import Sign

_STEPS_FOR_TIMING, _FEWEST_TIMED = 50_000, 3
# A pipeline's states and verdicts, as it stores them.
_RED_STATES, _STOPPED, _GREEN = ("failed", "infrastructure", "unserved"), "aborted", "passed"


class Flake(NamedTuple):
    """One failure that no change explains."""

    report: StoredReport
    sign: Sign
    cause: str | None
    errors: list[FailedAttempt]  # none if the report did not keep them


class Cost(NamedTuple):
    """Of one test's flakes."""

    red_runs: int
    shared_red_runs: int
    seconds: float


def costs_of(database: Database, found: Mapping[str, Sequence[Flake]]) -> dict[str, Cost]:
    ordinary = {test: [one for one in own if not one.report.is_trial] for test, own in found.items()}
    red = {test: [one for one in own if one.sign is not Sign.RETRY] for test, own in ordinary.items()}
    run_of = flakes.first_runs(database, {one.report.id for own in red.values() for one in own})
    facts, victims = flakes.facts_of_runs(database, set(run_of.values())), flakes.victims_in(database, run_of)
    lost: dict[str, list[list[Flake]]] = defaultdict(list)
    shared: dict[str, int] = defaultdict(int)
    for test, own in red.items():
        by_run: dict[int, list[Flake]] = defaultdict(list)
        for one in own:
            by_run[run_of[one.report.id]].append(one)
        for run, in_run in by_run.items():
            if facts[run].verdict == _GREEN:  # as when the gate's finding was excused
                continue
            if _is_the_only_reason(in_run, facts[run], victims):
                lost[test].append(in_run)
            else:
                shared[test] += 1
    seconds = _seconds_of(database, {one.report for runs in lost.values() for one in chain(*runs)})
    costs = {}
    for test, own in ordinary.items():
        retried = [one.report.id for one in own if one.sign is Sign.RETRY]
        wasted = sum(seconds[one.report.id] for one in chain(*lost[test]))
        costs[test] = Cost(
            len(lost[test]), shared[test], wasted + flakes.seconds_before_retries(database, test, retried)
        )
    return costs


def _is_the_only_reason(own: list[Flake], run: RunFacts, victims: Mapping[tuple[int, int], int]) -> bool:
    """Its own report may be incomplete, and other stages stopped, because of it: as after a crash, or under -x."""
    explained = len(own) + sum(victims.get((one.report.id, error.position), 0) for one in own for error in one.errors)
    stages, numbers = {one.report.stage or one.report.source for one in own}, {one.report.id for one in own}
    return (
        run.failed <= explained
        and all(report in numbers or run.stages.get(stage) == _STOPPED for report, stage in run.incomplete.items())
        and all(stage in stages for stage, state in run.stages.items() if state in _RED_STATES)
    )


def _seconds_of(database: Database, wanted: set[StoredReport]) -> dict[int, float]:
    """The time of each report's tests. In a large history a few of each job are timed, and stand for the others."""
    jobs: dict[object, list[StoredReport]] = defaultdict(list)
    for report in sorted(wanted, key=lambda one: (one.is_synced, -one.id)):  # a synced one has only some results
        jobs[report.stage, report.platform, report.python].append(report)
    most = max(_STEPS_FOR_TIMING // (flakes.count_tests(database) or 1), _FEWEST_TIMED)
    in_turn = filter(None, chain(*zip_longest(*sorted(jobs.values(), key=len, reverse=True))))
    timed = {report.id: flakes.mean_seconds(database, report.id) for report in islice(in_turn, most)}
    seconds: dict[int, float] = {}
    for own in jobs.values():
        usual = fmean([timed[report.id] for report in own if report.id in timed] or timed.values())
        seconds |= {report.id: timed.get(report.id, usual) * report.size for report in own}
    return seconds
