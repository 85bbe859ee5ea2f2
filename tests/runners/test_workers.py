"""Jobs on workers, through a real server. Each worker is kept from seeing the project by bubblewrap."""

import json
import os
import re
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

from tests.pipelines import record, run, suite
from tests.sandbox import is_running, require_program, wait_for
from tests.server import Server
from tests.trials import TWO_RUNS

WORK = 'exec ../worker "$REPRIEVE_JOB_URL"'
IN_THE_BACKGROUND = f"({WORK}) >>../worker.log 2>&1 & echo $!"
NOTE = 'echo "$REPRIEVE_JOB_URL $REPRIEVE_JOB_TOKEN" >>../submitted'


@pytest.fixture
def server(box, services):
    hidden = f"--dev-bind / / --tmpfs {box.folder} --chdir / --die-with-parent"
    script = f'#!/bin/sh\n{require_program("bwrap")} {hidden} {sys.executable} -m reprieve work "$@"\n'
    box.write("../worker", script.encode()).chmod(0o755)
    box.write("reprieve.toml", "")
    with Server(box.folder) as server:
        yield server


def on_workers(box, server, stages=None, settings="", submit=IN_THE_BACKGROUND, silence=60, **tests):
    workers = {"submit": f"{NOTE}\n{submit}", "cancel": 'echo "$REPRIEVE_JOB_HANDLE" >>../cancelled', "url": server.url}
    table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in workers.items())
    suite(box, stages, f"runner.kind = 'workers'\n{settings}\n[workers]\n{table}silence = {silence}\n", **tests)
    text = (box.folder / "test_a.py").read_text().replace('"../', f'"{box.folder.parent}/')
    box.write("test_a.py", text.encode())
    box.commit()


def test_a_build_a_stage_and_trials_run_where_the_project_cannot_be_seen(box, server, monkeypatch):
    monkeypatch.setenv("REPRIEVE_FORGE_TOKEN", "secret")
    box.write(".gitignore", "dist\n")
    box.write("gone.txt", "")
    on_workers(
        box,
        server,
        {"CPU-1": {"install": "cp dist/* $REPRIEVE_SITE", "pytest-args": "--basetemp={output}/kept"}},
        TWO_RUNS + "builds.wheel = {command = 'mkdir dist; echo > dist/built.py', outputs = 'dist'}",
        hidden=f"assert not os.listdir({str(box.folder)!r})",
        tokens="assert not {'REPRIEVE_FORGE_TOKEN', 'REPRIEVE_JOB_TOKEN'} & os.environ.keys()",
        files="import built; assert open('new.txt').read() == 'new' and not os.path.exists('gone.txt')",
        fails="assert False, 'on the worker'",
    )
    box.write("new.txt", "new")
    (box.folder / "gone.txt").unlink()
    found = run(box)
    (stage,) = found["stages"]
    assert (found["code"], stage["passed"], stage["failed"]) == (1, 3, 1), found
    assert "on the worker" in Path(stage["log"]).read_text()
    box.waive("test_a.py::test_files SKIP (B-1)")
    done = box.reprieve("verify", "test_a.py::test_files", "--apply", "--jobs=2")
    assert (done.code, box.lines()) == (0, []), done
    assert not list(box.folder.glob(".reprieve/jobs/*/"))


def test_a_slow_install_on_a_worker_is_no_trials_timeout(box, server):
    on_workers(box, server, {"CPU-1": {"install": "sleep 35"}}, TWO_RUNS, a="pass")
    (found,) = box.reprieve("verify", "test_a.py::test_a", "--timeout=1", "--runs=1", "--json").json["tests"]
    assert (found["runs"], found["failures"]) == (1, 0), found


def test_a_silent_worker_is_a_lost_machine_and_one_that_is_started_twice_counts_once(box, server):
    twice = f"({WORK}) >>../worker.log 2>&1 &\n{IN_THE_BACKGROUND}"
    worker = "int(open(f'/proc/{os.getppid()}/stat').read().split()[3])"
    dies = f"first_time('x') and (time.sleep(2.5), os.kill({worker}, 9), hang())"
    on_workers(box, server, submit=twice, silence=4, a="pass", b=dies)
    found = run(box)
    assert (found["code"], found["ran"]) == (0, ["a", "b", "b"]), found
    assert "silent for 4 s" in found["stages"][0]["notes"][0]
    assert [one["passed"] for one in record(box).values()] == [2]
    assert len(box.lines("../cancelled")) == 1
    assert "another worker has this job" in "".join(box.lines("../worker.log"))


def test_a_token_opens_its_own_job_alone_and_only_until_that_ends(box, server):
    on_workers(box, server, {"CPU-1": {"command": "true"}, "CPU-2": {"command": "true"}}, submit="true")
    process = box.start("reprieve", "run", "--json", "--disable-fail-fast")
    wait_for(lambda: (box.folder / "../submitted").exists() and len(box.lines("../submitted")) == 2)
    (url, token), (other, others_token) = map(str.split, box.lines("../submitted"))

    def ask(method, address, bearer=token, worker="one", **more):
        headers = {"Authorization": f"Bearer {bearer}", "X-Reprieve-Worker": worker}
        return httpx.request(method, address, headers=headers, **more)

    assert [ask("GET", one).status_code for one in (other, f"{other}/commit", url)] == [401, 401, 200]
    assert ask("POST", f"{server.url}/api/v1/reports").status_code == 401
    assert ask("GET", url, worker="two").status_code == 409
    for name in ("../../x", "/tmp/x", ""):
        assert ask("PUT", f"{url}/output", params={"folder": 0, "path": name, "offset": 0}).status_code == 400
    lacking = {"files": [{"folder": 0, "path": "output.log", "size": 5, "sha256": "0", "is_executable": False}]}
    assert ask("POST", f"{url}/result", json=lacking).json() == {"damaged": [0]}
    assert [ask("POST", f"{url}/result", json={"code": code}).status_code for code in (1, 0)] == [200, 410]
    process.kill()
    process.communicate()
    assert [ask("GET", url).status_code, ask("GET", other, others_token).status_code] == [410, 410]
    wait_for((box.folder / "../cancelled").exists)


@pytest.mark.parametrize(
    ("submit", "fields", "state", "cause"),
    [
        ("echo no such pool >&2; exit 3", {}, "unserved", "no such pool"),
        (IN_THE_BACKGROUND, {"gpus": 1}, "unserved", "it needs 1 GPU, and this machine has none"),
    ],
    ids=["by the engine", "by the worker"],
)
def test_a_job_for_other_hardware_is_refused(box, server, submit, fields, state, cause):
    on_workers(box, server, {"X-1": fields}, submit=submit, a="pass")
    found = run(box)
    assert (found["code"], found["states"], found["ran"]) == (3, {"X-1": state}, [])
    assert cause in found["stages"][0]["problems"][0]


def test_an_aborted_job_stops_its_worker(box, server):
    on_workers(box, server, a="hang()")
    process = box.start("reprieve", "run")
    wait_for(lambda: (box.folder / "../pids").exists() and box.lines("../pids"))
    process.terminate()
    process.communicate()
    wait_for(lambda: not any(map(is_running, map(int, box.lines("../pids")[0].split()[:2]))), 30)
    wait_for(lambda: "Stopped: the server says" in "".join(box.lines("../worker.log")))


def test_each_recipe_is_a_shell_script(box):
    page = (Path(__file__).parents[2] / "docs/workers.md").read_text()
    recipes = [tomllib.loads(block)["workers"] for block in re.findall(r"(?s)```toml\n(.*?)```", page)]
    assert len(recipes) == 4
    for script in (script for recipe in recipes for script in recipe.values()):
        assert box.run("bash", "-n", "-c", script).code == 0, script


def test_a_worker_needs_a_token(box):
    assert "REPRIEVE_JOB_TOKEN" not in os.environ
    box.reprieve("work", "https://reprieve.invalid/work/1").assert_refused("REPRIEVE_JOB_TOKEN")


def test_a_worker_has_the_files_as_they_are_here_and_no_others(box, server):
    box.write(".gitignore", "dist\n")
    for name in ("lib/old.py", "lib/new.py", "quiet.txt", "was_a_file", "was_a_folder/inner"):
        box.write(name, "")
    build = "builds.it = {command = 'rm -rf dist; cp -r lib dist', outputs = 'dist'}"
    on_workers(
        box,
        server,
        {"CPU-1": {"env": {"URL": "file://{project}/quiet.txt"}}},
        f"database = 'history.db'\n{build}",
        outputs="assert os.listdir('dist') == ['new.py'] and not os.path.exists('history.db')",
        edits="assert open(os.environ['URL'][7:]).read() == 'edited'",
        kinds="assert os.path.isdir('was_a_file') and os.path.isfile('was_a_folder')",
    )
    box.write("dist/old.py", "")
    box.git("rm", "-rq", "lib/old.py", "was_a_file", "was_a_folder")
    box.git("update-index", "--assume-unchanged", "quiet.txt")
    for name in ("quiet.txt", "was_a_file/inner", "was_a_folder"):
        box.write(name, "edited")
    found = run(box)
    assert (found["code"], len(found["ran"])) == (0, 3), found


def test_a_trial_has_its_output_folder_and_a_timeout_counts_however_slow_its_answer(box, server):
    settings = "pytest-args = '-p pytest_timeout --timeout=1'\nstart.'test_a.py'.env.OUT = '{output}'"
    many_files = "[open(f\"{os.environ['OUT']}/{n}\", 'w').close() for n in range(400)]"
    on_workers(box, server, None, TWO_RUNS + settings, x=f"{many_files}; first_time('x') and time.sleep(9)")
    box.waive("test_a.py::test_x SKIP (B-1)")
    done = box.reprieve("verify", "test_a.py::test_x", "--apply", "--jobs=1")
    assert (done.code, "Timeout" in done.out, len(box.lines())) == (1, True, 1), done
