"""A failure's text: finding the error in it, and making it fit to keep."""

import os
import re
from collections.abc import Iterable
from functools import cache

from reprieve.results.inner_errors import SKELETON, has_inner_errors, outermost_error
from reprieve.results.outcomes import Failure

MAX_MESSAGE, MAX_TEXT, MAX_OUTPUT = 2 * 1024, 16 * 1024, 16 * 1024
MASK = "***"

_COLOUR = re.compile(r"(?:\x1b|#x1B)\[[0-9;?]*[A-Za-z]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff]")
_TYPED = re.compile(r"(?s)(?:[\w<>]+\.)*([A-Z_]\w*(?:\(\w+\)(?=:))?|(?<=\.)(?!py\b)[a-z]\w*(?=: ))(?:: ?(.*))?")
_PHASE = re.compile(r'(?s)failed on (setup|teardown) with "(.*?)"?')
# Where pytest has cut a message or put its own in its place. The element's text has the real one.
_NOT_THE_MESSAGE = re.compile(r"(?:full report in element text|single exception in \w*Group)\]$")
_BAD_SYNTAX = re.compile(r'(?s)File "(?:[^"\n]*/)?([^"\n]*)", line (\d+)\n(?:.*\n)?(\w+Error: [^\n]*)')
_NO_FIXTURE = re.compile(r"(?m)^E +(fixture '.*' not found)$")
_OF_A_MODEL = "".join(f"(?<!(?<![a-z]){name}_)" for name in ("pad", "eos", "bos", "unk", "sep", "cls", "mask", "stop"))
_VALUE = r"""(?:\[[^]\n]*\]|\\"[^"\n]*"|[bru]?'[^'\n]*'|[bru]?"[^"\n]*"|[^\s'",;&)}]+)"""
# After a name: an assignment, a comparison or a mapping. After a flag: a space, or the next item of a list.
_ASSIGNED = r"""(?:\\?["']?\]?[ \t]*(?:: *\w+ *=|==?|:)[ \t]*|["'], *(?=[bru]?["']))"""
# These patterns are slow, so each runs only on a text that holds one of its hints, in lower case. A hint is quick to
# look for because it begins with a literal.
_SECRETS = [
    (("://",), r"(://[^\s/:@]*:(?=[^\s/]+@)|://(?=[\w-]{16,}@))[^\s/]+(?=@)"),
    (
        ("authorization", "bearer "),
        rf"(?i)(authorization{_ASSIGNED}[\"']?(?:basic |token |bearer )?|bearer )[\w.~+/=-]{{8,}}",
    ),
    (
        ("pass", "pwd=", "secret", "key(?<=[_i-]key)"),
        r"(?i)((?:passw(?:or)?d|_pass|\bpwd|secret(?:_key)?|(?:api|access|private)[_-]?key)"
        rf"{_ASSIGNED}|--(?:password|api-key|secret) +){_VALUE}",
    ),
    (("sig(nature)?=", " -u "), r"(?i)([?&](?:sig|[\w-]*signature)=|curl\b[^\n]{0,200}? -u +[^\s:]+:)[^\s&'\"]+"),
    # Language models have tokens too, so a short or numeric value is left alone.
    (
        ("token[=: '\"]",),
        rf"(?i)({_OF_A_MODEL}token{_ASSIGNED}(?:[bru]?[\"'])?|--(?:hf-|api-|auth-|access-)?token +)"
        r"(?=[\w.~+/=-]*[a-z])[\w.~+/=-]{8,}(?![\w.~+/=(\[-])",
    ),
    (
        ("g(h[posu]_|ithub_pat_|lpat-)", "hf_", "sk-", "xox", "nvapi-", "akia", "eyj"),
        r"()\b(?:(?:gh[posu]_|github_pat_|glpat-|sk-|xox[a-z]-|nvapi-)[\w-]{16,}|hf_[A-Za-z0-9]{20,}"
        r"|AKIA[0-9A-Z]{16}|eyJ[\w-]{8,}\.[\w-]+\.[\w-]*)",
    ),
    (("cookie: ", "docker login"), r"(?i)(cookie: (?=[\w.-]+=)|docker login\b[^\n]{0,200}? -p +)[^\n'\"]+"),
    # A key whose first line was cut off.
    (("-----end",), r"(?m)()(?:^[A-Za-z0-9+/=]+\n){1,200}(?=-----END [A-Z ]*PRIVATE KEY)"),
    (("private key",), r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(?=-----END|\Z)"),
]
_HINTS = [(re.compile(hint), pattern) for hints, pattern in _SECRETS for hint in hints]


def failure_from_junit(kind: str, message: str, text: str, output: str = "", shared_by: str = "") -> Failure:
    message, text = without_colour(cut(message, MAX_MESSAGE * 4)), without_colour(cut(text, MAX_TEXT * 4))
    phase = "call"
    if message.startswith("failed on ") and (wrapped := _PHASE.fullmatch(message)):
        phase, message = wrapped.groups()
    elif message in ("collection failure", "test setup failure", "test teardown failure", "test failure", ""):
        phase = "collect" if message.startswith("collection") else phase
        message = _error_in(text)
    message = message.strip()
    if message.endswith("]") and _NOT_THE_MESSAGE.search(message[-60:]):
        message = outermost_error(text) or message.rpartition("[")[0].strip()
    if message.startswith("file ") and (missing := _NO_FIXTURE.search(text)):
        message = f"FixtureLookupError: {missing[1]}"
    if message.startswith('File "') and (bad := _BAD_SYNTAX.fullmatch(message)):
        message = f"{bad[3]} ({bad[1]}, line {bad[2]})"
    if message.startswith("[XPASS(strict)]"):
        message = f"Failed: {message}"
    typed = _TYPED.fullmatch(message)
    names_a_type = typed and (typed[2] is not None or typed[1].endswith("Error") or "." in message)
    if typed and names_a_type and (not kind or kind.endswith(typed[1])):
        kind, message = typed[1], typed[2] or ""
    elif message.startswith("assert ") and not kind:
        kind = "AssertionError"
    timed_out = kind == "Failed" and message.startswith(("Timeout >", "Timeout (>"))
    return Failure(
        kind.rpartition(".")[2], message, text, phase, timed_out, output, "" if phase == "call" else shared_by
    )


def fit_to_keep(failure: Failure) -> Failure:
    """Capped in size, without colour, and with tokens and passwords masked."""
    message, text = fit_to_show(cut(failure.message, MAX_MESSAGE)), fit_to_show(cut(failure.text, MAX_TEXT))
    kind, output = (
        _without_controls(failure.type[:200]),
        failure.output and fit_to_show(_end(failure.output, MAX_OUTPUT)),
    )
    return Failure(kind, message, text, failure.phase, failure.timed_out, output, _without_controls(failure.shared_by))


def end_of_output(streams: Iterable[str]) -> str:
    """Each stream gets its share, or a chatty log would push out the traceback on stderr."""
    parts = [part for part in streams if part and not part.isspace()]
    return "\n".join(
        _end(without_colour(_end(part, MAX_OUTPUT)), MAX_OUTPUT // len(parts) - 1).strip("\n") for part in parts
    )


def fit_to_show(text: str) -> str:
    return mask(_without_controls(without_colour(text)))


def mask(text: str) -> str:
    for secret in _secrets_in_environment():
        text = text.replace(secret, MASK)
    lower = text.lower()
    for pattern in dict.fromkeys(pattern for hint, pattern in _HINTS if hint.search(lower)):
        text = re.sub(pattern, rf"\1{MASK}", text)
    return text


@cache
def _secrets_in_environment() -> list[str]:
    is_secret = re.compile(rf"(?i)({_OF_A_MODEL}token|secret|password|passwd|api_?key|access_key)$").search
    return sorted((value for name, value in os.environ.items() if is_secret(name) and len(value) >= 8), key=len)[::-1]


def _error_in(text: str) -> str:
    marked: list[str] = re.findall(r"(?m)^E +(\S.*)", text)
    if marked:
        return next((line for line in reversed(marked) if _TYPED.fullmatch(line)), marked[0])
    lines = text.strip().split("\n")
    return lines[-1] if lines[0].startswith("Traceback") else lines[0]


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text or "#x1B" in text else text


def _without_controls(text: str) -> str:
    return text if text.isascii() and "\0" not in text and "\x1b" not in text else _CONTROL.sub("", text)


def cut(text: str, limit: int) -> str:
    """Both ends of `text`, and the errors of a chain between them."""
    if len(text) <= limit or not has_inner_errors(text):
        return _both_ends(text, limit)
    head, tail = text[: limit // 4].rpartition("\n")[0], _end(text, limit // 4 - 20)
    skeleton = (
        _both_ends(line, 600).partition("\n")[0] for line in SKELETON.findall(text, len(head), len(text) - len(tail))
    )
    return f"{head}\n[...]\n{_both_ends(chr(10).join(skeleton), limit // 2)}\n[...]\n{tail}"


def _both_ends(text: str, limit: int) -> str:
    """The words at the cut go too: half a secret would escape its pattern."""
    if len(text) <= limit:
        return text
    head = text[: limit // 2]
    head = head[: max(head.rfind(" "), head.rfind("\n"), 0)]
    return f"{head}\n[...]\n{_end(text, limit // 2 - 10)}"


def _end(text: str, limit: int) -> str:
    """In whole lines."""
    return text if len(text) <= limit else text[-limit:].partition("\n")[2]
