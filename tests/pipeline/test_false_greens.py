"""Runs in which no test fails in the end, and which must fail all the same."""

import pytest

from tests.pipelines import run, suite

LEAK_CHECK = "def pytest_sessionfinish(session): session.exitstatus = 1"
FLAKY = "assert not first_time('flaky')"
NOT_SLOW = "[pytest]\nmarkers = slow\naddopts = -m 'not slow'"
WITH_A_SLOW_TEST = "import pytest\ndef test_quick(): pass\n@pytest.mark.slow\ndef test_slow(): assert 0"


@pytest.mark.parametrize("settings", ["pytest-args = ['-prerunfailures', '--reruns=1']", "retry.times = 1", ""])
def test_no_second_try_hides_a_failed_session(box, settings):
    box.write("conftest.py", LEAK_CHECK)
    suite(box, settings=settings, sound="pass", flaky=FLAKY)
    assert run(box)["code"] == 1
    again = run(box)
    assert again["code"] == 1
    assert "sound" in again["ran"]


CHECKS_OF_A_GREEN_SESSION = {
    "a conftest's": (
        "conftest.py",
        "import os\ndef pytest_sessionfinish(session):\n"
        "    if 'LEAK' in os.environ and not session.exitstatus: session.exitstatus = 1",
    ),
    "pytest's": ("pytest.ini", "[pytest]\nmax_warnings = 0"),
}


@pytest.mark.parametrize("settings", ["retry.times = 1", ""])
@pytest.mark.parametrize("check", CHECKS_OF_A_GREEN_SESSION)
def test_a_check_that_a_failure_kept_from_running_runs_on_the_second_try(box, check, settings):
    box.write(*CHECKS_OF_A_GREEN_SESSION[check])
    suite(box, settings=settings, leaks="os.environ['LEAK'] = '1'; __import__('warnings').warn('old')", flaky=FLAKY)
    assert [run(box)["code"], run(box)["code"]] == [1, 1]


def test_a_pass_under_a_filter_from_the_environment_is_not_reused_without_it(box, monkeypatch):
    suite(box, ok="pass", bad="assert 0")
    with monkeypatch.context() as patch:
        patch.setenv("PYTEST_ADDOPTS", "-k ok")
        assert run(box)["code"] == 0
    assert run(box)["code"] == 1


def test_a_tests_own_skip_is_not_reused(box, monkeypatch):
    suite(box, ok="pass", big="os.environ.get('MODELS') or pytest.skip(); assert 0")
    assert run(box)["code"] == 0
    monkeypatch.setenv("MODELS", "1")
    again = run(box)
    assert (again["code"], again["ran"]) == (1, ["big"])


def test_a_pass_is_not_reused_once_a_script_has_lost_its_mode(box):
    script = box.write("tool.sh", "#!/bin/sh\n")
    script.chmod(0o755)
    suite(box, tool="subprocess.run('./tool.sh')")
    assert run(box)["code"] == 0
    script.chmod(0o644)
    box.commit()
    assert run(box)["code"] == 1


@pytest.mark.parametrize(("fields", "code"), [({}, 1), ({"pytest-args": ["-m", "not slow"]}, 0)])
def test_a_named_test_must_run_unless_the_stage_itself_filters(box, fields, code):
    box.write("pytest.ini", NOT_SLOW)
    box.write("test_b.py", WITH_A_SLOW_TEST)
    suite(box, {"unit": {"tests": ["test_b.py::test_quick", "test_b.py::test_slow"], **fields}})
    done = box.reprieve("run")
    assert done.code == code
    assert ("test_slow, and pytest's settings or a conftest deselect it" in done.out) == bool(code)


def test_unwaiving_a_deselected_test_proves_nothing(box):
    box.write("pytest.ini", NOT_SLOW)
    box.write("test_b.py", WITH_A_SLOW_TEST)
    box.waive("test_b.py::test_slow SKIP (B-1)")
    base = suite(box, {"unit": {"tests": ["test_b.py"]}})
    box.waive()
    box.commit()
    done = box.reprieve("run", f"--base={base}")
    assert done.code == 3
    assert "test_b.py::test_slow was skipped" in done.out


def test_a_stage_that_wholly_skips_itself_fails_as_pytest_does(box):
    box.write("test_b.py", "import pytest\npytest.importorskip('not_installed')\ndef test_b(): pass")
    suite(box, {"unit": {"tests": ["test_b.py"]}})
    done = box.reprieve("run")
    assert done.code == 1
    assert "test_b.py skipped itself" in done.out


def test_a_command_fails_with_any_of_its_steps(box):
    commands = {"lines": "false\necho done", "pipe": "false | tee ../log", "handled": "false || true"}
    suite(box, {name: {"command": command} for name, command in commands.items()})
    assert run(box, "--disable-fail-fast")["states"] == {"lines": "failed", "pipe": "failed", "handled": "passed"}


def test_the_log_tells_of_every_failure_after_a_crash(box):
    suite(box, a="print('first words'); assert 0", b="print('last words', flush=True); os.abort()", c="pass")
    (stage,) = run(box)["stages"]
    log = (box.folder / stage["log"]).read_text()
    assert "\nfirst words" in log
    assert "\nlast words" in log
    assert "2 failed, 1 did not" in log.splitlines()[-1]


@pytest.mark.parametrize(
    ("settings", "code"), [("retry.times = 1", 1), ("pytest-args = ['-prerunfailures', '--reruns=1']", 0)]
)
def test_a_skip_on_a_retry_forgives_only_where_pytest_does(box, settings, code):
    suite(box, settings=settings, ok="pass", lost=f"{FLAKY}; pytest.skip('no GPU')")
    assert run(box)["code"] == code
    assert box.reprieve("triage").code == code
