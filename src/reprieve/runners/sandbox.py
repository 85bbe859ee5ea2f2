"""The bot's local jobs, under bubblewrap. They see the system's programs, their Python, their checkout and the GPUs."""

import glob
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from reprieve.config import Config
from reprieve.errors import ReprieveError
from reprieve.git import ask_git
from reprieve.runners import Job, checkout_of

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib*", "/sys")
# The rest of /etc is where a service's secrets are kept.
_OF_ETC = (
    "alternatives ld.so.* passwd group nsswitch.conf hosts resolv.conf localtime os-release mime.types"
    " protocols services ssl/certs ssl/openssl.cnf pki/tls/certs pki/ca-trust python3* fonts OpenCL vulkan"
)
_MOST_LINKS = 40
_GPUS = ("/dev/nvidia*", "/dev/kfd", "/dev/dri")
_HARMLESS = re.compile(
    r"(PATH|LANG|TZ|LD_LIBRARY_PATH|VIRTUAL_ENV|REPRIEVE_PLATFORM|(LC|CUDA|PYTEST)_\w+|PYTHON[A-Z_]+)$"
)
_SCRATCH = ("--tmpfs", "/tmp", "--tmpfs", "/var/tmp")
_NAMESPACES = ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev")


class Sandbox:
    """For the jobs of one checkout."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._settings = config.sandbox
        self._private = config.host.private if config.host else ()

    def variables(self) -> dict[str, str]:
        """bubblewrap itself gets no others, since its environment can be read from inside."""
        passed = self._settings.pass_env
        return {name: one for name, one in os.environ.items() if _HARMLESS.match(name) or name in passed}

    @contextmanager
    def around(self, job: Job) -> Iterator[list[str]]:
        """The command to run in its place."""
        own, top = [job.log.parent, *job.writes], checkout_of(job.folder)
        mounts = [*self._shared(), (top, "--bind"), *((path, "--ro-bind") for path in self._read_only(top))]
        try:
            yield self._command([*mounts, *((path, "--bind") for path in own)], job.folder, job.command)
        finally:
            for folder in own:
                _keep_only_plain_files(folder)
            for folder in (self._config.folder, *self._config.folder.parents):
                if top in folder.parents and os.path.lexists(folder / ".git"):  # git would obey its settings
                    _remove(folder / ".git")

    def require(self) -> None:
        command = self._command(self._shared(), Path("/"), [sys.executable, "-c", "import reprieve"])
        try:
            done = subprocess.run(command, env=self.variables(), capture_output=True, text=True, errors="replace")
        except OSError as error:
            raise ReprieveError(f"the sandbox needs bubblewrap, and bwrap cannot start: {error.strerror}") from None
        if done.returncode:
            raise ReprieveError(f"the sandbox does not work here: {done.stderr.strip()[-300:]}")

    def _command(self, mounts: list[tuple[Path, str]], folder: Path, command: Sequence[str]) -> list[str]:
        words = ["bwrap", *_NAMESPACES, *(["--share-net"] if self._settings.network else []), *_SCRATCH]
        # Outer ones first, so that each can cover a part of one before.
        for path, option in sorted(mounts, key=lambda mount: len(mount[0].parts)):
            words += [option, str(path)] if option == "--tmpfs" else [option, str(path), str(path)]
        return [*words, "--setenv", "HOME", "/tmp", "--chdir", str(folder), "--", *command]

    def _shared(self) -> list[tuple[Path, str]]:
        patterns = (*_SYSTEM, *(f"/etc/{name}" for name in _OF_ETC.split()))
        named = (self._config.python, *(start.python for start in self._config.starts), os.environ.get("VIRTUAL_ENV"))
        folders = [*(name for one in patterns for name in glob.glob(one)), sys.prefix, sys.base_prefix, *sys.path]
        folders += [one for name in filter(None, named) for one in _environments_of(Path(os.path.expanduser(name)))]
        shown = {Path(name) for name in (*folders, *self._settings.mounts) if os.path.isabs(name)} - {Path("/")}
        return [
            *((path, "--ro-bind-try") for path in sorted(shown)),
            *((Path(name), "--dev-bind-try") for one in _GPUS for name in glob.glob(one)),
            *((path, "--tmpfs") for path in self._private if path.is_dir() and path != Path("/")),
        ]

    def _read_only(self, top: Path) -> list[Path]:
        """What this process goes on to trust: git obeys the settings of a repository, and of its submodules."""
        rows = (row.partition("\t") for row in (ask_git(top, "ls-files", "--stage", "-z") or "").split("\0"))
        submodules = [top / name for facts, _, name in rows if facts.startswith("160000")]
        borrowed = top / ".git/objects/info/alternates"
        objects = map(Path, borrowed.read_text(encoding="utf-8").splitlines() if borrowed.exists() else ())
        return [
            path for path in (top / ".git", self._config.folder / ".reprieve", *submodules, *objects) if path.exists()
        ]


def outward_link(top: Path) -> Path | None:
    """A link in a checkout through which this process would read a file that is neither its own nor the system's."""
    for folder, folders, files in os.walk(top):
        for path in (Path(folder, name) for name in (*folders, *files)):
            target = Path(os.path.realpath(path)) if path.is_symlink() else None
            if target and not any(target.is_relative_to(home) for home in (top.resolve(), "/usr")):
                return path
    return None


def _environments_of(python: Path) -> list[str]:
    """`python` is an interpreter, or an environment's folder."""
    program = python / "bin/python" if python.is_dir() else python
    chain = [program]
    while chain[-1].is_symlink() and len(chain) < _MOST_LINKS:
        chain.append(Path(os.path.normpath(chain[-1].parent / chain[-1].readlink())))

    def is_an_environment(top: Path) -> bool:  # and not somebody's home, which has a `bin` too
        return (top / "pyvenv.cfg").exists() or any(top.glob("lib*/python3*/os.py"))

    homes = [
        path.parent.parent if is_an_environment(path.parent.parent) else path for path in (*chain, program.resolve())
    ]
    return [str(home) for home in homes if not any(home.is_relative_to(one) for one in ("/usr", "/bin"))]


def _keep_only_plain_files(top: Path) -> None:
    """A link would have this process read, or write, a file that the job could not."""
    for folder, folders, files in os.walk(top):
        if Path(folder) == top and "site" in folders:  # what an install step made is only read by other jobs
            folders.remove("site")
        for path in (Path(folder, name) for name in (*folders, *files)):
            if path.is_symlink() or not (path.is_file() or path.is_dir()):
                path.unlink()


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
