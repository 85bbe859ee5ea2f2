import signal
import sys

import pytest
from junitparser import JUnitXml

from tests.pipelines import record, run, suite
from tests.sandbox import assert_fields, is_running, wait_for
from tests.trials import TWO_RUNS

ILLEGAL = "raise RuntimeError('CUDA error: an illegal memory access was encountered')"


@pytest.mark.slow
def test_a_second_run_on_an_unchanged_commit_runs_only_the_tests_that_failed(box, database):
    stages = {"CPU-1": {"tests": "good late expected"}, "CPU-2": {"tests": "other"}}
    suite(
        box,
        stages,
        good="open('litter', 'a').write('x')",
        late="assert not first_time('late')",
        expected="assert 0",
        other="pass",
    )
    box.waive("test_a.py::test_expected XFAIL")
    first = run(box, "--disable-fail-fast")
    assert first["code"] == 1
    assert first["verdict"] == "failed"
    assert first["states"] == {"CPU-1": "failed", "CPU-2": "passed"}
    assert first["groups"][0]["tests"] == ["test_a.py::test_late"]
    second = run(box)
    assert second["code"] == 0
    assert second["ran"] == ["late"]
    assert second["states"] == {"CPU-1": "passed", "CPU-2": "reused"}
    cases = {case.name: case for one in JUnitXml.fromfile(second["stages"][0]["junit"]) for case in one}
    assert cases["test_good"].is_passed is True
    assert b'name="reused" value="1"' in cases["test_good"].tostring()
    assert record(box) == {"CPU": {"passed": 3, "failed": 1, "skipped": 1, "flaky": 0}}
    assert run(box)["ran"] == []
    assert len(run(box, "--disable-reuse-test")["ran"]) == 4


@pytest.mark.slow
def test_nothing_is_reused_for_other_code_another_definition_or_another_waiver(box):
    suite(box, a="pass", b="assert not os.path.exists('../fail')")
    box.waive("test_a.py::test_b XFAIL")
    assert run(box)["states"] == {"all": "passed"}
    box.waive()
    assert run(box)["ran"] == ["b"]
    box.write("data.txt", "untracked")
    assert run(box)["ran"] == ["a", "b"]
    (box.folder / "data.txt").unlink()
    box.commit("Only the list")
    assert run(box)["ran"] == []
    assert run(box, "--pytest-args=-x")["ran"] == ["a", "b"]
    box.write("../fail", "")
    assert run(box, "--disable-reuse-test")["code"] == run(box)["code"] == 1
    assert run(box, "--reuse-test=2")["ran"] == []
    box.reprieve("run", "--reuse-test=99").assert_refused("no pipeline 99")


@pytest.mark.slow
def test_an_edit_during_the_run_voids_its_reuse(box):
    suite(box, a="first_time('edit') and open('reprieve.toml', 'a').write('# edited')")
    assert "reprieve.toml changed during the run" in run(box)["err"]
    box.git("checkout", ".")
    assert run(box)["ran"] == ["a"]


@pytest.mark.slow
def test_partial_runs_add_up_although_they_record_new_durations(box):
    suite(box, {"CPU": {"tests": "a b c d", "shards": 2}}, a="pass", b="pass", c="time.sleep(0.2)", d="pass")
    first = run(box, "--stage-list=CPU-1")
    assert first["partial"] is True
    assert first["complete"] is False
    assert first["missing"] == ["CPU-2"]
    second = run(box, "--stage-list=CPU-2")
    assert second["complete"] is True
    assert sorted(first["ran"] + second["ran"]) == list("abcd")
    assert set(run(box)["states"].values()) == {"reused"}
    assert "checks only" in run(box, "--stage-list=")["summary"]


def test_a_crash_a_hang_and_a_poisoned_process_cost_the_other_tests_nothing(box):
    poisoned = f"\n    if os.environ.get('POISON'): {ILLEGAL}"
    first_sign = "os.environ['POISON'] = '1'; raise RuntimeError('CUBLAS_STATUS_EXECUTION_FAILED')"
    bodies = {"a": "ctypes.string_at(0)", "b": f"os.environ['POISON'] = '1'; {ILLEGAL}", "c": poisoned, "d": first_sign}
    suite(box, None, "runner.test-timeout = '1.5s'", **bodies, e=poisoned, f="hang()", g="os._exit(0)", h="pass")
    box.write("test_b.py", "import not_installed")
    found = run(box)
    assert found["ran"] == list("abcdeefgh")
    causes = {group["tests"][0].rpartition("_")[2]: group["kind"] for group in found["groups"]}
    assert causes == {"a": "crash", "b": "gpu_fault", "d": "gpu_fault", "f": "timeout", "g": "crash", "b.py": "import"}
    assert found["stages"][0]["passed"] == 3
    assert found["stages"][0]["problems"] == []
    assert not any(is_running(int(pid)) for pid in box.lines("../pids")[0].split()[:2])
    assert box.reprieve("ingest", found["stages"][0]["junit"], "--json").json["failed"] == 6


@pytest.mark.slow
def test_retries_follow_the_policy_and_a_pass_on_retry_is_flaky(box):
    settings = "retry.times = 2\nretry.stages.'*-2' = {kinds = ['crash']}"
    stages = {"CPU-1": {"tests": "flaky good"}, "CPU-2": {"tests": "broken dies"}}
    suite(box, stages, settings, flaky="assert not first_time('x')", good="pass", broken="assert 0", dies="os.abort()")
    found = run(box, "--disable-fail-fast")
    assert found["ran"] == ["broken", "dies", "dies", "dies", "flaky", "flaky", "good"]
    assert found["states"]["CPU-1"] == "passed"
    assert found["flaky"] == ["test_a.py::test_flaky"]
    assert record(box)["CPU"] == {"passed": 1, "failed": 2, "skipped": 0, "flaky": 1}


@pytest.mark.slow
def test_an_infrastructure_failure_retries_the_stage_once_and_is_no_evidence(box):
    lost = "raise RuntimeError('GPU has fallen off the bus')"
    stages = {"CPU-1": {"tests": "good once victim"}, "CPU-2": {"tests": "always"}}
    suite(
        box,
        stages,
        good="pass",
        once=f"\n    if first_time('x'): {lost}",
        victim="assert not first_time('y')",
        always=lost,
    )
    found = run(box)
    assert found["ran"] == ["always", "always", "good", "once", "once", "victim", "victim"]
    assert found["code"] == 3
    assert found["states"] == {"CPU-1": "passed", "CPU-2": "infrastructure"}
    assert record(box, "test_a.py::test_victim")["CPU"] == {"passed": 1, "failed": 0, "skipped": 0, "flaky": 0}


@pytest.mark.slow
def test_fail_fast_aborts_and_multi_gpu_stages_wait_for_the_others(box, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    stages = {"X-2_GPUs-1": {"tests": "good"}, "CPU-1": {"tests": "bad"}, "CPU-2": {"tests": "good"}}
    suite(box, stages, good="pass", bad="assert 0")
    assert list(run(box, "--add-multi-gpu-test", "-j1")["states"].values()) == ["blocked", "failed", "aborted"]
    assert list(run(box, "--post-merge", "--disable-fail-fast")["states"].values()) == ["blocked", "failed", "passed"]
    assert list(run(box, "--after-merge")["states"].values()) == ["passed", "failed", "reused"]


def test_each_job_has_its_own_gpus_and_no_secret_and_an_unserved_stage_never_passes(box, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setenv("REPRIEVE_TRACKER_TOKEN", "secret")
    hold = 'mkdir "../gpu$CUDA_VISIBLE_DEVICES" && sleep 0.3 && rmdir "../gpu$CUDA_VISIBLE_DEVICES"'
    command = f'{hold} && echo "$CUDA_VISIBLE_DEVICES$REPRIEVE_TRACKER_TOKEN" >> ../ran'
    stages = {f"X-{n}": {"gpus": 1, "command": command} for n in range(4)} | {"CPU-1": {"command": command}}
    suite(box, stages | {"X-4_GPUs": {}, "X-2_Nodes": {}, "darwin-1": {}})
    found = run(box, "-j8", "--add-multi-gpu-test")
    assert found["ran"] == ["", "3", "3", "5", "5"]
    assert found["code"] == 3
    assert found["complete"] is False
    assert list(found["states"].values()) == ["passed"] * 5 + ["unserved"] * 3


@pytest.mark.slow
def test_entries_bring_their_options_and_isolation_and_ids_stay_text(box):
    box.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--level')")
    source = """
        import os, pytest
        @pytest.mark.parametrize("x", ["a b", "$(touch hacked)", "alone", "left out"])
        def test_p(x, pytestconfig):
            print(x, pytestconfig.option.level, os.getpid(), sep="|", file=open("../log", "a"))
    """
    box.write("test_b.py", source)
    entries = [
        "test_b.py::test_p[alone] ISOLATION",
        'test_b.py -k "not left and not touch and not alone" --level 3',
        "test_b.py::test_p[$(touch hacked)]",
    ]
    suite(box, {"CPU-1": {"tests": [*entries, "test_b.py::test_q", "gone.py SKIP"]}})
    found = run(box)
    lines = [line.split("|") for line in box.lines("../log")]
    assert [line[:2] for line in lines] == [["a b", "3"], ["$(touch hacked)", "None"], ["alone", "None"]]
    assert len({line[2] for line in lines}) == 3
    assert found["code"] == 1
    assert found["stages"][0]["problems"][0].startswith("no test is test_b.py::test_q")
    assert len(found["stages"][0]["problems"]) == 1
    assert not (box.folder / "hacked").exists()


@pytest.mark.parametrize(
    ("file", "source", "words", "ran"),
    [
        ("test_b.py", "import os; os.abort()", "could not collect the tests of test_b.py (SIGABRT)", ["a"]),
        ("test_b.py", "import atexit, os\ndef test_x(): atexit.register(os.abort)", "outside the tests", ["a"]),
        ("conftest.py", "import absent", "No module named 'absent'", []),
        ("conftest.py", "def pytest_collection_modifyitems(items): items.clear()", "pytest ran no test", []),
    ],
)
def test_trouble_outside_the_tests_is_never_green(box, file, source, words, ran):
    box.write("test_b.py", "def test_x(): pass")
    box.write(file, source)
    suite(box, {"CPU-1": {"tests": ["test_a.py", "test_b.py"]}}, a="pass")
    found = run(box)
    assert found["code"] == 1, found
    assert found["ran"] == ran, found
    assert words in found["stages"][0]["problems"][0], found
    assert run(box)["code"] == 1


def test_a_stage_that_passes_its_time_limit_fails(box):
    suite(box, {"CPU-1": {"timeout": "1s"}}, a="time.sleep(600)")
    found = run(box)
    assert found["code"] == 1
    assert "time limit" in found["stages"][0]["problems"][0]


@pytest.mark.slow
def test_shards_of_a_whole_suite_share_its_tests_on_any_machine_with_the_plan(box, monkeypatch):
    box.write(".test_durations", '{"test_a.py::test_c": 9, "test_a.py::test_a": 1, "test_a.py::test_b": 1}')
    suite(box, {"CPU": {"shards": 2, "pytest-args": "-p xdist -n1"}}, a="pass", b="pass", c="pass", d="pass")
    box.reprieve("plan", "-o", "../plan.json")
    box.write(".test_durations", "{}")
    shares = []
    for stage in ("CPU-1", "CPU-2"):
        monkeypatch.setenv("REPRIEVE_DATABASE", str(box.folder.parent / f"{stage}.db"))
        shares.append(run(box, "--plan=../plan.json", "--stage", stage, "-o", "../out")["ran"])
    assert shares == [["c"], ["a", "b", "d"]]
    assert (box.folder / "../out/CPU-2/junit.xml").exists()
    box.commit()
    box.reprieve("run", "--plan=../plan.json").assert_refused("this plan is for commit")
    box.reprieve("run", "--plan=stages.yml").assert_refused("not a plan")
    box.reprieve("run", "--stage=CPU-3").assert_refused("did you mean")


@pytest.mark.slow
def test_a_change_to_the_list_runs_the_check_and_exactly_the_freed_tests(box):
    box.waive('test_a.py -k "freed or kept" SKIP', "test_a.py::test_skips SKIP")
    base = suite(box, {"CPU-Post-Merge-1": {}}, freed="pass", kept="assert 0", other="pass", skips="pytest.skip()")
    box.waive("test_a.py::test_kept SKIP", "test_a.py::test_skips SKIP")
    found = run(box, "--base", base)
    assert found["code"] == 0
    assert found["ran"] == ["freed"]
    assert found["complete"] is True
    box.waive("test_a.py::test_kept SKIP")
    found = run(box, "--base", base)
    assert found["code"] == 3
    assert found["ran"] == ["skips"]
    assert list(found["unproven"]) == ["test_a.py::test_skips"]
    box.git("checkout", ".")
    box.reprieve("waive", "test_a.py::test_typo", "--bug=B-1")
    found = run(box, "--base", base)
    assert found["code"] == 1
    assert found["states"] == {}
    assert found["problems"][0]["rule"] == "missing-function"


def test_a_build_comes_first_and_is_reused_only_while_its_output_is_this_trees(box):
    settings = (
        "builds.lib = {command = 'echo build >> ../ran; test ! -e ../fail && echo 1 > lib.out', outputs = 'lib.out'}"
    )
    suite(box, None, settings, a="assert os.path.exists('lib.out')")
    assert run(box)["ran"] == ["a", "build"]
    assert run(box)["ran"] == []
    (box.folder / "lib.out").unlink()
    assert run(box)["ran"] == ["build"]
    box.write("lib.py", "")
    box.write("../fail", "")
    found = run(box)
    assert found["code"] == 1
    assert found["builds"][0]["state"] == "failed"
    assert found["states"] == {"all": "blocked"}


def test_maintenance_shows_in_the_verdict(box):
    box.write("maintenance_stages.txt", "A10-* | new racks")
    suite(box, {"A10-1": {}})
    shown = box.reprieve("run")
    assert shown.code == 0
    assert "new racks" in shown.out
    assert shown.out.splitlines()[-1].endswith("skipped for maintenance, and so untested: A10-1.")


@pytest.mark.slow
def test_debug_keeps_the_workspace_and_detailed_log_streams(box):
    suite(box, {"CPU-1": {"env": {"X": "it's $HOME"}}}, a="print('from the test')")
    found = run(box, "--stage-list=CPU-1", "--debug", "--detailed-log")
    assert "[CPU-1] test_a.py::test_a from the test" in found["err"]
    entered = box.run("sh", "-c", found["stages"][0]["enter"] + """ -c 'echo "$X"; ls "$REPRIEVE_WORKSPACE"'""").out
    assert entered.splitlines()[0] == "it's $HOME"
    assert "order.json" in entered
    found = run(box, "--disable-reuse-test")
    assert sorted(path.name for path in box.folder.glob(".reprieve/pipelines/2/CPU-1/*")) == ["junit.xml", "output.log"]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_leaves_no_process_and_the_next_run_reuses_what_had_finished(box, number):
    stubborn = "import signal; signal.signal(15, signal.SIG_IGN); first_time('x') and hang()"
    suite(box, {"CPU-1": {"tests": "a"}, "CPU-2": {"tests": "b c"}}, a="pass", b="pass", c=stubborn)
    process = box.start("reprieve", "run", "-j1")
    wait_for(lambda: (box.folder / "../pids").exists() and box.lines("../pids") and record(box))
    process.send_signal(number)
    out = process.communicate()[0]
    wait_for(lambda: not any(is_running(int(pid)) for pid in box.lines("../pids")[0].split()[:2]), seconds=10)
    if number == signal.SIGINT:
        assert process.returncode == 3
        assert "Pipeline 1 aborted" in out
    assert run(box)["ran"] == (["c"] if number == signal.SIGINT else ["b", "c"])
    assert record(box)["CPU"]["failed"] == 0


@pytest.mark.slow
def test_stages_tell_a_sweep_which_platforms_run_a_test_and_which_it_can_serve(box, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    stages = {"CPU-1": {"tests": "both cpu", "env": {"X": "1"}}, "H100-1": {"tests": "both gpu", "gpus": 1}}
    box.waive("full:CPU-1/test_a.py::test_cpu SKIP", "test_a.py::test_both SKIP", "test_a.py::test_gpu SKIP")
    suite(box, stages, TWO_RUNS, both="os.environ['X']", cpu="pass", gpu="pass")
    assert "no stage of CPU runs it" in box.reprieve("sweep", "--apply").out
    assert box.lines() == ["full:H100/test_a.py::test_both SKIP", "test_a.py::test_gpu SKIP"]
    assert "H100 cannot be served" in box.reprieve("sweep", "--apply", "--platform=H100").err
    box.reprieve("verify", "test_a.py::test_gpu", "--platform=H100").assert_refused("needs 1 GPU")
    assert list(record(box)) == ["CPU"]


def test_with_no_settings_results_are_filed_under_this_machines_name(box):
    box.write("test_a.py", "def test_a(): pass")
    assert box.reprieve("run").out.splitlines() == [
        "passed         all: 1 passed",
        "Pipeline 1 passed: 1 stage passed.",
    ]
    assert list(record(box)) == [sys.platform]


@pytest.mark.slow
def test_a_test_that_is_listed_with_different_options_runs_with_each(box):
    box.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--dtype')")
    box.write("test_b.py", "def test_x(pytestconfig): assert pytestconfig.option.dtype != 'fp8'")
    suite(box, {"CPU-1": {"tests": ["test_b.py --dtype=fp8", "test_b.py --dtype=fp16", "test_b.py"]}})
    assert_fields(run(box)["stages"][0], passed=2, failed=1)
    assert_fields(run(box)["stages"][0], failed=1, reused=2)
    assert record(box, "test_b.py")["CPU"]["failed"] == 2


@pytest.mark.slow
def test_overlapping_entries_run_each_test_once_and_a_named_file_is_never_passed_over(box):
    box.write("build/check.py", "def test_hidden(): open('../ran', 'a').write('hidden\\n')")
    stages = {
        "CPU": {"tests": ["test_a.py", "test_a.py::test_b ISOLATION"], "shards": 2},
        "X-1": {"tests": [". -k none_or_a", "build/check.py"]},
    }
    suite(box, stages, a="pass", b="pass", none_or_a="pass")
    found = run(box)
    assert found["code"] == 0
    assert found["ran"] == ["a", "b", "hidden", "none_or_a", "none_or_a"]


def test_a_stage_for_a_gpu_needs_one_and_a_launcher_that_is_missing_fails_only_its_stage(box, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    suite(box, {"H100_PCIe-1": {}, "X-1": {"sm": "sm100"}, "CPU-1": {"launcher": ["absent"], "command": "true"}})
    assert list(run(box, "--disable-fail-fast")["states"].values()) == ["unserved", "unserved", "failed"]


def test_a_saved_plan_keeps_the_check_and_the_gate_for_freed_tests(box):
    box.write("test_b.py", "import pytest\npytest.importorskip('not_installed')\ndef test_x(): pass")
    box.waive("test_b.py::test_x SKIP")
    base = suite(box, {"CPU-1": {"tests": ["test_b.py"]}, "CPU-2": {"tests": ["test_b.py"]}})
    box.waive("test_a.py::test_typo SKIP (B-1)")
    box.reprieve("plan", "--base", base, "-o", "../plan.json")
    assert run(box, "--plan=../plan.json")["problems"][0]["rule"] == "missing-function"
    assert list(run(box, "--plan=../plan.json", "--stage=CPU-2")["unproven"]) == ["test_b.py::test_x"]


def test_a_run_of_the_whole_suite_keeps_its_coverage_gate(box):
    box.write("pytest.ini", "[pytest]\naddopts = -p pytest_cov --cov=. --cov-fail-under=100")
    suite(box, a="pass")
    assert run(box)["code"] == 1
