import io
import json
import signal
from pathlib import Path

import pytest

from reprieve import ReprieveError, read_journal
from reprieve.results.journal import parse_journal
from tests.plugin.inside import pytest_inside
from tests.sandbox import wait_for

FLAG = "--reprieve-journal=out/j.jsonl"
HEADER = '{"event": "session", "format": "reprieve-journal", "version": 1}\n'


def outcomes():
    return {test.partition("::")[2]: result.outcome for test, result in read_journal("out/j.jsonl").results.items()}


@pytest.mark.parametrize("extra", [[], ["-n2"]], ids=["alone", "xdist"])
def test_every_ending_is_recorded(box, extra):
    box.write(
        "test_a.py",
        """
        import os, unittest, pytest

        @pytest.fixture
        def bad_exit():
            yield
            raise OSError("in tear-down")

        def test_pass(): pass
        def test_fail(bad_exit): raise ValueError("first")
        def test_error(bad_exit): pass
        def test_skip(): pytest.skip("no GPU")
        def test_waived(): raise RuntimeError("pool exhausted")
        def test_mended(): pass
        @pytest.mark.flaky(reruns=1)
        def test_retried():
            if not os.path.exists("tried"):
                open("tried", "w").close()
                assert 0
        """,
    )
    box.write("test_broken.py", "import not_installed")
    box.waive("test_a.py::test_waived XFAIL (B-1)", "test_a.py::test_mended XFAIL (B-1)")
    box.pytest(FLAG, "-PH100-1", "--continue-on-collection-errors", *extra, plugins=["xdist", "rerunfailures"])
    assert outcomes() == {
        "test_pass": "passed",
        "test_fail": "failed",
        "test_error": "error",
        "test_skip": "skipped",
        "test_waived": "xfailed",
        "test_mended": "xpassed",
        "test_retried": "flaky",
    }
    journal = read_journal("out/j.jsonl")
    assert journal.results["test_a.py::test_fail"].failure.headline == "ValueError: first"
    assert journal.results["test_a.py::test_skip"].attempts[0].reason == "no GPU"
    (expected,) = journal.results["test_a.py::test_waived"].attempts
    assert expected.waived
    assert expected.failure.headline == "RuntimeError: pool exhausted"
    assert "def test_waived" in expected.failure.text
    assert journal.collectors["test_broken.py"].failure.type == "ModuleNotFoundError"
    assert journal.exit_status == 1
    assert journal.session["platform"] == "H100"
    assert journal.session["stage"] == "H100-1"


DEATHS = {
    "a segfault": ("ctypes.string_at(0)", [], []),
    "a kill": ("os.kill(os.getpid(), 9)", [], []),
    "an exit with code 0, under reruns": ("os._exit(0)", ["--reruns=2"], ["rerunfailures"]),
    "a timeout that ends the process": ("time.sleep(60)", ["--timeout=0.5", "--timeout-method=thread"], ["timeout"]),
    "an xdist worker": ("os._exit(1)", ["-n1", "--max-worker-restart=0"], ["xdist"]),
}


@pytest.mark.parametrize(("death", "extra", "plugins"), DEATHS.values(), ids=DEATHS)
def test_a_death_tells_what_passed_what_died_and_what_never_ran(box, death, extra, plugins):
    box.write("test_a.py", f"import ctypes, os, time\ndef test_1(): pass\ndef test_2(): {death}\ndef test_3(): pass")
    box.waive("test_a.py::test_2 XFAIL")  # which never forgives a death
    run = box.pytest(FLAG, *extra, plugins=plugins)
    assert run.code != 0 or death == "os._exit(0)"
    assert outcomes() == {"test_1": "passed", "test_2": "crashed", "test_3": "not_run"}
    assert read_journal("out/j.jsonl").exit_status != 0


def test_an_interrupted_test_has_not_crashed(box):
    box.write("test_a.py", "import time\ndef test_1(): open('began', 'w'); time.sleep(60)\ndef test_2(): pass")
    process = box.start("pytest", "-p", "reprieve", FLAG)
    wait_for((box.folder / "began").exists)
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert outcomes() == {"test_1": "interrupted", "test_2": "not_run"}


def test_a_failed_subtest_fails_its_test(box):
    box.require_pytest(9, "subtests")
    box.write("test_a.py", "def test_1(subtests):\n    with subtests.test(): assert 0")
    pytest_inside(box, FLAG)
    assert outcomes() == {"test_1": "failed"}


def test_a_test_that_was_only_set_up_has_not_passed(box):
    box.write("test_a.py", "def test_1(): pass")
    pytest_inside(box, FLAG, "--setup-only")
    assert outcomes() == {"test_1": "skipped"}


def test_an_older_green_journal_does_not_outlive_a_run_that_cannot_start(box):
    box.write("test_a.py", "def test_1(): pass")
    pytest_inside(box, FLAG)
    box.write("conftest.py", "import not_installed")
    pytest_inside(box, FLAG)
    with pytest.raises(ReprieveError, match="is empty"):
        read_journal("out/j.jsonl")


def test_a_forgotten_name_does_not_wipe_a_test_file(box):
    box.write("test_a.py", "def test_1(): pass")
    assert "is not a journal" in pytest_inside(box, "--reprieve-journal", "test_a.py").err
    assert box.lines("test_a.py") == ["def test_1(): pass"]


def test_a_journal_cut_anywhere_never_shows_a_pass_that_was_not_recorded(box):
    box.write("test_a.py", "def test_1(): pass\ndef test_2(): assert 0")
    pytest_inside(box, FLAG)
    whole = (box.folder / "out/j.jsonl").read_bytes()
    seen = []
    for length in range(whole.index(b"\n") + 1, len(whole) - 1):
        journal = parse_journal(io.BytesIO(whole[:length]), Path("j.jsonl"))
        assert journal.exit_status is None
        seen.append(tuple(result.outcome for result in journal.results.values()))
    assert list(dict.fromkeys(seen)) == [
        (),
        ("not_run", "not_run"),
        ("crashed", "not_run"),
        ("passed", "not_run"),
        ("passed", "crashed"),
        ("passed", "failed"),
    ]


NO_JOURNALS = {
    "XML": ("<testsuite/>", r"j\.jsonl:1: not a line"),
    "other JSON": ("[1]\n", "not a Reprieve journal"),
    "a newer version": (HEADER.replace("1}", "2}"), "upgrade Reprieve"),
    "a broken line that is not the last": (HEADER + "{broken\n{}\n", r"j\.jsonl:2: not a line"),
    "an end with no start": (HEADER + '{"event": "end", "test": "t", "outcome": "passed"}\n', r"j\.jsonl:2: a damaged"),
    "two runs": (HEADER + HEADER, "a second run"),
}


@pytest.mark.parametrize(("text", "message"), NO_JOURNALS.values(), ids=NO_JOURNALS)
def test_what_is_no_journal_is_refused(box, text, message):
    with pytest.raises(ReprieveError, match=message):
        read_journal(box.write("j.jsonl", text))


def test_events_from_a_later_release_are_passed_over(box):
    events = [{"event": "weather"}, {"event": "finish", "exit_status": 0, "more": 1}]
    assert read_journal(box.write("j.jsonl", HEADER + "\n".join(map(json.dumps, events)))).exit_status == 0


def test_a_forked_child_that_falls_back_into_pytest_writes_no_record(box):
    box.write("test_a.py", "import os\ndef test_forks():\n  assert os.fork()\n  os.wait()\ndef test_next(): pass")
    box.pytest("--reprieve-journal=run.jsonl")
    attempts = read_journal(box.folder / "run.jsonl").attempts()
    assert [(one.test, one.outcome) for one in attempts] == [
        ("test_a.py::test_forks", "passed"),
        ("test_a.py::test_next", "passed"),
    ]
