"""An exception as a `Failure`."""

import subprocess
from collections.abc import Iterator
from dataclasses import replace

import pytest

from reprieve.plugin.context import Node, NodeNames
from reprieve.plugin.internals import captured_by, members_of, owners_of_teardown, traceback_text
from reprieve.results.failure_text import MAX_OUTPUT, end_of_output
from reprieve.results.kinds import Kinds
from reprieve.results.outcomes import Failure
from reprieve.waivers.ids import WHOLE_SUITE

_FIRST_OUTPUT = "_reprieve_output"


def failure_of(error: BaseException) -> Failure:
    """Only its type and message."""
    try:
        message = str(error)
    except Exception:
        message = "<the error cannot be printed>"
    return Failure(type(error).__name__, message, timed_out=any(map(_is_timeout, _with_inner(error))))


def failure_in(node: Node, error: BaseException, names: NodeNames, text: str = "") -> Failure:
    """With all that a waiver is held against. Without pytest's `text` it gets Python's."""
    text = text or traceback_text(error)
    output = end_of_output([*_printed_around(node, error), *_printed_by_commands(error)])
    return replace(failure_of(error), text=text, output=output, shared_by=shared_by(error, names))


def remember_output(item: pytest.Item, error: BaseException) -> None:
    """A shared fixture that cannot start runs once, and its later tests get the same error with none of its output."""
    vars(error).setdefault(_FIRST_OUTPUT, (item.nodeid, captured_by(item)))


def _printed_around(node: Node, error: BaseException) -> list[str]:
    first, streams = vars(error).get(_FIRST_OUTPUT, (node.nodeid, ()))
    return captured_by(node) if first == node.nodeid else [*streams, *captured_by(node)]


def shared_by(error: BaseException, names: NodeNames) -> str:
    owners = (owner for one in _with_inner(error) for owner in owners_of_teardown(one))
    wider = (owner for owner in owners if not isinstance(owner, pytest.Item))
    widest = min(wider, key=lambda owner: len(owner.listchain()), default=None)
    if widest is None:
        return ""
    return WHOLE_SUITE if isinstance(widest, pytest.Session) else names.of(widest)[0]


def poisons(call: pytest.CallInfo[None], kinds: Kinds) -> bool:
    """Whether the process is of no use to later tests."""
    if call.excinfo is None or call.excinfo.typename == "Skipped":
        return False
    return kinds.poison_in(failure_of(call.excinfo.value)) is not None


def is_death(report: pytest.TestReport) -> bool:
    """Whether xdist or pytest-forked made it for a test whose process died."""
    return str(report.when) == "???"


def _printed_by_commands(error: BaseException) -> Iterator[str]:
    for one in _with_inner(error):
        if isinstance(one, subprocess.CalledProcessError | subprocess.TimeoutExpired):
            for stream in (one.stdout, one.stderr):
                if isinstance(stream, bytes | str):
                    end = stream[-MAX_OUTPUT - 1 :]
                    yield end.decode(errors="replace") if isinstance(end, bytes) else end


def _is_timeout(error: BaseException) -> bool:
    """pytest-timeout ends a test through pytest.fail, which clean-up code may wrap or replace."""
    return isinstance(error, pytest.fail.Exception) and str(error).startswith(("Timeout >", "Timeout (>"))


def _with_inner(error: BaseException) -> Iterator[BaseException]:
    seen, waiting = {id(error)}, [error]
    while waiting:
        yield (one := waiting.pop())
        for other in (one.__cause__, one.__context__, *members_of(one)):
            if other is not None and id(other) not in seen:
                seen.add(id(other))
                waiting.append(other)
