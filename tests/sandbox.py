"""A scratch project, and the real tools to run in it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import pytest

from reprieve.cli.main import main

QUICK_START = str(Path(__file__).parent / "quick_start")


@dataclass
class Run:
    code: int
    out: str
    err: str
    outcomes: dict | None = None  # pytest's own word on each test, by name

    @property
    def json(self):
        return json.loads(self.out)

    def assert_refused(self, *words):
        assert self.code == 2, self
        assert len(self.err.splitlines()) == 1, self.err
        for word in words:
            assert word in self.err


class Sandbox:
    def __init__(self, folder, capsys):
        self.folder = folder
        self.python = sys.executable  # that runs pytest
        self._capsys = capsys

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).lstrip("\n").encode())
        return path

    def waive(self, *lines):
        return self.write("waives.txt", "".join(line + "\n" for line in lines).encode())

    def lines(self, name="waives.txt"):
        return (self.folder / name).read_text(encoding="utf-8").splitlines()

    def reprieve(self, *args):
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main([str(arg) for arg in args])
        return Run(ending.value.code or 0, *self._capsys.readouterr())

    def reprieve_on_a_full_disk(self, *args):
        return self.run("sh", "-c", 'ulimit -f 0 && exec "$@"', "sh", sys.executable, "-m", "reprieve", *args)

    def pytest(self, *args, plugins=(), **variables):
        report = self.folder.parent / "report.xml"
        report.unlink(missing_ok=True)
        loaded = [word for plugin in ("reprieve", *plugins) for word in ("-p", plugin)]
        run = self.run(self.python, "-m", "pytest", *loaded, f"--junitxml={report}", "-ra", *args, **variables)
        if report.exists():
            run.outcomes = {case.get("name"): _outcome(case) for case in ElementTree.parse(report).iter("testcase")}
        return run

    @property
    def pytest_version(self):
        if self.python == sys.executable:
            return pytest.version_tuple
        return tuple(json.loads(self.run(self.python, "-c", "import pytest; print([*pytest.version_tuple[:2]])").out))

    def require_pytest(self, major, reason):
        if self.pytest_version < (major,):
            pytest.skip(f"{reason} came with pytest {major}")

    def run(self, *command, **variables):
        done = subprocess.run(
            list(map(str, command)), env={**os.environ, **variables}, capture_output=True, text=True, timeout=200
        )
        return Run(done.returncode, done.stdout, done.stderr)

    def start(self, module, *args):
        command = [self.python if module == "pytest" else sys.executable, "-m", module, *map(str, args)]
        heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores them
        return subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=heed_interrupts
        )

    def git(self, *args, **variables):
        run = self.run("git", *args, **variables)
        assert run.code == 0, run
        return run.out.strip()

    def commit(self, message="Change", **variables):
        if not (self.folder / ".git").exists():
            self.git("init", "--quiet", "--initial-branch=main")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message, **variables)
        return self.git("rev-parse", "HEAD")


def _outcome(case):
    for child in case:
        if child.tag == "skipped":
            return "xfailed" if child.get("type") == "pytest.xfail" else "skipped"
        if child.tag in ("failure", "error"):
            return "failed"
    return "passed"


def assert_fields(record, **expected):
    """Only the named keys are compared, and a failure names those that differ."""
    __tracebackhide__ = True
    wrong = [f"{key} is {record[key]!r}, not {value!r}" for key, value in expected.items() if record[key] != value]
    assert not wrong, f"{'; '.join(wrong)}\nin {record}"


def wait_for(condition, seconds=120, pause=0.02):
    deadline = time.monotonic() + seconds
    while (asked := time.monotonic()) and not condition():
        assert asked < deadline, "waited in vain"
        # A dear question must leave the processor to what it waits for.
        time.sleep(max(pause, min(0.5, 8 * (time.monotonic() - asked))))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_running(pid):
    try:
        os.kill(pid, 0)
        # A container with no init process leaves ended orphans as zombies.
        return not Path("/proc").exists() or ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def require_program(name):
    if found := shutil.which(
        name, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
    ):
        return found
    return unavailable(f"{name} is not installed")


def unavailable(reason):
    """Skip on a developer's machine, and fail in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
