"""Filtering, sorting and counting the waivers."""

from collections import Counter
from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any

from reprieve.dashboard.readiness import Readiness
from reprieve.dashboard.waivers import WaiverRow

NONE = "(none)"
AGES = {"under a week": 7, "1 to 4 weeks": 28, "1 to 3 months": 91, "3 to 12 months": 365, "over a year": 10**9}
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
    "flag": lambda row: ["overdue"] * row.is_overdue + ["bug closed"] * row.has_closed_bug,
}


class Sort(StrEnum):
    """The columns that the waivers can be sorted by."""

    LINE = "line"
    TEST = "test"
    PLATFORM = "platform"
    BUG = "bug"
    OWNER = "owner"
    AGE = "age"
    STATE = "state"
    NEEDED = "needed"


_KEYS: dict[Sort, Callable[[WaiverRow], Any]] = {
    Sort.LINE: lambda row: row.line,
    Sort.TEST: lambda row: row.test.casefold(),
    Sort.PLATFORM: lambda row: row.platform and row.platform.casefold(),
    Sort.BUG: lambda row: (len(row.bugs[0].name), row.bugs[0].name) if row.bugs else None,
    Sort.OWNER: lambda row: row.owner and row.owner.casefold(),
    Sort.AGE: lambda row: row.age_days,
    Sort.STATE: lambda row: list(Readiness).index(row.state),
    Sort.NEEDED: lambda row: None if row.state in (Readiness.PERMANENT, Readiness.DEAD) else row.runs_needed,
}


def search(
    rows: list[WaiverRow], words: str, filters: Mapping[str, str], sort: Sort, *, descending: bool
) -> list[WaiverRow]:
    """Rows that have no value to sort by come last, either way."""
    wanted, key = words.casefold().split(), _KEYS[sort]
    found = [row for row in rows if all(map(_text_of(row).__contains__, wanted))]
    for name, value in filters.items():
        if value:
            found = [row for row in found if value in FACETS[name](row)]
    sortable = [row for row in found if key(row) is not None]
    return sorted(sortable, key=key, reverse=descending) + [row for row in found if key(row) is None]


def tally(rows: list[WaiverRow], facet: str) -> dict[str, int]:
    """The most common first; ages in their own order."""
    counts = Counter(value for row in rows for value in FACETS[facet](row))
    if facet == "age":
        return {name: counts[name] for name in (*AGES, "unknown") if counts[name]}
    return dict(sorted(counts.items(), key=lambda pair: (-pair[1], pair[0])))


def _text_of(row: WaiverRow) -> str:
    parts = (row.test, row.platform, row.reason, row.match, row.owner, row.error, *(bug.name for bug in row.bugs))
    return "\n".join(filter(None, parts)).casefold()
