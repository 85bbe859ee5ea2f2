"""From the old pipeline's failures to lines that waive those tests, and no more."""

import pytest

from tests.upstream.checkout import DEFS, FLASH, QUANTIZED, STAGE, WAIVERS, WAIVES

ENTRIES = [QUANTIZED, "unittest/attention"]
QA = "RTX_PRO_6000_Blackwell_Server_Edition"


def new_lines(box):
    lines = [line.partition(" #")[0] for line in box.lines(WAIVES) if line not in WAIVERS]
    box.git("checkout", WAIVES)
    return lines


@pytest.mark.parametrize("prefix", [STAGE, QA, "perf"])
def test_each_source_gives_one_line_for_each_test_that_failed(box, checkout, prefix):
    checkout.init()
    checkout.plant("fp8", "flash")
    assert checkout.jenkins(prefix, "--reprieve-journal=../../../../out/run.jsonl", tests=ENTRIES).code == 1
    triage, waive = ("triage", "--apply"), ("waive",)
    for command in (
        (*waive, "--last-failed"),
        (*waive, "--from=../out/log"),
        (*triage, "../out/*.xml"),
        (*triage, "../out/run.jsonl"),
        (*triage, "../out"),
    ):
        done = box.reprieve(*command, "--bug=6313072")
        assert done.code == 0, (command, done)
        assert new_lines(box) == [f"{test} SKIP (https://nvbugs/6313072)" for test in (QUANTIZED, FLASH)], command
    assert [path.name for path in (box.folder / "../out").glob(".*")] == []
    stored = box.reprieve("ingest", "../out", "--json").json
    assert (stored["passed"], stored["failed"]) == (2 + (prefix != STAGE), 3)


def test_a_wrapper_that_nothing_explains_gets_no_line_and_stays_red(box, checkout):
    checkout.init()
    checkout.plant("flash")
    checkout.jenkins(STAGE, tests=["unittest/attention"])
    done = box.reprieve("triage", "../out/results.xml", "--apply", "--bug=1")
    assert (done.code, new_lines(box)) == (1, [])
    assert "it only runs unittest/attention in another pytest" in done.out
    box.write("../ids", f"{STAGE}/test_unittests.py::test_unittests_v2[unittest/attention]")
    box.reprieve("waive", "--from=../ids", "--bug=1").assert_refused("would switch all of that off")
    outer = (box.folder / "../out/results.xml").read_text()
    box.write("../out/results.xml", outer.replace("failure reported in unittests", "leftover processes").encode())
    assert box.reprieve("triage", "../out", "--apply", "--bug=1").code == 1
    assert new_lines(box) == [f"{FLASH} SKIP (https://nvbugs/1)"]


def test_a_test_that_the_checkout_lacks_gets_no_line(box, checkout):
    checkout.init()
    case = '<testcase classname="elsewhere.test_gone" name="test_x"><failure message="boom"/></testcase>'
    box.write("../gone.xml", f'<testsuite name="pytest">{case}</testsuite>')
    done = box.reprieve("triage", "../gone.xml", "--apply", "--bug=1")
    assert (done.code, new_lines(box)) == (1, [])
    assert "no such file" in done.out


def test_an_inner_report_with_no_prefix_names_unit_tests_and_not_their_namesakes(box, checkout):
    checkout.init()
    box.write(f"{DEFS}/attention/test_kernels.py", "def test_flash(): pass")
    box.write("tests/unittest/api/test_broken.py", "import absent")
    checkout.remove_lines("list_hooks.put_prefix")
    checkout.plant("flash")
    checkout.jenkins(STAGE, tests=["unittest/attention", "unittest/api/test_broken.py"])
    for command in (("triage", "../out", "--apply"), ("waive", "--last-failed")):
        assert box.reprieve(*command, "--bug=1").code == 0
        assert [line.split()[0] for line in new_lines(box)] == ["unittest/api/test_broken.py", FLASH]


def test_a_failure_is_forgotten_once_its_test_passes_under_another_prefix(box, checkout):
    checkout.init()
    checkout.plant("fp8", "flash")
    checkout.jenkins(STAGE, tests=ENTRIES)
    checkout.plant()
    checkout.jenkins(QA, tests=ENTRIES)
    assert box.reprieve("waive", "--last-failed", "--bug=1").out == "No tests to waive.\n"
