"""Cutting marks out of a file. LibCST says where each begins and ends, and every other byte stays."""

import io
import re
import tokenize
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import libcst as cst
from libcst import matchers, metadata

from reprieve.plugin.audit.records import DECORATOR, PARAM
from reprieve.release.audit.marks import Mark

_PYTESTMARK = matchers.Name("pytestmark")
_ASSIGNMENT = matchers.Assign([matchers.AssignTarget(_PYTESTMARK)]) | matchers.AnnAssign(_PYTESTMARK)
_REST_OF_A_LINE = re.compile(r"[ \t]*,?[ \t]*(#[^\r\n]*)?(\r\n|\r|\n|\Z)")


class Unsafe(Exception):
    """Says why a mark is left where it is."""


class Removal(NamedTuple):
    """A file without some of its marks."""

    data: bytes
    left: dict[Mark, str]  # those that are still there, each with the reason


def without_marks(data: bytes, marks: Iterable[Mark], *, is_imported: bool = False) -> Removal:
    """The imports that this leaves unused go too, unless other files may take them from this one."""
    marks, left = list(marks), {}
    try:
        encoding = tokenize.detect_encoding(io.BytesIO(data).readline)[0]
        before = _File(data.decode(encoding))
        if before.text.encode(encoding) != data:
            raise Unsafe("its file's encoding would change other bytes")
        for mark in marks:
            try:
                before.cut(before.node_of(mark))
            except Unsafe as error:
                left[mark] = str(error)
        after = _File(before.result())
        unused_before = dict(before.unused_imports())
        for name, alias in after.unused_imports():
            if name not in unused_before and not is_imported:
                with suppress(Unsafe):
                    after.cut(alias)
        cst.parse_module(text := after.result())
    except (Unsafe, SyntaxError, ValueError, RecursionError, cst.ParserSyntaxError) as error:
        cause = str(error) if isinstance(error, Unsafe) else "LibCST cannot read its file"
        return Removal(data, dict.fromkeys(marks, cause))
    return Removal(text.encode(encoding), left)


class _File:
    """A parsed file, and the nodes that are to go."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._tree = metadata.MetadataWrapper(cst.parse_module(text), unsafe_skip_copy=True)
        self._ranges = self._tree.resolve(metadata.PositionProvider)
        self._parents = self._tree.resolve(metadata.ParentNodeProvider)
        self._starts = [0, *(found.end() for found in re.finditer(r"\r\n|\r|\n", text))]
        self._going: set[cst.CSTNode] = set()

    def node_of(self, mark: Mark) -> cst.CSTNode:
        if mark.obstacle:
            raise Unsafe(mark.obstacle)
        if mark.form == DECORATOR:
            found: list[cst.CSTNode] = [node for node in self._on(mark.spot.line) if isinstance(node, cst.Decorator)]
        else:
            holders = [node for node in self._on(mark.spot.line) if self._holds_marks(node, mark)]
            found = [part for holder in holders for part in _marks_in(holder)[mark.spot.position :][:1]]
        if len(found) != 1:
            raise Unsafe("it cannot be told from what is around it")
        return found[0]

    def cut(self, node: cst.CSTNode) -> None:
        """With what holds it, if nothing else is left there."""
        going = {node}
        while (holder := self._emptied_by(node, going)) is not None:
            going.add(node := holder)
        if isinstance(node, cst.BaseSmallStatement):
            raise Unsafe("its line has other statements")
        if isinstance(node, cst.SimpleStatementLine) and set(self._siblings(node)) <= going | self._going:
            raise Unsafe("nothing else is in its block")
        span = self._span(node)
        if not isinstance(node, cst.Arg | cst.Element | cst.ImportAlias) and self._lines_of(*span) is None:
            raise Unsafe("it shares its line")
        self._going |= going

    def result(self) -> str:
        outermost = (node for node in self._going if self._going.isdisjoint(self._around(node)))
        kept, position = [], 0
        for start, end in sorted(map(self._span_to_cut, outermost)):
            kept.append(self.text[position:start])
            position = max(position, end)
        return "".join(kept) + self.text[position:]

    def unused_imports(self) -> Iterator[tuple[str, cst.ImportAlias]]:
        """At the top level, by a name that is nowhere else in the code: a string or a fixture's name may use it."""
        aliases = [node for node in self._ranges if isinstance(node, cst.ImportAlias)]
        imports = {*aliases, *(self._parents[alias] for alias in aliases)}
        attributes = {node.attr for node in self._ranges if isinstance(node, cst.Attribute)}
        used = {
            word
            for node in self._ranges.keys() - attributes
            if isinstance(node, cst.Name | cst.SimpleString) and imports.isdisjoint(self._around(node))
            for word in _names_in(node)
        }
        for alias in aliases:
            name, line = alias.evaluated_alias or alias.evaluated_name, self._parents[self._parents[alias]]
            is_kept_on_purpose = "noqa" in self._tree.module.code_for_node(line)
            if "." not in name and name not in used and line in self._tree.module.body and not is_kept_on_purpose:
                yield name, alias

    def _on(self, line: int) -> list[cst.CSTNode]:
        return [node for node, where in self._ranges.items() if where.start.line <= line <= where.end.line]

    def _holds_marks(self, node: cst.CSTNode, mark: Mark) -> bool:
        if mark.form != PARAM:
            return matchers.matches(node, _ASSIGNMENT)
        if not matchers.matches(node, matchers.Arg(keyword=matchers.Name("marks"))):
            return False
        call = self._parents[node]
        end = self._ranges[call].end
        start = self._starts[end.line - 1]
        return mark.spot.end == (end.line, len(self.text[start : start + end.column].encode()))

    def _around(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        while node in self._parents:
            yield (node := self._parents[node])

    def _siblings(self, node: cst.CSTNode) -> Sequence[cst.CSTNode]:
        kind = cst.BaseStatement if isinstance(node, cst.BaseStatement) else type(node)
        kind = cst.BaseSmallStatement if isinstance(node, cst.BaseSmallStatement) else kind
        return [one for one in self._parents[node].children if isinstance(one, kind)]

    def _emptied_by(self, node: cst.CSTNode, going: set[cst.CSTNode]) -> cst.CSTNode | None:
        if isinstance(node, cst.Decorator | cst.Arg | cst.SimpleStatementLine):
            return None
        parent = self._parents[node]
        if isinstance(node, cst.BaseSmallStatement) and not isinstance(parent, cst.SimpleStatementLine):
            return None
        is_last = isinstance(node, cst.BaseExpression) or set(self._siblings(node)) <= going | self._going
        return parent if is_last else None

    def _span(self, node: cst.CSTNode) -> tuple[int, int]:
        """With its brackets, and without its comma."""
        parts = [node.value] if isinstance(node, cst.Arg | cst.Element) else []
        ends = [one for part in parts for one in (*part.lpar, part, *part.rpar)]
        first = node.keyword if isinstance(node, cst.Arg) and node.keyword else next(iter(ends), node)
        start, end = self._ranges[first].start, self._ranges[ends[-1] if ends else node].end
        return self._starts[start.line - 1] + start.column, self._starts[end.line - 1] + end.column

    def _lines_of(self, start: int, end: int) -> tuple[int, int] | None:
        """The whole lines of a span, if it shares them only with its comma and its comment."""
        first = max(self.text.rfind("\n", 0, start), self.text.rfind("\r", 0, start)) + 1
        rest = _REST_OF_A_LINE.match(self.text, end)
        is_continued = self.text[:first].rstrip("\r\n").endswith("\\")
        return (first, rest.end()) if rest and not self.text[first:start].strip() and not is_continued else None

    def _span_to_cut(self, node: cst.CSTNode) -> tuple[int, int]:
        """Its lines, or else itself and one comma."""
        start, end = self._span(node)
        if lines := self._lines_of(start, end):
            return lines
        siblings = self._siblings(node)
        index = siblings.index(node)
        if any(one not in self._going for one in siblings[index + 1 :]):
            comma = re.compile(r"[ \t]*,[ \t]*").match(self.text, end)
            if comma and not _REST_OF_A_LINE.match(self.text, end):
                return start, comma.end()
        previous = self._span(siblings[index - 1])[1] if index else start
        if "#" not in self.text[previous:start] and index:
            return previous, end
        comma = re.compile(r"[ \t]*,").match(self.text, end)
        return start, comma.end() if comma else end


def _marks_in(holder: cst.CSTNode) -> Sequence[cst.CSTNode]:
    value = holder.value  # type: ignore[attr-defined]
    return value.elements if isinstance(value, cst.List | cst.Tuple) else [value]


def _names_in(node: cst.Name | cst.SimpleString) -> list[str]:
    """A condition of `skipif`, an annotation and an entry of `__all__` are code in a string."""
    if isinstance(node, cst.Name):
        return [node.value]
    return re.findall(r"^\w+$|(?<![.\w])\w+(?=[.(\[])", node.raw_value)
