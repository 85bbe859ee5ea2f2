"""The ref's files: their names, their limits, and their bytes. What is pushed meets the rules for what is fetched."""

import hashlib
import re
from collections.abc import Iterable
from datetime import UTC, datetime

import msgspec

from reprieve.errors import ReprieveError
from reprieve.git.remote_ref import FILE, FOLDER, TreeEntry
from reprieve.sync.records import Detail, Environment, Notes, Record, Roster, Run, Sweep, Tests
from reprieve.text import excerpt, printable

REF = "refs/reprieve/history"
FORMAT_FILE, FORMAT = "format", 1
FORMAT_TEXT = b"%d\n" % FORMAT
MOST_ENTRIES, MOST_FILE_BYTES, MOST_BYTES = 500_000, 32 * 2**20, 2**30
MOST_ROWS = 20_000_000  # that rosters may stand for in one history

FOLDERS: dict[type[Record], str] = {
    Run: "runs",
    Detail: "details",
    Notes: "notes",
    Sweep: "sweeps",
    Roster: "rosters",
    Tests: "tests",
    Environment: "environments",
}
_DECODERS = {folder: msgspec.json.Decoder(kind) for kind, folder in FOLDERS.items()}
# Each commit rewrites the trees that it touches, so files are spread by their day or by their name's beginning.
_PATH = re.compile(rf"({'|'.join(_DECODERS)})/(?:\d{{4}}-\d\d-\d\d|[0-9a-f]{{2}})/[0-9a-f]{{20}}\.json")
_NUL = re.compile(rb"(?<!\\)(?:\\\\)*+\\u0000")


class BrokenRef(ReprieveError):
    """The ref holds what no Reprieve would have written."""

    def __init__(self, path: str, fault: str, step: str = "remove that file from the ref") -> None:
        super().__init__(f"{REF}: {excerpt(path, 80)} {fault}; {step}, as docs/sync.md tells under Repair")
        self.fault = fault


def name_of(path: str) -> str:
    return path.rpartition("/")[2].removesuffix(".json")


def day_of(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).date().isoformat()


def encode(record: Record, time: float | None = None) -> tuple[str, bytes]:
    """Its path and its content."""
    data = msgspec.json.encode(record, order="deterministic")
    name = _name_for(data)
    return f"{FOLDERS[type(record)]}/{name[:2] if time is None else day_of(time)}/{name}.json", data


def decode(path: str, data: bytes) -> Record:
    _check_size(path, len(data))
    if _name_for(data) != name_of(path):
        raise BrokenRef(path, "is not named after its content")
    if b"\\u0000" in data and _NUL.search(data):
        raise BrokenRef(path, "holds a NUL")
    try:
        record: Record = _DECODERS[path.partition("/")[0]].decode(data)
    except (msgspec.MsgspecError, UnicodeError) as error:
        raise BrokenRef(path, f"is not valid ({printable(str(error)[:200])})") from None
    return record


def list_files(entries: Iterable[TreeEntry]) -> dict[str, TreeEntry]:
    """By path. It stops at the first entry that is past a limit."""
    files, size = {}, 0
    for number, entry in enumerate(entries):
        size += entry.size
        if number >= MOST_ENTRIES or size > MOST_BYTES:
            _check_size(entry.path, entry.size)
            limit = f"{MOST_ENTRIES:,} entries" if number >= MOST_ENTRIES else f"{MOST_BYTES >> 20:,} MB"
            raise BrokenRef(entry.path, f"is past the ref's limit of {limit}", "reset the ref, or remove old runs")
        if entry.mode != FOLDER:
            files[entry.path] = entry
        elif entry.path.count("/") > 8:
            raise BrokenRef(entry.path, "is nested too deeply")
    return files


def check_format(data: bytes | None) -> None:
    """This comes before all else, since a newer format may have other files."""
    if data is None or not re.fullmatch(rb"[1-9][0-9]{0,8}\n", data):
        raise BrokenRef(FORMAT_FILE, "is missing, or names no format", "reset or delete the ref")
    if int(data) > FORMAT:
        raise ReprieveError(f"{REF} is from a newer release (format {int(data)}); upgrade Reprieve")


def check_entry(entry: TreeEntry) -> None:
    if entry.mode != FILE:
        raise BrokenRef(entry.path, "is not a plain file")
    if entry.path != FORMAT_FILE and not _PATH.fullmatch(entry.path):
        raise BrokenRef(entry.path, "does not belong there")
    _check_size(entry.path, entry.size)


def check_rows(number: int, path: str) -> None:
    if number > MOST_ROWS:
        raise BrokenRef(path, f"is past the limit of {MOST_ROWS:,} results", "remove old runs")


def _check_size(path: str, size: int) -> None:
    if size > MOST_FILE_BYTES:
        raise BrokenRef(path, f"is larger than {MOST_FILE_BYTES >> 20} MB")


def _name_for(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]
