"""One readable line of a waiver file or a test list."""

from datetime import date
from typing import NamedTuple

from reprieve.waivers.ids import id_key

SKIP = "SKIP"
XFAIL = "XFAIL"
UNSTABLE = "UNSTABLE"


class UnreadableLine(ValueError):
    """Says what is wrong with a line, and how to mend it."""


class Selection(NamedTuple):
    """The pytest arguments of an entry that is more than one id."""

    paths: tuple[str, ...]
    keywords: str | None = None
    marks: str | None = None
    excluded: tuple[str, ...] = ()
    excluded_globs: tuple[str, ...] = ()

    @property
    def is_filtered(self) -> bool:
        return bool(self.keywords or self.marks or self.excluded or self.excluded_globs)


class Entry(NamedTuple):
    """A waiver or a test list's entry: which tests, on which platform, and on what terms."""

    test: str
    action: str | None = None
    reason: str | None = None
    platform: str | None = None
    line: int = 0
    selection: Selection | None = None
    comment: str = ""  # all the text after the `#`, which the next five fields are read from
    owner: str | None = None
    since: date | None = None
    until: date | None = None
    match: str | None = None
    permanent: bool | None = None
    timeout_minutes: int | None = None
    isolation: bool = False
    list_marker_comes_first: bool = False  # TIMEOUT or ISOLATION stands before the action
    ignored_text: str = ""  # after the reason

    @property
    def waives(self) -> bool:
        return self.action in (SKIP, XFAIL)

    @property
    def paths(self) -> tuple[str, ...]:
        """The ids that the entry starts from."""
        return self.selection.paths if self.selection else (self.test,)

    @property
    def has_expression(self) -> bool:
        """Whether a -k or -m decides what the entry covers."""
        return self.selection is not None and bool(self.selection.keywords or self.selection.marks)

    @property
    def key(self) -> tuple[str, str]:
        """Lines with one key speak of the same tests on the same platform."""
        return self.platform or "", id_key(self.test)

    @property
    def name(self) -> str:
        return f"full:{self.platform}/{self.test}" if self.platform else self.test

    def is_overdue(self, today: date) -> bool:
        return self.until is not None and self.until < today
