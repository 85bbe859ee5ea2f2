"""Files as people save them: read so that they can be written back byte for byte, and replaced at one stroke."""

import codecs
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reprieve.errors import ReprieveError

LOCK_WAIT_SECONDS = 60
MAX_FILE_BYTES = 64 * 1024 * 1024
MAX_LINE_LENGTH = 64 * 1024

# UTF-32 comes first: its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


class TextFile:
    """Lines without their ends, and everything needed to encode them as they were."""

    def __init__(self, data: bytes, path: Path) -> None:
        _check_size(len(data), path)
        self.path = path
        self._mark, self._encoding = next((m for m in _MARKS if data.startswith(m[0])), (b"", "utf-8"))
        # Stray bytes in UTF-8, such as a Latin-1 name in a comment, must survive an edit.
        self._errors = "surrogateescape" if self._encoding == "utf-8" else "strict"
        text = self._decode(data[len(self._mark) :])
        self.lines, self._ends = _split(text)
        self._newline = self._ends[0] if self._ends else "\n"
        self._last_line_is_open = self.lines[-1] != ""
        if self._last_line_is_open:
            self._ends.append(self._newline)
        else:
            self.lines.pop()
        self._check_lines(text)

    @classmethod
    def read(cls, path: Path) -> "TextFile":
        return cls(read_bytes(path), path)

    @property
    def text(self) -> str:
        return "".join(line + "\n" for line in self.lines)

    def splice(self, changes: dict[int, list[str]], insertions: dict[int, list[str]]) -> bytes:
        """The file with lines replaced (by index), and with new lines put before an index."""
        rows: list[tuple[str, str]] = []
        for index, (line, end) in enumerate(zip(self.lines, self._ends, strict=True)):
            rows += [(new, self._newline) for new in insertions.get(index, ())]
            rows += [(new, end) for new in changes.get(index, (line,))]
        rows += [(new, self._newline) for new in insertions.get(len(self.lines), ())]
        return self._encode(rows)

    def with_lines(self, lines: list[str]) -> bytes:
        """Other lines in this file's encoding and line ends."""
        return self._encode([(line, self._newline) for line in lines])

    def _encode(self, rows: list[tuple[str, str]]) -> bytes:
        if rows and self._last_line_is_open:
            rows[-1] = (rows[-1][0], "")
        return self._mark + "".join(line + end for line, end in rows).encode(self._encoding, self._errors)

    def _decode(self, data: bytes) -> str:
        try:
            return data.decode(self._encoding, self._errors)
        except UnicodeDecodeError as error:
            line = data[: error.start].decode(self._encoding).count("\n") + 1
            message = f"not valid {self._encoding.upper()} ({error.reason}); save the file again as UTF-8"
            raise ReprieveError(message, self.path, line) from None

    def _check_lines(self, text: str) -> None:
        if "\0" not in text and max(map(len, self.lines), default=0) <= MAX_LINE_LENGTH:
            return
        for number, line in enumerate(self.lines, 1):
            if "\0" in line:
                message = "holds a NUL byte, so it is binary or UTF-16 without its mark; save it as UTF-8"
                raise ReprieveError(message, self.path, number)
            if len(line) > MAX_LINE_LENGTH:
                raise ReprieveError("the line is longer than the limit of 64 KB", self.path, number)


def read_bytes(path: Path) -> bytes:
    try:
        size = path.stat().st_size
        _check_size(size, path)
        with path.open("rb") as file:
            return file.read() if size else file.read(MAX_FILE_BYTES + 1)  # pipes and devices state no size
    except FileNotFoundError:
        raise ReprieveError("no such file", path) from None
    except OSError as error:
        raise ReprieveError(f"cannot be read: {error.strerror}", path) from None


def _check_size(size: int, path: Path) -> None:
    if size > MAX_FILE_BYTES:
        raise ReprieveError("the file is larger than the limit of 64 MB", path)


def _split(text: str) -> tuple[list[str], list[str]]:
    # Not str.splitlines: it also splits at form feeds and U+2028, where git and editors do not.
    if "\r" not in text:
        lines = text.split("\n")
        return lines, ["\n"] * (len(lines) - 1)
    parts = re.split(r"(\r\n|\n|\r)", text)
    return parts[::2], parts[1::2]


def state_folder(parent: Path) -> Path:
    """The `.reprieve` folder in `parent`, made on first use and hidden from git."""
    folder = parent / ".reprieve"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / ".gitignore").exists():
            (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    except OSError as error:
        raise ReprieveError(f"cannot be created: {error.strerror}", folder) from None
    return folder


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the edit lock of `path`. The system frees it if this process dies."""
    from filelock import FileLock, Timeout  # slow to import, and most commands only read

    target = path.resolve()
    lock = FileLock(state_folder(target.parent) / f"{target.name}.lock")
    try:
        lock.acquire(timeout=LOCK_WAIT_SECONDS)
    except Timeout:
        message = f"another edit has held the lock for {LOCK_WAIT_SECONDS} s; try again when it ends"
        raise ReprieveError(message, path) from None
    except OSError as error:
        raise ReprieveError(f"cannot be locked: {error.strerror}", path) from None
    try:
        yield
    finally:
        lock.release()


def replace_file(path: Path, data: bytes, *, is_in_project: bool = True) -> None:
    """Swap in `data` at one stroke, keeping the file's permissions and any link to it."""
    target = path.resolve()
    if target.exists() and not os.access(target, os.W_OK):
        raise ReprieveError("is read-only", path)
    draft = (state_folder(target.parent) if is_in_project else target.parent) / f"{target.name}.{os.getpid()}.new"
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        raise ReprieveError(f"cannot be written, and is unchanged: {error.strerror}", path) from None
    finally:
        draft.unlink(missing_ok=True)
