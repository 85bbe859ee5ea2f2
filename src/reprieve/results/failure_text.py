"""A failure's text: finding the error in it, and making it fit to keep."""

import os
import re
from functools import cache

from reprieve.results.outcomes import Failure

MAX_MESSAGE, MAX_TEXT = 2 * 1024, 16 * 1024
MASK = "***"

_COLOUR = re.compile(r"(?:\x1b|#x1B)\[[0-9;?]*[A-Za-z]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff]")
_TYPED = re.compile(r"(?s)(?:[\w<>]+\.)*([A-Z_]\w*|(?<=\.)(?!py\b)[a-z]\w*(?=: ))(?:: ?(.*))?")
_PHASE = re.compile(r'(?s)failed on (setup|teardown) with "(.*)"')
_VALUE = r"""(?:[bru]?'[^'\n]*'|[bru]?"[^"\n]*"|[^\s'",;&)}]+)"""
# After a name: an assignment, a comparison or a mapping. After a flag: a space, or the next item of a list.
_ASSIGNED = r"""(?:["']?\]?[ \t]*(?:: *\w+ *=|==?|:)[ \t]*|["'], *(?=[bru]?["']))"""
# Each runs only on a text that holds one of its hints: most texts hold none, and a pattern is slow.
_SECRETS = [
    (("://",), r"(://[^\s/:@]*:(?=[^\s/]+@)|://(?=[\w-]{16,}@))[^\s/]+(?=@)"),
    (
        ("authorization", "bearer "),
        rf"(?i)(authorization{_ASSIGNED}[\"']?(?:basic |token |bearer )?|bearer )[\w.~+/=-]{{8,}}",
    ),
    (
        ("pass", "pwd=", "secret", "_key", "apikey", "-key"),
        r"(?i)((?:passw(?:or)?d|_pass|\bpwd|secret(?:_key)?|(?:api|access|private)[_-]?key)"
        rf"{_ASSIGNED}|--(?:password|api-key|secret) +){_VALUE}",
    ),
    (("sig=", "signature=", " -u "), r"(?i)([?&](?:sig|[\w-]*signature)=|curl\b[^\n]{0,200}? -u +[^\s:]+:)[^\s&'\"]+"),
    # Language models have tokens too, so a short or numeric value is left alone.
    (
        ("token=", "token:", "token ", "token'", 'token"'),
        rf"(?i)(token{_ASSIGNED}(?:[bru]?[\"'])?|--token +)(?=[\w.~+/=-]*[a-z])[\w.~+/=-]{{8,}}+(?![(\[])",
    ),
    (
        ("ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "hf_", "sk-", "xox", "nvapi-", "akia", "eyj"),
        r"()\b(?:(?:gh[posu]_|github_pat_|glpat-|sk-|xox[a-z]-|nvapi-)[\w-]{16,}|hf_[A-Za-z0-9]{20,}"
        r"|AKIA[0-9A-Z]{16}|eyJ[\w-]{8,}\.[\w-]+\.[\w-]*)",
    ),
    (("private key",), r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----).*?(?=-----END|\Z)"),
]
_MOST_CLEAN_LINES = 20_000
_clean_lines: set[str] = set()


def failure_from_junit(kind: str, message: str, text: str) -> Failure:
    message, text = without_colour(_cut(message, MAX_MESSAGE * 4)), without_colour(_cut(text, MAX_TEXT * 4))
    phase = "call"
    if message.startswith("failed on ") and (wrapped := _PHASE.fullmatch(message)):
        phase, message = wrapped.groups()
    elif message in ("collection failure", "test setup failure", "test teardown failure", "test failure", ""):
        phase = "collect" if message.startswith("collection") else phase
        message = _error_in(text)
    message = message.strip()
    typed = _TYPED.fullmatch(message)
    if (
        typed
        and (not kind or kind.endswith(typed[1]))
        and (typed[2] is not None or typed[1].endswith("Error") or "." in message)
    ):
        kind, message = typed[1], typed[2] or ""
    elif message.startswith("assert ") and not kind:
        kind = "AssertionError"
    timed_out = kind == "Failed" and message.startswith(("Timeout >", "Timeout (>"))
    return Failure(kind.rpartition(".")[2], message, text, phase, timed_out)


def fit_to_keep(failure: Failure) -> Failure:
    """Capped in size, without colour, and with tokens and passwords masked."""
    message, text = fit_to_show(_cut(failure.message, MAX_MESSAGE)), fit_to_show(_cut(failure.text, MAX_TEXT))
    return Failure(_without_controls(failure.type[:200]), message, text, failure.phase, failure.timed_out)


def fit_to_show(text: str) -> str:
    return mask(_without_controls(without_colour(text)))


def mask(text: str) -> str:
    # A run's tracebacks share most of their lines, and each has to be searched only once.
    unseen = set(text.split("\n")) - _clean_lines
    sample = "\n".join(unseen)
    if _masked(sample) != sample or any(map(text.__contains__, _secrets_in_environment())):
        return _masked(text)
    if len(_clean_lines) > _MOST_CLEAN_LINES:
        _clean_lines.clear()
    _clean_lines.update(line for line in unseen if len(line) < 200)
    return text


def _masked(text: str) -> str:
    for secret in _secrets_in_environment():
        text = text.replace(secret, MASK)
    lower = text.lower()
    for hints, pattern in _SECRETS:
        for hint in hints:
            if hint in lower:
                text = re.sub(pattern, rf"\1{MASK}", text)
                break
    return text


@cache
def _secrets_in_environment() -> list[str]:
    is_secret = re.compile(r"(?i)(token|secret|password|passwd|api_?key|access_key)$").search
    return sorted((value for name, value in os.environ.items() if is_secret(name) and len(value) >= 8), key=len)[::-1]


def _error_in(text: str) -> str:
    marked: list[str] = re.findall(r"(?m)^E +(\S.*)", text)
    typed = [line for line in marked if _TYPED.fullmatch(line)]
    lines = text.strip().split("\n")
    return (typed[-1:] or marked or [lines[-1] if lines[0].startswith("Traceback") else lines[0]])[0]


def without_colour(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text or "#x1B" in text else text


def _without_controls(text: str) -> str:
    return text if text.isascii() and "\0" not in text and "\x1b" not in text else _CONTROL.sub("", text)


def _cut(text: str, limit: int) -> str:
    """Both ends of `text`. The words at the cut go too: half a secret would escape its pattern."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 2], text[-limit // 2 + 10 :]
    head = head[: max(head.rfind(" "), head.rfind("\n"), 0)]
    return f"{head}\n[...]\n{tail.partition(chr(10))[2]}"
