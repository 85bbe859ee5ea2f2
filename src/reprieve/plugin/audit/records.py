"""What `reprieve audit` and its pytest processes tell each other."""

from typing import TypedDict

LISTING_SUFFIX = ".marks"  # of the file beside the journal, with one of the records below in each line
SKIP_MARK, XFAIL_MARK = "skip", "xfail"
DECORATOR, PARAM, PYTESTMARK, ADDED = "decorator", "param", "pytestmark", "added"
THREAD_WARNING = "PytestUnhandledThreadExceptionWarning"  # all that pytest does about a failure in another thread


class AuditOrder(TypedDict):
    """The file that `REPRIEVE_AUDIT` names."""

    off: list[str]  # the keys of the marks to do without
    lists: bool
    hears_threads: bool  # not in a rehearsal, whose unmarked tests are to end as they always do


class MarkRecord(TypedDict):
    """One mark, and where it is written. Its first five fields tell it from all others."""

    path: str
    line: int
    end: tuple[int, ...]  # of its `pytest.param`, if it has one: the line, and the column in bytes
    index: int  # among the marks of a `pytest.param` or a `pytestmark`
    kind: str
    key: str  # by which another process knows it; a mark in a helper has one for each caller
    form: str
    reason: str
    comment: str  # beside it and right above it
    names: list[str]  # what else may tell its purpose, such as the name of its alias
    in_class: str | None
    is_conditional: bool
    prevents_run: bool
    obstacle: str | None  # why removing it is not plainly safe


class TestRecord(TypedDict):
    """A test that has marks, or may get some as it runs. A later record adds to an earlier one."""

    test: str
    keys: list[str]
    is_empty: bool
    why_hollow: str | None  # how it could pass without checking anything
    may_add_marks: bool


class SuiteRecord(TypedDict):
    """Written as the collection ends."""

    files: dict[str, int]  # each file with tests, by its id, and the calls in it that skip or xfail
    patterns: list[str]  # that the names of test files match
    plugins: list[str]  # the files of conftests and other plugins, whose fixtures any test may use
