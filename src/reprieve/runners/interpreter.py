"""The Python that runs the tests, which need not be the one that runs this command."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from reprieve.config import Config
from reprieve.config.settings import Start
from reprieve.errors import ReprieveError
from reprieve.files import state_folder
from reprieve.machine import installed
from reprieve.machine.scopes import Versions, dotted, release_of
from reprieve.runners import Job, Runner, one_node_of
from reprieve.runners.containers import inside
from reprieve.runners.local import local_runner
from reprieve.runners.processes import last_words
from reprieve.suite.stages import Stage

_SECONDS_TO_ANSWER = 60
_SECONDS_TO_PULL = 3600
_MARKS_OF_A_TOOL = ("pipx_metadata.json", "uv-receipt.toml")
_IN_AN_ENVIRONMENT = ("bin/python", "Scripts/python.exe", "python.exe")
# The working folder is taken off the path, or a checkout's json.py would run.
_CHECK = "import sys\nsys.path[:] = filter(None, sys.path)\n"
_CHECK += 'if sys.version_info < (3, 10): sys.exit("the plugin needs Python 3.10 or later")\n'
# On a line of its own, since a .pth file may have printed before.
_ANSWER = '\nimport json\nprint("\\n" + json.dumps([installed_versions(), sys.prefix, sys.path]))'


class Interpreter:
    """The one of `--python` or the settings; else of the active environment; else this command's own."""

    def __init__(self, config: Config, named: str | None = None) -> None:
        self._folder = config.folder
        self._named = named or config.python

    @cached_property
    def path(self) -> str:
        """Links are not followed, since that would leave a virtual environment."""
        if self._named:
            return _find(self._named, self._folder)
        active = os.environ.get("VIRTUAL_ENV")
        if active and os.path.realpath(active) != os.path.realpath(sys.prefix):
            return _find(os.path.abspath(active), self._folder)
        if any(Path(sys.prefix, name).exists() for name in _MARKS_OF_A_TOOL):  # no project's packages are in there
            on_the_path = "python" if shutil.which("python") else "python3"
            return _find(".venv" if (self._folder / ".venv").is_dir() else on_the_path, self._folder)
        return sys.executable

    @property
    def is_own(self) -> bool:
        return self.path == sys.executable

    @property
    def versions(self) -> Versions:
        return self._description[0]

    @property
    def outside_paths(self) -> list[Path]:
        """Where it imports from besides its environment, as after an editable install."""
        _, prefix, paths = self._description
        return [Path(one) for one in paths if one and not Path(one).resolve().is_relative_to(Path(prefix).resolve())]

    @cached_property
    def _description(self) -> tuple[Versions, str, list[str]]:
        if self.is_own:
            return installed.installed_versions(), sys.prefix, sys.path
        script = _CHECK + Path(installed.__file__).read_text(encoding="utf-8") + _ANSWER
        answer, complaint = self._ask(script)
        try:
            versions, prefix, paths = json.loads(
                next(one for one in answer.splitlines()[::-1] if one.startswith(b"[{"))
            )
        except (ValueError, StopIteration):
            raise self._refusal(complaint[:300] or "it is no Python") from None
        return versions, prefix, paths

    def _ask(self, script: str) -> tuple[bytes, str]:
        """What it prints, and the last that it complains of."""
        try:
            done = subprocess.run(
                [self.path, "-"],
                cwd=self._folder,
                input=script.encode(),
                capture_output=True,
                timeout=_SECONDS_TO_ANSWER,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise self._refusal(getattr(error, "strerror", "it does not answer")) from None
        return done.stdout, done.stderr.decode(errors="replace").strip().rpartition("\n")[2]

    @property
    def minor_version(self) -> tuple[int, ...]:
        return sys.version_info[:2] if self.is_own else release_of(self.versions[installed.PYTHON])[:2]

    @property
    def python(self) -> str:
        """As results record it."""
        return dotted(self.minor_version)

    @property
    def pytest(self) -> tuple[str, ...]:
        """The command that starts it."""
        self.require_plugin()
        return self.path, "-m", "pytest"

    def require_plugin(self) -> None:
        if not self.is_own and "pytest" not in self.versions:
            raise self._refusal("pytest is not installed there")
        if not self.is_own and self.versions.keys().isdisjoint(("reprieve", "pytest-reprieve")):
            raise self._refusal("the plugin is not installed there; install pytest-reprieve")

    @property
    def variables(self) -> dict[str, str]:
        """So that a test or a build that calls `python`, or a script of the project's, gets this environment's."""
        if self.is_own:
            return {}
        return {"PATH": os.pathsep.join(filter(None, (os.path.dirname(self.path), os.environ.get("PATH"))))}

    def _refusal(self, cause: str) -> ReprieveError:
        return ReprieveError(f"pytest cannot start with {self.path}: {cause} (--python names another interpreter)")


class _AskedByJob(Interpreter):
    """It tells its versions in a job on its stage's hardware, where its tests will run."""

    def __init__(self, config: Config, named: str | None, stage: Stage | None, runner: Callable[[], Runner]) -> None:
        super().__init__(config, named)
        self._config = config
        self._stage = stage or Stage("")
        self._runner = runner

    def _ask(self, script: str) -> tuple[bytes, str]:
        command = [*(inside(self._config, self._stage.image) if self._stage.image else ()), self.path, "-c", script]
        with tempfile.TemporaryDirectory(dir=state_folder(self._folder)) as folder:
            log, runner = Path(folder, "output.log"), self._runner()
            resources = one_node_of(self._stage)
            resources = resources if runner.is_remote else resources._replace(gpus=None)
            job = Job("python", command, self._folder, log, {}, resources, _SECONDS_TO_PULL)
            ending = runner.run(job, threading.Event(), lambda is_running: False)
            return log.read_bytes() if log.exists() else b"", ending.lost or last_words(log)


class _Elsewhere(_AskedByJob):
    """In an image or on a worker, so this machine cannot look for it."""

    @cached_property
    def path(self) -> str:
        if not self._named:
            return sys.executable  # a worker puts its own in this one's place
        is_a_folder = not self._stage.image and not os.path.basename(self._named).startswith(("python", "pypy"))
        name = os.path.join(self._named, "bin/python") if is_a_folder else self._named
        return str(self._folder / name) if "/" in name else name

    @property
    def is_own(self) -> bool:
        return False

    @property
    def outside_paths(self) -> list[Path]:
        return []

    @property
    def variables(self) -> dict[str, str]:
        return {}

    def require_plugin(self) -> None:
        """A container is given it, and a job on a worker says what it lacks."""

    def _refusal(self, cause: str) -> ReprieveError:
        where = f"in the image {self._stage.image}" if self._stage.image else "on a worker"
        return ReprieveError(f"pytest cannot start with {self.path} {where}: {cause}")


class Interpreters:
    """All that a project's tests run with. Each is asked for its versions at most once."""

    def __init__(self, config: Config) -> None:
        self.runner: Runner = local_runner(config, 1)
        self._config = config
        self._is_elsewhere = config.runner.kind == "workers"
        self._known: dict[object, Interpreter] = {}
        self.usual = Interpreter(config._replace(python=None)) if self._is_elsewhere else self._here(None)

    def of(self, start: Start, stage: Stage | None) -> Interpreter:
        if not (self._is_elsewhere or (stage and stage.image)):
            return self._here(start.python)
        named = start.python or (self._config.container.python if stage and stage.image else None)
        key = named, stage and (stage.image, stage.processor, self._is_elsewhere and stage.platform)
        return self._known.setdefault(key, _Elsewhere(self._config, named, stage, lambda: self.runner))

    def _here(self, named: str | None) -> Interpreter:
        if self._config.is_sandboxed:  # it may be one that the checkout brings
            return self._known.setdefault(named, _AskedByJob(self._config, named, None, lambda: self.runner))
        return self._known.setdefault(named, Interpreter(self._config, named))


def _find(name: str, folder: Path) -> str:
    """`name` is an interpreter, an environment's folder, or a command."""
    path = folder / os.path.expanduser(name)
    for candidate in (path, *(path / inner for inner in _IN_AN_ENVIRONMENT)):
        if os.path.isfile(candidate):
            return os.path.abspath(candidate)
    if found := os.path.basename(name) == name and shutil.which(name):
        return os.path.abspath(found)
    raise ReprieveError(f"there is no Python at {name}; --python, or the setting python, names the tests' interpreter")
