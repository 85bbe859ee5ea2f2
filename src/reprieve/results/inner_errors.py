"""The errors inside a failure: in its chain, its group, a child's traceback or its output.

They are read from text, as pytest and Python print it, so that a journal, JUnit XML and the plugin all agree.
"""

import re
import textwrap
from functools import lru_cache

from reprieve.results.outcomes import Failure

Chain = tuple[str, ...]  # errors as `TypeName: message`, the outermost first

_CAUSE = "The above exception was the direct cause of the following exception:"
_CONTEXT = "During handling of the above exception, another exception occurred:"
_LINK = re.compile(rf"(?m)^({_CAUSE}|{_CONTEXT})$")
_MEMBER = re.compile(r"(?m)^ +(?:\+-)?\+-{16} (?:\d+|\.\.\.) -{16}$")
_GROUP_MARGIN = re.compile(r"(?m)^ +[|+] ?(?:-{30,}$)?")
_SECTIONS = re.compile(r"(?ms)^-+ [\w ]+ -+$.*")  # what plugins add after a traceback, such as a waiver's own text
_IS_GROUP = re.compile(r" \(\d+ sub-exceptions?\)$")
_TYPE = r"(?:[\w<>]+\.)*_?[A-Z]\w*(?:\(\w+\))?"
_START = re.compile(rf"(?m)^{_TYPE}(?::(?: |$)|$)")
_ERROR = r"(?:\w+\.)*[A-Z]\w*(?:Error|Exception): .*"
_CHILDS_ERROR = re.compile(rf"(?m)^\s*({_ERROR})")
_CHILDS_EXIT = re.compile(r"(?m)^ *(exitcode *: -?\d+ .*)")  # torchrun's, which names its root cause last
# The lines that must outlive the cutting of a long text.
SKELETON = re.compile(
    rf"(?m)^(?:E .*|[ |]*(?:{_CAUSE}|{_CONTEXT}|{_TYPE}: .*))$|{_MEMBER.pattern.removeprefix('(?m)')}"
)

_LOGGED_ERROR = re.compile(rf"(?<![\w.'\"]){_ERROR}|(?<=what\(\):  ).+|(?:^|(?<=[\d\])] ))(?:\w+\.)*[A-Z]\w+Error$")
_GRAVE = re.compile(r"(?i)\b(?:(?:cuda|hip|nccl) error|fatal|panic|segmentation fault|no space left|out of memory)\b")
_COMPLAINT = re.compile(r"(?i)\berror\b")
_HARMLESS = re.compile(
    r"\b(?:WARN|WARNING|\w*Warning|[Ww]arning)\b|\braise \w|File \"|\bexcept "
    r"|(?i:fall(?:ing |s )?back|retrying|ignor(?:ing|ed))"
)
_ROUTINE = re.compile(r"(?<!=)\b(?:INFO|DEBUG)\b")
# As Python prints an error of a `__del__`, which a half-built engine has as it is thrown away.
_IGNORED = re.compile(rf"(?m)^.*Exception ignored (?:in|while).*\n(?:.*\n){{0,60}}?.*(?<![\w.'\"]){_ERROR}")
_ADDRESS = re.compile(r"\w+://\S+|[\w.]+:\d+\b")
_SAYS_NOTHING = re.compile(
    r"(?i)^(?:\w+\.)*(?:calledprocess|childfailed|processexited|brokenprocesspool|enginedead|timeoutexpired)"
    r"|^(?:runtimeerror|exception|systemexit):? ?\d*$|^exitcode *: \d"
    r"|\b(?:see|check) (?:the )?(?:\w+ )?(?:root cause|logs?|above|stack ?trace|output|stderr)\b"
    r"|: [^:]*\b(?:server|engine|worker|(?:sub)?process|executor|child|service|command|container)\b[^:]{0,60}"
    r"\b(?:fail(?:ed|s)(?! to (?!start|init|launch|boot|bec|come|be |get ready|respond|spawn|run\b))"
    r"|died|exited|terminated|crashed|returned (?:an )?error|(?:not|never) (?:start|bec|ready))"
    r"[^:]{0,60}(?:: -?\d+\.?)?$"
)
_ABOUT_AN_EXIT_CODE = re.compile(r"(?s)AssertionError: assert .*\.(?:returncode|exit_?code)\b")
_MAX_LINE = 1000


@lru_cache(maxsize=256)
def chains_in(failure: Failure) -> tuple[Chain, ...]:
    """One, or one for each member of a group. Output counts only where the errors say nothing of their own."""
    chains = _unwrap(failure.text, failure.whole) if has_inner_errors(failure.text) else [_with_child(failure.whole)]
    may_need_output = failure.output and not failure.timed_out and failure.type != "Crash"
    if may_need_output and len(chains) == 1 and _says_nothing(chains[0][-1]):
        return (chains[0] + _error_in_output(failure.output),)
    return tuple(chains)


def root_causes(failure: Failure) -> list[str]:
    """The first line of each chain's innermost error that says something, if that is not the failure itself."""
    roots = []
    for _, *inner in chains_in(failure):
        if inner:
            roots.append(_first_line(next((one for one in reversed(inner) if not _says_nothing(one)), inner[-1])))
    return list(dict.fromkeys(re.sub(r"^(?:[\w<>]+\.)+(?=_?[A-Z])", "", root) for root in roots))


def has_inner_errors(text: str) -> bool:
    return "the above exception" in text or _CAUSE in text or "+----------------" in text


def outermost_error(text: str) -> str:
    """The one that was raised last, with its whole message."""
    return _error_in(_MEMBER.split(_LINK.split(text)[-1])[0])


def _unwrap(text: str, outermost: str = "") -> list[Chain]:
    parts, chain = _LINK.split(text), Chain()
    while True:
        own, *members = _MEMBER.split(parts.pop())
        error, outermost = outermost or _error_in(own), ""
        if members:
            inner = (one for member in members for one in _unwrap(_GROUP_MARGIN.sub("", _SECTIONS.sub("", member))))
            # The members of a nested group follow it in the same list.
            return [(*chain, error, *one) for one in inner if one and not _IS_GROUP.search(one[0])] or [(error,)]
        chain += _with_child(error) if error else ()
        # An error that was being handled may have nothing to do with a new one in its handler.
        if not parts or (parts.pop() == _CONTEXT and not _says_nothing(error)):
            return [chain]


def _error_in(traceback: str) -> str:
    marked = re.findall(r"(?m)^E( .*|)$", traceback)
    text = textwrap.dedent("\n".join(marked)) if marked else _GROUP_MARGIN.sub("", traceback)
    if text.startswith("assert "):
        return f"AssertionError: {text}"
    start = _START.search(text)
    return text[start.start() :].strip() if start else ""


def _with_child(error: str) -> Chain:
    first, _, rest = error.partition("\n")
    if missing := re.match(r"FixtureLookupError: \(('.*?'), <", first):  # in XML it has only these words
        return error, f"FixtureLookupError: fixture {missing[1]} not found"
    if not rest or first.startswith("AssertionError: assert "):
        return (error,)
    return (error, *(_CHILDS_ERROR.findall(rest) or _CHILDS_EXIT.findall(rest))[-1:])


def _error_in_output(output: str) -> Chain:
    """The last that says something. Those after it are the wrappers' own, as each process gives up in turn."""
    lines = [line[:_MAX_LINE].strip() for line in output.split("\n")]
    found: list[tuple[bool, bool, int, str]] = []  # by rank
    for line in _IGNORED.sub("", "\n".join(lines)).split("\n"):
        lead, error = line.partition("Error: ")[0], _LOGGED_ERROR.search(line)
        is_grave, is_routine = error or _GRAVE.search(line), _ROUTINE.search(lead)
        if (error or (not is_routine and (is_grave or _COMPLAINT.search(line)))) and not _HARMLESS.search(lead):
            text = error[0] if error else line
            found += [] if _says_nothing(text) else [(not is_routine, bool(is_grave), len(found), text)]
    return max(found)[3:] if found else ()


def _says_nothing(error: str) -> bool:
    return bool(_SAYS_NOTHING.search(_ADDRESS.sub("", _first_line(error))) or _ABOUT_AN_EXIT_CODE.match(error))


def _first_line(error: str) -> str:
    return error.partition("\n")[0][:_MAX_LINE].rstrip()
