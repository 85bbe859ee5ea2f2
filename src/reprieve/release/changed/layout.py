"""Where pytest looks for tests, as far as its settings tell."""

import os
import re
from fnmatch import fnmatch
from pathlib import Path

from reprieve.config import Config
from reprieve.results.conditions import ADDOPTS
from reprieve.suite.pytest_settings import PytestSettings, find_pytest_settings

_NEVER_SEARCHED = ["*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv", "{arch}"]


class Layout:
    """It only narrows down the files that pytest is asked about. Names are from the top of the repository."""

    def __init__(self, config: Config, top: Path) -> None:
        self._top = top
        self._roots = [root.resolve() for root in config.roots]
        homes = dict.fromkeys([*self._roots, config.folder.resolve()])
        found = [find_pytest_settings(home) or PytestSettings(home, {}) for home in homes]
        self._python_files = [word for one in found for word in one.words("python_files", ["test_*.py", "*_test.py"])]
        self._never_searched = [word for one in found for word in one.words("norecursedirs", _NEVER_SEARCHED)]
        flags = [word for one in found for word in one.words("addopts", [])]
        flags_text = " ".join([*flags, *config.pytest_args, os.environ.get(ADDOPTS, "")])
        self._doctest_files = re.findall(r"--doctest-glob[= ]['\"]?([^\s'\"]+)", flags_text) or ["test*.txt"]
        self.has_doctest_modules = "--doctest-modules" in flags_text
        self.plugins = re.findall(r"(?:^|\s)-p ?([\w.]+)(?!\S)", flags_text)
        paths = [one.folder / name for one in found for name in one.words("pythonpath", [])]
        self.search_path = [os.path.relpath(path, top) for path in (*homes, config.folder.resolve() / "src", *paths)]

    def is_test_file(self, name: str) -> bool:
        return name.endswith(".py") and _matches(name, self._python_files)

    def is_doctest_file(self, name: str) -> bool:
        return not name.endswith(".py") and _matches(name, self._doctest_files)

    def is_searched(self, name: str) -> bool:
        path = self._top / name
        root = next((root for root in self._roots if path.is_relative_to(root)), None)
        folders = [folder for folder in path.parents if root and root in folder.parents]
        return root is not None and not any(
            _matches(folder.as_posix(), self._never_searched) or (folder / "pyvenv.cfg").exists() for folder in folders
        )


def _matches(name: str, patterns: list[str]) -> bool:
    """As pytest matches: a pattern with no slash is for the last part of the name."""
    last = name.rpartition("/")[2]
    return any(fnmatch(f"/{name}", f"*/{one}") if "/" in one else fnmatch(last, one) for one in patterns)
