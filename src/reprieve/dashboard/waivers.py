"""Each line of the list with its age and its evidence; and filtering, sorting and counting them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from typing import Any

from reprieve.dashboard.readiness import LineReadiness, PlatformProgress, Readiness, ReadinessReader
from reprieve.dashboard.timeline import Timeline
from reprieve.edits.bugs import Bug
from reprieve.project import Project
from reprieve.text import printable
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry
from reprieve.waivers.fields import is_on_parole

NONE = "(none)"
AGES = {"under a week": 7, "1 to 4 weeks": 28, "1 to 3 months": 91, "3 to 12 months": 365, "over a year": 10**9}


@dataclass(frozen=True)
class BugLink:
    """A bug that a line names."""

    name: str
    spelling: str
    url: str | None
    state: str = "unknown"


@dataclass(frozen=True)
class WaiverRow:
    """One line of the list, for a page."""

    line: int
    test: str
    platform: str | None
    action: str
    reason: str | None
    match: str | None
    owner: str | None
    since: date | None
    age_days: int | None
    until: date | None
    is_overdue: bool
    bugs: list[BugLink]
    state: Readiness
    clean_runs: int
    runs_needed: int
    evidence: list[PlatformProgress]
    tests: int  # that are known to rely on it
    proven_tests: int  # on at least one platform
    is_on_parole: bool = False

    @property
    def has_closed_bug(self) -> bool:
        return any(bug.state == "closed" for bug in self.bugs)

    @property
    def error(self) -> str | None:
        return next((one.error for one in self.evidence if one.error), None)


def waiver_rows(project: Project, document: Document, timeline: Timeline) -> list[WaiverRow]:
    reader = ReadinessReader(project, document) if project.has_history and document.waivers else None
    rows, today, first_attempt = [], date.today(), project.rule().runs_needed
    for line in document.waivers:
        readiness = reader.read(line) if reader else LineReadiness(Readiness.UNTRIED, [])
        spell = timeline.present.get(line.key)
        since = line.since or (spell.added.day if spell and spell.added else None)
        least = max(
            readiness.evidence, key=lambda one: one.runs_needed, default=PlatformProgress("", 0, first_attempt, None)
        )
        rows.append(
            WaiverRow(
                line.line,
                printable(line.test),
                _shown(line.platform),
                line.action or "",
                *(_shown(line.reason), _shown(line.match), _shown(line.owner)),
                since,
                None if since is None else max(0, (today - since).days),
                line.until,
                line.is_overdue(today),
                bug_links(project, line),
                Readiness.PERMANENT if line.permanent else readiness.state,
                least.clean_runs,
                least.runs_needed,
                readiness.evidence,
                readiness.tests,
                readiness.proven_tests,
                is_on_parole(line.comment),
            )
        )
    return rows


def bug_links(project: Project, line: Entry) -> list[BugLink]:
    return [
        BugLink(printable(name), printable(text), printable(text) if re.match(r"https?://", text) else None)
        for name, text in project.bugs.written_in(line).items()
    ]


def with_bug_states(rows: list[WaiverRow], bugs: Mapping[str, Bug]) -> list[WaiverRow]:
    def links(row: WaiverRow) -> list[BugLink]:
        # A reason in which no bug is recognised may still be one that a private tracker knows.
        is_bug = row.reason in bugs and bugs[row.reason or ""].state != "unknown"
        own = row.bugs or ([BugLink(row.reason or "", row.reason or "", None)] if is_bug else [])
        return [replace(one, state=bugs[one.spelling].state.value) if one.spelling in bugs else one for one in own]

    return [replace(row, bugs=links(row)) for row in rows] if bugs else rows


def _shown(text: str | None) -> str | None:
    """The list may hold stray bytes, which no page can."""
    return text and printable(text)


# The values that a row has, for each thing that can be filtered by.
FACETS: dict[str, Callable[[WaiverRow], list[str]]] = {
    "state": lambda row: [row.state.value],
    "owner": lambda row: [row.owner or NONE],
    "platform": lambda row: [row.platform or "(all)"],
    "bug": lambda row: [bug.name for bug in row.bugs] or [NONE],
    "age": lambda row: [
        "unknown" if row.age_days is None else next(k for k, days in AGES.items() if row.age_days < days)
    ],
    "action": lambda row: [row.action],
    "flag": lambda row: (
        ["overdue"] * row.is_overdue + ["bug closed"] * row.has_closed_bug + ["on parole"] * row.is_on_parole
    ),
}


class Sort(StrEnum):
    """The columns that the waivers can be sorted by."""

    LINE = "line"
    TEST = "test"
    PLATFORM = "platform"
    BUG = "bug"
    OWNER = "owner"
    AGE = "age"
    DUE = "due"
    STATE = "state"
    NEEDED = "needed"


_KEYS: dict[Sort, Callable[[WaiverRow], Any]] = {
    Sort.LINE: lambda row: row.line,
    Sort.TEST: lambda row: row.test.casefold(),
    Sort.PLATFORM: lambda row: row.platform and row.platform.casefold(),
    Sort.BUG: lambda row: (len(row.bugs[0].name), row.bugs[0].name) if row.bugs else None,
    Sort.OWNER: lambda row: row.owner and row.owner.casefold(),
    Sort.AGE: lambda row: row.age_days,
    Sort.DUE: lambda row: row.until,
    Sort.STATE: lambda row: list(Readiness).index(row.state),
    Sort.NEEDED: lambda row: None if row.state in (Readiness.PERMANENT, Readiness.DEAD) else row.runs_needed,
}


@dataclass(frozen=True)
class Filter:
    """A row has to have all the words, and one of each facet's values. Letter case does not matter."""

    words: str = ""
    values: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by facet
    older_than: int | None = None  # in days

    def among(self, rows: Iterable[WaiverRow], but_not: str | None = None) -> list[WaiverRow]:
        wanted = self.words.casefold().split()
        found = [row for row in rows if not wanted or all(map(_text_of(row).__contains__, wanted))]
        if self.older_than is not None:
            found = [row for row in found if (row.age_days or 0) > self.older_than]
        for facet, values in self.values.items():
            if facet != but_not and (keys := {value.casefold() for value in values if value}):
                found = [row for row in found if not keys.isdisjoint(map(str.casefold, FACETS[facet](row)))]
        return found

    def choices(self, rows: list[WaiverRow], facet: str) -> list[tuple[str, int, bool]]:
        """Each value, with its rows under the other filters and whether it is chosen."""
        counts = tally(self.among(rows, but_not=facet), facet)
        chosen = {value.casefold(): str(value) for value in self.values.get(facet, ()) if value}
        found = [(value, count, bool(chosen.pop(value.casefold(), None))) for value, count in counts.items()]
        return found + [(value, 0, True) for value in chosen.values()]


def in_order(rows: list[WaiverRow], sort: Sort, *, descending: bool) -> list[WaiverRow]:
    """Rows that have no value to sort by come last, either way."""
    key = _KEYS[sort]
    sortable = [row for row in rows if key(row) is not None]
    return sorted(sortable, key=key, reverse=descending) + [row for row in rows if key(row) is None]


def tally(rows: list[WaiverRow], facet: str) -> dict[str, int]:
    """The most common first; ages in their own order. Of a value's spellings, the first stands for all."""
    spelt: dict[str, str] = {}
    counts = Counter(
        value for row in rows for value in {spelt.setdefault(one.casefold(), one) for one in FACETS[facet](row)}
    )
    if facet == "age":
        return {name: counts[name] for name in (*AGES, "unknown") if counts[name]}
    return dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])))


def _text_of(row: WaiverRow) -> str:
    parts = (row.test, row.platform, row.reason, row.match, row.owner, row.error, *(bug.name for bug in row.bugs))
    return "\n".join(filter(None, parts)).casefold()
