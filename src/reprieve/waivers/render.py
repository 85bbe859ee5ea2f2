"""Writing one line, so that it reads back as it was meant."""

from reprieve.errors import ReprieveError
from reprieve.files import MAX_LINE_LENGTH
from reprieve.text import excerpt
from reprieve.waivers.entry import Entry
from reprieve.waivers.fields import quote
from reprieve.waivers.grammar import CONFLICT_MARKERS, read_if_possible


def render_line(entry: Entry) -> str:
    """The plainest spelling of `entry`. An id or a reason is quoted only where it has to be."""
    for test in _spellings(entry.test):
        for reason in _spellings(entry.reason):
            line = _join(entry, test, reason)
            if len(line) > MAX_LINE_LENGTH:
                raise ReprieveError(f"the line for {excerpt(entry.test)} would pass the limit of 64 KB")
            if _reads_back(line, entry):
                return line
    raise ReprieveError(f"{excerpt(entry.name)} cannot be written as a line that reads back the same")


def _spellings(text: str | None) -> list[str | None]:
    if text is None:
        return [None]
    is_plain = text.isprintable() and not text.startswith(CONFLICT_MARKERS)
    return [text, quote(text)] if is_plain else [quote(text)]


def _join(entry: Entry, test: str | None, reason: str | None) -> str:
    words = [
        f"full:{entry.platform}/{test}" if entry.platform else test,
        entry.action,
        None if reason is None else f"({reason})",
        f"TIMEOUT ({entry.timeout_minutes})" if entry.timeout_minutes else None,
        "ISOLATION" if entry.isolation else None,
        entry.ignored_text,
        f"# {entry.comment}" if entry.comment else None,
    ]
    return " ".join(word for word in words if word)


def _reads_back(line: str, entry: Entry) -> bool:
    read = read_if_possible(line)
    fields = ("platform", "test", "selection", "action", "reason", "comment", "ignored_text")
    return read is not None and all(getattr(read, field) == getattr(entry, field) for field in fields)
