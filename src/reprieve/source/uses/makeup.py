"""All the test code that one test runs, as digests that two revisions can be compared by."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from reprieve.source.uses.checkout import Checkout
from reprieve.source.uses.scopes import Piece, Scope, texts_in
from reprieve.source.uses.syntax import Function, called_name, dotted_name
from reprieve.text import digest

ITSELF = "its own code"
# What pytest or unittest calls for a test that does not mention it.
_CALLED_UNASKED = re.compile(
    r"(?i)(async)?(set_?up|tear_?down)(_?(module|function|class|method|testdata))?"
    r"|pytestmark|pytest_(generate_tests|runtest_\w+|pyfunc_call|fixture_\w+)"
)
_READ_BY_PYTEST = re.compile(r"pytest_(?!plugins$)\w+|collect_ignore(_glob)?")


class Cases(NamedTuple):
    """A `parametrize` mark whose cases are written out."""

    arguments: tuple[str, ...]
    digests: tuple[str, ...]


class Makeup(NamedTuple):
    """One test function in one revision. Neither its name nor its place is a part of it."""

    parts: dict[str, str]  # each digest, with words for what it is of
    cases: tuple[Cases, ...] = ()

    @property
    def key(self) -> object:
        return frozenset(self.parts), self.cases


class Makeups:
    """Works out the makeup of the tests of one revision."""

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self.of = cache(self._of)
        self._lineage = cache(self._find_lineage)
        self._frame = cache(self._make_frame)
        self._unasked = cache(self._find_unasked)
        self._named_by = cache(self._find_named_by)

    def possible_tests(self, path: Path) -> Iterator[tuple[str, ...]]:
        """Every name in a file that pytest's settings could make a test of."""
        scope = self._checkout.scope(path)
        for name in self._checkout.names_in(scope):
            pieces = self._checkout.look_up(scope, (name,))
            classes = [ancestor for piece in pieces for ancestor in self._lineage(piece)]
            yield from ((name, member) for one in classes for member in one.members.names)
            if not classes and any(piece.definition or "test" in name.lower() for piece in pieces):
                yield (name,)

    def of_hooks(self, path: Path) -> set[str]:
        """The digests of what steers pytest from that file, and is a part of no test."""
        scope = self._checkout.scope(path)
        names = (name for name in scope.names if _READ_BY_PYTEST.fullmatch(name))
        hooks = [piece for name in names if not _CALLED_UNASKED.fullmatch(name) for piece in scope.names[name]]
        return {piece.digest for piece in self._reach(hooks, [scope], [])}

    def _of(self, path: Path, names: tuple[str, ...]) -> Makeup:
        """`names` are those of its classes, and its own."""
        module, classes = self._checkout.scope(path), list[Piece]()
        own = [piece for piece in self._checkout.look_up(module, names[:1]) if piece.name]
        if not own:  # it is made at run time, from anything in the file
            own = [piece for pieces in module.names.values() for piece in pieces]
        for name in names[1:]:
            lineage = [ancestor for piece in own for ancestor in self._lineage(piece)]
            classes[:0] = lineage
            members = next(filter(None, (one.members.names.get(name) for one in lineage)), [])
            own = members + [piece for piece in own if piece not in lineage]
        scopes = [*(one.members for one in classes), module, *self._checkout.around(path)]
        start = [piece for scope in scopes for piece in self._unasked(scope)] + self._frame(tuple(classes))
        own, marks = self._without_cases(own)
        parts = {piece.digest: ITSELF for piece in own}
        for piece in self._reach([*own, *start], scopes, own):
            parts.setdefault(piece.digest if piece in own else digest(piece.name, piece.digest), self._words(piece))
        cases = (Cases(arguments, tuple(self._digest(one, scopes) for one in each)) for arguments, each in marks)
        return Makeup(parts, tuple(cases))

    def _digest(self, case: Piece, scopes: Sequence[Scope]) -> str:
        """A text in a case may name a fixture, for `request.getfixturevalue`."""
        texts = (text for node in case.code if isinstance(node, ast.AST) for text in texts_in(node))
        named = [piece for text in filter(str.isidentifier, texts) for piece in self._fixture(text, scopes)]
        return digest(sorted(piece.digest for piece in self._reach([case, *named], scopes, [])))

    def _reach(self, start: list[Piece], scopes: Sequence[Scope], tests: list[Piece]) -> list[Piece]:
        """`start` and all that it uses, nearest first. `scopes` are where its fixtures and methods come from."""
        found, seen = list(start), set(start)
        for piece in found:
            wanted = [*sorted(piece.mentions.fixtures), *(piece.arguments if piece.fixture or piece in tests else ())]
            used = [*self._named_by(piece), *(one for name in wanted for one in self._fixture(name, scopes))]
            for scope in (one for one in scopes if one.outer):
                used += (one for name in sorted(piece.mentions.attributes) for one in scope.names.get(name, ()))
            found += (one for one in dict.fromkeys(used) if one not in seen)
            seen.update(used)
        return found

    def _find_named_by(self, piece: Piece) -> list[Piece]:
        checkout = self._checkout
        names = sorted(name for name in piece.mentions.names if name[0] not in piece.arguments)
        found = [one for name in names for one in checkout.look_up(piece.scope, name)]
        return found + [one for inner in piece.mentions.imports for one in checkout.follow(piece.scope.path, inner)]

    def _fixture(self, name: str, scopes: Iterable[Scope]) -> Iterator[Piece]:
        """The nearest, and the one that it overrides if it asks for that. Any call's result may be a fixture too."""
        for scope in scopes:
            yield from self._checkout.results_of_calls(scope).get(name, ())
            yield from (pieces := self._checkout.fixtures(scope).get(name, []))
            if pieces and not any(name in piece.arguments for piece in pieces):
                return

    def _find_unasked(self, scope: Scope) -> list[Piece]:
        names = filter(_CALLED_UNASKED.fullmatch, self._checkout.names_in(scope))
        fixtures = (piece for pieces in self._checkout.fixtures(scope).values() for piece in pieces)
        return [
            *(piece for name in names for piece in self._checkout.look_up(scope, (name,))),
            *(piece for piece in fixtures if piece.fixture and piece.fixture[1]),
            *scope.effects,
        ]

    def _find_lineage(self, piece: Piece) -> list[Piece]:
        """A class and its ancestors in test code; empty for anything else."""
        found = [piece] if isinstance(piece.definition, ast.ClassDef) else []
        for one in found:
            for base in self._bases(one):
                found += [base] if isinstance(base.definition, ast.ClassDef) and base not in found else []
        return found

    def _bases(self, one: Piece) -> list[Piece]:
        assert isinstance(one.definition, ast.ClassDef)
        bases = (base.value if isinstance(base, ast.Subscript) else base for base in one.definition.bases)
        names = filter(None, map(dotted_name, bases))
        return [piece for name in names for piece in self._checkout.look_up(one.scope, name)]

    def _make_frame(self, classes: tuple[Piece, ...]) -> list[Piece]:
        """What classes give all their tests. A member that no test or other member mentions is for some framework."""
        frame, mentioned = list[Piece](), set[str]()
        members = [piece for one in classes for pieces in one.members.names.values() for piece in pieces]
        for piece in members:
            mentioned |= piece.mentions.attributes - {piece.name} | {name[0] for name in piece.mentions.names}
        for one in classes:
            node = one.definition
            assert isinstance(node, ast.ClassDef)
            computed = [base for base in node.bases if not dotted_name(base)]
            frame.append(Piece("class", one.scope, [*node.decorator_list, *node.keywords, *computed]))
            frame += (base for base in self._bases(one) if base not in classes)
        return frame + [
            piece
            for piece in members
            if not (piece.name in mentioned or piece.fixture or piece.name.lower().startswith("test"))
        ]

    def _without_cases(self, own: list[Piece]) -> tuple[list[Piece], list[tuple[tuple[str, ...], list[Piece]]]]:
        """The cases are compared one by one, so that a new one is no edit of the others."""
        if len(own) != 1 or not isinstance(node := own[0].definition, Function):
            return own, []
        piece, marks = own[0], []
        code = [one for one in piece.code if one not in node.decorator_list]
        for mark in node.decorator_list:
            is_parametrize = called_name(mark) == "parametrize" and isinstance(mark, ast.Call) and len(mark.args) == 2
            if is_parametrize and isinstance(mark, ast.Call) and (cases := self._cases(mark.args[1], piece.scope)):
                marks.append((tuple(re.findall(r"\w+", " ".join(texts_in(mark.args[0])))), cases))
                code += [*(marks[-1][0] or mark.args[:1]), *(one for one in mark.keywords if one.arg != "ids")]
            else:
                code.append(mark)
        return [Piece(piece.name, piece.scope, code, node)], marks

    def _cases(self, values: ast.expr, scope: Scope) -> list[Piece]:
        if isinstance(values, ast.Name):
            match self._checkout.look_up(scope, (values.id,)):
                case [Piece(value=ast.expr() as value, scope=home)]:
                    values, scope = value, home
        if not isinstance(values, ast.List | ast.Tuple) or any(isinstance(one, ast.Starred) for one in values.elts):
            return []
        return [Piece("", scope, [one]) for one in values.elts]

    def _words(self, piece: Piece) -> str:
        if not piece.name:
            return f"the code that {self._checkout.name_of(piece.scope.path)} runs on import"
        if piece.name == "class":
            return "its class"
        return f"the fixture {piece.fixture[0]}" if piece.fixture else piece.name
