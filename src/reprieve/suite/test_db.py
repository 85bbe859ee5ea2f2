"""test-db files: named lists, each made of blocks of tests under a condition."""

from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.suite.yaml_tree import Node, read_yaml
from reprieve.text import did_you_mean, excerpt
from reprieve.waivers.document import BadLine
from reprieve.waivers.entry import Entry, UnreadableLine
from reprieve.waivers.grammar import parse_line

_BLOCK_KEYS = ("condition", "tests")


@dataclass
class Block:
    list_name: str
    condition: Node | None
    entries: list[Entry]


@dataclass
class TestDbFile:
    path: Path
    blocks: list[Block] = field(default_factory=list)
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


def _read_block(file: TestDbFile, name: str, block: Node) -> Block | None:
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
    return Block(name, block.value.get("condition"), list(filter(None, map(_read_entry, repeat(file), nodes))))


def _read_entry(file: TestDbFile, node: Node) -> Entry | None:
    if not isinstance(node.value, str):
        file.complain(node, "YAML does not read this entry as text; put it in quotes")
        return None
    try:
        return parse_line(node.value, node.line)
    except UnreadableLine as error:
        file.complain(node, str(error))
        return None
