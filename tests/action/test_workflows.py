"""The action, and the workflows that `init` writes, under `act`."""

import fcntl
import json
import os
import re
import socket
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.action import runner
from tests.action.runner import ACTION, NEW, OLD, TOP
from tests.github import description
from tests.sandbox import require_program
from tests.test_docs import blocks
from tests.trials import TWO_RUNS

STATE = "STATE_OF_ACT"
REPO = "/repos/team/project"
TESTS = """
import sys
def test_old(): assert {old}
def test_other(): assert {other}
"""
SCRIPTS = {one.get("name"): one.get("run") for one in yaml.safe_load((TOP / "action.yml").read_text())["runs"]["steps"]}
ON_NEW = "sys.version_info >= (3, 11)"


@pytest.mark.slow
def test_the_workflows_run_with_no_network(tmp_path):
    description()
    require_program("act")
    runner.prepare(tmp_path)
    inner = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path}/inner", __file__, "-k", "whole_loop"]
    done = subprocess.run(
        [require_program("unshare"), "-rn", *inner],
        env={**os.environ, STATE: str(tmp_path)},
        cwd=TOP,
        capture_output=True,
        text=True,
    )
    assert "1 passed" in done.stdout, done.stdout + done.stderr


@pytest.fixture
def state():
    if STATE not in os.environ:
        pytest.skip("the test above runs it, in a network namespace")
    set_flags, up = 0x8914, 0x1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH14x", b"lo", up))
    return Path(os.environ[STATE])


def pull(number, head="a" * 40):
    repository = {"id": 1}
    return {
        "number": number,
        "state": "open",
        "html_url": f"https://example.com/{number}",
        "head": {"sha": head, "repo": repository},
        "base": {"ref": "main", "repo": repository},
    }


def test_the_whole_loop_on_two_pythons(state, box, github):
    remote = state / "remote.git"
    box.git("init", "--quiet", "--bare", "--initial-branch=main", remote)
    box.write("test_a.py", TESTS.format(old=ON_NEW, other=True))
    box.write("reprieve.toml", TWO_RUNS)
    box.commit()
    box.git("remote", "add", "origin", remote)
    assert box.reprieve("init", f"--action={ACTION}").code == 0
    for path in box.folder.glob(".github/workflows/*"):
        text = re.sub(r'\["3\.10".*?\]', json.dumps([OLD, NEW]), path.read_text())
        path.write_text(text.replace("{job: test}", "{job: test, verify: true, verify-args: --seed 1}"))
    actions = runner.Runner(box, state, github)

    def push(branch="main"):
        box.commit()
        box.git("push", "--quiet", "origin", f"HEAD:refs/heads/{branch}")

    push()
    red = actions.run("push", has_command=False)
    assert "+ full:py3.10/test_a.py::test_old SKIP" in red.out, red.out + red.err
    assert red.code == 1
    installed = box.run(state / f"python{OLD}/bin/pip", "freeze").out.lower()
    assert "pytest-reprieve" in installed.replace("_", "-")
    assert "sqlalchemy" not in installed

    # The maintainer's clone knows of that run only through the ref.
    assert box.reprieve("sync").code == 0
    assert box.reprieve("triage", "--apply", "--bug=B-1").code == 0
    (line,) = (one for one in box.lines() if one.startswith("full:"))
    assert line.startswith("full:py3.10/test_a.py::test_old SKIP (B-1)")
    push()

    github.answer(f"GET {REPO}/pulls", [])
    github.answer(f"POST {REPO}/pulls", pull(1))
    kept = actions.run("schedule")
    assert kept.code == 0, kept.out + kept.err
    assert "on linux&py3.10, it still fails" in kept.out
    assert github.sent(f"POST {REPO}/pulls") == []

    box.write("test_a.py", TESTS.format(old=True, other=True))
    push()
    released = actions.run("schedule")
    assert released.code == 0, released.out + released.err
    (proposal,) = github.sent(f"POST {REPO}/pulls")
    edit = box.git("--git-dir", remote, "diff", "--unified=0", "main", proposal["head"]).splitlines()
    assert [one for one in edit if re.match("[-+][^-+]", one)] == [f"-{line}"]

    box.write("test_a.py", TESTS.format(old=True, other=f"not {ON_NEW}"))
    box.write("test_b.py", "import os\ndef test_new(): assert 'PYTHONHASHSEED' not in os.environ, '@all'")
    push("topic")
    head = box.git("rev-parse", "HEAD")
    box.git("push", "--quiet", "origin", "HEAD:refs/pull/2/merge")
    github.answer(f"GET {REPO}/pulls/2", pull(2, head))
    github.answer(f"GET {REPO}/issues/2/comments", [])
    github.answer(f"POST {REPO}/issues/2/comments", {"id": 5})
    event = {"number": 2, "pull_request": {"number": 2, "head": {"ref": "topic"}, "base": {"ref": "main"}}}
    change = actions.run("pull_request", event)
    assert github.sent(f"POST {REPO}/issues/2/comments"), change.out + change.err
    (comment,) = github.sent(f"POST {REPO}/issues/2/comments")
    assert "this change breaks 1 test" in comment["body"]
    assert f"`test_a.py::test_other` on `linux&py{NEW}`" in comment["body"]
    assert "SKIP" not in comment["body"]
    # The ordinary runs do not show it, and the shallow checkout lacks the fork point.
    assert "0 healthy, 2 failing, 0 inconclusive." in comment["body"], change.out + change.err
    assert re.search(rf"Failing:\*\* `test_b.py::test_new` on .*{OLD}.*Diagnosis: `broken`", comment["body"])
    assert "`AssertionError: @all`" in comment["body"]


def test_a_leg_that_left_no_report_is_not_green(box, tmp_path):
    """act does not say how many legs a job has, so the step's script is run by itself."""
    box.write("test_a.py", "def test_x(): pass")
    box.commit()
    box.git("init", "--quiet", "--bare", tmp_path / "remote.git")
    box.git("remote", "add", "origin", tmp_path / "remote.git")
    box.pytest(f"--reprieve-journal={tmp_path}/reports/test.2.123.jsonl")
    box.write(tmp_path / "reports/test.2.123.json", "")  # of `verify`, and no other leg's report
    variables = {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"), "ARGS": "", "PULL": ""}
    run = box.run(
        "bash",
        "-eo",
        "pipefail",
        "-c",
        SCRIPTS["Report on all legs"],
        REPRIEVE=require_program("reprieve"),
        **variables,
    )
    assert run.code != 0
    assert "**Incomplete:** `1 of the 2 reports of the job test`" in (tmp_path / "summary").read_text()


@pytest.mark.parametrize(("status", "expected"), [(0, 0), (1, 1), (2, 2), (3, 0)])
def test_only_an_inconclusive_verification_is_let_through(box, tmp_path, status, expected):
    box.git("update-ref", "refs/remotes/origin/main", box.commit())
    (command := box.write("../reprieve", f"#!/bin/sh\nexit {status}")).chmod(0o755)
    variables = {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": os.devnull, "GITHUB_BASE_REF": "main", "ARGS": ""}
    script = SCRIPTS["Try the new and edited tests"]
    assert box.run("bash", "-eo", "pipefail", "-c", script, REPRIEVE=str(command), **variables).code == expected


def test_a_crash_after_pytests_last_word_is_not_green(box, tmp_path):
    box.write("test_a.py", "import atexit, os\ndef test_x(): atexit.register(os._exit, 134)")
    variables = {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": os.devnull, "TESTS": sys.executable}
    assert box.run("bash", "-e", "-c", SCRIPTS["Run the tests"], ARGS="-p reprieve", **variables).code == 134
    assert "exit code 134" in box.reprieve("triage", tmp_path / "reports").out


@pytest.mark.parametrize(
    ("settings", "first"),
    [
        ("project.requires-python = '>3.10'", "3.10"),
        ("project.requires-python = '>=3.11.4,<4'", "3.11"),
        ("tool.poetry.dependencies.python = '^3.12'", "3.12"),
        ("project = 'x'", "3.10"),
        ("project.optional-dependencies = 3", "3.10"),
    ],
)
def test_init_takes_the_projects_pythons_and_default_branch(box, settings, first):
    box.write("pyproject.toml", settings)
    box.git("update-ref", "refs/remotes/origin/develop", box.commit())
    box.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/develop")
    assert 'main-branch = "develop"' in box.reprieve("init", "--workflows").out
    written = "\n".join(box.lines(".github/workflows/reprieve-test.yml"))
    assert (f'python: ["{first}"' in written, 'branches: ["develop"]' in written) == (True, True)


def test_the_manual_shows_the_workflows_that_init_writes(box):
    box.write("pyproject.toml", "[project]\nrequires-python = '>= 3.12'\noptional-dependencies.test = []")
    box.commit()
    assert "replace <owner>/reprieve@main" in box.reprieve("init", "--workflows").out
    written = [path.read_text() for path in sorted(box.folder.glob(".github/workflows/*"), reverse=True)]
    assert written == blocks(TOP / "docs/github-actions.md", "yaml")[:2]


def test_init_keeps_a_workflow_that_is_there_and_refuses_a_bad_address(box):
    box.write(".github/workflows/reprieve-test.yml", "mine")
    box.reprieve("init", "--workflows").assert_refused("git repository")
    box.commit()
    box.reprieve("init", '--action=a/b@c"\nrun: x').assert_refused("OWNER/REPOSITORY@REF")
    assert "reprieve-test.yml is already there" in box.reprieve("init", "--workflows").out
    assert box.lines(".github/workflows/reprieve-test.yml") == ["mine"]
    assert "      - run: pip install pytest" in box.lines(".github/workflows/reprieve-sweep.yml")
