"""What changed between two states of the list, by meaning: order and spacing are no change."""

from dataclasses import dataclass
from enum import StrEnum

from reprieve.machine import Groups
from reprieve.waivers.bugs import Bugs
from reprieve.waivers.dialects import Dialect
from reprieve.waivers.entry import Entry
from reprieve.waivers.overlap import Containment


class ChangeKind(StrEnum):
    """What was done to a line, in the order in which changes are shown."""

    ADDED = "added"
    REMOVED = "removed"
    NARROWED = "narrowed"
    WIDENED = "widened"
    RELINKED = "relinked"
    CHANGED = "changed"  # the action, a field, or the wording


@dataclass(frozen=True)
class LineChange:
    """One change to the list, with the lines before and after it."""

    kind: ChangeKind
    before: tuple[Entry, ...] = ()
    after: tuple[Entry, ...] = ()

    @property
    def subject(self) -> Entry:
        """The one line that the change is about: the widest."""
        return self.before[0] if self.kind in (ChangeKind.REMOVED, ChangeKind.NARROWED) else self.after[0]


def changes(before: list[Entry], after: list[Entry], bugs: Bugs, dialect: Dialect, groups: Groups) -> list[LineChange]:
    old, new = _in_effect(before), _in_effect(after)
    found = []
    for key, entry in new.items():
        if key in old and terms(old[key]) != terms(entry):
            kind = ChangeKind.CHANGED if set(bugs.of(old[key])) == set(bugs.of(entry)) else ChangeKind.RELINKED
            found.append(LineChange(kind, (old[key],), (entry,)))
    removed = [entry for key, entry in old.items() if key not in new]
    added = [entry for key, entry in new.items() if key not in old]
    narrowed, removed, added = _pair(removed, added, dialect, groups)
    widened, added, removed = _pair(added, removed, dialect, groups)
    found += [LineChange(ChangeKind.NARROWED, (wide,), parts) for wide, parts in narrowed.items()]
    found += [LineChange(ChangeKind.WIDENED, parts, (wide,)) for wide, parts in widened.items()]
    # A line can change its reach and its bug at once, and a reviewer needs to see both.
    pairs = [(wide, part) for wide, parts in narrowed.items() for part in parts]
    pairs += [(part, wide) for wide, parts in widened.items() for part in parts]
    for was, now in pairs:
        if set(bugs.of(was)) != set(bugs.of(now)):
            found.append(LineChange(ChangeKind.RELINKED, (was,), (now,)))
    found += [LineChange(ChangeKind.REMOVED, before=(entry,)) for entry in removed]
    found += [LineChange(ChangeKind.ADDED, after=(entry,)) for entry in added]
    kinds = list(ChangeKind)
    return sorted(found, key=lambda change: (kinds.index(change.kind), change.subject.name))


def terms(entry: Entry) -> tuple[object, ...]:
    """All that a line says about its tests."""
    return entry.action, entry.reason, entry.comment, entry.ignored_text, entry.timeout_minutes, entry.isolation


def _in_effect(entries: list[Entry]) -> dict[tuple[str, str], Entry]:
    last = {entry.key: entry for entry in entries}
    return {key: entry for key, entry in last.items() if entry.waives}


def _pair(
    wide: list[Entry], narrow: list[Entry], dialect: Dialect, groups: Groups
) -> tuple[dict[Entry, tuple[Entry, ...]], list[Entry], list[Entry]]:
    """Each wide line with the narrow ones inside it; then what is left of both."""
    containment = Containment(wide, dialect, groups)
    parts: dict[Entry, list[Entry]] = {}
    loose = []
    for entry in narrow:
        if around := containment.around(entry):
            parts.setdefault(around[0], []).append(entry)
        else:
            loose.append(entry)
    return {line: tuple(inside) for line, inside in parts.items()}, [line for line in wide if line not in parts], loose
