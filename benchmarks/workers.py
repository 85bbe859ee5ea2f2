"""200 jobs on workers, while workers are killed, every answer is sent twice, and the server is restarted."""

import json
import random
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx

from benchmarks.measuring import ENVIRONMENT, REPRIEVE, Figure, cost, git, json_in, require
from tests.proxy import proxy
from tests.server import Server

JOBS, RESTARTS = 200, 3
FAILING, KILLED_EARLY, KILLED_IN_A_TEST = (set(random.Random(seed).sample(range(JOBS), 20)) for seed in (1, 2, 3))
# A stage's first worker may be killed: while it fetches, or by its own test.
SUBMIT = """
echo "$REPRIEVE_JOB_URL $REPRIEVE_JOB_TOKEN" >>../submitted
if rm "../early/$REPRIEVE_JOB_NAME" 2>/dev/null; then (
  until [ -e ".reprieve/jobs/$REPRIEVE_JOB_ID/worker" ]; do sleep 0.02; done; kill -9 "$(cat "../pid-$REPRIEVE_JOB_ID")"
) & fi
sh -c 'export WORKER=$$; echo $$ >"../pid-$REPRIEVE_JOB_ID"; exec "$0" -m reprieve work "$REPRIEVE_JOB_URL"' PYTHON &
"""
TESTS = """
import os, time, pytest
@pytest.mark.parametrize("number", range({jobs}))
def test_job(number):
    if number in {killed} and not os.path.exists(mark := f"{folder}/killed-{{number}}"):
        open(mark, "w").close()
        os.kill(int(os.environ["WORKER"]), 9)
        time.sleep(60)
    assert number not in {failing}, "planted"
"""


def measure(folder: Path) -> Iterator[Figure]:
    (project := folder / "project").mkdir()
    (project / "reprieve.toml").touch()
    repeated: Counter[int] = Counter()

    def twice(method: str, path: str, forward: Callable[[], httpx.Response]) -> httpx.Response:
        first = forward()
        if path.endswith(("/result", "/output")):
            again = forward()
            repeated[again.status_code] += path.endswith("/result")
        return first

    server = Server(project).start()
    try:
        with proxy(server.url, twice) as url:
            _write_project(project, url)
            command = [*REPRIEVE, "run", "--json", "--disable-fail-fast", "--jobs=8"]
            with (folder / "out").open("w") as out:
                run = subprocess.Popen(command, cwd=project, env=ENVIRONMENT, stdout=out, stderr=subprocess.DEVNULL)
            for restart in range(1, RESTARTS + 1):
                while len(_submitted(folder)) < restart * JOBS // (RESTARTS + 1) and run.poll() is None:
                    time.sleep(0.2)
                server.kill()
                server.start()
            run.wait()
        opened = sum(_opens(server.url, *job) for job in _submitted(folder))
    finally:
        server.kill()
    stages = json.loads((folder / "out").read_bytes())["stages"]
    require(len(stages) == JOBS, "every stage to have a state")
    again = sum(bool(stage["notes"]) for stage in stages)
    require(again >= len(KILLED_EARLY | KILLED_IN_A_TEST) and repeated[410] > JOBS * 0.9, "the faults to happen")
    faults = f"{again} stages lost a worker, {repeated.total()} results came twice, {RESTARTS} restarts"
    lost = sum(stage["state"] not in ("passed", "failed") for stage in stages)
    yield Figure("jobs lost", lost, f"of {JOBS}", faults, at_most=0)
    wrong = sum((stage["state"] == "failed") != (number in FAILING) for number, stage in enumerate(stages))
    yield Figure("wrong verdicts", wrong, f"of {JOBS}", f"{len(FAILING)} were planted to fail", at_most=0)
    record = json_in(cost([*REPRIEVE, "why", "test_jobs.py", "--json"], project, (0, 1)))["record"]["platforms"]
    stored = sum(own["passed"] + own["failed"] + own["flaky"] for own in record.values())
    yield Figure("results in the history", stored, "results", "one for each job", at_most=JOBS, at_least=JOBS)
    yield Figure("tokens that still open a job", opened, f"of {len(_submitted(folder))}", "after the end", at_most=0)


def _write_project(project: Path, url: str) -> None:
    (early := project.parent / "early").mkdir()
    for number in KILLED_EARLY:
        (early / f"CPU-Job{number}").touch()
    workers = f"url = '{url}'\nsilence = 15\nsubmit = {json.dumps(SUBMIT.replace('PYTHON', sys.executable))}"
    (project / "reprieve.toml").write_text(f"runner.kind = 'workers'\n[workers]\n{workers}\n")
    stages = {f"CPU-Job{number}": {"tests": [f"test_jobs.py::test_job[{number}]"]} for number in range(JOBS)}
    (project / "stages.yml").write_text(json.dumps({"stages": stages}))
    tests = TESTS.format(jobs=JOBS, killed=KILLED_IN_A_TEST - KILLED_EARLY, failing=FAILING, folder=project.parent)
    (project / "test_jobs.py").write_text(tests)
    git(project, "init", "--quiet", "--initial-branch=main")
    git(project, "add", "--all")
    git(project, "commit", "--quiet", "--message=Begin")


def _submitted(folder: Path) -> list[list[str]]:
    path = folder / "submitted"
    return list(map(str.split, path.read_text().splitlines())) if path.exists() else []


def _opens(server: str, url: str, token: str) -> bool:
    address = f"{server}/work/{url.rpartition('/')[2]}"
    return httpx.get(address, headers={"Authorization": f"Bearer {token}"}).status_code != 410
