"""The `<testcase>` elements of a JUnit file, in little memory, whatever its producer put into it."""

import codecs
import hashlib
import math
import os
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import IO, Any

from lxml import etree

from reprieve.errors import ReprieveError
from reprieve.results.sources import MAX_REPORT_BYTES, too_large
from reprieve.text import excerpt

_CHUNK = 256 * 1024
_MAX_BYTES_FOR_ONE_CASE = 256 * 1024 * 1024
_MARKS = (
    (b"\xff\xfe\0\0", "utf-32"),
    (b"\0\0\xfe\xff", "utf-32"),
    (b"\xef\xbb\xbf", "utf-8-sig"),
    (b"\xff\xfe", "utf-16"),
    (b"\xfe\xff", "utf-16"),
    (b"<\0", "utf-16-le"),
    (b"\0<", "utf-16-be"),
)
# XML forbids these, and test output is full of them. Escapes get pytest's own spelling, so colours can be removed.
_CONTROLS = bytes(set(range(32)) - {9, 10, 13, 27})
_ESCAPE_REFERENCE = re.compile(rb"&#(?:0*27|x0*1[bB]);")
_FORBIDDEN_REFERENCE = re.compile(
    rb"&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01]|6553[45])|x0*(?i:[0-8bcef]|1[0-9a-f]|d[89a-f][0-9a-f]{2}|fff[ef]));"
)


_LITERAL_TEXT = re.compile(rb"<[!?]")
_OPENING = b'<testcase classname="'

# A row of pytest's passing cases, which are most of most reports: their class names, names and times.
Passes = tuple[list[str], list[str], list[float]]


class CaseStream:
    def __init__(self, file: IO[bytes], path: Path) -> None:
        self.digest = hashlib.sha256()
        self.root: Any = None  # once all is read: the document, without its cases
        self._file = file
        self._path = path
        self.marker = f"passes-{os.urandom(8).hex()}"  # the attribute of an element that stands for plain passes
        self.passes: dict[str, Passes] = {}  # by that attribute's value
        self._numbers = map(str, count())
        self._has_literal_text = False

    def _fold_plain_passes(self, chunk: bytes) -> bytes:
        """One element for each row of them: building and reading an element is most of the cost of a case."""
        # In CDATA or a comment the same bytes would be no cases. The first of those ends the short cut.
        self._has_literal_text = self._has_literal_text or _LITERAL_TEXT.search(chunk) is not None
        if self._has_literal_text:
            return chunk
        pieces = chunk.split(b"</testcase>")
        for index, piece in enumerate(pieces):
            start, end = piece.find(_OPENING), piece.rfind(b'" />' + _OPENING) + 4
            if 0 <= start < end - 4 and (row := _plain_passes(piece[start:end].decode())):
                self.passes[number := next(self._numbers)] = row
                pieces[index] = b'%b<testcase %b="%b"/>%b' % (
                    piece[:start],
                    self.marker.encode(),
                    number.encode(),
                    piece[end:],
                )
        return b"</testcase>".join(pieces)

    def __iter__(self) -> Iterator[list[Any]]:
        """Batches of elements, each valid until the next is asked for."""
        parser = etree.XMLPullParser(
            ("end",),
            tag="{*}testcase",
            encoding="utf-8",
            resolve_entities=False,
            no_network=True,
            huge_tree=True,  # or a 10 MB text is refused; our own limits stand in
            remove_comments=True,
            remove_pis=True,
            collect_ids=False,
        )
        waiting = 0
        try:
            for chunk in self._chunks():
                parser.feed(self._fold_plain_passes(chunk))
                batch: list[Any] = [element for _, element in parser.read_events()]
                waiting = 0 if batch else waiting + len(chunk)
                if waiting > _MAX_BYTES_FOR_ONE_CASE:
                    raise ReprieveError("one test case is larger than the limit of 256 MB", self._path)
                yield batch
                last = batch[-1] if batch else None
                batch.clear()
                _drop_all_before(last)
            self.root = parser.close()
            yield [element for _, element in parser.read_events()]
        except etree.XMLSyntaxError as error:
            cause = re.sub(r",? line \d+, column \d+$|, use XML_PARSE_HUGE.*", "", error.msg.strip())
            cause = "it ends too soon" if cause.startswith("Unregistered") else cause
            raise ReprieveError(f"not well-formed XML, perhaps cut off: {cause}", self._path, error.lineno) from None

    def _chunks(self) -> Iterator[bytes]:
        data = self._file.read(_CHUNK)
        encoding = self._encoding(data)
        decoder = codecs.getincrementaldecoder(encoding)("replace")
        size, held = 0, b""
        while data:
            self.digest.update(data)
            if size and encoding == "utf-8" and data.isascii() and not decoder.getstate()[0]:
                chunk = held + data
            else:
                text = decoder.decode(data).replace("\ufffe", "").replace("\uffff", "")
                chunk = held + (text if size else self._after_prolog(text)).encode("utf-8", "replace")
            size += len(data)
            if size > MAX_REPORT_BYTES:
                raise too_large(self._path)
            data = self._file.read(_CHUNK)
            # Never split a character reference, or the two characters that open CDATA.
            cut = (len(chunk) - 1 if chunk.endswith(b"<") else chunk.rfind(b"&", -12)) if data else -1
            chunk, held = (chunk[:cut], chunk[cut:]) if cut >= 0 else (chunk, b"")
            yield _without_controls(chunk)

    def _encoding(self, data: bytes) -> str:
        if not data.strip():
            raise ReprieveError("the report is empty; its run may have died before writing it", self._path)
        declared = re.match(rb"""\s*<\?xml[^>]*encoding=["']([\w.-]+)""", data)
        name = next((name for mark, name in _MARKS if data.startswith(mark)), None)
        if name or not declared or declared[1].lower().startswith(b"utf"):
            return name or "utf-8"  # bytes that read as ASCII are not the UTF-16 that some tools declare
        try:
            b"x".decode(declared[1].decode(), "replace")
        except (LookupError, UnicodeError):
            raise ReprieveError(f"unknown encoding {declared[1].decode()}", self._path, 1) from None
        return declared[1].decode()

    def _after_prolog(self, text: str) -> str:
        """`text` from its root element on, with the lines before it left blank."""
        prolog = re.match(r"(?s)(?:\s+|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*>)*", text)
        start = prolog.end() if prolog else 0
        if text.startswith("<!DOCTYPE", start):
            raise ReprieveError("its DOCTYPE may declare entities, which are never expanded", self._path)
        root = re.match(r"<(?:\w+:)?([\w.-]+)", text[start : start + 200])
        if not root or root[1] not in ("testsuites", "testsuite"):
            found = f"its root is <{root[1]}>" if root else f"it begins with {excerpt(text[start:], 30)}"
            raise ReprieveError(
                f"neither a JUnit report nor a journal, nor pytest-benchmark's JSON: {found}", self._path
            )
        return "\n" * text.count("\n", 0, start) + text[start:]


def _plain_passes(text: str) -> Passes | None:
    """None unless `text` is only `<testcase classname="..." name="..." time="..." />`, with nothing to decode."""
    parts = text.split('"')
    cases = len(parts) // 6
    skeleton = [" name=", " time=", " /><testcase classname="] * cases
    if parts[2:-1:2] != skeleton[:-1] or text.count("<") != cases or any(map(text.__contains__, "&@\t\r\n")):
        return None
    classnames, names = parts[1::6], parts[3::6]
    try:
        times = list(map(float, parts[5::6]))
    except ValueError:
        return None
    is_usual = all(classnames) and all(names) and max(map(len, classnames + names)) < 10_000
    return (classnames, names, times) if is_usual and min(times) >= 0 and math.isfinite(sum(times)) else None


def _drop_all_before(element: Any) -> None:
    """Free what is done with. Suites stay, emptied: their counts are needed at the end."""
    while element is not None and (parent := element.getparent()) is not None:
        if str(element.tag).endswith("testcase"):
            del parent[: parent.index(element)]
        else:
            for suite in element.itersiblings(preceding=True):
                if not len(suite):
                    break
                del suite[:]
        element = parent


def _without_controls(data: bytes) -> bytes:
    data = data.translate(None, _CONTROLS).replace(b"\x1b", b"#x1B")
    if b"&#" in data:
        data = _FORBIDDEN_REFERENCE.sub(b"", _ESCAPE_REFERENCE.sub(b"#x1B", data))
    return data
