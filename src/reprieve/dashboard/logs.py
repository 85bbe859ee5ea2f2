"""Reading a part of a stage's log, and finding a test's place in it."""

import mmap
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from reprieve.results.failure_text import fit_to_show

PART_BYTES = 512 * 1024
_NEXT_HEADING = re.compile(rb"\n(?:_+ [^_\s].* _+|=+ .* =+)\r?\n")


@dataclass(frozen=True)
class LogPart:
    """The bytes of a log from `start` to `end`, as text."""

    text: str
    start: int
    end: int
    size: int
    place: int | None = None  # in `text`, of the test that was asked for


def read_log_part(path: Path, homes: Sequence[Path], end: int | None, test: str | None = None) -> LogPart | None:
    """Around `test`, or else up to the byte `end`, by default the last. None if it is gone, or not within `homes`."""
    # A job's code can write where its log is, and so leave a link there.
    real = path.parent.parent.resolve() / path.parent.name / path.name
    is_at_home = any(real.is_relative_to(one.resolve()) for one in homes)
    if path.name != "output.log" or real.resolve() != real or not is_at_home or not real.is_file():
        return None
    try:
        with real.open("rb") as file:
            size = file.seek(0, 2)
            if test and size:
                with mmap.mmap(file.fileno(), size, access=mmap.ACCESS_READ) as whole:
                    found = _place_of(test, whole)
                end = end if found is None else max(found + PART_BYTES // 2, PART_BYTES)
            end = size if end is None else min(end, size)
            start = file.seek(max(0, end - PART_BYTES))
            data = file.read(end - start)
    except OSError:
        return None
    cut = data.find(b"\n", 0, PART_BYTES // 2) + 1 if start else 0  # half a secret would escape its pattern
    text = fit_to_show(data[cut:].decode(errors="replace"))
    place = _place_of(test, shown := text.encode()) if test else None
    return LogPart(text, start + cut, end, size, place and len(shown[:place].decode()))


def _place_of(test: str, log: bytes | mmap.mmap) -> int | None:
    """Where pytest's heading over its failure begins; or else, as after a crash, the first line that names it."""
    path, _, names = test.partition("::")
    function, bracket, parameters = names.partition("[")
    title, file = (function.replace("::", ".") + bracket + parameters).encode(), path.rpartition("/")[2].encode()
    headings = [one.start() for one in re.finditer(re.escape(b" %s _" % (title or file)), log)]

    def names_it(start: int, name: bytes) -> bool:  # another file may have a test of that name
        following = _NEXT_HEADING.search(log, start, start + PART_BYTES)
        end = following.start() if following else start + PART_BYTES
        return re.compile(name).search(log, start, end) is not None

    spellings = (rb"(?<![\w/])" + re.escape(path.encode()), re.escape(path.encode()), re.escape(file))
    mentions = [log.find(one, 0) for one in (b"%s::%s" % (file, names.encode()), file)]
    places = [
        *(one for name in spellings for one in headings[:100] if names_it(one, name)),
        *headings[:1],
        *(one for one in mentions if one >= 0),
    ]
    return log.rfind(b"\n", 0, places[0]) + 1 if places else None
