"""Decorators and inheritance: what a def or a class is once Python has built it."""

import re

from reprieve.source.answers import Unknown
from reprieve.source.evaluation import as_decorator
from reprieve.source.namespaces import ABSENT, Namespace
from reprieve.source.values import Call, Definition, External
from reprieve.text import excerpt

_TEST_CASE = re.compile(r"unittest\.(\w+\.)?(IsolatedAsyncio)?TestCase")
_EMPTY_BASE = re.compile(r"object|abc\.ABC|typing\.(Generic|Protocol)")


def decorators_of(definition: Definition) -> list[Call]:
    """Innermost first, which is the order in which pytest applies them."""
    calls = []
    for span in reversed(definition.binding["decorators"]):
        call = as_decorator(definition.home.value_of(span))
        if call is None:
            name = definition.home.module.text(span).partition("(")[0]
            raise Unknown(f"the decorator {excerpt(name)} on {definition.name} could do anything")
        calls.append(call)
    return calls


def own_marks(namespace: Namespace) -> list[Call]:
    """The `pytestmark` of a module or class body."""
    value = namespace.get("pytestmark")
    if value is ABSENT:
        return []
    marks = [as_decorator(mark) for mark in (value if isinstance(value, list) else [value])]
    if None in marks:
        raise Unknown("its pytestmark is computed")
    return [mark for mark in marks if mark]


def body_of(cls: Definition) -> Namespace:
    return cls.home.body_of(cls)


class Ancestry:
    """A class and its bases, in Python's order, as far as they are in the project's source."""

    def __init__(self, cls: Definition) -> None:
        self.is_test_case = False
        self.gap: str | None = None  # why there may be bases that are not listed
        self._models: dict[Definition, type | None] = {}
        model = self._model(cls)
        assert model is not None
        by_model = {model: definition for definition, model in self._models.items()}
        self.classes = [by_model[one] for one in model.__mro__ if one in by_model]

    def member(self, name: str) -> object:
        for cls in self.classes:
            if (value := body_of(cls).get(name)) is not ABSENT:
                return value
        return ABSENT

    def names(self) -> list[str]:
        return [name for cls in self.classes for name in cls.binding["body"]["names"]]

    def marks(self) -> list[Call]:
        return [mark for cls in reversed(self.classes) for mark in (*own_marks(body_of(cls)), *decorators_of(cls))]

    def _model(self, cls: Definition) -> type | None:
        """An empty class of the same shape, so that Python itself works out the order."""
        if cls in self._models:
            if self._models[cls] is None:
                self.gap = f"{cls.name} inherits from itself"
            return self._models[cls]
        self._models[cls] = None
        bases = tuple(filter(None, (self._base(cls, span) for span in cls.binding["bases"])))
        try:
            self._models[cls] = type("Model", bases, {})
        except TypeError:
            raise Unknown(f"the bases of {cls.name} have no consistent order") from None
        return self._models[cls]

    def _base(self, cls: Definition, span: list[int]) -> type | None:
        base = cls.home.value_of(span)
        if isinstance(base, Definition) and base.is_class:
            return self._model(base)
        if isinstance(base, External) and _TEST_CASE.fullmatch(base.name):
            self.is_test_case = True
        elif not (isinstance(base, External) and _EMPTY_BASE.fullmatch(base.name)):
            self.gap = f"the base class {excerpt(cls.home.module.text(span))} is not plain source in this project"
        return None
