"""Makes the package `pytest_reprieve` from the plugin in `src/reprieve`, and all that it imports there.

Under another name it shares no file with the full package, so that either can be removed without harm to the other.
"""

import ast
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PACKAGE = "pytest_reprieve"


class CopyPlugin(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = TemporaryDirectory()
        if not Path(self.root, "PKG-INFO").exists():  # an sdist has the package already
            write_package(Path(self.root).resolve(), Path(self._scratch.name), self.metadata.version)
            build_data["force_include"][self._scratch.name] = PACKAGE

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def write_package(here: Path, target: Path, version: str) -> None:
    checkout = here.parents[1]
    source = checkout / "src/reprieve"
    for path in files_of_plugin(source):
        copy = target / path.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(renamed(path))
    # The full package's own offers the Python API, which is no part of the plugin.
    (target / "__init__.py").write_bytes(f'__version__ = "{version}"\n'.encode())
    shutil.copy(here / "entry.py", target)
    shutil.copy(checkout / "LICENSE", target)


def files_of_plugin(source: Path) -> set[Path]:
    """With those that are imported late, inside a function."""
    found: set[Path] = set()
    waiting = ["reprieve.plugin"]
    while waiting:
        name = waiting.pop()
        if "." not in name:
            continue
        stem = source.joinpath(*name.split(".")[1:])
        for path in (stem / "__init__.py", stem.with_suffix(".py")):
            if path.is_file() and path not in found:
                found.add(path)
                waiting.append(name.rpartition(".")[0])
                for statement in own_imports(path):
                    waiting += [statement.module, *(f"{statement.module}.{one.name}" for one in statement.names)]
    return found


def renamed(path: Path) -> bytes:
    lines = path.read_bytes().splitlines(keepends=True)
    for statement in own_imports(path):
        index = statement.lineno - 1
        lines[index] = re.sub(rb"\bfrom reprieve\b", f"from {PACKAGE}".encode(), lines[index], count=1)
    return b"".join(lines)


def own_imports(path: Path) -> Iterator[Any]:
    """Each `from reprieve... import` in the file."""
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] == "reprieve":
            yield node
        elif isinstance(node, ast.Import) and any(one.name.partition(".")[0] == "reprieve" for one in node.names):
            raise ValueError(f"{path}:{node.lineno}: write `from reprieve... import ...`, which can be renamed")
