"""Rules that need only the waiver file's own lines."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import pairwise

from reprieve.check.problems import Problem
from reprieve.config import Config
from reprieve.machine import ARCHITECTURES, SYSTEMS, Groups, is_gpu_name
from reprieve.machine.models import MODELS
from reprieve.suite.lists import Lists
from reprieve.text import counted, excerpt
from reprieve.waivers.bugs import Bugs
from reprieve.waivers.dialects import dialect_of
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry
from reprieve.waivers.fields import misspelt_fields
from reprieve.waivers.formatting import sorted_numbers, tidied

_OTHER_WORDS = {"windows": "win32", "win64": "win32", "macos": "darwin", "mac": "darwin", "osx": "darwin"}
_MOST_SCOPES = 1000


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


def misspelt_platforms(document: Document, groups: Groups) -> Iterator[Problem]:
    """Scopes that look like a slip of the hand. An unknown one alone is no fault: other pipelines have their own."""
    uses = Counter(entry.platform.partition("-")[0] for entry in document.entries if entry.platform)
    configured = {*groups, *(name for names in groups.values() for name in names)}
    known = {*configured, *SYSTEMS, *ARCHITECTURES, *MODELS}  # real GPUs are often one character apart
    meant = {}
    commonest = uses.most_common(_MOST_SCOPES)
    for name, count in commonest:
        if name not in known and not is_gpu_name(name):
            commoner = [other for other, more in commonest if more > count]
            meant[name] = _likely_meaning(name, [*sorted(configured), *commoner, *sorted(known)])
    for entry in document.entries:
        right = meant.get((entry.platform or "").partition("-")[0])
        if entry.platform and entry.platform not in configured and right:
            message = f"the platform {entry.platform} looks like a slip for {right}; if not, add it to [platforms]"
            yield Problem.at("misspelt-platform", document.path, entry, message)


def _likely_meaning(name: str, candidates: list[str]) -> str | None:
    from rapidfuzz.distance import OSA

    if gpu := re.fullmatch(r"(?i)sm[_ ]?(\d+)\.?(\d*)[af]?", name):
        return f"sm{gpu[1]}{gpu[2]}"
    if name.lower() in _OTHER_WORDS:
        return _OTHER_WORDS[name.lower()]
    if alike := [other for other in candidates if _skeleton(other) == _skeleton(name)]:
        return alike[0]
    near = (other for other in candidates if len(other) > 3 and OSA.distance(name, other) == 1)
    return next((other for other in near if not _is_another_model(name, other)), None)


def _skeleton(name: str) -> str:
    return re.sub(r"[_.]", "", name.lower()).replace("o", "0")


def _is_another_model(name: str, other: str) -> bool:
    """`DGX_H200` beside `DGX_H100`, `RTX_5080` beside `RTX_5090`, `py311` beside `py312`, `cpu` beside `gpu`."""
    if any(part in MODELS and part not in other.split("_") for part in name.split("_")):
        return True
    same_but_for_digits = re.sub(r"\d", "#", name) == re.sub(r"\d", "#", other)
    return same_but_for_digits and sorted(name) != sorted(other)
