"""A three-way merge by entry. The result is our file, with their changes made to it."""

from dataclasses import dataclass
from typing import Any

from reprieve.errors import ReprieveError
from reprieve.machine import Groups
from reprieve.waivers.bugs import Bugs
from reprieve.waivers.changes import terms
from reprieve.waivers.dialects import Dialect
from reprieve.waivers.document import Document
from reprieve.waivers.editing import Edit
from reprieve.waivers.entry import Entry
from reprieve.waivers.fields import FIELDS, free_text, write_fields
from reprieve.waivers.formatting import header_length, is_comment, rivals, sort_key
from reprieve.waivers.overlap import Containment
from reprieve.waivers.render import render_line

Key = tuple[str, str]
Anchor = tuple[Key, int]  # a key, and which of its lines
_HEADER: Anchor = (("", ""), 0)
_END: Anchor = (("", ""), 1)


@dataclass(frozen=True)
class Conflict:
    """Lines that the two sides changed in ways that cannot both hold."""

    name: str
    cause: str
    base: list[str]
    ours: list[str]
    theirs: list[str]

    @property
    def marked(self) -> list[str]:
        return ["<<<<<<< ours", *self.ours, "=======", *self.theirs, ">>>>>>> theirs"]


class _MergeSide:
    """One of the three lists, indexed by entry."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.by_key: dict[Key, list[Entry]] = {}
        for entry in document.entries:
            self.by_key.setdefault(entry.key, []).append(entry)
        # All that is no entry (comments, blank and unreadable lines) belongs to the next entry, or to an end.
        start = header_length(document.file.lines)
        self.texts: dict[Anchor, range] = {_HEADER: range(start)}
        for entry in document.entries:
            self.texts[entry.key, self.by_key[entry.key].index(entry)] = range(start, entry.line - 1)
            start = entry.line
        self.texts[_END] = range(start, len(document.file.lines))

    def text(self, anchor: Anchor) -> list[str]:
        return [self.document.file.lines[index] for index in self.texts.get(anchor, ())]

    def meaning(self, key: Key) -> list[tuple[object, ...]]:
        return [terms(entry) for entry in self.by_key.get(key, ())]

    def lines(self, *keys: Key) -> list[str]:
        return [self.document.text_of(entry) for key in keys for entry in self.by_key.get(key, ())]


class Merge:
    """Merges when it is made: `data` is the resulting file, with its `conflicts` marked."""

    def __init__(
        self, base: Document, ours: Document, theirs: Document, bugs: Bugs, dialect: Dialect, groups: Groups
    ) -> None:
        ours.refuse_conflicts()
        theirs.refuse_conflicts()
        self.conflicts: list[Conflict] = []
        self._base, self._ours, self._theirs = _MergeSide(base), _MergeSide(ours), _MergeSide(theirs)
        self._bugs = bugs
        self._edit = Edit(ours)
        self._new: dict[Key, list[str]] = {}  # lines for keys that our file lacks
        settled = self._merge_narrowings(dialect, groups)
        for key in dict.fromkeys((*self._ours.by_key, *self._theirs.by_key)):
            if key not in settled:
                self._merge_key(key)
        self._merge_texts()
        self._add_new_lines(dialect, groups)
        self.data = self._edit.result()

    def _merge_key(self, key: Key) -> None:
        base, ours, theirs = (side.meaning(key) for side in (self._base, self._ours, self._theirs))
        if theirs in (base, ours):
            return
        if ours == base or (ours[-1:] == base[-1:] and not theirs):  # dropping a twin does not defend the line
            self._put([key], self._theirs.lines(key))
        elif not ours and theirs[-1:] == base[-1:]:
            return
        elif len(ours) == len(theirs) == 1 and (line := self._blend(key)):
            self._put([key], [line])
        else:
            cause = "both sides changed it" if base else "both sides added it, on other terms"
            name = (self._ours.by_key.get(key) or self._theirs.by_key[key])[0].name
            self._conflict(name, cause if ours and theirs else "one side removed it, the other changed it", key, [key])

    def _blend(self, key: Key) -> str | None:
        """One line with both sides' edits, if they touch different parts of it."""
        (ours,), (theirs,) = self._ours.by_key[key], self._theirs.by_key[key]
        bases = self._base.by_key.get(key)
        base = _parts(bases[-1]) if bases else dict.fromkeys(_parts(ours))
        mine, yours = _parts(ours), _parts(theirs)
        if not bases and ours.match != theirs.match:
            return None  # one forgives more than the other
        if base["reason"] not in (ours.reason, theirs.reason) and self._bugs.of(ours) and self._bugs.same(ours, theirs):
            yours["reason"] = ours.reason
        if ours.since and theirs.since and not bases:
            mine["since"] = yours["since"] = min(ours.since, theirs.since)
        if any(mine[name] != yours[name] and base[name] not in (mine[name], yours[name]) for name in base):
            return None
        parts = {name: yours[name] if mine[name] == base[name] else mine[name] for name in base}
        fields = write_fields(**{name: parts.pop(name) for name in FIELDS})
        comment = " ".join(filter(None, (fields, parts.pop("free_text"))))
        parts["ignored_text"] = parts["ignored_text"] or ""
        try:
            return render_line(ours._replace(comment=comment, **parts))
        except ReprieveError:
            return None

    def _merge_narrowings(self, dialect: Dialect, groups: Groups) -> set[Key]:
        """Where both sides replaced one wide line in different ways, their union would revive what each freed."""
        kept = self._ours.by_key.keys() | self._theirs.by_key.keys()
        gone = [lines[-1] for key, lines in self._base.by_key.items() if key not in kept]
        containment = Containment(gone, dialect, groups)
        heirs: dict[Entry, tuple[set[Key], set[Key]]] = {}
        for index, side in enumerate((self._ours, self._theirs)):
            for key, lines in side.by_key.items():
                if key not in self._base.by_key and (wider := containment.around(lines[-1])):
                    heirs.setdefault(wider[0], (set(), set()))[index].add(key)
        settled: set[Key] = set()
        for wide, (ours, theirs) in heirs.items():
            if ours != theirs and (keys := sorted((ours | theirs) - settled)):
                self._conflict(wide.name, "both sides freed it, but in different parts", wide.key, keys)
                settled.update(keys)
        return settled | self._merge_widenings([line for line in gone if line not in heirs], settled, dialect, groups)

    def _merge_widenings(self, gone: list[Entry], settled: set[Key], dialect: Dialect, groups: Groups) -> set[Key]:
        """One side freed a test, and the other folded its line into a wider one."""
        sides = [Containment(side.document.waivers, dialect, groups) for side in (self._ours, self._theirs)]
        found: set[Key] = set()
        for line in gone:
            ours, theirs = (side.around(line) for side in sides)
            keys = [wide.key for wide in ours + theirs if wide.key not in self._base.by_key]
            if not (ours and theirs) and keys and keys[0] not in settled | found:
                self._conflict(line.name, "one side removed it, the other widened it", line.key, keys[:1])
                found.add(keys[0])
        return found

    def _conflict(self, name: str, cause: str, base: Key, keys: list[Key]) -> None:
        conflict = Conflict(name, cause, self._base.lines(base), self._ours.lines(*keys), self._theirs.lines(*keys))
        self.conflicts.append(conflict)
        self._put(keys, conflict.marked)

    def _put(self, keys: list[Key], lines: list[str]) -> None:
        """Make `lines` the file's only word on `keys`."""
        present = [entry.line - 1 for key in keys for entry in self._ours.by_key.get(key, ())]
        for index in present:
            self._edit.set_lines(index, lines if index == present[-1] else [])
        if not present:
            self._new[next(key for key in keys if key in self._theirs.by_key)] = lines

    def _merge_texts(self) -> None:
        for anchor, place in self._ours.texts.items():
            base, ours, theirs = (side.text(anchor) for side in (self._base, self._ours, self._theirs))
            if _words(theirs) in (_words(base), _words(ours)):
                continue
            if _words(ours) != _words(base):  # both changed it, and a comment is not worth a conflict
                dropped = set(_words(base)) - set(_words(theirs))
                kept = [line for line in ours if line.strip() not in dropped]
                theirs = kept + [line for line in theirs if line.strip() not in (*_words(base), *_words(ours), "")]
            for index in place:
                self._edit.set_lines(index, [])
            self._edit.insert(0 if anchor == _HEADER else place.stop, theirs, on_top=anchor == _HEADER)
        # Their comment on a line that we removed goes with it; a line that they mistyped must not vanish.
        known = {line.strip() for side in (self._base, self._ours) for line in side.document.file.lines}
        for anchor in self._theirs.texts:
            if anchor not in self._ours.texts and anchor[0] not in self._new:
                written = _words(self._theirs.text(anchor))
                strays = [line for line in written if line not in known and not is_comment(line)]
                self._edit.insert(len(self._ours.document.file.lines), strays)

    def _add_new_lines(self, dialect: Dialect, groups: Groups) -> None:
        """In byte order, except where order decides a winner: there they keep the order that they had."""
        if not self._new:
            return
        entries = {entry.line: entry for entry in self._theirs.document.entries}
        earlier: dict[Key, list[Key]] = {}
        later: dict[Key, list[Key]] = {}
        for first, second in rivals(list(entries.values()), dialect, groups):
            earlier.setdefault(entries[second].key, []).append(entries[first].key)
            later.setdefault(entries[first].key, []).append(entries[second].key)
        sorted_as: dict[Key, str] = {}
        for key in filter(self._new.__contains__, self._theirs.by_key):
            texts = (self._theirs.text((key, number)) for number in range(len(self._theirs.by_key[key])))
            lines = [*(line for text in texts for line in text), *self._new[key]]
            beaten = (sorted_as.get(one) or self._theirs.lines(one)[-1] for one in earlier.get(key, ()))
            sorted_as[key] = max([self._theirs.lines(key)[0], *beaten], key=sort_key)
            winners = [self._ours.texts[one, 0].start for one in later.get(key, ()) if one in self._ours.by_key]
            self._edit.add_lines(lines, sorted_as[key], not_after=min(winners, default=None))


def _parts(entry: Entry) -> dict[str, Any]:
    names = ("action", "reason", "timeout_minutes", "isolation", "ignored_text", *FIELDS)
    return {name: getattr(entry, name) or None for name in names} | {"free_text": free_text(entry.comment) or None}


def _words(lines: list[str]) -> list[str]:
    return [line.strip() for line in lines if line.strip()]
