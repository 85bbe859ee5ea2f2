import json

import pytest

from tests.github import fake_github
from tests.reports import case, report
from tests.sandbox import free_port
from tests.trials import TWO_RUNS


def use_tracker(box, monkeypatch, kind, url, repository="o/r", token="s3cret"):
    box.write("reprieve.toml", TWO_RUNS + f"tracker = {{kind = '{kind}', url = '{url}', repository = '{repository}'}}")
    monkeypatch.setenv("REPRIEVE_TRACKER_TOKEN", token)


@pytest.fixture
def issues(box, monkeypatch, gitea):
    """The API path of a new repository's issues, which `box` uses."""
    repository = gitea.new_repository()
    use_tracker(box, monkeypatch, "gitea", gitea.url, repository, gitea.token)
    return f"repos/{repository}/issues"


def new_issue(gitea, issues, closed_with=None):
    issue = gitea.call("POST", issues, title="A bug", closed=closed_with is not None)
    if closed_with:
        gitea.call("POST", f"{issues}/{issue['number']}/comments", body=closed_with)
    return issue["html_url"]


def bugs(box, *reasons, args=()):
    """What a sweep makes of each reason."""
    box.write("test_a.py", "".join(f"def test_{n}(): pass\n" for n in range(len(reasons))) + "raise KeyError")
    box.waive(*(f"test_a.py::test_{n} SKIP ({reason})" for n, reason in enumerate(reasons)))
    run = box.reprieve("sweep", "--json", "--budget=0.1s", *args)
    assert run.code == 0, run
    assert {one["decision"] for one in run.json["waivers"]} == {"keep"}, run
    return [(one["bugs"][0]["state"], one["bugs"][0]["duplicate_of"]) for one in run.json["waivers"]]


def test_gitea_states_duplicates_and_cycles(box, gitea, issues):
    words = (
        None,
        "",
        "Duplicate of #1",
        "Thanks.\r\nduplicate of #3",
        "Duplicate of #6",
        "Duplicate of #5",
        "Not a duplicate of #1",
    )
    links = [new_issue(gitea, issues, closed_with) for closed_with in words]
    assert bugs(box, links[0], "#2", f"see {links[3]}", "#5", "#7", "#99", args=["--apply", "--relink"]) == [
        ("open", None),
        ("closed", None),
        ("open", links[0]),
        ("unknown", None),
        ("closed", None),
        ("unknown", None),
    ]
    assert box.lines()[2] == f"test_a.py::test_2 SKIP (see {links[0]})"
    assert gitea.call("GET", f"{issues}/4/comments")[-1]["body"] == words[3]


def test_gitea_gets_one_bug_for_each_cause_and_a_comment_when_its_last_waiver_goes(box, gitea, issues):
    failures = [case(f"test_{n}", f"KeyError: @tester {n}", text="```\n@tester", classname="test_a") for n in (1, 2)]
    box.write("test_a.py", "def test_1(): pass\ndef test_2(): pass")
    box.write("r.xml", report(*failures))
    link = box.reprieve("triage", "r.xml", "--file-bugs", "--json").json["groups"][0]["bug"]
    for _ in range(4):  # it is now on a later page
        new_issue(gitea, issues)
    assert f"already open as {link}" in box.reprieve("triage", "r.xml", "--file-bugs", "--apply").out
    assert [link in line for line in box.lines()] == [True, True]
    assert "````text" in gitea.call("GET", f"{issues}/1")["body"]
    box.reprieve("unwaive", "test_a.py::test_1")
    assert gitea.call("GET", f"{issues}/1/comments") == []
    last = box.lines()
    for _ in range(2):
        box.waive(*last)
        box.reprieve("sweep", "--apply")
    (comment,) = gitea.call("GET", f"{issues}/1/comments")
    assert last[0] in comment["body"]
    gitea.call("PATCH", f"{issues}/1", state="closed")
    assert box.reprieve("triage", "r.xml", "--file-bugs", "--json").json["groups"][0]["bug"].endswith("/6")


def test_a_wrong_token_files_nothing_and_blocks_no_edit(box, monkeypatch, gitea, issues):
    monkeypatch.setenv("REPRIEVE_TRACKER_TOKEN", "wrong")
    run = box.reprieve("triage", box.write("r.xml", report(case("test_x", "KeyError: 1"))), "--file-bugs", "--apply")
    assert run.code == 2
    assert "HTTP 401" in run.err
    assert not (box.folder / "waives.txt").exists()
    box.waive("test_a.py SKIP (#1)")
    run = box.reprieve("unwaive", "test_a.py")
    assert run.code == 0
    assert box.lines() == []
    assert "#1 was not told" in run.err


ISSUE = "GET /repos/o/r/issues/"
OPEN = {"state": "open"}


def test_github_duplicates_come_from_graphql_and_the_token_stays_with_its_host(box, monkeypatch, github):
    url = github.url
    github.answer(ISSUE + "1", {"state": "closed", "state_reason": "duplicate", "comments": 0})
    github.answer(
        "POST /api/graphql", {"data": {"repository": {"issue": {"duplicateOf": {"url": f"{url}/o/r/issues/2"}}}}}
    )
    github.answer(ISSUE + "2", OPEN)
    github.answer(ISSUE + "3", (301, {}, {"Location": f"{url}/api/v3/repos/o/r/issues/2"}))
    use_tracker(box, monkeypatch, "github", url)
    with fake_github() as other:
        github.answer(ISSUE + "4", (301, {}, {"Location": f"{other.url}/api/v3/repos/o/r/issues/2"}))
        found = bugs(box, "GH-1", "o/r#3", "#4", f"{other.url}/o/r/issues/2", "../..#2")
    assert found == [("open", f"{url}/o/r/issues/2"), ("open", None), *[("unknown", None)] * 3]
    assert {request[-1] for request in github.requests} == {"token s3cret"}
    assert other.requests == []


def test_github_gets_a_bug_and_a_comment(box, monkeypatch, github):
    use_tracker(box, monkeypatch, "github", github.url)
    github.answer("GET /repos/o/r/issues", [{"body": None}])
    github.answer("POST /repos/o/r/issues", {"html_url": f"{github.url}/o/r/issues/9"})
    github.answer(ISSUE + "9/comments", [])
    github.answer("POST /repos/o/r/issues/9/comments", {})
    box.reprieve("triage", box.write("r.xml", report(case("test_x", "KeyError: 1"))), "--file-bugs", "--apply")
    box.reprieve("unwaive", "t/test_a.py")
    assert "No test is waived" in github.sent("POST /repos/o/r/issues/9/comments")[0]["body"]


@pytest.mark.parametrize(
    ("status", "headers"), [(403, {"x-ratelimit-remaining": "0"}), (429, {"retry-after": "60"}), (500, {})]
)
def test_a_tracker_in_trouble_is_asked_once(box, monkeypatch, github, status, headers):
    github.answer(ISSUE + "1", (status, {}, headers))
    use_tracker(box, monkeypatch, "github", github.url)
    assert bugs(box, "#1", "#2") == [("unknown", None)] * 2
    assert len(github.requests) == 1


@pytest.mark.slow
def test_a_tracker_that_is_down_stops_no_release(box, monkeypatch):
    use_tracker(box, monkeypatch, "gitea", f"http://127.0.0.1:{free_port()}")
    box.write("test_a.py", "def test_x(): pass")
    box.waive("test_a.py SKIP (#1)")
    run = box.reprieve("sweep", "--apply")
    assert run.code == 0
    assert box.lines() == []
    assert "cannot be reached" in run.err


def test_githubs_own_token_goes_to_no_other_host(box, monkeypatch, github):
    use_tracker(box, monkeypatch, "github", github.url, token="")
    monkeypatch.setenv("GITHUB_TOKEN", "for github.com")
    bugs(box, "#1")
    assert [request[-1] for request in github.requests] == [None]


COMMAND = """
import json, sys
open("../asked", "a").write(json.dumps([*sys.argv[1:], sys.stdin.read()]) + "\\n")
answers = {"BUG-1": {"state": "Closed", "duplicate_of": "BUG-2"}, "BUG-2": {"state": "open"}, "BUG-3": "junk"}
print(json.dumps({"reference": "BUG-9"} if sys.argv[1] == "file" else answers[sys.argv[-1]]))
"""


def use_command(box):
    box.write("tracker.py", COMMAND)
    commands = "".join(
        f"{key} = ['python3', 'tracker.py', '{verb}']\n"
        for key, verb in (("command", "read"), ("file-command", "file"), ("comment-command", "tell"))
    )
    box.write("reprieve.toml", f"{TWO_RUNS}[tracker]\n{commands}")
    return lambda: [json.loads(line) for line in box.lines("../asked")]


def test_a_command_gets_each_reference_as_one_argument(box):
    asked = use_command(box)
    assert bugs(box, "BUG-1", "BUG-3", "a b; touch `x` $HOME", "--help") == [
        ("open", "BUG-2"),
        *[("unknown", None)] * 3,
    ]
    assert [words[1:] for words in asked()] == [
        [name, ""] for name in ("BUG-1", "BUG-2", "BUG-3", "a b; touch `x` $HOME")
    ]


def test_commands_file_and_comment(box):
    asked = use_command(box)
    box.reprieve("triage", box.write("r.xml", report(case("test_x", "KeyError: 1"))), "--file-bugs", "--apply")
    box.reprieve("unwaive", "--bug=BUG-9")
    filed, told = asked()
    assert json.loads(filed[2])["title"] == "KeyError: 1"
    assert told[:2] == ["tell", "BUG-9"]


def test_relinking_changes_only_the_whole_reference(box):
    use_command(box)
    bugs(box, "BUG-12, BUG-1", args=["--apply", "--relink"])
    assert box.lines() == ["test_a.py::test_0 SKIP (BUG-12, BUG-2)"]
