"""Build once, test everywhere."""

import shutil

import pytest

from reprieve.runners.outputs import processor_of
from tests.pipelines import run, suite
from tests.trials import TWO_RUNS

OWN = processor_of(None)
OTHER = "aarch64" if OWN == "x86_64" else "x86_64"
INSTALL = 'cp "$REPRIEVE_OUTPUTS"/dist/* "$REPRIEVE_SITE"'
BUILDS = f"""{TWO_RUNS}
builds.tool = {{command = "echo tool >> ../built; printf '#!/bin/sh' > tool; chmod +x tool", outputs = "tool"}}
""" + "".join(
    f"builds.{cpu} = {{cpu = '{cpu}', outputs = 'dist/*', "
    f"command = 'echo {cpu} >> ../built; mkdir -p dist; touch dist/{cpu}.py'}}\n"
    for cpu in (OTHER, OWN)
)


@pytest.fixture
def project(box):
    box.write(".gitignore", "dist\ntool\n")
    stages = {"CPU-1": {"cpu": OWN}, "CPU-Other-1": {"cpu": OTHER, "on-demand": True}, "*": {"install": INSTALL}}
    suite(box, stages, BUILDS, a=f"import {OWN}; subprocess.check_call('./tool')")


def builds(found):
    return {build["name"]: build["state"] for build in found["builds"]}


def test_only_the_plans_processors_are_built_and_one_that_is_not_here_blocks_only_its_stages(box, project):
    assert builds(run(box)) == {"tool": "passed", OWN: "passed"}
    found = run(box, "--stage-list=CPU-1,CPU-Other-1", "--disable-reuse-test")
    assert builds(found) == {"tool": "passed", OTHER: "unserved", OWN: "passed"}
    assert (found["code"], found["states"]) == (3, {"CPU-1": "passed", "CPU-Other-1": "blocked"})
    assert box.reprieve("verify", "test_a.py::test_a", "--platform=CPU").code == 0


def test_a_worker_takes_what_was_built_elsewhere_if_it_is_whole_and_of_this_code(box, project, monkeypatch):
    found = run(box, "--build-to=../store")
    assert (found["code"], found["stages"], found["complete"]) == (0, [], False)
    box.git("clone", "--quiet", ".", "../worker")
    monkeypatch.chdir(box.folder / "../worker")
    store, flags = box.folder / "../store", ("--stage=CPU-1", "--builds-from=../store", "--disable-reuse-test")
    (store / "tool/files/tool").chmod(0o644)
    assert run(box, *flags)["states"] == {"CPU-1": "passed"}
    assert box.lines("../built") == ["tool", OWN]

    def problem():
        found = run(box, *flags)
        assert (found["code"], found["ran"]) == (1, [])
        return found["builds"][-1]["problem"]

    (store / OWN / f"files/dist/{OWN}.py").write_text("changed")
    assert "has the wrong checksum" in problem()
    (store / OWN / f"files/dist/{OWN}.py").unlink()
    assert "is missing" in problem()
    box.write(f"../store/{OWN}/manifest.json", '{"version": 1, "source": "", "sha256": {"../x": ""}, "executable": []}')
    assert "outside the project" in problem()
    shutil.rmtree(store / OWN)
    assert "has no outputs of it" in problem()
    box.write("../worker/test_a.py", "def test_a(): pass")
    assert "not from this checkout's tracked files" in problem()


def test_an_output_that_changes_before_its_stage_starts_is_red(box):
    stages = {"CPU-1": {"command": "echo other > wheel"}, "CPU-2": {"install": "true"}, "CPU-3": {"install": "exit 4"}}
    suite(box, stages, "builds.wheel = {command = 'touch wheel', outputs = 'wheel'}", a="pass")
    assert "install step ended with exit code 4" in run(box, "--stage-list=CPU-3")["stages"][0]["problems"][0]
    found = run(box, "--stage-list=CPU-1,CPU-2", "--jobs=1")
    assert (found["code"], found["ran"]) == (1, [])
    assert "wheel has the wrong checksum" in found["stages"][1]["problems"][0]


def test_an_older_output_does_not_pass_for_a_new_one(box):
    box.write(".gitignore", "*.whl\n")
    suite(box, None, "builds.wheel = {command = 'sh build.sh', outputs = '*.whl'}", a="pass")
    for script, state, left in (
        ("touch 1.whl", "passed", "1"),
        ("true", "failed", "1"),
        ("touch 2.whl", "passed", "2"),
    ):
        box.write("build.sh", script)
        assert builds(run(box)) == {"wheel": state}
        assert [path.stem for path in box.folder.glob("*.whl")] == [left]


def test_a_pass_with_outputs_from_elsewhere_is_not_reused_for_this_trees_own(box):
    box.write(".gitignore", "built\n")
    command = "builds.it = {command = 'cat extra > built || true', outputs = 'built'}"
    suite(box, None, command, a="assert open('built').read()")
    extra = box.write("extra", "the fix")
    run(box, "--build-to=../store")
    extra.unlink()
    assert [run(box, "--builds-from=../store")["code"], run(box)["code"]] == [0, 1]
