"""Stand-ins for the values that source alone does not give. Literals stand for themselves."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from reprieve.source.outline import Binding

if TYPE_CHECKING:
    from reprieve.source.namespaces import Namespace


@dataclass(frozen=True)
class Opaque:
    """A value of which nothing is known."""

    may_be_param: bool = True  # whether it could be a pytest.param, which brings an id of its own


OPAQUE = Opaque()


@dataclass(frozen=True)
class External:
    """A name from outside the project, such as `pytest.mark.skip` or `torch.float16`."""

    name: str


@dataclass(frozen=True)
class ModuleRef:
    """A module or package of the project, as a value."""

    path: Path


@dataclass(frozen=True, eq=False)
class Definition:
    """A def or a class."""

    name: str
    binding: Binding
    home: "Namespace"

    @property
    def is_class(self) -> bool:
        return self.binding["kind"] == "class"

    @property
    def text(self) -> str:
        return self.home.module.text(self.binding["span"])


@dataclass(frozen=True)
class Call:
    """A call whose meaning is known but whose result is not a literal: a mark, a fixture, a pytest.param."""

    function: str
    arguments: tuple[object, ...] = ()
    keywords: dict[str, object] = field(default_factory=dict)

    def argument(self, position: int, name: str) -> object:
        return self.arguments[position] if position < len(self.arguments) else self.keywords.get(name)


@dataclass(frozen=True, eq=False)
class Lambda:
    """A lambda of one argument, such as `ids=` takes."""

    apply: Callable[[object], object]


class OneShot(list[object]):
    """The items of an iterator, which only its first user gets."""


LITERALS = (str, bytes, int, float, complex, bool, type(None))


def is_plain(value: object, budget: int = 1000) -> bool:
    """Whether `value` is a small literal through and through, so that Python can print or compare it."""
    waiting = [value]
    while waiting:
        item = waiting.pop()
        budget -= 1 + (len(item) // 100 if isinstance(item, str | bytes) else 0)
        if isinstance(item, dict):
            waiting += item.items()
        elif isinstance(item, list | tuple):
            waiting += item
        elif not isinstance(item, LITERALS):
            return False
        if budget < len(waiting):
            return False
    return True
