"""What the plugin uses of pytest's private API. When a new pytest breaks it, look here and in `audit/tracing.py`."""

import dis
import sys
import threading
import traceback
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pytest
from _pytest import capture, fixtures, junitxml, mark

if sys.version_info < (3, 11):  # pytest needs this package there, and has imported it
    from exceptiongroup import BaseExceptionGroup, _formatting

_WHOLE_GROUP = 10_000  # a member that a traceback leaves out could be a new failure, behind a known one
HAS_FOLDER_NODES = hasattr(pytest, "Directory")  # since pytest 8
FOLDERS = (pytest.Session, pytest.Directory if HAS_FOLDER_NODES else pytest.Package)
_NEVER_JUDGES = ("_pytest.", "xdist.", f"{__package__}.")  # the light plugin's package has another name


def place_of(node: pytest.Item | pytest.Collector) -> tuple[Path, str]:
    """A node's path and id. pytest 7 gives a package those of its `__init__.py`, and not of its folder."""
    if not HAS_FOLDER_NODES and isinstance(node, pytest.Package):
        return node.path.parent, node.nodeid.rpartition("/")[0]
    return node.path, node.nodeid


def early_options(config: pytest.Config) -> Namespace:
    """The flags as pytest read them before any conftest was loaded."""
    return config.known_args_namespace


def option_spelt(config: pytest.Config, spelling: str) -> Any:
    """The option that a conftest or a plugin has defined with this spelling, if one has."""
    for group in (config._parser._anonymous, *config._parser._groups):
        for option in group.options:
            if spelling in option.names():
                return option
    return None


def answer_getoption(config: pytest.Config, flag: str, value: str | None) -> None:
    """Without defining the flag, which a conftest that loads later may still do."""
    name = "reprieve" + flag[1:].replace("-", "_")
    holder: Any = config if hasattr(config, "_opt2dest") else config._parser  # pytest 9 has moved it
    holder._opt2dest[flag] = name
    setattr(config.option, name, value)


def spellings(config: pytest.Config) -> set[str]:
    """Of all the options that are defined so far."""
    groups = (config._parser._anonymous, *config._parser._groups)
    return {name for group in groups for option in group.options for name in option.names()}


def forget_not_found(session: pytest.Session, prefixes: tuple[str, ...]) -> None:
    """Or a run that names a test in a skipped file ends with "found no collectors"."""
    not_found = getattr(session, "_notfound", [])
    not_found[:] = [one for one in not_found if not one[0].startswith(prefixes)]


def collection_error(report: pytest.CollectReport) -> BaseException | None:
    """What a collector really raised: pytest wraps import and syntax errors in one of its own."""
    excinfo = getattr(getattr(report, "call", None), "excinfo", None)
    if excinfo is None:
        return None
    error: BaseException = excinfo.value
    is_wrapper = type(error).__name__ in ("CollectError", "ConftestImportFailure")
    return error.__cause__ if is_wrapper and error.__cause__ else error


def members_of(error: BaseException) -> Iterable[BaseException]:
    return error.exceptions if isinstance(error, BaseExceptionGroup) else ()


def traceback_text(error: BaseException) -> str:
    if sys.version_info < (3, 11):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_formatting, "max_group_width", _WHOLE_GROUP, raising=False)
            return "".join(_formatting.format_exception(error))
    return "".join(traceback.TracebackException.from_exception(error, max_group_width=_WHOLE_GROUP).format())


def is_parametrized(metafunc: pytest.Metafunc) -> bool:
    return bool(metafunc._calls)


def fixture_of(item: pytest.Item, name: str) -> object:
    return (getattr(item, "funcargs", None) or {}).get(name)


def fixture_functions(item: pytest.Item) -> list[object]:
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    return [one.func for overriding in definitions.values() for one in overriding]


def captured_by(node: object) -> list[str]:
    """A test's log, stdout and stderr so far, in the order that JUnit XML has them in."""
    sections = getattr(node, "_report_sections", ())
    return ["".join(text for _, own, text in sections if own == name) for name in ("log", "stdout", "stderr")]


def capture_descriptors(config: pytest.Config) -> list[int]:
    """Of the files that pytest sends stdout and stderr to. There are none under -s."""
    streams = getattr(config.pluginmanager.get_plugin("capturemanager"), "_global_capturing", None)
    both = (getattr(streams, name, None) for name in ("out", "err"))
    return [one.tmpfile.fileno() for one in both if isinstance(one, capture.FDCapture)]


def owners_of_teardown(error: BaseException) -> list[Any]:
    """The test, class, file or session whose fixture raised this as it ended; nothing for any other error."""
    ending = fixtures.FixtureDef.finish.__code__
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__) if frame.f_code is ending]
    return [frame.f_locals["request"].node for frame in frames[-1:]]


def when_status_is_set(session: pytest.Session, notify: Callable[[], None]) -> None:
    """Where a test has failed, a hook that fails the session sets the value that is there already."""

    def set_and_notify(self: object, name: str, value: object) -> None:
        object.__setattr__(self, name, value)
        if name == "exitstatus" and value:
            notify()

    kind: Any = type(session)
    session.__class__ = type(kind)(kind.__name__, (kind,), {"__slots__": (), "__setattr__": set_and_notify})


def may_fail_at_its_end(config: pytest.Config) -> bool:
    """Whether something judges the whole session. It often does so only if every test has passed."""
    with suppress(AttributeError, ValueError):  # older pytests have no such limit
        if config.option.max_warnings is not None or config.getini("max_warnings") not in (None, ""):
            return True
    for hook in config.hook.pytest_sessionfinish.get_hookimpls():
        code = getattr(hook.function, "__code__", None)
        if code and not hook.function.__module__.startswith(_NEVER_JUDGES):
            steps = {(step.opname, step.argval) for step in dis.get_instructions(code) if step.opcode in dis.hasname}
            if ("STORE_ATTR", "exitstatus") in steps or "exit" in code.co_names:
                return True
    return False


def add_suite_property(config: pytest.Config, name: str, value: str) -> None:
    if writer := config.stash.get(junitxml.xml_key, None):
        writer.add_global_property(name, value)


def before_timeout_kills(item: pytest.Item, notify: Callable[[], None]) -> None:
    """pytest-timeout's thread method ends the process with no hook."""
    for timer in threading.enumerate():
        if isinstance(timer, threading.Timer) and timer.name == f"pytest_timeout {item.nodeid}":
            timer.args = [notify, timer.function, *timer.args]
            timer.function = _notify_first


def _notify_first(notify: Callable[[], None], function: Callable[..., object], *arguments: object) -> None:
    try:
        notify()
    finally:
        function(*arguments)


def last_failed(config: pytest.Config) -> dict[object, bool]:
    """What pytest is about to write to its cache. Since 9.2, `str` of a key is its id."""
    return getattr(config.pluginmanager.get_plugin("lfplugin"), "lastfailed", {})


@cache
def compile_expression(expression: str) -> Any:
    return mark.expression.Expression.compile(expression)


def matcher_for(option: str, item: pytest.Item) -> Any:
    """What an expression of -k or -m is evaluated with."""
    matcher: Any = mark.KeywordMatcher if option == "-k" else mark.MarkMatcher
    if hasattr(matcher, "from_markers"):  # since pytest 8.3.4
        return matcher.from_markers(item.iter_markers())
    return matcher.from_item(item)
