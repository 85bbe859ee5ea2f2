"""Reading `stages.yml`."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from reprieve.config import values
from reprieve.errors import ReprieveError
from reprieve.suite.yaml_tree import Node, read_field, read_yaml, truth
from reprieve.text import excerpt
from reprieve.waivers.entry import Entry, UnreadableLine
from reprieve.waivers.grammar import parse_line

Definition = tuple[str, int, dict[str, Any]]  # a stage's name, line and fields


def _number(value: object) -> int:
    if not isinstance(value, str) or not re.fullmatch(r"[0-9]{1,18}", value):
        raise ValueError("must be a whole number, of at most 18 digits")
    return int(value)


def _table(value: object) -> dict[str, str]:
    if not isinstance(value, dict) or not all(
        isinstance(one, str) and "\0" not in one and re.fullmatch(r"[\w.-]+", key) for key, one in value.items()
    ):
        raise ValueError("must map names to plain values")
    return value


def _capability(value: object) -> str:
    if not (found := re.fullmatch(r"(?:sm)?([0-9]{2,4})", str(value))):
        raise ValueError("must be a compute capability, such as sm90")
    return f"sm{found[1]}"


_SWITCHES = ("post-merge", "multi-gpu", "on-demand", "perf-sanity", "functional-only", "docs", "sanity")
_FIELDS: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(("list", "command", "pool", "install"), values.text),
    **dict.fromkeys(("shard", "shards", "gpus", "nodes"), _number),
    **dict.fromkeys(_SWITCHES, truth),
    **dict.fromkeys(("pytest-args", "launcher"), values.arguments),
    **dict.fromkeys(("facts", "env"), _table),
    "tests": values.texts,
    "split": values.one_of("entries", "tests"),
    "platform": values.platform_name,
    "sm": _capability,
    "cpu": values.processor,
    "image": values.image,
    "ranks": lambda value: value if value in ("gpus", "nodes") else _number(value),
    "backend": lambda value: values.text(value).lower(),
    "tags": values.texts,
    "timeout": values.duration,
}


def read_stage_yaml(path: Path) -> Iterator[Definition]:
    root = read_yaml(path)
    found = root.value.get("stages") if root and isinstance(root.value, dict) else None
    if not found or not isinstance(stages := found.value, dict):
        line = culprit.line if (culprit := found or root) else None
        raise ReprieveError("it needs the key `stages`, which maps each stage's name to its fields", path, line)
    for name, node in stages.items():
        if node.value != "" and not isinstance(node.value, dict):
            raise ReprieveError(f"the stage {excerpt(name)} must have fields, as in {{list: l0_a10}}", path, node.line)
        given = node.value if isinstance(node.value, dict) else {}
        fields = {key.replace("-", "_"): _read_field(path, key, value) for key, value in given.items()}
        if "*" in name and fields.keys() & {"shard", "shards"}:
            raise ReprieveError(
                f"the pattern {excerpt(name)} makes no stage, so it cannot have shards", path, node.line
            )
        if "shard" in fields or fields.get("shards", 1) < 2:
            yield name, node.line, fields
        else:
            yield from ((f"{name}-{k}", node.line, fields | {"shard": k}) for k in range(1, fields["shards"] + 1))


def _read_field(path: Path, key: str, node: Node) -> Any:
    value = read_field(path, key, node, _FIELDS)
    if key != "tests":
        return value
    if not value:  # with no tests, the stage would run the whole suite
        raise ReprieveError("tests is empty; leave it out to run the whole suite", path, node.line)
    return tuple(_entry(path, one) for one in (node.value if isinstance(node.value, list) else [node]))


def _entry(path: Path, node: Node) -> Entry:
    try:
        if entry := parse_line(str(node.value), node.line):
            return entry
        raise UnreadableLine("this entry names no test")
    except UnreadableLine as error:
        raise ReprieveError(str(error), path, node.line) from None
