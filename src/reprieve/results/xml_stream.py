"""The `<testcase>` elements of a JUnit file, in little memory. lxml decodes and parses it."""

import hashlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from lxml import etree

from reprieve.errors import ReprieveError
from reprieve.results.sources import MAX_REPORT_BYTES, too_large
from reprieve.text import excerpt

_CHUNK = 16 * 1024
_MAX_PROLOG = 256 * 1024
_MAX_BYTES_FOR_ONE_CASE = 256 * 1024 * 1024
_NO_REPORT = "neither a JUnit report nor a journal, nor pytest-benchmark's JSON"
_BLANK_START = re.compile(rb"\A(\xef\xbb\xbf)?\s+(?=<\?xml)")  # as a shell script's template leaves it
_CONTROLS = bytes(set(range(32)) - {9, 10, 13, 27})
_ESCAPE_REFERENCE = re.compile(rb"&#(?:0*27|x0*1[bB]);")
_FORBIDDEN_REFERENCE = re.compile(
    rb"&#(?:0*(?:[0-8]|1[124-9]|2\d|3[01]|6553[45])|x0*(?i:[0-8bcef]|1[0-9a-f]|d[89a-f][0-9a-f]{2}|fff[ef]));"
)
_NO_CHARACTER = re.compile(rb"\xef\xbf[\xbe\xbf]")  # U+FFFE and U+FFFF
_UNFINISHED = re.compile(rb"(?:&[#\w]*|\xef\xbf?)\Z")  # what the next chunk may complete to one of those


class CaseStream:
    """Gives each case, and each suite after its cases. An element is valid only until the next is asked for."""

    def __init__(self, file: IO[bytes], path: Path) -> None:
        self.digest = hashlib.sha256()
        self._file = file
        self._path = path

    def __iter__(self) -> Iterator[Any]:
        parser = etree.XMLPullParser(
            tag=("{*}testcase", "{*}testsuite", "{*}testsuites"),
            resolve_entities="internal",  # there are none; with False, lxml passes over an undefined one in silence
            huge_tree=True,  # or a 10 MB text is refused; our own limits stand in
            remove_comments=True,
            remove_pis=True,
            collect_ids=False,
        )
        waiting = 0
        try:
            for chunk in self._chunks():
                parser.feed(chunk)
                element, waiting = None, waiting + len(chunk)
                for _, element in parser.read_events():
                    yield element
                if element is not None:
                    waiting = 0
                    _free_what_has_ended(element.getroottree().getroot())
                elif waiting > _MAX_BYTES_FOR_ONE_CASE:
                    raise ReprieveError("one test case is larger than the limit of 256 MB", self._path)
            parser.close()
            yield from (element for _, element in parser.read_events())
        except etree.XMLSyntaxError as error:
            raise self._refusal(error, "cut off") from None

    def _refusal(self, error: etree.XMLSyntaxError, guess: str) -> ReprieveError:
        cause = re.sub(r"\s*,? line \d+, column \d+$|, use XML_PARSE_HUGE.*", "", error.msg.strip())
        if error.code == etree.ErrorTypes.ERR_UNSUPPORTED_ENCODING:
            return ReprieveError(f"{cause}; convert it to UTF-8, and declare that", self._path)
        cause = "it ends too soon" if cause.startswith("Unregistered") else cause
        return ReprieveError(f"not well-formed XML, perhaps {guess}: {cause}", self._path, error.lineno)

    def _chunks(self) -> Iterator[bytes]:
        data = self._file.read(_MAX_PROLOG)
        size, held = len(data), _BLANK_START.sub(rb"\1", data)
        self.digest.update(data)
        # In UTF-16 the bytes of control characters are halves of letters.
        clean: Callable[[bytes], bytes] = bytes if b"\0" in data[:4] else _without_forbidden
        self._check_beginning(clean(held))
        while data := self._file.read(_CHUNK):
            self.digest.update(data)
            size += len(data)
            if size > MAX_REPORT_BYTES:
                raise too_large(self._path)
            chunk = held + data
            unfinished = _UNFINISHED.search(chunk[-12:])
            held = unfinished[0] if unfinished else b""
            yield clean(chunk.removesuffix(held))
        yield clean(held)

    def _check_beginning(self, data: bytes) -> None:
        """Refuse what is no report before the real parser, which would expand entities, sees any of it."""
        if not data.strip():
            raise ReprieveError("the report is empty; its run may have died before writing it", self._path)
        parser = etree.XMLPullParser(("start",), resolve_entities=False)
        problem = None
        try:
            parser.feed(data)
        except etree.XMLSyntaxError as error:  # what is wrong after the root's start is for the real parser to say
            problem = error
        _, root = next(parser.read_events(), (None, None))
        if root is None and problem is not None and data.lstrip().startswith((b"<?xml", b"<testsuite")):
            raise self._refusal(problem, "not in the encoding that it declares")
        if root is None:
            rule = "XML must begin with its declaration or root, in the encoding that it declares"
            beginning = excerpt(data[:50].decode(errors="replace"))
            raise ReprieveError(f"{_NO_REPORT}: it begins with {beginning}; {rule}", self._path)
        if (name := root.tag.rpartition("}")[2]) not in ("testsuites", "testsuite"):
            raise ReprieveError(f"{_NO_REPORT}: its root is <{name}>", self._path)
        if (doctype := root.getroottree().docinfo.internalDTD) is not None and doctype.entities():
            raise ReprieveError("its DOCTYPE declares entities, which are never expanded", self._path)


def _free_what_has_ended(element: Any) -> None:
    """At each level only the last child can still be open."""
    while len(element) and not str(element.tag).endswith("testcase"):
        del element[:-1]
        element = element[-1]


def _without_forbidden(data: bytes) -> bytes:
    """XML forbids control characters, and test output is full of them. An escape is spelt as pytest spells it."""
    data = _NO_CHARACTER.sub(b"", data.translate(None, _CONTROLS).replace(b"\x1b", b"#x1B"))
    return _FORBIDDEN_REFERENCE.sub(b"", _ESCAPE_REFERENCE.sub(b"#x1B", data))
