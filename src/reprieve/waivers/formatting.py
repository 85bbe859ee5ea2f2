"""The order of lines, which comments belong to which, and `fmt`, which changes what no line does."""

import heapq
import re
from contextlib import suppress
from itertools import combinations, pairwise

from reprieve.errors import ReprieveError
from reprieve.machine import Groups
from reprieve.waivers.dialects import Dialect
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry
from reprieve.waivers.ids import id_key
from reprieve.waivers.overlap import scopes_may_meet
from reprieve.waivers.render import render_line

_LICENCE = re.compile(r"#\s*(?:SPDX-|Copyright\b|Licensed under|limitations under the License)")
_MOST_RIVALS = 200  # beyond this, lines about one test simply keep their order


def formatted(document: Document, dialect: Dialect, groups: Groups) -> list[str]:
    lines = tidied(document)
    header = header_length(lines)
    blocks: dict[int, list[str]] = {}
    comments: list[str] = []
    for index in range(header, len(lines)):
        if is_comment(lines[index]):
            comments.append(lines[index])
        elif lines[index]:
            blocks[index + 1], comments = [*comments, lines[index]], []
    order = sorted_numbers({number: block[-1] for number, block in blocks.items()}, document.entries, dialect, groups)
    return [*_without_extra_blanks(lines[:header]), *(line for number in order for line in blocks[number]), *comments]


def sorted_numbers(lines: dict[int, str], entries: list[Entry], dialect: Dialect, groups: Groups) -> list[int]:
    """The line numbers in byte order, as far as that leaves every winner the same."""
    followers: dict[int, list[int]] = {}
    waiting_for = dict.fromkeys(lines, 0)
    for first, second in rivals(entries, dialect, groups):
        followers.setdefault(first, []).append(second)
        waiting_for[second] += 1
    ready = [(sort_key(lines[number]), number) for number, count in waiting_for.items() if not count]
    heapq.heapify(ready)
    order = []
    while ready:
        order.append(heapq.heappop(ready)[1])
        for follower in followers.get(order[-1], ()):
            waiting_for[follower] -= 1
            if not waiting_for[follower]:
                heapq.heappush(ready, (sort_key(lines[follower]), follower))
    return order


def rivals(entries: list[Entry], dialect: Dialect, groups: Groups) -> set[tuple[int, int]]:
    """Pairs of lines between which only their order decides."""
    ties: dict[tuple[object, ...], list[Entry]] = {}
    for entry in entries:
        if dialect.is_literal:
            ties.setdefault((id_key(entry.test),), []).append(entry)
            continue
        rank = (bool(entry.selection and entry.selection.is_filtered), entry.platform is None)
        for path in {id_key(path) for path in entry.paths}:
            ties.setdefault((path, *rank), []).append(entry)
    pairs = set()
    for tied in ties.values():
        if len(tied) > _MOST_RIVALS:
            pairs |= {(one.line, other.line) for one, other in pairwise(tied)}
            continue
        for one, other in combinations(tied, 2):
            differ = (one.action, one.reason, one.comment) != (other.action, other.reason, other.comment)
            if differ and scopes_may_meet(one.platform, other.platform, groups):
                pairs.add((one.line, other.line))
    return pairs


def tidied(document: Document) -> list[str]:
    """The lines evenly spaced, and in their own order, which for a test list is the order of its run."""
    lines = [line.strip() for line in document.file.lines]
    for entry in document.entries:
        text = lines[entry.line - 1]
        # Writing a line anew would tidy its id's path, move its markers or drop its stray bytes.
        name_is_as_typed = text.split()[: len(entry.name.split())] == entry.name.split()
        has_stray_bytes = "\ufffd" in f"{entry.reason}{entry.comment}{entry.ignored_text}"
        if name_is_as_typed and not entry.list_marker_comes_first and not has_stray_bytes:
            with suppress(ReprieveError):
                lines[entry.line - 1] = render_line(entry)
    return lines


def _without_extra_blanks(header: list[str]) -> list[str]:
    return [line for index, line in enumerate(header) if line or (index and header[index - 1])]


def sort_key(line: str) -> bytes:
    """Whole lines in byte order, as TensorRT-LLM keeps them."""
    return line.strip().encode("utf-8", "surrogateescape")


def is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def start_with_comments(lines: list[str], index: int) -> int:
    """Where the line at `index` begins, counting the comments right above it, which describe it."""
    start = index
    while start and is_comment(lines[start - 1]):
        start -= 1
    if start == 0:  # a licence stays on top even with no blank line after it
        start = max((i + 1 for i in range(index) if _LICENCE.match(lines[i])), default=0)
    return start


def header_length(lines: list[str]) -> int:
    """How many lines head the file and describe no one waiver: the comments up to a blank line, or a licence."""
    first = next((index for index, line in enumerate(lines) if line.strip() and not is_comment(line)), len(lines))
    return start_with_comments(lines, first)
