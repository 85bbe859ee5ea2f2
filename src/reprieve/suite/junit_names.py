"""From JUnit's dotted class names back to pytest's ids."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from reprieve.suite.prefixes import may_be_stage
from reprieve.suite.roots import Roots

_MAX_PARTS = 40
_MOST_PARTS_OF_A_STAGE = 3
_FURTHER_FOLDERS = re.compile(r"\.(?![0-9]).*")  # a dot before a digit is part of the name, as in PY3.12
_STAGE = re.compile(r"[A-Z][\w+\[\]]*(?:-[\w+\[\]]+)+")


class JunitNames:
    """Finds the test file behind a class name, by the checkout if it can and by convention if not."""

    def __init__(self, roots: Roots, homes: Iterable[Path], stage: str | None, *, has_prefixes: bool) -> None:
        """`homes` are the folders that may have been pytest's rootdir, the likeliest first."""
        self._has_prefixes = has_prefixes
        self._roots = roots
        self._homes = list(dict.fromkeys(homes))
        self._stage = stage
        self._listings: dict[Path, dict[str, bool]] = {}
        self._file = lru_cache(maxsize=4096)(self._probe)

    def __call__(self, classname: str, file: str | None, is_pytest: bool) -> tuple[str, str | None] | None:
        """The id of the class or file, and the stage that stood before it. None if it is not Python's."""
        parts, stage = classname.split("."), None
        if len(parts) > _MAX_PARTS:
            return None
        # The checkout is the best witness. `file` is not: for an inherited test it names the base class's file.
        for start in range(min(len(parts), _MOST_PARTS_OF_A_STAGE + 1)):
            before = ".".join(parts[:start])
            if (not start or self._has_prefixes or self._may_be_stage(before)) and (
                test := self._in_checkout(parts[start:])
            ):
                return test, _FURTHER_FOLDERS.sub("", before) or None
        if len(parts) > 1 and self._may_be_stage(parts[0]) and (parts[0] == self._stage or _STAGE.fullmatch(parts[0])):
            stage, *parts = parts
        found, end = _by_file(parts, file) or _by_convention(parts, is_pytest) or (None, 0)
        return None if found is None else ("::".join((found, *parts[end:])), stage)

    def _in_checkout(self, parts: list[str]) -> str | None:
        for end in range(len(parts), 0, -1):
            if found := self._file(tuple(parts[:end])):
                return "::".join((found, *parts[end:]))
        return None

    def _may_be_stage(self, name: str) -> bool:
        first = name.partition(".")[0]
        is_folder = any(first in self._listing(home) for home in self._homes)
        is_likely = not is_folder and not _FURTHER_FOLDERS.search(name) and may_be_stage(name, has_prefixes=False)
        return name == self._stage or is_likely

    def _probe(self, parts: tuple[str, ...]) -> str | None:
        for home in self._homes:
            if path := self._below(home, parts):
                return next(iter(self._roots.ids_of(path)), path.relative_to(home).as_posix())
        return None

    def _below(self, folder: Path, parts: tuple[str, ...]) -> Path | None:
        """Any dot may have been a slash, or part of a name such as `v1.2`."""
        listing = self._listing(folder)
        if listing.get(name := ".".join(parts) + ".py") is False:
            return folder / name
        for end in range(1, len(parts)):
            if listing.get(name := ".".join(parts[:end])) and (path := self._below(folder / name, parts[end:])):
                return path
        return None

    def _listing(self, folder: Path) -> dict[str, bool]:
        if folder not in self._listings:
            try:
                self._listings[folder] = {entry.name: entry.is_dir() for entry in os.scandir(folder)}
            except OSError:
                self._listings[folder] = {}
        return self._listings[folder]


def _by_file(parts: list[str], file: str | None) -> tuple[str, int] | None:
    path = (file or "").replace("\\", "/")
    module = path.removesuffix(".py").replace("/", ".").split(".")
    return (path, len(module)) if path.endswith(".py") and parts[: len(module)] == module else None


def _by_convention(parts: list[str], is_pytest: bool) -> tuple[str, int] | None:
    """Without a checkout: the module is the last part that is named like a test file, or else not like a class."""
    numbered = list(enumerate(parts, 1))
    ends = [end for end, part in numbered if part.startswith("test_") or (is_pytest and part.endswith("_test"))]
    if is_pytest and not ends:
        ends = [end for end, part in numbered if not part[:1].isupper()]
    if not ends or not all(parts) or not (is_pytest or all(map(str.isidentifier, parts))):
        return None
    if not is_pytest and not all(part.startswith("Test") for part in parts[ends[-1] :] or [""]):
        return None  # other languages have test_ names too
    return "/".join(parts[: ends[-1]]) + ".py", ends[-1]
