"""Bug trackers, behind one protocol."""

from enum import StrEnum
from typing import NamedTuple, Protocol


class BugStatus(StrEnum):
    """Whether a bug is still open."""

    OPEN = "open"
    CLOSED = "closed"
    UNKNOWN = "unknown"


class BugState(NamedTuple):
    """What the tracker says of one bug."""

    state: BugStatus
    duplicate_of: str | None = None
    note: str | None = None  # why it is unknown


class NewBug(NamedTuple):
    """A bug to be filed."""

    key: str  # the same for every report of one cause
    title: str
    body: str


class Tracker(Protocol):
    """A reference is a bug as a waiver spells it. Every method may raise ReprieveError."""

    def read(self, reference: str) -> BugState: ...

    def file(self, bug: NewBug) -> tuple[str, bool]:
        """The open bug with this key, or else a new one; and whether it is new."""

    def comment(self, reference: str, key: str, text: str) -> bool:
        """Whether a comment was added. None is, where the bug is not this tracker's or has one with this key."""

    def close(self) -> None: ...
