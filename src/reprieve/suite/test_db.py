"""test-db files: named lists, each made of blocks of tests under a condition."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from itertools import repeat
from math import inf, isnan
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.machine.models import MODELS
from reprieve.suite.yaml_tree import Node, read_yaml
from reprieve.text import did_you_mean, excerpt
from reprieve.waivers.document import BadLine
from reprieve.waivers.entry import Entry, UnreadableLine
from reprieve.waivers.grammar import parse_line

Condition = list[tuple[str, Callable[[str], bool]]]
_SYNONYMS = {"yes": "true", "no": "false", "on": "true", "off": "false"}
_BLOCK_KEYS = ("condition", "tests")


@dataclass
class ListBlock:
    """The entries that a list has where one condition is met."""

    list_name: str
    condition: Node | None
    entries: list[Entry]


@dataclass
class TestDbFile:
    """The blocks of one file, and the lines that could not be read."""

    path: Path
    blocks: list[ListBlock] = field(default_factory=list)
    bad_lines: list[BadLine] = field(default_factory=list)

    def complain(self, node: Node, message: str) -> None:
        self.bad_lines.append(BadLine(self.path, node.line, message))


def read_test_db(path: Path) -> TestDbFile:
    """Raises ReprieveError if the file is no test-db at all. A bad block or entry costs only itself."""
    file, root = TestDbFile(path), read_yaml(path)
    if root is None:
        return file
    if not isinstance(root.value, dict):
        raise ReprieveError("a test-db file maps each list's name to its blocks", path, root.line)
    for name, blocks in root.value.items():
        if name == "version" or blocks.value == "":
            continue
        if not isinstance(blocks.value, list):
            file.complain(blocks, f"{excerpt(name)} must be a list of blocks, each with `condition` and `tests`")
            continue
        file.blocks += filter(None, (_read_block(file, name, block) for block in blocks.value))
    return file


def _read_block(file: TestDbFile, name: str, block: Node) -> ListBlock | None:
    if not isinstance(block.value, dict):
        file.complain(block, "a block must have `condition` and `tests`")
        return None
    for key, value in block.value.items():
        if key not in _BLOCK_KEYS:
            file.complain(value, f"unknown key {excerpt(key)} in a block{did_you_mean(key, _BLOCK_KEYS)}")
    tests = block.value.get("tests", Node("", block.line))
    if tests.value != "" and not isinstance(tests.value, list):
        file.complain(tests, "`tests` must be a list, with a - before each entry")
    nodes = tests.value if isinstance(tests.value, list) else []
    return ListBlock(name, block.value.get("condition"), list(filter(None, map(_read_entry, repeat(file), nodes))))


def _read_entry(file: TestDbFile, node: Node) -> Entry | None:
    if not isinstance(node.value, str):
        file.complain(node, "YAML does not read this entry as text; put it in quotes")
        return None
    try:
        return parse_line(node.value, node.line)
    except UnreadableLine as error:
        file.complain(node, str(error))
        return None


def read_condition(node: Node | None, path: Path) -> Condition:
    condition: Condition = []
    for section, constraints in _mapping(node, "a condition", path).items():
        if section not in _SECTIONS:
            message = f"unknown section {excerpt(section)} in a condition{did_you_mean(section, _SECTIONS)}"
            raise ReprieveError(message, path, constraints.line)
        for key, value in _mapping(constraints, section, path).items():
            condition.append((key, _SECTIONS[section](key, value, path)))
    return condition


def is_met(condition: Condition, query: Mapping[str, str]) -> bool:
    """A key that the query lacks counts as matching."""
    return all(key not in query or holds(query[key]) for key, holds in condition)


def _mapping(node: Node | None, what: str, path: Path) -> dict[str, Node]:
    if node is None or node.value == "":
        return {}
    if not isinstance(node.value, dict):
        raise ReprieveError(f"{what} must map names to values", path, node.line)
    return node.value


def _texts(key: str, node: Node, path: Path) -> list[str]:
    found = [one.value for one in (node.value if isinstance(node.value, list) else [node])]
    if not all(isinstance(one, str) for one in found):
        raise ReprieveError(f"{key} must be a plain value, or a list of them", path, node.line)
    return list(map(str, found))


def _term(key: str, node: Node, path: Path) -> Callable[[str], bool]:
    def plain(text: str) -> str:
        word = _SYNONYMS.get(text.lower(), text.lower())
        return word if word in _SYNONYMS.values() else text

    wanted = set(map(plain, _texts(key, node, path)))
    return lambda value: plain(value) in wanted


def _range(key: str, node: Node, path: Path) -> Callable[[str], bool]:
    ends = {"gte": -inf, "lte": inf}
    for name, end in _mapping(node, f"the range of {key}", path).items():
        if name not in ends or isnan(number := _number(end.value)):
            raise ReprieveError(f"the range of {key} takes only gte and lte, each with a number", path, end.line)
        ends[name] = number
    return lambda value: ends["gte"] <= _number(value) <= ends["lte"]


def _number(value: object) -> float:
    try:
        return float(str(value))
    except ValueError:
        return float("nan")  # in no range, like the `na` of a failed probe


def _wildcards(key: str, node: Node, path: Path) -> Callable[[str], bool]:
    return partial(_matches_any, [glob.lower() for glob in _texts(key, node, path)])


def _matches_any(globs: list[str], value: str) -> bool:
    value = value.lower()
    return any(
        # `*a10*` means that GPU, and not the A100.
        fnmatchcase(value, glob)
        and (glob.strip("*").upper() not in MODELS or re.search(rf"{glob.strip('*')}(?!\d)", value))
        for glob in globs
    )


_SECTIONS = {"terms": _term, "ranges": _range, "wildcards": _wildcards}
