"""Users' text, made short, safe and helpful for a message."""

import hashlib
from bisect import bisect
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timezone
from typing import Any

_NEIGHBOURS = 100


def nearest(name: str, choices: Iterable[str], cutoff: int = 60) -> str | None:
    """The choice most like `name`, if its similarity reaches `cutoff` out of 100."""
    try:
        from rapidfuzz import fuzz, process  # slow to import, and needed only once something is wrong
    except ImportError:  # the light plugin comes without it
        return _nearest_by_difflib(name, choices, cutoff)
    best = process.extractOne(name, list(choices), scorer=fuzz.ratio, processor=str.lower, score_cutoff=cutoff)
    return best[0] if best else None


def _nearest_by_difflib(name: str, choices: Iterable[str], cutoff: int) -> str | None:
    from difflib import get_close_matches

    spellings = {choice.lower(): choice for choice in choices}
    # difflib takes about a millisecond for each, so only the names that sort beside this one are compared.
    ordered = sorted(spellings)
    place = bisect(ordered, name.lower())
    neighbours = ordered[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS]
    best = get_close_matches(name.lower(), neighbours, 1, cutoff / 100)
    return spellings[best[0]] if best else None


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
    if 0 < seconds < 0.001:
        return "under 0.001 s"
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:.0f} s"


def capped(texts: Sequence[str], most: int, lead: str = "") -> list[str]:
    """The first `most`, and then how many more there are."""
    return [*texts[:most], *([f"{lead}and {len(texts) - most:,} more"] if len(texts) > most else [])]


def read_time(text: str | None) -> float | None:
    """Unix seconds, from ISO 8601. A time with no zone is UTC."""
    try:
        found = datetime.fromisoformat(text or "")
        return found.replace(tzinfo=found.tzinfo or timezone.utc).timestamp()
    except (ValueError, OverflowError):
        return None


def lasting_repr(record: Any, later: Collection[str]) -> str:
    """Of a named tuple whose repr is in stored digests. The `later` fields show only where they are set."""
    fields = record._asdict().items()
    shown = (f"{name}={one!r}" for name, one in fields if name not in later or one != record._field_defaults[name])
    return f"{type(record).__name__}({', '.join(shown)})"


def digest(*parts: object) -> str:
    """The parts need a `repr` that is the same in every process."""
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:32]
