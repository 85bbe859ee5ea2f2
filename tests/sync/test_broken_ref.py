"""A broken or hostile ref gets a clear error, and leaves the local history whole."""

import hashlib
import json
import re
import subprocess
import time
from pathlib import Path

import pytest

from reprieve.sync import layout
from reprieve.sync.layout import REF, BrokenRef
from tests.clones import BOOM, DAY, A

REPORT = {"identity": "r1", "source": "r.xml", "time": 1.7e9, "counts": [1, 0, 0, 0]}
RELEASE = {"test": A, "platform": "", "time": 1, "commit_sha": None, "route": "proven", "line": "", "ways": ""}
REPLAY = {"test": A, "kind": "alone", "tests": [A], "start": {}, "hash_seed": 1, "needs": [], "platform": ""}
REPLAY |= {"time": 1, "commit_sha": None}
SWEEP = {"time": 1, "code": "", "platform": "", "platforms": "", "versions": "0" * 20}


def file(folder, content):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    return f"{folder}/2026-01-01/{hashlib.sha256(data).hexdigest()[:20]}.json", data


def run(**fields):
    return file("runs", {"key": "k", "reports": [REPORT | fields]})


INVALID = {
    "cut off": (file("runs", b'{"key": "k", "rep'), "truncated"),
    "not UTF-8": (file("runs", b'{"key": "\xff", "reports": []}'), "not valid"),
    "half a character": (run(source="\ud800"), "not valid"),
    "a NUL": (run(source="a\0"), "NUL"),
    "NaN": (run(time=float("nan")), "malformed"),
    "a time past the calendar": (run(time=1e300), "time"),
    "a huge count": (run(counts=[10**30, 0, 0, 0]), "counts"),
    "a huge seed": (run(hash_seed=2**63), "hash_seed"),
    "deep nesting": (file("runs", b'{"key": "k", "more": ' + b"[" * 10**6), "unknown field"),
    "a commit that is an option": (run(commit_sha="--output=x"), "commit_sha"),
    "a commit of two lines": (run(commit_sha="abc\n"), "commit_sha"),
    "a platform of two lines": (run(platform="a\n. SKIP"), "platform"),
    "a test that is an option": (run(results=[["-pevil", 0]]), "no test of this project"),
    "a test that is a file of options": (file("tests", {"ids": ["@flags"]}), "no test of this project"),
    "a test above the project": (file("tests", {"ids": ["a/../../b.py::test"]}), "no test of this project"),
    "a test by its whole path": (file("notes", {"replays": [REPLAY | {"tests": ["/b.py"]}]}), "no test of this"),
    "an untracked file outside": (run(untracked=["../x"]), "outside the project"),
    "an unknown outcome": (run(results=[[A, 9]]), "results"),
    "two results of a test": (run(results=[[A, 0], [A, 1]]), "two results"),
    "an error with no cause": (run(results=[[A, 1, None, None, [[0, 1, 0]]]]), "cause is missing"),
    "a victim with no culprit": (run(results=[[A, 1, None, None, [[0, 1, 0, 7]]]]), "culprit is missing"),
    "a polluter with no victim": (file("notes", {"replays": [REPLAY | {"kind": "pollutes"}]}), "no victim"),
    "a waiver of two lines": (file("notes", {"releases": [RELEASE | {"line": "a\n. SKIP"}]}), "control character"),
    "a finding outside": (file("sweeps", SWEEP | {"findings": [["", "keep", ["/b.py"], {}, False]]}), "sweeps/"),
    "a version that is a scope": (file("environments", {"versions": {"numpy": "1&linux"}}), "well formed"),
    "an order past its roster": (
        file("details", {"run": "0" * 20, "orders": [{"processes": [[5]], "milliseconds": [1]}]}),
        "not its roster's",
    ),
    "another file's name": ((run()[0], b"{}"), "not named after its content"),
}


@pytest.mark.parametrize(("given", "words"), INVALID.values(), ids=INVALID)
def test_an_invalid_file_is_named_with_its_fault(given, words):
    with pytest.raises(BrokenRef) as refusal:
        layout.decode(*given)
    assert given[0] in str(refusal.value)
    assert words in str(refusal.value)


def test_a_backslash_before_u0000_is_no_nul():
    assert layout.decode(*run(source="\\u0000")).reports[0].source == "\\u0000"


def git(remote, *args, given=b""):
    return subprocess.check_output(["git", "-C", remote.folder, *args], input=given).decode().strip()


def put(remote, *files, mode="100644", marker=b"1\n"):
    """Makes these the ref's files."""
    rows = [("100644", "format", marker)] * bool(marker) + [(mode, *one) for one in files]
    changes = (
        b"M %b inline %b\ndata %d\n%b\n" % (m.encode(), path.encode(), len(data), data) for m, path, data in rows
    )
    opening = f"commit {REF}\ncommitter A <a@example.com> 1 +0000\ndata 0\n".encode()
    git(remote, "fast-import", "--quiet", "--force", given=opening + b"".join(changes))


def put_tree(remote, listing):
    git(remote, "update-ref", REF, git(remote, "commit-tree", "-mx", git(remote, "mktree", given=listing.encode())))


def blob(remote):
    return git(remote, "hash-object", "-w", "--stdin", given=b"1\n")


def billions_of_folders(remote):
    tree = git(remote, "mktree")
    for _ in range(6):
        listing = "".join(f"040000 tree {tree}\t{number}\n" for number in range(100))
        tree = git(remote, "mktree", given=listing.encode())
    put_tree(remote, listing)


def a_submodule(remote):
    put_tree(remote, f"100644 blob {blob(remote)}\tformat\n160000 commit {remote.head}\truns\n")


def a_detail_of_another_run(remote):
    put(remote, run(), file("details", {"run": layout.name_of(run()[0]), "orders": []}))


BROKEN = {
    "one bad file among good ones": (lambda remote: put(remote, run(), run(time="now")), "remove that file"),
    "no commit": (lambda remote: git(remote, "update-ref", REF, blob(remote)), "is a blob, not a commit"),
    "the project's own commit": (lambda remote: git(remote, "update-ref", REF, remote.head), "'format' is missing"),
    "a newer format": (lambda remote: put(remote, ("new", b""), marker=b"2\n"), "upgrade Reprieve"),
    "a link": (lambda remote: put(remote, run(), mode="120000"), "not a plain file"),
    "a submodule": (a_submodule, "not a plain file"),
    "a stray file": (lambda remote: put(remote, ("runs/\x1b[2J.sh", b"")), "does not belong"),
    "deep folders": (lambda remote: put(remote, ("a/" * 50 + "b", b"")), "nested too deeply"),
    "billions of folders": (billions_of_folders, "limit of 1,000 entries"),
    "a huge file": (lambda remote: put(remote, file("runs", b" " * (2**20 + 1))), "larger than 1 MB"),
    "too much in all": (
        lambda remote: put(remote, *(file("runs", letter * 2**20) for letter in (b"a", b"b", b"c"))),
        "limit of 2 MB",
    ),
    "a missing roster": (lambda remote: put(remote, run(roster="0" * 20)), "which is missing"),
    "a detail of another run": (a_detail_of_another_run, "does not fit its run"),
}


@pytest.mark.parametrize(("sabotage", "words"), BROKEN.values(), ids=BROKEN)
def test_a_broken_ref_changes_nothing_here_or_there(remote, monkeypatch, sabotage, words):
    for name, limit in {"MOST_ENTRIES": 1000, "MOST_FILE_BYTES": 2**20, "MOST_BYTES": 2**21}.items():
        monkeypatch.setattr(layout, name, limit)
    clone = remote.clone()
    clone.store({A: BOOM})
    sabotage(remote)
    history = clone.folder / ".reprieve/history.db"
    before = history.read_bytes(), remote.tip
    clone.reprieve("sync").assert_refused(REF, words)
    assert (history.read_bytes(), remote.tip) == before


def test_rosters_that_stand_for_too_many_results_are_refused_whole(remote, database, monkeypatch):
    monkeypatch.setattr(layout, "MOST_ROWS", 2)
    tests = file("tests", {"ids": [f"{A}[{number}]" for number in range(3)]})
    roster = file("rosters", {"stretches": [layout.name_of(tests[0])]})
    put(remote, tests, roster, run(roster=layout.name_of(roster[0])))
    clone = remote.clone()
    clone.reprieve("sync").assert_refused("limit of 2 results")
    assert clone.rows("SELECT count(*) FROM reports") == [(0,)]


def test_records_from_the_future_are_passed_over(remote):
    later = time.time() + 9 * DAY
    put(remote, run(), run(identity="r2", time=later), file("notes", {"releases": [RELEASE | {"time": later}]}))
    clone = remote.clone()
    answer = clone.sync()
    assert answer["received"] == 1
    assert "2 records dated in the future" in answer["warnings"][0]
    assert clone.rows("SELECT * FROM releases") == []


@pytest.mark.slow
def test_the_manuals_repair_works(remote):
    put(remote, run(), bad := run(time="now"))
    clone = remote.clone()
    (script,) = re.findall(r"(?s)```sh\n(.*?)```", (Path(__file__).parents[2] / "docs/sync.md").read_text())
    assert clone.run("sh", "-ec", f"cd {clone.folder}\n{script.replace('PATH', bad[0])}").code == 0
    assert clone.sync()["received"] == 1
