"""`verify --base`, with real git and pytest. Two runs are proof enough, so a test gets one in each of its seats."""

import pytest

from tests.sandbox import assert_fields
from tests.trials import runs_needed, verdicts, verify

OLD = """import os, pytest, time
STATE = []
def test_old(): assert 'dirt' not in STATE
"""


def change(box, added, old=OLD):
    box.write("test_a.py", old)
    box.commit()
    box.write("test_a.py", old + added)


def verify_base(box, *args):
    return verify(box, "--base=main", *args)


def repeats(box, test):
    return box.run("sh", "-c", test["failure"]["command"].replace(" -m pytest", " -m pytest -p reprieve")).code == 1


def test_a_healthy_test_is_tried_alone_and_on_both_sides_of_its_neighbour_and_nothing_is_stored(box):
    log = "def log(name): print(os.getpid(), name, file=open('../log', 'a'))\n"
    change(box, "def test_new(): log('new')", f"import os\n{log}def test_old(): log('old')\n")
    run, tests = verify_base(box)
    assert (run.code, list(tests)) == (0, ["test_new"])
    assert_fields(tests["test_new"], verdict="healthy", runs=3, change="it is new", route="proven")
    processes = {}
    for process, name in map(str.split, box.lines("../log")):
        processes.setdefault(process, []).append(name)
    assert list(processes.values()) == [["new"], ["old", "new"], ["new", "old"]]
    assert runs_needed("test_a.py::test_new") == 64


def test_a_new_test_that_needs_its_new_neighbour_fails(box):
    change(box, "def test_first(): STATE.append(1)\ndef test_second(): assert STATE")
    run, tests = verify_base(box)
    assert (run.code, verdicts(tests)) == (1, {"test_first": "healthy", "test_second": "failing"})
    assert_fields(tests["test_second"], diagnosis="needs_setup", needs=["test_a.py::test_first"])
    assert repeats(box, tests["test_second"])


@pytest.mark.slow
def test_a_new_test_that_an_old_one_pollutes_fails(box):
    change(box, "def test_new(): assert not STATE", OLD + "def test_messy(): STATE.append(1)\n")
    test = verify_base(box)[1]["test_new"]
    assert_fields(test, verdict="failing", diagnosis="polluted", company=["test_a.py::test_messy"])


@pytest.mark.slow
def test_a_new_file_that_makes_an_old_test_crash_fails(box):
    change(box, "", "import os\ndef test_old():\n    if 'DIRT' in os.environ: os._exit(9)")
    box.write("test_b.py", "import os\ndef test_new(): os.environ['DIRT'] = '1'")
    test = verify_base(box)[1]["test_new"]
    assert_fields(test, verdict="failing", diagnosis="pollutes", needs=["test_a.py::test_old"])
    assert "after it, test_a.py::test_old fails" in test["failure"]["error"]


@pytest.mark.slow
def test_a_new_test_whose_leftover_file_breaks_an_old_one_is_not_healthy(box):
    change(
        box,
        "def test_new(): open('lock', 'w').close()",
        "import os\ndef test_old(): assert not os.path.exists('lock')\n",
    )
    run, tests = verify_base(box)
    assert (run.code, verdicts(tests)) == (3, {"test_new": "inconclusive"})
    assert "test_a.py::test_old passes at the fork point" in tests["test_new"]["doubt"]


def test_what_was_wrong_before_is_not_the_changes_fault(box):
    old = OLD + "def test_broken(): assert 0\ndef test_fill(): STATE.append(1)\ndef test_leaning(): assert STATE\n"
    change(box, "", old)
    box.write("test_a.py", old.replace("leaning():", "leaning(tmp_path):") + "def test_new(): pass")
    run, tests = verify_base(box)
    assert (run.code, verdicts(tests)) == (3, {"test_leaning": "inconclusive", "test_new": "healthy"})
    assert "at the fork point" in tests["test_leaning"]["doubt"]
    assert "test_a.py::test_broken" in run.err


@pytest.mark.slow
def test_a_change_that_unwaives_a_test_answers_for_its_old_failure(box):
    box.waive("test_a.py::test_x SKIP (B-1)")
    change(box, "; pass", "def test_x(): assert 0")
    box.waive()
    assert_fields(verify_base(box)[1]["test_x"], verdict="failing", diagnosis="broken", change="it is edited")


def test_a_test_that_cannot_fail_here_is_neither_healthy_nor_failing(box):
    marked = "@pytest.mark.skip\ndef test_skips(): pass\n@pytest.mark.xfail\ndef test_expected(): pass\n"
    change(box, marked + "def test_waived(): os._exit(1)")
    box.waive("test_a.py::test_waived SKIP (B-1)")
    box.write("test_b.py", "import pytest\npytest.importorskip('absent')\ndef test_x(): pass")
    run, tests = verify_base(box)
    assert (run.code, len(tests), set(verdicts(tests).values())) == (3, 4, {"inconclusive"})


def test_a_file_that_does_not_import_fails_unless_pytest_ignores_it(box):
    change(box, "", "import calc\ndef test_x(): pass")
    box.write("calc.py", "import absent")
    box.write("conftest.py", "collect_ignore = ['test_data.py']")
    box.write("test_data.py", "def (")
    run, tests = verify_base(box)
    assert (run.code, verdicts(tests)) == (1, {"test_a.py": "failing", "test_data.py": "inconclusive"})
    assert "No module named 'absent'" in tests["test_a.py"]["failure"]["error"]


def test_a_conftest_that_does_not_import_is_refused(box):
    change(box, "")
    box.write("conftest.py", "import absent")
    box.reprieve("verify", "--base=main").assert_refused("pytest could not start", "absent")


def test_a_change_with_no_changed_test_says_so(box):
    change(box, "# a comment")
    box.write("data.csv", "")
    run = box.reprieve("verify", "--base=main")
    assert run.code == 0
    assert "No test is new or edited" in run.out
    assert "not followed to the tests that it concerns: data.csv" in run.out


@pytest.mark.slow
def test_a_test_that_never_ends_fails_only_by_a_time_limit(box):
    change(box, "def test_new(): time.sleep(600)", "import time\n")
    run, tests = verify_base(box, "--budget=1s")
    assert run.code == 3
    assert "it is slow, or hangs" in tests["test_new"]["doubt"]
    assert verdicts(verify_base(box, "--timeout=0.1s", "test_a.py::test_new")[1]) == {"test_new": "failing"}


def test_too_few_runs_say_what_they_rule_out(box):
    change(box, "def test_new(): pass")
    run = box.reprieve("verify", "--base=main", "--runs=4", "--jobs=2")
    assert run.code == 3
    assert "0 of 4 runs failed; the failure rate is at most 52.7%" in run.out


def test_bad_input_is_refused(box, monkeypatch):
    box.reprieve("verify", "--base=main").assert_refused("needs a git repository")
    change(box, "")
    box.reprieve("verify", "--base=mian").assert_refused("unknown revision")
    box.reprieve("verify", "--base=main", "--apply").assert_refused("unwaives nothing")
    box.reprieve("verify", "--base=main", "--budget=soon").assert_refused("--budget must be a time")
    box.reprieve("verify", "test_a.py", "--budget=1m").assert_refused("needs --base")
    box.reprieve("verify", "--base=main", "tets").assert_refused("no file or folder tets")
    box.commit()
    box.git("clone", "--quiet", "--depth=1", box.folder.as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    box.reprieve("verify", "--base=HEAD~1").assert_refused("shallow clone", "fetch-depth: 0")
