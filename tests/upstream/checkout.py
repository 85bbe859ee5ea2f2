"""A checkout with TensorRT-LLM's shape, and the way in which its Jenkins runs a stage.

Lines that end in `# flags` or lie in `list_hooks.py` are the old system's, which a migration removes.
"""

import json
import os
import sys
from pathlib import Path
from xml.etree import ElementTree

import yaml

DEFS, LISTS = "tests/integration/defs", "tests/integration/test_lists"
WAIVES = f"{LISTS}/waives.txt"
MODEL = "accuracy/test_models.py::TestLite"
QUANTIZED, SCALED = f"{MODEL}::test_quantized[kv=fp8]", f"{MODEL}::test_scaled[mtp1]"
FLASH = "unittest/attention/test_kernels.py::test_flash"
BENCH = "perf/test_perf.py::test_perf[qwen-bs:8]"
AGGREGATED = "perf/test_perf_sanity.py::test_e2e[aggr-v32]"
DISAGGREGATED = "perf/test_perf_sanity.py::test_e2e[disagg-con1156]"
STAGE, FOUR_GPUS = "H100-PyTorch-1", "DGX_B200-4_GPUs-PyTorch-1"
PERF, SANITY = "H100-PyTorch-Perf-Post-Merge-1", "H100-PyTorch-PerfSanity-Post-Merge-1"
TWO_NODES = "B200-2_GPUs-2_Nodes-PyTorch-Disagg-PerfSanity-Post-Merge-1"

TEST_DB = {
    "l0_h100": [
        f"{QUANTIZED} TIMEOUT (90)",
        f"{MODEL}::test_quantized[kv=bf16]",
        "unittest/attention",
        'unittest/api/test_utils.py -m "part0"',
        'unittest/api/test_utils.py -m "not part0" TIMEOUT (90)',
    ],
    "l0_b200": [f"{MODEL}::test_scaled[plain] ISOLATION", SCALED],
    "l0_perf": ["perf/test_perf.py::test_perf[llama-bs:8]", BENCH],
    "l0_sanity": [AGGREGATED],
    "l0_nodes": [DISAGGREGATED],
}
STAGES = {
    STAGE: ["h100", "l0_h100", 1, 1],
    FOUR_GPUS: ["auto:dgx-b200-x4", "l0_b200", 1, 1, 4],
    PERF: ["h100", "l0_perf", 1, 1],
    SANITY: ["h100", "l0_sanity", 1, 1],
    TWO_NODES: ["auto:b200-flex", "l0_nodes", 1, 1, 2, 2],
}
WAIVERS = [
    f"{SCALED} SKIP (https://nvbugs/5955792)",
    "full:H100/unittest/attention/test_kernels.py::test_mla[2] SKIP (https://nvbugs/6000002)",
    f"{DISAGGREGATED} SKIP (https://nvbugs/6877254)",
    "perf/test_perf.py::test_perf[llama-bs:8] SKIP (https://nvbugs/6000004)",
    'unittest/api/test_utils.py -m "part0" SKIP (https://nvbugs/6000003)',
]

FILES = {
    ".gitignore": "__pycache__\n.pytest_cache\n",
    "tensorrt_llm/__init__.py": "raise ImportError('the sources have no bindings; install the wheel')\n",
    # The wheel. A test fails if its name is in ../planted.
    "../installed/tensorrt_llm/__init__.py": """
        import os, pathlib
        warmed_up = False
        def work(name):
            beside = pathlib.Path(os.environ["LLM_ROOT"]).resolve().parent
            with open(beside / "ran", "a") as file:
                print(name, os.environ.get("SLURM_PROCID", "-"), file=file)
            if name in (beside / "planted").read_text().split():
                raise RuntimeError(f"mismatch in {name}")
        """,
    # Only the leader runs the command, and the other ranks serve it.
    "tensorrt_llm/llmapi/trtllm-llmapi-launch": """
        #!/bin/sh
        echo "serving $SLURM_PROCID $SLURMD_NODENAME" >>"$LLM_ROOT/../ranks"
        if [ "$SLURM_PROCID" = 0 ]; then exec $@; fi
        """,
    f"{DEFS}/__init__.py": "",
    f"{DEFS}/accuracy/__init__.py": "",
    f"{DEFS}/perf/__init__.py": "",
    f"{DEFS}/pytest.ini": """
        [pytest]
        addopts = --ignore-glob=*perf/test_perf.py
        pythonpath = ../..
        markers = timeout
        """,
    "tests/list_hooks.py": """
        import re, pytest
        from _pytest.nodes import coerce_node_id
        def read(path, wrap):
            for line in filter(str.strip, open(path)):
                scope, test, action = re.match(r"(?:full:(.*?)/)?(.*?)(?: (SKIP|XFAIL|TIMEOUT) .*)?$", line).groups()
                is_wrapped = wrap and test.startswith("unittest/")
                yield scope, f"test_unittests.py::test_unittests_v2[{test}]" if is_wrapped else test, action
        def select(config, items):
            if path := config.getoption("--test-list"):
                by_id = {item.nodeid: item for item in items}
                items[:] = [by_id[test] for _, test, _ in read(path, True)]
        def waive(config, items, lead):
            path, prefix = config.getoption("--waives-file"), config.getoption("--test-prefix") or ""
            for scope, test, action in read(path, not lead) if path else ():
                for item in items:
                    if scope in (None, re.split("[-/]", prefix)[0]) and test == lead + item.nodeid:
                        item.add_marker(getattr(pytest.mark, action.lower())(reason="waived"))
        def put_prefix(config, items):
            for item in items if config.getoption("--test-prefix") else ():
                item._id = coerce_node_id(f"{config.getoption('--test-prefix')}/{item.nodeid}")
        def give_cases(metafunc):
            path = metafunc.config.getoption("--test-list")
            cases = [test for _, test, _ in read(path, False) if test.startswith("unittest/")] if path else []
            metafunc.parametrize("case", cases, ids=cases)
        """,
    f"{DEFS}/conftest.py": """
        import pytest
        import list_hooks
        def pytest_addoption(parser):
            parser.addoption("--test-list", "-F")  # flags
            parser.addoption("--waives-file", "-S")  # flags
            parser.addoption("--test-prefix", "-P")  # flags
            parser.addoption("--output-dir", "-O")
            parser.addoption("--perf", action="store_true")
        @pytest.fixture
        def output_dir(request):
            return request.config.getoption("--output-dir")
        @pytest.hookimpl(trylast=True)
        def pytest_generate_tests(metafunc):
            if metafunc.definition.name == "test_unittests_v2": list_hooks.give_cases(metafunc)
        @pytest.hookimpl(tryfirst=True, hookwrapper=True)
        def pytest_collection_modifyitems(session, config, items):
            if config.getoption("--perf"):
                from .perf.test_perf import generate
                items += generate(session, config.getoption("--test-list"))
            list_hooks.select(config, items)
            list_hooks.waive(config, items, "")
            yield
            list_hooks.put_prefix(config, items)
        """,
    f"{DEFS}/test_unittests.py": """
        import os, re, shlex, subprocess, sys
        def test_unittests_v2(case, output_dir, request):
            tests, option = os.path.join(os.environ["LLM_ROOT"], "tests"), request.config.getoption
            report = os.path.join(output_dir, f"results-sub-unittests-{re.sub(r'[^a-z0-9]+', '-', case)}.xml")
            flags = [f"--test-prefix={option('--test-prefix')}/unittest", f"--waives-file={option('--waives-file')}"]
            command = [sys.executable, "-m", "pytest", "-rF", f"--junit-xml={report}", *flags, *shlex.split(case)]
            path = os.pathsep.join([os.path.join(tests, "unittest"), os.environ["PYTHONPATH"]])
            code = subprocess.call(command, cwd=tests, env=os.environ | {"PYTHONPATH": path})
            assert not code, "failure reported in unittests"
        """,
    f"{DEFS}/accuracy/test_models.py": """
        import sys, os, pytest, tensorrt_llm
        class TestLite:
            @pytest.mark.parametrize("kv", ["fp8", "bf16"], ids="kv={}".format)
            def test_quantized(self, kv):
                assert os.path.samefile(".", os.path.dirname(__file__) + "/..") and os.getcwd() not in sys.path
                tensorrt_llm.work(kv)
            @pytest.mark.parametrize("mode", ["plain", "mtp1"])
            def test_scaled(self, mode): tensorrt_llm.work(mode)
        """,
    f"{DEFS}/perf/test_perf.py": """
        import pathlib, pytest, tensorrt_llm
        class Holder(pytest.Item):
            def runtest(self): pass
        def generate(session, path):
            holder = Holder.from_parent(session, name="perf", nodeid="perf/test_perf.py", path=pathlib.Path.cwd())
            names = [line.split()[0].partition("::")[2] for line in open(path) if line.startswith("perf/test_perf.py")]
            make = lambda name: lambda: tensorrt_llm.work(name[10:].partition("-")[0])
            return [pytest.Function.from_parent(holder, name=name, callobj=make(name)) for name in names]
        """,
    f"{DEFS}/perf/test_perf_sanity.py": """
        import os, pytest, tensorrt_llm
        @pytest.mark.parametrize("case", ["aggr-v32", "disagg-con1156"])
        def test_e2e(output_dir, case):
            open(os.path.join(output_dir, f"{case}.log"), "w").close()
            tensorrt_llm.work(case.partition("-")[0])
        """,
    "tests/unittest/pytest.ini": "[pytest]\nmarkers =\n  part0\n  timeout\n",
    "tests/unittest/helpers.py": "from tensorrt_llm import work\n",
    "tests/unittest/conftest.py": """
        import pytest
        import list_hooks
        def pytest_addoption(parser):
            parser.addoption("--test-prefix", "-P")  # flags
            parser.addoption("--waives-file", "-S")  # flags
            parser.addoption("--run-ray", action="store_true")
        @pytest.hookimpl(tryfirst=True, hookwrapper=True)
        def pytest_collection_modifyitems(config, items):
            yield
            list_hooks.waive(config, items, "unittest/")
            list_hooks.put_prefix(config, items)
        """,
    "tests/unittest/attention/test_kernels.py": """
        import pytest
        from helpers import work
        @pytest.mark.parametrize("heads", [1, 2])
        def test_mla(heads): work(f"mla{heads}")
        def test_flash(): work("flash")
        """,
    # These two share a name, and the first leaves state that fails the second.
    "tests/unittest/attention/test_utils.py": """
        import tensorrt_llm
        def test_warm_up(): tensorrt_llm.warmed_up = True
        """,
    "tests/unittest/api/test_utils.py": """
        import pytest, tensorrt_llm
        @pytest.mark.part0
        def test_first_part(): tensorrt_llm.work("part0")
        def test_cold_start():
            assert not tensorrt_llm.warmed_up
            tensorrt_llm.work("cold")
        """,
    f"{LISTS}/qa/function_core.txt": f"{QUANTIZED}\n{SCALED}\n",
    WAIVES: "".join(f"{line}\n" for line in WAIVERS),
    "jenkins/L0_Test.groovy": "allTestConfigs = [\n"
    + "".join(f'    "{name}": {json.dumps(slots)},\n' for name, slots in STAGES.items())
    + "]\n",
}


class Checkout:
    def __init__(self, box, monkeypatch):
        self.box = box
        for name, text in FILES.items():
            box.write(name, text)
        for name, tests in TEST_DB.items():
            box.write(f"{LISTS}/test-db/{name}.yml", yaml.safe_dump({"version": "0.0.1", name: [{"tests": tests}]}))
        (box.folder / "tensorrt_llm/llmapi/trtllm-llmapi-launch").chmod(0o755)
        self.plant()
        monkeypatch.setenv("PYTHONPATH", f"{os.environ['PYTHONPATH']}{os.pathsep}{box.folder.parent / 'installed'}")
        monkeypatch.setenv("PYTEST_ADDOPTS", f"{os.environ['PYTEST_ADDOPTS']} -p reprieve")
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3")
        box.commit()

    def init(self, settings=""):
        assert self.box.reprieve("init").code == 0
        self.box.write("reprieve.toml", settings + (self.box.folder / "reprieve.toml").read_text())
        self.box.commit()

    def plant(self, *names):
        self.box.write("../planted", " ".join(names))

    def ran(self):
        """Since this was last asked."""
        lines = self.box.lines("../ran") if (self.box.folder / "../ran").exists() else []
        self.box.write("../ran", "")
        return sorted(line.split()[0] for line in lines)

    def remove_lines(self, word):
        for name in (f"{DEFS}/conftest.py", "tests/unittest/conftest.py"):
            lines = [line for line in self.box.lines(name) if word not in line or line.startswith("import")]
            text = "\n".join(lines).replace("(metafunc):\n@", "(metafunc): pass\n@")
            self.box.write(name, f"{text}\n".encode())

    def jenkins(self, stage, *flags, tests=None, listing=None):
        """One stage of the old pipeline. Its reports are in ../out, with its log as `log`."""
        out = self.box.folder.parent / "out"
        for old in out.glob("*"):
            old.unlink()
        tests = tests or (not listing and TEST_DB[STAGES[stage][1]])
        listing = listing or self.box.write("../out/list.txt", "\n".join(tests).replace(" ISOLATION", "") + "\n")
        words = [f"--test-list={listing}", f"--waives-file={self.box.folder / WAIVES}", f"--test-prefix={stage}"]
        words += [f"--output-dir={out}", f"--junit-xml={out}/results.xml", *["--perf"] * ("-Perf-" in stage), *flags]
        pytest, top = Path(sys.executable).with_name("pytest"), str(self.box.folder)
        done = self.box.run("sh", "-c", f'cd {DEFS} && exec "$@"', "sh", pytest, "-rF", *words, LLM_ROOT=top)
        self.box.write("../out/log", done.out.encode())
        return done


def outcomes_in(folder):
    """Of all the XML in a folder, by each test's own name. A wrapper that was skipped stands for its tests."""
    found = {}
    for case in (case for path in folder.rglob("*.xml") for case in ElementTree.parse(path).iter("testcase")):
        tags = {child.tag for child in case}
        outcome = "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"
        if not case.get("name").startswith("test_unittests_v2"):
            found[case.get("name")] = outcome
        elif outcome == "skipped":
            assert '"part0"' in case.get("name")
            found["test_first_part"] = outcome
    return found
