import subprocess
import sys
from datetime import date

import pytest

from reprieve import read_waivers

TODAY = date.today()


def waived():
    return [entry.name for entry in read_waivers("waives.txt")]


def test_all_terms_are_written_on_one_line(box):
    terms = ["--xfail", "--match", "pool exhausted", "--owner", "ana", "--until", "2099-04-01", "--platform", "sm90"]
    assert box.reprieve("waive", "t/a.py::t[1]", "--bug", "B-1", *terms).code == 0
    assert box.lines() == [
        f'full:sm90/t/a.py::t[1] XFAIL (B-1) # owner=ana since={TODAY} until=2099-04-01 match="pool exhausted"'
    ]


def test_waiving_twice_changes_nothing_however_the_bug_is_spelt(box):
    path = box.waive("a.py::t[gr\\xf6\\xdfe] SKIP (https://nvbugs/7) # since=2020-01-01")
    before = path.stat().st_mtime_ns
    run = box.reprieve("waive", "./a.py::t[größe]", "--bug", "NVBUG-7")
    assert run.code == 0
    assert run.err == ""
    assert path.stat().st_mtime_ns == before
    assert "1 already waived" in run.out


def test_other_terms_replace_a_line_only_when_asked(box):
    box.waive("a.py::t SKIP (B-1)")
    assert "--replace" in box.reprieve("waive", "a.py::t", "--bug", "B-2").err
    assert box.lines() == ["a.py::t SKIP (B-1)"]
    box.reprieve("waive", "a.py::t", "--bug", "B-2", "--replace")
    assert box.lines() == [f"a.py::t SKIP (B-2) # since={TODAY}"]


@pytest.mark.parametrize("option", ["--bug", "--owner", "--match"])
def test_a_newline_cannot_add_a_line(box, option):
    box.reprieve("waive", "a.py::t", "--bug", "B-1", option, "x)\ntests SKIP (y")
    assert len(box.lines()) == 1
    assert waived() == ["a.py::t"]


def test_ids_are_stored_relative_to_the_root(box, monkeypatch):
    box.waive()
    box.write("t/test_a.py", "def test_x(): pass\ndef test_y(): pass")
    spaced = box.write("t/my dir/test_b.py", "def test_z(): pass")
    monkeypatch.chdir("t")
    run = box.reprieve(
        "waive", "test_a.py::test_x", "t/test_a.py::test_y", f"{spaced}::test_z", 't -k "a or b"', "--bug", "B-1"
    )
    assert run.err == ""
    monkeypatch.chdir(box.folder)
    assert waived() == ["t/my dir/test_b.py::test_z", 't -k "a or b"', "t/test_a.py::test_x", "t/test_a.py::test_y"]


def test_a_file_that_does_not_exist_gets_a_warning(box):
    assert "there is no tset/a.py" in box.reprieve("waive", "tset/a.py::t", "--bug", "B-1").err


@pytest.mark.parametrize("settings", ["pytest.ini", "tests/pytest.ini"])
def test_last_failed_makes_a_red_suite_green(box, settings):
    box.waive()
    box.write(settings, "[pytest]\ncache_dir = .cache")
    box.write(
        "tests/test_a.py",
        """
        import pytest

        @pytest.mark.parametrize("x", ["a b", "u@h", "fine"])
        def test_p(x): assert x == "fine"
        @pytest.mark.xdist_group("gpu")
        def test_g(): assert 0
        """,
    )
    box.write("tests/test_b.py", "import not_installed")
    assert box.pytest("tests", "-n1", "--dist=loadgroup", plugins=["xdist"]).code == 1
    box.reprieve("waive", "--last-failed", "--bug", "B-1")
    names = ["test_a.py::test_g", "test_a.py::test_p[a b]", "test_a.py::test_p[u@h]", "test_b.py"]
    assert waived() == [f"tests/{name}" for name in names]
    assert box.pytest("tests").code == 0


def test_from_takes_plain_lists_and_pytests_own_output(box):
    lines = [
        "# quarantined",
        "t\\a.py::x  # slow",
        "t/a.py::p[lot #7]",
        "",
        "FAILED t/a.py::q[a - b] - assert [1] == [2]",
        "FAILED t/a.py::g@gpu",
        "ERROR t/b.py - ImportError: x",
        "t/a.py::x",
        "5 tests collected in 0.01s",
    ]
    box.write("ids.txt", "\r\n".join(lines).encode("utf-16"))
    assert box.reprieve("waive", "--from", "ids.txt", "--bug", "B-1").code == 0
    assert waived() == ["t/a.py::g", "t/a.py::p[lot #7]", "t/a.py::q[a - b]", "t/a.py::x", "t/b.py"]


def test_from_reads_standard_input(box):
    command = [sys.executable, "-m", "reprieve", "waive", "--from", "-", "--bug", "B-1"]
    subprocess.run(command, input=b"a.py::x\n", check=True)
    assert waived() == ["a.py::x"]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([], ["name the tests"]),
        ([" "], ["id is empty"]),
        (["a.py", "--bug", ""], ["--bug is empty"]),
        (["a.py", "--until", "tomorrow"], ["--until", "YYYY-MM-DD"]),
        (["a.py", "--platform", "a/b"], ["--platform", "'a/b'"]),
        (["a.py", "x" * 70_000], ["64 KB"]),
        (["--from", "nothing.txt"], ["nothing.txt: no such file"]),
        (["--from", "prose.txt"], ["prose.txt:2"]),
        (["full:A10/a.py", "--platform", "B200"], ["different platforms"]),
        (["--last-failed"], ["run the tests first"]),
    ],
)
def test_bad_input_writes_nothing(box, args, words):
    box.write("prose.txt", "a.py::x\nthese are no ids")
    box.reprieve("waive", "--bug", "B-1", *args).assert_refused(*words)
    assert not (box.folder / "waives.txt").exists()


def test_a_conflicted_file_is_not_edited(box):
    lines = ["a.py SKIP", "<<<<<<< HEAD", "b.py SKIP", "=======", ">>>>>>> topic"]
    box.waive(*lines)
    box.reprieve("waive", "c.py", "--bug", "B-1").assert_refused("waives.txt:2", "conflict")
    assert box.lines() == lines


def test_someone_elses_unreadable_line_is_kept_and_reported(box):
    box.waive("a.py SKIP (open")
    run = box.reprieve("waive", "b.py", "--bug", "B-1", "--json")
    assert run.code == 0
    assert run.json["added"][0]["test"] == "b.py"
    assert box.lines()[0] == "a.py SKIP (open"
    assert "waives.txt:1" in run.err


LOGS = {  # pytest's flags, and what stands before each line
    "a summary": (["-rfE"], ""),
    "colour": (["-q", "--tb=no", "--color=yes"], ""),
    "a collection": (["--collect-only", "-q"], ""),
    "no summary of failures": (["-v", "-rs"], ""),
    "GitHub's times": ([], "2026-03-02T14:30:00.1234567Z "),
    "GitLab's times": ([], "2026-03-02T14:30:00.123456Z 01O "),
    "a container's name": (["-q"], "app-1  | "),
    "Jenkins's times": (["-v", "-rs"], "[2026-03-02T14:30:00.123Z] "),
}


@pytest.mark.parametrize(("args", "stamp"), LOGS.values(), ids=LOGS)
def test_from_takes_all_that_pytest_printed(box, args, stamp):
    source = """
        import logging, warnings, pytest
        warnings.warn("noise")

        @pytest.mark.parametrize("x", ["a] - b", "c - d"])
        def test_p(x):
            logging.error("a.py::no_test - logged")
            assert [1] == [2]
    """
    box.write("test_a.py", source)
    box.write("out.txt", "".join(stamp + line for line in box.pytest(*args).out.splitlines(keepends=True)))
    assert box.reprieve("waive", "--from", "out.txt", "--bug", "B-1").code == 0
    assert waived() == ["test_a.py::test_p[a] - b]", "test_a.py::test_p[c - d]"]


def test_from_takes_deselect_lines_and_refuses_a_log_that_hides_its_failures(box):
    box.write("ids.txt", '--deselect a.py::x \\\n  --deselect="a.py::y[1 2]"')
    box.reprieve("waive", "--from", "ids.txt", "--bug", "B-1")
    assert waived() == ["a.py::x", "a.py::y[1 2]"]
    box.write("out.txt", "=== test session starts ===\na.py::x FAILED [50%]\n=== 2 failed, 1 passed in 0.1s ===")
    box.reprieve("waive", "--from", "out.txt", "--bug", "B-1").assert_refused("does not name them", "-rfE")


def test_last_failed_finds_a_sub_projects_run(box):
    box.write("libs/pkg/pytest.ini", "")
    box.write("libs/pkg/test_a.py", "def test_x(): assert 0")
    box.pytest("libs/pkg")
    box.reprieve("waive", "--last-failed", "--bug", "B-1")
    assert waived() == ["libs/pkg/test_a.py::test_x"]


def test_a_line_that_would_be_dead_gets_a_warning_and_a_renamed_failure_gets_no_line(box):
    box.write("test_a.py", "def test_old(): assert 0")
    box.pytest()
    box.write("test_a.py", "def test_new(): pass")
    assert box.reprieve("waive", "--last-failed", "--bug", "B-1").out == "No tests to waive.\n"
    assert "did you mean test_a.py::test_new?" in box.reprieve("waive", "test_a.py::test_nwe", "--bug", "B-1").err


def test_trtllm_mode_refuses_a_line_that_would_stop_its_parser(box):
    box.write("reprieve.toml", "matching = 'trtllm'")
    box.reprieve("waive", "a.py::t", "--bug", "#12").assert_refused("after a #")
