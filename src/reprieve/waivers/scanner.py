"""The whole grammar of a line, for what `grammar.parse_line` has no short cut for."""

import json
import re
from itertools import islice
from typing import Any

from reprieve.text import excerpt
from reprieve.waivers.arguments import OPTIONS_WITH_VALUE, WORD, read_arguments
from reprieve.waivers.entry import Entry, UnreadableLine
from reprieve.waivers.fields import FIELDS, read_fields
from reprieve.waivers.ids import split_parameters, tidy_id

_MAX_ID_ENDS = 32  # keeps the time for a line full of brackets linear
_MAKO = "Mako templating is not supported; write the line out"

_SCOPE = re.compile(r"full:([^\s/\\#]+)[/\\]", re.IGNORECASE)
_BARE_WORD = re.compile(r"[^\s#]*")
_SPACE = re.compile(r"\s*")
_MARKER = re.compile(r"((?ai:SKIP|XFAIL|UNSTABLE|TIMEOUT|ISOLATION))(?![^\s(#,])\s*")
_JSON = json.JSONDecoder(strict=False)


def scan_line(text: str, number: int = 0) -> Entry | None:
    text = text.strip().strip("\ufeff\u200b").strip()  # pasting and `cat` leave these behind
    if not text or text[0] == "#":
        return None
    if not text.isascii():
        text = re.sub("[\ud800-\udfff]", "\ufffd", text)
    if text.startswith(("%", "<%", "</%")):
        raise UnreadableLine(_MAKO)
    platform = None
    if text[:5].lower() == "full:" and text[5:6] != ":":
        scope = _SCOPE.match(text)
        if not scope:
            raise UnreadableLine("a scope is written full:PLATFORM/TEST, with no spaces")
        platform, text = scope[1], text[scope.end() :]
    if text.startswith('"'):
        test, end = _read_json_string(text, 0, "the quoted test id")
        if not test:
            raise UnreadableLine("the line names no test")
        parts = _read_after_test(test, text, end)
    else:
        parts = _read_plain(text)
    return Entry(platform=platform, line=number, **parts)


def _read_plain(text: str) -> dict[str, Any]:
    word = _match(_BARE_WORD, text, 0)
    name, parameters = split_parameters(word)
    if "${" in name:
        raise UnreadableLine(_MAKO)
    if not word or word.startswith(("::", "(")) or (word.isupper() and _MARKER.match(word)):
        raise UnreadableLine("the line names no test")
    if word.startswith("-"):
        raise UnreadableLine(f"a line starts with a test or a path, not with {excerpt(word)}")
    if not parameters:
        return _read_up_to(text, len(word))
    failure = None
    readings = []
    for end in _possible_id_ends(text, len(name), len(word)):
        try:
            parts = _read_up_to(text, end)
        except UnreadableLine as error:
            failure = failure or error
            continue
        if "ignored_text" not in parts:
            return parts
        readings.append(parts)
    if readings:
        return readings[0]
    raise failure or UnreadableLine("the [ in the test id is never closed")


def _possible_id_ends(text: str, bracket: int, word_end: int) -> list[int]:
    """Where an id may end, likeliest first: parameters can hold anything, brackets included."""
    first = []
    if text[word_end - 1] == "]" and text.count("[", bracket, word_end) <= text.count("]", bracket, word_end):
        first = [word_end]
        if text.find("]", word_end) < 0:
            return first
    ends = [bracket + found.end() for found in islice(re.finditer(r"\](?![^\s#])", text[bracket:]), _MAX_ID_ENDS)]
    balanced = [end for end in ends if text.count("[", bracket, end) <= text.count("]", bracket, end)]
    # An open bracket in the id must not swallow the action and run on into a comment.
    if balanced and not _MARKER.match(text[balanced[0] :].lstrip()):
        first += [end for end in ends if end < balanced[0] and _MARKER.match(text[end:].lstrip())]
    if "]" in text[bracket:word_end]:
        ends.append(word_end)
    return list(dict.fromkeys(first + balanced[:1] + ends))


def _read_up_to(text: str, end: int) -> dict[str, Any]:
    if "\ufffd" in text[:end]:
        raise UnreadableLine("the test id holds bytes that are not UTF-8; save the file as UTF-8")
    return _read_after_test(tidy_id(text[:end]), text, end)


def _read_after_test(test: str, text: str, position: int) -> dict[str, Any]:
    parts: dict[str, Any] = {"test": test}
    words, position = _read_words(text, position)
    if words:
        parts["test"], parts["selection"] = read_arguments(test, words)
    position = _read_markers(text, position, parts)
    rest, _, comment = text[position:].partition("#")
    if rest:
        if "reason" not in parts and "timeout_minutes" not in parts:
            raise UnreadableLine(f"a reason goes in parentheses, unlike {excerpt(rest.strip())}")
        parts["ignored_text"] = rest.strip()
    if comment:
        parts["comment"] = comment.strip()
        parts.update(zip(FIELDS, read_fields(comment), strict=True))
    return parts


def _read_words(text: str, position: int) -> tuple[list[str], int]:
    """The pytest arguments between the first id and the markers."""
    words: list[str] = []
    while True:
        position += len(_match(_SPACE, text, position))
        is_value = bool(words) and words[-1] in OPTIONS_WITH_VALUE
        marker = _MARKER.match(text, position)
        if position == len(text) or text[position] == "#" or (marker and (marker[1].isupper() or not is_value)):
            return words, position
        word = _match(WORD, text, position)
        if "${" in word:
            raise UnreadableLine(_MAKO)
        if not word:
            raise UnreadableLine(f"the quote in {excerpt(text[position:])} is never closed")
        words.append(word)
        position += len(word)


def _read_markers(text: str, position: int, parts: dict[str, Any]) -> int:
    while marker := _MARKER.match(text, position):
        name = marker[1].upper()
        after = marker.end()
        if name == "ISOLATION":
            parts["isolation"] = True
        elif name == "TIMEOUT":
            parts["timeout_minutes"], after = _read_minutes(text, after)
        elif "action" in parts:
            break
        else:
            parts["list_marker_comes_first"] = "isolation" in parts or "timeout_minutes" in parts
            parts["action"] = name
            if text.startswith("(", after):
                parts["reason"], after = _read_reason(text, after)
        position = len(text) - len(text[after:].lstrip().removeprefix(",").lstrip())
    return position


def _read_minutes(text: str, position: int) -> tuple[int, int]:
    found = re.match(r"\(\s*([0-9]{1,9})\s*\)", text[position:])
    if not found or not int(found[1]):
        raise UnreadableLine("TIMEOUT takes whole minutes above zero, as in TIMEOUT (30)")
    return int(found[1]), position + found.end()


def _read_reason(text: str, opening: int) -> tuple[str, int]:
    if text.startswith('("', opening):
        try:
            reason, end = _read_json_string(text, opening + 1, "the reason")
            if text.startswith(")", end):
                return reason, end + 1
        except UnreadableLine:
            pass  # only a reason that begins with a quotation
    first = closing = text.find(")", opening)
    if first < 0:
        raise UnreadableLine("the ( before the reason is never closed")
    depth = text.count("(", opening, first) - 1
    while depth and (following := text.find(")", closing + 1)) >= 0:
        depth += text.count("(", closing, following) - 1
        closing = following
    if depth:
        closing = first  # a lone ( inside the reason, as in `(sad :( face)`
    reason = text[opening + 1 : closing].strip()
    if not reason:
        raise UnreadableLine("the reason is empty; fill it in or drop the parentheses")
    return reason, closing + 1


def _read_json_string(text: str, position: int, what: str) -> tuple[str, int]:
    try:
        value, end = _JSON.raw_decode(text, position)
    except json.JSONDecodeError as error:
        raise UnreadableLine(f"{what} is not a JSON string: {error.msg.removesuffix(' at')}") from None
    return value, end


def _match(pattern: re.Pattern[str], text: str, position: int) -> str:
    found = pattern.match(text, position)
    return found[0] if found else ""
