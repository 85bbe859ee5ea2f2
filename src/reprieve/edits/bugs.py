"""What the tracker says of the list's bugs, and what it is told."""

import hashlib
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from reprieve.errors import ReprieveError
from reprieve.forges.trackers import BugState, BugStatus, Tracker
from reprieve.markdown import fenced
from reprieve.project import Project
from reprieve.text import counted, did_you_mean, excerpt
from reprieve.waivers.document import Document
from reprieve.waivers.editing import Edit
from reprieve.waivers.entry import Entry
from reprieve.waivers.render import render_line

_LONGEST_CHAIN, _MOST_LINES = 20, 50
_SECONDS_FOR_DUPLICATES = 120


class Bug(NamedTuple):
    """What the tracker says of one bug."""

    reference: str  # as the line spells it
    state: BugStatus  # of the last bug in its chain of duplicates
    duplicate_of: str | None = None  # that last bug
    note: str | None = None


def references(project: Project, line: Entry) -> list[str]:
    """A reason in which no bug is recognised may still be one that a private tracker knows."""
    return list(project.bugs.written_in(line).values()) or ([line.reason] if line.reason else [])


def look_up(project: Project, lines: Iterable[Entry], seconds: float, warn: Callable[[str], None]) -> dict[str, Bug]:
    """By reference. Whatever goes wrong, a bug is at worst unknown."""
    if project.config.tracker is None:
        return {}
    from reprieve.forges.trackers.opening import open_tracker

    with open_tracker(project.config) as tracker:
        reader = _BugReader(project, tracker, time.monotonic() + seconds, warn)
        return {name: reader.follow(name) for line in lines for name in references(project, line)}


def lines_under(project: Project, reference: str, document: Document, warn: Callable[[str], None]) -> list[Entry]:
    """Those of a bug, and of the bugs that the tracker has closed as its duplicates."""
    bugs, lines = project.bugs, document.waivers
    found = set(bugs.under(reference, lines))
    for line, chain in _originals(project, [line for line in lines if line not in found], warn).items():
        originals = [Entry(line.test, reason=bugs.spelt_like(one, lines)) for one in chain]
        if bugs.under(reference, originals):
            warn(f"{line.name} counts too: its bug is a duplicate of {reference}")
            found.add(line)
    if not found:
        known = {bug for line in lines for bug in bugs.of(line)}
        hint = did_you_mean(next(iter(bugs.in_text(reference)), reference), sorted(known))
        raise ReprieveError(f"no waiver is filed under {excerpt(reference)}{hint}", document.path)
    return [line for line in lines if line in found]


def _originals(project: Project, lines: list[Entry], warn: Callable[[str], None]) -> dict[Entry, list[str]]:
    """For each line whose bug is a duplicate, the bugs that it leads to."""
    if project.config.tracker is None or not lines:
        return {}
    from reprieve.forges.trackers.opening import open_tracker

    with open_tracker(project.config) as tracker:
        reader = _BugReader(project, tracker, time.monotonic() + _SECONDS_FOR_DUPLICATES, warn)
        chains = {line: [one for name in references(project, line) for one in reader.chain(name)[1:]] for line in lines}
    return {line: chain for line, chain in chains.items() if chain}


class _BugReader:
    """Asks about each bug once, and gives up for good when the tracker does not answer."""

    def __init__(self, project: Project, tracker: Tracker, deadline: float, warn: Callable[[str], None]) -> None:
        self._project = project
        self._tracker = tracker
        self._deadline = deadline
        self._warn = warn
        self._known: dict[str, BugState] = {}
        self._trouble: str | None = None

    def follow(self, reference: str) -> Bug:
        chain = self.chain(reference)
        if (found := self._read(chain[-1])).duplicate_of:
            names = " -> ".join([*chain, found.duplicate_of])
            return Bug(reference, BugStatus.UNKNOWN, note=f"its duplicates have no end: {names}")
        return Bug(reference, found.state, chain[-1] if len(chain) > 1 else None, found.note)

    def chain(self, reference: str) -> list[str]:
        """The bug, the one that it is a duplicate of, and so on, up to any that is there already."""
        chain = [reference]
        while (original := self._read(chain[-1]).duplicate_of) and len(chain) <= _LONGEST_CHAIN:
            if self._identity(original) in map(self._identity, chain):
                break
            chain.append(original)
        return chain

    def _identity(self, reference: str) -> str:
        return next(iter(self._project.bugs.in_text(reference)), reference)

    def _read(self, reference: str) -> BugState:
        from reprieve.forges.rest import Unreachable

        if reference in self._known:
            return self._known[reference]
        try:
            if not self._trouble and time.monotonic() > self._deadline:
                raise Unreachable("the tracker has used up its share of the budget")
            state = BugState(BugStatus.UNKNOWN, note=self._trouble) if self._trouble else self._tracker.read(reference)
        except Unreachable as error:  # so one wait, and not one for each bug
            self._trouble = str(error)
            self._warn(f"{error}; the bugs that are left count as unknown")
            state = BugState(BugStatus.UNKNOWN, note=self._trouble)
        except ReprieveError as error:
            state = BugState(BugStatus.UNKNOWN, note=str(error))
        return self._known.setdefault(reference, state)


def tell_of_last_waivers(project: Project, edit: Edit, how: str, besides: Iterable[Entry] = ()) -> list[str]:
    """Comment on each bug that `edit` leaves with no waiver. Returns warnings: the edit stands regardless.

    `besides` are lines that only moved to another bug.
    """
    if project.config.tracker is None or not project.config.tracker.comment:
        return []
    from reprieve.forges.trackers.opening import open_tracker

    removed = set(edit.removed)
    left = [*(line for line in edit.document.waivers if line not in removed), *edit.added, *besides]
    still_waived = {bug for line in left for bug in _named(project, line)}
    freed: dict[str, tuple[str, list[str]]] = {}
    for line in edit.removed:
        for bug, reference in _named(project, line).items():
            if bug not in still_waived:
                freed.setdefault(bug, (reference, []))[1].append(render_line(line))
    warnings = []
    for reference, lines in freed.values():
        key = "unwaived " + hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()[:16]
        opening = f"No test is waived for this bug any more, once this edit is merged. {how} removed"
        text = "\n".join([f"{opening} {counted(len(lines), 'line')}:", "", *fenced(lines[:_MOST_LINES])])
        try:
            with open_tracker(project.config) as tracker:
                tracker.comment(reference, key, text)
        except ReprieveError as error:
            warnings.append(f"{reference} was not told that its last waiver is gone: {error}")
    return warnings


def _named(project: Project, line: Entry) -> dict[str, str]:
    return project.bugs.written_in(line) or {name: name for name in references(project, line)}
