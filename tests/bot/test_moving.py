"""What a team needs to move to the bot: shadow, workers, a sandbox, the merge queue, and a forge that changes."""

import os
import re
import shutil
import sys
from pathlib import Path

import httpx

from tests.proxy import proxy
from tests.reports import case, report
from tests.sandbox import require_program, wait_for
from tests.team import Team
from tests.trials import TWO_RUNS

DETOKENIZER, MEMORY = "tests/test_detokenizer.py", "tests/test_memory.py::test_forward_pass_fits"
B200, PERF = "DGX_B200-8_GPUs-PyTorch-1", "GB300-PyTorch-PerfSanity-Post-Merge-1"
ONE_STAGE = {"CPU-1": {"tests": ["test_a.py"]}}


def test_the_whole_loop_runs_on_slurm_with_workers_that_cannot_see_the_server(box, gitea, cluster):
    page = (Path(__file__).parents[2] / "docs/workers.md").read_text()
    team = Team(
        box, gitea, f"{TWO_RUNS}bot.auto-waive = true\nbot.sweep-every = '3s'\nserve.refresh = '2s'", post_merge=True
    )
    box.write(".gitignore", "dist\n__pycache__\n")
    box.write("library.py", "WORKS = True")
    box.write("test_a.py", "import built\ndef test_a(): assert built.WORKS, 'broken'\ndef test_b(): pass")
    build = "builds.wheel = {command = 'mkdir dist; cp library.py dist/built.py', outputs = 'dist/*.py'}\n"
    stage = {"tests": ["test_a.py"], "gpus": 1, "pool": "H100", "install": "cp dist/*.py $REPRIEVE_SITE"}
    team.configure(build + re.search(r"(?s)```toml\n(.*?)```", page)[1], {"H100-1": stage})
    hidden = " ".join(f"--tmpfs {box.folder.parent / name}" for name in ("server", "cache", "project"))
    command = f"{require_program('bwrap')} --dev-bind / / {hidden} {sys.executable} -m reprieve"
    box.write("../bin/reprieve", f'#!/bin/sh\nexec {command} "$@"\n'.encode()).chmod(0o755)
    team.variables["PATH"] = f"{box.folder.parent / 'bin'}:{os.environ['PATH']}"

    def proposed(word):
        wait_for(lambda: any(word in one["title"] for one in team.open_pulls()), pause=0.3)
        return next(one["number"] for one in team.open_pulls() if word in one["title"])

    with team.server():
        box.write("library.py", "WORKS = True  # still")
        assert team.ask(team.propose("change"), "/bot run").startswith("## Pipeline")
        wait_for(lambda: team.status(1) == "success")
        box.git("checkout", "-q", "main")
        box.write("library.py", "WORKS = False")
        assert team.post_merge(team.push("main")) == "failure"
        team.merge(proposed("Waive 1 failing test"))
        assert box.lines()[0].startswith("test_a.py::test_a SKIP")
        box.write("library.py", "WORKS = True")
        team.push("main")
        team.merge(proposed("Remove 1 waiver"))
        assert box.lines() == []
    assert "TOKEN" not in "".join(re.findall(r"'(?:REPRIEVE|GITEA)_\w+'", (team.control / "env").read_text()))
    wait_for(lambda: not cluster.ask("squeue", "-h"))


def test_in_shadow_it_writes_nothing_and_shows_where_it_differs(box, gitea):
    settings = "serve.shadow = true\nserve.old-status = 'old-ci'\nbot.auto-waive = true\nbot.approvers = ['tester']"
    team = Team(box, gitea, settings, waivers=[f"{MEMORY} SKIP (B-1)"], post_merge=True)
    team.variables["REPRIEVE_API_TOKEN"] = "upload"
    failing = case("test_x", "boom", classname="tests.test_detokenizer")

    def old_ci(commit, state, **stages):
        for stage, cases in stages.items():
            query, headers = {"commit": commit, "stage": stage}, {"Authorization": "Bearer upload"}
            data = report(*cases)
            assert server.client.post(
                f"{server.url}/api/v1/reports", params=query, content=data, headers=headers
            ).is_success
        gitea.call("POST", f"{team.path}/statuses/{commit}", context="old-ci", state=state)

    def compared(commit):
        def row():
            return next((one for one in server.get("api/v1/shadow").json()["items"] if one["commit"] == commit), {})

        wait_for(lambda: row().get("verdict"), pause=0.3)
        return row()

    def replay(branch, *commands):
        box.git("checkout", "-q", "main")
        box.write(f"{branch}.py", "")
        number = team.propose(branch, wait=False)
        head = team.head(number)
        for command in commands:
            team.say(number, f"{command} --commit {head}")
        return head

    passing = {"CPU-Generic-1": [case("test_x", None, classname="tests.test_detokenizer")]}
    on_b200 = {B200: [case("test_forward_pass_fits", None, classname="tests.test_memory")]}
    with team.server() as server:
        main = box.git("rev-parse", "main")
        waive = replay("waive", '/bot run --stage-list ""', '/bot skip --comment "Only waive tests"')
        team.say(1, "/bot rum")
        oom = replay("oom", f'/bot run --extra-stage "{B200}"')
        hundred = replay("hundred", "/bot run --disable-fail-fast")
        fix = replay("fix", '/bot run --post-merge --disable-fail-fast --stage-list "*PerfSanity*"')
        duplicate = replay("duplicate", f'/bot run --stage-list "{PERF}"')
        box.waive()
        unwaive = replay("unwaive", f'/bot run --extra-stage "{B200}"')
        skipped = case("test_forward_pass_fits", "waived", classname="tests.test_memory", tag="skipped")
        old_ci(unwaive, "success", **passing, **{B200: [skipped]})
        old_ci(waive, "success")
        old_ci(oom, "success", **passing, **on_b200)
        old_ci(hundred, "success", **passing, **on_b200)
        old_ci(fix, "success", **{PERF: [case("test_x", None, classname="tests.test_draft")]})
        old_ci(duplicate, "success", **{PERF: [case("test_x", "boom", classname="tests.test_draft")]})
        old_ci(main, "failure", **{"CPU-Generic-1": [failing]})
        assert compared(waive)["state"] == "agrees"
        assert compared(oom)["verdicts"][1:] == [f"{B200} would wait for an approval"]
        assert compared(unwaive)["verdicts"][-1] == f"{MEMORY} is unwaived, and the old CI ran none of its tests"
        assert compared(hundred)["selection"] == [f"only the old CI ran 1 stage: {B200}"]
        assert "needs the label" in compared(fix)["selection"][0]
        assert compared(duplicate)["verdicts"] == [
            "the old CI passed, and Reprieve's verdict is failed",
            f"tests/test_draft.py::test_x failed on {PERF}, and no waiver covers that",
        ]
        assert compared(main)["waivers"] == [
            f"Reprieve would waive, and the list has not gained: {DETOKENIZER}::test_x"
        ]
        assert f"only the old CI ran 1 stage: {B200}" in server.get("shadow").text
    assert not (team.control / "ran").exists()
    assert [team.comments(number) for number in range(1, 6)] == [[]] * 5
    assert {name for commit in (main, waive, oom, hundred, fix, duplicate) for name in team.statuses(commit)} == {
        "old-ci"
    }
    assert len(gitea.call("GET", f"{team.path}/issues?state=all&type=issues")) == 0
    box.write(
        "../server/reprieve.toml", (box.folder / "reprieve.toml").read_text().replace("shadow = true", "shadow = false")
    )
    with team.server(webhooks=False):
        wait_for(lambda: team.status(1))
        assert (team.status(1), team.comments(1, "reply")) == ("pending", [])


def test_a_test_in_the_sandbox_cannot_read_the_servers_secrets(box, gitea):
    require_program("bwrap")
    team = Team(box, gitea)
    (box.folder / "conftest.py").unlink()
    home = box.folder.parent / "server"
    box.write(
        "test_a.py",
        f"""
        import glob, os, socket, pytest
        def test_files(): assert not glob.glob("{home}/*") + glob.glob("{home}/.reprieve/*")
        def test_variables():
            assert "PLANTED" not in os.environ
            assert not [name for name in glob.glob("/proc/*/environ") if b"PLANTED" in open(name, "rb").read()]
        def test_processes():
            assert not [name for name in glob.glob("/proc/*/cmdline") if b"serve\\0" in open(name, "rb").read()]
        def test_network(): assert socket.socket().connect_ex(("127.0.0.1", {gitea.url.rpartition(":")[2]}))
        def test_git(): pytest.raises(OSError, open, ".git/config", "a")
        def test_checkout(): assert open("built").read() and os.environ["CUDA_VISIBLE_DEVICES"] == "0"
        """,
    )
    team.configure(
        "builds.it = {command = 'git rev-parse HEAD > built', outputs = 'built'}",
        {"X-1": {"tests": ["test_a.py"], "gpus": 1}},
    )
    team.variables["PLANTED"] = "secret"
    server = team.server()
    box.write("../server/secret", "secret")
    with server:
        pull = team.propose("change")
        assert "| `X-1` | failed | 1 | 5 |" in team.ask(pull, "/bot run")
        assert any("there is no sandbox" in line["message"] for line in server.logged())
    server.log.unlink()
    box.write("../server/reprieve.toml", "sandbox.enabled = true\n" + (home / "reprieve.toml").read_text())
    shutil.rmtree(next((box.folder.parent / "cache").glob("reprieve/*/checkouts")))
    with team.server(webhooks=True) as server:
        assert "| `X-1` | passed | 6 | 0 |" in team.ask(pull, "/bot run --disable-reuse-test")
        (box.folder / "waives.txt").unlink()
        (box.folder / "waives.txt").symlink_to(home / "secret")
        team.update("change")
        assert "waives.txt is a link that leads out of the checkout" in team.ask(pull, "/bot run")
        assert not any("there is no sandbox" in line["message"] for line in server.logged())


def test_the_merge_queue_another_prefix_and_a_renamed_repository(box, gitea):
    team = Team(box, gitea, "serve.prefix = '/ci'\nserve.status = 'new-ci'")
    box.write("test_a.py", "def test_a(): assert not __import__('os').path.exists('broken')")
    team.configure("", ONE_STAGE)
    with team.server() as server:
        box.write("new.py", "")
        pull = team.propose("change")
        team.say(pull, "/bot run")
        assert "`/ci help` lists" in team.ask(pull, "/ci rum")
        assert team.ask(pull, "/ci run").startswith("## Pipeline 1 passed")

        def queue(ahead):
            branch = f"gh-readonly-queue/main/pr-{pull}-{ahead * 40}"
            commit = team.push(branch)
            box.write("../control/ran", "")
            group = {"head_ref": f"refs/heads/{branch}", "head_sha": commit, "base_ref": "refs/heads/main"}
            server.deliver(
                {"action": "checks_requested", "repository": {"full_name": team.repository}, "merge_group": group}
            )
            wait_for(lambda: team.statuses(commit).get("new-ci", ["pending"])[0] != "pending", pause=0.2)
            return team.statuses(commit)["new-ci"][0], team.ran()

        assert queue("a") == ("success", [])
        box.write("broken", "")
        assert queue("b") == ("failure", ["test_a"])
        assert team.comments(pull, "queue")[0].startswith("## In the merge queue, pipeline 3 failed")
        team.repository = gitea.call("PATCH", team.path, name=f"new{os.urandom(4).hex()}")["full_name"]
        team.path = f"repos/{team.repository}"
        assert "1 stage reused" in team.ask(pull, "/ci run")
        assert server.get("healthz").json() == {"status": "ok", "bot": True}
        gitea.call("DELETE", f"{team.path}/collaborators/ci-bot")
        team.say(pull, "/ci run")
        wait_for(lambda: server.get("healthz").json()["status"] == "degraded", pause=0.3)


def test_a_refused_comment_keeps_back_no_status_nor_the_reverse_and_a_group_may_return(box, gitea):
    team, refused = Team(box, gitea), []
    box.write("test_a.py", "def test_a(): assert 0")

    def refuse(method, path, forward):
        return httpx.Response(422) if method == "POST" and any(part in path for part in refused) else forward()

    with proxy(gitea.url, refuse) as url:
        box.write("reprieve.toml", (box.folder / "reprieve.toml").read_text().replace(gitea.url, url))
        team.configure("", ONE_STAGE)
        with team.server() as server:
            box.write("new.py", "")
            pull = team.propose("change")
            refused[:] = ["/statuses/"]
            assert "`/bot help` lists" in team.ask(pull, "/bot rum")
            assert team.ask(pull, "/bot run").startswith("## Pipeline 1 failed")
            refused[:] = ["/comments"]
            branch = f"gh-readonly-queue/main/pr-{pull}-{'a' * 40}"
            box.write("queued.py", "")
            box.write("../control/hold", "")
            commit = team.push(branch)

            def tell(action):
                group = {"head_ref": f"refs/heads/{branch}", "head_sha": commit, "base_ref": "refs/heads/main"}
                server.deliver({"action": action, "repository": {"full_name": team.repository}, "merge_group": group})

            def state_of(number):
                return server.get(f"api/v1/pipelines/{number}").json().get("pipeline", {}).get("state")

            tell("checks_requested")
            wait_for(lambda: state_of(2) == "running", pause=0.2)
            gitea.call("DELETE", f"{team.path}/branches/{branch}")
            tell("destroyed")
            wait_for(lambda: state_of(2) != "running", pause=0.2)
            team.let_go()
            box.git("push", "-q", "origin", branch)
            tell("checks_requested")
            wait_for(lambda: team.statuses(commit).get("reprieve", [""])[0] == "failure", pause=0.2)
            assert team.comments(pull, "queue") == []


def test_a_waive_pull_request_that_meets_a_rate_limit_is_made_later(box, gitea):
    team, limited = Team(box, gitea, "bot.auto-waive = true\nserve.refresh = '1s'", fixed=[], post_merge=True), []

    def limit_once(method, path, forward):
        if method == "POST" and path.endswith(("/issues", "/pulls")) and path not in limited:
            limited.append(path)
            return httpx.Response(403, headers={"Retry-After": "1"})
        return forward()

    with proxy(gitea.url, limit_once) as url:
        box.write("reprieve.toml", (box.folder / "reprieve.toml").read_text().replace(gitea.url, url))
        team.push("main")
        with team.server():
            wait_for(team.open_pulls, pause=0.3)
    assert len(limited) == 2
    assert len(team.ran()) == len(set(team.ran()))


def test_with_runs_of_its_own_the_shadow_compares_test_by_test(box, gitea):
    team = Team(box, gitea, "serve.shadow = true\nserve.shadow-runs = true", post_merge=True)
    box.write("test_a.py", "def test_a(): assert 0\ndef test_b(): pass\ndef test_c(): pass")
    commit = team.configure("", {"CPU": {"tests": ["test_a.py"], "shards": 2}})
    old = report(case("test_a", classname="test_a"), case("test_b", "boom", classname="test_a"))
    with team.server() as server:
        database = f"sqlite:///{box.folder.parent}/server/.reprieve/history.db"
        path = box.write("../old.xml", old)
        box.run(
            sys.executable,
            "-m",
            "reprieve",
            "ingest",
            path,
            "--stage=CPU-1",
            f"--commit={commit}",
            REPRIEVE_DATABASE=database,
        )
        wait_for(lambda: any(one["verdict"] for one in server.get("api/v1/shadow").json()["items"]), pause=0.3)
        (row,) = server.get("api/v1/shadow").json()["items"]
    assert row["selection"] == ["on CPU, only Reprieve ran 1 test: test_a.py::test_c"]
    assert row["verdicts"] == ["on CPU, these fail in only one system: test_a.py::test_a, test_a.py::test_b"]


def test_a_sweep_in_the_sandbox_knows_a_crash_and_releases_the_healthy(box, gitea):
    require_program("bwrap")
    waivers = ["test_a.py::test_a SKIP (B-1)", 'test_a.py::test_b SKIP (B-2) # match="(SIGSEGV)"']
    team = Team(box, gitea, f"{TWO_RUNS}sandbox.enabled = true\nbot.sweep-every = '1h'", waivers=waivers)
    (box.folder / "conftest.py").unlink()
    box.write("test_a.py", "import os\ndef test_a(): pass\ndef test_b(): os.kill(os.getpid(), 11)")
    team.configure("", ONE_STAGE)
    with team.server():
        wait_for(team.open_pulls, pause=0.3)
    (pull,) = team.open_pulls()
    assert ("Remove 1 waiver" in pull["title"], "exit code 139" in pull["body"]) == (True, False)
