import os
import shutil
import signal
import time

import pytest

from tests.pipelines import record, run, suite
from tests.sandbox import is_running, wait_for

SLURM = "runner.kind = 'slurm'\nslurm.high-priority = '--partition=urgent'\n"


def show(*names):
    return f"print(*map(os.environ.get, {names!r}), file=open('../log', 'a'))"


def has_hung(box):
    return (box.folder / "../pids").exists() and box.lines("../pids")


def test_a_pipeline_with_a_two_node_stage_lands_on_the_right_gpus(box, cluster):
    stages = {
        "DGX_H100-[x]-1": {"tests": "where", "gpus": 1},
        "B200-8_GPUs-2_Nodes-1": {"tests": "where nodes", "timeout": "10m"},
        "A10-1": {"tests": "where", "gpus": 1},
        "H100-8_GPUs-1": {"tests": "where"},
    }
    ask = "srun printenv SLURMD_NODENAME | sort; squeue -h -j $SLURM_JOB_ID -o %l"
    nodes = f"assert subprocess.getoutput('{ask}').split() == ['b1', 'b2', '12:00']"
    suite(box, stages, SLURM, where=show("SLURM_JOB_NODELIST", "CUDA_VISIBLE_DEVICES"), nodes=nodes)
    found = run(box, "--add-multi-gpu-test")
    assert list(found["states"].values()) == ["passed", "passed", "unserved", "unserved"], found
    assert box.lines("../log") == ["h1 0", "b[1-2] 0,1,2,3"]
    assert "no node has a feature or a GPU type called A10" in found["stages"][2]["problems"][0]
    assert sorted(record(box)) == ["B200", "DGX_H100"]


def test_ctrl_c_leaves_no_job_running_or_waiting(box, cluster):
    stages = {f"H100-{n}": {"tests": "a b", "gpus": 4, "multi-gpu": False} for n in (1, 2)}
    suite(box, stages, SLURM, a="pass", b="first_time('x') and hang()")
    process = box.start("reprieve", "run")
    wait_for(lambda: has_hung(box) and sorted(cluster.ask("squeue", "-h", "-o", "%T")) == ["PENDING", "RUNNING"])
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 3
    assert cluster.ask("squeue", "-h") == []
    assert not any(is_running(int(pid)) for pid in box.lines("../pids")[0].split()[:2])
    assert record(box) == {"H100": {"passed": 1, "failed": 0, "skipped": 0, "flaky": 0}}


def test_a_killed_verify_leaves_no_job_running_or_waiting(box, cluster):
    suite(box, {"H100-1": {"tests": "a", "gpus": 4}}, SLURM, a="hang()")
    process = box.start("reprieve", "verify", "test_a.py")
    wait_for(lambda: has_hung(box) and "PENDING" in cluster.ask("squeue", "-h", "-o", "%T"))
    process.kill()
    process.communicate()
    wait_for(lambda: cluster.ask("squeue", "-h") == [])
    assert not any(is_running(int(pid)) for pid in box.lines("../pids")[0].split()[:2])


def test_high_priority_goes_first(box, cluster):
    stages = {f"H100-{name}": {"gpus": 4, "command": f"echo {name} >> ../log"} for name in ("usual", "urgent")}
    suite(box, stages, SLURM)
    (blocker,) = cluster.ask("sbatch", "--parsable", "--gres=gpu:h100:4", "--wrap=sleep 600")
    wait_for(lambda: cluster.ask("squeue", "-h", "-j", blocker, "-o", "%T") == ["RUNNING"])  # or it counts as pending
    processes = []
    for count, args in enumerate((["H100-usual"], ["H100-urgent", "--high-priority"]), 1):
        processes.append(box.start("reprieve", "run", "--stage-list", *args))
        wait_for(lambda count=count: cluster.ask("squeue", "-h", "-o", "%T").count("PENDING") == count)
    cluster.ask("scancel", blocker)
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0, 0]
    assert box.lines("../log") == ["urgent", "usual"]


def test_a_killed_node_costs_one_retry_and_is_evidence_about_no_test(box, cluster):
    suite(box, {"B200-1": {"tests": "a b", "gpus": 1}}, SLURM, a="pass", b="first_time('x') and hang()")
    process = box.start("reprieve", "run")
    wait_for(lambda: has_hung(box))
    *pids, node = box.lines("../pids")[0].split()
    cluster.kill(node)
    try:
        out = process.communicate()[0]
    finally:
        cluster.start_node(node)
        cluster.wait_until_idle()
    assert process.returncode == 0
    assert "as NODE_FAIL" in out
    assert box.lines("../ran") == ["test_a", "test_b", "test_b"]
    assert record(box) == {"B200": {"passed": 2, "failed": 0, "skipped": 0, "flaky": 0}}
    wait_for(lambda: not any(is_running(int(pid)) for pid in pids))


def test_verify_spreads_its_trials_over_the_nodes_of_its_platform_as_an_array(box, cluster):
    box.waive("test_a.py::test_a SKIP (B-1)")
    stages = {"B200-2_GPUs-1": {"tests": "a"}, "H100-1": {"tests": "a", "gpus": 1}}
    body = show("SLURMD_NODENAME", "SLURM_ARRAY_TASK_ID", "CUDA_VISIBLE_DEVICES")
    suite(box, stages, SLURM + "release = {max-rate = 0.3, confidence = 0.8}", a=body)
    box.reprieve("verify", "test_a.py").assert_refused("--platform", "B200, H100")
    found = box.reprieve("verify", "test_a.py", "--platform=B200", "--apply", "--json")
    nodes, indices, gpus = map(set, zip(*map(str.split, box.lines("../log")), strict=True))
    assert found.json["tests"][0]["runs"] == 7
    assert nodes == {"b1", "b2"}
    assert indices == {*"0123456", "None"}  # the last is the rehearsal
    assert gpus <= {"0,1", "2,3"}
    assert box.lines() == ["full:H100/test_a.py::test_a SKIP (B-1)"]
    box.reprieve("sweep", "--platform=H100", "--apply")
    assert box.lines() == []
    assert box.lines("../log")[-1].split()[0] == "h1"


def stand_in(box, monkeypatch, program, script):
    """It runs before the real one, and may leave that out with `exit`."""
    box.write(f"../bin/{program}", f'#!/bin/bash\n{script}\nexec {shutil.which(program)} "$@"\n'.encode()).chmod(0o755)
    monkeypatch.setenv("PATH", f"{box.folder.parent / 'bin'}:{os.environ['PATH']}")


def test_the_time_asked_for_fits_the_partition_and_a_job_that_can_never_start_says_why(box, cluster):
    limit = "assert subprocess.getoutput('squeue -h -j $SLURM_JOB_ID -o %l') == '4:00:00'"
    suite(box, None, SLURM + "slurm.args = '-p short'", a=limit)
    assert run(box)["code"] == 0
    suite(box, None, SLURM + "slurm.args = '-p short --time=300'", a="pass")
    found = run(box)
    assert found["states"] == {"all": "unserved"}
    assert "Partition" in found["stages"][0]["problems"][0]


@pytest.mark.parametrize(
    "command", [("run",), ("verify", "test_a.py::test_a", "--runs=1", "--max-rate=0.9", "--confidence=0.3")]
)
def test_a_suspension_is_no_tests_timeout(box, cluster, command):
    pause = "first_time('x') and (open('../id', 'w').write(os.environ['SLURM_JOB_ID']), time.sleep(1))"
    suite(box, None, SLURM + "runner.test-timeout = 5", a=pause)
    process = box.start("reprieve", *command)
    wait_for(lambda: (box.folder / "../id").exists() and box.lines("../id"))
    cluster.ask("scontrol", "suspend", *box.lines("../id"))
    time.sleep(8)
    cluster.ask("scontrol", "resume", *box.lines("../id"))
    out, _ = process.communicate()
    assert process.returncode in (0, 3), out
    assert "1 passed" in out or "0 of 1" in out


def test_a_lost_answer_of_sbatch_and_a_clusters_name(box, cluster, monkeypatch):
    calls = box.folder.parent / "calls"
    lost = f'{shutil.which("sbatch")} --hold "$@" >/dev/null; echo "sbatch: error: Socket timed out" >&2; exit 1'
    named = f'echo "$({shutil.which("sbatch")} "$@");far"; exit'
    stand_in(box, monkeypatch, "sbatch", f"if mkdir {calls}.once 2>/dev/null; then {lost}; fi; {named}")
    for program in ("squeue", "scancel"):
        stand_in(box, monkeypatch, program, f'echo {program} "$@" >>{calls}; [ "$1" = --clusters=far ] && shift')
    suite(box, None, SLURM, a="time.sleep(1)")
    assert run(box)["ran"] == ["a"]
    asked = [line for line in calls.read_text().splitlines() if "--jobs=" in line]
    assert asked
    assert all(line.startswith("squeue --clusters=far ") for line in asked)


def test_a_controller_that_is_away_at_first_and_a_limit_on_submitted_jobs(box, cluster, monkeypatch):
    away = "echo 'Unable to contact slurm controller' >&2; exit 1"
    stand_in(box, monkeypatch, "sinfo", f"if mkdir {box.folder.parent}/once 2>/dev/null; then {away}; fi")
    limit = f"touch {box.folder.parent}/refused; echo 'sbatch: error: QOSMaxSubmitJobPerUserLimit' >&2; exit 1"
    stand_in(box, monkeypatch, "sbatch", f'case "$*" in *--array*) {limit};; esac')
    suite(box, {"B200-1": {"gpus": 1}}, SLURM, a="pass")
    found = box.reprieve("verify", "test_a.py::test_a", "--runs=4", "--jobs=3", "--json").json
    assert found["tests"][0]["runs"] == 4
    assert {"once", "refused"} <= set(os.listdir(box.folder.parent))


def test_no_array_where_arrays_are_off_and_the_users_exclusions_stay(box, cluster, monkeypatch):
    stand_in(box, monkeypatch, "scontrol", "echo 'MaxArraySize            = 0'; exit")
    stand_in(box, monkeypatch, "sbatch", f'echo "$@" >>{box.folder.parent / "calls"}')
    sick = "assert not first_time('x'), 'CUDA error: uncorrectable ECC error encountered'"
    suite(box, {"B200-1": {"gpus": 1}}, SLURM + "slurm.args = '-x h1'", a=sick)
    assert run(box)["code"] == 0
    assert "--exclude=h1,b" in box.lines("../calls")[1]
    assert box.reprieve("verify", "test_a.py::test_a", "--runs=3").code == 3
    assert "--array" not in "".join(box.lines("../calls"))
