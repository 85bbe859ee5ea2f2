import signal
from datetime import date

import pytest
from markdown_it import MarkdownIt

from tests.reports import report
from tests.sandbox import assert_fields, wait_for
from tests.trials import (
    STEERED,
    TWO_RUNS,
    X,
    decisions,
    ingest,
    project,
    result,
    runs_needed,
    short_sweeps,
    store_trials,
    sweep,
)

SUITE = """
    import os, pathlib

    def turn(name):
        with open(f"../{name}", "a") as file:
            file.write("x")
            return file.tell()

    def test_fixed(): pass
    def test_flaky(): assert turn("flaky") % 2
    def test_broken(): turn("broken"); raise MemoryError("pool exhausted")
    def test_different(): raise KeyError("k")
    def test_half(): assert os.environ["REPRIEVE_PLATFORM"] == "H100"
"""
LINES = [
    'test_a.py::test_broken SKIP (B-3) # match="pool exhausted"',
    "test_a.py::test_deleted SKIP (B-5)",
    'test_a.py::test_different XFAIL (B-4) # match="pool exhausted"',
    "test_a.py::test_fixed SKIP (B-1)",
    "test_a.py::test_flaky SKIP (B-2)",
    "test_a.py::test_half SKIP (B-6)",
]
DECISIONS = {
    "test_broken": "keep",
    "test_deleted": "dead",
    "test_different": "changed",
    "test_fixed": "release",
    "test_flaky": "keep",
    "test_half": "narrow",
}


def six_kinds(box, monkeypatch):
    project(box, SUITE, *LINES)
    ingest(box, result("test_half", "", tag="skipped"), args=["--platform=A10"])
    monkeypatch.setenv("REPRIEVE_PLATFORM", "H100")


def test_one_sweep_handles_six_kinds_of_waiver(box, database, monkeypatch):
    six_kinds(box, monkeypatch)
    found = sweep(box, "--apply")
    assert decisions(found) == DECISIONS
    assert box.lines() == ["full:A10/test_a.py::test_half SKIP (B-6)", LINES[0], LINES[2], LINES[4]]
    assert box.lines("../broken") == ["x"]
    assert found["test_broken"]["runs_needed"] == 2
    assert found["test_flaky"]["runs_needed"] == 3
    box.waive(box.lines()[0])
    monkeypatch.setenv("REPRIEVE_PLATFORM", "A10")
    assert sweep(box, "--apply")["test_half"]["why"].startswith("it still fails: AssertionError")


@pytest.mark.slow
def test_short_sweeps_add_up_to_the_decisions_of_a_whole_one(box, monkeypatch):
    six_kinds(box, monkeypatch)
    first = sweep(box, "--budget=0.1s")
    assert decisions(first) != DECISIONS
    runs = first["test_fixed"]["runs"]
    for found in short_sweeps(box):
        assert found["test_fixed"]["runs"] <= max(2 - runs, 1)
        runs += found["test_fixed"]["runs"]
        if decisions(found) == DECISIONS:
            break


@pytest.mark.slow
def test_a_test_that_always_failed_is_released_as_fixed_after_a_code_change(box):
    project(box, STEERED, f"{X} SKIP (B-1)", settings="")
    store_trials("FFFFF")
    box.write("lib.py", "FIXED = True")
    box.commit("Fix it")
    store_trials("." * 8)
    assert_fields(sweep(box, "--apply")["test_x"], decision="release", route="fixed", runs=2)
    assert box.lines() == []


@pytest.mark.slow
def test_evidence_ends_with_a_release_unless_that_was_never_merged(box):
    project(box, STEERED, "test_a.py::test_x SKIP")
    sweep(box, "--apply")
    box.git("checkout", "waives.txt")
    assert sweep(box, "--apply")["test_x"]["runs"] == 1
    box.commit("Unwaive")
    box.git("revert", "--no-edit", "HEAD")
    assert runs_needed() == 2


@pytest.mark.slow
def test_a_waiver_goes_only_when_every_known_platform_has_the_evidence(box):
    project(box, STEERED, "test_a.py::test_x XFAIL (B-1)")
    ingest(box, result("test_x"), times=2, args=["--platform=H100"])
    ingest(box, result("test_x", "", tag="skipped"), args=["--platform=A10"])
    box.write("../skip", "")
    added = box.reprieve("sweep", "--json").json["added"]
    assert [line["platform"] for line in added] == ["A10"]
    (box.folder / "../skip").unlink()
    assert sweep(box, "--platform=A10")["test_x"]["freed"] == {"test_a.py::test_x": {"A10": "proven", "H100": "proven"}}
    box.write("../fail", "")
    assert "still fails" in sweep(box)["test_x"]["why"]
    (box.folder / "../fail").unlink()
    found = sweep(box, "--platform=A10")["test_x"]
    assert found["decision"] == "keep"
    assert "still fails on linux" in found["why"]


@pytest.mark.slow
def test_a_wide_line_is_narrowed_to_the_tests_and_platforms_that_need_it(box):
    source = "import os, pytest\n@pytest.mark.parametrize('n', os.getenv('IDS', '123'))\ndef test_p(n): assert n != '2'"
    project(box, source, "test_a.py::test_p SKIP (B-1) # owner=ana")
    ingest(box, result("test_p[only on B200]", "", tag="skipped"), args=["--platform=B200"])
    assert decisions(sweep(box, "--apply", "--platform=H100")) == {"test_p": "narrow"}
    assert box.lines() == [
        "full:B200/test_a.py::test_p SKIP (B-1) # owner=ana",
        "test_a.py::test_p[2] SKIP (B-1) # owner=ana",
    ]


@pytest.mark.slow
def test_without_a_match_the_history_tells_a_changed_failure(box):
    project(
        box,
        "def test_x(): raise KeyError('k')\ndef test_y(): raise OSError('port 81')",
        "test_a.py::test_x SKIP",
        "test_a.py::test_y SKIP",
    )
    ingest(box, result("test_x", "ValueError: old"), result("test_y", "OSError: port 8080"))
    assert decisions(sweep(box)) == decisions(sweep(box)) == {"test_x": "changed", "test_y": "keep"}


def test_a_dead_line_goes_only_when_collection_confirms_it(box):
    box.write("test_b.py", "import not_installed\ndef test_here(): pass")
    box.write("c/test_c.py", "def test_ignored(): pass")
    box.write(
        "c/conftest.py", "def pytest_pycollect_makeitem(name):\n    return [] if name == 'test_ignored' else None"
    )
    source = "import os, pytest\n@pytest.mark.parametrize('n', os.environ.get('N', 'a').split())\ndef test_p(n): pass"
    kept = ["test_a.py::test_p[b200] SKIP", "test_b.py::test_gone SKIP", "c/test_c.py::test_ignored SKIP"]
    kept += ["test_z.py SKIP (no FP4) # permanent=true", "full:A10/test_z.py SKIP"]
    project(box, source, "gone.py SKIP", "test_a.py::test_p[gone] SKIP", *kept)
    ingest(box, result("test_p[b200]", "", tag="skipped"), args=["--platform=B200"])
    found = decisions(sweep(box, "--apply"))
    assert [name for name in found if found[name] == "dead"] == ["gone.py", "test_p[gone]", "test_gone"]
    assert box.lines() == kept


def test_a_wrong_root_removes_nothing(box):
    project(box, "", *(f"elsewhere/test_{n}.py SKIP" for n in range(5)))
    assert "is the setting `root` right" in box.reprieve("sweep", "--apply").err
    assert len(box.lines()) == 5


LOGGED = "".join(f"def test_{n}(): open('../log', 'a').write('{n}'); assert 0\n" for n in "abcd")


@pytest.mark.slow
def test_the_most_promising_go_first(box):
    box.write("test_e.py", "def test_e(): open('../log', 'a').write('e'); assert 0")
    box.write("state", "#!/bin/sh\ntest $1 = BUG-4 && s=closed; echo '{\"state\": \"'${s:-open}'\"}'").chmod(0o755)
    lines = [f"test_a.py::test_{name} SKIP (BUG-{n})" for n, name in enumerate("abcd", 1)]
    lines[2] += " # until=2020-01-01"
    project(box, LOGGED, *lines, "test_e.py SKIP (BUG-5)", settings=TWO_RUNS + "tracker.command = ['./state']")
    box.write("lib.py", "")
    box.commit("Mend the pool (BUG-2)")
    box.write("test_e.py", "def test_e(): open('../log', 'a').write('e'); assert not 1")
    box.commit("Tidy")
    run = box.reprieve("sweep")
    assert box.lines("../log") == ["dcbea"]
    assert "BUG-4 is closed, and yet the test fails" in run.out


@pytest.mark.slow
def test_none_starves_even_behind_a_promising_test_that_hangs(box):
    lines = ["test_a.py::test_hangs SKIP # until=2020-01-01", "test_a.py::test_a SKIP", "test_a.py::test_b SKIP"]
    project(box, LOGGED + "def test_hangs(): import time; time.sleep(600)", *lines)
    box.write("../log", "-")
    for found in short_sweeps(box):
        assert found["test_hangs"]["decision"] == "keep"
        if {"a", "b"} <= set(box.lines("../log")[0]):
            break


@pytest.mark.slow
def test_a_hang_at_the_end_of_the_budget_is_a_failure_for_a_test_that_is_known_to_be_quick(box):
    project(box, "import time\ndef test_x(): time.sleep(600)", f"{X} SKIP")
    store_trials(".")
    found = next(one for one in short_sweeps(box) if one["test_x"]["failures"])["test_x"]
    assert_fields(found, failures=1, runs_needed=3)
    assert "Timeout" in found["why"]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_sweep_keeps_its_evidence(box, number):
    source = """
        import os, time
        def test_x():
            with open("../log", "a") as log:
                log.write("x")
            while os.path.getsize("../log") == 2 and not os.path.exists("../go"):
                time.sleep(0.1)
    """
    project(box, source, "test_a.py::test_x SKIP")
    process = box.start("reprieve", "sweep", "--apply")
    wait_for(lambda: (box.folder / "../log").exists() and box.lines("../log") == ["xx"])
    process.send_signal(number)
    process.communicate()
    box.write("../go", "")
    assert process.returncode == (3 if number == signal.SIGINT else -9)
    assert len(box.lines()) == 1
    found = sweep(box)["test_x"]
    assert found["decision"] == "release"
    assert found["runs"] == 1


@pytest.mark.parametrize(("name", "words"), [("sm100", "sm100"), ("darwin", "not darwin"), ("hopper", "a group")])
def test_results_are_never_filed_under_a_name_that_this_machine_cannot_have(box, monkeypatch, name, words):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    project(box, STEERED, f"full:{name}/test_a.py SKIP", settings=TWO_RUNS + "platforms.hopper = ['H100']")
    run = box.reprieve("sweep", "--apply", f"--platform={name}")
    assert run.code == 0
    assert len(box.lines()) == 1
    assert words in run.err
    assert box.reprieve("why", "test_a.py", "--json").json["record"]["platforms"] == {}


@pytest.mark.slow
def test_the_markdown_report_keeps_users_text_as_text_and_fits_a_pull_request(box):
    nasty = "@all <b>fixes #1</b> ``` [x](http://e)"
    lines = [f"test_a.py::test_gone_{n}_{'x' * 200} SKIP" for n in range(400)]
    source = f"def test_x(): pass\ndef test_y(): raise KeyError({nasty!r})"
    project(box, source, f"test_a.py::test_x SKIP ({nasty})", "test_a.py::test_y SKIP", *lines)
    body = box.reprieve("sweep", "--format=markdown").out
    tokens = [child for token in MarkdownIt().parse(body) for child in token.children or [token]]
    assert not [token for token in tokens if "@all" in token.content and token.type not in ("code_inline", "fence")]
    assert len(body) < 65_000
    assert "### Released" in body
    assert "it needs 2 clean runs" in body


@pytest.mark.slow
def test_a_released_test_that_fails_in_its_old_way_is_a_relapse(box):
    project(
        box,
        STEERED,
        "test_a.py::test_x SKIP (B-1) # owner=ana until=2020-01-01 see the log",
        "test_a.py::test_y SKIP (B-2) # match=KeyError",
    )
    store_trials("F")
    box.reprieve("unwaive", "test_a.py::test_y")
    box.commit()
    sweep(box, "--apply")

    def relapses(*cases):
        groups = box.reprieve("triage", box.write("now.xml", report(*cases)), "--json").json["groups"]
        return [(group["status"], *((one["bug"], one["line"]) for one in group["relapses"])) for group in groups]

    assert relapses(result("test_x", "OSError: port 9 is taken"), result("test_y", "KeyError: 1")) == [
        ("relapse", ("B-2", f"test_a.py::test_y SKIP (B-2) # since={date.today()} match=KeyError")),
        ("relapse", ("B-1", f"test_a.py::test_x SKIP (B-1) # owner=ana since={date.today()} see the log")),
    ]
    assert "it was released from B-1" in box.reprieve("triage", "now.xml").out
    assert relapses(result("test_x", "ValueError: new"), result("test_y", "ValueError: new")) == [("new",)]


@pytest.mark.parametrize(("args", "words"), [(["--budget=0"], "--budget"), (["--max-rate=2"], "between 0 and 1")])
def test_bad_input_is_refused(box, args, words):
    box.reprieve("sweep", *args).assert_refused(words)


def test_a_proof_from_other_code_releases_nothing_by_itself(box):
    project(box, STEERED + "\ndef test_slow(): import time; time.sleep(60)", f"{X} SKIP (B-1)")
    store_trials("..")
    box.write("lib.py", "")
    box.waive("test_a.py::test_slow SKIP", f"{X} SKIP (B-1)")
    box.commit()
    assert_fields(sweep(box, "--budget=0.1s", "--apply")["test_x"], decision="keep", runs_needed=1)


@pytest.mark.slow
def test_a_line_stays_for_what_this_machine_does_not_collect(box):
    box.write("t/conftest.py", "collect_ignore = ['test_gpu.py']")
    box.write("t/test_gpu.py", "def test_b(): assert 0")
    box.write("t/test_cpu.py", "def test_a(): pass")
    lines = ["full:linux-aarch64/t/test_cpu.py SKIP", "third/test_s.py SKIP"]
    sha = project(box, "", "t SKIP", *lines)
    box.git("update-index", "--add", "--cacheinfo", f"160000,{sha},third")
    (box.folder / "third").mkdir()
    sweep(box, "--apply")
    assert box.lines() == ["t/test_gpu.py SKIP", *lines]


@pytest.mark.slow
def test_a_trial_that_is_cut_before_its_test_begins_has_had_its_turn(box):
    box.write("test_0.py", "import sys, time\n'--collect-only' in sys.argv or time.sleep(600)\ndef test_slow(): pass")
    project(box, STEERED, "test_0.py SKIP", f"{X} SKIP")
    assert sweep(box, "--budget=0.1s")["test_x"]["runs"] == 0
    assert any(found["test_x"]["runs"] for found in short_sweeps(box, "--no-rehearsal"))
