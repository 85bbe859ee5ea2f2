import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from tests.reports import case, report

USUAL = ["CPU-Generic-x86-1", "A10-PyTorch-1", "A10-PyTorch-2", "A30-CPP-1", "A30-Triton-1"]
DEEPSEEK, B200 = MULTI = ["DGX_H100-4_GPUs-PyTorch-DeepSeek-1", "DGX_B200-8_GPUs-PyTorch-1"]
ROTATING = [f"GB200-8_GPUs-2_Nodes-PyTorch-Post-Merge-{k}_of_4" for k in (1, 2)]
POST = ["A30-Triton-Post-Merge-1", "DGX_B200-4_GPUs-PyTorch-Post-Merge-1", *ROTATING]
GB300 = "GB300-24_GPUs-6_Nodes-PyTorch-Disagg-PerfSanity-AgentX-CTX2-NODE2-GPU8-GEN1-NODE2-GPU8-Post-Merge-1"
PERF = ["DGX_B200-8_GPUs-PyTorch-PerfSanity-Post-Merge-1", GB300]
DOCS, SANITY, ON_DEMAND = "CPU-Build_Docs", "A10-PackageSanityCheck-PY312", "H100_PCIe-PyTorch-OnDemand-1"
FULL = [*USUAL, DOCS, SANITY]
TEST_DB = """
    l0_demo:
    - condition: {terms: {stage: pre_merge}, ranges: {system_gpu_count: {lte: 1}}}
      tests: [t/test_a.py::test_1, t/test_a.py::test_2]
    - condition: {terms: {stage: pre_merge}, ranges: {system_gpu_count: {gte: '2'}}}
      tests: [t/test_multi.py]
    - condition: {terms: {stage: post_merge}}
      tests: [t/test_post.py::test_1, t/test_post.py::test_2]
"""
THREADS = {
    "": (FULL, False),
    "--disable-fail-fast": (FULL, False),
    '--stage-list ""': ([], True),
    f'--stage-list "{GB300}"': ([GB300], True),
    f'--stage-list "{B200}"': ([B200], True),
    f'--extra-stage "{B200}"': ([*FULL, B200], False),
    '--post-merge --disable-fail-fast --stage-list "*PerfSanity*"': (PERF, True),
}
OTHERS = {
    "--post-merge": ([*FULL, *MULTI, *POST], False),
    "--after-merge --build-number 6": ([*FULL, *MULTI, *POST[:2], ROTATING[1], *PERF], False),
    "--add-multi-gpu-test --reuse-test 3 --high-priority --detailed-log": ([*FULL, *MULTI], False),
    "--skip-test": ([DOCS, SANITY], True),
    "--skip-test --add-multi-gpu-test": ([DOCS, SANITY, *MULTI], True),
    "--only-multi-gpu-test": (MULTI, True),
    "--only-multi-gpu-test --post-merge": (POST[1:], True),
    "--post-merge --disable-multi-gpu-test": ([*FULL, *POST], True),
    '--gpu-type "A30, DGX_B200" --add-multi-gpu-test': (["A30-CPP-1", "A30-Triton-1", B200], True),
    "--test-backend CPP": ([USUAL[0], "A30-CPP-1", DOCS, SANITY], True),
    "--gpu-type A30 --extra-stage '*OnDemand*'": (["A30-CPP-1", "A30-Triton-1", ON_DEMAND], True),
    "--stage-list “A10-PyTorch-\\\\*, A30-CPP-1,”": (USUAL[1:4], True),
    "--stage-list=A30-CPP-1 --debug": (["A30-CPP-1"], True),
}


@pytest.fixture
def upstream(box):
    shutil.copy(Path(__file__).parents[1] / "stage_map.groovy", box.folder)
    box.write("more.yml", f"stages:\n  {DOCS}: {{command: make docs}}\n  {SANITY}: {{tests: t/test_sanity.py}}")
    settings = """
        stages = ["stage_map.groovy", "more.yml"]
        platforms.blackwell = ["sm100..sm121"]
        paths.multi-gpu = ["distributed/"]
        paths.tags.Triton = ["triton/"]
        paths.backends.pytorch = ["torch/"]
    """
    box.write("reprieve.toml", settings)
    box.write("test-db/l0_demo.yml", TEST_DB)
    for name in ("a", "multi", "post", "sanity", "qa"):
        box.write(f"t/test_{name}.py", "def test_1(): pass\ndef test_2(): pass")
    return box


def plan(box, *args):
    run = box.reprieve("plan", "--json", *args)
    assert run.code == 0, run
    return run.json


def by_stage(box, *args):
    return {stage["name"]: stage["tests"] for stage in plan(box, *args)["stages"]}


@pytest.mark.parametrize(("flags", "expected"), (THREADS | OTHERS).items())
def test_flags_select_as_upstream_does(upstream, flags, expected):
    found = plan(upstream, *shlex.split(flags))
    assert sorted(stage["name"] for stage in found["stages"]) == sorted(expected[0])
    assert found["partial"] == expected[1]
    assert all(stage["why"] for stage in found["stages"])


def test_every_run_command_of_the_real_threads_is_among_those(corpus):
    if not (threads := list(corpus.parent.glob("threads/*.txt"))):
        pytest.skip("no threads lie beside the corpus")
    typed = {flags.strip() for path in threads for flags in re.findall(r"(?m)^/bot run(.*)", path.read_text())}
    assert typed == THREADS.keys()


@pytest.mark.parametrize(
    ("flags", "overrides"),
    [
        (
            "--post-merge --gpu-type=A30 --stage-list=A10*",
            ["--stage-list overrides --gpu-type", "--stage-list overrides --post-merge"],
        ),
        ("--add-multi-gpu-test --disable-multi-gpu-test", ["--disable-multi-gpu-test overrides --add-multi-gpu-test"]),
        ("--gpu-type=A30 --extra-stage=A10-PyTorch-1", ["--extra-stage overrides --gpu-type"]),
        ("--post-merge --add-multi-gpu-test", []),
    ],
)
def test_a_plan_says_which_flag_overrode_which(upstream, flags, overrides):
    assert plan(upstream, *flags.split())["overrides"] == overrides


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--stage-list A30-CP-1", "did you mean A30-CPP-1"),
        ("--extra-stage A10-PyTorch-?", "no stage matches"),
        ("--stage-list A10-Disabled-1", "no stage matches"),
        ("--gpu-type a30", "did you mean A30"),
        ("--test-backend pytoch", "did you mean pytorch"),
        ("--disable-failfast", "did you mean --disable-fail-fast"),
        ("--stage-list A30-CPP-1, A30-Triton-1", "put a list in quotes"),
        ("--stage-list", "expected one argument"),
        ("--reuse-test last", "a pipeline's number"),
        ("--debug --stage-list A10*", "exactly one stage"),
        ("--stage-list " + "*a" * 200 + "b", "no stage matches"),
    ],
)
def test_bad_flags_are_refused_with_the_nearest_name(upstream, flags, words):
    upstream.reprieve("plan", *flags.split()).assert_refused(words)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["lib/distributed/ops.py"], [*FULL, *MULTI]),
        (["triton/server.py", "lib.py"], [*FULL, POST[0]]),
        (["docs/conf.py", "lib/README.md"], [DOCS]),
        (["torch/a.py"], [name for name in FULL if "CPP" not in name]),
        (["torch/a.py", "lib.py"], FULL),
    ],
)
def test_changed_paths_add_and_drop_stages(upstream, paths, expected):
    base = upstream.commit()
    for path in paths:
        upstream.write(path, "changed")
    upstream.commit()
    assert sorted(by_stage(upstream, "--base", base)) == sorted(expected)


def change_list(box, before, after):
    box.waive(*before)
    base = box.commit()
    box.waive(*after)
    return ["--base", base]


POST_1, A_1 = "t/test_post.py::test_1", "t/test_a.py::test_1"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([], [f"{A_1} SKIP", "t/test_multi.py XFAIL"], {}),
        ([f"{A_1} SKIP (B-1)"], ["t/test_a.py SKIP (B-2)"], {}),
        ([f'{A_1} XFAIL # match="a b"'], [f"{A_1} XFAIL # match=a"], {}),
        ([f"{POST_1} SKIP"], [], {name: [POST_1] for name in (*POST[:3], *PERF)}),
        ([f"full:DGX_B200/{POST_1} SKIP"], [], {name: [POST_1] for name in (POST[1], PERF[0])}),
        ([f"full:blackwell/{POST_1} SKIP"], [f"full:sm100/{POST_1} SKIP"], {GB300: [POST_1]}),
        (["full:sm90/t/test_multi.py::test_2 SKIP"], [], {DEEPSEEK: ["t/test_multi.py::test_2"]}),
        (["full:A10/t/test_a.py SKIP"], [f"full:A10/{A_1} SKIP"], {"A10-PyTorch-1": ["t/test_a.py::test_2"]}),
        (["full:CPU/t SKIP"], ["full:CPU/t SKIP", f"full:CPU/{A_1} XFAIL"], {USUAL[0]: [A_1]}),
        ([f"full:sm90/{A_1} SKIP"], [f"full:sm90/{A_1} XFAIL"], {ON_DEMAND: [A_1]}),
    ],
)
def test_a_change_to_the_list_alone_runs_only_what_it_frees(upstream, before, after, expected):
    base = change_list(upstream, before, after)
    found = plan(upstream, *base)
    assert {stage["name"]: stage["tests"] for stage in found["stages"]} == expected
    assert found["needs_check"] is True
    assert found["partial"] is False
    assert found["warnings"] == []


def test_freed_tests_come_on_top_of_the_usual_plan_and_those_left_out_are_reported(upstream):
    lines = ["t/test_multi.py::test_1 SKIP", "t/test_qa.py SKIP", "t/test_a.py::test_gone SKIP"]
    base = change_list(upstream, lines, [])
    assert sorted(by_stage(upstream, *base, "--disable-cbts")) == sorted([*FULL, *MULTI])
    upstream.write("cases/new.json", "")
    found = by_stage(upstream, *base)
    assert found[B200] == ["t/test_multi.py::test_1"]
    assert len(found["A30-CPP-1"]) == 2
    assert plan(upstream, *base, "--stage-list", B200)["warnings"] == [
        f"t/test_multi.py::test_1 is unwaived, and this plan leaves out 1 stage with it: {DEEPSEEK}",
        "t/test_qa.py is unwaived, and no stage runs it",
        "t/test_a.py::test_gone is unwaived, and no such test exists",
    ]


def test_real_test_db_files_plan_as_upstream_says(box, corpus):
    shutil.copytree(corpus / "trtllm/test-db", box.folder / "test-db")
    perf = "{list: l0_b200_multi_gpus_perf_sanity}"
    stages = f"""
        stages:
          A100X-PyTorch-1: {{list: l0_a100}}
          A100X-TensorRT-Post-Merge-1: {{list: l0_a100}}
          A100X-Post-Merge: {{list: l0_a100, shards: 3}}
          A100X-PyTorch-Post-Merge-1: {{list: l0_a100}}
          A100X-2_GPUs-PyTorch-1: {{list: l0_a100}}
          A100X-PyTorch-Rocky-1: {{list: l0_a100, facts: {{linux_distribution_name: rocky}}}}
          A10-PyTorch-1: {{list: l0_a100}}
          DGX_B200-8_GPUs-PyTorch-PerfSanity-Post-Merge-1: {perf}
          DGX_B200-8_GPUs-PyTorch-Ray-Post-Merge-1: {perf}
          GB200-8_GPUs-PyTorch-Post-Merge-1: {perf}
    """
    box.write("stages.yml", stages)
    found = list(by_stage(box, "--stage-list=*").values())
    blocks = yaml.safe_load((box.folder / "test-db/l0_a100.yml").read_text())["l0_a100"]
    after_merge = [re.sub(r" (TIMEOUT|ISOLATION).*", "", test) for block in blocks[1:] for test in block["tests"]]
    assert list(map(len, found)) == [7, 30, 18, 18, 17, 0, 0, 0, 0, 18, 0, 0]
    assert found[0][1:3] == ["unittest/llmapi/test_mpi_session.py", "unittest/llmapi/test_memory_profiling.py"]
    assert found[1][4] == 'unittest/llmapi/test_llm.py -m "not part0"'
    assert sorted(found[2] + found[3] + found[4]) == sorted(set(after_merge))


def test_an_a10_is_not_an_a100(box):
    box.write("test-db/l0.yml", "l0:\n- {condition: {wildcards: {gpu: '*a10*'}}, tests: [a.py]}\n- tests: [b.py, b.py]")
    box.write("stages.yml", "stages: {A10G-1: {list: l0}, A100-1: {list: l0}}")
    assert by_stage(box) == {"A10G-1": ["a.py", "b.py"], "A100-1": ["b.py"]}


def test_shards_follow_recorded_durations_and_do_not_count_skipped_tests(box, database):
    tests = ["t/test_a.py::test_1", "t/test_a.py::test_2", "t/test_a.py::test_3", "t/test_b.py"]
    box.write("stages.yml", json.dumps({"stages": {"A10": {"tests": tests, "shards": 2}}}))
    box.write(
        ".test_durations",
        json.dumps(dict(zip([*tests[:3], "t/test_b.py::x", "t/test_b.py::y"], [9, 1, 1, 3, 3], strict=True))),
    )
    assert by_stage(box)["A10-1"] == tests[:1]
    box.waive(f"full:A10/{tests[0]} SKIP")
    assert by_stage(box)["A10-1"] == tests[3:]
    slow = case("test_3").replace("0.1", "100")
    box.reprieve("ingest", box.write("r.xml", report(slow)), "--platform=A10")
    assert by_stage(box)["A10-1"] == tests[2:3]


def test_stages_and_why_say_where_a_test_runs(upstream):
    def having(pattern):
        return [stage["name"] for stage in upstream.reprieve("stages", "--json", "--test", pattern).json["stages"]]

    assert having("MULTI test") == having("t/test_multi.py::test_1") == MULTI
    assert having("nothing") == []
    assert "A10-PyTorch-2, A30-CPP-1" in upstream.reprieve("why", "t/test_a.py::test_2").out
    assert upstream.reprieve("why", "t/test_qa.py", "--json").json["stages"] == []
    assert upstream.reprieve("stages", "GB300*").out.startswith(
        f"{GB300}: 2 entries, 24 GPUs, 6 nodes, post-merge\n  t/"
    )


def test_maintenance_follows_the_targets_tip_and_ends_on_its_date(upstream):
    def paused(*args):
        return {
            stage["name"]: stage["maintenance"] for stage in plan(upstream, *args)["stages"] if stage["maintenance"]
        }

    upstream.write(
        "config/maintenance_stages.txt", "Reason: new racks\nA30-CPP-1\n# note\nCPU-G* | old until=2020-01-01"
    )
    upstream.commit()
    assert paused() == {"A30-CPP-1": "new racks"}
    upstream.git("branch", "work")
    upstream.write("config/maintenance_stages.txt", "A30-CPP-1 | new racks\nA10-*-2 | a fan")
    upstream.commit()
    upstream.git("checkout", "-q", "work")
    (upstream.folder / "config/maintenance_stages.txt").unlink()
    assert paused("--base=main") == {"A10-PyTorch-2": "a fan"}
    matrix = upstream.reprieve("plan", "--base=main", "--format=matrix", "--stage-list=A10-PyTorch*").json
    assert matrix == {
        "include": [{"stage": USUAL[1], "platform": "A10", "pool": "a10", "gpus": 1, "nodes": 1, "multi_gpu": False}]
    }


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("stages.yml", "A-1: {}", "stages.yml:1: it needs the key `stages`"),
        ("stages.yml", "stages:\n  A-1: {gpu: 1}", "stages.yml:2: unknown field 'gpu'; did you mean gpus"),
        ("stages.yml", "stages:\n  A-1:\n    gpus: -1", "stages.yml:3: gpus must be a whole number"),
        ("stages.yml", "stages:\n  A-1: {shard: 3, shards: 2}", "stages.yml:2: the stage A-1: there is no shard 3"),
        ("stages.yml", "stages:\n  A-1: {tests: []}", "stages.yml:2: tests is empty"),
        ("stages.yml", "stages:\n  A-1: {}\n  A: {shards: 2}", "stages.yml:3: the stage A-1 is also at stages.yml:2"),
        ("stages.yml", "stages:\n  A: {shards: 99999}", "limit of 10,000"),
        ("stages.yml", "stages:\n  A: {shards: 100000000}", "limit of 10,000"),
        ("stages.yml", b"stages:\n  A: {}\n  B: {} # \x01", "stages.yml:3: not valid YAML"),
        ("stages.yml", b"stages:\n  A: {}\n  B: {} # \xff", "stages.yml:3: not valid YAML"),
        ("stages.yml", "stages:\n  'A; touch x': {}", "stages.yml:2: 'A; touch x' is not a stage name"),
        ("stages.yml", "stages:\n  A-1: {list: l1}", "stages.yml:2: the stage A-1: no test list is called 'l1'"),
        ("stages.yml", "stages:\n  A-3_GPUs-2_Nodes: {}", "cannot be shared evenly"),
        ("test-db/l0.yml", "l0:\n- condition:\n    ranges: {n: {gt: 1}}", "l0.yml:3: the range of n takes only gte"),
        ("test-db/l0.yml", "l0:\n- condition: {term: {a: b}}", "l0.yml:2: unknown section 'term'"),
        ("test-db/l0.yml", "l0:\n- tests:\n  - a.py TIMEOUT (x)", "l0.yml:3"),
        (
            "map.groovy",
            '// map\nxTestConfigs = [\n"A-1": ["a", "l0", 1, N]]',
            "map.groovy:3: a stage's shards must be a plain number",
        ),
        ("map.groovy", 'x += buildStageConfigs("A-${n}", "a", "l0", 1, 1, 1)', "map.groovy:1: a stage's name must be"),
        ("map.groovy", 'xTestConfigs = ["A-1": [POOL, "l0", 1, 1]]', 'map.groovy:1: the stage "A-1" must have plain'),
        ("map.groovy", "x = 1", "defines no stage"),
    ],
)
def test_an_error_names_its_file_and_place(box, name, text, words):
    box.write("stages.yml", "stages: {A-1: {list: l0}}")
    box.write("reprieve.toml", "stages = 'map.groovy'" if name.endswith("groovy") else "")
    box.write(name, text)
    box.reprieve("plan").assert_refused(words)
    assert box.reprieve("check").code == 1


def test_a_plan_with_no_history_does_not_load_the_database_library(box):
    box.write("test_a.py", "def test_a(): pass")
    run = box.run(sys.executable, "-X", "importtime", "-m", "reprieve", "plan")
    assert run.code == 0
    assert "reprieve.pipeline.plan" in run.err
    assert "sqlalchemy" not in run.err
