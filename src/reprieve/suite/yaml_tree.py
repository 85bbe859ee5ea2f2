"""YAML as a tree that knows its line numbers, with limits on what aliases and nesting may cost."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

import yaml

from reprieve.config import values
from reprieve.errors import ReprieveError
from reprieve.files import TextFile
from reprieve.text import did_you_mean, excerpt

MAX_DEPTH = 50
MAX_NODES_FROM_ALIASES = 1_000_000
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(slots=True)
class Node:
    """A YAML value, with the line that it begins on."""

    value: "str | list[Node] | dict[str, Node]"  # scalars stay text
    line: int
    size: int = 1  # with aliases written out


def read_yaml(path: Path) -> Node | None:
    """None for a file with no content."""
    builder, file = _TreeBuilder(path), TextFile.read(path)
    try:
        # Events, not nodes: libyaml builds nodes by recursion, and deep nesting kills the process.
        builder.read(getattr(yaml, "CSafeLoader", yaml.SafeLoader)(file.text))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        cause = " ".join(filter(None, (error.problem, error.context)))
        raise ReprieveError(f"not valid YAML: {cause}", path, line) from None
    except (yaml.YAMLError, UnicodeError) as error:
        stray = (number for number, text in enumerate(file.lines, 1) if yaml.reader.Reader.NON_PRINTABLE.search(text))
        cause = "a byte that is not UTF-8" if isinstance(error, UnicodeError) else getattr(error, "reason", str(error))
        raise ReprieveError(f"not valid YAML: {cause}; save it as UTF-8", path, next(stray, None)) from None
    return builder.root if builder.root and builder.root.value != "" else None


def read_field(path: Path, key: str, node: Node, readers: Mapping[str, Callable[[Any], object]]) -> Any:
    reader = readers.get(key.replace("_", "-"))
    if reader is None:
        raise ReprieveError(f"unknown field {excerpt(key)}{did_you_mean(key, readers)}", path, node.line)
    try:
        return reader(_plain(node))
    except ValueError as error:
        raise ReprieveError(f"{key} {error}, not {excerpt(str(_plain(node)))}", path, node.line) from None


def truth(value: object) -> bool:
    return values.boolean(_TRUTHS.get(str(value).lower()))


def _plain(node: Node) -> Any:
    if isinstance(node.value, dict):
        return {key: _plain(value) for key, value in node.value.items()}
    return node.value if isinstance(node.value, str) else list(map(_plain, node.value))


class _TreeBuilder:
    """Builds Nodes from the parser's events, without recursion."""

    def __init__(self, path: Path) -> None:
        self.root: Node | None = None
        self._path = path
        self._open: list[tuple[Any, list[Node]]] = []
        self._anchors: dict[str, Node] = {}
        self._from_aliases = 0

    def read(self, loader: Any) -> None:
        siblings: list[Node] | None = None
        scalar: Any = yaml.ScalarEvent
        for event in iter(loader.get_event, None):
            # Nearly every event is a test's id, so those get a short cut.
            if type(event) is scalar and siblings is not None and not event.anchor:
                siblings.append(Node(event.value, event.start_mark.line + 1))
            else:
                self._take(event)
                siblings = self._open[-1][1] if self._open else None

    def _take(self, event: Any) -> None:
        if isinstance(event, yaml.ScalarEvent):
            self._add(Node(event.value, _line(event)), event.anchor)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self._open) == MAX_DEPTH:
                raise self._error(f"nested deeper than the limit of {MAX_DEPTH} levels", event)
            self._open.append((event, []))
        elif isinstance(event, yaml.CollectionEndEvent):
            start, children = self._open.pop()
            value = self._mapping(children) if isinstance(start, yaml.MappingStartEvent) else children
            self._add(Node(value, _line(start), 1 + sum(map(attrgetter("size"), children))), start.anchor)
        elif isinstance(event, yaml.AliasEvent):
            self._add(self._aliased(event), None)
        elif isinstance(event, yaml.DocumentStartEvent) and self.root is not None:
            raise self._error("a second YAML document begins here; keep one in each file", event)

    def _add(self, node: Node, anchor: str | None) -> None:
        if anchor:
            self._anchors[anchor] = node
        if self._open:
            self._open[-1][1].append(node)
        else:
            self.root = node

    def _aliased(self, event: Any) -> Node:
        if event.anchor not in self._anchors:
            message = f"the alias *{event.anchor} names no finished anchor (quote a text that starts with *)"
            raise self._error(message, event)
        node = self._anchors[event.anchor]
        self._from_aliases += node.size
        if self._from_aliases > MAX_NODES_FROM_ALIASES:
            raise self._error(f"its aliases expand past the limit of {MAX_NODES_FROM_ALIASES:,} values", event)
        return node

    def _mapping(self, children: list[Node]) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str) or key.value in own:
                message = f"the key {key.value} is given twice" if isinstance(key.value, str) else "a key must be text"
                raise ReprieveError(message, self._path, key.line)
            if key.value != "<<":
                own[key.value] = value
                continue
            for source in value.value if isinstance(value.value, list) else [value]:
                if not isinstance(source.value, dict):
                    raise ReprieveError("<< merges only mappings", self._path, key.line)
                merged = source.value | merged
        return merged | own

    def _error(self, message: str, event: Any) -> ReprieveError:
        return ReprieveError(message, self._path, _line(event))


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
