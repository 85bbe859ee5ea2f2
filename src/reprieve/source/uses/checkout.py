"""The test code of one revision: which files are such, and what their names and imports lead to."""

import ast
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.files import read_bytes
from reprieve.source.answers import Unknown
from reprieve.source.cache import OutlineCache
from reprieve.source.modules import Modules
from reprieve.source.uses.scopes import Import, Piece, Scope, imports_in, texts_in
from reprieve.source.uses.syntax import Parser

CONFTEST = "conftest.py"
# A module called testing.py is most often a part of what a library offers.
_OF_TESTS = re.compile(r"(^|[/_-])(testing/|conftest\.py$|(unit)?test(s|suite|utils?|helpers?)?([/_-]|\.py$))")
_IMPORTS_PYTEST = re.compile(rb"(?m)^(import|from) (pytest|unittest)\b")


class Checkout:
    """Names are followed through tests, conftests and their helpers, and never into the code under test."""

    def __init__(
        self,
        top: Path,
        search_path: Sequence[str],
        is_test_file: Callable[[str], bool],
        plugins: Sequence[str],
        parser: Parser,
    ) -> None:
        """`search_path`, and the names that `is_test_file` is asked about, are from `top`. `plugins` are modules."""
        self.top = top
        self.source = cache(self._source)
        self.scope = cache(self._scope)
        self.is_test_code = cache(self._is_test_code)
        self.imported_by = cache(self._imported_by)
        self.fixtures = cache(self._fixtures)
        self.results_of_calls = cache(self._results_of_calls)
        self.look_up = cache(self._look_up)
        self._is_test_file = is_test_file
        self._parser = parser
        self._modules = Modules(OutlineCache(top), [top / name for name in search_path])
        self.plugins = list(filter(None, (self._find(top / CONFTEST, name) for name in plugins)))

    def tree(self, path: Path) -> ast.Module | None:
        """None if it cannot be parsed. A file that is not there is empty."""
        return self._parser.parse(self.source(path))

    def name_of(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.top)).as_posix()

    def around(self, path: Path) -> list[Scope]:
        """The conftests of a file, nearest first, and then the project's plugins that it, they or `-p` name."""
        folders = (folder for folder in path.parents if folder.is_relative_to(self.top))
        conftests = [self.scope(folder / CONFTEST) for folder in folders]
        plugins = [
            self._find(scope.path, name)
            for scope in (self.scope(path), *conftests)
            for piece in scope.names.get("pytest_plugins", ())
            for name in (texts_in(piece.value) if piece.value else ())
        ]
        return conftests + [self.scope(plugin) for plugin in (*plugins, *self.plugins) if plugin]

    def _imported_by(self, path: Path) -> set[Path]:
        """The project's files that this one imports, with the packages that hold them."""
        found = set()
        for imported in imports_in(tree) if (tree := self.tree(path)) else ():
            name = imported.module
            for attribute in imported.attributes:
                found.add(self._find(path, _joined(name, attribute)))
            while name.strip("."):
                found.add(self._find(path, name))
                name = name.rpartition(".")[0]
            found.add(self._find(path, name) if name else None)
        return set(filter(None, found))

    def follow(self, importer: Path, imported: Import, seen: frozenset[object] = frozenset()) -> list[Piece]:
        """The pieces of test code that an import leads to. One that leads elsewhere is known only by its name."""
        module, attributes = imported
        path = self._find(importer, module)
        while path and attributes and (inner := self._find(importer, _joined(module, attributes[0]))):
            if self.is_test_code(path) and any(
                not one.imported for one in self.scope(path).names.get(attributes[0], ())
            ):
                break  # the package has a name of its own that hides the module
            path, module, attributes = inner, _joined(module, attributes[0]), attributes[1:]
        if path is None or not self.is_test_code(path):
            name = ".".join([self.name_of(path) if path else module, *attributes[:1]])
            return [Piece(attributes[0] if attributes else module, self.scope(importer), [name])]
        scope = self.scope(path)
        names = [attributes] if attributes else [(name,) for name in scope.names]
        return [piece for name in names for piece in self._look_up(scope, name, seen)] + scope.effects

    def _look_up(self, scope: Scope, name: tuple[str, ...], seen: frozenset[object] = frozenset()) -> list[Piece]:
        """What a dotted name may stand for there. `seen` ends a circle of imports."""
        if (scope, name[0]) in seen:
            return []
        seen, found = seen | {(scope, name[0])}, list[Piece]()
        for piece in scope.names.get(name[0], ()):
            if piece.code or not piece.imported:
                found.append(piece)
            if piece.imported:
                wanted = piece.imported._replace(attributes=piece.imported.attributes + name[1:])
                found += self.follow(scope.path, wanted, seen)
        for starred in self._starred(scope) if not found else ():
            found += self._look_up(starred, name, seen)
        return found + (self._look_up(scope.outer, name, seen) if scope.outer else [])

    def _fixtures(self, scope: Scope) -> dict[str, list[Piece]]:
        """Those that a module or a class defines or imports."""
        found: dict[str, list[Piece]] = {}
        for name in self.names_in(scope):
            pieces = scope.names.get(name, []) if scope.outer else self.look_up(scope, (name,))
            for piece in pieces:
                if piece.fixture:
                    found.setdefault(name if piece.fixture[0] == piece.name else piece.fixture[0], []).append(piece)
        return found

    def _results_of_calls(self, scope: Scope) -> dict[str, list[Piece]]:
        """By name, as in `client = make_fixture()`."""
        return {
            name: [piece for piece in self.look_up(scope, (name,)) if isinstance(piece.value, ast.Call)]
            for name in self.names_in(scope)
        }

    def names_in(self, scope: Scope) -> list[str]:
        """With those that `import *` brings from other test code."""
        scopes = [scope]
        for one in scopes:
            scopes += [starred for starred in self._starred(one) if starred not in scopes]
        return list(dict.fromkeys(name for one in scopes for name in one.names))

    def _starred(self, scope: Scope) -> Iterator[Scope]:
        paths = (self._find(scope.path, module) for module in scope.stars)
        return (self.scope(path) for path in paths if path and self.is_test_code(path))

    def _find(self, importer: Path, module: str) -> Path | None:
        with suppress(Unknown):
            path = self._modules.find(importer, module)
            return path if path and path.is_relative_to(self.top) else None
        return None

    def _source(self, path: Path) -> bytes:
        with suppress(ReprieveError):
            return read_bytes(path)
        return b""

    def _scope(self, path: Path) -> Scope:
        tree = self.tree(path)
        scope = Scope(path, tree.body if tree else [])
        if tree is None:
            scope.effects.append(Piece("", scope, [self.source(path)]))
        return scope

    def _is_test_code(self, path: Path) -> bool:
        name = self.name_of(path)
        return self._is_test_file(name) or bool(_OF_TESTS.search(name) or _IMPORTS_PYTEST.search(self.source(path)))


def _joined(module: str, attribute: str) -> str:
    return module + attribute if module.endswith(".") else f"{module}.{attribute}"
