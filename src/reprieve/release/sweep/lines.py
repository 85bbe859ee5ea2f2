"""What a sweep finds out about each line, and the edit that follows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from reprieve.edits.bugs import Bug
from reprieve.errors import place
from reprieve.evidence.release import Route
from reprieve.history.reproductions import Reproduction
from reprieve.waivers.editing import Edit
from reprieve.waivers.entry import Entry


class Decision(StrEnum):
    """What a sweep does with a line."""

    RELEASE = "release"
    NARROW = "narrow"
    PAROLE = "parole"
    RELAPSE = "relapse"
    CHANGED = "changed"
    DEAD = "dead"
    KEEP = "keep"


@dataclass
class SweptLine:
    """One line, and all that the sweep learns of it."""

    line: Entry
    is_open: bool = True  # to be probed
    collected: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)  # those that rely on it here
    unprobed: list[str] = field(default_factory=list)  # what may rely on it here, and could not be tried
    bugs: list[Bug] = field(default_factory=list)
    signs: list[str] = field(default_factory=list)  # that it may no longer be needed
    decision: Decision = Decision.KEEP
    reason: str = "it was not probed"
    lacks_only_runs: bool = False  # and its reason says how many
    runs: int = 0  # in this sweep, of all its tests
    failures: int = 0
    runs_needed: int | None = None  # here, by the test that needs most
    freed: Mapping[str, Mapping[str, Route]] = field(default_factory=dict)  # by test, then by platform
    replacement: list[Entry] | None = None  # None: the line stays
    reproductions: list[Reproduction] = field(default_factory=list)

    def keep(self, reason: str) -> None:
        self.decision, self.reason, self.freed, self.replacement = Decision.KEEP, reason, {}, None
        self.lacks_only_runs = False

    @property
    def route(self) -> Route | None:
        """The weaker route, if any of its tests took that."""
        routes = {route for by_platform in self.freed.values() for route in by_platform.values()}
        return Route.FIXED if Route.FIXED in routes else next(iter(routes), None)


def make_edit(edit: Edit, waivers: list[SweptLine], *, relink: bool) -> tuple[list[SweptLine], list[str]]:
    """The waivers whose lines it changes, and warnings. The file may have changed since the sweep read it."""
    present: dict[Entry, list[Entry]] = {}
    for line in edit.document.waivers:
        present.setdefault(line._replace(line=0), []).append(line)
    changed, warnings = [], []
    # Lines that go come first, or a narrowing would leave out a line because of one that is about to go.
    for waiver in sorted(waivers, key=lambda one: bool(one.replacement)):
        new = [waiver.line] if waiver.replacement is None else waiver.replacement
        new = [_relinked(line, waiver) for line in new] if relink else new
        if new == [waiver.line]:
            continue
        if not (same := present.get(waiver.line._replace(line=0))):
            warnings.append(f"{place(edit.document.path)}: {waiver.line.name} was edited meanwhile, and is left alone")
            continue
        (edit.replace if waiver.replacement is None else edit.narrow)(same.pop(0), new)
        changed.append(waiver)
    return changed, warnings


def _relinked(line: Entry, waiver: SweptLine) -> Entry:
    new = {
        bug.reference: bug.duplicate_of for bug in waiver.bugs if bug.duplicate_of and bug.duplicate_of.isprintable()
    }
    if not new:
        return line
    # Whole references only, and all at once: BUG-1 is no part of BUG-12.
    pattern = re.compile(rf"(?<![\w/-])(?:{'|'.join(map(re.escape, sorted(new, key=len, reverse=True)))})(?!\w)")
    if pattern.search(line.reason or ""):
        return line._replace(reason=pattern.sub(lambda found: new[found[0]], line.reason or ""))
    return line._replace(comment=pattern.sub(lambda found: new[found[0]], line.comment))
