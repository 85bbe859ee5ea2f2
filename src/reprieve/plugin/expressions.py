"""An entry's -k and -m, decided by pytest's own code so that they mean what they do on its command line."""

from collections.abc import Callable
from contextlib import suppress

import pytest

from reprieve.plugin.internals import compile_expression, matcher_for
from reprieve.text import excerpt
from reprieve.waivers.entry import Entry


def selects(entry: Entry, item: pytest.Item) -> bool:
    """Raises ValueError for an expression that pytest would refuse."""
    return all(_evaluate(option, text, matcher_for(option, item)) for option, text in _expressions(entry))


def id_has_keywords(entry: Entry, test: str) -> bool:
    """The entry's -k, as far as an id can tell: pytest also looks at the test's marks."""
    keywords = entry.selection and entry.selection.keywords
    return not keywords or _evaluate("-k", keywords, lambda word, **_: word.lower() in test.lower())


def expression_error(entry: Entry) -> str | None:
    """Why pytest would refuse the entry's -k or -m, if it would."""
    try:
        for option, text in _expressions(entry):
            _evaluate(option, text, lambda *args, **kwargs: True)
    except ValueError as error:
        return str(error)
    return None


def _expressions(entry: Entry) -> list[tuple[str, str]]:
    own = entry.selection
    return [(option, text) for option, text in (("-k", own.keywords), ("-m", own.marks)) if text] if own else []


def _evaluate(option: str, expression: str, matcher: Callable[..., bool]) -> bool:
    try:
        return bool(compile_expression(expression).evaluate(matcher))
    except Exception as error:  # its type differs between pytest's versions
        cause = getattr(error, "msg", error)
        raise ValueError(f"pytest cannot read {option} {excerpt(expression)}: {cause}") from None


def selected_by_name(line: Entry, tests: list[str]) -> list[str]:
    with suppress(ValueError):  # an expression that pytest would refuse selects nothing
        return [test for test in tests if id_has_keywords(line, test)]
    return []
