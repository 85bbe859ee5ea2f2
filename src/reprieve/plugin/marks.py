"""Turning a line's action into pytest's own marks, so that other plugins see ordinary skips and xfails."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest

from reprieve.errors import place
from reprieve.text import printable
from reprieve.waivers.entry import SKIP, UNSTABLE, XFAIL, Entry


class AppliedLine(NamedTuple):
    """The line that decides for a test, and the file that it is in."""

    entry: Entry
    path: Path

    @property
    def where(self) -> str:
        return place(self.path, self.entry.line)


class _ByAsking(type):
    """Answers `isinstance`, which is how pytest checks `raises=`."""

    ask: Callable[[BaseException], bool] | None = None

    def __instancecheck__(cls, error: object) -> bool:
        return isinstance(error, BaseException) and cls.ask is not None and cls.ask(error)


class Forgiven(BaseException, metaclass=_ByAsking):
    """Any error that the waiver of the test being reported forgives."""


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
        mark = pytest.mark.xfail(reason=report_text(entry), strict=False, raises=Forgiven)
        item.add_marker(mark, append=must_not_run)


def add_registered_mark(item: pytest.Item, name: str, *args: object, **kwargs: object) -> None:
    """Add a mark that may be unknown to this suite, without tripping --strict-markers."""
    if not any(line.startswith((f"{name}:", f"{name}(")) for line in item.config.getini("markers")):
        item.config.addinivalue_line("markers", f"{name}: set by a line of a test list or waiver file")
    item.add_marker(getattr(pytest.mark, name)(*args, **kwargs), append=False)


def report_text(entry: Entry) -> str:
    return f"waived: {printable(entry.reason)}" if entry.reason else "waived"
