"""What a test's page begins with. Each part comes from the function that the commands ask."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from reprieve.dashboard.mainline import rank_of_code
from reprieve.history.browsing import has_moved_on, shown_main
from reprieve.history.flakes import first_runs
from reprieve.history.legs import Legs
from reprieve.history.queries import History, StoredReport, StoredResult
from reprieve.history.reproductions import Dependence, known_pollutions, latest_reproductions
from reprieve.history.schema import FAILED
from reprieve.project import Project
from reprieve.results.causes import telling_line
from reprieve.triage.flakiness import tells_of_its_test
from reprieve.triage.flaky.survey import FlakyTest, survey
from reprieve.triage.groups import Causes
from reprieve.triage.past import FailureHistory, results_of
from reprieve.waivers.ids import file_of

_MOST_RESULTS = 1000


@dataclass(frozen=True)
class LastWord:
    """How a test ended on the newest code of the main branch that it ran on, in one stage and on one leg."""

    platform: str
    stage: str | None
    run: int
    time: float
    commit: str | None
    is_failing: bool
    error: str | None = None
    last_good: str | None = None
    first_bad: str | None = None  # None for a flake


@dataclass(frozen=True)
class TestVerdict:
    """Whether it fails, flakes or depends on others."""

    on_main: list[LastWord] = field(default_factory=list)  # the failing ones first
    flaky: FlakyTest | None = None
    dependence: str | None = None  # in words
    depends_on: list[str] = field(default_factory=list)


def verdict_of(project: Project, history: History, test: str) -> TestVerdict:
    database = history.database
    words = sorted(
        _last_words(project, history, test), key=lambda one: (not one.is_failing, one.platform, one.stage or "")
    )
    found = survey(project, history, only=test)
    flaky = found.records[0].figures if found and found.records else None
    known = latest_reproductions(database, [test]).get(test) or known_pollutions(database).get(test)
    if known is None or known.kind in (Dependence.ALONE, Dependence.FLAKY):
        return TestVerdict(words, flaky)
    if known.test != test:
        return TestVerdict(words, flaky, f"it is polluted by {known.test}", [known.test])
    return TestVerdict(
        words, flaky, known.summary, known.others if known.kind is Dependence.POLLUTED else [*known.needs]
    )


def _last_words(project: Project, history: History, test: str) -> Iterator[LastWord]:
    database = history.database
    main = shown_main(database, project.main, is_in_git=bool(project.code.head))
    legs = Legs.stored_in(database, main, project.config.platforms)
    # Where its file cannot be imported, that has the failure in its place.
    names = {test: history.recent(test, _MOST_RESULTS)}
    names.setdefault(file_of(test), [one for one in history.recent(file_of(test)) if one.outcome == FAILED])
    own = [
        (name, one)
        for name, results in names.items()
        for one in results
        if main.has(one.report) and not one.report.is_trial and (tells_of_its_test(one) or one.xfail)
    ]
    rank = rank_of_code(project, ((_code(one.report), one.report.time) for _, one in own))
    newest: dict[tuple[str, str | None], tuple[str, StoredResult]] = {}
    last_on: dict[str, int] = {}  # by leg
    for name, one in sorted(own, key=lambda pair: (rank[_code(pair[1].report)], pair[1].report.time)):
        key = (legs.name_for(one.report.machine), one.report.stage)
        # A pass that names no commit may be of any.
        if one.report.commit_sha or one.outcome == FAILED or key not in newest or not newest[key][1].report.commit_sha:
            newest[key], last_on[key[0]] = (name, one), rank[_code(one.report)]
    runs = first_runs(database, (one.report.id for _, one in newest.values()))
    for (leg, stage), (name, one) in newest.items():
        report, is_failing = one.report, FAILED in (one.outcome, one.xfail)
        if rank[_code(report)] < last_on[leg] and report.commit_sha and has_moved_on(database, main, report):
            continue  # another stage or shard has it now
        began: tuple[str | None, str | None] = (None, None)
        for error in history.errors_of(name, [report])[:1] if one.outcome == FAILED else ():
            results = ((test, past) for past in names[test]) if "::" in name else results_of({name}, database, history)
            causes, folder = Causes(project.kinds), project.config.folder
            began = FailureHistory(results, [], causes, main, legs, folder, report.commit_sha).judge(error)[1]
        headline = telling_line(one.failure) if one.failure and is_failing else None
        yield LastWord(leg, stage, runs[report.id], report.time, report.commit_sha, is_failing, headline, *began)


def _code(report: StoredReport) -> Hashable:
    return report.commit_sha or report.id
