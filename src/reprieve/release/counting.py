"""Which of a test's stored results are evidence for its present waiver."""

import os
import time
from collections.abc import Callable
from datetime import date, datetime, timedelta
from enum import Enum, auto
from functools import cache
from itertools import groupby
from math import inf
from operator import itemgetter
from typing import NamedTuple

from reprieve.files import TextFile
from reprieve.git import ask_git, run_git
from reprieve.git.changes import Revert
from reprieve.history.evidence import StoredRelease
from reprieve.history.queries import StoredMachine, StoredReport, StoredResult
from reprieve.history.schema import FAILED, FLAKY, PASSED, SKIPPED
from reprieve.project import Project
from reprieve.results.causes import files_in_traceback
from reprieve.results.forgiveness import is_named_by
from reprieve.results.kinds import INFRASTRUCTURE
from reprieve.waivers.dialects import dialect_of
from reprieve.waivers.document import waiver_document
from reprieve.waivers.entry import SKIP, XFAIL, Entry
from reprieve.waivers.ids import file_of
from reprieve.waivers.matching import Matcher
from reprieve.waivers.render import render_line

_DAY = 86400
_SECONDS_OF_A_SKIP = 1  # a trial that its budget cut short is stored as a skip too
_TRACEBACKS = 5  # of the latest failures


class CountedRun(NamedTuple):
    """A result that is evidence."""

    result: StoredResult
    passed: bool


def after_last_failure(runs: list[CountedRun]) -> int:
    """The place where the present streak begins."""
    return next((index for index in range(len(runs), 0, -1) if not runs[index - 1].passed), 0)


class _Meaning(Enum):
    """What one result says."""

    PASS = auto()
    FAILURE = auto()
    UNWAIVED_PASS = auto()  # it, and all before it, are from another life of the test
    OTHER_PASS = auto()  # no evidence, as under --no-waives, but the test was not broken then
    VOID = auto()  # its trial failed, though perhaps not by this test's fault
    NOTHING = auto()


class EvidenceFilter:
    """Picks, from all that is stored of a test, the passes and failures that speak for this checkout."""

    def __init__(self, project: Project, branch: str | None) -> None:
        self.has_unknown_commits = False
        self._project = project
        self._code = project.code
        self._branch = branch
        self._kind_of = cache(project.kinds.of)
        self._list_saved = path.stat().st_mtime if (path := project.config.waivers).exists() else inf
        self._list_at = cache(self._find_list)
        self._action_in = cache(self._find_action)
        self._is_committed = cache(lambda test: bool((head := self._list_at("HEAD")) and head.covering([test])))
        self._is_there = cache(lambda name: os.path.lexists(os.path.join(self._code.top or "", name)))
        self._matcher_of = cache(self._read_list)

    def prepare(self, commits: set[str]) -> None:
        """Ask git about them all at once."""
        self._code.look_up([*commits, *(f"{commit}:{self._code.list_name}" for commit in commits)])

    def runs(
        self, test: str, line: Entry | None, rows: list[StoredResult], releases: list[StoredRelease]
    ) -> list[CountedRun]:
        """Oldest first. `rows` and `releases` are those of one platform."""
        start, found = self.start_of_life(line, releases), []
        waived_from = next((row.report.time for row in rows if row.xfail is not None and row.report.time > start), inf)
        for row in reversed(rows):
            if row.report.time <= start:
                break
            if (row.outcome != SKIPPED or row.failure or row.xfail) and self._is_ours(row.report):
                if (meaning := self._meaning(test, line, row, waived_from)) is _Meaning.UNWAIVED_PASS:
                    break
                found.append((row, meaning))
        runs: list[CountedRun] = []
        for meaning, spell in groupby(reversed(found), itemgetter(1)):
            if (passed := meaning is _Meaning.PASS) or meaning is _Meaning.FAILURE:
                runs += [CountedRun(row, passed) for row, _ in spell]
            elif meaning is _Meaning.OTHER_PASS and not any(run.passed for run in runs):
                runs.clear()
            while meaning is _Meaning.VOID and runs and runs[-1].passed:
                runs.pop()
        # A pass on code that this checkout lacks proves nothing here, though its round can still be lost.
        end = after_last_failure(runs)
        return runs[:end] + [run for run in runs[end:] if self._is_in_checkout(run.result.report)]

    def start_of_life(self, line: Entry | None, releases: list[StoredRelease]) -> float:
        return max((one.time for one in releases if not self._is_pending(one, line)), default=0)

    def still_valid(
        self, test: str, line: Entry | None, streak: list[StoredResult], failed: list[StoredResult]
    ) -> list[StoredResult]:
        """The passes that no later change has outdated. `failed` are its failures on record, oldest first."""
        if not streak:
            return []
        paths = [str(path) for path in [self._project.roots.locate(test)] if path]
        for failure in {one.failure for one in failed[-_TRACEBACKS:] if one.failure}:
            paths += files_in_traceback(failure)
        if not self._code.head:
            files = filter(os.path.isfile, (self._project.config.folder / path for path in paths))
            saved = max(map(os.path.getmtime, files), default=0)
            return [one for one in streak if one.report.time >= saved or saved > time.time()]
        watched, reverts = self._project.changes.files_like(paths), self._reverts_since(line, failed)
        return [one for one in streak if self._still_holds(one.report, watched, reverts)]

    def skips_itself(
        self, test: str, line: Entry | None, rows: list[StoredResult], results_of: Callable[[str], list[StoredResult]]
    ) -> bool:
        """Whether it did in its last trial on this leg, and when main last let it run there. `rows` have no failure.

        A trial's skip alone may only show that the sweep lacks something that CI has.
        """
        trial = next((row for row in reversed(rows) if row.report.is_trial), None)
        if not (trial and _is_plain_skip(trial) and (trial.seconds or 0) < _SECONDS_OF_A_SKIP):
            return False
        # A file that skips itself, as through `importorskip`, has the result in place of its tests.
        named = [(name, row) for name in (test, file_of(test)) for row in results_of(name)]
        ordinary = (pair for pair in named if not pair[1].report.is_trial and self._project.main.has(pair[1].report))
        newest_first = sorted(ordinary, key=lambda pair: -pair[1].report.time)
        last = next((row for name, row in newest_first if row.outcome != SKIPPED or self._let_run(name, row)), None)
        is_own = last is not None and _is_plain_skip(last) and self._is_committed(test)
        return is_own and bool(self.still_valid(test, line, [trial], []))

    def _let_run(self, test: str, row: StoredResult) -> bool:
        """Whether the list of its commit is known to have had no SKIP for it."""
        commit, machine = row.report.commit_sha, row.report.machine
        is_known = bool(self._code.includes(commit))
        return is_known and self._action_in(self._list_at(commit), test, None, machine, sure=False) != SKIP

    def _reverts_since(self, line: Entry | None, failed: list[StoredResult]) -> list[Revert]:
        """Of the commits that may have been the fix: those after its last failure, or else after its waiver."""
        changes = self._project.changes
        if failed and failed[-1].report.commit_sha in changes.places:
            oldest = changes.places[failed[-1].report.commit_sha]
        elif day := date.fromtimestamp(failed[-1].report.time) if failed else line and line.since:
            oldest = changes.place_of(None, max(day, date(1970, 1, 3)) - timedelta(2))
        else:
            return changes.reverts
        return [one for one in changes.reverts if one.made < oldest]

    def _still_holds(self, report: StoredReport, watched: set[str], reverts: list[Revert]) -> bool:
        if not all(map(self._is_there, report.untracked)):
            return False
        if report.code and report.code == self._code.now:
            return True
        if not self._code.includes(report.commit_sha):  # there is no telling what has changed since
            self.has_unknown_commits = True
            return False
        commit, changes = self._code.object_id(report.commit_sha or "") or "", self._project.changes
        if changes.has_changed(watched, commit):
            return False
        place = changes.place_of(commit, date.fromtimestamp(report.time)) if reverts else 0
        return not any(
            one.undone < place <= one.made or (one.undone <= place and commit not in changes.places) for one in reverts
        )

    def is_this_code(self, report: StoredReport) -> bool:
        if report.code or self._code.now is None:
            return self._code.now is not None and report.code == self._code.now
        return self._code.of_commit(report.commit_sha) == self._code.now.partition("+")[0]

    def differ(self, one: StoredReport, other: StoredReport | None) -> bool:
        """Whether the code of two results is known to differ. None is the work tree."""
        second = (other.code, other.commit_sha) if other else (self._code.now, self._code.head)
        return self._code.differ((one.code, one.commit_sha), second)

    def _is_ours(self, report: StoredReport) -> bool:
        """Another branch's results are its own."""
        if self._project.main.has(report):
            return True
        if report.branch in self._project.config.mains and report.branch not in self._project.main.names:
            return False  # even on this very code, or its passes would count without its ordinary failures
        is_here = report.branch in (None, self._branch) and not self._project.is_of_another_branch(report.commit_sha)
        return report.is_trial and (is_here or self.is_this_code(report))

    def _is_in_checkout(self, report: StoredReport) -> bool:
        if report.code and report.code == self._code.now:
            return True
        is_included = self._code.includes(report.commit_sha)
        if is_included is None:  # where a shallow clone cannot tell, the branch has to
            is_included = bool(report.branch or not report.code)
        return is_included and not report.is_dirty

    def _meaning(self, test: str, line: Entry | None, row: StoredResult, waived_from: float) -> _Meaning:
        """`waived_from` is the time of the first result that is known to be from under a waiver."""
        if row.outcome in (FAILED, FLAKY) or row.xfail == FAILED:
            if not self.is_anothers_fault(line, row):
                return _Meaning.FAILURE
            return _Meaning.VOID if row.report.is_trial else _Meaning.NOTHING
        if row.outcome == SKIPPED:
            return _Meaning.VOID if row.report.is_trial and row.failure is not None else _Meaning.NOTHING
        if row.report.only_measures or row.is_collateral:
            return _Meaning.NOTHING
        if line is None:
            return _Meaning.PASS if row.report.is_trial else _Meaning.OTHER_PASS
        since = _midnight(line.since)
        if (since and row.report.time < since <= time.time()) or (row.report.is_trial and row.xfail is None):
            return _Meaning.UNWAIVED_PASS
        if row.xfail == PASSED:
            return _Meaning.PASS
        # JUnit XML writes a pass under XFAIL like any other, so the list at that commit has to tell.
        if self._git_knows(test, row):
            action = self._action_in(self._list_at(row.report.commit_sha), test, line.platform, row.report.machine)
            return {None: _Meaning.UNWAIVED_PASS, XFAIL: _Meaning.PASS}.get(action, _Meaning.OTHER_PASS)
        was_waived = row.report.time >= min(waived_from, since + _DAY if since else inf, self._list_saved)
        return _Meaning.PASS if was_waived and line.action == XFAIL else _Meaning.OTHER_PASS

    def is_anothers_fault(self, line: Entry | None, row: StoredResult) -> bool:
        failure = row.failure
        if row.is_collateral or (not row.report.is_trial and row.xfail is None and row.report.is_outage):
            return True
        if failure is None or (line and line.match and is_named_by(line.match, failure)):
            return False
        return self._kind_of(failure) == INFRASTRUCTURE

    def _git_knows(self, test: str, row: StoredResult) -> bool:
        return self._is_committed(test) and self._code.includes(row.report.commit_sha) is not None

    def _find_action(
        self, then: Matcher | None, test: str, scope: str | None, machine: StoredMachine, *, sure: bool = True
    ) -> str | None:
        traits = machine.traits(self._project.config.platforms)
        holds = traits.has if sure else traits.may_have
        found = then.winner([test], lambda one: one == scope or holds(one)) if then else None
        return found.action if found else None

    def _is_pending(self, release: StoredRelease, line: Entry | None) -> bool:
        """Whether the edit that released the test never reached this branch, as while its pull request is open."""
        if line is None or render_line(line) != release.line or not self._code.top:
            return False
        committed = self._list_at("HEAD")
        if not committed or line.key not in [one.key for one in committed.covering([release.test])]:
            return False
        if not (is_included := self._code.includes(release.commit_sha)):
            return is_included is None
        search = (f"-S{line.test}", f"{release.commit_sha}..HEAD", "--", self._code.list_name or "")
        return ask_git(self._code.top, "--literal-pathspecs", "log", "-1", "--format=%H", *search) == ""

    def _find_list(self, commit: str | None) -> Matcher | None:
        blob = self._code.object_id(f"{commit}:{self._code.list_name}") if self._code.list_name else None
        return self._matcher_of(blob) if blob else None

    def _read_list(self, blob: str) -> Matcher:
        config = self._project.config
        file = TextFile(run_git(config.folder, "cat-file", "blob", blob), config.waivers)
        return Matcher(waiver_document(file, dialect_of(config)).waivers, dialect_of(config))


def _is_plain_skip(row: StoredResult) -> bool:
    return row.outcome == SKIPPED and row.xfail is None and row.failure is None


@cache
def _midnight(day: date | None) -> float | None:
    return datetime(day.year, day.month, day.day).timestamp() if day and 1970 < day.year < 3000 else None
