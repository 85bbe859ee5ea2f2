"""`sync` and git: races, refusals, odd clones and kills."""

import os
import subprocess
import sys

import pytest

from reprieve.git.remote_ref import RemoteRef
from reprieve.results.outcomes import Outcome
from reprieve.sync.layout import REF
from tests.clones import BOOM, A, B
from tests.sandbox import assert_fields, wait_for


def hook(folder, name, script):
    (folder / "hooks").mkdir(exist_ok=True)
    (path := folder / "hooks" / name).write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def start_sync(clone):
    command = [sys.executable, "-m", "reprieve", "sync"]
    return subprocess.Popen(command, cwd=clone.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def snapshot(clone):
    files = (path for path in (clone.folder / ".git").rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files}


def test_it_leaves_no_trace_in_the_repository_and_needs_no_identity(remote, monkeypatch):
    first, second = remote.clone(), remote.clone()
    for name in ("pre-push", "reference-transaction"):
        hook(second.folder / ".git", name, "touch .git/hooked; exit 1")
    second.git("config", "remote.origin.fetch", "+refs/*:refs/remotes/origin/*")
    second.git("config", "commit.gpgsign", "true")
    second.git("config", "user.useConfigOnly", "true")
    before = snapshot(second)
    for name in [name for name in os.environ if name.startswith(("GIT_AUTHOR", "GIT_COMMITTER"))]:
        monkeypatch.delenv(name)
    for clone in (first, second):
        clone.store({A: BOOM})
        assert clone.sync()["sent"] == 1
    assert snapshot(second) == before
    assert second.git("status", "--porcelain") == ""
    assert "reprieve" not in remote.clone().git("for-each-ref")


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["--depth=1", "--filter=blob:none"])
def test_shallow_and_partial_clones_read_and_write(box, remote, flag):
    box.commit("Second")
    box.git("push", "--quiet", remote.folder, "main")
    remote.git("config", "uploadpack.allowFilter", "true")
    for earlier in range(2):
        clone = remote.clone(flag)
        clone.store({B: BOOM}, 60)
        assert_fields(clone.sync(), received=earlier, sent=1)
    assert len(remote.synced_clone(flag).results(B)) == 2


def test_the_loser_of_a_race_keeps_the_winners_files(remote, monkeypatch):
    loser, winner, push = remote.clone(), remote.clone(), RemoteRef.push
    loser.store({A: BOOM})
    winner.store({A: Outcome.PASSED})

    def let_the_winner_in(*args, **options):
        monkeypatch.setattr(RemoteRef, "push", push)
        winner.sync()
        return push(*args, **options)

    monkeypatch.setattr(RemoteRef, "push", let_the_winner_in)
    assert loser.sync()["sent"] == 1
    assert len(remote.synced_clone().results(A)) == 2


@pytest.mark.slow
def test_a_dozen_legs_at_once_all_land_though_each_wants_to_expire(remote):
    old = remote.clone()
    old.git("switch", "--quiet", "--create", "topic")
    old.store({B: BOOM}, 60)
    old.sync()
    legs = [remote.clone() for _ in range(12)]
    for number, leg in enumerate(legs):
        leg.store({A: BOOM}, platform=f"leg{number}")
    processes = list(map(start_sync, legs))
    said = [one.communicate(timeout=300)[0] for one in processes]
    assert [one.returncode for one in processes] == [0] * 12, said
    assert len({one.report.platform for one in remote.synced_clone().results(A)}) == 12
    assert len(remote.paths("details")) == 12


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["pre-receive", "post-receive"])
def test_a_kill_during_the_push_loses_nothing_and_doubles_nothing(remote, tmp_path, monkeypatch, moment):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    clone, waiting = remote.clone(), tmp_path / "waiting"
    clone.store({A: BOOM})
    path = hook(remote.folder, moment, f"touch {waiting}; while [ -e {waiting} ]; do sleep 0.1; done; exit 1")
    with start_sync(clone) as process:
        wait_for(waiting.exists)
        process.kill()
    path.unlink()
    waiting.unlink()
    assert clone.sync()["sent"] == (moment == "pre-receive")
    assert len(remote.synced_clone().results(A)) == 1


def test_a_declined_push_still_reads(remote):
    writer, reader = remote.clone(), remote.clone()
    for clone in (writer, reader):
        clone.store({A: BOOM})
    writer.sync()
    assert_fields(reader.sync("--no-push"), received=1, sent=0, refused=None)
    hook(remote.folder, "pre-receive", "exit 1")
    run = reader.reprieve("sync")
    assert (run.code, run.out) == (0, "Received 0 reports, and sent 0.\n")
    assert "may not push to origin" in run.err
    assert "hook declined" in run.err


def test_any_other_failure_to_push_is_an_error(remote):
    clone = remote.clone()
    clone.store({A: BOOM})
    clone.git("config", "remote.origin.pushurl", clone.folder / "denied" / "gone.git")
    clone.reprieve("sync").assert_refused(f"cannot push {REF}", "gone.git")


def test_a_remote_is_a_name_or_an_address(remote):
    clone = remote.clone()
    clone.store({A: BOOM})
    clone.git("remote", "remove", "origin")
    clone.reprieve("sync").assert_refused("no remote 'origin'", "--remote")
    clone.reprieve("sync", "--remote=--upload-pack=a:b").assert_refused("no remote")
    assert clone.sync("--remote", "../remote.git")["sent"] == 1


def test_outside_git_it_says_so(box):
    box.reprieve("sync").assert_refused("needs a git repository")


@pytest.mark.slow
def test_on_a_forge_the_clones_own_credentials_decide(remote, gitea):
    name = gitea.new_repository()
    gitea.call("PUT", f"repos/{name}/collaborators/guest", permission="read")
    clones = {who: remote.clone() for who in ("tester", "guest", "nobody")}
    for who, clone in clones.items():
        clone.git("remote", "set-url", "origin", f"{gitea.url}/{name}.git")
        if who in gitea.tokens:  # as actions/checkout leaves them
            clone.git("config", f"http.{gitea.url}/.extraheader", f"Authorization: token {gitea.tokens[who]}")
        clone.store({A: BOOM})
    clones["tester"].git("push", "--quiet", "origin", "main")
    assert_fields(clones["tester"].sync(), sent=1, refused=None)
    answer = clones["guest"].sync()
    assert_fields(answer, received=1, sent=0, pushed=False)
    assert answer["refused"]
    clones["nobody"].reprieve("sync").assert_refused("could not read Username")
    gitea.call("PATCH", f"repos/{name}", private=False)
    assert_fields(clones["nobody"].sync(), received=1, pushed=False)
