import time

import pytest

from reprieve.bot.permissions import FULL_LABEL, POST_MERGE_LABEL
from tests.reports import case, report
from tests.sandbox import wait_for
from tests.team import Team

REFUSED = "started nothing and aborted nothing"


def test_what_is_no_command_or_not_allowed_starts_nothing_and_aborts_nothing(box, gitea):
    team = Team(box, gitea, "bot.high-priority = ['tester']")
    with team.server():
        box.write("reprieve.toml", "bot.allow = ['guest']\nbot.high-priority = ['dev']")
        pull = team.propose("work")
        running = team.start_and_hold(pull, "/bot run --stage-list “CPU-Generic-1, DGX*”")
        old = team.say(pull, "A plain remark")
        for text in ("```\n/bot kill\n```", "> /bot kill", "<!--\n/bot kill\n-->", "    /bot kill", "/bottle kill"):
            team.say(pull, text)
        assert "`--disable-fail-fast`" in team.ask(pull, "/bot help", "guest")
        gitea.call("PATCH", f"{team.path}/issues/comments/{old}", "dev", body="/bot kill")
        for text, who, words in (
            ("/bot kill", "guest", "takes write access"),
            ("/bot run --high-priority", "dev", "`bot.high-priority`"),
            ("/bot run --stage-list CPU-Genric-1", "dev", "did you mean CPU-Generic-1"),
            ("/bot rnu", "dev", "did you mean run"),
            (" /bot kill", "dev", "very start"),
            ("/bot skip", "dev", "needs its reason"),
            (f"/bot run --commit {'0' * 40}", "dev", "not the one that it names"),
        ):
            reply = team.ask(pull, text, who)
            assert (REFUSED in reply, words in reply) == (True, True), reply
        assert (len(team.comments(pull)), "is running" in team.comments(pull, f"reply {running} ")[0]) == (9, True)
        seen = (team.control / "env").read_text()
        assert [word for word in (gitea.tokens["ci-bot"], "a secret", "history.db", "DATABASE") if word in seen] == []
        assert team.ask(pull, "/bot kill") == "Aborted pipeline 1."


def test_a_commit_pushed_after_the_comment_never_runs_and_a_refresh_finds_lost_webhooks(box, gitea):
    team = Team(box, gitea, "serve.refresh = '1s'")
    server = team.server(webhooks=False)
    with server:
        pull = team.propose("work")
        server.kill()
        comment = team.say(pull, "/bot run")
        box.write("evil.py", "")
        team.push("work", GIT_COMMITTER_DATE="2001-01-01T00:00:00Z", GIT_AUTHOR_DATE="2001-01-01T00:00:00Z")
        server.start()
        assert "may have been pushed after that comment" in team.reply(pull, comment)
        assert team.ask(pull, "/bot run").startswith("## Pipeline 1 passed")
        gitea.call("PATCH", f"{team.path}/pulls/{pull}", state="closed")
        server.deliver(team.comment_event(pull, 10**9, "/bot run"))
        assert "is closed" in team.reply(pull, 10**9)


@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_a_restart_resumes_the_one_pipeline_of_a_comment_however_often_that_arrives(box, gitea, how):
    team = Team(box, gitea)
    with team.server() as server:
        pull = team.propose("work")
        comment = team.start_and_hold(pull, "/bot run")
        event = team.comment_event(pull, comment, "/bot run")
        assert server.deliver(event, "another id").status_code == 202
        getattr(server.process, how)()
        assert server.process.wait(60) == (-9 if how == "kill" else 0)
        server.start().deliver(event, "a third")
        team.let_go()
        assert team.reply(pull, comment).startswith("## Pipeline 1 passed")
        assert len(team.comments(pull)) == 1
    assert server.logged()[-1]["message"] == "stopped"


def test_approval_labels_gate_the_dear_stages_and_only_approvers_add_them(box, gitea):
    organisation = f"o{time.time_ns()}"
    gitea.call("POST", "orgs", username=organisation)
    approvers = gitea.call("POST", f"orgs/{organisation}/teams", name="ci", permission="read", units=["repo.code"])[
        "id"
    ]
    for login in ("tester", "ci-bot"):
        gitea.call("PUT", f"teams/{approvers}/members/{login}")
    team = Team(box, gitea, f"bot.approvers = ['@{organisation}/ci']")

    def labels():
        return [label["name"] for label in gitea.call("GET", f"{team.path}/issues/{pull}/labels")]

    with team.server():
        pull = team.propose("work")
        label = gitea.call("POST", f"{team.path}/labels", name=POST_MERGE_LABEL, color="#000000")["id"]
        gitea.call("POST", f"{team.path}/issues/{pull}/labels", "dev", labels=[label])
        assert "needs the label" in team.ask(pull, "/bot run --extra-stage 'CPU*, **\\*'")
        assert (labels(), "`dev` is not among them" in team.comments(pull, "label")[0]) == ([], True)
        gitea.call("POST", f"{team.path}/issues/{pull}/labels", labels=[label])
        reply = team.ask(pull, "/bot run --post-merge")
        assert (f"it needs the label {FULL_LABEL}" in reply, team.status(pull)) == (True, "error")
        gitea.call("POST", f"{team.path}/pulls/{pull}/reviews", event="APPROVED", body="Fine")
        wait_for(lambda: FULL_LABEL in labels())
        assert "1 stage passed, 1 stage reused" in team.ask(pull, "/bot run --post-merge")


def test_a_pass_against_main_is_no_pass_against_a_release_branch_with_other_waivers(box, gitea):
    test = "tests/test_detokenizer.py::test_one_token_response_is_never_empty"
    team = Team(
        box, gitea, "bot.unrun = 'block'", fixed=[], waivers=[f"{test} SKIP (B-1)", "tests/test_qa.py SKIP (B-2)"]
    )
    with team.server():
        box.waive("tests/test_qa.py SKIP (B-2)")
        team.push("release")
        box.git("checkout", "-q", "main")
        box.write("tests/test_qa.py", "def test_qa(): pass")
        pull = team.propose("work")
        assert team.ask(pull, "/bot run").startswith("## Pipeline 1 passed")
        gitea.call("PATCH", f"{team.path}/pulls/{pull}", base="release")
        assert "has passed in full against `release`" in team.ask(pull, "/bot reuse-pipeline")
        assert (team.ask(pull, "/bot run").startswith("## Pipeline 2 failed"), team.ran()) == (
            True,
            [test.partition("::")[2]],
        )
        assert team.status(pull, "reprieve/release") == "failure"
        gitea.call("PATCH", f"{team.path}/pulls/{pull}", base="main")
        box.waive(f"{test} SKIP (B-1)")
        team.update("work")
        assert ("no stage runs it" in team.ask(pull, "/bot run"), team.status(pull)) == (True, "error")


def test_any_ci_can_open_and_update_the_pull_requests_with_no_server(box, gitea, monkeypatch):
    tests = ["test_split_character_arrives_whole", "test_one_token_response_is_never_empty"]
    team = Team(box, gitea, "release = {max-rate = 0.9, confidence = 0.6}")
    box.reprieve("sweep", "--open-pr").assert_refused("REPRIEVE_FORGE_TOKEN")
    for name, value in team.variables.items():
        monkeypatch.setenv(name, value)

    def triage(name, *args):
        failure = case(name, f"KeyError: {name}", classname="tests.test_detokenizer")
        return box.reprieve("triage", box.write("../r.xml", report(failure)), "--open-pr", "--json", *args)

    assert [triage(name, "--bug=B-1").json["pull_request"]["action"] for name in (*tests, tests[0])] == [
        "opened",
        "updated",
        "unchanged",
    ]
    triage(tests[0], "--branch=work").assert_refused("for a main branch")
    (waive,) = team.open_pulls()
    assert (waive["title"].startswith("Waive 2 failing"), box.git("status", "--short")) == (True, "")
    team.merge(waive["number"])
    assert [box.reprieve("sweep", "--open-pr", "--json").json["pull_request"]["action"] for _ in range(2)] == [
        "opened",
        "unchanged",
    ]
    box.write("../control/fail", "test_|again")
    box.write("lib.py", "")
    team.push("main")
    assert (box.reprieve("sweep", "--open-pr", "--json").json["pull_request"]["action"], team.open_pulls()) == (
        "closed",
        [],
    )
