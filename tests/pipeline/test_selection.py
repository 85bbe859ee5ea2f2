"""Which stages does a run have, and why?"""

from pathlib import Path

import pytest

from reprieve.config.settings import PathRules
from reprieve.errors import ReprieveError
from reprieve.pipeline.plan.flags import parse_flags
from reprieve.pipeline.plan.selection import StageSelector
from reprieve.suite.stages import make_stage

TORCH, CPP, TRITON, DOCS = USUAL = ("A10-PyTorch-1", "H100-CPP-1", "H100-Triton-1", "CPU-Build_Docs")
MULTI, POST, MULTI_POST = "H100-4_GPUs-PyTorch-1", "A10-Triton-Post-Merge-1", "H100-4_GPUs-Post-Merge-1"
PERF, ON_DEMAND = "H100-PerfSanity-Post-Merge-1", "A10-Triton-OnDemand-1"
ODD, EVEN = "A10-Post-Merge-1_of_2", "A10-Post-Merge-2_of_2"
NAMES = (*USUAL, MULTI, POST, MULTI_POST, PERF, ON_DEMAND, ODD, EVEN)
RULES = PathRules(
    multi_gpu=("distributed/",), tags={"Triton": ("triton/",)}, backends={"pytorch": ("torch/",), "cpp": ("*.cu",)}
)


def selected(flags="", changed=(), after_merge=False, build=None):
    """Each stage, with its reasons."""
    stages = [make_stage(name, Path("stages.yml"), 1, {}) for name in NAMES]
    groups = {"hopper": ("H100", "H200")}
    selector = StageSelector(stages, parse_flags(flags.split()), groups, after_merge=after_merge, build=build)
    selector.select(changed, RULES)
    return selector.why


AFTER_MERGE = {*USUAL, MULTI, POST, MULTI_POST}
CASES = {
    "no flag": ({}, USUAL),
    "--post-merge leaves out perf sanity": ({"flags": "--post-merge"}, {*AFTER_MERGE, ODD, EVEN}),
    "main's own pipeline has it": ({"after_merge": True}, {*AFTER_MERGE, PERF, ODD, EVEN}),
    "an odd build has its turn of a rotation": ({"after_merge": True, "build": 7}, {*AFTER_MERGE, PERF, ODD}),
    "an even build has the other": ({"after_merge": True, "build": 8}, {*AFTER_MERGE, PERF, EVEN}),
    "only multi-GPU": ({"flags": "--only-multi-gpu-test"}, {MULTI}),
    "only multi-GPU, after the merge": ({"flags": "--only-multi-gpu-test", "after_merge": True}, {MULTI_POST}),
    "a group of platforms": ({"flags": "--gpu-type=hopper"}, {CPP, TRITON}),
    "a backend, and the stages that have none": ({"flags": "--test-backend=cpp"}, {CPP, DOCS}),
    "an on-demand stage has to be named": ({"flags": "--extra-stage=*OnDemand*"}, {*USUAL, ON_DEMAND}),
    "a stage list outranks every other flag": ({"flags": f"--skip-test --stage-list={MULTI}"}, {MULTI}),
    "a multi-GPU path, at any depth": ({"changed": ["lib/distributed/ops.py"]}, {*USUAL, MULTI}),
    "a flag outranks that path": ({"changed": ["distributed/a.py"], "flags": "--disable-multi-gpu-test"}, USUAL),
    "a tag's path adds its post-merge stages": ({"changed": ["triton/a.py"]}, {*USUAL, POST}),
    "a tag's path has to be at the top": ({"changed": ["lib/triton/a.py"]}, USUAL),
    "only docs": ({"changed": ["docs/conf.py", "lib/README.md"]}, {DOCS}),
    "docs and code": ({"changed": ["docs/conf.py", "lib.py"]}, USUAL),
    "only one backend, by a pattern": ({"changed": ["kernels/a.cu"]}, {CPP, DOCS}),
    "Triton serves PyTorch's models": ({"changed": ["torch/a.py"]}, {TORCH, TRITON, DOCS}),
    "two backends": ({"changed": ["torch/a.py", "a.cu"]}, USUAL),
    "a flag outranks the backend of the paths": (
        {"changed": ["torch/a.py"], "flags": "--test-backend=cpp"},
        {CPP, DOCS},
    ),
}


@pytest.mark.parametrize(("given", "expected"), CASES.values(), ids=CASES)
def test_stages(given, expected):
    assert selected(**given).keys() == set(expected)


def test_a_stage_keeps_each_reason_that_put_it_in():
    why = selected("--add-multi-gpu-test", ["distributed/a.py"])
    assert why[MULTI] == ["distributed/a.py changed", "--add-multi-gpu-test"]


REFUSALS = {
    "--gpu-type=": "names no platform",
    "--gpu-type=zzzz": "there are A10, CPU, H100, hopper",
    "--test-backend=tritn": "did you mean triton",
    "--stage-list=H100-CP-1": "did you mean H100-CPP-1",
}


@pytest.mark.parametrize(("flags", "words"), REFUSALS.items(), ids=REFUSALS)
def test_a_name_that_no_stage_has_is_refused(flags, words):
    with pytest.raises(ReprieveError, match=words):
        selected(flags)
