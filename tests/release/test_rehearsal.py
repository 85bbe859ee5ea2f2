"""An edit is tried in the real suite before it is made. Beside each broken test, a healthy one is released."""

import tempfile

import pytest

from tests.pipelines import suite
from tests.sandbox import assert_fields
from tests.server import Server
from tests.trials import (
    HEALTHY,
    TWO_RUNS,
    X,
    each_command,
    ordinary_run,
    project,
    project_with_healthy,
    release,
    runs_needed,
    sweep,
    verdicts,
    verify,
)

pytestmark = pytest.mark.slow

LINE = f"{X} SKIP (B-1)"
POLLUTED = "import os\ndef test_sets(): os.environ['X'] = '1'\ndef test_x(): assert 'X' not in os.environ"


@each_command
def test_a_test_that_fails_only_in_its_suite_is_kept_and_its_polluter_named(box, command):
    project_with_healthy(box, POLLUTED, LINE)
    found = release(box, command)
    assert box.lines() == [LINE]
    assert "polluted by test_a.py::test_sets" in found.out
    assert "polluted by test_a.py::test_sets" in box.reprieve("why", X).out
    assert runs_needed() >= 2


@each_command
def test_a_test_that_breaks_a_later_one_is_kept(box, command):
    source = "import os\ndef test_x(): os.environ['X'] = '1'\ndef test_later(): assert 'X' not in os.environ"
    project_with_healthy(box, source, LINE)
    found = release(box, command)
    assert box.lines() == [LINE]
    assert "test_a.py::test_later fails in the rehearsal" in found.out
    with Server(box.folder) as server:
        for _ in ("after the rehearsal", "and after passes by itself"):
            (row,) = server.get("api/v1/waivers").json()["items"]
            assert (row["state"], "test_later fails" in row["evidence"][0]["error"]) == ("failing", True)
            verify(box, X, "--no-rehearsal")
        box.write("test_a.py", "def test_x(): pass")
        box.commit()
        verify(box, X, "--no-rehearsal")
        assert server.get("api/v1/waivers").json()["items"][0]["state"] == "ready"


def test_of_two_waived_tests_that_cannot_both_be_back_one_is_released(box):
    project_with_healthy(box, POLLUTED, "test_a.py::test_sets SKIP (B-1)", LINE)
    release(box, "verify", "--isolate")
    assert box.lines() == [LINE]
    assert box.pytest().code == 0


def test_a_test_that_spoils_the_exit_of_its_suite_is_kept(box):
    source = (
        "import atexit, os\ndef test_x(): os.environ['X'] = '1'\n"
        "def test_later(): atexit.register(lambda: 'X' in os.environ and os.abort())"
    )
    project_with_healthy(box, source, LINE)
    release(box, "sweep")
    assert box.lines() == [LINE]


@pytest.mark.parametrize("is_in_checkout", [True, False], ids=["in the checkout", "elsewhere"])
def test_a_cache_that_an_earlier_trial_filled_does_not_hide_the_failure(box, request, is_in_checkout):
    elsewhere = tempfile.TemporaryDirectory()  # what lies in pytest's own temporary folders is never a leftover
    request.addfinalizer(elsewhere.cleanup)
    cache = "cache/kernels" if is_in_checkout else f"{elsewhere.name}/cache/kernels"
    source = (
        f"import pathlib\ndef test_x():\n    path = pathlib.Path({cache!r})\n    was_warm = path.exists()\n"
        "    path.parent.mkdir(exist_ok=True)\n    path.touch()\n    assert was_warm"
    )
    project_with_healthy(box, source, LINE)
    assert verify(box, X, "--jobs=1")[1]["test_x"]["verdict"] == "failing"
    release(box, "sweep")
    assert box.lines() == [LINE]
    assert (box.folder / cache).exists()


def test_a_failure_that_is_there_without_the_edit_blocks_nothing(box):
    project_with_healthy(box, "def test_red(): assert 0")
    run = verify(box, HEALTHY, "--apply")[0]
    assert (run.code, run.json["rehearsed"], box.lines()) == (0, True, [])
    assert "1 failure that the edit did not cause" in run.err


@each_command
def test_the_report_says_when_there_was_no_rehearsal(box, command):
    project_with_healthy(box, POLLUTED, LINE)
    found = box.reprieve(*command, "--no-rehearsal", "--json")
    assert (len(found.json["removed"]), found.json["rehearsed"]) == (2, False)
    assert "not rehearsed (--no-rehearsal)" in found.err


def test_one_rehearsal_runs_only_the_stages_of_the_freed_tests(box):
    stages = {"CPU-1": {"tests": "sets x"}, "CPU-2": {"tests": "beside ok also"}, "CPU-3": {"tests": "far"}}
    bodies = {"sets": "os.environ['X'] = '1'", "x": "assert 'X' not in os.environ"}
    suite(box, stages, TWO_RUNS, **bodies, beside="pass", ok="pass", also="pass", far="pass")
    box.waive("test_a.py::test_ok SKIP", "test_a.py::test_also SKIP")
    box.commit()
    sweep(box, "--apply")
    assert box.lines() == []
    assert [box.lines("../ran").count(f"test_{name}") for name in ("beside", "sets", "far")] == [1, 0, 0]

    box.waive(LINE)
    box.commit()
    assert_fields(sweep(box, "--apply")["test_x"], decision="keep", failures=1)


SETS = "import os\ndef test_x(): os.environ['X'] = '1'"
VICTIM = "import os\ndef test_victim(): assert 'X' not in os.environ"


def test_a_test_that_fails_here_anyway_does_not_hide_a_new_way_of_failing(box):
    box.write("test_b.py", f"{VICTIM}; raise OSError('only CI has the service')")
    project_with_healthy(box, SETS, LINE)
    release(box, "verify")
    assert box.lines() == [LINE]


def test_the_order_in_which_ci_names_its_files_is_rehearsed(box):
    box.write("test_0.py", VICTIM)
    project_with_healthy(box, SETS, LINE)
    ordinary_run(box, "test_a.py", "test_0.py")
    release(box, "sweep")
    assert box.lines() == [LINE]


def test_a_test_outside_the_suite_is_rehearsed_with_its_folder(box):
    box.write("pytest.ini", "[pytest]\ntestpaths = test_a.py")
    box.write("more/test_b.py", SETS)
    box.write("more/test_c.py", VICTIM)
    box.write("more/test_d.py", "def test_d(): pass")
    project(box, "def test_a(): pass", "more/test_b.py SKIP (B-1)", "more/test_d.py SKIP (B-1)")
    found = release(box, "verify")
    assert box.lines() == ["more/test_b.py SKIP (B-1)"]
    assert "rehearsed only with their neighbours, as no stage or suite here runs them: more/test_d.py" in found.err


def test_a_machine_with_no_name_rehearses_in_the_stages_that_need_no_hardware(box):
    box.write("test_b.py", VICTIM)
    box.write("stages.yml", "stages: {unit: {tests: [.]}, other: {tests: [test_b.py]}}")
    project(box, SETS, LINE)
    release(box, "verify")
    assert box.lines() == [LINE]


def test_a_test_that_failed_under_xdist_is_rehearsed_under_it(box):
    box.write("pytest.ini", "[pytest]\naddopts = -p xdist")
    project_with_healthy(box, "def test_x(request): assert not hasattr(request.config, 'workerinput')", LINE)
    ordinary_run(box, "--no-waives", "-n", "1")
    release(box, "verify")
    assert box.lines() == [LINE]


@pytest.mark.parametrize("cache", ["__pycache__/kernel.nbi", "build/kernel.cu"])
def test_a_cache_is_set_aside_whatever_it_looks_like(box, cache):
    source = (
        f"import os\ndef test_x():\n    was_warm = os.path.exists({cache!r})\n"
        f"    os.system('mkdir -p __pycache__ build; touch {cache}')\n    assert was_warm"
    )
    project_with_healthy(box, source, LINE)
    box.write(".git/info/exclude", "build/")
    verify(box, X, "--jobs=1")
    release(box, "sweep")
    assert box.lines() == [LINE]


def test_a_known_polluter_is_kept_though_the_suite_happens_to_run_it_last(box):
    box.write("test_0.py", VICTIM)
    project_with_healthy(box, SETS, LINE)
    box.pytest("--no-waives", "test_a.py", "test_0.py", "--reprieve-journal=../run.jsonl")
    assert box.reprieve("reproduce", "test_0.py::test_victim", "../run.jsonl").code == 0
    release(box, "sweep")
    assert box.lines() == [LINE]


def test_a_test_on_parole_that_breaks_another_is_sent_back(box):
    box.write("test_b.py", VICTIM)
    project_with_healthy(box, SETS, f"{X} XFAIL (B-1) # parole=true")
    release(box, "sweep")
    assert box.lines() == [LINE]


def test_what_the_trials_have_deleted_is_no_failure_that_was_there_before(box):
    box.write("test_b.py", "def test_victim(): open('model.bin').close()")
    project(box, "import pathlib\ndef test_x(): pathlib.Path('model.bin').unlink(missing_ok=True)", LINE)
    box.write(".git/info/exclude", "*.bin")
    box.write("model.bin", "weights")
    assert "model.bin changed during the trials" in release(box, "verify").err
    assert box.lines() == [LINE]


def test_every_test_of_a_line_that_fails_in_the_rehearsal_is_called_failing(box):
    box.write("test_0.py", SETS)
    project(box, f"{VICTIM}\ndef test_other(): test_victim()", "test_a.py SKIP (B-1)")
    assert verdicts(verify(box, "test_a.py")[1]) == {"test_victim": "failing", "test_other": "failing"}
