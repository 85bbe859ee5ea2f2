"""Probation: a test that was taken off the list, and fails in its old way again."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time

from reprieve.history.database import Database
from reprieve.history.evidence import StoredRelease, released_tests, releases_of
from reprieve.history.queries import FailedAttempt, History
from reprieve.machine.scopes import is_plain
from reprieve.project import Project
from reprieve.results.causes import way_of_failing
from reprieve.results.forgiveness import is_named_by
from reprieve.results.kinds import Kinds
from reprieve.results.outcomes import Failure
from reprieve.triage.list_past import ListPast
from reprieve.waivers.entry import Entry
from reprieve.waivers.fields import FIELDS, free_text, without_parole, write_fields
from reprieve.waivers.grammar import read_if_possible


@dataclass(frozen=True)
class Relapse:
    """A released test that fails in its old way."""

    test: str
    released: date
    line: Entry  # to restore


class Probation:
    """Finds relapses, from the history's releases and the list's past in git."""

    def __init__(self, project: Project, database: Database | None, kinds: Kinds) -> None:
        self._project = project
        self._database = database
        self._released = released_tests(database) if database else set()
        self._history = History(database) if database else None
        self._kinds = kinds
        self._past = ListPast(project)

    def relapse(self, error: FailedAttempt) -> Relapse | None:
        for line, released, ways in self._former_waivers(error):
            is_the_old_way = (
                is_named_by(line.match, error.failure) if line.match else self._way_of(error.failure) in ways
            )
            if is_the_old_way:
                return Relapse(error.test, released, self._to_restore(line, error))
        return None

    def freed_at(self, test: str) -> float:
        """When it was last taken off the list, or 0. Where only git tells of that, it is the end of that day."""
        last = max((release.time for release in self._releases_of(test)), default=0)
        matcher, days = self._past.removed
        day = max(
            (days[line.line] for line in matcher.covering([test], lambda one: not one.has_expression)), default=None
        )
        return datetime.combine(day, time.max).timestamp() if day and day > date.fromtimestamp(last) else last

    def _releases_of(self, test: str) -> list[StoredRelease]:
        stored = releases_of(self._database, test) if self._database and test in self._released else []
        return list(filter(self._past.has, stored))

    def _former_waivers(self, error: FailedAttempt) -> Iterator[tuple[Entry, date, set[str]]]:
        """The newest first: those that evidence released, and then those that git saw go."""
        for release in reversed(self._releases_of(error.test)):
            if line := read_if_possible(release.line):
                yield line, date.fromtimestamp(release.time), set(release.ways.split("\n"))
        matcher, days = self._past.removed
        for line in sorted(
            matcher.covering([error.test], lambda one: not one.has_expression), key=lambda one: one.line
        ):
            yield line, days[line.line], set() if line.match else self._ways_until(error, days[line.line])

    def _ways_until(self, error: FailedAttempt, day: date) -> set[str]:
        """How the test failed up to that day, and before its last pass."""
        if self._history is None:
            return set()
        earlier = [past for past in self._history.recent(error.test) if past.report.time < error.report.time]
        end = max((index for index, past in enumerate(earlier) if past.failure is None), default=len(earlier))
        failures = {past.failure for past in earlier[:end] if date.fromtimestamp(past.report.time) <= day}
        return {self._way_of(failure) for failure in failures if failure}

    def _way_of(self, failure: Failure) -> str:
        return way_of_failing(failure, self._kinds.of(failure))

    def _to_restore(self, line: Entry, error: FailedAttempt) -> Entry:
        """For this test only, dated today so that its evidence begins anew, and without a date that is past."""
        today = date.today()
        platform = line.platform
        if not error.report.machine.traits(self._project.config.platforms).may_have(platform):
            platform = error.report.platform or platform if is_plain(platform) else None
        line = line._replace(test=error.test, selection=None, platform=platform, since=today, line=0)
        line = line._replace(until=None if line.is_overdue(today) else line.until)
        fields = write_fields(**{name: getattr(line, name) for name in FIELDS})
        return line._replace(comment=" ".join(filter(None, (fields, free_text(without_parole(line.comment))))))
