"""Nothing from the ref chooses what is run, and no pass counts because a flag was dropped."""

import time

import pytest

from reprieve.history.reproductions import Dependence, Reproduction, add_reproduction, latest_reproductions
from reprieve.plugin.flags import _TELLING_FLAGS
from reprieve.project import Project
from reprieve.results.conditions import Launch
from reprieve.sync.launches import LaunchFilter
from tests.clones import BOOM, A, B, Remote
from tests.trials import THIS_PYTHON, TWO_RUNS

KEPT = [
    ("-m", "not slow"),
    ("-Werror",),
    ("--pythonwarnings=error",),
    ("-n", "4"),
    ("--numprocesses=auto",),
    ("--dist=loadfile",),
    ("--import-mode=importlib",),
    ("--assert=plain",),
    ("--doctest-modules",),
    ("--doctest-glob=*.rst",),
    ("-o", "filterwarnings=error"),
    ("--override-ini=filterwarnings=error",),
    ("--backend",),
    ("--backend=a b",),
    ("--backend", "gpu"),
]
DROPPED = [
    ("other_test.py",),
    ("-p", "other"),
    ("-pno:reprieve",),
    ("--basetemp=data",),
    ("-c", "other.ini"),
    ("-o", "addopts=-pother"),
    ("--back=x",),
    ("-m",),
    ("-m", "@flags"),
    ("-m", "slow", "other_test.py"),
    ("--backend", "../other_test.py"),
    ("--dist=load -pother",),
    ("-n", "100000"),
]
HOSTILE = Launch(("--backend=gpu", "-pother"), (("PYTHONSTARTUP", "other.py"),), ("sh", "other.sh"))


@pytest.mark.usefixtures("remote")
def test_only_known_flags_may_be_run():
    runnable = LaunchFilter(Project.find()).runnable
    assert [one for one in KEPT + DROPPED if runnable(Launch(one)).arguments] == KEPT
    assert [runnable(Launch(one)).arguments for one in KEPT] == KEPT
    assert [flag for flag in _TELLING_FLAGS if not any(one[0].startswith(flag) for one in KEPT)] == []


def test_no_command_is_made_of_a_told_launcher_variable_or_flag(remote):
    first = remote.clone()
    first.store({B: BOOM}, launch=HOSTILE, build="")
    with first.project.open_history() as database:
        add_reproduction(database, Reproduction(A, Dependence.POLLUTED, (B, A), HOSTILE, 1, time=time.time()))
    first.sync()
    second = remote.synced_clone()
    project, report = second.project, second.results(B)[0].report
    expected = project.launch_of(None).with_recorded(["--backend=gpu"])
    assert report.launch == Launch(("--backend=gpu",))
    assert project.launch_then(report) == expected
    with project.open_history() as database:
        assert latest_reproductions(database, [A])[A].launch == expected


@pytest.mark.slow
@pytest.mark.parametrize(("flag", "is_released"), [("--backend=cpu", True), ("--override-ini=xfail_strict=1", False)])
def test_trials_without_a_flag_that_the_test_failed_under_prove_nothing(box, flag, is_released):
    box.write("reprieve.toml", TWO_RUNS)
    box.write("test_a.py", "def test_a(request): assert request.config.option.backend in (None, 'cpu')")
    box.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--backend')")
    box.waive(f"{A} SKIP (BUG-1)")
    remote = Remote(box)
    first = remote.clone()
    where = {"commit_sha": remote.head, "python": THIS_PYTHON, "platform": first.project.machine().label}
    first.store({A: BOOM}, launch=Launch((flag,)), **where)
    first.sync()
    second = remote.clone()
    assert any("--override-ini" in one for one in second.sync()["warnings"]) != is_released
    assert (f"with {flag}" in second.reprieve("sweep", "--apply", "--no-rehearsal").out) != is_released
    assert (second.lines() == []) == is_released
