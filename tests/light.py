"""Environments that hold pytest and the light plugin, and none of the command."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from tests.sandbox import unavailable

TOP = Path(__file__).parents[1]
LIGHT = TOP / "packaging/pytest-reprieve"
COMPANIONS = ("pytest-repeat", "pytest-rerunfailures", "pytest-split", "pytest-timeout", "pytest-xdist")


class End(NamedTuple):
    """One end of what the plugin supports."""

    python: str
    packages: tuple[str, ...]


ENDS = {
    "oldest": End("python3.10", ("pytest==7.4.0", "pluggy==1.2.0", "packaging==22.0")),
    "newest": End("python3.15", ("--constraint", str(TOP / "requirements-dev.txt"), "pytest")),
}


@functools.cache
def find_python(name):
    """pyenv has a shim for each of its Pythons, and only those that are switched on will start."""
    found = shutil.which(name)
    if not found or subprocess.run([found, "-c", ""], capture_output=True).returncode:
        unavailable(f"{name} is not on the PATH")
    return found


def call(*command, cwd=None):
    """Without the variables that `box` and coverage.py set."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("COVERAGE_", "PYT"))}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(project, kind, folder):
    """A wheel or an sdist, as the only file in `folder`."""
    call(sys.executable, "-m", "hatchling", "build", "--target", kind, "--directory", folder, cwd=project)
    (built,) = folder.iterdir()
    return built


def pip(python, *args):
    """Giving each environment a pip of its own would double the time that it takes to make."""
    return call(sys.executable, "-m", "pip", "--python", python, *args)


def make_environment(python, folder, *packages):
    """Its interpreter."""
    call(python, "-m", "venv", "--clear", "--without-pip", folder)
    pip(folder / "bin/python", "install", *packages)
    return folder / "bin/python"


def light_environment(name, tmp_path_factory):
    """Made once, for all of xdist's workers."""
    end, folder = ENDS[name], tmp_path_factory.getbasetemp()
    python = find_python(end.python)
    folder = (folder.parent if folder.name.startswith("popen-gw") else folder) / f"light-{name}"
    with FileLock(f"{folder}.lock"):
        if not (folder / "ready").exists():
            wheel = build(LIGHT, "wheel", tmp_path_factory.mktemp("wheel"))
            python = make_environment(python, folder, wheel, *end.packages, *COMPANIONS)
            # The tests' processes write no bytecode, and each would have pytest rewrite every plugin again.
            (folder / "test_load.py").write_text("def test_load(): pass\n")
            (folder / "waives.txt").write_text("test_load.py XFAIL\n")
            call(python, "-m", "pytest", "-n1", "--reprieve-journal=j.jsonl", "test_load.py", cwd=folder)
            (folder / "ready").touch()
    return folder
