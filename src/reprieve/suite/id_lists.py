"""Test ids that other tools wrote: plain lists, and pytest's record of its last failures."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.files import TextFile, read_bytes
from reprieve.suite.prefixes import split_prefix
from reprieve.suite.pytest_settings import find_pytest_settings
from reprieve.suite.roots import Roots
from reprieve.text import excerpt
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry
from reprieve.waivers.fields import quote
from reprieve.waivers.ids import file_of, split_parameters
from reprieve.waivers.wrapper import may_run, wrapped_entry

_VERDICT = re.compile(
    r"(?:FAILED|ERROR|SUBFAILED(?:\[.*?\])? ?(?:\(.*?\))?) (?=\S+\.\w+(?:::|\s|$)|[\w./-]+(?: - |$)|.*::)"
)
_TOTALS_LINE = re.compile(r"=+ .* =+|(?:\d+(?:/\d+)?|no) [a-z][\w ,()]* in [\d.]+s.*")
_SOME_FAILED = re.compile(
    r"(?:=+ )?(?:\d+ \w[\w ]*, )*?(?:(?P<failed>[1-9]\d*) failed|[1-9]\d* errors?)\b[\w ,]* in [\d.]+s.*"
)
_HEADING = re.compile(r"(?<!=)=+ (test session starts|short test summary info|FAILURES|ERRORS|PASSES|XFAILURES) =+")
_UNDER_V = re.compile(r"(\S+::.*?)(?: <- \S+)? (?:FAILED|ERROR|SUBFAILED\b.*?) *(?:\[ *[\d/ ]+%?\]|[\d.]+[mu]?s)? *")
_UNDER_XDIST = re.compile(r"\[gw\d+\] (?:\[ *[\d/ ]+%?\] )?")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# As Jenkins, GitHub Actions and `ts` put it before each line. `gh run view --log` has two columns before that.
_TIMESTAMP = re.compile(
    r"^(?:[^\t]*\t[^\t]*\t)?\ufeff?"
    r"\[?(?:\d{4}-\d\d-\d\d[T ]|[A-Z][a-z]{2} +\d+ )?\d\d:\d\d:\d\d[\d.,]*(?:Z|[+-][\d:]+)?\]?(?: +|$)"
)


def read_id_list(file: TextFile) -> list[Entry]:
    """One id on each line, a log of pytest's, or the output of `pytest --collect-only -q`."""
    if file.lines and file.lines[0].startswith("<?xml"):
        raise ReprieveError("this is a report, and no list of ids; `reprieve triage --apply` takes it", file.path)
    lines = _without_prefix([_TIMESTAMP.sub("", _COLOUR.sub("", line)) for line in file.lines])
    is_a_log = any(_HEADING.fullmatch(line.strip()) or " short test summary info " in line for line in lines)
    file.lines = list(_failed_in_log(lines)) if is_a_log else _id_lines(lines)
    document = Document(file, needs_action=False)
    for bad in document.bad_lines:
        raise ReprieveError(f"not a test id: {excerpt(file.lines[bad.line - 1].strip())}", bad.path, bad.line)
    totals = [found for line in lines if (found := _SOME_FAILED.fullmatch(line.strip()))]
    if totals and len(document.entries) < max(1, sum(int(found["failed"] or 0) for found in totals)):
        raise ReprieveError("tests failed in this log, but it does not name them all; run pytest with -rfE", file.path)
    return list({entry.key: entry for entry in document.entries}.values()) if is_a_log else document.entries


def _without_prefix(lines: list[str]) -> list[str]:
    """What stands before pytest's first heading stands before each line, as from `srun -l` or a container."""
    lead = next((line[: found.start()] for line in lines if "==" in line and (found := _HEADING.search(line))), "")
    if not lead.strip():
        return lines
    prefix = re.compile(re.sub(r"\d+", r"\\d+", re.escape(lead.rstrip())) + " ?")
    return [line[found.end() :] if (found := prefix.match(line)) else line for line in lines]


def _failed_in_log(lines: list[str]) -> Iterator[str]:
    """For each line its failed test, or a blank. The reports of failures have captured logs, with ERROR lines too."""
    part = "test session starts"
    for line in map(str.strip, lines):
        if heading := _HEADING.fullmatch(line):
            part = heading[1]
        elif " short test summary info " in line:
            part = "short test summary info"
        if part == "short test summary info":
            yield _summarised_id(line)
            part = "" if _TOTALS_LINE.fullmatch(line) and " in " in line else part
        elif part == "test session starts" and (worker := _UNDER_XDIST.match(line)):
            yield _summarised_id(line[worker.end() :])
        elif part == "test session starts" and (found := _UNDER_V.fullmatch(line)):
            yield quote(without_group(found[1]))
        else:
            yield ""


def _id_lines(lines: list[str]) -> list[str]:
    """`lines`, with blanks in place of all else that pytest printed."""
    end = next((index for index, line in enumerate(lines) if _TOTALS_LINE.fullmatch(line.strip())), len(lines))
    ids = (_summarised_id(line) or _deselected_id(line) or line for line in lines[:end])
    return ["" if re.fullmatch(r"[.sxXFER]+ +\[ *\d+%\]", line) else line for line in ids]


def _deselected_id(line: str) -> str:
    found = re.fullmatch(r"""\s*--deselect[ =] *(["']?)(.+?)\1(?:\s+\\)?\s*""", line)
    return quote(found[2]) if found and " --" not in found[2] else ""


def _summarised_id(line: str) -> str:
    """The id in `FAILED id - message`, where both may hold " - " and brackets."""
    if not (verdict := _VERDICT.match(line)):
        return ""
    text = line[verdict.end() :].strip()
    ends = [*(found.start() for found in re.finditer(" - ", text)), len(text)]
    if split_parameters(text[: ends[0]])[1]:
        closed = [end for end in ends if without_group(text[:end]).endswith("]")] or ends
        # The first end that leaves the message no stray bracket.
        ends = [end for end in closed if text.count("]", end) <= text.count("[", end)] or closed
    return quote(without_group(text[: ends[0]]))


def without_group(nodeid: str) -> str:
    """Drop the `@group` that xdist's loadgroup adds; an `@` in the parameters or the path stays."""
    name, parameters = split_parameters(nodeid)
    at = nodeid.find("@", len(name) + parameters.rfind("]") if parameters else len(file_of(nodeid)))
    return nodeid[:at] if at >= 0 else nodeid


def last_failed(start: Path, project: Path, roots: Roots, *, has_prefixes: bool) -> list[str]:
    """What failed in the newest pytest run near `start`, and in those that it started, less the files that are gone."""
    below = (path.parent for depth in (1, 2, 3) for path in project.glob("[!.]*/" * depth + ".pytest_cache"))
    homes = {start, project, *roots.folders, *below, *(path for path in project.glob("test*") if path.is_dir())}
    records = {record for record in map(_record_for, homes) if os.path.isfile(record[0])}
    if not records:
        raise ReprieveError(
            "pytest has recorded no failures here; run the tests first (after `reprieve run`, see `triage`)"
        )
    *older, newest = sorted(records, key=lambda record: (record[0].stat().st_mtime, record))
    failed = _failures_in(*newest, roots, has_prefixes)
    for wrapper_stage, wrapper in [pair for pair in failed if wrapped_entry(pair[1])]:
        inner = (pair for record in older for pair in _failures_in(*record, roots, has_prefixes))
        # A file that could not be collected gets no prefix.
        failed += [(stage, test) for stage, test in inner if stage in (wrapper_stage, "") and may_run(wrapper, test)]
    return list(dict.fromkeys(test for _, test in failed))


def _failures_in(path: Path, rootdir: Path, roots: Roots, has_prefixes: bool) -> list[tuple[str, str]]:
    """Each with its stage."""
    try:
        nodeids = json.loads(read_bytes(path))
    except ValueError:
        nodeids = None
    if not isinstance(nodeids, dict):
        raise ReprieveError("is not pytest's record of failures; run the tests again", path)
    found = []
    for nodeid in map(without_group, nodeids):
        stage, test = split_prefix(nodeid, roots, rootdir, has_prefixes=has_prefixes)
        # The wrapper's prefix ends with the folder that leads from a root to the inner rootdir.
        is_from_a_root = (located := roots.locate(test)) is not None and located.is_relative_to(rootdir)
        if file_of(test) and (is_from_a_root or os.path.exists(rootdir / file_of(test))):
            found.append((stage, roots.id_from(rootdir, test)))
    return found


def _record_for(folder: Path) -> tuple[Path, Path]:
    rootdir, values = find_pytest_settings(folder) or (folder, {})
    cache = os.path.expandvars(os.path.expanduser(values.get("cache_dir", ".pytest_cache")))
    return rootdir / cache / "v" / "cache" / "lastfailed", rootdir
