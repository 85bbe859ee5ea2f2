"""A skip or xfail mark in a project's source, and all that an audit learns of it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from reprieve.release.audit.purposes import Purpose
from reprieve.results.outcomes import Failure


class Verdict(StrEnum):
    """What an audit says of a mark, in the order of its report."""

    STALE = "stale"
    PARTLY_STALE = "partly_stale"
    NEEDED = "needed"
    PLACEHOLDER = "placeholder"
    UNKNOWN = "unknown"


class CaseState(StrEnum):
    """What one test does without its marks."""

    PROVEN = "proven"
    FAILS = "fails"
    EMPTY = "empty"
    UNTOLD = "untold"


class Case(NamedTuple):
    """One marked test."""

    state: CaseState
    why: str
    failure: Failure | None = None
    runs: int = 0


class Spot(NamedTuple):
    """Tells a mark from all others. The fields are those of a `MarkRecord`."""

    path: Path
    line: int
    end: tuple[int, ...]
    position: int
    kind: str


@dataclass(eq=False)
class Mark:
    """One place in the source, however many tests it covers."""

    spot: Spot
    form: str
    reason: str
    comment: str = ""
    in_class: str | None = None
    purpose: Purpose | None = None
    is_conditional: bool = False
    prevents_run: bool = True
    obstacle: str | None = None  # why it cannot be removed safely
    keys: set[str] = field(default_factory=set)  # by which pytest's processes know it
    tests: dict[str, None] = field(default_factory=dict)
    doubt: str | None = None  # why even passing tests would not make it stale
    since: date | None = None
    bugs: tuple[str, ...] = ()
    cases: dict[str, Case] = field(default_factory=dict)
    verdict: Verdict = Verdict.UNKNOWN
    why: str = "it was not tried"
    left_because: str | None = None  # if an edit was due


def verdict_on(states: Iterable[CaseState], *, has_doubt: bool = False) -> Verdict:
    """Only a mark that no test needs is stale. Without it, an empty test would pass for a real one."""
    count = Counter(states)
    if count[CaseState.PROVEN] and not has_doubt:
        return Verdict.STALE if len(count) == 1 else Verdict.PARTLY_STALE
    if count[CaseState.FAILS]:
        return Verdict.NEEDED
    return Verdict.PLACEHOLDER if count.keys() == {CaseState.EMPTY} else Verdict.UNKNOWN
