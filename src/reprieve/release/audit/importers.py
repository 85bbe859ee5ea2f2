"""Which files import another, however indirectly. Only their tests can inherit its marks."""

import ast
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from reprieve.source.index import python_files_and_folders

_DOTTED = re.compile(r"\w+(\.\w+)+")
_BY_NAME = re.compile("import|pytest_plugins")


class Importers:
    """Reads the Python files in one folder, and parses only those that have a module's name in them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._of_one = cache(self._find)
        self._classes = cache(self._read_classes)
        self._imports = cache(self._read_imports)

    def of(self, paths: Iterable[Path]) -> set[Path]:
        found, waiting = set[Path](), list(paths)
        while waiting:
            new = self._of_one(waiting.pop()) - found
            found |= new
            waiting += new
        return found

    def last_heirs(self, name: str, paths: Iterable[Path]) -> set[str]:
        """The classes in these files that descend from one of this name, and have no subclass of their own."""
        bases = [pair for path in paths for pair in self._classes(path)]
        family = [name]
        for member in family:
            family += {heir for heir, base in bases if base == member}.difference(family)
        return set(family[1:]).difference(base for _, base in bases)

    def _read_classes(self, path: Path) -> list[tuple[str, str]]:
        """Each class with each of its bases."""
        with suppress(KeyError, SyntaxError, ValueError, RecursionError):
            classes = (node for node in ast.walk(ast.parse(self._texts[path])) if isinstance(node, ast.ClassDef))
            return [(one.name, ast.unparse(base).rpartition(".")[2]) for one in classes for base in one.bases]
        return []

    @cached_property
    def _texts(self) -> dict[Path, bytes]:
        texts = {}
        for path in python_files_and_folders(self._folder):
            with suppress(OSError):  # a folder, or a broken link
                texts[path] = path.read_bytes()
        return texts

    def _find(self, module: Path) -> set[Path]:
        is_package = module.name == "__init__.py"
        parts = (module.parent if is_package else module.with_suffix("")).parts
        name, found = parts[-1].encode(errors="replace"), set()
        for path, text in self._texts.items():
            if path != module and (name in text or (is_package and path.is_relative_to(module.parent))):
                imports = self._imports(path)
                if imports is None or any(parts[-len(one) :] == one for one in imports):
                    found.add(path)
        return found

    def _read_imports(self, path: Path) -> set[tuple[str, ...]] | None:
        """Each as the end of a path. None if this Python cannot parse the file."""
        try:
            return {one for node in ast.walk(ast.parse(self._texts[path])) for one in _imported_by(node, path) if one}
        except (SyntaxError, ValueError, RecursionError):
            return None


def _imported_by(node: ast.AST, path: Path) -> Iterator[tuple[str, ...]]:
    if isinstance(node, ast.Import):
        yield from (tuple(one.name.split(".")) for one in node.names)
    elif isinstance(node, ast.ImportFrom):
        start = path.parts[: -node.level] if node.level else ()
        module = (*start, *(node.module.split(".") if node.module else ()))
        yield from (module, *((*module, one.name) for one in node.names))
    elif isinstance(node, ast.Constant) and isinstance(node.value, str) and _DOTTED.fullmatch(node.value):
        yield tuple(node.value.split("."))
    elif isinstance(node, ast.Call | ast.Assign) and _BY_NAME.search(ast.unparse(_head_of(node))):
        texts = (one.value for one in ast.walk(node) if isinstance(one, ast.Constant))
        yield from ((text,) for text in texts if isinstance(text, str))


def _head_of(node: ast.Call | ast.Assign) -> ast.expr:
    return node.func if isinstance(node, ast.Call) else node.targets[0]
