"""Users' text, made short, safe and helpful for a message."""

import hashlib
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime


def nearest(name: str, choices: Iterable[str], cutoff: int = 60) -> str | None:
    """The choice most like `name`, if its similarity reaches `cutoff` out of 100."""
    from rapidfuzz import fuzz, process  # slow to import, and needed only once something is wrong

    best = process.extractOne(name, list(choices), scorer=fuzz.ratio, processor=str.lower, score_cutoff=cutoff)
    return best[0] if best else None


def did_you_mean(name: str, choices: Iterable[str], cutoff: int = 60) -> str:
    """A clause to end a message with; empty when nothing is close."""
    best = nearest(name, choices, cutoff)
    return f"; did you mean {best}?" if best else ""


def several_nearest(name: str, choices: Iterable[str], most: int = 3) -> list[str]:
    from rapidfuzz import fuzz, process

    found = process.extract(name, list(choices), scorer=fuzz.WRatio, processor=str.lower, score_cutoff=60, limit=most)
    return [one[0] for one in found]


def printable(text: str) -> str:
    """`text` on one line, with nothing in it that a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def excerpt(text: str, limit: int = 60) -> str:
    """Users' text, quoted and short enough for a one-line message."""
    return "'" + printable(text[:limit]) + ("...'" if len(text) > limit else "'")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def time_taken(seconds: float) -> str:
    if seconds >= 100:
        return f"{round(seconds / 60):,} min"
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s"


def capped(texts: Sequence[str], most: int, lead: str = "") -> list[str]:
    """The first `most`, and then how many more there are."""
    return [*texts[:most], *([f"{lead}and {len(texts) - most:,} more"] if len(texts) > most else [])]


def read_time(text: str | None) -> float | None:
    """Unix seconds, from ISO 8601. A time with no zone is UTC."""
    try:
        found = datetime.fromisoformat(text or "")
        return found.replace(tzinfo=found.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def digest(*parts: object) -> str:
    """The parts need a `repr` that is the same in every process."""
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:32]
