"""Test ids that other tools wrote: plain lists, and pytest's record of its last failures."""

import json
import os
import re
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.files import TextFile, read_bytes
from reprieve.suite.pytest_settings import find_pytest_settings
from reprieve.suite.roots import Roots
from reprieve.text import excerpt
from reprieve.waivers.document import Document
from reprieve.waivers.entry import Entry
from reprieve.waivers.fields import quote
from reprieve.waivers.ids import file_of, split_parameters

_SUMMARY_WORDS = ("FAILED ", "ERROR ")
_TOTALS_LINE = re.compile(r"=+ .* =+|(?:\d+(?:/\d+)?|no) [a-z][\w ,()]* in [\d.]+s.*")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def read_id_list(file: TextFile) -> list[Entry]:
    """One id on each line, or the output of `pytest -rfE` or `pytest --collect-only -q`."""
    file.lines = _id_lines([_COLOUR.sub("", line) for line in file.lines])
    document = Document(file, needs_action=False)
    for bad in document.bad_lines:
        raise ReprieveError(f"not a test id: {excerpt(file.lines[bad.line - 1].strip())}", bad.path, bad.line)
    return document.entries


def _id_lines(lines: list[str]) -> list[str]:
    """`lines`, with blanks in place of all else that pytest printed."""
    heading = next((index for index, line in enumerate(lines) if " short test summary info " in line), None)
    if heading is not None:  # captured logs above it have ERROR lines too
        return [_summarised_id(line) if index > heading else "" for index, line in enumerate(lines)]
    end = next((index for index, line in enumerate(lines) if _TOTALS_LINE.fullmatch(line.strip())), len(lines))
    ids = (_summarised_id(line) or line for line in lines[:end])
    return ["" if re.fullmatch(r"[.sxXFER]+ +\[ *\d+%\]", line) else line for line in ids]


def _summarised_id(line: str) -> str:
    """The id in `FAILED id - message`, where both may hold " - " and brackets."""
    if not line.startswith(_SUMMARY_WORDS):
        return ""
    text = line.partition(" ")[2].strip()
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


def last_failed(start: Path, project: Path, roots: Roots) -> list[str]:
    """What failed in the newest pytest run near `start`, less the files that are gone."""
    below = (path.parent for depth in (1, 2, 3) for path in project.glob("[!.]*/" * depth + ".pytest_cache"))
    homes = {start, project, *roots.folders, *below, *(path for path in project.glob("test*") if path.is_dir())}
    records = [record for record in map(_record_for, sorted(homes)) if os.path.isfile(record[0])]
    if not records:
        raise ReprieveError("pytest has recorded no failures here; run the tests first")
    path, rootdir = max(records, key=lambda record: record[0].stat().st_mtime)
    try:
        nodeids = json.loads(read_bytes(path))
    except ValueError:
        nodeids = None
    if not isinstance(nodeids, dict):
        raise ReprieveError("is not pytest's record of failures; run the tests again", path)
    present = (nodeid for nodeid in nodeids if file_of(nodeid) and os.path.exists(rootdir / file_of(nodeid)))
    return [roots.id_from(rootdir, without_group(nodeid)) for nodeid in present]


def _record_for(folder: Path) -> tuple[Path, Path]:
    rootdir, values = find_pytest_settings(folder) or (folder, {})
    cache = os.path.expandvars(os.path.expanduser(values.get("cache_dir", ".pytest_cache")))
    return rootdir / cache / "v" / "cache" / "lastfailed", rootdir
