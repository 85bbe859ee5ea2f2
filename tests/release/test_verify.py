import signal

import pytest

from tests.pipelines import suite
from tests.sandbox import QUICK_START, assert_fields, is_running, wait_for
from tests.trials import STEERED, TWO_RUNS, TWO_RUNS_BY_FLAGS, X, project, store_trials, verdicts, verify

LOGGING = """
    import os, pytest

    @pytest.mark.parametrize("n", range(5))
    def test_n(n):
        with open("log", "a") as log:
            print(os.getpid(), os.environ["PYTHONHASHSEED"], n, file=log)
"""


def processes(box):
    found = {}
    for line in box.lines("log"):
        pid, seed, n = line.split()
        found.setdefault((pid, int(seed)), []).append(n)
    return found


@pytest.mark.slow
def test_each_trial_is_a_fresh_process_with_its_own_seed_and_order_and_the_default_needs_64(box):
    box.write("test_a.py", LOGGING)
    box.waive("test_a.py SKIP (B-1)")
    run = box.reprieve("verify", "test_a.py", "--runs=4", "--jobs=2", "--seed=1", "--json")
    first = run.json["tests"][0]
    assert run.json["runs_needed"] == 64
    assert_fields(first, verdict="inconclusive", runs=4, runs_needed=60, upper_bound=pytest.approx(0.527, abs=5e-4))
    assert len(set(first["seeds"])) == 4
    assert sorted(seed for _, seed in processes(box)) == sorted(first["seeds"])
    assert len({tuple(order) for order in processes(box).values()}) > 2
    assert list((box.folder / ".reprieve/trials").iterdir()) == []


@pytest.mark.slow
def test_isolate_gives_each_test_its_own_process(box):
    box.write("test_a.py", LOGGING)
    run, tests = verify(box, "test_a.py::test_n[0]", "test_a.py::test_n[1]", "--isolate", "--runs=2", "--max-rate=0.5")
    assert sorted(processes(box).values()) == [["0"], ["0"], ["1"], ["1"]]
    assert run.code == 3
    assert set(verdicts(tests).values()) == {"inconclusive"}


def test_a_hash_seed_failure_is_found_and_its_command_repeats_it(box):
    box.write(
        "test_a.py", "import pytest\n@pytest.mark.parametrize('x', ['a $b'])\ndef test_h(x): assert hash('x') % 2"
    )
    box.waive("test_a.py SKIP")
    run, tests = verify(box, "test_a.py", "--runs=30")
    (test,) = tests.values()
    assert run.code == 1
    assert test["verdict"] == "failing"
    assert test["failures"] == 1
    assert test["runs"] < 30
    assert "1 failed" in box.run("sh", "-c", test["failure"]["command"] + " -p reprieve").out


@pytest.mark.slow
def test_keep_going_counts_every_failure(box):
    box.write("test_a.py", "def test_bad(): assert 0\ndef test_good(): pass")
    _, tests = verify(box, "test_a.py", "--keep-going")
    assert_fields(tests["test_bad"], runs=2, failures=2)
    assert_fields(tests["test_good"], runs=2, failures=0)


def test_only_a_real_first_pass_is_evidence(box):
    box.write("pytest.ini", "[pytest]\naddopts = -p xdist -n2 -x -p rerunfailures -m 'not slow'")
    box.write(
        "test_a.py",
        """
        import pytest
        tries = []

        def test_skips(): pytest.skip("no GPU")
        @pytest.mark.xfail
        def test_expected(): assert 0
        @pytest.mark.slow
        def test_deselected(): pass
        @pytest.mark.flaky(reruns=2)
        def test_retried(): tries.append(1); assert len(tries) > 1
        def test_good(): pass
        """,
    )
    box.write("test_b.py", "import pytest\npytest.importorskip('not_installed')")
    _, tests = verify(box, "test_a.py", "test_b.py")
    assert verdicts(tests) == {
        "test_skips": "inconclusive",
        "test_expected": "inconclusive",
        "test_deselected": "inconclusive",
        "test_retried": "failing",
        "test_good": "healthy",
        "test_b.py": "inconclusive",
    }
    assert tests["test_skips"]["doubt"] == "it was skipped: no GPU"


@pytest.mark.slow
def test_a_polluted_test_is_told_from_a_broken_one(box):
    box.write(
        "test_a.py",
        """
        state = []
        def test_polluter(): state.append(1)
        def test_victim(): assert not state
        def test_broken(): assert 0
        """,
    )
    _, tests = verify(box, "test_a.py", "--runs=3")
    assert_fields(tests["test_polluter"], verdict="healthy", diagnosis=None)
    assert_fields(tests["test_victim"], verdict="failing", diagnosis="polluted")
    assert_fields(tests["test_broken"], verdict="failing", diagnosis="broken")
    repeated = box.run("sh", "-c", tests["test_victim"]["failure"]["command"] + " -p reprieve")
    assert "FAILED test_a.py::test_victim" in repeated.out


@pytest.mark.slow
def test_a_tests_death_costs_the_others_no_verdict(box):
    source = """
        import ctypes, os, time, pytest
        poisoned = []

        def test_first(): assert not poisoned
        def test_crashes(): ctypes.string_at(0)
        def test_exits(): os._exit(0)
        def test_stops_pytest(): pytest.exit("stop", 0)
        def test_hangs(): time.sleep(60)
        def test_poisons(): poisoned.append(1); raise RuntimeError("illegal memory access")
        def test_last(): assert not poisoned
    """
    errors = {
        "test_crashes": "SIGSEGV",
        "test_exits": "exit code 0",
        "test_stops_pytest": "pytest stopped",
        "test_hangs": "Timeout",
        "test_poisons": "illegal memory access",
    }
    box.write("test_a.py", source)
    _, tests = verify(box, "test_a.py", "--timeout=2s", "--no-rehearsal")
    assert verdicts(tests) == {"test_first": "healthy", "test_last": "healthy"} | dict.fromkeys(errors, "failing")
    for name, error in errors.items():
        assert error in tests[name]["failure"]["error"]


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "error"), [("os.abort", "SIGABRT"), ("os._exit, 1", "exit code 1")])
def test_a_death_at_exit_is_traced_to_its_test(box, ending, error):
    box.write("test_a.py", f"import atexit, os\ndef test_good(): pass\ndef test_bad(): atexit.register({ending})")
    _, tests = verify(box, "test_a.py")
    assert verdicts(tests) == {"test_good": "healthy", "test_bad": "failing"}
    assert f"outside the test ({error})" in tests["test_bad"]["failure"]["error"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "source"),
    [("test_b.py", "import not_installed"), ("test_b.py", "import os; os.abort()"), ("conftest.py", "import absent")],
)
def test_a_file_that_cannot_be_imported_fails_only_its_own_tests(box, file, source):
    box.write("test_a.py", "def test_good(): pass")
    box.write("b/test_b.py", "def test_bad(): pass")
    box.write(f"b/{file}", source)
    _, tests = verify(box, "test_a.py::test_good", "b/test_b.py::test_bad")
    assert verdicts(tests) == {
        "test_good": "healthy",
        "test_bad": "inconclusive" if file == "conftest.py" else "failing",
    }


@pytest.mark.slow
def test_apply_frees_a_line_only_when_each_of_its_tests_is_proven(box):
    box.write("test_a.py", "def test_1(): pass\ndef test_2(): assert 0")
    box.write("test_b.py", "def test_3(): pass\ndef test_4(): pass\ndef test_5(): assert 0")
    kept = [
        "test_a.py SKIP (B-1)",
        "test_b.py::test_5 SKIP (B-2)",
        "full:A10/test_b.py SKIP (B-1)",
        "gone.py SKIP (B-1)",
    ]
    box.waive("test_b.py SKIP (B-1)", *kept)
    run, tests = verify(box, "--bug", "B-1", "--apply")
    assert box.lines() == kept
    assert run.code == 1
    assert "test_5" not in tests
    assert tests["gone.py"]["verdict"] == "inconclusive"
    assert "waives.txt:2 stays" in run.err
    assert "not tried: 1 line for A10" in run.err


@pytest.mark.slow
def test_apply_keeps_a_wider_line_until_its_other_tests_have_run(box):
    box.write("test_a.py", "def test_1(): pass\ndef test_2(): pass")
    box.waive('test_a.py -k "test_" SKIP')
    verify(box, "test_a.py::test_1", "--apply")
    assert len(box.lines()) == 1
    verify(box, "test_a.py::test_1", "test_a.py::test_2", "--apply", "--runs=1")
    assert len(box.lines()) == 1
    verify(box, "test_a.py::test_1", "test_a.py::test_2", "--apply")
    assert box.lines() == []


@pytest.mark.slow
def test_apply_narrows_where_other_known_platforms_still_need_the_line(box):
    box.write("reprieve.toml", "[platforms]\nhopper = ['H100', 'H200']\nampere = ['A10']")
    box.write("test_a.py", "def test_1(): pass\ndef test_2(): pass\ndef test_3(): pass")
    box.waive("full:H100/test_a.py::test_1 SKIP", "full:hopper/test_a.py::test_2 SKIP", "test_a.py::test_3 SKIP (B-1)")
    run = box.reprieve("verify", "test_a.py", "--platform=H100", "--apply", *TWO_RUNS_BY_FLAGS)
    assert box.lines() == [
        "full:A10/test_a.py::test_3 SKIP (B-1)",
        "full:H200/test_a.py::test_2 SKIP",
        "full:H200/test_a.py::test_3 SKIP (B-1)",
    ]
    assert "3 healthy, 0 failing, 0 inconclusive on H100" in run.out
    assert "unknown platforms lose the waiver" in run.err


@pytest.mark.slow
def test_an_edit_made_during_the_trials_is_kept(box):
    box.write("test_a.py", "def test_1(): open('waives.txt', 'w').write('new.py SKIP\\ntest_a.py SKIP\\n')")
    box.waive("test_a.py SKIP")
    verify(box, "test_a.py", "--apply")
    assert box.lines() == ["new.py SKIP"]


@pytest.mark.slow
def test_an_installed_suite_is_found_through_pytests_arguments(box, monkeypatch):
    box.write("../site/lib/__init__.py", "")
    box.write("../site/lib/test_a.py", "def test_1(): pass")
    box.write("../site/lib/test_other.py", "import os; os.abort()")
    monkeypatch.setenv("PYTHONPATH", f"{QUICK_START}:{box.folder.parent}/site")
    box.write("pytest.ini", "")
    box.waive("test_a.py::test_1 SKIP")
    found = verify(box, "test_a.py::test_1", "--pytest-args=--pyargs lib", "--apply")[1]["test_1"]
    assert (found["runs"], found["failures"]) == (2, 0)
    assert "did not run in the rehearsal" in found["doubt"]
    box.write("../site/lib/test_other.py", "")
    verify(box, "test_a.py::test_1", "--pytest-args=--pyargs lib", "--apply")
    assert box.lines() == []


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_no_process_and_no_edit(box, number):
    box.write(
        "test_a.py",
        """
        import os, subprocess, time
        def test_1():
            open("pids.new", "w").write(f"{os.getpid()} {subprocess.Popen(['sleep', '60']).pid}")
            os.rename("pids.new", "pids")
            time.sleep(60)
        """,
    )
    box.waive("test_a.py SKIP")
    process = box.start("reprieve", "verify", "test_a.py", "--apply")
    wait_for((box.folder / "pids").exists)
    process.send_signal(number)
    out, err = process.communicate()
    assert process.returncode == 3
    assert box.lines() == ["test_a.py SKIP"]
    assert "interrupted" in err
    assert "1 inconclusive" in out
    wait_for(lambda: not any(is_running(int(pid)) for pid in box.lines("pids")[0].split()), seconds=10)


@pytest.mark.parametrize("passes", [0, 2], ids=["in a trial", "in the rehearsal"])
def test_nothing_outlives_a_killed_command(box, passes):
    suite(box, None, TWO_RUNS, x=f"len(open('../ran').readlines()) > {passes} and hang()")
    box.waive("test_a.py SKIP")
    process = box.start("reprieve", "verify", "test_a.py", "--jobs=1")
    pids = box.folder.parent / "pids"
    wait_for(lambda: pids.exists() and pids.read_text())
    process.kill()
    process.communicate()
    wait_for(lambda: not any(is_running(int(pid)) for pid in pids.read_text().split()[:2]), seconds=20)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([], ["name the tests"]),
        (["test_a.py::test_laod"], ["did you mean test_a.py::test_load?"]),
        (["test_x.py"], ["not under the root"]),
        (["--bug", "B-1"], ["are for A10", "--platform"]),
        (["full:A10/test_a.py"], ["is for A10"]),
        (["test_a.py", "--max-rate=5"], ["between 0 and 1"]),
        (["test_a.py", "--max-rate=1e-8"], ["limit of 100,000"]),
        (["test_a.py", "--timeout=0"], ["--timeout", "above zero"]),
        (["test_a.py", "--pytest-args=--nonsense"], ["pytest could not start", "--nonsense"]),
    ],
)
def test_bad_input_is_refused_before_any_trial(box, args, words):
    box.write("test_a.py", "def test_load(): open('ran', 'w')")
    box.waive("full:A10/test_a.py SKIP (B-1)")
    box.reprieve("verify", *args).assert_refused(*words)
    assert not (box.folder / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["raise OSError('in tear-down')", "os.abort()"])
def test_a_shared_fixtures_failure_goes_to_its_user_and_not_to_the_last_test(box, ending):
    fixture = f"import os, pytest\n@pytest.fixture(scope='session')\ndef server():\n    yield\n    {ending}\n"
    box.write("test_a.py", fixture + "def test_guilty(server): pass\ndef test_x(): pass\ndef test_y(): pass")
    _, tests = verify(box, "test_a.py", "--jobs=2")
    assert verdicts(tests) == {"test_guilty": "failing", "test_x": "healthy", "test_y": "healthy"}


@pytest.mark.slow
def test_a_line_stays_for_tests_that_a_conftest_drops_or_only_this_platform_waives(box):
    box.write(
        "conftest.py", "def pytest_collection_modifyitems(items): items[:] = [i for i in items if 'slow' not in i.name]"
    )
    box.write("test_a.py", "def test_ok(): pass\ndef test_slow(): assert 0")
    box.write("test_b.py", "def test_fine(): pass\ndef test_bad(): assert 0")
    box.write("test_c.py", "def test_own(): pass")
    lines = ["test_a.py SKIP (B-1)", "test_b.py SKIP (B-1)", "full:H100/test_b.py::test_bad SKIP (B-2)"]
    lines += ["test_c.py SKIP (B-1)", "test_c.py::test_own SKIP (B-2)"]
    box.waive(*lines)
    _, tests = verify(box, "--bug=B-1", "--platform=H100", "--apply")
    assert box.lines() == lines
    assert tests["test_slow"]["verdict"] == "inconclusive"
    assert tests["test_bad"]["verdict"] == "failing"
    assert "no test relies on this line" in tests["test_c.py"]["doubt"]


def test_trials_neither_overwrite_reports_nor_fail_for_low_coverage(box):
    box.write("pytest.ini", "[pytest]\naddopts = -p pytest_cov --cov=. --cov-fail-under=100 --junitxml=report.xml")
    box.write("test_a.py", "def test_1():\n    pass\ndef test_2():\n    assert 0")
    _, tests = verify(box, "test_a.py::test_1", "--runs=1")
    assert_fields(tests["test_1"], runs=1, failures=0)
    assert not (box.folder / "report.xml").exists()


@pytest.mark.slow
def test_calls_add_up_and_repeating_after_a_failure_costs_more(box):
    project(box, STEERED, "test_a.py SKIP (B-1)")
    run, tests = verify(box, "test_a.py", "--runs=1")
    assert run.code == 3
    assert tests["test_x"]["runs_needed"] == 1
    assert "the history is empty" in run.err

    box.write("../fail", "")
    assert verify(box, "test_a.py")[0].code == 1
    box.write("test_a.py", "def test_x(): pass  # an edit buys no new first attempt")
    run, tests = verify(box, "test_a.py", "--runs=1", "--apply")
    assert run.code == 3
    assert run.err == ""
    assert tests["test_x"]["runs_needed"] == 2
    assert len(box.lines()) == 1

    run, tests = verify(box, "test_a.py")
    assert run.code == 0
    assert_fields(tests["test_x"], verdict="healthy", runs=2, route="proven")
    assert run.json["applied"] is False
    assert len(box.lines()) == 1

    _, tests = verify(box, "test_a.py", "--apply")
    assert tests["test_x"]["runs"] == 1
    assert box.lines() == []


def test_a_machines_failure_voids_the_passes_before_it(box):
    project(box, "def test_x(): raise OSError('No space left on device')", f"{X} SKIP")
    store_trials(".")
    _, tests = verify(box, "test_a.py")
    assert tests["test_x"]["runs_needed"] == 2


def test_apply_keeps_the_line_of_a_test_that_fails_elsewhere(box):
    project(box, STEERED, f"{X} SKIP")
    store_trials("F")
    store_trials(".", platform="H100")
    run, tests = verify(box, "test_a.py", "--platform=H100", "--apply")
    assert_fields(tests["test_x"], verdict="healthy", runs=1)
    assert "still fails on linux" in run.err
    assert len(box.lines()) == 1


def test_the_settings_hold_the_rule_and_a_permanent_line_stays(box):
    box.write("reprieve.toml", TWO_RUNS)
    box.write("test_a.py", "def test_1(): pass")
    box.reprieve("waive", "test_a.py", "--bug=no FP4 here", "--permanent")
    run = box.reprieve("verify", "test_a.py", "--apply", "--json")
    assert run.json["tests"][0]["runs"] == 2
    assert "marked permanent" in run.err
    assert box.lines()[0].endswith(" permanent=true")
    assert box.reprieve("check", "--strict").code == 0
