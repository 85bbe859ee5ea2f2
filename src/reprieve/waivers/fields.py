"""The `key=value` fields in a line's comment."""

import json
import re
from datetime import date
from functools import lru_cache
from typing import Any

from reprieve.text import excerpt
from reprieve.waivers.entry import UnreadableLine

# A quoted text is consumed whole, so that a field is never found inside another's value.
_FIELD = re.compile(r"""(?<![^\s,;#])(\w+)=("(?>(?:[^"\\]|\\.)*)"|'[^']*+'|“[^“”]*+”|\S*)""")
FIELDS = ("owner", "since", "until", "match", "permanent")
TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_QUOTES = {'"': '"', "'": "'", "“": "”"}


@lru_cache(maxsize=4096)
def read_fields(comment: str) -> tuple[Any, ...]:
    """The value of each of FIELDS, or None."""
    fields: dict[str, Any] = {}
    for key, spelling in _FIELD.findall(comment):
        key = key.lower()
        if key not in FIELDS:
            continue
        if key in fields:
            raise UnreadableLine(f"{key}= is given twice; keep one")
        value = _read_value(key, spelling)
        if key == "permanent":
            fields[key] = _read_truth(key, value)
        else:
            fields[key] = read_date(key, value) if key in ("since", "until") else value
    return tuple(map(fields.get, FIELDS))


def free_text(comment: str) -> str:
    """A comment without its fields."""
    return " ".join(_FIELD.sub(lambda found: "" if found[1].lower() in FIELDS else found[0], comment).split())


def read_date(name: str, text: str) -> date:
    try:
        if len(text) == 10 and text[4] == text[7] == "-":  # fromisoformat takes other forms too
            return date.fromisoformat(text)
    except ValueError:
        pass
    raise UnreadableLine(f"{name} is {excerpt(text)}, which is not a date; write YYYY-MM-DD")


def write_fields(**fields: str | date | bool | None) -> str:
    return " ".join(f"{key}={_write_value(value)}" for key, value in fields.items() if value is not None)


def quote(text: str) -> str:
    """A JSON string that is one visible line in any editor."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(c if c.isprintable() and c != "\ufffd" else json.dumps(c)[1:-1] for c in quoted)


def _read_value(key: str, spelling: str) -> str:
    closing = _QUOTES.get(spelling[:1])
    if closing is None:
        value = spelling.rstrip(",;")
    elif len(spelling) < 2 or spelling[-1] != closing:
        raise UnreadableLine(f"the quote after {key}= is never closed")
    else:
        try:
            value = json.loads(spelling, strict=False)
        except ValueError:  # other quotes, or a backslash that is meant literally
            value = spelling[1:-1]
    if not value:
        raise UnreadableLine(f"{key}= has no value; put one right after the =, or remove the field")
    return value


def _read_truth(key: str, value: str) -> bool:
    if value.lower() not in TRUTHS:
        raise UnreadableLine(f"{key} is {excerpt(value)}; write true or false")
    return TRUTHS[value.lower()]


def _write_value(value: str | date | bool) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    return text if re.fullmatch(r"[\w@./:+-]+", text) else quote(text)
