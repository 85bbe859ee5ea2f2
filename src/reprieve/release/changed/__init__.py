"""`reprieve verify --base`: try the tests that a change adds or edits, so that a new flake never reaches main."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from reprieve.config.values import Budget
from reprieve.errors import ReprieveError
from reprieve.evidence.release import Health, ReleaseRule, Route, Tally
from reprieve.git.differences import differing_files
from reprieve.git.revisions import Repository
from reprieve.history.reproductions import Reproduction
from reprieve.project import Project
from reprieve.release.changed.company import Seat
from reprieve.release.changed.fork import open_fork
from reprieve.release.changed.layout import Layout
from reprieve.release.changed.schedule import ChangeSchedule
from reprieve.release.changed.selection import Selector
from reprieve.release.changed.sharing import Shares
from reprieve.release.ledger import Ledger
from reprieve.release.setups import Setup
from reprieve.release.standing import Proof, Standing
from reprieve.release.trials.readings import TrialRecord
from reprieve.release.trials.schedule import TrialOptions, refuse_too_many
from reprieve.release.trials.site import TrialSite
from reprieve.release.verify import Verification
from reprieve.results.conditions import Launch
from reprieve.runners.trials import TrialStart
from reprieve.text import capped, counted, time_taken
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import file_of

DEFAULT_BUDGET = Budget(300)
_FOR_ONE_COLLECTION = 1 / 4  # of the budget
_OLD = "it fails in the same way at the fork point, so the change is not to blame"


@dataclass
class ChangeVerification(Verification):
    """What the trials of a change have shown."""

    fork: str = ""
    reasons: dict[str, str] = field(default_factory=dict)  # why each test counts as changed
    excused: set[str] = field(default_factory=set)
    not_followed: list[str] = field(default_factory=list)
    is_interrupted: bool = False

    @property
    def is_whole(self) -> bool:
        return not self.is_interrupted

    def verdict(self, record: TrialRecord) -> Health:
        return Health.INCONCLUSIVE if record.test in self.excused else super().verdict(record)


class _Unrecorded(Ledger):
    """Keeps nothing. A draft's failures would cost the test its rounds on main, and its passes prove nothing there."""

    def load(self, tests: object) -> None:
        pass

    def add_trial(self, *trial: object, **conditions: object) -> None:
        pass

    def add_reproduction(self, found: Reproduction) -> Reproduction:
        return found


def verify_change(
    project: Project,
    base: str,
    within: Sequence[Entry],
    site: TrialSite,
    rule: ReleaseRule,
    options: TrialOptions,
    budget: Budget,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> ChangeVerification:
    refuse_too_many(options.runs or rule.runs_needed)
    repository = Repository(project.config.folder)
    result = ChangeVerification(rule, [], {}, fork=repository.fork_point(base))
    changed = sorted({*differing_files(repository.top, result.fork), *site.untracked()})
    paths, layout = [path for entry in within for path in entry.paths], Layout(project.config, repository.top)
    for path in paths:
        if project.roots.locate(path) is None:
            raise ReprieveError(f"there is no file or folder {file_of(path)} to look for changed tests in")
    if not any(name.endswith(".py") or layout.is_doctest_file(name) for name in changed):  # so nothing is built
        result.not_followed = changed
        return result
    result.uncommitted = site.uncommitted()
    with site.trials() as runner, open_fork(project, repository, result.fork, runner, site.machine) as fork:
        selector = Selector(project, site.machine, runner, fork, paths, budget.seconds * _FOR_ONE_COLLECTION)
        selection = selector.select(changed)
        result.records, result.reasons = selection.records, selection.reasons
        result.not_followed = selection.not_followed
        for record in result.records:
            record.doubt = record.doubt or site.unserved(Entry(record.test))
        if result.records:
            shares, ledger = Shares(budget, runner.runner.jobs), _Unrecorded(project, rule, site.machine)
            schedule = ChangeSchedule(site, runner, fork, selection, options, ledger, shares)
            result.is_interrupted = not schedule.run(on_progress)
            _conclude(result, schedule, shares)
    result.warnings += site.machine.warnings
    return result


def _conclude(result: ChangeVerification, schedule: ChangeSchedule, shares: Shares) -> None:
    result.excused = schedule.excused
    result.warnings += schedule.warnings
    if dropped := sorted(schedule.neighbours.dropped):
        what = f"{counted(len(dropped), 'neighbour')} left out, as slow or failing with no changed test"
        result.warnings.append(f"{what}: {', '.join(capped(dropped, 3))}")
    for record in result.records:
        if record.test in result.excused:
            record.doubt = _OLD
        elif record.test in schedule.owed and not record.first_failure:
            record.doubt = record.doubt or _gap_in(record, schedule, shares)
        streak = 0 if record.first_failure else record.runs
        left = max(result.rule.runs_needed - streak, 0)
        route = None if left or record.doubt else Route.PROVEN
        proof = Proof(Setup(None, TrialStart(Launch())), Tally(streak), route, left)
        result.standings[record.test] = Standing((proof,))


def _gap_in(record: TrialRecord, schedule: ChangeSchedule, shares: Shares) -> str | None:
    """What its runs, however many, have not ruled out."""
    if seconds := shares.too_slow.get(record.test):
        return f"a run was cut off after {time_taken(seconds)}: it is slow, or hangs (--timeout makes that a failure)"
    if not record.runs:
        return "it was not run: there was no time left"
    if seats := [seat.value for seat in Seat if seat in schedule.owed[record.test]]:
        return f"there was no time left to run it {' or '.join(seats)}"
    if broken := schedule.neighbours.broken_beside(record.test):
        return (
            f"its neighbour {min(broken)} passes at the fork point, and now fails even without it:"
            " the change has broken that test, or a test has left a file behind"
        )
    if victims := schedule.neighbours.unexplained_beside(record.test):
        return f"a trial with its neighbour {min(victims)} failed or hung, and the cause was not found"
    return None
