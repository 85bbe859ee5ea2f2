"""What the builds have made, with a checksum for each file, and its way to other machines.

A build's outputs stay in the checkout. Those of a build for one processor are moved to a folder of that processor's,
since the next such build makes files of the same names.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import quote

from reprieve.config import Config
from reprieve.config.settings import Build
from reprieve.errors import ReprieveError, place
from reprieve.files import read_bytes, replace_file, state_folder
from reprieve.machine import Machine
from reprieve.suite.stages import Stage

_VERSION = 1
_MANIFEST, _FILES = "manifest.json", "files"


class Manifest(NamedTuple):
    """One build's outputs."""

    source: str | None  # a digest of the tracked files and of the build's settings
    sha256: dict[str, str]  # by path
    executable: list[str]  # many stores for artifacts drop that bit
    version: int = _VERSION


def processor_of(stage: Stage | None) -> str:
    return (stage and stage.processor) or ("aarch64" if "aarch64" in Machine({}).facts else "x86_64")


def require_checksums(checksums: Mapping[str, str]) -> None:
    for name, wanted in checksums.items():
        if not os.path.isfile(name):
            raise ReprieveError(f"the build's output {place(Path(name))} is missing")
        if (found := sha256_of(Path(name))) != wanted:
            raise ReprieveError(f"{place(Path(name))} has the wrong checksum: sha256 {found[:12]}, not {wanted[:12]}")


class Outputs:
    """Of the last builds in one checkout."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._home = state_folder(config.folder) / "outputs"

    def folder_for(self, stage: Stage) -> Path:
        processors = {build.cpu for build in self._config.builds if build.outputs}
        if processors and processors.isdisjoint((None, processor_of(stage))):
            raise ReprieveError(f"no build is for its processor, {processor_of(stage)}")
        return self._home / processor_of(stage) if any(processors) else self._config.folder

    def checksums_for(self, stage: Stage) -> dict[str, str]:
        builds = (one for one in self._config.builds if one.cpu in (None, processor_of(stage)) and self.is_known(one))
        return {str(self._folder(one) / name): sha for one in builds for name, sha in self._own(one).sha256.items()}

    def files_for(self, stage: Stage) -> list[Path]:
        """Also while the builds are under way, and have no checksums yet."""
        builds = (one for one in self._config.builds if one.cpu in (None, processor_of(stage)))
        return [self._folder(one) / name for one in builds for name in self._names(one, self._folder(one))]

    def paths_of(self, build: Build, folder: Path | None = None) -> list[Path]:
        """Its files and folders, as they are now."""
        named = {path for name in build.outputs for path in (folder or self._folder(build)).glob(name)}
        named = set(filter(self._may_be_read, named))
        return sorted(
            named | {inner for path in named for inner in path.rglob("*") if "__pycache__" not in inner.parts}
        )

    def is_known(self, build: Build) -> bool:
        return self._manifest_path(build).exists()

    def forget(self, builds: list[Build]) -> None:
        for build in builds:
            self._manifest_path(build).unlink(missing_ok=True)
            if build.cpu:
                shutil.rmtree(self._home / build.cpu, ignore_errors=True)

    @contextmanager
    def set_aside(self, builds: list[Build], tracked: Container[Path]) -> Iterator[Callable[[], None]]:
        """Or an older output would pass for one that a build no longer makes. Yields a way to put them back.

        Folders stay, since an incremental build needs them.
        """
        folder, moved = self._config.folder, dict[Path, Path]()
        found = {path for build in builds for name in build.outputs for path in folder.glob(name) if path.is_file()}
        found = {path for path in found if path.parent.resolve().is_relative_to(folder.resolve())}

        def put_back() -> None:
            for path in (path for path in moved if not os.path.lexists(path) and path.parent.is_dir()):
                shutil.move(moved[path], path)

        with TemporaryDirectory(dir=self._home.parent) as aside:
            try:
                with _as_own_error():
                    for number, path in enumerate(one for one in found if one.resolve() not in tracked):
                        moved[path] = Path(shutil.move(path, Path(aside, str(number))))
                yield put_back
            except BaseException:
                put_back()
                raise

    def collect(self, build: Build) -> None:
        """From the checkout, where the build has just run."""
        with _as_own_error():
            for name in self._names(build, self._config.folder) if build.cpu else ():
                _copy(self._config.folder / name, self._folder(build) / name)
            for name in self._names(build, self._config.folder) if build.cpu else ():
                (self._config.folder / name).unlink(missing_ok=True)

    def note(self, build: Build, source: str | None) -> None:
        folder = self._folder(build)
        with _as_own_error():
            sums = {name: sha256_of(folder / name) for name in self._names(build, folder)}
            manifest = Manifest(source, sums, [name for name in sums if os.access(folder / name, os.X_OK)])
            self._home.mkdir(exist_ok=True)
        replace_file(self._manifest_path(build), json.dumps(manifest._asdict(), indent=1).encode())

    def send(self, build: Build, store: Path) -> None:
        """The manifest goes last, so that half a copy is none."""
        target = store / _file_name(build)
        with _as_own_error():
            (target / _MANIFEST).unlink(missing_ok=True)
            shutil.rmtree(target / _FILES, ignore_errors=True)
            for name in self._own(build).sha256:
                _copy(self._folder(build) / name, target / _FILES / name)
            _copy(self._manifest_path(build), target / _MANIFEST)

    def receive(self, build: Build, store: Path, source: str | None) -> None:
        origin, folder = store / _file_name(build), self._folder(build)
        if not os.path.isfile(origin / _MANIFEST):
            raise ReprieveError(f"{place(store)} has no outputs of it; `reprieve run --build-to` writes them")
        manifest = _read(origin / _MANIFEST)
        if source is None or manifest.source != source:
            raise ReprieveError(f"its outputs in {place(store)} are not from this checkout's tracked files")
        require_checksums({str(origin / _FILES / name): sha for name, sha in manifest.sha256.items()})
        if strangers := [name for name in self._names(build, folder) if name not in manifest.sha256 and not build.cpu]:
            raise ReprieveError(f"{strangers[0]} is left from another build, and would pass for an output; remove it")
        with _as_own_error():
            for name in manifest.sha256:
                _copy(origin / _FILES / name, folder / name)
                (folder / name).chmod(0o755 if name in manifest.executable else 0o644)

    def _names(self, build: Build, folder: Path) -> list[str]:
        return [
            path.relative_to(folder).as_posix()
            for path in self.paths_of(build, folder)
            if path.is_file() and self._may_be_read(path)
        ]

    def _may_be_read(self, path: Path) -> bool:
        """A link must not hand a job one of the server's files."""
        return not self._config.keeps_code_away or path.resolve().is_relative_to(self._config.folder.resolve())

    def _folder(self, build: Build) -> Path:
        return self._home / build.cpu if build.cpu else self._config.folder

    def _manifest_path(self, build: Build) -> Path:
        return self._home / f"{_file_name(build)}.json"

    def _own(self, build: Build) -> Manifest:
        return _read(self._manifest_path(build))


def _file_name(build: Build) -> str:
    return quote(build.name, safe="").replace(".", "%2E")


def _read(path: Path) -> Manifest:
    try:
        given = json.loads(read_bytes(path))
        if given["version"] > _VERSION:
            raise ReprieveError("these outputs are from a newer release; upgrade Reprieve", path)
        sums = {name: str(sha) for name, sha in given["sha256"].items()}
        manifest = Manifest(given["source"], sums, list(given["executable"]))
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise ReprieveError("not a list of a build's outputs", path) from None
    if outside := [name for name in sums if name.startswith("/") or {"..", ".git"} & set(PurePosixPath(name).parts)]:
        raise ReprieveError(f"the output {outside[0]} is outside the project", path)
    return manifest


def paths_under(folder: Path, patterns: Iterable[str]) -> set[Path]:
    """What the globs name, with all that is in the folders among them."""
    named = {path for pattern in patterns for path in folder.glob(pattern)}
    return named.union(*(path.rglob("*") for path in named))


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    target.unlink(missing_ok=True)  # or a link would lead the copy elsewhere
    shutil.copy(source, target)


@contextmanager
def _as_own_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ReprieveError(f"a build's outputs cannot be kept: {error}") from None
