"""What each release left behind, and a scratch checkout with all of it put back."""

import io
import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from reprieve.cli.main import main
from tests.sandbox import QUICK_START, Run, Sandbox

# What the stored files have in place of the recording machine's own.
HOME, PYTHON, FORGE = "/srv/ci", "/opt/python", "https://git.example.com"
REPOSITORY = "tester/project"

_FOREIGN_VARIABLES = (
    *("PYTEST_", "PYTHONHASHSEED", "REPRIEVE_", "CUDA_", "SLURM"),
    *("GIT", "CI_", "BRANCH_NAME", "CHANGE_", "BUILD_NUMBER"),
)
_VARIABLES = {
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    "PYTEST_ADDOPTS": "-p no:unraisableexception",
    "PYTHONPATH": QUICK_START,
    "PYTHONDONTWRITEBYTECODE": "1",
    "COLUMNS": "200",
    "TZ": "UTC",
    "REPRIEVE_PLATFORM": "CPU",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "Author One" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "one@example.com" for role in ("AUTHOR", "COMMITTER")},
}


class Release:
    """`stored/` has the files that it wrote or read, and `answers/` what it said about them."""

    def __init__(self, folder):
        self.name = folder.name
        self.stored = folder / "stored"
        self.answers = folder / "answers"

    def pinned(self, name):
        return json.loads((self.answers / f"{name}.json").read_bytes())

    def read(self, name):
        return (self.stored / name).read_text(encoding="utf-8")

    def copy_files(self, checkout):
        for path in self.stored.iterdir():
            checkout.write(f"../stored/{path.name}", checkout.local(self.read(path.name)).encode())


RELEASES = [Release(path.parent) for path in sorted(Path(__file__).parent.glob("*/answers"))]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def _corrected(title, case):
    """The snapshots stay as they were recorded. A wrong answer in one is put right here, with the reason."""
    # 0.1.0 counted a test that missed its performance gate as passed, though it stored it as failed.
    missed_gate = {"passed": 2, "failed": 2}
    if title == "ingest knows the journal":
        case["json"] |= missed_gate
        case["json"]["reports"][0] |= missed_gate
    elif title == "POST /api/v1/reports?run=17 run.jsonl":
        case["json"]["counts"] |= missed_gate
    elif title == "sweep counts the stored trials":  # 0.1.0 released on stored evidence without a single run
        for waiver in case["json"]["waivers"]:
            waiver["runs"] = waiver["runs"] or int(bool(waiver["freed"]))
    elif title == "GET /api/v1/tests?q=cache":  # 0.1.0 missed a test that only the list has
        case["json"]["items"].insert(0, "tests/test_cache.py::test_gone")
    elif title.startswith("GET /api/v1/runs/") or title == "triage of a stored journal":
        for cause in case["json"].get("causes") or case["json"].get("groups") or ():
            cause["command"] = cause["command"] and _corrected_command(cause["command"])
    return case


def _corrected_command(command):
    """0.1.0 named the bot's own copy of a file, and had a missed gate repeated by pytest alone, where it passes."""
    command, journal = command.replace("../work/view/", ""), ".reprieve/again.jsonl"
    if not command.endswith("::test_slow"):
        return command
    measuring = command.replace("--no-waives", f"--reprieve-journal={journal} --no-waives")
    return f"({measuring}) && reprieve perf {journal} --platform CPU"


def each_case(name, **options):
    """Runs a test on every named case in every release's answers of that name."""
    cases = [
        pytest.param(release, _corrected(title, case), id=f"{release.name}: {title}")
        for release in RELEASES
        for title, case in release.pinned(name).items()
    ]
    assert cases, f"no release has answers for {name}"
    return pytest.mark.parametrize(("release", "case"), cases, **options)


class Checkout(Sandbox):
    """Unlike `box`, it works outside a test too."""

    def __init__(self, home):
        super().__init__(home / "project", capsys=None)
        self.home = home
        self.history = self.folder / ".reprieve/history.db"

    def reprieve(self, *args):
        with (
            redirect_stdout(io.StringIO()) as out,
            redirect_stderr(io.StringIO()) as err,
            pytest.raises(SystemExit) as ending,
        ):
            main([str(arg) for arg in args])
        return Run(ending.value.code or 0, self.portable(out.getvalue()), self.portable(err.getvalue()))

    def portable(self, text):
        return text.replace(str(self.home), HOME).replace(sys.executable, PYTHON)

    def local(self, text):
        return text.replace(HOME, str(self.home)).replace(PYTHON, sys.executable)

    def sql(self, statement):
        with closing(sqlite3.connect(self.history, timeout=60, isolation_level=None)) as connection:
            connection.row_factory = sqlite3.Row
            return [dict(row) for row in connection.execute(statement)]


@contextmanager
def empty_checkout(home):
    """It is the working directory, and nothing in the environment depends on the machine."""
    checkout = Checkout(home.resolve())
    checkout.folder.mkdir(parents=True)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(checkout.folder)
            for name in [name for name in os.environ if name.startswith(_FOREIGN_VARIABLES)]:
                patch.delenv(name)
            for name, value in _VARIABLES.items():
                patch.setenv(name, value)
            time.tzset()
            yield checkout
    finally:
        time.tzset()


@contextmanager
def restored(release, home, branch="main"):
    """The project as the release left it, with the same commit ids. The other files are in `../stored`."""
    with empty_checkout(home) as checkout:
        checkout.git("init", "--quiet", "--template=", "--initial-branch=main")
        subprocess.run(["git", "fast-import", "--quiet"], input=release.read("repository.txt").encode(), check=True)
        checkout.git("checkout", "--quiet", branch)
        subprocess.run(["sh", "build.sh"], check=True)
        release.copy_files(checkout)
        checkout.write(".reprieve/last-build.json", checkout.local(release.read("last-build.json")))
        with closing(sqlite3.connect(checkout.history)) as connection:
            connection.executescript("PRAGMA synchronous = OFF;" + checkout.local(release.read("history.sql")))
        yield checkout
