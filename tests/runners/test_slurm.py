import signal

import pytest

from tests.pipelines import record, run, suite
from tests.sandbox import is_running, wait_for
from tests.slurm import slurm_cluster

SLURM = "runner.kind = 'slurm'\nslurm.high-priority = '--partition=urgent'\n"


def show(*names):
    return f"print(*map(os.environ.get, {names!r}), file=open('../log', 'a'))"


@pytest.fixture(scope="module")
def started():
    with slurm_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(box, started, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", started.settings)
    yield started
    left = started.ask("squeue", "-h", "-o", "%i")
    started.ask("scancel", *left)
    assert left == []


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
