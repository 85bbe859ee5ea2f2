"""Living with the project for a while, and keeping all that Reprieve stored. It needs Gitea and Slurm."""

import json
import os
import platform
import shlex
import sqlite3
import subprocess
import textwrap
from contextlib import closing
from datetime import UTC, datetime

from tests.gitea import gitea_server
from tests.metrics import measured
from tests.released.forge import TOKEN
from tests.released.recording.project import ADDS, BY_HAND, FILES, MENDED, POOL, RELEASED, SPEED, WAIVERS
from tests.released.releases import FORGE, REPOSITORY
from tests.reports import case, report
from tests.sandbox import wait_for
from tests.server import SECRET, Server
from tests.slurm import slurm_cluster

HOST = "node-1"
# A job's order comes through a pipe, so the job itself has to keep a copy.
_KEEP_ORDERS = """
    import json, pathlib, sys

    if sys.orig_argv[-1] == "reprieve.bot.jobs.main":
        order = sys.stdin.buffer.peek()
        path = pathlib.Path(__file__).parents[1] / f"stored/bot-order-{json.loads(order)['kind']}.json"
        path.exists() or path.write_bytes(order)
"""


def store_everything(checkout):
    """Returns the files by name."""
    for name, text in (FILES | {f"../stored/{name}": text for name, text in BY_HAND.items()}).items():
        checkout.write(name, text)
    _commit(checkout, "Begin", day=1)
    _measure_and_release(checkout)
    _go_red(checkout)
    _make_branches(checkout)
    with gitea_server() as gitea:
        _use_the_bot(checkout, gitea)
    _run_pipelines(checkout)
    _write_waivers(checkout)
    _keep(checkout, "baselines.yml", ".reprieve/last-build.json")
    export = subprocess.run(["git", "fast-export", "--branches"], capture_output=True, check=True).stdout
    checkout.write("../stored/repository.txt", export)
    checkout.sql(f"UPDATE reports SET host = '{HOST}' WHERE host IS NOT NULL")
    with closing(sqlite3.connect(checkout.history)) as connection:
        checkout.write("../stored/history.sql", "".join(f"{line}\n" for line in connection.iterdump()).encode())
    return {
        path.name: without_host(checkout.portable(path.read_text()))
        .replace(gitea.url, FORGE)
        .replace(gitea.tokens["ci-bot"], TOKEN)
        .replace(SECRET, TOKEN)
        for path in (checkout.home / "stored").glob("[!.]*")
    }


def without_host(text):
    for key in ('"host": ', '"host":'):
        text = text.replace(key + json.dumps(platform.node()), key + json.dumps(HOST))
    return text


def _do(checkout, command, code=0):
    run = checkout.reprieve(*shlex.split(command))
    assert run.code == code, (command, run)
    return run


def _commit(checkout, message, day, author="Author One"):
    moment = f"2025-01-{day:02}T12:00:00Z"
    who = {"GIT_AUTHOR_NAME": author, "GIT_AUTHOR_EMAIL": f"{author.split()[-1].lower()}@example.com"}
    return checkout.commit(message, GIT_AUTHOR_DATE=moment, GIT_COMMITTER_DATE=moment, **who)


def _keep(checkout, *paths):
    for path in (checkout.folder / one for one in paths):
        checkout.write(f"../stored/{path.name}", path.read_bytes())


def _measure_and_release(checkout):
    for day, speed in enumerate([700] * 6 + [800] * 6, 1):
        xml = measured(checkout, throughput=speed + day % 3).read_text()
        checkout.write("../r.xml", xml.replace("t.test_a", "tests.test_core"))
        _do(checkout, f"ingest ../r.xml --commit=c{day} --branch=main --platform=H100 --time=2025-01-01T{day:02}:00Z")
    _do(checkout, f"accept {SPEED} throughput --platform=H100 --value=800 --reason='Bigger batches'")
    _do(checkout, f"accept {SPEED} goodput --platform=H100 --retire --reason='Replaced by throughput'")
    pin = "--platform=CPU --value=500 --unit=tok/s --better=higher --pin --reason='The SLA'"
    _do(checkout, f"accept tests/test_unsteady.py::test_slow throughput {pin}")
    _do(checkout, f"verify {RELEASED} --apply --seed=1")
    _commit(checkout, "Unwaive what BUG-3 broke", day=2)
    _do(checkout, f"verify {POOL} --seed=1", code=1)


def _go_red(checkout):
    core, cache = {"classname": "tests.test_core"}, {"classname": "tests.test_cache"}
    fault = "RuntimeError: CUDA error: an illegal memory access was encountered"
    green = report(case("test_adds", **core), case("test_sizes[small]", **core), case("test_released", **cache))
    red = report(
        case("test_adds", "assert 1 == 2", text="tests/test_core.py:4: AssertionError", **core),
        case("test_released", "KeyError: stale entry", **cache),
        case("test_partly", "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", **cache),
        case("test_steady", "OSError: [Errno 28] No space left on device", classname="tests.test_unsteady"),
        case("test_sizes[small]", fault, **core),
        case("test_speed", fault, **core),
    )
    checkout.write("../green.xml", green)
    checkout.write("../stored/slow.xml", (checkout.home / "r.xml").read_text().replace('"800"', '"400"'))
    _do(checkout, f"ingest ../green.xml --stage=H100-1 --commit={checkout.git('rev-parse', 'HEAD~')}")
    # With no time of its own, a report would be as new as the day on which it is read.
    stamped = f'<testsuite timestamp="{datetime.now(UTC).isoformat()}" '
    checkout.write("../stored/results.xml", red.replace(b"<testsuite ", stamped.encode()))
    _do(checkout, "ingest ../stored/results.xml --stage=H100-1")
    tests = [SPEED, POOL, MENDED, "tests/test_unsteady.py", "tests/test_optional.py"]
    flags = ["--reruns=1", "--only-rerun=ConnectionResetError", "--tb=short", "--reprieve-journal=../stored/run.jsonl"]
    assert checkout.pytest(*tests, *flags, plugins=["rerunfailures"]).code == 1
    _do(checkout, "ingest ../stored/run.jsonl")
    checkout.write("../trial.txt", f"{ADDS}\n{ADDS}_up\n")
    checkout.pytest("--reprieve-trial=../trial.txt", "--reprieve-journal=../stored/trial.jsonl", "tests/test_core.py")
    # As a kill leaves it: in the middle of the second test's last record.
    records = checkout.lines("../stored/run.jsonl")
    cut = [index for index, record in enumerate(records) if json.loads(record)["event"] == "end"][1]
    checkout.write("../stored/killed.jsonl", "\n".join([*records[:cut], records[cut][:20]]))


def _make_branches(checkout):
    waivers = (checkout.folder / "waives.txt").read_text()
    freed = "".join(line for line in waivers.splitlines(keepends=True) if MENDED not in line)
    branches = {
        "waives": {"waives.txt": waivers + f"{ADDS} SKIP (BUG-8) # since=2025-01-03\n"},
        "frees": {"waives.txt": freed},
        "feature": {"waives.txt": freed.replace("BUG-4", "BUG-40"), "feature.py": "SIZE = 1\n"},
        "broken": {"tests/test_core.py": FILES["tests/test_core.py"].replace("== 2", "== 3")},
    }
    for branch, files in branches.items():
        checkout.git("checkout", "--quiet", "-b", branch, "main")
        for name, text in files.items():
            checkout.write(name, text)
        _commit(checkout, f"Work on {branch}", day=3, author="Author Two")
    checkout.git("checkout", "--quiet", "main")


def _use_the_bot(checkout, gitea):
    path, hold = f"repos/{REPOSITORY}", checkout.home / "hold"
    gitea.call("POST", "user/repos", name=REPOSITORY.partition("/")[2], private=True)
    for login, permission in (("ci-bot", "admin"), ("dev", "write"), ("guest", "read")):
        gitea.call("PUT", f"{path}/collaborators/{login}", permission=permission)
    remote = f"{gitea.url.replace('//', f'//tester:{gitea.token}@')}/{REPOSITORY}.git"
    checkout.git("push", "--quiet", remote, "main")
    checkout.git("push", "--quiet", "--all", remote)
    settings = f"""
        database = "sqlite:///{checkout.history}"
        forge = {{kind = "gitea", url = "{gitea.url}", repository = "{REPOSITORY}"}}
        serve = {{url = "https://reprieve.example.com", work = "{checkout.home}/work", commands-per-minute = 4}}
    """
    checkout.write("../stored/server.toml", settings)
    home = checkout.write("../server/reprieve.toml", textwrap.dedent(settings)).parent
    spy = checkout.write("../spy/sitecustomize.py", _KEEP_ORDERS).parent
    server = Server(home, REPRIEVE_FORGE_TOKEN=gitea.tokens["ci-bot"], HOLD=str(hold), PYTHONPATH=str(spy))
    hook = {"url": f"{server.url}/webhook", "content_type": "json", "secret": SECRET}
    gitea.call(
        "POST", f"{path}/hooks", type="gitea", active=True, events=["pull_request", "issue_comment"], config=hook
    )

    def has(condition):
        return checkout.sql(f"SELECT id FROM requests WHERE {condition}")

    def settle():
        busy = "SELECT 1 FROM requests WHERE phase IN ('new', 'queued', 'running') OR worker IS NOT NULL"
        wait_for(lambda: not checkout.sql(f"{busy} UNION SELECT 1 FROM lanes WHERE wanted > done"), pause=0.5)

    def propose(branch):
        fields = {"head": branch, "base": "main", "title": f"[None][fix] Work on {branch}", "body": "As it says."}
        number = gitea.call("POST", f"{path}/pulls", "dev", **fields)["number"]
        wait_for(lambda: checkout.sql(f"SELECT 1 FROM lanes WHERE name = 'pull/{number}' AND done > 0"))
        settle()
        return number

    def say(number, who, text, then=settle):
        comment = gitea.call("POST", f"{path}/issues/{number}/comments", who, body=text)["id"]
        wait_for(lambda: has(f"comment = {comment}"))
        then()

    with server:
        wait_for(lambda: has("verb = 'sweep' AND phase = 'ended'") and has("verb = 'review'"))
        settle()
        waives, feature, broken = map(propose, ("waives", "feature", "broken"))
        say(feature, "dev", '/bot skip --comment "It is urgent"')
        say(feature, "dev", "/bot run")
        say(feature, "dev", "/bot reuse-pipeline")
        say(broken, "tester", '/bot run --stage-list "CPU-PyTorch-1" --disable-fail-fast --high-priority')
        hold.touch()
        say(broken, "tester", "/bot run --disable-reuse-test", then=lambda: wait_for(lambda: has("phase = 'running'")))
        say(broken, "tester", "/bot kill")
        hold.unlink()
        for text in ("/bot help", "/bot run", "/bot rnu", "/bot kill", "/bot kill"):  # one more than the limit
            say(waives, "guest", text)
    checkout.git("fetch", "--quiet", remote, "refs/heads/reprieve/*:refs/heads/reprieve/*")
    checkout.write("../stored/forge.json", as_json(_last_answers(gitea, path)).encode())


def _last_answers(gitea, path):
    """To what the bot asks about every pull request, less the fields that it has no use for."""
    useful = {"id", "number", "state", "user", "login", "title", "body", "head", "base", "sha", "ref", "repo", "labels"}
    useful |= {"created_at", "updated_at", "html_url"}

    def trimmed(value):
        if isinstance(value, list):
            return list(map(trimmed, value))
        return {key: trimmed(value[key]) for key in value if key in useful} if isinstance(value, dict) else value

    pulls = [pull for page in (1, 2) for pull in gitea.call("GET", f"{path}/pulls?page={page}")]
    answers = {"user": {"login": "ci-bot"}, f"{path}/pulls": trimmed(pulls)}
    for pull in pulls:
        comments = trimmed(gitea.call("GET", f"{path}/issues/{pull['number']}/comments"))
        answers[f"{path}/pulls/{pull['number']}"] = trimmed(pull)
        # The first line is the command, or the mark by which the bot finds its own comment.
        answers[f"{path}/issues/{pull['number']}/comments"] = [
            one | {"body": one["body"].partition("\n")[0]} for one in comments
        ]
    return answers


def _run_pipelines(checkout):
    with slurm_cluster() as cluster:
        os.environ["SLURM_CONF"] = cluster.settings
        run = _do(checkout, "run --runner=slurm --stage-list=CPU-OnDemand-1 --debug --json", code=1)
        del os.environ["SLURM_CONF"]
    workspace = f".reprieve/pipelines/{run.json['pipeline']}/CPU-OnDemand-1/attempt-1"
    _keep(checkout, *(f"{workspace}/{name}" for name in ("slurm-job.sh", "slurm-jobs.json", "order.json")))
    _keep(checkout, f"{workspace}/process-0002.jsonl")
    _do(checkout, "run")
    _do(checkout, "plan -o ../stored/plan.json --stage-list='CPU-Generic-*, CPU-PyTorch-1' --disable-fail-fast")
    checkout.git("checkout", "--quiet", "frees")
    _do(checkout, "run --base=main")
    _do(checkout, "plan --base=main -o ../stored/plan-that-frees.json")
    checkout.git("checkout", "--quiet", "main")


def _write_waivers(checkout):
    checkout.write("../stored/waives.txt", WAIVERS.splitlines(keepends=True)[0])
    terms = "--platform=H100 --xfail --match='pool exhausted' --owner=ana --until=2999-01-01"
    _do(checkout, f"waive -S ../stored/waives.txt {POOL} --bug=https://bugs.example/1 {terms}")
    _do(checkout, f"waive -S ../stored/waives.txt {MENDED} --bug='no such hardware' --permanent")


def as_json(value, margin=""):
    """Indented only where it does not fit on a line."""
    text, inner = json.dumps(value), margin + " "
    if len(text) + len(margin) > 140 and isinstance(value, dict):
        items = [f"{inner}{json.dumps(key)}: {as_json(one, inner)}" for key, one in value.items()]
        text = "{\n" + ",\n".join(items) + f"\n{margin}}}"
    elif len(text) + len(margin) > 140 and isinstance(value, list) and isinstance(value[0], dict):
        text = "[\n" + ",\n".join(inner + as_json(one, inner) for one in value) + f"\n{margin}]"
    return text if margin else text + "\n"
