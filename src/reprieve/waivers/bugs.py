"""One identity for the many spellings of a bug."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from reprieve.errors import ReprieveError
from reprieve.text import excerpt
from reprieve.waivers.entry import Entry

_URL_REST = r"[^\s,;()<>]*"
# Tried in order; text that one pattern takes is hidden from the later ones.
_USUAL_PATTERNS = {
    rf"(?i)(?:https?://)?\bnvbugs(?:pro)?(?:\.nvidia\.com)?/(?:bug/)?(\d+){_URL_REST}": r"NVBUG-\1",
    r"(?i)\bnvbugs?[-\s:#]*(\d+)": r"NVBUG-\1",
    rf"https?://[^/\s]+/((?:[\w.-]+/)+?[\w.-]+?)(?:/-)?/(?:issues|pulls?)/(\d+){_URL_REST}": r"\1#\2",
    rf"https?://[^/\s]+/(?:[\w-]+/)?browse/([A-Z][A-Z0-9_]+-\d+){_URL_REST}": r"\1",
    # In these the fragment is the address of the bug, and not a place on its page.
    r"https?://([^\s,;()<>#/]+/?#[^\s,;()<>]*\w|[^\s,;()<>#]+#[/!][^\s,;()<>]*\w)": r"\1",
    rf"https?://([^\s,;()<>#]*[^\s,;()<>#/.]){_URL_REST}": r"\1",
    r"(?<![\w./-])([\w.-]+/[\w.-]+#\d+)\b": r"\1",
    r"(?i)(?:(?<!\w)#|\bgh-)(\d+)\b": r"#\1",
    r"(?<![\w-])(?!UTF-|SHA-|ISO-|GPT-|FP-|INT-|CUDA-)([A-Z][A-Z0-9_]+-\d+)(?![\w-]|\.\d)": r"\1",
}


class Bugs:
    """Finds the bugs that a text or a line names, by the project's patterns and the usual ones."""

    def __init__(self, patterns: Mapping[str, str], own_repository: str | None = None) -> None:
        ordered = [*patterns.items(), *_USUAL_PATTERNS.items()]
        self._patterns = [(re.compile(pattern), identity) for pattern, identity in ordered]
        self._own = f"{own_repository}#" if own_repository else None
        self._seen: dict[str, dict[str, str]] = {}

    def in_text(self, text: str) -> tuple[str, ...]:
        return tuple(self.spellings(text))

    def spellings(self, text: str) -> dict[str, str]:
        """Each bug in `text`, as it is first written there."""
        if text not in self._seen:
            self._seen[text] = self._search(text)
        return self._seen[text]

    def of(self, entry: Entry) -> tuple[str, ...]:
        return tuple(self.written_in(entry))

    def written_in(self, entry: Entry) -> dict[str, str]:
        """The bugs in a line's reason or, failing that, in its comment, with their spellings."""
        comment = entry.comment.replace(entry.match, "") if entry.match else entry.comment
        return self.spellings(entry.reason or "") or self.spellings(comment)

    def same(self, one: Entry, other: Entry) -> bool:
        bugs = set(self.of(one))
        return bugs == set(self.of(other)) if bugs else _plain(one.reason) == _plain(other.reason)

    def under(self, reference: str, entries: Iterable[Entry]) -> list[Entry]:
        """The entries filed under a bug. A reason that names no bug is found by its whole text."""
        entries = list(entries)
        wanted = set(self.in_text(reference) or self.in_text(reference.upper()))
        found = [e for e in entries if wanted & set(self.of(e)) or _plain(e.reason) == _plain(reference) != ""]
        return found or self._under_number(reference.strip(), entries)

    def spelt_like(self, reference: str, entries: Iterable[Entry]) -> str:
        """A bare number as these lines have it, or else in the way that most of their bugs are written."""
        if not re.fullmatch(r"[0-9]+", number := reference.strip()):
            return reference
        written = [one for entry in entries for one in self.written_in(entry).values() or [entry.reason or ""]]
        pairs = [found.groups() for one in written if (found := re.fullmatch(r"(?s)(|.*\D)([0-9]+)/?", one))]
        leads = Counter(lead for lead, own in pairs if own == number) or Counter(lead for lead, _ in pairs)
        lead, count = leads.most_common(1)[0] if leads else ("", 0)
        return lead + number if 2 * count > leads.total() and self.in_text(lead + number) else reference

    def _under_number(self, reference: str, entries: list[Entry]) -> list[Entry]:
        """Let `6280721` stand for the one bug with that number, and `#12` too where no remote says whose."""
        if not re.fullmatch(r"[0-9]+" if self._own else r"#?[0-9]+", reference):
            return []
        ending = re.compile(reference + "$" if reference[0] == "#" else rf"(?<!\d){reference}$")
        bugs = sorted({bug for entry in entries for bug in self.of(entry) if ending.search(bug)})
        if len(bugs) > 1:
            raise ReprieveError(f"{excerpt(reference)} could be {' or '.join(bugs)}; give the whole reference")
        return [entry for entry in entries if bugs and bugs[0] in self.of(entry)]

    def _search(self, text: str) -> dict[str, str]:
        found: list[tuple[int, str, str]] = []
        for pattern, identity in self._patterns:
            matches = [match for match in pattern.finditer(text) if match[0]]
            if matches:
                found += [(match.start(), self._canonical(match.expand(identity)), match[0]) for match in matches]
                text = pattern.sub(lambda match: " " * len(match[0]), text)
        spellings: dict[str, str] = {}
        for _, bug, spelling in sorted(found):
            spellings.setdefault(bug, spelling)
        return spellings

    def _canonical(self, bug: str) -> str:
        if "#" not in bug:
            return bug
        bug = bug.lower()  # forges ignore case in the names of repositories
        return bug[len(self._own) - 1 :] if self._own and bug.startswith(self._own) else bug


def _plain(text: str | None) -> str:
    return " ".join((text or "").split()).casefold()
