"""`reprieve audit`, as its users run it."""

import shutil
import signal

import pytest

from tests.sandbox import assert_fields, wait_for
from tests.team import Team
from tests.trials import TWO_RUNS, TWO_RUNS_BY_FLAGS

HEAD = """import os, pathlib, sys, time, unittest, pytest
skip, xfail, STATE = pytest.mark.skip, pytest.mark.xfail, []
def ran(name):
    with open("../ran", "a") as file: print(name, file=file)
    return pathlib.Path("../ran").read_text().split().count(name)
"""
STALE = "@skip\ndef test_stale(): assert sys\n"


def project(box, source, **others):
    for name, text in {"test_a": HEAD + source, **others}.items():
        box.write(f"{name}.py", text)
    box.commit(GIT_AUTHOR_DATE="2020-02-03T12:00:00Z")


def audit(box, *args, code=0):
    """The run, and each mark by the name of its first test."""
    run = box.reprieve("audit", *TWO_RUNS_BY_FLAGS, "--json", *args)
    assert run.code == code, run
    return run, {one["tests"][0].rpartition("::test_")[2]: one for one in run.json["marks"]}


def verdicts(marks):
    return {name: one["verdict"] for name, one in marks.items()}


def test_a_failed_assertion_in_a_thread_keeps_its_own_mark_and_no_other(box):
    project(
        box,
        """
import threading
def in_thread(value):
    def check(): assert value, "wrong in its thread"
    thread = threading.Thread(target=check)
    thread.start()
    thread.join()
@skip
def test_broken(): in_thread(False)
@skip
def test_stale(): in_thread(True)
def test_unmarked(): in_thread(False)
@pytest.fixture
def late():
    yield
    thread = threading.Thread(target=pytest.fail)
    thread.start()
    thread.join()
@skip
def test_late(late): assert sys
@skip
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_meant(): in_thread(False)
""",
    )
    run, marks = audit(box, "--adopt")
    assert verdicts(marks) == {"broken": "needed", "late": "needed", "stale": "stale", "meant": "stale"}
    assert (run.json["added"], "another thread" in marks["broken"]["left_because"]) == ([], True)


def test_each_mark_gets_its_verdict_and_a_look_changes_nothing(box):
    project(
        box,
        """
@skip("see https://github.com/o/r/issues/7")
def test_stale(): assert sys
@xfail
def test_fails(): ran("fails"); 1 / 0
@xfail
def test_fails_too(): ran("fails_too"); 1 / 0
@skip
def test_crashes(): os._exit(0)
@skip
def test_empty(): pass
@skip
def test_hollow():
    if sys.argv: return
    1 / 0
@skip
def test_unexplained():
    "Drops the production database."
    ran("unexplained")
@skip
def test_listed(): ran("listed")
@skip("too slow")
def test_slow(): ran("slow")
@skip  # hangs on Windows
def test_elsewhere(): ran("elsewhere")
@skip
def test_skips_itself(): pytest.importorskip("absent")
@xfail
@pytest.mark.parametrize("n", [1, 0])
def test_half(n): assert n
@pytest.mark.parametrize("n", [1, 0])
def test_added(n, request):
    if n: request.applymarker(xfail)
    else: request.applymarker(xfail(reason="zero"))
    assert ran(f"added{n}") and n
@pytest.mark.skipif(True, reason="never")
def test_conditional(): ran("conditional")
def test_plain(): ran("plain")
""",
    )
    box.waive("test_a.py::test_listed SKIP (B-1) # permanent=true")
    box.commit()
    run, marks = audit(box, "--no-rehearsal", "--jobs=1")
    assert verdicts(marks) == {
        **dict.fromkeys(["stale", "added[1]"], "stale"),
        **dict.fromkeys(["fails", "fails_too", "crashes", "added[0]"], "needed"),
        **dict.fromkeys(["slow", "elsewhere", "skips_itself", "hollow", "unexplained", "listed"], "unknown"),
        "empty": "placeholder",
        "half[1]": "partly_stale",
    }
    assert_fields(marks["stale"], path="test_a.py", line=7, kind="skip", since="2020-02-03", bugs=["o/r#7"])
    assert (marks["stale"]["edit"], marks["added[1]"]["edit"]) == ("remove", None)
    assert 'it passes here, but it may be marked for another machine ("windows")' in marks["elsewhere"]["why"]
    assert_fields(run.json, conditional_marks=1, skip_calls=1, applied=False, rehearsed=False)
    ran = box.lines("../ran")
    assert max(map(ran.count, ["fails", "fails_too", "added0", "elsewhere"])) <= 2
    assert {"slow", "unexplained", "listed", "conditional", "plain"}.isdisjoint(ran)
    assert box.git("status", "--short") == ""


def test_a_mark_is_judged_by_all_who_inherit_it_beyond_the_named_path(box):
    base = "class TestShape:\n  size = 1\n  @skip\n  def test_size(self): assert self.size\n"
    project(
        box,
        base,
        test_b="import test_a\nclass TestFlat(test_a.TestShape): size = 0",
        test_c=HEAD + base.replace("test_size", "test_shared"),
        test_d="import pytest, test_c\npytest.importorskip('absent')",
        test_e=HEAD + base.replace("test_size", "test_heir") + "if not sys:\n  class TestElsewhere(TestShape): pass",
        test_f="def test_plugin(disk): assert disk",
        conftest="pytest_plugins = ['disks']",
        disks="import pytest\n@pytest.fixture(params=[pytest.param(1, marks=pytest.mark.skip)])\ndef disk(): return 1",
    )
    run, marks = audit(box, "test_a.py", "test_c.py::TestShape", "test_e.py", "test_f.py", "--apply")
    assert verdicts(marks) == {"size": "partly_stale", **dict.fromkeys(["shared", "heir", "plugin[1]"], "unknown")}
    assert "the class TestElsewhere may inherit it" in marks["heir"]["why"]
    assert "test_d.py may share it" in marks["shared"]["why"]
    assert (run.json["applied"], box.git("status", "--short")) == (False, "")


def test_the_rehearsal_keeps_a_mark_whose_test_breaks_another_file(box):
    victim = "import os\ndef test_victim(): assert 'LEAK' not in os.environ"
    project(box, f"@skip\ndef test_leaks(): os.environ['LEAK'] = ''\n{STALE}", test_b=victim)
    run, marks = audit(box, "test_a.py", "--apply", "--adopt")
    assert verdicts(marks) == {"leaks": "needed", "stale": "stale"}
    assert "test_b.py::test_victim fails in the rehearsal" in marks["leaks"]["why"]
    assert (run.json["rehearsed"], run.json["added"]) == (True, [])
    assert box.pytest().outcomes == {"test_leaks": "skipped", "test_stale": "passed", "test_victim": "passed"}


@pytest.mark.slow
def test_a_failure_after_another_marked_test_counts_unless_that_test_is_its_cause(box):
    project(
        box,
        """
@skip
def test_1_spoils(): STATE.append(1); 1 / 0
@skip
def test_2_victim(): assert not STATE
@skip
def test_3_flaky(): assert ran("flaky") > 1
""",
    )
    assert verdicts(audit(box, "--jobs=1")[1]) == {"1_spoils": "needed", "2_victim": "stale", "3_flaky": "needed"}


@pytest.mark.slow
def test_a_hang_and_a_poisoned_process_harm_no_other_test(box):
    project(
        box,
        """
@skip
def test_1_poisons(): STATE.append(1); raise RuntimeError("CUDA error: an illegal memory access was encountered")
@skip
def test_2_healthy(): assert not STATE
@skip
def test_3_hangs(): time.sleep(600)
""",
    )
    marks = audit(box, "--jobs=1", "--timeout=3s")[1]
    assert verdicts(marks) == {"1_poisons": "needed", "2_healthy": "stale", "3_hangs": "needed"}
    assert "time limit" in marks["3_hangs"]["why"]


def test_adopted_marks_become_lines_and_the_results_stay_the_same(box):
    project(
        box,
        f"""
@skip('''two
   lines (#12)''')
def test_skipped(): os.abort()
@xfail(reason="no key", strict=True)  # BUG-3
@pytest.mark.parametrize("n", [1, 2])
def test_expected(n): {{}}["rope scaling"]
class Case(unittest.TestCase):
    @unittest.expectedFailure
    def test_case(self): raise OSError("port is taken")
@xfail(raises=KeyError)
def test_red_already(): raise OSError("the disk is gone")
@xfail(run=False)
def test_not_run(): 1 / 0
@skip("abstract class")
def test_on_purpose(): 1 / 0
{STALE}""",
    )
    before = box.pytest().outcomes
    marks = audit(box, "--adopt", "--no-rehearsal")[1]
    assert box.lines() == [
        'test_a.py::Case::test_case XFAIL (its mark gave no reason) # since=2020-02-03 match="OSError: port is taken"',
        "test_a.py::test_expected XFAIL (no key) # BUG-3 since=2020-02-03 match=\"KeyError: 'rope scaling'\"",
        'test_a.py::test_skipped SKIP (two lines (#12)) # since=2020-02-03 match="Crash: the process died (SIGABRT"',
    ]
    assert [name for name, one in marks.items() if one["left_because"]] == ["red_already", "not_run", "on_purpose"]
    assert box.pytest().outcomes == before
    assert box.pytest("--no-waives", "-k", "test_expected or test_case").code == 1
    assert box.reprieve("check").code == 0


@pytest.mark.slow
def test_a_line_forgives_the_error_in_the_suite_and_under_other_seeds(box):
    source = """
@xfail
def test_order(): raise KeyError("a user" if "READY" in os.environ else "the database")
@xfail
def test_set(): raise ValueError(f"unknown names: {', '.join({'alpha', 'beta', 'gamma'})}")
"""
    project(box, "def test_first(): os.environ['READY'] = ''", test_b=HEAD + source)
    assert [one["match"] for one in audit(box, "--adopt")[0].json["added"]] == ["KeyError", "ValueError"]


@pytest.mark.slow
def test_a_mark_stays_if_its_import_does_more_than_define_it(box):
    source = (
        "import os\nfrom helpers import known\n@known\ndef test_stale(): assert os\ndef test_other(): os.environ['SET']"
    )
    project(box, "", test_b=source, helpers="import os, pytest\nos.environ['SET'], known = '', pytest.mark.skip")
    marks = audit(box, "--apply", "--no-rehearsal")[1]
    assert "test_other is passed without the edit, and failed with it" in marks["stale"]["left_because"]
    assert box.git("status", "--short") == ""


def test_an_edit_that_would_change_another_files_tests_is_left_to_the_user(box):
    source = "import pytest\npytestmark = pytest.mark.skip\ndef test_stale(): assert pytest"
    project(box, "", test_b=source, test_c="from test_b import pytestmark\ndef test_fails(): 1 / 0")
    marks = audit(box, "--apply", "--no-rehearsal")[1]
    assert "would change more than meant for test_c.py" in marks["stale"]["left_because"]
    assert box.git("status", "--short") == ""


def test_input_that_cannot_be_audited_gets_a_reason_and_no_edit(box):
    box.reprieve("audit").assert_refused("pytest collects no test here")
    box.reprieve("audit", "gone.py").assert_refused("gone.py is no file, folder or test")
    box.write("test_a.py", HEAD + "@skip\ndef test_x(): pass")
    box.reprieve("audit", "--apply").assert_refused("needs git")
    run, marks = audit(box)
    assert ("no git history" in run.err, marks["x"]["since"]) == (True, None)
    box.write("test_b.py", "import absent")
    box.commit()
    box.reprieve("audit", "test_b.py").assert_refused("test_b.py does not import", "No module named 'absent'")
    box.reprieve("audit", "--adopt").assert_refused("test_b.py does not import", "nothing is edited")
    assert list(audit(box, code=3)[0].json["not_imported"]) == ["test_b.py"]
    box.write("conftest.py", "import absent")
    box.reprieve("audit").assert_refused("could not collect", "absent")
    assert box.git("status", "--short") == "?? conftest.py"


@pytest.mark.slow
def test_an_interrupted_audit_calls_nothing_stale(box):
    project(box, STALE + "def test_waits(): ran('waits'); time.sleep(600)")
    with box.start("reprieve", "audit", "--apply", *TWO_RUNS_BY_FLAGS) as process:
        wait_for((box.folder.parent / "ran").exists)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate()
    assert (process.returncode, "0 stale" in out, "no file is changed" in err) == (3, True, True)
    assert box.git("status", "--short") == ""


@pytest.mark.slow
def test_a_pull_request_has_the_edit_and_follows_later_audits(box, gitea, monkeypatch):
    team = Team(box, gitea, TWO_RUNS)
    for name, value in team.variables.items():
        monkeypatch.setenv(name, value)
    shutil.rmtree(box.folder / "tests")
    (box.folder / "stages.yml").unlink()
    source = (
        "import os, pytest\n@pytest.mark.skip('fixes #1 @dev')\ndef test_x(): assert not os.path.exists('../fail')\n"
    )
    box.write("tests/test_a.py", source).chmod(0o755)
    team.push("main")

    def proposal(*args):
        return box.reprieve("audit", "--open-pr", "--json", "--no-rehearsal", *args).json["pull_request"]["action"]

    assert [proposal(), proposal()] == ["opened", "unchanged"]
    (pull,) = team.open_pulls()
    assert (pull["title"], box.git("status", "--short")) == ("Remove 1 stale mark on main", "")
    assert '`"fixes #1 @dev"' in pull["body"]
    box.git("fetch", "origin", pull["head"]["ref"])
    assert box.git("diff", "--numstat", "--summary", "HEAD", "FETCH_HEAD") == "1\t2\ttests/test_a.py"
    box.write("../fail", "")
    assert [proposal(), proposal("--adopt")] == ["closed", "opened"]
    assert box.git("status", "--short") == ""
    team.merge(team.open_pulls()[0]["number"])
    assert box.lines()[0].startswith("tests/test_a.py::test_x SKIP (fixes #1 @dev) # since=")
