"""The ids under which a waiver file knows pytest's nodes. Node ids themselves are never changed."""

from collections.abc import Sequence
from pathlib import Path

import pytest

from reprieve.suite.roots import Roots
from reprieve.waivers.ids import file_of

Node = pytest.Item | pytest.Collector


class NodeNames:
    def __init__(self, roots: Sequence[Path], id_prefix: str) -> None:
        self.roots = Roots(roots)
        self._id_prefix = id_prefix.strip("/")
        self._of_collector: dict[Node, list[str]] = {}

    def of(self, node: Node) -> list[str]:
        """Every spelling of a node's id, the preferred one first.

        They are built from names, since xdist and conftests add groups and prefixes to node ids.
        """
        if node in self._of_collector:
            return self._of_collector[node]
        parent = node.parent
        if isinstance(parent, pytest.Collector) and not isinstance(parent, pytest.Directory | pytest.Session):
            spellings = [f"{holder}::{node.name}" for holder in self.of(parent)]
        elif isinstance(node, pytest.Item):
            spellings = [f"{file}::{node.name}" for file in self._of_path(node)]
        else:
            spellings = self._of_path(node)
        if isinstance(node, pytest.Collector):
            self._of_collector[node] = spellings
        return spellings

    def _of_path(self, node: Node) -> list[str]:
        spellings = self.roots.ids_of(node.path)
        # pytest's own spelling counts too, unless a root gives that name to another file.
        own = file_of(node.nodeid)
        if own and own not in spellings and self.roots.locate(own) is None:
            spellings.append(own)
        if own and self._id_prefix:
            spellings.append(f"{self._id_prefix}/{own}")
        return spellings or [node.path.as_posix()]
