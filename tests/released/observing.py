"""Questions for the installed Reprieve. The recorder stores their answers, and the tests ask them again."""

import dataclasses
import inspect
import json
import re
import shlex
import subprocess
import sys
from datetime import date
from enum import Enum
from pathlib import Path

import typer.main

import reprieve
from reprieve.cli.main import make_app
from tests.released.forge import TOKEN, stand_in
from tests.released.releases import FORGE


def comment_and_status(row):
    """The only use of internals here, and so the only place to mend when they move."""
    from reprieve.bot.replies import comment_for, status_for
    from reprieve.history.requests import BotRequest

    columns = {name: row[name] for name in row.keys() - {"worker", "lease", "detail"}}
    request = BotRequest(**columns, detail=json.loads(row["detail"]))
    comment = comment_for(request, row["commit_sha"], "PAGE") if row["lane"].startswith("pull/") else None
    status = status_for(request, "reprieve", "PAGE") if not row["lane"].startswith("sweep/") else None
    return {"comment": comment, "status": status and {"state": status.state, "description": status.description}}


def parameters():
    """By command: its arguments in order, and its flags under each spelling."""
    top = typer.main.get_command(make_app([]))
    return {
        name: {
            "arguments": [_parameter(one) for one in command.params if one.param_type_name == "argument"],
            "flags": {
                spelling: _parameter(one)
                for one in command.params
                if one.param_type_name == "option"
                for spelling in (*one.opts, *one.secondary_opts)
            },
        }
        for name, command in {"reprieve": top, **top.commands}.items()
    }


def _parameter(parameter):
    kind = parameter.type_descriptor.annotation
    found = {
        "type": str(kind) if getattr(kind, "__args__", None) else kind.__name__,
        "default": parameter.default,
        "required": parameter.required,
        "repeatable": parameter.multiple or parameter.nargs == -1,
        "envvar": parameter.envvar,
    }
    if isinstance(kind, type) and issubclass(kind, Enum):
        found |= {"type": "choice", "choices": [one.value for one in kind]}
    if kind in (int, float):
        found["range"] = [getattr(parameter, end, None) for end in ("min", "max")]
    return json.loads(json.dumps(found))


def command(checkout, case):
    """Its exit code, its JSON, and what it told the bug tracker."""
    for name, text in case.get("files", {}).items():
        checkout.write(name, text)
    log = checkout.write("../tracker.log", "")
    run = checkout.reprieve(*shlex.split(case["command"]))
    print(run.err)
    return {"code": run.code, "json": run.json if run.out else None, "tracker": log.read_text().splitlines()}


def bot_flag(checkout, words):
    planned = checkout.reprieve("plan", "--json", *shlex.split(words))
    assert planned.code == 0, planned
    # `run` reads its flags before it looks for the stage.
    refusal = checkout.reprieve("run", "--stage=Absent", *shlex.split(words))
    return {
        "flags": planned.json["flags"],
        "stages": [stage["name"] for stage in planned.json["stages"]],
        "partial": planned.json["partial"],
        "run_takes_it": "Absent" in refusal.err,
    }


def pytest_run(checkout, words):
    """Its exit code, pytest's own word on each test, and the records of the journal by event."""
    run, path = checkout.pytest(*shlex.split(words)), checkout.home / "new.jsonl"
    events = {}
    for record in map(json.loads, path.read_text().splitlines() if path.exists() else ()):
        events.setdefault(record["event"], []).append(record)
    return {"code": run.code, "outcomes": run.outcomes, "journal": events}


def page(server, route):
    """`route` is a method, a path, and perhaps a stored file to send."""
    method, path, *files = route.split()
    body = b"".join((server.checkout.home / "stored" / name).read_bytes() for name in files)
    answer = server.client.request(
        method, server.url + path, content=body, headers={"Authorization": f"Bearer {TOKEN}"}
    )
    kind = answer.headers["content-type"].partition(";")[0]
    found = {"status": answer.status_code, "type": kind}
    if kind == "application/json":
        found["json"] = json.loads(server.checkout.portable(answer.text))
    if kind == "text/csv":
        found["columns"] = answer.text.splitlines()[0].split(",")
    return found


def openapi(server):
    document = _without_prose(server.get("api/v1/openapi.json").json())
    del document["info"]["version"]
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["parameters"] = {one.pop("name"): one for one in operation.get("parameters", ())}
    return document


def _without_prose(node, path=""):
    """A component keeps its title, since generated clients name their classes by it."""
    if isinstance(node, list):
        return [_without_prose(one, path) for one in node]
    if not isinstance(node, dict):
        return node
    prose = {"description", "summary"} | (set() if re.fullmatch(r"/components/schemas/[^/]+", path) else {"title"})
    return {
        key: _without_prose(value, f"{path}/{key}")
        for key, value in node.items()
        if key not in prose or path.endswith("/properties")
    }


def python_call(checkout, call):
    """`call` is a function's name and a stored file's."""
    function, name = call.split()
    try:
        found = {"returns": _described(getattr(reprieve, function)(path=f"../stored/{name}"))}
    except reprieve.ReprieveError as error:
        found = {"raises": _described(error), "args": _described(error.args[1:])}
    return json.loads(checkout.portable(json.dumps(found)))


def _described(value):
    """All that a program can read from it, but for the names of Reprieve's classes."""
    if isinstance(value, Enum):
        return {"name": value.name, "value": value.value, "equals_its_value": value == value.value}
    if isinstance(value, date | Path):
        return {"date" if isinstance(value, date) else "path": str(value)}
    if isinstance(value, dict):
        return {key: _described(one) for key, one in value.items()}
    if type(value) is list:
        return list(map(_described, value))
    if type(value) in (tuple, set):
        return {type(value).__name__: list(map(_described, sorted(value) if type(value) is set else value))}
    if inspect.ismethod(value):
        return {"method": list(inspect.signature(value).parameters)}
    if value is None or isinstance(value, str | int | float):
        return value
    names = (
        name for name in dir(value) if name[0] != "_" and not hasattr(tuple, name) and not hasattr(Exception, name)
    )
    found = {name: _described(getattr(value, name)) for name in names}
    if isinstance(value, tuple):
        found["(tuple)"] = list(value._fields)
    if dataclasses.is_dataclass(value):
        found["(dataclass)"] = [field.name for field in dataclasses.fields(value)]
    return found | ({"(hashable)": True} if type(value).__hash__ else {})


def queued_slurm_job(checkout):
    """Its batch script starts the launcher, which starts the stage's worker. Returns the files that they leave."""
    stored = checkout.home / "stored"
    workspace = Path(json.loads((stored / "slurm-jobs.json").read_bytes())[0]["log"]).parent
    for name in ("slurm-job.sh", "slurm-jobs.json", "order.json"):
        checkout.write(workspace / name, (stored / name).read_bytes())
    waivers = json.loads((stored / "order.json").read_bytes())["job"]["waivers"]
    checkout.write(waivers, (checkout.folder / "waives.txt").read_bytes())
    done = subprocess.run(["sh", "slurm-job.sh"], cwd=workspace, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    code, seconds, node = json.loads((workspace / "slurm-ended.json").read_bytes())
    assert code == 0, (workspace / "output.log").read_text()
    return {
        "slurm-started": (workspace / "slurm-started").exists(),
        "slurm-ended.json": [code, type(seconds).__name__, node],
        "summary.json": json.loads((workspace / "summary.json").read_bytes()),
        "processes": [
            {
                "notes": json.loads(path.with_suffix(".json").read_bytes()),
                "outcomes": {test: str(one.outcome) for test, one in reprieve.read_journal(path).results.items()},
            }
            for path in sorted(workspace.glob("process-*.jsonl"))
        ],
    }


def bot_job(checkout, release, kind):
    """The `result.json` of a job that gets the order which the release's server sent."""
    with stand_in(release, checkout) as forge:
        text = (checkout.home / f"stored/bot-order-{kind}.json").read_text().replace(FORGE, forge.url)
        work, logs = (Path(json.loads(text)[name]) for name in ("work", "logs"))
        logs.mkdir(parents=True)
        checkout.git("clone", "--quiet", "--mirror", "--template=", ".", work / "mirror.git")
        words = ["env", *map("=".join, forge.variables.items()), sys.executable, "-P", "-m", "reprieve.bot.jobs.main"]
        with subprocess.Popen(words, cwd=logs, stdin=subprocess.PIPE, text=True) as job:
            print(text.strip(), file=job.stdin, flush=True)  # it stops if its input is closed
            assert job.wait(200) == 0
        return json.loads(checkout.portable((logs / "result.json").read_text()).replace(forge.url, FORGE))
