"""Which Python runs the tests, and what is said when pytest cannot start there."""

import site
import sys
import venv

import pytest

from reprieve.config import find_config
from reprieve.runners.interpreter import Interpreter
from tests.trials import HEALTHY, X, decisions, project, project_with_healthy, sweep, verdicts, verify


@pytest.fixture
def environment(box):
    """An empty one."""
    venv.create(folder := box.folder.parent / "env", symlinks=True)
    return folder


@pytest.fixture
def equipped(environment, box):
    """With all that this one has, and the package `only_there`."""
    (packages,) = environment.glob("lib/*/site-packages")
    box.write(packages / "ours.pth", f"import site; site.addsitedir({site.getsitepackages()[0]!r})")
    box.write(packages / "only_there.py", "")
    return environment


@pytest.mark.parametrize("way", ["flag", "setting", "active"])
def test_the_tests_run_in_their_own_environment(box, equipped, monkeypatch, way):
    source = "import only_there, subprocess\ndef test_x(): subprocess.check_call(['python', '-c', 'import only_there'])"
    project(box, source, f"{X} SKIP (B-1)", settings="python = '../env'" if way == "setting" else "")
    if way == "active":
        monkeypatch.setenv("VIRTUAL_ENV", str(equipped))
    _, tests = verify(box, X, "--no-rehearsal", *(["--python=../env/bin/python"] if way == "flag" else []))
    assert verdicts(tests) == {"test_x": "healthy"}


def test_a_tools_environment_is_never_the_tests(box, equipped, monkeypatch):
    monkeypatch.setattr(sys, "prefix", str(box.write("../tool/pipx_metadata.json", "{}").parent))
    monkeypatch.setenv("PATH", str(equipped / "bin"))
    assert Interpreter(find_config(box.folder)).path == str(equipped / "bin/python")
    (box.folder / ".venv").symlink_to(equipped)
    assert Interpreter(find_config(box.folder)).path == str(box.folder / ".venv/bin/python")


@pytest.mark.parametrize("command", [("verify", X), ("sweep",), ("run",)], ids=lambda words: words[0])
def test_a_pytest_that_cannot_start_is_an_error(box, environment, command):
    project(box, "def test_x(): pass", f"{X} XFAIL (B-1)")
    for python, words in ((environment, "pytest is not installed there"), ("nowhere/python", "there is no Python at")):
        run = box.reprieve(*command, f"--python={python}")
        assert (run.code, words in run.err) == (2, True), run
    assert "failed" not in box.reprieve("why", X).out


@pytest.mark.slow
def test_a_conftest_that_cannot_load_is_no_verdict(box):
    project_with_healthy(box, "", "sub/test_b.py::test_y SKIP (B-1)")
    box.write("sub/test_b.py", "def test_y(): pass")
    box.write("sub/conftest.py", "import not_installed")
    box.reprieve("verify", "sub").assert_refused("pytest could not start", "not_installed")
    swept = sweep(box, "--no-rehearsal")
    assert decisions(swept) == {"test_y": "keep", HEALTHY.partition("::")[2]: "release"}
    assert (swept["test_y"]["failures"], "not_installed" in swept["test_y"]["why"]) == (0, True)
