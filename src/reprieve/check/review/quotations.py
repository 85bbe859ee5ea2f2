"""Waiver lines that a description quotes, against the file's own."""

import re
from collections.abc import Iterator
from contextlib import suppress

from reprieve.check.problems import WARNING, Problem
from reprieve.errors import place
from reprieve.waivers.bugs import Bugs
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry, UnreadableLine
from reprieve.waivers.grammar import parse_line
from reprieve.waivers.ids import id_key


def misquoted(body: str, before: Document, after: Document, bugs: Bugs) -> Iterator[Problem]:
    old, new = ({entry.key: entry for entry in document.waivers} for document in (before, after))
    by_test: dict[str, list[Entry]] = {}
    for entry in new.values():
        by_test.setdefault(id_key(entry.test), []).append(entry)
    quotes = list(_quotes(body))
    named = set(bugs.in_text(body))
    for quote, is_struck in quotes:
        # Descriptions often leave the scope out.
        lines = [new[quote.key]] if quote.key in new else [] if quote.platform else by_test.get(id_key(quote.test), [])
        was_so = quote.key in old and bugs.same(quote, old[quote.key])
        is_explained = quote.key not in new or not named.isdisjoint(bugs.of(new[quote.key]))
        if was_so and (is_struck or is_explained):
            continue  # it shows the line as it was
        if lines and bugs.of(quote) and not any(bugs.same(quote, line) for line in lines):
            where = place(after.path, lines[0].line)
            message = f"it files {quote.name} under {quote.reason}, but {where} says {lines[0].reason or 'no bug'}"
            yield Problem("quoted-bug", "description", quote.line, message)
        elif not lines and not any(id_key(entry.test) == id_key(quote.test) for entry in old.values()):
            message = f"it quotes a waiver for {quote.name}, which {place(after.path)} does not have"
            yield Problem("quoted-line", "description", quote.line, message, severity=WARNING)


def _quotes(body: str) -> Iterator[tuple[Entry, bool]]:
    """Each waiver line in the text, and whether a diff's minus sign stands before it."""
    visible = re.sub(r"(?s)(?<!`)<!--.*?-->", lambda comment: "\n" * comment[0].count("\n"), body)
    in_diff = False
    for number, line in enumerate(visible.split("\n"), 1):
        if line.lstrip().startswith(("```", "~~~")):
            in_diff = line.strip().endswith(("diff", "patch"))
        if "SKIP" not in line and "XFAIL" not in line:
            continue
        decoration = re.match(r".*?(?=\S*(?:/|\.py)\S*\s)", line[:1000].replace("`", " "))  # bullets, or "Added"
        for text in [*re.findall(r"`([^`]+)`", line), line[decoration.end() if decoration else 0 :].replace("`", "")]:
            with suppress(UnreadableLine):
                entry = parse_line(text.strip(), number)
                if entry and entry.waives and re.search(r"/|\.py", entry.paths[0]):
                    yield entry, line.startswith("-") and (in_diff or line[1:2] != " ")
                    break
