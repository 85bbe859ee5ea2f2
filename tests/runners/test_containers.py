"""Stages in an image. Apptainer is real; for Docker and pyxis, a stand-in shows the command that they would get."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.pipelines import run, suite
from tests.sandbox import is_running, require_program, unavailable, wait_for
from tests.trials import TWO_RUNS

PYTHON = "/usr/bin/python3"
OF_PYTEST = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments")


@pytest.fixture(scope="module")
def image(services, tmp_path_factory):
    """A folder with pytest and a package of its own. It borrows /usr, since no image can be pulled here."""
    require_program("apptainer")
    if not os.path.exists(PYTHON):
        unavailable(f"the image needs {PYTHON}")
    folder = tmp_path_factory.mktemp("image")
    for name in ("usr", "etc", "tmp", "proc", "dev", "sys", "var/tmp", "root", "opt/site", ".singularity.d/env"):
        (folder / name).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (folder / name).symlink_to(f"usr/{name}")
    packages = Path(pytest.__file__).parents[1]
    for path in (one for name in OF_PYTEST for one in (packages / name, *packages.glob(f"{name}-*.dist-info"))):
        shutil.copytree(path, folder / "opt/site" / path.name)
    shutil.copy(packages / "py.py", folder / "opt/site")
    (folder / "opt/site/only_in_the_image.py").touch()
    (folder / ".singularity.d/env/90-environment.sh").write_text("export PYTHONPATH=/opt/site\n")
    (folder / ".singularity.d/env/99-base.sh").touch()  # as in every built image; variables are passed in after it
    return str(folder)


def in_image(box, image, fields=None, settings="", **tests):
    shared = box.folder.parent / "shared"
    shared.mkdir()
    container = f"container = {{python = '{PYTHON}', mounts = ['/usr', '{shared}:/shared'], pass-env = 'WANTED'}}\n"
    suite(box, {"CPU-1": {"image": image, **(fields or {})}}, container + settings, **tests)
    box.write("test_a.py", (box.folder / "test_a.py").read_text().replace('"../', '"/shared/').encode())
    box.commit()


def test_a_stage_runs_and_is_proven_with_the_images_python_and_nothing_of_the_hosts(box, image, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,6")
    monkeypatch.setenv("WANTED", "a $(b)")
    monkeypatch.setenv("UNWANTED", "secret")
    seen = "[os.environ.get(name) for name in ('UNWANTED', 'WANTED', 'OWN', 'CUDA_VISIBLE_DEVICES')]"
    in_image(
        box,
        image,
        {"gpus": 1, "env": {"OWN": "`x` y"}, "install": 'cp wheel.py "$REPRIEVE_SITE/built.py"'},
        TWO_RUNS + "builds.wheel = {command = 'touch wheel.py', outputs = 'wheel.py'}",
        a=f"import only_in_the_image, built; assert {seen} == [None, 'a $(b)', '`x` y', '5']",
        b=f"assert not os.path.exists({sys.prefix!r}) and not os.path.exists({str(box.write('../beside', ''))!r})",
    )
    found = run(box)
    assert (found["code"], found["stages"][0]["passed"]) == (0, 2), found
    box.waive("test_a.py::test_a SKIP (B-1)")
    box.commit()
    done = box.reprieve("verify", "test_a.py::test_a", "--platform=CPU", "--apply")
    assert (done.code, box.lines()) == (0, []), done


def test_the_printed_command_fails_in_the_image_too(box, image):
    in_image(box, image, a="import only_in_the_image; assert False, 'in there'")
    found = box.reprieve("verify", "test_a.py::test_a", "--json").json["tests"][0]["failure"]
    assert "AssertionError: in there" in box.run("sh", "-c", found["command"]).out


def test_a_hung_test_leaves_nothing_running(box, image):
    in_image(box, image, settings="runner.test-timeout = 1", a="subprocess.call(['sleep', '612.5'])")
    assert run(box)["groups"][0]["kind"] == "timeout"
    wait_for(lambda: not any(is_running(int(pid)) for pid in box.run("pgrep", "-xf", "sleep 612.5").out.split()), 20)


def test_ranks_run_in_the_image(box, image, cluster):
    fields = {"platform": "B200", "nodes": 2, "ranks": 2, "multi-gpu": False}
    body = "import only_in_the_image; assert os.environ['SLURM_PROCID'] == '0'"
    in_image(box, image, fields, "runner.kind = 'slurm'", a=body)
    assert "'1' == '0'" in run(box)["groups"][0]["summary"]


@pytest.mark.parametrize("fields", [{}, {"command": "true"}, {"install": "true"}])
def test_a_missing_image_is_red(box, fields):
    suite(box, {"CPU-1": {"image": "images/absent.sif", **fields}}, a="pass")
    found = run(box)
    assert found["code"] == 1
    assert f"there is no image at {box.folder}/images/absent.sif" in found["stages"][0]["problems"][0]


def test_verify_refuses_a_missing_image(box):
    suite(box, {"CPU-1": {"image": "absent.sif"}}, a="pass")
    box.reprieve("verify", "test_a.py::test_a").assert_refused("there is no image at")


def words_given_to(box, program, engine, **variables):
    box.write(f"../bin/{program}", '#!/bin/sh\n[ "$1" = rm ] || printf "%s\\n" "$@"\n').chmod(0o755)
    box.write("reprieve.toml", f"container = {{engine = '{engine}', mounts = '/data', pass-env = 'HF_TOKEN'}}")
    path = f"{box.folder.parent / 'bin'}:{os.environ['PATH']}"
    command = (sys.executable, "-m", "reprieve", "inside", "--srun=--ntasks=8", "nvcr.io#a/b:1", "--", "A=1", "pytest")
    words = box.run(*command, PATH=path, HF_TOKEN="secret", **variables).out.splitlines()
    assert words[-2:] == ["A=1", "pytest"]
    assert "secret" not in "".join(words)
    return words[: words.index("-c")]


@pytest.mark.parametrize(("visible", "gpus"), [("2,3", ['--gpus="device=2,3"']), ("", [])])
def test_docker_gets_the_stages_gpus_and_the_checkout(box, visible, gpus):
    words = words_given_to(box, "docker", "docker", CUDA_VISIBLE_DEVICES=visible)
    assert words[:3] == ["run", "--rm", "--init"]
    assert words[-1] == "nvcr.io#a/b:1"
    assert {f"--volume={box.folder}:{box.folder}", "--volume=/data:/data", "--env=HF_TOKEN"} < set(words)
    assert [word for word in words if word.startswith(("--gpus", "--env=CUDA"))] == gpus


def test_pyxis_gets_the_image_through_srun(box):
    assert words_given_to(box, "srun", "pyxis")[2:] == [
        "--ntasks=8",
        "--container-image=nvcr.io#a/b:1",
        "--no-container-mount-home",
        f"--container-mounts={box.folder}:{box.folder},/data:/data",
        "--container-env=HF_TOKEN",
        "sh",
    ]
