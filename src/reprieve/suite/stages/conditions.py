"""The conditions of test-db's blocks."""

import re
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from functools import partial
from math import inf, isnan
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.machine.models import MODELS
from reprieve.suite.yaml_tree import Node
from reprieve.text import did_you_mean, excerpt

Condition = list[tuple[str, Callable[[str], bool]]]
_SYNONYMS = {"yes": "true", "no": "false", "on": "true", "off": "false"}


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
