"""`reprieve reproduce`: replay a recorded failure, and shrink it to the fewest tests that still fail."""

import random
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from reprieve.errors import ReprieveError
from reprieve.history import evidence
from reprieve.history.queries import History, StoredResult
from reprieve.history.reproductions import Dependence, latest_reproductions
from reprieve.history.schema import PASSED, SKIPPED
from reprieve.ingest.choosing import ReportChoice, open_reports
from reprieve.project import Project
from reprieve.release.ledger import Ledger
from reprieve.release.trials.replay import Replayed, Replayer, with_later_files
from reprieve.release.trials.site import TrialSite
from reprieve.results.kinds import OF_THE_GATE
from reprieve.results.outcomes import Attempt, Outcome
from reprieve.runners.collection import Collection
from reprieve.runners.trials import TrialRunner, TrialStart
from reprieve.text import did_you_mean
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of, id_key

# For a failure that does not come back at once: with new hash seeds, so many runs alone and in company.
_RUNS_ALONE, _RUNS_IN_COMPANY = 20, 2


class Recorded(NamedTuple):
    """A failure, and what its report knows of the tests around it."""

    test: str
    result: StoredResult
    order: list[str]  # of its process
    before_last_pass: list[str]


@dataclass
class Reenactment:
    """What came of replaying a failure."""

    recorded: Recorded
    replayed: Replayed | None = None
    runs: int = 0
    notes: list[str] = field(default_factory=list)


def recorded_failure(project: Project, target: Entry, choice: ReportChoice) -> Recorded:
    """The test's latest, among the chosen reports or else in the whole history."""
    is_chosen = bool(choice.files or choice.run or choice.commit)
    with ExitStack() as stack:
        if is_chosen:
            opened = stack.enter_context(open_reports(project, choice))
            for error in opened.errors:
                raise error
            database, wanted = opened.home, {report.id for report in opened.reports}
        elif project.has_history:
            database, wanted = stack.enter_context(project.open_history()), None
        else:
            raise ReprieveError("there is no history yet; name the journal or the JUnit XML that has the failure")
        history, tests = History(database), evidence.tests_below(database, [id_key(target.test)])
        results = {test: history.recent(test, most=None) for test in tests}
        failures = [
            (test, one)
            for test, own in results.items()
            for one in own
            if one.failure and (one.outcome != SKIPPED or one.xfail) and (wanted is None or one.report.id in wanted)
        ]
        if not failures:
            hint = "" if tests else did_you_mean(target.test, evidence.tests_below(database, [file_of(target.test)]))
            raise ReprieveError(
                f"{'those reports have' if is_chosen else 'the history has'} no failure of {target.test}{hint}"
            )
        # An ordinary run knows the company, and a trial does not.
        test, result = max(failures, key=lambda pair: (not pair[1].report.is_trial, pair[1].report.time))
        passes = [one for one in results[test] if one.outcome == PASSED and not one.report.is_trial]
        before_pass = _order_of(passes[-1], history) if passes else []
        order = _order_of(result, history)
        if result.report.is_trial and (known := latest_reproductions(database, [test]).get(test)):
            order = list(known.tests)
        return Recorded(test, result, order, before_pass[: before_pass.index(test)] if test in before_pass else [])


def reproduce(
    project: Project, site: TrialSite, recorded: Recorded, seed: int | None, on_run: Callable[[int], None]
) -> Reenactment:
    test, report, failure = recorded.test, recorded.result.report, recorded.result.failure
    assert failure
    if failure.type in OF_THE_GATE:
        raise ReprieveError(f"{test} passed, and missed a performance gate; `reprieve verify` measures it again")
    ledger, outcome = Ledger(project, project.rule(), site.machine), Reenactment(recorded)
    stage = ledger.setups.of_report(test, report, site.machine.label).start.stage
    if cause := site.cannot_run(stage):
        raise ReprieveError(f"cannot reproduce {test} on {site.machine.label}: {cause}")
    start = TrialStart(project.launch_then(replace(report, stage=stage and stage.name)), stage)
    chance = random.Random(seed)
    with site.trials() as runner:
        replayer = Replayer(runner, test, start, failure, on_run=on_run)
        is_isolated = runner.entry_of(test, stage).isolation
        order = [test] if is_isolated else with_later_files(recorded.order, test)
        first_seed = chance.randrange(1, 2**32) if report.hash_seed is None else report.hash_seed
        replayed = replayer.explain(order, first_seed) or _try_other_seeds(replayer, order, test, chance)
        if replayed and replayed.reproduction.kind is Dependence.ALONE and failure.phase != "collect":
            replayed = _with_setup(replayed, replayer, recorded, runner)
    outcome.runs, outcome.notes = len(replayer.trials), _differences(recorded, project, site)
    if replayed:
        # It fails on this code, whatever its streak says.
        attempt = Attempt(Outcome.FAILED, None, replayed.failure, test=test)
        has_company = len(replayed.reproduction.tests) > 1
        ledger.add_trial(replayed.reproduction.hash_seed, [attempt], start.launch, has_company=has_company)
        outcome.replayed = replayed._replace(reproduction=ledger.add_reproduction(replayed.reproduction))
    elif replayer.other_failure:
        outcome.notes.insert(0, f"it fails in another way here: {replayer.other_failure.headline[:300]}")
    elif replayer.doubt:
        outcome.notes.insert(0, replayer.doubt)
    return outcome


def _order_of(result: StoredResult, history: History) -> list[str]:
    is_known = result.process is not None and not result.report.is_trial
    return list(history.ran_in(result.report.id, result.process or 0)) if is_known else []


def _try_other_seeds(replayer: Replayer, order: list[str], test: str, chance: random.Random) -> Replayed | None:
    if replayer.doubt or replayer.other_failure:
        return None
    for tests in [[test]] * _RUNS_ALONE + [order] * (_RUNS_IN_COMPANY if len(order) > 1 else 0):
        if replayer.fails(tests, seed := chance.randrange(1, 2**32)):
            return replayer.explain(order, seed)
    return None


def _with_setup(replayed: Replayed, replayer: Replayer, recorded: Recorded, runner: TrialRunner) -> Replayed:
    """It may be broken, or only lack a test that ran before its last pass, or later in the run that failed."""
    test = recorded.test
    others = [*recorded.before_last_pass, *recorded.order] or Collection(runner)[Entry(file_of(test))].tests
    candidates = [one for one in dict.fromkeys(others) if one != test]
    if needs := replayer.needed_first(candidates, replayed.reproduction.hash_seed):
        return replayed._replace(
            reproduction=replayed.reproduction._replace(kind=Dependence.NEEDS_SETUP, needs=tuple(needs))
        )
    return replayed


def _differences(recorded: Recorded, project: Project, site: TrialSite) -> list[str]:
    """Between the failure's conditions and those that could be had here."""
    report, found = recorded.result.report, []
    if report.python not in (None, project.interpreter.python):
        found.append(f"it failed on Python {report.python}, and this is {project.interpreter.python}")
    if report.platform and report.platform not in site.machine.names():
        found.append(f"it failed on {report.platform}, and this machine is {site.machine.label}")
    if report.commit_sha and project.code.differ(
        (report.code, report.commit_sha), (project.code.now, project.code.head)
    ):
        found.append(f"it failed at {report.commit_sha[:10]}, and this checkout has other code")
    if not recorded.order:
        found.append("the record does not say which tests ran before it")
    return found
