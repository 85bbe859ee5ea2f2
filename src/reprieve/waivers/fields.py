"""The `key=value` fields in a line's comment."""

import json
import re
from datetime import date
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from reprieve.text import excerpt
from reprieve.waivers.entry import UnreadableLine

# A quoted text is consumed whole, so that a field is never found inside another's value.
_QUOTED = r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^']*'|“[^“”]*”"""
_FIELD = re.compile(rf"(?<![^\s,;#])(\w+)=({_QUOTED}|\S*)")
_LOOSE_FIELD = re.compile(rf"(?<![^\s,;#])(\w+)(\s*[=:]\s*)({_QUOTED}|\S*)")
_LOOSE_MATCH = re.compile(rf"(?i)(?<![\w-])match(\s*[=:]\s*|\s+(?=[\"“]))({_QUOTED}|\S*)|=(?:{_QUOTED})")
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
    if "match" not in fields and "atch" in comment.lower():  # taken for free text, it would forgive every failure
        for sign, spelling in _LOOSE_MATCH.findall(comment):
            if spelling and ("=" in sign or (":" in sign and spelling[0] in _QUOTES)):
                fields.setdefault("match", _read_value("match", spelling))
    return tuple(map(fields.get, FIELDS))


def misspelt_fields(comment: str) -> list[tuple[str, str]]:
    """What looks meant as a field and is not written as one, each with its likely field."""
    found = []
    for key, sign, _ in _LOOSE_FIELD.findall(comment):
        name = key.lower()
        near = [name] if name in FIELDS else "=" in sign and get_close_matches(name, FIELDS, 1, 0.75)
        if near and (name, sign[0]) != (near[0], "=") and (near[0] == "match" or "=" in sign):
            found.append((key + sign.rstrip(), near[0]))
    if not found and "match" not in (key.lower() for key, _ in _FIELD.findall(comment)):
        found += [("match" + sign + spelling, "match") for sign, spelling in _LOOSE_MATCH.findall(comment) if sign]
    return found


def free_text(comment: str) -> str:
    """A comment without its fields."""
    return " ".join(_FIELD.sub(lambda found: "" if found[1].lower() in FIELDS else found[0], comment).split())


def is_on_parole(comment: str) -> bool:
    """It is no field of `Entry`, whose length and repr programs and stored keys rely on."""
    values = (value for key, value in _FIELD.findall(comment) if key.lower() == "parole")
    return any(TRUTHS.get(value.strip("\"',;").lower()) for value in values)


def without_parole(comment: str) -> str:
    return re.sub(
        r"(?:^| )\0", "", _FIELD.sub(lambda found: "\0" if found[1].lower() == "parole" else found[0], comment)
    ).strip()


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
