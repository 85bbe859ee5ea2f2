"""Putting users' text into Markdown so that it stays text: no markup, no HTML, and no one is mentioned."""

import re
from collections.abc import Sequence

from reprieve.text import capped, printable

MAX_POST = 60_000  # GitHub takes 65,536 characters


def text(words: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|~#&!$]", r"\\\g<0>", printable(words))
    return escaped.replace("@", "@\u200b")


def code(words: str) -> str:
    words = printable(words)
    ticks = "`" * (_longest_run(words) + 1)
    return f"{ticks} {words} {ticks}" if "`" in words or not words.strip() else f"{ticks}{words}{ticks}"


def fenced(lines: list[str], language: str = "") -> list[str]:
    fence = "`" * max(3, _longest_run("\n".join(lines)) + 1)
    return [fence + language, *map(printable, lines), fence]


def bullets(items: Sequence[str], most: int) -> str:
    """The items are Markdown already."""
    return "\n".join(f"- {item}" for item in capped(items, most))


def hidden_mark(key: str) -> str:
    """By which a post of ours is found again."""
    return f"<!-- reprieve: {key} -->"


def fit(document: str) -> str:
    """Cut between whole blocks, since half a fence or code span would let users' text out."""
    if len(document) <= MAX_POST:
        return document
    from markdown_it import MarkdownIt

    note = "\n\n*The rest is cut: it is too long for a comment.*"
    lines = document[: MAX_POST - len(note)].split("\n")
    blocks = MarkdownIt().enable("table").parse("\n".join(lines))
    starts = [one.map[0] for one in blocks if one.map and (one.level == 0 or one.type in ("list_item_open", "tr_open"))]
    return "\n".join(lines[: max(starts, default=0)]).rstrip() + note


def _longest_run(words: str) -> int:
    return max(map(len, re.findall("`+", words)), default=0)
