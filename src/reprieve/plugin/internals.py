"""All that the plugin uses of pytest's private API. When a new pytest breaks the plugin, look here first."""

from argparse import Namespace
from functools import cache
from typing import Any

import pytest
from _pytest import mark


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


def fixture_of(item: pytest.Item, name: str) -> object:
    return (getattr(item, "funcargs", None) or {}).get(name)


@cache
def compile_expression(expression: str) -> Any:
    return mark.expression.Expression.compile(expression)


def matcher_for(option: str, item: pytest.Item) -> Any:
    """What an expression of -k or -m is evaluated with."""
    matcher: Any = mark.KeywordMatcher if option == "-k" else mark.MarkMatcher
    if hasattr(matcher, "from_markers"):  # since pytest 8.3.4
        return matcher.from_markers(item.iter_markers())
    return matcher.from_item(item)
