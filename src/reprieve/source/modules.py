"""Finding and loading the project's own modules, as Python's import would."""

import ast
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.util import decode_source
from pathlib import Path

from reprieve.errors import ReprieveError
from reprieve.files import read_bytes
from reprieve.source.answers import Unknown
from reprieve.source.cache import OutlineCache
from reprieve.source.outline import Scope, Span

# Never looked for in the project, which may well have a folder called `unittest`.
ALWAYS_EXTERNAL = frozenset({*sys.stdlib_module_names, "pytest", "_pytest"})


class Module:
    """One file's source, with its outline."""

    def __init__(self, path: Path, source: bytes, scope: Scope) -> None:
        self.path = path
        self.source = source
        self.scope = scope

    def text(self, span: Span) -> str:
        return self.source[span[0] : span[1]].decode()

    def parse(self, span: Span) -> ast.expr:
        return self.parse_statement(f"[{self.text(span)}\n]").value.elts[0]  # type: ignore[attr-defined,no-any-return]

    def parse_statement(self, text: str) -> ast.stmt:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(text).body[0]
        except (SyntaxError, RecursionError, MemoryError):
            raise Unknown("its source is too involved to follow") from None


class Modules:
    """Finds and reads each module once, and remembers those that cannot be read."""

    def __init__(self, cache: OutlineCache, search_path: Sequence[Path]) -> None:
        self.troubles: dict[tuple[Path | None, str], ReprieveError] = {}
        self._cache = cache
        self._search_path = list(search_path)
        self._loaded: dict[Path, Module | None] = {}
        self._found: dict[tuple[Path, str], Path | None] = {}

    def load(self, path: Path) -> Module:
        if path not in self._loaded:
            try:
                self._loaded[path] = self._read(path)
            except ReprieveError as error:
                self._loaded[path] = None
                self.report(error)
        module = self._loaded[path]
        if module is None:
            raise Unknown(f"{path.name} cannot be read")
        return module

    def report(self, trouble: ReprieveError) -> None:
        self.troubles.setdefault((trouble.path, trouble.message), trouble)

    def find(self, importer: Path, name: str) -> Path | None:
        """The file, or the bare folder, that `name` imports. None if it is not the project's."""
        key = (importer.parent, name)
        if key not in self._found:
            self._found[key] = self._search(importer.parent, name)
        return self._found[key]

    def _search(self, folder: Path, name: str) -> Path | None:
        parts = [part for part in name.split(".") if part]
        if level := len(name) - len(name.lstrip(".")):
            return module_at(Path(os.path.normpath(folder.joinpath(*[".."] * (level - 1), *parts))))
        if parts[0] in ALWAYS_EXTERNAL:
            return None
        # pytest puts the import root of each test file and of each conftest on the path.
        conftests = [parent for parent in folder.parents if os.path.isfile(parent / "conftest.py")]
        homes = dict.fromkeys([*map(import_root, (folder, *conftests)), *self._search_path])
        found = list(dict.fromkeys(filter(None, (module_at(home.joinpath(*parts)) for home in homes))))
        files = [path for path in found if path.suffix == ".py"]
        if len(files) > 1:
            raise Unknown(f"several files could be the module {name}")
        return next(iter(files or found), None)

    def _read(self, path: Path) -> Module:
        data = b"" if os.path.isdir(path) else read_bytes(path)
        try:
            if data.startswith((b"\xff\xfe", b"\xfe\xff")):
                raise UnicodeError("it is UTF-16")
            source = decode_source(data).encode()
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise ReprieveError(f"not UTF-8, nor in an encoding that it declares ({error})", path) from None
        try:
            return Module(path, source, self._cache.outline_of(source))
        except SyntaxError as error:
            version = f"{sys.version_info.major}.{sys.version_info.minor}"
            raise ReprieveError(f"a syntax error for Python {version}: {error.msg}", path, error.lineno) from None
        except (ValueError, RecursionError, MemoryError) as error:
            raise ReprieveError(f"cannot be parsed: {str(error) or 'nested too deeply'}", path) from None


def module_at(stem: Path) -> Path | None:
    for path in (stem / "__init__.py", stem.parent / f"{stem.name}.py"):
        if os.path.isfile(path):
            return path
    return stem if os.path.isdir(stem) else None


def import_root(folder: Path) -> Path:
    while os.path.isfile(folder / "__init__.py") and folder != folder.parent:
        folder = folder.parent
    return folder
