"""The history's flaky tests: how often each flakes, and what that has cost."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from reprieve.evidence.binomial import upper_bound
from reprieve.history import flakes
from reprieve.history.browsing import shown_main
from reprieve.history.flakes import Span
from reprieve.history.legs import Legs
from reprieve.history.queries import FailedAttempt, History, StoredReport, StoredResult
from reprieve.history.schema import FLAKY, PASSED, reports
from reprieve.project import Project
from reprieve.results.causes import withheld_message
from reprieve.results.kinds import INFRASTRUCTURE
from reprieve.triage.flakiness import Flakiness, is_flake, tells_of_its_test
from reprieve.triage.flaky.costs import Cost, Flake, costs_of
from reprieve.triage.groups import Causes


@dataclass(frozen=True)
class FlakyTest:
    """A test that both passes and fails with no change to explain it."""

    test: str
    flakes: int  # on the main branch
    runs: int  # there, in which it passed or flaked
    least_rate: float = 0  # the lowest that this record leaves plausible
    red_runs: int = 0  # on any branch, that were red for its flakes alone
    shared_red_runs: int = 0  # that were red for something else too
    minutes: float = 0  # of the tests in the jobs that it alone made red, and of its attempts before a retry


class FlakyRecord(NamedTuple):
    """A flaky test's figures, with the results behind them."""

    figures: FlakyTest
    flakes: list[Flake]  # oldest first, from any branch and from trials
    results: list[StoredResult]


@dataclass(frozen=True)
class Survey:
    """The flaky tests, the costliest first."""

    span: Span
    records: list[FlakyRecord]
    is_cut: bool  # more tests have failed than were looked at
    rule: Flakiness
    legs: Legs


def survey(
    project: Project, history: History, commit: str | None = None, most: int | None = None, only: str | None = None
) -> Survey | None:
    """Of the main branch, of results from outside git, and of that commit. None if there is no run.

    With `most`, it stops once it has found so many, the likeliest first. With `only`, it asks about that test alone.
    """
    database = history.database
    if (span := flakes.recent_span(database)) is None:
        return None
    main = shown_main(database, project.main, is_in_git=bool(project.code.head))
    legs = Legs.stored_in(database, main, project.config.platforms)
    rule, causes = Flakiness(main, legs), Causes(project.kinds)

    def is_at_hand(report: StoredReport) -> bool:
        return commit is not None and report.commit_sha == commit and not report.is_dirty

    def is_counted(report: StoredReport) -> bool:
        return not report.is_trial and (main.has(report) or is_at_hand(report))

    is_own = main.condition(reports) | ((reports.c.commit_sha == (commit or "")) & ~reports.c.is_dirty)
    names = [only] if only else flakes.suspects(database, span, is_own)
    results: dict[str, list[StoredResult]] = {}
    found: dict[str, list[Flake]] = {}
    for test in names:
        outcomes = flakes.outcomes_of(database, history, test, span)
        own = list(_flakes_of(test, outcomes, rule, history, causes, is_at_hand))
        if any(is_counted(one.report) for one in own):
            results[test], found[test] = outcomes, own
        if len(found) == most:
            break
    costs, confidence = costs_of(database, found), project.config.release.confidence
    records = []
    for test, own in found.items():
        count = sum(is_counted(one.report) for one in own)
        runs = count + sum(is_counted(one.report) for one in clean_runs(results[test]))
        records.append(FlakyRecord(_figures(test, count, runs, confidence, costs[test]), own, results[test]))
    records.sort(key=lambda one: _rank(one.figures))
    return Survey(span, records, len(names) == flakes.MOST_SUSPECTS, rule, legs)


def clean_runs(results: list[StoredResult]) -> Iterator[StoredResult]:
    """A pass under XFAIL is left out, as the failures beside it are."""
    return (one for one in results if one.outcome == PASSED and one.xfail is None and tells_of_its_test(one))


def _flakes_of(
    test: str,
    results: list[StoredResult],
    rule: Flakiness,
    history: History,
    causes: Causes,
    is_at_hand: Callable[[StoredReport], bool],
) -> Iterator[Flake]:
    suspects = [one for one in rule.suspects(results) if not one.result.report.is_dirty]
    errors = _errors_by_report(history.errors_of(test, [one.result.report for one in suspects]), causes)
    known = []
    for one in sorted(suspects, key=lambda one: (one.result.report.time, one.result.report.id)):
        if not (own := errors.get(one.result.report.id)):
            known += [one] if one.result.outcome == FLAKY else []
        elif causes.kind_of(own[0].failure) != INFRASTRUCTURE:
            known.append(one._replace(cause=causes.cause_of(test, own[0].failure)))
    flaky = rule.flaky_causes(known, is_at_hand)
    for one in known:
        if is_flake(one.cause, flaky):
            yield Flake(one.result.report, one.sign, one.cause, errors.get(one.result.report.id, []))


def _errors_by_report(errors: list[FailedAttempt], causes: Causes) -> dict[int, list[FailedAttempt]]:
    """Where `sync` has brought only the digest of a cause, an error with that cause stands in."""
    texts = {withheld_message(causes.cause_of(one.test, one.failure)): one.failure for one in errors}
    found: dict[int, list[FailedAttempt]] = {}
    for one in errors:
        found.setdefault(one.report.id, []).append(replace(one, failure=texts.get(one.failure.message, one.failure)))
    return found


def _figures(test: str, count: int, runs: int, confidence: float, cost: Cost) -> FlakyTest:
    least = round(1 - upper_bound(runs - count, runs, confidence), 4)
    return FlakyTest(test, count, runs, least, cost.red_runs, cost.shared_red_runs, round(cost.seconds / 60, 4))


def _rank(one: FlakyTest) -> tuple[object, ...]:
    """A few seconds of retries must not outrank a share in red runs."""
    return -one.red_runs, -round(one.minutes), -one.shared_red_runs, -one.minutes, -one.least_rate, one.test
