import json
import sys
from datetime import date

import pytest
from markdown_it import MarkdownIt

from reprieve import read_waivers
from tests.reports import case, report

BOOM, OTHER = "ValueError: the pool is empty", "KeyError: 'k'"
ILLEGAL = "RuntimeError: CUDA error: an illegal memory access was encountered"
X = "t/test_a.py::test_x"


def triage(box, *cases, args=()):
    return box.reprieve("triage", box.write("now.xml", report(*cases)), "--json", *args)


def test_real_gpu_reports_fall_into_their_eleven_causes(box, corpus):
    causes = {}
    for test, label in json.loads((corpus / "gpu/causes.json").read_text()).items():
        causes.setdefault(label.removeprefix("collateral:"), ([], []))[label.startswith("collateral:")].append(test)
    run = box.reprieve("triage", corpus / "gpu", "--json", "--apply", "--bug=BUG-1")
    assert sorted((group["tests"], group["collateral"]) for group in run.json["groups"]) == sorted(causes.values())
    assert len(causes) == 11
    assert run.code == 1
    assert {entry.test for entry in read_waivers("waives.txt")} == {
        test for tests, _ in causes.values() for test in tests
    }
    assert len(run.json["uncovered"]) == 13


@pytest.mark.parametrize("flag", ["--junitxml=r.out", "--reprieve-journal=r.out"])
def test_applied_waivers_make_a_real_run_green_and_the_command_repeats_the_failure(box, flag):
    box.write("reprieve.toml", "triage.action = 'XFAIL'")
    box.write(".github/CODEOWNERS", "* @all\nt/* @kernels @second\n/docs/ @docs")
    box.write("t/deep/test_b.py", "import not_installed")
    box.write(
        "t/test_a.py",
        """
        import os, time, pytest

        @pytest.mark.parametrize("n", ["a b", "c"])
        def test_oom(n): raise MemoryError(f"cannot allocate {os.getpid() * len(n)} bytes")
        def test_bare(): assert os.getpid() == 0
        def test_hangs(): time.sleep(60)
        """,
    )
    args = ["--continue-on-collection-errors", "--timeout=1"]
    box.pytest(flag, *args, plugins=["timeout"])
    before = box.reprieve("triage", "r.out", "--json")
    assert before.code == 1
    assert not (box.folder / "waives.txt").exists()
    assert (
        "1 failed"
        in box.run("sh", "-c", f"PATH={sys.prefix}/bin {before.json['groups'][0]['command']} -p reprieve").out
    )
    assert box.reprieve("triage", "r.out", "--apply", "--bug=BUG-1", "--bug=1=BUG-2").code == 0
    assert [(one.test, one.action, one.reason, one.owner, one.match) for one in read_waivers("waives.txt")] == [
        ("t/deep/test_b.py", "XFAIL", "BUG-1", "@all", "ModuleNotFoundError: No module named 'not_installed'"),
        ("t/test_a.py::test_bare", "XFAIL", "BUG-1", "@kernels", "AssertionError: assert"),
        ("t/test_a.py::test_hangs", "SKIP", "BUG-1", "@kernels", "Failed: Timeout"),
        ("t/test_a.py::test_oom[a b]", "XFAIL", "BUG-2", "@kernels", "MemoryError: cannot allocate"),
        ("t/test_a.py::test_oom[c]", "XFAIL", "BUG-2", "@kernels", "MemoryError: cannot allocate"),
    ]
    assert read_waivers("waives.txt")[0].since == date.today()
    assert box.pytest(*args, plugins=["timeout"]).code == 0


def test_only_failures_that_follow_from_the_poison_are_collateral(box):
    box.write("reprieve.toml", "triage.action = 'XFAIL'")
    cublas = "RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling cublasSgemm"
    errors = [cublas, None, ILLEGAL, ILLEGAL, BOOM, cublas]
    groups = triage(box, *(case(f"test_{n}", error) for n, error in enumerate(errors))).json["groups"]
    numbers = [([test[-1] for test in group["tests"]], [test[-1] for test in group["collateral"]]) for group in groups]
    assert numbers == [(["2"], ["3", "5"]), (["0"], []), (["4"], [])]
    assert [group["proposed"][0]["action"] for group in groups] == ["SKIP", "XFAIL", "XFAIL"]


def test_each_process_has_its_own_culprit_even_one_whose_failure_was_expected(box):
    box.write(
        "test_a.py",
        "".join(f"def test_{n}(): raise RuntimeError('CUDA error: misaligned address')\n" for n in range(6)),
    )
    box.waive("test_a.py::test_0 XFAIL")
    box.pytest("-n2", "--reprieve-journal=r.jsonl", plugins=["xdist"])
    (group,) = box.reprieve("triage", "r.jsonl", "--json").json["groups"]
    assert len(group["tests"]) == 2
    assert len(group["collateral"]) == 4
    assert group["statuses"]["test_a.py::test_0"] == "waived"


def store(box, number, *cases, branch="main", commit=None, platform="H100"):
    path = box.write("past.xml", report(*cases))
    flags = [f"--commit={commit or f'c{number}'}", f"--branch={branch}", f"--platform={platform}"]
    assert box.reprieve("ingest", path, f"--time=2026-01-{number + 1:02}", *flags).code == 0


@pytest.mark.parametrize(
    ("past", "branch", "expected"),
    [
        ("..", "main", ("new", "c1", "now")),
        (".FsF", "topic", ("failing_on_main", "c0", "c1")),
        (".bb", "another", ("new", "c0", "c1")),
        (".R.", "topic", ("flaky", None, None)),
        (".a", "topic", ("new", "c0", "now")),
    ],
)
def test_the_history_says_how_a_failure_stands(box, database, past, branch, expected):
    cases = {
        ".": [case("test_x")],
        "s": [case("test_x", "", tag="skipped")],
        "R": [case("test_x"), case("test_x")],
    }
    for number, letter in reversed(list(enumerate(past))):  # time decides, not the order of arrival
        where = {"b": {"branch": "another"}, "a": {"platform": "A10"}}.get(letter, {})
        store(box, number, *cases.get(letter, [case("test_x", BOOM)]), **where)
    flags = ["--commit=now", f"--branch={branch}", "--platform=H100"]
    from_file = triage(box, case("test_x", BOOM), args=flags).json["groups"]
    box.reprieve("ingest", "now.xml", *flags)
    assert [(group["status"], group["last_good"], group["first_bad"]) for group in from_file] == [expected]
    for args in ([], ["--commit=now"], ["now.xml", *flags]):
        assert box.reprieve("triage", "--json", *args).json["groups"] == from_file


def test_a_pass_and_a_failure_on_one_commit_are_flaky_and_collateral_is_no_evidence(box):
    store(box, 0, case("test_x"), case("test_z", ILLEGAL), case("test_y", ILLEGAL))
    run = triage(box, case("test_x", BOOM), case("test_y", ILLEGAL), args=["--commit=c0", "--branch=main"])
    assert {group["tests"][0][-1]: group["status"] for group in run.json["groups"]} == {"x": "flaky", "y": "new"}


def test_a_revert_that_main_has_not_run_yet_still_counts(box):
    good = box.commit()
    box.write("change", "x")
    bad = box.commit()
    store(box, 0, case("test_x"), commit=good)
    store(box, 1, case("test_x", BOOM), commit=bad)
    assert triage(box, case("test_x", BOOM), args=["--branch=t"]).json["groups"][0]["status"] == "failing_on_main"
    box.git("revert", "--no-edit", bad)
    assert triage(box, case("test_x", BOOM), args=["--branch=t"]).json["groups"][0]["status"] == "new"


def test_a_later_revert_changes_nothing_for_an_earlier_run_of_main(box):
    commits = []
    for number, error in enumerate((None, BOOM, BOOM)):
        box.write(f"change{number}", "x")
        commits.append(box.commit())
        store(box, number, case("test_x", error), commit=commits[-1])
        (box.folder / "past.xml").unlink()
    box.git("revert", "--no-edit", commits[1])
    (group,) = box.reprieve("triage", "--json").json["groups"]
    assert (group["status"], group["last_good"], group["first_bad"]) == ("failing_on_main", *commits[:2])


def test_a_waiver_is_scoped_only_where_the_test_passes_elsewhere(box, database):
    store(box, 0, case("test_x"), case("test_y", BOOM), platform="A10")
    run = triage(box, *(case(f"test_{n}", BOOM) for n in "xyz"), args=["--stage=H100-1", "--apply", "--bug=B-1"])
    assert run.code == 0
    assert [entry.name for entry in read_waivers("waives.txt")] == [f"full:H100/{X}", f"{X[:-1]}y", f"{X[:-1]}z"]


@pytest.mark.parametrize(
    ("line", "error", "code"),
    [
        ("t SKIP", BOOM, 0),
        (f"full:hopper/{X} XFAIL # match=pool", BOOM, 0),
        (f"{X} XFAIL # match=pool", OTHER, 1),
        (f"{X} XFAIL", "Failed: Timeout >1s", 1),
        (f"full:A10/{X} SKIP", BOOM, 1),
    ],
)
def test_it_exits_1_only_for_failures_that_no_waiver_covers(box, line, error, code):
    box.write("reprieve.toml", "platforms.hopper = ['H100']")
    box.waive(line)
    run = triage(box, case("test_x", error), args=["--platform=H100"])
    assert run.code == code
    assert run.json["groups"][0]["status"] == ("new" if code else "waived")


@pytest.mark.parametrize(
    ("more", "args"),
    [("<testcase time='0'/>", []), (case("internal", "x", classname="pytest", tag="error"), [])]
    + [("", [f"--exit-code={code}"]) for code in (2, 3, 4, 5)],
)
def test_an_incomplete_run_is_red_though_its_failures_are_waived(box, more, args):
    box.waive("t SKIP")
    run = triage(box, case("test_x", BOOM), more, args=args)
    assert run.code == 1
    assert len(run.json["incomplete"]) == 1
    assert run.json["uncovered"] == []


def test_some_failures_never_get_a_waiver(box):
    box.write(
        "reprieve.toml",
        """
        [triage]
        never-waive = ["t/test_a.py::test_smoke*"]
        [triage.kinds.licence]
        pattern = "licence server"
        waive = false
        """,
    )
    errors = {
        "test_smoke[a]": BOOM,
        "test_disk": "OSError: No space left on device",
        "test_l": "OSError: no licence server",
    }
    box.write("c.xml", report(case("Wraps", "expected 1", classname="RingTest"), suite="All"))
    run = triage(box, *map(case, errors, errors.values()), args=["c.xml", "--apply", "--bug=B-1"])
    assert run.code == 1
    assert run.json["added"] == []
    assert not (box.folder / "waives.txt").exists()
    assert {group["kind"] for group in run.json["groups"]} == {"other", "infrastructure", "licence", "assertion"}
    assert [len(group["refused"]) for group in run.json["groups"]] == [1] * 4


def test_a_node_on_which_nearly_all_fails_is_infrastructure_unless_every_node_is_so(box):
    cases = [case(f"test_{n}", BOOM if n else None) for n in range(12)]
    for other, kind in ((cases[:1], "infrastructure"), (cases, "other")):
        (group,) = triage(box, *cases, args=[box.write("b.xml", report(*other, host="node-2"))]).json["groups"]
        assert group["kind"] == kind
        assert bool(group["proposed"]) == (kind == "other")


def test_past_the_limit_it_stops_and_asks(box):
    box.write("reprieve.toml", "triage.max-waivers = 1")
    cases = case("test_x", BOOM), case("test_y", BOOM)
    triage(box, *cases, args=["--apply", "--bug=B-1"]).assert_refused("limit of 1", "--allow-many")
    assert not (box.folder / "waives.txt").exists()
    assert triage(box, *cases, args=["--apply", "--bug=B-1", "--allow-many"]).code == 0


def test_users_text_stays_text(box):
    nasty = "`<img src=x>` @all\n```"
    box.write("r.xml", report(case(f"test_p[{nasty}]", f"ValueError: {nasty}")))
    html = MarkdownIt().render(box.reprieve("triage", "r.xml", "--format=markdown").out)
    assert "&lt;img" in html
    assert "<img" not in html
    box.reprieve("triage", "r.xml", "--apply", "--bug=B-1")
    assert len(box.lines()) == 1


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([], "no run yet"),
        (["nothing.xml"], "nothing.xml"),
        (["r.xml", "--apply"], "needs --bug"),
        (["r.xml", "--apply", "--bug=2=B-1"], "has 1 group"),
        (["r.xml", "--run=1"], "only one"),
    ],
)
def test_bad_input_is_refused(box, args, words):
    box.write("r.xml", report(case("test_x", BOOM)))
    box.reprieve("triage", *args).assert_refused(words)


FOOTER = "\nCompile with `TORCH_USE_CUDA_DSA` to enable device-side assertions."
ASSERT = "RuntimeError: CUDA error: device-side assert triggered" + FOOTER


@pytest.mark.parametrize(
    ("first", "is_culprit"),
    [
        ("RuntimeError: CUDA error: out of memory" + FOOTER, False),
        ("RuntimeError: CUDA error: invalid configuration argument" + FOOTER, False),
        ("RuntimeError: GPU server launch failed: bad key", False),
        (f"torch.multiprocessing.spawn.ProcessRaisedException: rank 0 ended\n{ASSERT}", False),
        ("RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling cublasSgemm", True),
    ],
)
def test_the_culprit_is_the_first_test_that_really_broke_the_process(box, first, is_culprit):
    group = triage(box, case("test_0", first), case("test_1", ASSERT), case("test_2", ASSERT)).json["groups"][0]
    assert [test[-1] for test in group["tests"] + group["collateral"]] == ["0", "1", "2"][not is_culprit :]


def test_a_stored_run_is_red_for_all_that_its_ingest_was_given(box, database):
    box.write("red.xml", report(case("test_x", BOOM)))
    box.write("green.xml", report(case("test_y")))
    box.write("cut.xml", "<testsuite")

    def triage_after(*args):
        box.reprieve("ingest", *args)
        return box.reprieve("triage").code

    assert triage_after("red.xml") == 1
    assert triage_after("red.xml", "green.xml") == 1
    assert triage_after("green.xml", "cut.xml") == 1
    assert triage_after("green.xml") == 0
    assert triage_after("green.xml", "--exit-code=1") == 1


def test_a_proposed_match_is_never_dead(box):
    box.write("reprieve.toml", "triage.action = 'XFAIL'")
    box.write(
        "test_a.py",
        """
        import queue, subprocess
        class myerr(Exception): pass

        def test_bare_type(): raise queue.Empty
        def test_lower_case(): raise myerr("it broke down")
        def test_group(): raise ExceptionGroup("tasks", [ValueError("a")])
        def test_syntax(): compile("(", "x", "exec")
        def test_fixture(absent): pass
        def test_colour(): raise ValueError("bad \\x1b[31mcolour\\x1b[0m in the message")
        def test_command(): subprocess.run(["false", "--password", "CorrectHorse"], check=True)
        """,
    )
    box.pytest("--junitxml=r.xml")
    assert box.reprieve("triage", "r.xml", "--apply", "--bug=B-1").code == 0
    assert set(box.pytest().outcomes.values()) == {"xfailed"}
    assert "CorrectHorse" not in "".join(box.lines())


def test_unrelated_errors_are_no_outage_and_the_user_has_the_last_word(box):
    unrelated = (case(f"test_{n}", f"KeyError: '{'k' * (n + 1)}'") for n in range(12))
    assert {group["kind"] for group in triage(box, *unrelated).json["groups"]} == {"other"}
    alike = [case(f"test_{n}", BOOM) for n in range(12)]
    kinds = [triage(box, *alike, args=args).json["groups"][0]["kind"] for args in ([], ["--no-outage"])]
    assert kinds == ["infrastructure", "other"]
