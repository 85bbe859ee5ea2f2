"""Which waivers to probe first."""

import time
from collections.abc import Iterator, Mapping
from datetime import date
from functools import cache

from reprieve.forges.trackers import BugStatus
from reprieve.git.log import LogEntry
from reprieve.project import Project
from reprieve.release.standing import Standing
from reprieve.release.sweep.lines import SweptLine
from reprieve.results.causes import files_in_traceback
from reprieve.waivers.ids import file_of

_CLOSED, _OVERDUE, _NAMED, _TOUCHED = 4, 3, 2, 1


def in_order(project: Project, waivers: list[SweptLine], standings: Mapping[str, Standing]) -> list[SweptLine]:
    """By promise times the wait since the last probe. Every wait grows until it wins, so no waiver starves."""
    now, signs = time.time(), _Signs(project)
    # One that was never probed has waited since before the first probe of any.
    beginning = min((one.trials[0].report.time for one in standings.values() if one.trials), default=now) - 1

    def score(waiver: SweptLine) -> float:
        own = [standings[test] for test in waiver.tests]
        found = dict(signs.of(waiver, own))
        waiver.signs = list(found)
        probed = min(one.last_probed or beginning for one in own)
        return (1 + sum(found.values())) * max(now - probed, 1e-3)

    return sorted(waivers, key=score, reverse=True)


class _Signs:
    """Finds what suggests that a line is no longer needed, each sign with its weight."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._code = project.code
        self._changes = project.changes
        self._bugs_in = cache(project.bugs.in_text)

    def of(self, waiver: SweptLine, standings: list[Standing]) -> Iterator[tuple[str, int]]:
        line = waiver.line
        if any(bug.state is BugStatus.CLOSED for bug in waiver.bugs):
            yield "its bug is closed", _CLOSED
        if line.is_overdue(date.today()):
            yield f"it was due on {line.until}", _OVERDUE
        commits = self._since_last_probe(waiver, standings)
        bugs = {*self._project.bugs.of(line)}
        bugs.update(name for bug in waiver.bugs for name in self._project.bugs.in_text(bug.duplicate_of or ""))
        for commit, files in commits:
            # The commit that waived the test names its bug too.
            if files.keys() != {self._code.list_name} and not bugs.isdisjoint(self._bugs_in(commit.message)):
                yield f"{commit.sha[:10]} names its bug", _NAMED
                break
        suspects = self._failing_code(waiver, standings)
        for commit, files in commits:
            if touched := files.keys() & suspects:
                yield f"{commit.sha[:10]} changed {min(touched)}", _TOUCHED
                break

    def _since_last_probe(
        self, waiver: SweptLine, standings: list[Standing]
    ) -> list[tuple[LogEntry, dict[str, tuple[str, str]]]]:
        seen = [one.trials[-1].report for one in standings if one.trials]
        seen += [one.last.result.report for one in standings if one.last]
        last = max(seen, key=lambda report: report.time, default=None)
        if last and last.commit_sha in self._changes.places:
            return self._changes.log[: self._changes.places[last.commit_sha]]
        day = date.fromtimestamp(last.time) if last else waiver.line.since or date.min
        return [pair for pair in self._changes.log if pair[0].day >= day]

    def _failing_code(self, waiver: SweptLine, standings: list[Standing]) -> set[str]:
        paths = [path for one in standings if one.failure for path in files_in_traceback(one.failure)]
        files = filter(None, map(self._project.roots.locate, set(map(file_of, waiver.tests))))
        return self._changes.files_like([*paths, *map(str, files)])
