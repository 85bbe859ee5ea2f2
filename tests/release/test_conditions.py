"""A pass counts only where it could have shown the failure. Beside each broken test, a healthy one is released."""

import pytest

from tests.pipelines import suite
from tests.sandbox import assert_fields
from tests.trials import (
    STEERED,
    THREE_RUNS,
    TWO_RUNS,
    X,
    each_command,
    ingest,
    ordinary_run,
    project,
    project_with_healthy,
    release,
    result,
    runs_needed,
    store_trials,
    sweep,
    verify,
)

pytestmark = pytest.mark.slow

LINE = f"{X} SKIP (B-1)"


@each_command
def test_a_failure_on_another_python_is_not_answered_here(box, command):
    project_with_healthy(box, "import os\ndef test_x(): assert not os.environ.get('NEW_PYTHON')", f"{X} XFAIL (B-1)")
    ordinary_run(box, "--no-waives", python="3.99", NEW_PYTHON="1")
    found = release(box, command)
    assert box.lines() == [f"{X} XFAIL (B-1)"]
    assert "Python 3.99" in found.out


def test_with_no_failure_on_record_each_python_that_skips_the_test_needs_its_proof(box):
    project(box, STEERED, LINE)
    ordinary_run(box, python="3.99")
    store_trials("..")
    assert runs_needed() == 2


@each_command
def test_trials_judge_the_source_and_not_an_old_build(box, command):
    box.write("lib.in", "WORKS = False")
    settings = f"{TWO_RUNS}builds.lib.command = 'cp lib.in lib.py'"
    project_with_healthy(box, "def test_x():\n    import lib\n    assert lib.WORKS", LINE, settings=settings)
    box.write(".git/info/exclude", "lib.py")
    box.write("lib.py", "WORKS = True")
    release(box, command)
    assert box.lines() == [LINE]


def test_a_build_that_fails_stops_the_trials(box):
    project(box, STEERED, LINE, settings=f"{TWO_RUNS}builds.lib.command = 'false'")
    box.reprieve("sweep", "--apply").assert_refused("the build lib did not pass")
    assert box.lines() == [LINE]


@pytest.mark.parametrize("way", ["git revert", "by hand", "not committed"])
def test_a_reverted_fix_takes_its_evidence_with_it(box, way):
    box.write("lib.py", "RATE = 0.2")
    project_with_healthy(box, STEERED, LINE, settings=THREE_RUNS)
    store_trials("F")
    box.write("lib.py", "RATE = 0")
    box.commit("Fix it")
    store_trials("...")
    assert runs_needed() == 0
    if way == "git revert":
        box.git("revert", "--no-edit", "HEAD")
    else:
        box.write("lib.py", "RATE = 0.2")
    if way == "by hand":
        box.commit("Tidy up")
    assert runs_needed() == 3


def test_a_test_that_is_flaky_again_after_a_revert_gets_more_than_one_run(box):
    source = "import lib\ndef test_x():\n    with open('../runs', 'a') as runs:\n        runs.write('.')\n"
    box.write("lib.py", "FAILS_AT = 2")
    project_with_healthy(box, source + "        assert runs.tell() != lib.FAILS_AT", LINE)
    box.write("lib.py", "FAILS_AT = None")
    box.commit("Fix it")
    store_trials("..")
    box.git("revert", "--no-edit", "HEAD")
    release(box, "sweep", "--jobs=1")
    assert box.lines() == [LINE]


CHANGES = {
    "the test's file": ("test_a.py", 3),
    "a file in its traceback": ("pkg/lib.py", 3),
    "any other file": ("pkg/other.py", 1),
}


@pytest.mark.parametrize(("name", "needed"), CHANGES.values(), ids=CHANGES)
def test_which_changes_end_a_streak(box, name, needed):
    box.write("pkg/lib.py", "")
    project(box, STEERED, settings=THREE_RUNS)
    ingest(box, result("test_x", "KeyError: 1", text="/ci/work/pkg/lib.py:3: in get\nE   KeyError: 1"))
    box.waive(LINE)
    box.commit()
    store_trials("..")
    box.write(name, STEERED + "\n# changed")
    box.commit()
    assert runs_needed() == needed


def test_a_pass_on_a_commit_that_the_clone_lacks_is_not_counted(box, monkeypatch):
    project(box, STEERED, LINE, settings=THREE_RUNS)
    store_trials("..")
    box.write("test_a.py", STEERED + "\n# changed")
    box.commit()
    box.git("clone", "--quiet", "--depth=1", box.folder.as_uri(), "../shallow")
    monkeypatch.setenv("REPRIEVE_DATABASE", str(box.folder / ".reprieve/history.db"))
    monkeypatch.chdir("../shallow")
    assert runs_needed() == 3


def test_a_pass_under_other_arguments_is_no_evidence(box):
    box.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--mock', action='store_true')")
    project_with_healthy(box, "def test_x(request): assert request.config.option.mock", LINE)
    run, tests = verify(box, X, "--pytest-args=--mock", "--apply")
    assert tests["test_x"]["verdict"] == "failing"
    assert "without --pytest-args" in run.err
    verify(box, X, "--pytest-args=--mock", "--no-rehearsal")
    assert runs_needed() >= 2
    release(box, "sweep", "--no-rehearsal")
    assert box.lines() == [LINE]


@pytest.mark.parametrize("name", ["untracked.txt", "README.md"])
def test_complete_evidence_needs_one_run_as_things_are_now(box, name):
    box.write("README.md", "right")
    project_with_healthy(box, f"def test_x(): assert open({name!r}).read() == 'right'", LINE)
    box.write("untracked.txt", "right")
    store_trials("..")
    (box.folder / "untracked.txt").unlink()
    box.write("README.md", "wrong")
    box.commit()
    release(box, "sweep", "--no-rehearsal")
    assert box.lines() == [LINE]


@each_command
def test_a_proof_that_rests_on_an_uncommitted_edit_says_so(box, command):
    box.write("lib.py", "WORKS = False")
    project_with_healthy(box, "import lib\ndef test_x(): assert lib.WORKS", LINE)
    box.write("lib.py", "WORKS = True")
    box.write("helper.py", "")
    found = box.reprieve(*command, "--json")
    assert found.json["uncommitted"] == ["lib.py", "helper.py"]
    assert "not committed; commit them with the list, or it may not hold: lib.py, helper.py" in found.err


def test_an_id_that_only_ordinary_runs_have_is_not_dead(box):
    source = "import os, pytest\n@pytest.mark.parametrize('size', ['small', *os.environ.get('SIZES', '').split()])\n"
    lines = [f"{X}[big] SKIP (B-1)", f"{X}[gone] SKIP (B-1)"]
    project_with_healthy(box, source + "def test_x(size): pass", *lines)
    ordinary_run(box, SIZES="big")
    found = sweep(box, "--apply")
    assert "an ordinary run had it" in found["test_x[big]"]["why"]
    assert box.lines() == lines[:1]


def test_a_line_stays_for_its_test_that_only_ordinary_runs_have(box):
    source = "import os, pytest\n@pytest.mark.parametrize('size', ['small', *os.environ.get('SIZES', '').split()])\n"
    project_with_healthy(box, source + "def test_x(size): assert size != 'big'", LINE)
    ordinary_run(box, SIZES="big")
    release(box, "sweep")
    assert box.lines() == [f"{X}[big] SKIP (B-1)"]


@each_command
def test_trials_keep_to_a_lists_time_limit_and_isolation(box, command):
    listed = ["test_a.py::test_slow TIMEOUT (1)", "test_a.py::test_first", "test_a.py::test_fresh ISOLATION"]
    bodies = {
        "slow": "time.sleep(1.2)",
        "first": "os.environ['USED'] = '1'",
        "fresh": "assert 'USED' not in os.environ",
    }
    suite(box, {"CPU-1": {"tests": listed}}, f"{TWO_RUNS}runner.test-timeout = 1", **bodies)
    box.waive("test_a.py SKIP (B-1)")
    box.commit()
    release(box, command, "--seed=3")
    assert box.lines() == []


def test_trials_start_as_the_stage_that_failed_would(box):
    stages = {"CPU-1": {"tests": "x ok"}, "CPU-Strict-1": {"tests": "x ok", "env": {"STRICT": "1"}}}
    suite(box, stages, TWO_RUNS, x="assert 'STRICT' not in os.environ", ok="pass")
    box.reprieve("run")
    box.waive(LINE, "test_a.py::test_ok SKIP (B-1)")
    box.commit()
    found = verify(box, "--bug=B-1", "--apply", "--no-rehearsal")[1]["test_x"]
    assert_fields(found, verdict="failing", diagnosis="broken")
    assert found["failure"]["command"].startswith("STRICT=1 ")
    assert box.lines() == [LINE]


def test_trials_take_the_flags_that_a_journal_recorded(box):
    box.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--backend', default='eager')")
    project_with_healthy(box, "def test_x(request): assert request.config.option.backend == 'eager'", LINE)
    ordinary_run(box, "--no-waives", "--backend", "graph")
    release(box, "sweep", "--no-rehearsal")
    assert box.lines() == [LINE]


def test_a_streak_opens_with_the_hash_seed_that_failed(box):
    project_with_healthy(box, "import os\ndef test_x(): assert os.environ['PYTHONHASHSEED'] != '77'", LINE)
    ordinary_run(box, "--no-waives", PYTHONHASHSEED="77")
    release(box, "sweep", "--no-rehearsal")
    assert box.lines() == [LINE]


def test_trials_include_the_company_of_the_failure(box):
    source = "import os\ndef test_sets(): os.environ['X'] = '1'\ndef test_x(): assert 'X' not in os.environ"
    project_with_healthy(box, source)
    box.pytest()
    box.reprieve("ingest", "../report.xml")
    box.waive(LINE, *box.lines())
    box.commit()
    found = verify(box, "--bug=B-1", "--apply", "--no-rehearsal")[1]["test_x"]
    assert_fields(found, verdict="failing", diagnosis="polluted", company=["test_a.py::test_sets"])
    assert box.lines() == [LINE]

    box.write("test_a.py", source.replace("os.environ['X'] = '1'", "pass"))
    box.commit()
    release(box, "sweep")
    assert box.lines() == []


@pytest.mark.parametrize("is_ambient", [False, True], ids=["--pytest-args", "PYTEST_ADDOPTS"])
def test_a_pass_under_a_flag_that_the_failure_did_not_have_is_no_proof(box, monkeypatch, is_ambient):
    box.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--mock', action='store_true')")
    project_with_healthy(box, "def test_x(request): assert request.config.option.mock", LINE)
    ordinary_run(box, "--no-waives")
    if is_ambient:
        monkeypatch.setenv("PYTEST_ADDOPTS", "--mock")
    found = release(box, "verify", "--no-rehearsal", *([] if is_ambient else ["--pytest-args=--mock"]))
    assert box.lines() == [LINE]
    assert "it failed without --mock" in found.out


def test_a_plugin_that_the_failing_run_had_turned_off_stays_off(box):
    project_with_healthy(box, "def test_x(request): request.config.cache.set('a/b', 1)", LINE)
    ordinary_run(box, "--no-waives", "-p", "no:cacheprovider")
    release(box, "verify")
    assert box.lines() == [LINE]


@pytest.mark.parametrize("outputs", ["[]", "['build']"])
def test_a_build_that_somebody_has_overwritten_is_made_again(box, outputs):
    build = f"builds.lib = {{command = 'mkdir -p build; echo bad > build/lib', outputs = {outputs}}}"
    source = "import pathlib\ndef test_x(): assert pathlib.Path('build/lib').read_text() == 'mended'"
    project(box, source, LINE, settings=TWO_RUNS + build)
    box.write(".git/info/exclude", "build/")
    release(box, "verify")
    box.write("build/lib", "mended")
    release(box, "verify")
    assert box.lines() == [LINE]


def test_a_polluter_that_is_skipped_for_its_own_failure_is_still_company(box):
    source = (
        "import os\ndef test_red(): os.environ['X'] = '1'; raise OSError\ndef test_x(): assert 'X' not in os.environ"
    )
    project_with_healthy(box, source, "test_a.py::test_red SKIP (B-2)", LINE)
    ordinary_run(box, "--no-waives")
    release(box, "verify")
    assert box.lines() == ["test_a.py::test_red SKIP (B-2)", LINE]


def test_passes_end_with_the_untracked_file_that_they_were_made_with(box):
    project(box, STEERED, LINE)
    box.write("run.log", "")
    box.write("local.cfg", "")
    verify(box, X, "--no-rehearsal")
    (box.folder / "run.log").unlink()
    assert runs_needed() == 0
    (box.folder / "local.cfg").unlink()
    assert runs_needed() == 2


def test_xml_does_not_speak_for_one_python_of_several(box):
    project(box, "import os\ndef test_x(): assert not os.environ.get('NEW')", f"{X} XFAIL (B-1)")
    ordinary_run(box, python="3.99", NEW="1")
    ordinary_run(box)
    needed = runs_needed()
    ingest(box, result("test_x"), times=3)
    assert runs_needed() == needed > 0
