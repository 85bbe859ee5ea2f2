"""Between test ids, which are relative to a root, and files on disk."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from reprieve.waivers.ids import file_of, tidy_id


class Roots:
    """The folders that test ids start from, in order of preference."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = tuple(folders)

    def locate(self, test: str) -> Path | None:
        """The file or folder that an id names, in the first root that has it."""
        paths = (os.path.normpath(os.path.join(root, file_of(test))) for root in self.folders)
        return next(map(Path, filter(os.path.exists, paths)), None)

    def root_of(self, test: str) -> Path | None:
        """Tests of different roots have different conftests and settings, so they never share a process."""
        return next((root for root in self.folders if os.path.exists(root / file_of(test))), None)

    def ids_of(self, path: Path) -> list[str]:
        """Every id that leads to `path`, the preferred one first."""
        return self._ids(path, self.folders) or self._ids(path.resolve(), [r.resolve() for r in self.folders])

    def id_from(self, folder: Path, typed: str) -> str:
        """The id for what someone typed in `folder`: a path from there, an absolute one, or an id."""
        test = tidy_id(typed)
        file = file_of(test)
        path = Path(os.path.normpath(folder / file))
        if not os.path.exists(path) and not os.path.isabs(file):
            return test
        ids = self.ids_of(path)
        return test if not ids or file in ids else ids[0] + test[len(file) :]

    def _ids(self, path: Path, folders: Sequence[Path]) -> list[str]:
        ids = []
        for index, root in enumerate(folders):
            if path.is_relative_to(root):
                name = path.relative_to(root).as_posix()
                if not any(os.path.exists(earlier / name) for earlier in folders[:index]):
                    ids.append(name)
        return ids


def paths_to_collect(tests: Iterable[str], roots: Roots, folder: Path) -> list[str]:
    """With no paths, pytest searches as it usually does."""
    usable = set()
    for path in filter(None, map(roots.locate, set(map(file_of, tests)))):
        while "[" in as_argument(path, folder):  # pytest would take it for a parameter
            path = path.parent
        usable.add(path)
    return sorted(as_argument(path, folder) for path in usable if usable.isdisjoint(path.parents))


def selection_of(tests: Sequence[str], roots: Roots, folder: Path) -> list[str]:
    """The arguments with which a person in `folder` runs just these tests, in this order and unwaived."""
    words = ["--no-waives" if len(tests) == 1 else "--reprieve-in-order"]
    for test in tests:
        file = roots.locate(test)
        words.append(as_argument(file or folder / file_of(test), folder) + test[len(file_of(test)) :])
    return words


def as_argument(path: Path, folder: Path) -> str:
    name = os.path.relpath(path, folder)
    return os.path.join(".", name) if name.startswith(("-", "@")) else name
