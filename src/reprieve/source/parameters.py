"""The ids that `parametrize` marks give a test, by pytest's own rules."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from reprieve.source.answers import Unknown
from reprieve.source.evaluation import WITH_IDS, items_of
from reprieve.source.values import LITERALS, Call, Definition, External, Lambda, Opaque, is_plain

ANY = "\0"  # stands in an id for text that cannot be known; pytest escapes a real NUL
_LONG_TEXT = 100  # past this, what pytest does depends on its version and settings
_MOST_LISTED = 5000


class Axis:
    """One `parametrize` mark."""

    def __init__(self, mark: Call) -> None:
        names = mark.argument(0, "argnames")
        if not is_plain(names) or not isinstance(names, str | list | tuple) or str(names).rstrip().endswith(","):
            raise Unknown("its parameters' names are computed")
        self.names = [str(name).strip() for name in (names.split(",") if isinstance(names, str) else names)]
        self.is_direct = not mark.argument(2, "indirect")
        self._is_single = isinstance(names, str) and len(self.names) == 1
        cases = items_of(mark.argument(1, "argvalues"))
        if not cases:
            raise Unknown("it has no parameters, which each pytest names in its own way")
        ids = [self._id(mark, index, case) for index, case in enumerate(cases)]
        repeated = {one for one, count in Counter(ids).items() if count > 1}
        ids = [one + ANY if one in repeated else one for one in ids]  # pytest numbers them
        self.known = dict.fromkeys(one for one in ids if ANY not in one)
        # Only the known beginning of a partly known id is used: that is enough, and never backtracks.
        self.beginnings = tuple({one.partition(ANY)[0] for one in ids if ANY in one})

    def _id(self, mark: Call, index: int, case: object) -> str:
        is_param = isinstance(case, Call) and case.function == "pytest.param"
        if isinstance(case, Call) and is_param and case.keywords.get("id") is not None:
            return _given_id(case.keywords["id"])
        if isinstance(case, Opaque) and case.may_be_param:
            return ANY
        plain = (case,) if self._is_single else case
        values = case.arguments if isinstance(case, Call) and is_param else plain
        if mark.function == WITH_IDS:
            return self._named_id(case if isinstance(case, list | tuple) else values)
        ids = mark.argument(3, "ids")
        if isinstance(ids, list | tuple | range) and ids:
            if index >= len(ids) or ids[index] is not None:
                return _given_id(ids[index]) if index < len(ids) else ANY
            ids = None
        if not isinstance(values, list | tuple) or len(values) != len(self.names):
            return ANY
        return "-".join(_value_id(value, ids, f"{name}{index}") for name, value in zip(self.names, values, strict=True))

    def _named_id(self, values: object) -> str:
        if not isinstance(values, list | tuple) or len(values) != len(self.names):
            return ANY
        pairs = zip(self.names, values, strict=True)
        return "-".join(_escape(f"{name}={value}") if is_plain(value) else f"{name}={ANY}" for name, value in pairs)


class Parameters:
    """All of a test's marks together: an id is one from each, joined by hyphens."""

    def __init__(self, marks: list[Call]) -> None:
        self.axes = [Axis(mark) for mark in marks if mark.function in ("pytest.mark.parametrize", WITH_IDS)]

    def has(self, text: str) -> bool:
        return self._fits(text, guess=False)

    def may_have(self, text: str) -> bool:
        return self._fits(text, guess=True)

    @cached_property
    def listed(self) -> list[str]:
        """Known ids, for suggestions."""
        choices = itertools.product(*(axis.known for axis in self.axes)) if self.axes else ()
        return ["-".join(choice) for choice in itertools.islice(choices, _MOST_LISTED)]

    def _fits(self, text: str, *, guess: bool) -> bool:
        # Ids hold hyphens of their own, so every split is tried; the product is never built.
        ends = [found.start() for found in re.finditer("-", text)] + [len(text)]
        starts = {0}
        for axis in self.axes:
            starts = {end + 1 for start in starts for end in _ends_of(axis, text, start, ends, guess)}
        return bool(self.axes) and len(text) + 1 in starts


def _ends_of(axis: Axis, text: str, start: int, ends: list[int], guess: bool) -> Iterator[int]:
    for end in ends:
        if end >= start and (text[start:end] in axis.known or (guess and text.startswith(axis.beginnings, start, end))):
            yield end


def _given_id(value: object) -> str:
    if isinstance(value, Opaque | External):
        raise Unknown("its ids are computed")  # it could be HIDDEN_PARAM, which leaves no trace in the id
    return _plain_id(value) if isinstance(value, LITERALS) else ANY


def _value_id(value: object, id_function: object, fallback: str) -> str:
    if id_function in (External("str"), External("repr")) and is_plain(value):
        return _plain_id(str(value) if id_function == External("str") else repr(value))
    if id_function is not None:
        chosen = id_function.apply(value) if isinstance(id_function, Lambda) else Opaque()
        if chosen is not None:
            return _plain_id(chosen) if isinstance(chosen, LITERALS) else ANY
    if isinstance(value, LITERALS):
        return ANY if isinstance(value, str | bytes) and len(value) > _LONG_TEXT else _plain_id(value)
    if isinstance(value, Definition) and not value.binding["decorators"]:
        return ANY if value.name in value.home.scope["touched"] or value.binding.get("keywords") else value.name
    return fallback if isinstance(value, list | tuple | dict | range) else ANY


def _plain_id(value: object) -> str:
    if isinstance(value, bytes):
        return value.decode() if value.isalnum() else ANY
    return _escape(value) if isinstance(value, str) else str(value)


def _escape(text: str) -> str:
    return text.encode("unicode_escape").decode()
