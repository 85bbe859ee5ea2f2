"""Rules that need only the waiver file's own lines."""

from collections.abc import Iterator
from datetime import date
from itertools import pairwise

from reprieve.check.problems import Problem
from reprieve.config import Config
from reprieve.suite.lists import Lists
from reprieve.text import counted, excerpt
from reprieve.waivers.bugs import Bugs
from reprieve.waivers.dialects import dialect_of
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry
from reprieve.waivers.fields import misspelt_fields
from reprieve.waivers.formatting import sorted_numbers, tidied


def unreadable(document: Document, lists: Lists) -> Iterator[Problem]:
    for bad in document.bad_lines:
        yield Problem("unreadable-line", bad.path, bad.line, bad.message, document.file.lines[bad.line - 1].strip())
    for bad in lists.bad_lines:
        yield Problem("unreadable-line", bad.path, bad.line, bad.message, bad.message)
    for path, entries in ((document.path, document.entries), *lists.groups):
        for entry in entries:
            if entry.has_expression:
                from reprieve.plugin.expressions import expression_error  # imports pytest, which is slow

                if message := expression_error(entry):
                    yield Problem.at("unreadable-line", path, entry, message)


def each_line(document: Document, bugs: Bugs, config: Config) -> Iterator[Problem]:
    today = date.today()
    for entry in document.entries:
        for rule, message in _faults(entry, bugs, today):
            yield Problem.at(rule, document.path, entry, message)
        if how := dialect_of(config).misreading(document.text_of(entry), entry):
            yield Problem.at("trtllm-grammar", document.path, entry, how)


def order(document: Document, config: Config) -> Iterator[Problem]:
    lines = tidied(document)
    texts = {entry.line: lines[entry.line - 1] for entry in document.entries}
    numbers = sorted_numbers(texts, document.entries, dialect_of(config), config.platforms)
    rank = {number: position for position, number in enumerate(numbers)}
    for above, entry in pairwise(document.entries):
        if rank[entry.line] < rank[above.line]:
            message = f"it sorts before line {above.line}; run `reprieve fmt`"
            yield Problem.at("out-of-order", document.path, entry, message)


def _faults(entry: Entry, bugs: Bugs, today: date) -> Iterator[tuple[str, str]]:
    if entry.timeout_minutes or entry.isolation:
        marker = "TIMEOUT" if entry.timeout_minutes else "ISOLATION"
        yield "leftover-marker", f"{marker} belongs in a test list, not in a waiver; remove it"
    if entry.ignored_text:
        yield "ignored-text", f"{excerpt(entry.ignored_text)} after the reason is ignored; is a newline or a # missing?"
    for typed, field in misspelt_fields(entry.comment):
        effect = "; as it is, the line forgives any failure" if field == "match" and not entry.match else ""
        yield "misspelt-field", f"{excerpt(typed)} is no field; write {field}=VALUE, with no space{effect}"
    if entry.waives and not entry.permanent and not bugs.of(entry):
        yield "no-bug", "it names no bug, so nobody will hear of the fix; put a link in its reason"
    if entry.waives and entry.until and entry.is_overdue(today):
        owner = f" by {entry.owner}" if entry.owner else ""
        late = counted((today - entry.until).days, "day")
        yield "overdue", f"it was due{owner} on {entry.until}, {late} ago; run `reprieve verify`, or move the date"
