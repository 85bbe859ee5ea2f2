"""With nothing but `init`, tests start as the old pipeline starts them."""

import pytest

from tests.trials import TWO_RUNS
from tests.upstream.checkout import (
    AGGREGATED,
    BENCH,
    FLASH,
    FOUR_GPUS,
    LISTS,
    PERF,
    SANITY,
    STAGE,
    TEST_DB,
    WAIVERS,
    WAIVES,
    outcomes_in,
)


@pytest.mark.parametrize(
    ("stage", "planted"),
    [
        (STAGE, "mla2 part0"),  # both are waived
        (STAGE, "flash bf16 cold"),
        (FOUR_GPUS, "plain mtp1"),
        (PERF, "qwen llama"),
        (SANITY, ""),
    ],
)
def test_run_and_the_old_pipeline_agree(box, checkout, stage, planted):
    checkout.init()
    checkout.plant(*planted.split())
    old, ran = checkout.jenkins(stage), checkout.ran()
    new = box.reprieve("run", "--post-merge", f"--stage-list={stage}", "-o", "../new")
    assert new.code == old.code == (planted not in ("", "mla2 part0")), new.out + old.out
    assert checkout.ran() == ran != []
    assert outcomes_in(box.folder / "../new") == outcomes_in(box.folder / "../out")
    assert (box.folder / f"../new/{stage}/aggr-v32.log").exists() == (stage == SANITY)


def test_each_entry_runs_a_test_that_two_share_and_a_waived_one_may_fail_to_import(box, checkout):
    checkout.init()
    box.write("tests/unittest/api/test_broken.py", "import absent\n")
    box.write(
        "tests/unittest/api/test_cold.py", "import tensorrt_llm\ndef test_x(): assert not tensorrt_llm.warmed_up\n"
    )
    both = "unittest/attention/test_utils.py unittest/api/test_cold.py"
    entries = [both, "unittest/api/test_cold.py", "unittest/api/test_broken.py -k quick"]
    box.write(f"{LISTS}/test-db/l0_h100.yml", f"l0_h100:\n- tests: {entries}\n")
    box.write(WAIVES, f"{entries[2]} SKIP (https://nvbugs/1)\n")
    (stage,) = box.reprieve("run", f"--stage-list={STAGE}", "--json").json["stages"]
    assert [stage[key] for key in ("state", "passed", "failed", "flaky", "skipped")] == ["failed", 2, 1, 0, 1]


def test_an_entry_whose_tests_are_all_for_another_kind_of_stage_is_red(box, checkout):
    checkout.init()
    box.write("tests/unittest/api/test_cpu.py", "import pytest\n@pytest.mark.cpu_only\ndef test_x(): pass\n")
    entries = ["unittest/api/test_cpu.py", "unittest/api/test_cpu.py unittest/attention/test_utils.py"]
    box.write(f"{LISTS}/test-db/l0_h100.yml", f"l0_h100:\n- tests: {entries}\n")
    (stage,) = box.reprieve("run", f"--stage-list={STAGE}", "--json").json["stages"]
    assert stage["state"] == "failed"
    assert stage["problems"] == [f'{entries[0]} has no test for this stage\'s -m "not cpu_only"']
    box.write(WAIVES, f"{entries[0]} SKIP (https://nvbugs/1)\n")
    assert box.reprieve("run", f"--stage-list={STAGE}").code == 0
    box.commit()
    box.git("checkout", "-qb", "unwaive")
    box.write(WAIVES, "")
    box.commit()
    (narrowed,) = box.reprieve("run", "--base=main", "--json").json["stages"]
    assert narrowed["problems"] == stage["problems"]


def test_a_waived_file_that_does_not_import_may_have_an_entrys_only_tests(box, checkout):
    checkout.init()
    box.write("tests/unittest/new/test_cpu.py", "import pytest\n@pytest.mark.cpu_only\ndef test_x(): pass\n")
    box.write("tests/unittest/new/test_gpu.py", "import absent\n")
    box.write(f"{LISTS}/test-db/l0_h100.yml", "l0_h100:\n- tests: [unittest/new]\n")
    box.write(WAIVES, "unittest/new/test_gpu.py SKIP (https://nvbugs/1)\n")
    assert box.reprieve("run", f"--stage-list={STAGE}").code == 0


def test_trials_and_printed_commands_start_each_kind_of_test_in_its_own_way(box, checkout):
    checkout.init(TWO_RUNS)
    tests = {"flash": FLASH, "qwen": BENCH, "aggr": AGGREGATED}
    checkout.plant(*tests)
    found = box.reprieve("verify", *tests.values(), "--platform=H100", "--runs=1", "--json").json["tests"]
    found = [one["failure"] for one in found]
    assert [one["error"] for one in found] == [f"RuntimeError: mismatch in {name}" for name in tests]
    checkout.jenkins(PERF)
    (group,) = box.reprieve("triage", "../out", "--json").json["groups"]
    checkout.ran()
    for command in (*(one["command"] for one in found), group["command"]):
        assert box.run("sh", "-c", f"PATH=$(dirname {box.python}):$PATH; {command}").code == 1, command
    assert checkout.ran() == ["aggr", "flash", "qwen", "qwen"]


def test_check_collects_the_perf_tests_too(box, checkout):
    checkout.init()
    box.write(WAIVES, "\n".join([*WAIVERS, f"{AGGREGATED.replace('v32', 'v33')} SKIP (https://nvbugs/1)"]))
    found = box.reprieve("check", "--collect", "--json").json
    assert [one["rule"] for one in found["problems"] if one["severity"] == "error"] == ["missing-parameter"]
    assert not found["unknown"]


def test_stages_writes_the_list_that_the_old_pipeline_takes(box, checkout):
    checkout.init()
    assert f"  {TEST_DB['l0_b200'][0]}\n" in box.reprieve("stages", FOUR_GPUS).out
    assert box.reprieve("stages", STAGE, "-o", "../list.txt", "--json").json["stages"][0]["lines"] == TEST_DB["l0_h100"]
    assert box.lines("../list.txt") == TEST_DB["l0_h100"]
    box.reprieve("stages", "H100*", "-o", "../list.txt").assert_refused("one stage")
