"""Reading one line: `[full:PLATFORM/]TEST SKIP|XFAIL [(REASON)] [# comment]`.

Test lists share the grammar; there the action is optional, and TIMEOUT and ISOLATION may follow the test.
"""

import re

from reprieve.waivers.entry import Entry, UnreadableLine
from reprieve.waivers.fields import read_fields
from reprieve.waivers.ids import tidy_id

CONFLICT_MARKERS = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")
# Nearly every line has this shape. Every pytest run reads the whole list, so it gets a short cut.
_USUAL_LINE = re.compile(
    r"(?:full:([\w+-]+)/)?(\w[\w./-]*\.py(?:::[\w:]+(?:\[[^][]*\])?)?)"
    r' (SKIP|XFAIL) \(([^ ()"][^()]*(?<! ))\)(?: # (.*))?',
    re.ASCII,
)
# And nearly every line of a test list has this one.
_LISTED = re.compile(
    r"(\w[\w-]*(?:/[\w-]+)*\.py(?:(?:::\w+)+(?:\[[!-Z\\^-~]*\])?)?)(?: TIMEOUT \(([1-9][0-9]{0,3})\))?",
    re.ASCII,
)


def parse_line(text: str, number: int = 0) -> Entry | None:
    """The entry on a line; None for a blank line or a comment. Raises UnreadableLine."""
    if not text or text[0] == "#":
        return None
    may_be_listed = " " not in text or " TIMEOUT (" in text  # the pattern is slow to refuse a waiver's line
    if may_be_listed and (listed := _LISTED.fullmatch(text)):
        if listed[2]:
            return Entry(listed[1], line=number, timeout_minutes=int(listed[2]))
        return Entry(text, None, None, None, number)
    usual = _USUAL_LINE.fullmatch(text) if text.isascii() and text.isprintable() else None
    if usual is None:
        from reprieve.waivers.scanner import scan_line

        return scan_line(text, number)
    platform, test, action, reason, comment = usual.groups("")
    return Entry(tidy_id(test), action, reason, platform or None, number, None, comment.strip(), *read_fields(comment))


def read_if_possible(text: str) -> Entry | None:
    try:
        return parse_line(text)
    except UnreadableLine:
        return None
