"""The Python that runs the tests, which need not be the one that runs this command."""

import json
import os
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path

from reprieve.config import Config
from reprieve.errors import ReprieveError
from reprieve.machine import installed
from reprieve.machine.scopes import Versions, dotted, release_of

_SECONDS_TO_ANSWER = 60
_MARKS_OF_A_TOOL = ("pipx_metadata.json", "uv-receipt.toml")
_IN_AN_ENVIRONMENT = ("bin/python", "Scripts/python.exe", "python.exe")
_CHECK = 'import sys\nif sys.version_info < (3, 10): sys.exit("the plugin needs Python 3.10 or later")\n'
# On a line of its own, since a .pth file may have printed before.
_ANSWER = '\nimport json\nprint("\\n" + json.dumps([installed_versions(), sys.prefix, sys.path]))'


class Interpreter:
    """The one of `--python` or the settings; else of the active environment; else this command's own."""

    def __init__(self, config: Config) -> None:
        self._folder = config.folder
        self._named = config.python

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
        try:
            versions, prefix, paths = json.loads(done.stdout.splitlines()[-1])
        except (ValueError, TypeError, IndexError):
            complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise self._refusal(complaint[:300] or "it is no Python") from None
        return versions, prefix, paths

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


def _find(name: str, folder: Path) -> str:
    """`name` is an interpreter, an environment's folder, or a command."""
    path = folder / os.path.expanduser(name)
    for candidate in (path, *(path / inner for inner in _IN_AN_ENVIRONMENT)):
        if os.path.isfile(candidate):
            return os.path.abspath(candidate)
    if found := os.path.basename(name) == name and shutil.which(name):
        return os.path.abspath(found)
    raise ReprieveError(f"there is no Python at {name}; --python, or the setting python, names the tests' interpreter")
