"""Turning a line's action into pytest's own marks, so that other plugins see ordinary skips and xfails."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

from reprieve.errors import place
from reprieve.results.forgiveness import forgives
from reprieve.results.outcomes import Failure
from reprieve.text import printable
from reprieve.waivers.entry import SKIP, UNSTABLE, XFAIL, Entry


class AppliedLine(NamedTuple):
    """The line that decides for a test, and the file that it is in."""

    entry: Entry
    path: Path

    @property
    def where(self) -> str:
        return place(self.path, self.entry.line)


APPLIED = pytest.StashKey[AppliedLine]()
LISTED_AS = pytest.StashKey[Entry]()  # the test list's entry that selected a test
TIMEOUT_MINUTES = pytest.StashKey[int]()


def apply_action(item: pytest.Item, entry: Entry, path: Path) -> None:
    if entry.action == UNSTABLE:
        add_registered_mark(item, "unstable", reason=entry.reason)
    elif entry.action == SKIP:
        item.stash[APPLIED] = AppliedLine(entry, path)
        item.add_marker(pytest.mark.skip(reason=report_text(entry)), append=False)
    elif entry.action == XFAIL:
        item.stash[APPLIED] = AppliedLine(entry, path)
        # pytest obeys the first xfail mark: ours, unless the test's own says that it must not run.
        must_not_run = any(not mark.kwargs.get("run", True) for mark in item.iter_markers("xfail"))
        mark = pytest.mark.xfail(reason=report_text(entry), strict=False, raises=_forgiven_errors(entry.match))
        item.add_marker(mark, append=must_not_run)


def add_registered_mark(item: pytest.Item, name: str, *args: object, **kwargs: object) -> None:
    """Add a mark that may be unknown to this suite, without tripping --strict-markers."""
    if not any(line.startswith((f"{name}:", f"{name}(")) for line in item.config.getini("markers")):
        item.config.addinivalue_line("markers", f"{name}: set by a line of a test list or waiver file")
    item.add_marker(getattr(pytest.mark, name)(*args, **kwargs), append=False)


def report_text(entry: Entry) -> str:
    return f"waived: {printable(entry.reason)}" if entry.reason else "waived"


def failure_of(error: BaseException) -> Failure:
    try:
        message = str(error)
    except Exception:
        message = "<the error cannot be printed>"
    return Failure(type(error).__name__, message, timed_out=_is_timeout(error))


def _is_timeout(error: BaseException) -> bool:
    """pytest-timeout ends a test through pytest.fail, which clean-up code may wrap or replace."""
    seen, waiting = set(), [error]
    while waiting:
        one = waiting.pop()
        if isinstance(one, pytest.fail.Exception) and str(one).startswith(("Timeout >", "Timeout (>")):
            return True
        seen.add(id(one))
        members = one.exceptions if isinstance(one, BaseExceptionGroup) else ()
        inner = (one.__cause__, one.__context__, *members)
        waiting += [other for other in inner if other is not None and id(other) not in seen]
    return False


@cache
def _forgiven_errors(match: str | None) -> type[BaseException]:
    """A class for `raises=` whose instances are exactly the errors that the waiver forgives."""

    class ByMatch(type):
        """Answers `isinstance`, which is how pytest checks `raises=`."""

        def __instancecheck__(cls, error: object) -> bool:
            return isinstance(error, BaseException) and forgives(Entry("", XFAIL, match=match), failure_of(error))

    class Forgiven(BaseException, metaclass=ByMatch):
        """Any error that the waiver forgives."""

    return Forgiven
