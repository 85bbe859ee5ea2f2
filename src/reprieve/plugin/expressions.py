"""An entry's -k and -m, decided by pytest's own code so that they mean what they do on its command line."""

from functools import cache
from typing import Any

import pytest
from _pytest.mark import KeywordMatcher, MarkMatcher
from _pytest.mark.expression import Expression

from reprieve.text import excerpt
from reprieve.waivers.entry import Entry


def selects(entry: Entry, item: pytest.Item) -> bool:
    """Raises ValueError for an expression that pytest would refuse."""
    selection = entry.selection
    if selection is None:
        return True
    if selection.keywords and not _evaluate("-k", selection.keywords, KeywordMatcher.from_item(item)):
        return False
    return not selection.marks or _evaluate("-m", selection.marks, _mark_matcher(item))


def id_has_keywords(entry: Entry, test: str) -> bool:
    """The entry's -k, as far as an id can tell: pytest also looks at the test's marks."""
    keywords = entry.selection and entry.selection.keywords
    return not keywords or _evaluate("-k", keywords, lambda word, **_: word.lower() in test.lower())


def _evaluate(option: str, expression: str, matcher: Any) -> bool:
    try:
        return _compiled(expression).evaluate(matcher)
    except Exception as error:  # its type differs between pytest's versions
        cause = getattr(error, "msg", error)
        raise ValueError(f"pytest cannot read {option} {excerpt(expression)}: {cause}") from None


@cache
def _compiled(expression: str) -> Expression:
    return Expression.compile(expression)


def _mark_matcher(item: pytest.Item) -> object:
    matcher: Any = MarkMatcher
    if hasattr(matcher, "from_markers"):  # since pytest 8.3.4
        return matcher.from_markers(item.iter_markers())
    return matcher.from_item(item)


def expression_error(entry: Entry) -> str | None:
    """Why pytest would refuse the entry's -k or -m, if it would."""
    selection = entry.selection
    try:
        for option, expression in (("-k", selection.keywords), ("-m", selection.marks)) if selection else ():
            if expression:
                _evaluate(option, expression, lambda *args, **kwargs: True)
    except ValueError as error:
        return str(error)
    return None
