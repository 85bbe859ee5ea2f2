"""What trials have left on disk. A cache that one of them filled would hide a failure that needs a cold one."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from reprieve.files import state_folder
from reprieve.git import ignored_among
from reprieve.project import Project

_NOT_SEARCHED = (".git", ".reprieve", "node_modules")
# A new file of these kinds that no test is known to have written is somebody's work, unless git ignores it.
_WRITTEN_BY_PEOPLE = (".py", ".md", ".rst", ".toml", ".yml", ".yaml", ".cfg", ".ini", ".c", ".cc", ".cpp", ".cu", ".h")


class Leftovers:
    """Keeps their list in the checkout from command to command. It only ever renames them, and renames them back."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._folder = project.config.folder
        self.log = state_folder(self._folder) / "leftovers.jsonl"
        self._lock = FileLock(self.log.with_suffix(".lock"))
        with suppress(Timeout), self._lock.acquire(timeout=0):
            for path in self._logged():  # a rehearsal was killed
                _put_back(path)
        self._seen = set(self._walk())
        self._at_first = self._seen - set(map(str, self._logged()))

    def removed(self) -> set[str]:
        """What was in the checkout before the trials, and is gone."""
        return self._at_first.difference(self._walk())

    def paths(self) -> list[Path]:
        """Those that are there and that git does not track, less those that lie within another."""
        self.note_new_files()
        found = {path for path in self._logged() if os.path.lexists(path)}
        code, tracked = self._project.code, set[Path]()
        if found and code.top:
            files = [code.top / os.fsdecode(name) for name in code.tracked()]
            tracked = {
                *files,
                *(folder for parent in {file.parent for file in files} for folder in (parent, *parent.parents)),
            }
        own = (self._project.config.waivers, self._folder, *self._folder.parents)
        found = {path for path in found if path.resolve() not in tracked and path not in own}
        return sorted(path for path in found if found.isdisjoint(path.parents))

    def note_new_files(self) -> None:
        """Within the checkout. The plugin does not see what other programs write."""
        new = set(self._walk()) - self._seen
        self._seen |= new
        theirs = {path for path in new if path.endswith(_WRITTEN_BY_PEOPLE)}
        if theirs:
            theirs -= ignored_among(self._folder, theirs)
        theirs |= {str(parent) for path in theirs for parent in Path(path).parents}
        with self.log.open("a", encoding="utf-8") as log:
            log.writelines(json.dumps(path) + "\n" for path in sorted(new - theirs))

    @contextmanager
    def set_aside(self) -> Iterator[list[Path]]:
        with self._lock:
            paths = self.paths()
            try:
                for path in paths:
                    with suppress(OSError):
                        path.rename(_aside(path))
                yield paths
            finally:
                for path in paths:
                    _put_back(path)

    def close(self) -> None:
        """Forgets what is gone, since a later file of that name may be anybody's."""
        self.note_new_files()
        with suppress(Timeout), self._lock.acquire(timeout=0):
            kept = (str(path) for path in self._logged() if os.path.lexists(path))
            self.log.write_text("".join(json.dumps(path) + "\n" for path in kept), encoding="utf-8")

    def _logged(self) -> list[Path]:
        found = []
        with suppress(FileNotFoundError):
            for line in dict.fromkeys(self.log.read_bytes().splitlines()):
                with suppress(TypeError, ValueError):  # half a line, from a process that was killed
                    found.append(Path(json.loads(line)))
        return found

    def _walk(self) -> Iterator[str]:
        for folder, folders, files in os.walk(self._folder):
            is_environment = "pyvenv.cfg" in files or "conda-meta" in folders
            folders[:] = [] if is_environment else [name for name in folders if name not in _NOT_SEARCHED]
            names = (name for name in (*folders, *files) if name != "__pycache__" and not name.endswith(".pyc"))
            yield from (os.path.join(folder, name) for name in names)


def _aside(path: Path) -> Path:
    return path.with_name(f".{path.name}.reprieve-aside")


def _put_back(path: Path) -> None:
    with suppress(OSError, ValueError):
        if os.path.lexists(_aside(path)):
            _merge(_aside(path), path)


def _merge(source: Path, target: Path) -> None:
    """What the rehearsal made anew gives way to the original, and what only it made stays."""
    if source.is_dir() and not source.is_symlink() and target.is_dir():
        for child in source.iterdir():
            _merge(child, target / child.name)
        source.rmdir()
    else:
        os.replace(source, target)
