"""What the index can say about an id."""

from enum import StrEnum
from typing import NamedTuple

from reprieve.waivers.dialects import UNIT_TESTS, Dialect
from reprieve.waivers.entry import Entry


class Presence(StrEnum):
    """Whether a test exists."""

    EXISTS = "exists"
    MISSING = "missing"
    UNKNOWN = "unknown"


class Answer(NamedTuple):
    """Whether an id names a test, with the reason and the likely correction."""

    state: Presence
    cause: str = ""  # why it is missing or unknown
    level: str = ""  # what is missing, or what exists: folder, file, class, function or parameter
    nearest: str | None = None
    is_truncated: bool = False
    has_parameters: bool = False  # an existing function that stands for several tests


class Unknown(Exception):
    """Source alone cannot tell. The message says what is in the way."""


def dead_line_fault(entry: Entry, test: str, answer: Answer, dialect: Dialect) -> tuple[str, str] | None:
    """The rule that the line breaks, and a message."""
    if answer.state is Presence.MISSING:
        hint = f"; did you mean {answer.nearest}?" if answer.nearest else "; remove the line, or correct it"
        if answer.is_truncated:
            return "truncated-id", f"{test} is only the beginning of an id{hint}"
        return f"missing-{answer.level}", answer.cause + hint
    stands_for_several = answer.level in ("folder", "file", "class") or answer.has_parameters
    if stands_for_several and dialect.names_one_id(entry.test):
        what = "a function with parameters" if answer.has_parameters else f"a {answer.level}"
        return "matches-nothing", f"{test} is {what}, and trtllm matching takes only whole ids outside {UNIT_TESTS}"
    return None
