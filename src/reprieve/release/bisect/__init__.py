"""`reprieve bisect`: the commit that broke a test, or the one that fixed it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.evidence.bisection import Bisection
from reprieve.git import ask_git, run_git
from reprieve.git.revisions import Repository
from reprieve.git.worktrees import worktree
from reprieve.project import Project
from reprieve.release.bisect.commits import CannotRun, CommitRunner, Visit
from reprieve.results.outcomes import Failure
from reprieve.runners.trials import trial_runner
from reprieve.text import counted

_FAILURES_THAT_TELL_THE_RATE = 3


@dataclass(frozen=True)
class BisectRequest:
    """The flags of `bisect`."""

    test: str
    good: str
    bad: str
    build: str | None = None
    confidence: float = 0.995
    max_runs: int = 2000
    any_failure: bool = False
    seed: int | None = None


@dataclass
class BisectResult:
    """The commit, or why there is none."""

    finds_fix: bool
    candidates: list[str] = field(default_factory=list)  # several, where commits between them cannot run
    chance: float | None = None
    rate: float | None = None
    error: str | None = None
    doubt: str | None = None
    visits: dict[str, Visit] = field(default_factory=dict)

    @property
    def commit(self) -> str | None:
        return self.candidates[0] if len(self.candidates) == 1 and not self.doubt else None


class _Inconclusive(Exception):
    """Ends the search, with the reason."""


def bisect(project: Project, request: BisectRequest, on_run: Callable[[int], None] = lambda runs: None) -> BisectResult:
    repository = Repository(project.config.folder)
    good, bad = repository.commit(request.good), repository.commit(request.bad)
    if good == bad:
        raise ReprieveError("--good and --bad are the same commit")
    base = ask_git(repository.top, "merge-base", good, bad)
    if not base:
        shallow = "; this clone is shallow, so run `git fetch --unshallow`" if repository.is_shallow else ""
        raise ReprieveError(f"--good and --bad have no history in common{shallow}")
    outcome = BisectResult(finds_fix=base == bad)
    with worktree(repository.top, bad) as tree, trial_runner(project.config) as runner:
        bench = CommitRunner(project, request.test, tree, runner, request.build, request.seed, on_run)
        outcome.visits = bench.visits
        search = _CommitSearch(repository.top, bench, request, outcome)
        try:
            search.see_it_fail(bad, project.rule().streak_to_prove(1))
            search.between(base, good if outcome.finds_fix else bad)
        except _Inconclusive as doubt:
            outcome.doubt = str(doubt)
        except KeyboardInterrupt:
            outcome.doubt = "interrupted"
    return outcome


class _CommitSearch:
    """Leads a bisection through git's history."""

    def __init__(self, top: Path, bench: CommitRunner, request: BisectRequest, outcome: BisectResult) -> None:
        self._top = top
        self._bench = bench
        self._request = request
        self._outcome = outcome
        self._known: set[tuple[str, bool]] = set()
        self._results: dict[str, list[bool]] = {}

    def see_it_fail(self, bad: str, most: int) -> None:
        """Learn how the test fails, and roughly how often."""
        results = self._results[bad] = []
        while sum(results) < _FAILURES_THAT_TELL_THE_RATE and len(results) < most:
            try:
                failure = self._run(bad)
            except CannotRun as cause:
                raise ReprieveError(f"the test cannot run at --bad: {cause}") from None
            results.append(failure is not None)
            if failure:
                self._known.add(_sort_of(failure))
                self._outcome.error = self._outcome.error or failure.headline
        if not any(results):
            raise _Inconclusive(f"the test did not fail in {counted(len(results), 'run')} at --bad")

    def between(self, old: str, new: str) -> None:
        """Along first parents, and then into the branch if the answer is a merge."""
        line = [old, *self._commits(f"{old}..{new}")]
        found = self._along(line)
        if not found:
            end = new if self._outcome.finds_fix else old
            raise _Inconclusive(f"the test fails at {end[:10]} too; give --good a commit where it passes")
        self._outcome.candidates = found
        while (
            len(found) == 1 and (side := self._side_of(found[0])) and (deeper := self._along(side)) not in ([], found)
        ):
            found = self._outcome.candidates = deeper
        if len(found) > 1:
            self._outcome.doubt = f"it is one of {counted(len(found), 'commit')}, and those between them cannot run"

    def _commits(self, span: str) -> list[str]:
        return run_git(self._top, "rev-list", "--first-parent", "--reverse", span, "--").decode().split()

    def _side_of(self, commit: str) -> list[str]:
        parents = run_git(self._top, "rev-parse", f"{commit}^@").decode().split()
        base = ask_git(self._top, "merge-base", *parents) if len(parents) == 2 else None
        return [base, *self._commits(f"{base}..{parents[1]}"), commit] if base else []

    def _along(self, line: list[str]) -> list[str]:
        """The candidates among commits that are in order of age; none if the change is not among them."""
        order = line[::-1] if self._outcome.finds_fix else line  # from passing to failing
        search = Bisection(len(order))
        for position, commit in enumerate(order):
            for failed in self._results.get(commit, ()):
                search.add(position, failed=failed)
        while (found := search.finding()).chance < self._request.confidence:
            position = search.next_position()
            self._visit(order[position], search, position, search.trials_for_a_visit())
        if not search.failures[found.last]:  # a branch may have forked before the test broke
            self._visit(order[found.last], search, found.last, search.trials_for_a_visit(1 - self._request.confidence))
        if found.last == 0 or not search.failures[found.last]:
            return []
        self._outcome.rate = search.rate
        self._outcome.chance = found.chance * (self._outcome.chance or 1)
        first = max(1, found.first)
        # A fix is the first commit that passes, which is one step before the first that fails.
        return order[first - 1 : found.last][::-1] if self._outcome.finds_fix else order[first : found.last + 1]

    def _visit(self, commit: str, search: Bisection, position: int, trials: int) -> None:
        try:
            for _ in range(trials):
                failure = self._run(commit)
                if failure and not self._request.any_failure and _sort_of(failure) not in self._known:
                    raise CannotRun(f"it fails in another way: {failure.headline[:200]}")
                self._results.setdefault(commit, []).append(failure is not None)
                search.add(position, failed=failure is not None)
                if failure:
                    return
        except CannotRun as cause:
            self._bench.visits[commit].skipped = str(cause)
            search.skipped.add(position)

    def _run(self, commit: str) -> Failure | None:
        if sum(visit.runs for visit in self._bench.visits.values()) >= self._request.max_runs:
            raise _Inconclusive(f"no answer within --max-runs {self._request.max_runs}")
        return self._bench.run(commit)


def _sort_of(failure: Failure) -> tuple[str, bool]:
    """Messages drift from commit to commit; another type of error, or one on import, is another bug."""
    return failure.type, failure.phase == "collect"
