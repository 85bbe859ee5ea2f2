"""What two failures with one cause have in common."""

import re
from collections.abc import Sequence

from reprieve.results.failure_text import MASK
from reprieve.results.forgiveness import is_named_by
from reprieve.results.inner_errors import root_causes
from reprieve.results.kinds import CRASH, OUT_OF_MEMORY
from reprieve.results.metrics import BAD_METRIC, REGRESSION, without_figures
from reprieve.results.outcomes import WITHHELD, Failure
from reprieve.text import digest
from reprieve.waivers.ids import split_parameters

_NUMBER = r"(?:(?<!\w)[-+])?(?:\d+(?:[.,_]\d+)*(?:e[-+]?\d+)?|\b(?:inf|nan)\b)"
_UNIT = r"(?: ?(?:[KMGTP]i?B|[kK]B|B|bytes?|[mnuµ]?s|secs?|seconds?|m|mins?|minutes?|h|hours?)\b|%)?"
# What varies between runs of one fault. Codes are matched first so as to be kept: they name the fault.
_VARYING = re.compile(
    "|".join(
        (
            r"(?P<code>(?i:\b(?:errno|winerror|code|status|signal|http|error|xid))[ :=]{1,2}-?\d{1,5}\b(?![.x]\d)"
            r"|\bexitcode *: -?\d+|\b[45]\d\d (?:Client|Server) Error"
            r"|\bfailure \d{1,4} '|(?:named|attribute|name) '[\w.]+')",
            r"(?<=\bhost=)'[^']*'",
            re.escape(MASK),
            r"\b[a-z][a-z0-9+]{1,20}://[^\s'\"<>)]+",
            r"(?<![\w/])(?:[A-Za-z]:\\+|[\w.~@+-]{0,100}/)[\w.@+=-]+(?:[/\\]+[\w.@+=-]*)*(?<!I/O)(?::\d+)*",
            r"(?i:\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b0x[0-9a-f]+\b)",
            r"(?<![A-Za-z0-9])(?:(?=[a-f]*\d)[0-9a-f]{6,}|[a-f]{8,})(?![A-Za-z0-9])" + _UNIT,
            r"\btmp[a-z0-9_]{6,}\b",
            r"(?<![A-Za-z0-9])(?=(?:[A-Za-z]*\d+[A-Za-z]){2})[A-Za-z0-9]{8,}\b",
            r"(?i:(?<![\w:])(?:[0-9a-f]{0,4}:){2,7}[0-9a-f]{0,4}(?![\w:]))",
            r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b,?|\b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?= +\d)",
            # Which number format it was is a parameter of the test, like a size.
            r"(?:\b(?:c10::|at::|torch\.(?:cuda\.)?))?\b(?:(?i:b?float(?:\d+\w*)?|half|double)(?:Tensor)?|bf16|fp\d+)\b",
            _NUMBER + _UNIT,
        )
    )
)
_PLACE = re.compile(r"(?m)^(\S+\.py:\d+): ")
_FRAME = re.compile(r'(?m)^(\S+\.py):\d+: |^[ E|]*File "([^"]+)"')
_MEMBER_COUNT = re.compile(r" \(\d+ sub-exceptions?\)$")
_DETAIL = re.compile(r"(?m)(?<=^Last error:\n).+|\berror: .+|undefined reference.+")  # NCCL's, and compilers'
_SAYS_LITTLE = re.compile(r"assert |DID NOT RAISE|\S+ != \S+$|\S+ is not (?:true|false|None)$|\w+s differ: ")
_PROGRAM = re.compile(r"Command '\[?'?(?:[^\s']*/)?([\w.-]+)")
_MAX_LINE, _MAX_MATCH = 500, 80


def telling_line(failure: Failure) -> str:
    """The error's first line, and the error inside it where the first says only that something failed."""
    first, _, rest = failure.message.strip().partition("\n")
    roots = sorted(root_causes(failure))
    if roots and failure.type == "FixtureLookupError":
        return roots[0]
    inner = [root for root in roots if root in rest]  # a child's
    if not inner and not first.startswith("assert "):
        inner = [line.strip() for line in _DETAIL.findall(rest)[:1]]
    if not inner and first.endswith(":"):
        inner = rest.strip().split("\n")[:1]
    line = " ".join(filter(None, (_MEMBER_COUNT.sub("", failure.headline)[:_MAX_LINE], *inner)))
    # Members that differ only in their numbers are one cause.
    causes = {_VARYING.sub(_blank, root): root for root in roots if (root.partition(": ")[2] or root) not in line}
    if causes:
        line += f" (from {'; '.join(causes.values())})"
    return line[: 2 * _MAX_LINE] or "failed, with no message"


def files_in_traceback(failure: Failure) -> list[str]:
    """As pytest and Python print them."""
    return [first or second for first, second in _FRAME.findall(failure.text)]


def signature(test: str, failure: Failure, kind: str) -> str:
    line = telling_line(failure)
    if failure.timed_out:
        return "timeout"
    if failure.type in (REGRESSION, BAD_METRIC):
        return f"{failure.type}: {'; '.join(sorted(without_figures(failure.message)))}"
    if kind == OUT_OF_MEMORY:  # what follows is the allocator's advice, which varies with its state
        line = re.split(r"\. [A-Z]", line)[0]
    has_no_place = not (_PLACE.search(failure.text) or root_causes(failure))
    says_little = not failure.message.strip() or _SAYS_LITTLE.match(failure.message.partition("\n")[0])
    if (says_little and not root_causes(failure)) or (kind == CRASH and has_no_place):
        # `assert 1 == 2` could be any fault, so only its place can tell.
        places = _PLACE.findall(failure.text)
        return f"{failure.type} at {places[-1] if places else split_parameters(test)[0]}"
    blanked = _VARYING.sub(_blank, line)
    if program := _PROGRAM.match(failure.message):  # its path is blanked, but which program failed matters
        blanked += f" in {program[1]}"
    return re.sub(r"#(?:[\s,x:.TZ+-]*#)*,?", "#", blanked)


def withheld_message(cause: str) -> str:
    """All that is shared of a failure without its text. It is enough to know the same signature again."""
    return WITHHELD + digest(cause)[:16]


def way_of_failing(failure: Failure, kind: str) -> str:
    """A signature that holds across months of edits, which move a bare assert's line."""
    return " ".join(signature("", Failure(failure.type, failure.message, "", "", failure.timed_out), kind).split())


def _blank(found: re.Match[str]) -> str:
    return found["code"] or "#"


def _gap(found: re.Match[str]) -> str:
    """A lone digit inside a word, as in `gsm8k` or `mat1`, is part of a name."""
    is_in_name = len(found[0]) == 1 and found.string[: found.start()][-1:].isalpha()
    return found[0] if found["code"] or is_in_name else "\0"


def match_text(failures: Sequence[Failure]) -> str | None:
    """A piece of the innermost error that all the failures hold, and that the next run's will too."""
    if any(failure.is_withheld for failure in failures):
        return None
    first = failures[0]
    if not first.type:
        return None  # the report has only pytest's own wording, which the error itself does not hold
    if first.type in (REGRESSION, BAD_METRIC):
        troubles = set(without_figures("\n".join(failure.message for failure in failures)))
        return f"{first.type}: {troubles.pop()}" if len(troubles) == 1 else first.type
    # A wrapper's words would forgive any later cause.
    roots = [] if first.timed_out else root_causes(first)
    candidates = _pieces(roots[0]) if roots else _pieces(first.headline, is_timeout=first.timed_out)
    usable = (piece for piece in candidates if len(piece) > 3 and piece.isprintable())
    return next((piece for piece in usable if all(is_named_by(piece, one) for one in dict.fromkeys(failures))), None)


def _pieces(error: str, *, is_timeout: bool = False) -> list[str]:
    """The parts of an error's first line that do not vary, the most telling first."""
    kind, _, message = error[:_MAX_LINE].partition(": ")
    if message.startswith("assert ") or is_timeout:  # all after the first word varies
        error = f"{kind}: {message.partition(' ')[0]}"
    elif _PROGRAM.match(message):  # a command line varies, and can hold secrets
        error = error.rpartition("' ")[2]
    pieces = [_trimmed(piece) for piece in _VARYING.sub(_gap, error[:_MAX_LINE]).split("\0")]
    opening_tells = len(pieces[0]) >= len(kind) + 12
    return [*pieces[:opening_tells], *sorted(pieces, key=len, reverse=True), kind]


def _trimmed(piece: str) -> str:
    """A closing quote stays, or a waiver for the key 'rope' would forgive 'rope_scaling'."""
    trimmed = piece[:_MAX_MATCH].strip(" ()[]{}'\",:>=")
    return f"{trimmed}'" if trimmed.count("'") % 2 and f"{trimmed}'" in piece else trimmed
