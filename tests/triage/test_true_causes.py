"""Real failures whose cause is hidden. The journal and the XML must name the same one, and the plugin must obey it."""

import pytest

from reprieve import read_waivers

HEADER = """
import asyncio, logging, os, subprocess, sys, pytest

def cause():
    return eval(os.environ.get("CAUSE", "KeyError('scale')"))

def fail():
    raise cause()

class ChildFailedError(Exception): pass
RayError = type("RayTaskError(KeyError)", (Exception,), {"__module__": "ray.exceptions"})
LINE = f"{type(cause()).__name__}: {cause()}"
"""
HIDING_PLACES = {
    "chain": """
        try: fail()
        except Exception as error: raise RuntimeError("Executor worker returned error") from error""",
    "handler": """
        try: fail()
        except Exception: raise RuntimeError("the worker died")""",
    "group_of_one": "raise ExceptionGroup('unhandled errors', [cause()])",
    "nested_group": "raise ExceptionGroup('unhandled errors', [cause(), ExceptionGroup('inner', [cause(), cause()])])",
    "stderr": """
        print(f"(EngineCore pid=7) ERROR {LINE}", file=sys.stderr)
        raise RuntimeError("Engine core initialization failed. See root cause above.")""",
    "log": """
        logging.error(LINE)
        raise RuntimeError("Server exited unexpectedly.")""",
    "between_harmless_errors": """
        print("using the fallback: ModuleNotFoundError: No module named 'fast'", LINE, sep="\\n")
        print("Exception ignored in: <function Engine.__del__>\\nTraceback:\\nAttributeError: no engine")
        raise RuntimeError("Server at http://127.0.0.1:8000 exited unexpectedly")""",
    "routine_log": "print('[INFO] [worker]', LINE); raise RuntimeError('the server failed to start')",
    "long_message": """
        rows = "".join(f"  rank {n}: fine\\n" for n in range(60))
        raise ChildFailedError(f"\\nrun.py FAILED\\n{rows}  Traceback (most recent call last):\\n  {LINE}\\n")""",
    "ray": """raise RayError(f'ray::step() (pid={os.getpid()})\\n  File "w.py", line 4, in step\\n{LINE}')""",
}


def run_and_triage(box, tests, *args, plugins=()):
    """The groups by their first test. Both kinds of report must give the same."""
    box.write("test_a.py", HEADER + "".join(f"def test_{name}(): {body}\n" for name, body in tests.items()))
    box.pytest("--reprieve-journal=../run.jsonl", "-o", "junit_logging=all", *args, plugins=plugins)
    journal, xml = (groups_in(box, report) for report in ("../run.jsonl", "../report.xml"))
    assert xml == journal
    return journal


def groups_in(box, report):
    return {
        group["tests"][0].partition("::test_")[2]: {
            "matches": [line["match"] for line in group["proposed"]],
            **{key: group[key] for key in ("id", "kind", "tests", "collateral")},
        }
        for group in box.reprieve("triage", report, "--json").json["groups"]
    }


@pytest.mark.slow
def test_a_proposed_match_forgives_the_inner_error_and_no_other(box):
    box.write("reprieve.toml", "triage.action = 'XFAIL'")
    run_and_triage(box, HIDING_PLACES)
    assert box.reprieve("triage", "../run.jsonl", "--apply", "--bug=BUG-1").code == 0
    assert [line.match for line in read_waivers("waives.txt")] == ["KeyError: 'scale'"] * len(HIDING_PLACES)
    assert set(box.pytest().outcomes.values()) == {"xfailed"}
    changed = box.pytest("--reprieve-journal=../run.jsonl", "-o", "junit_logging=all", CAUSE="KeyError('scale_2')")
    assert set(changed.outcomes.values()) == {"failed"}
    for report in ("../run.jsonl", "../report.xml"):
        assert len(box.reprieve("triage", report, "--json").json["uncovered"]) == len(HIDING_PLACES)


def test_a_line_that_names_the_wrapper_still_matches_and_a_group_needs_every_member_named(box):
    mixed = "raise ExceptionGroup('errors', [cause(), OSError('new')])"
    run_and_triage(box, {"chain": HIDING_PLACES["chain"], "mixed": mixed})
    box.waive('test_a.py::test_chain XFAIL # match="worker returned"', 'test_a.py::test_mixed XFAIL # match="scale"')
    assert box.pytest().outcomes == {"test_chain": "xfailed", "test_mixed": "failed"}


def test_what_is_inside_decides_the_group_and_the_kind(box):
    def said(text):
        return f"print({text!r}); raise RuntimeError('Server exited unexpectedly.')"

    def killed(signal):
        return rf"raise ChildFailedError('\n{'=' * 40}\nrun.py FAILED\n  exitcode  : -{signal} (pid: 5)\n')"

    in_a_child = "raise RayError('ray::step()\\nRuntimeError: CUDA error: misaligned address')"
    groups = run_and_triage(
        box,
        {
            "bug": said("TypeError: no such layer"),
            "disk": said("OSError: [Errno 28] No space left on device"),
            "one_task": "raise ExceptionGroup('errors', [cause()])",
            "two_tasks": "raise ExceptionGroup('errors', [cause(), cause()])",
            "segfault": killed(11),
            "oom_kill": killed(9),
            "child": in_a_child,
            "later_child": in_a_child,
            "own_words": "print('OSError: No space left on device'); raise ValueError('the worker failed to add')",
            "untyped": said("ImportError: no fast path\nCUDA error: out of memory"),
            "bare": said("  File 'a.py', line 1\nMemoryError"),
            "syntax": "compile('x = = 1', 'made.py', 'exec')",
        },
    )
    assert {name: (group["kind"], len(group["matches"])) for name, group in groups.items()} == {
        "bug": ("other", 1),
        "disk": ("infrastructure", 0),
        "one_task": ("other", 2),
        "segfault": ("crash", 1),
        "oom_kill": ("crash", 1),
        "child": ("gpu_fault", 2),
        "own_words": ("other", 1),
        "untyped": ("out_of_memory", 1),
        "bare": ("out_of_memory", 1),
        "syntax": ("import", 1),
    }


def test_a_commands_stderr_is_kept_masked_and_bounded_in_the_history(box, database):
    program = (
        "import sys; print('noise\\\\n' * 99999, file=sys.stderr); sys.exit('HF_TOKEN=s3cr3tvalue\\\\nKeyError: 7')"
    )
    box.write("child.py", program.replace("\\\\", "\\"))
    box.write("test_a.py", HEADER + "def test_a(): subprocess.run([sys.executable, 'child.py'], stderr=-1, check=True)")
    box.pytest("--reprieve-journal=../run.jsonl", "--tb=short")
    box.reprieve("ingest", "../run.jsonl")
    (group,) = box.reprieve("triage", "--json").json["groups"]
    assert group["summary"].endswith("(from KeyError: 7)")
    assert group["output"].endswith("noise\n\nHF_TOKEN=***\nKeyError: 7")
    assert len(group["output"]) <= 16 * 1024
    assert "s3cr3t" not in (box.folder.parent / "run.jsonl").read_text()


DEATHS = {
    "a crash": ("os.abort()", [], "crash"),
    "a crash under xdist": ("os.abort()", ["-pxdist", "-n1"], "crash"),
    "a forked crash": ("os.abort()", ["-ppytest_forked", "--forked"], "crash"),
    "a timeout by thread": (
        "os.read(os.pipe()[0], 1)",
        ["-ptimeout", "--timeout=1", "--timeout-method=thread"],
        "timeout",
    ),
}


@pytest.mark.parametrize(("body", "args", "kind"), DEATHS.values(), ids=DEATHS)
def test_output_outlives_a_death_which_no_xfail_forgives(box, body, args, kind):
    source = f"def test_1(): print('the first'); assert 0\ndef test_2(): print('last words', flush=True); {body}"
    box.write("test_a.py", HEADER + source)
    box.waive("test_a.py::test_2 XFAIL")
    assert "xfailed" not in box.pytest("--reprieve-journal=../run.jsonl", *args).out
    found = box.reprieve("triage", "../run.jsonl", "--json").json
    groups = {group["kind"]: group["output"] for group in found["groups"]}
    assert groups.keys() == {"assertion", kind}
    assert groups["assertion"] == "the first"
    assert "last words" in groups[kind]
    assert len(found["uncovered"]) == 2


def test_a_shared_fixtures_teardown_is_no_tests_to_waive(box):
    box.write(
        "conftest.py", "import pytest\n@pytest.fixture(scope='session')\ndef pool(): yield; raise OSError('leak')"
    )
    box.write("test_a.py", "def test_1(pool): pass\ndef test_2(): assert 0")
    box.waive("test_a.py::test_2 XFAIL")
    assert box.pytest("--reprieve-journal=../run.jsonl").code == 1
    for report in ("../run.jsonl", "../report.xml"):
        run = box.reprieve("triage", report, "--apply", "--bug=BUG-1")
        assert run.code == 1
        assert "a fixture that other tests share" in run.out


@pytest.mark.parametrize("report", ["../run.jsonl", "../report.xml"])
def test_a_second_error_of_one_test_is_not_hidden_by_the_first(box, report):
    box.write("reprieve.toml", "triage.action = 'XFAIL'")
    box.write("conftest.py", "import pytest\n@pytest.fixture\ndef own(): yield; raise OSError('cannot close')")
    box.write("test_a.py", "def test_a(own): raise KeyError('scale')")
    box.pytest("--reprieve-journal=../run.jsonl")
    assert "test_a SKIP" in box.reprieve("triage", report).out
    box.waive('test_a.py::test_a XFAIL # match="scale"')
    run = box.reprieve("triage", report)
    assert (run.code, "OSError: cannot close" in run.out) == (1, True)


def test_every_test_of_a_server_that_cannot_start_gets_its_cause(box):
    server = "@pytest.fixture(scope='module', autouse=True)\ndef server(): print(LINE); raise OSError('server died')"
    groups = run_and_triage(box, {"1": "pass", "2": f"pass\n{server}"})
    assert [group["matches"] for group in groups.values()] == [["KeyError: 'scale'"] * 2]
    box.waive("test_a.py::test_2 XFAIL # match=scale")
    assert box.pytest().outcomes == {"test_1": "failed", "test_2": "xfailed"}


def test_a_run_that_stopped_early_is_not_made_green_by_a_waiver(box):
    run_and_triage(box, {"1": "fail()", "2": "fail()"}, "-x")
    box.waive("test_a.py::test_1 SKIP")
    assert [box.reprieve("triage", report).code for report in ("../run.jsonl", "../report.xml")] == [1, 1]


def test_a_pass_on_pytest_retrys_second_try_shows_the_first_error(box):
    box.write("pytest.ini", "[pytest]\naddopts = -p pytest_retry.retry_plugin --retries=1")
    box.write("test_a.py", "tries = []\ndef test_a(): tries.append(1); assert tries[1:], 'cold cache'")
    run = box.reprieve("verify", "test_a.py::test_a", "--runs=1")
    assert run.code == 1
    assert "AssertionError: cold cache" in run.out
