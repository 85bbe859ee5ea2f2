import time
from contextlib import suppress

import jwt
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from reprieve.config import find_config
from reprieve.errors import ReprieveError
from reprieve.forges import CommitStatus, ReviewVerdict
from reprieve.forges.access import api_for
from reprieve.forges.opening import open_forge
from reprieve.forges.rest import Unreachable

R = "/repos/o/r"
PULL = {
    "number": 7,
    "state": "open",
    "body": None,
    "user": {"login": "author"},
    "labels": [{"name": "a b"}],
    "head": {"sha": "abc", "ref": "work", "repo": {"id": 2}},
    "base": {"ref": "main", "repo": {"id": 1}},
}


@pytest.fixture
def forge(box, github, monkeypatch):
    box.write("reprieve.toml", f"forge = {{url = '{github.url}', repository = 'o/r'}}")
    monkeypatch.setenv("REPRIEVE_FORGE_TOKEN", "s3cret")
    with open_forge(find_config(box.folder)) as forge:
        yield forge


@pytest.mark.parametrize(("body", "fault"), [({"state": "aborted"}, "aborted"), ({"state": "error", "url": ""}, "url")])
def test_the_stand_in_refuses_what_github_does_not_describe(github, body, fault):
    github.answer(f"POST {R}/statuses/abc", {})
    with suppress(ReprieveError):
        api_for("github", github.url, lambda: None).send("POST", "repos/o/r/statuses/abc", body)
    assert fault in github.faults.pop()


def test_pull_requests_are_read_across_pages_made_and_edited(forge, github):
    link = {"Link": f'<https://elsewhere.example{R}/pulls?state=open&page=2>; rel="next"'}
    github.answer(f"GET {R}/pulls", (200, [PULL], link), [PULL | {"number": 8}])
    for request in (f"GET {R}/pulls/7", f"POST {R}/pulls", f"PATCH {R}/pulls/7"):
        github.answer(request, PULL)
    assert [pull.number for pull in forge.open_pulls()] == [7, 8]
    pull = forge.pull(7)
    assert (pull.author, pull.head, pull.base, pull.body, pull.labels, pull.is_from_fork) == (
        "author",
        "abc",
        "main",
        "",
        ("a b",),
        True,
    )
    forge.create_pull("work", "main", "t" * 300, "body")
    forge.edit_pull(7, "t", "b", is_open=False)
    assert (len(github.sent(f"POST {R}/pulls")[0]["title"]), github.sent(f"PATCH {R}/pulls/7")[0]["state"]) == (
        250,
        "closed",
    )
    assert {credentials for *_, credentials in github.requests} == {"token s3cret"}


def test_comments_and_statuses_keep_within_their_limits(forge, github):
    github.answer(
        f"GET {R}/issues/7/comments", [{"id": 2**40, "user": None, "body": "x", "updated_at": "2026-03-03T00:00:00Z"}]
    )
    for request in (f"POST {R}/issues/7/comments", f"PATCH {R}/issues/comments/1", f"POST {R}/statuses/abc"):
        github.answer(request, {})
    assert [(one.id, one.author, one.is_edited) for one in forge.comments(7)] == [(2**40, "", True)]
    forge.add_comment(7, "Kept.\n\n```\n" + "@all\n\n" * 20_000 + "```")
    forge.edit_comment(1, "stray \udcff")
    forge.set_status("abc", CommitStatus("reprieve", "error", "🙂 " * 200, "https://example.com/1"))
    assert github.sent(f"POST {R}/issues/7/comments")[0]["body"].startswith("Kept.\n\n*The rest is cut")
    description = github.sent(f"POST {R}/statuses/abc")[0]["description"]
    assert (len(description), description.isascii()) == (140, True)


def test_permissions_reviews_and_labels(forge, github):
    for login, permission in (("writer", "write"), ("reader", "read")):
        github.answer(f"GET {R}/collaborators/{login}/permission", {"permission": permission})
    for login, state in (("writer", "active"), ("reader", "pending")):
        github.answer(f"GET /orgs/o/teams/ci/memberships/{login}", {"state": state})
    logins = ("writer", "reader", "nobody")
    assert (
        [forge.can_write(one) for one in logins]
        == [forge.is_in_team("o/ci", one) for one in logins]
        == [True, False, False]
    )
    words = [("a", "CHANGES_REQUESTED"), ("a", "APPROVED"), ("a", "COMMENTED"), ("b", "APPROVED"), ("b", "DISMISSED")]
    github.answer(
        f"GET {R}/pulls/7/reviews",
        [{"id": n, "user": {"login": who}, "state": state} for n, (who, state) in enumerate(words)],
    )
    assert forge.verdicts(7) == [ReviewVerdict(1, "a", True)]
    events = [
        {"event": kind, "actor": {"login": who}, "label": {"name": "ci: a/b"}}
        for kind, who in (("labeled", "a"), ("labeled", "b"), ("unlabeled", "c"))
    ]
    github.answer(f"GET {R}/issues/7/events", events)
    github.answer(f"POST {R}/issues/7/labels", [])
    github.answer(f"DELETE {R}/issues/7/labels/ci: a/b", [])
    github.answer("GET /user", {"login": "ci-bot"})
    forge.add_label(7, "ci: a/b")
    forge.remove_label(7, "ci: a/b")
    assert (forge.who_labelled(7, "ci: a/b"), forge.who_labelled(7, "other"), forge.own_login()) == (
        "b",
        None,
        "ci-bot",
    )


def test_reads_are_retried_writes_are_not_and_a_rate_limit_says_how_long(forge, github):
    github.answer(f"GET {R}/pulls/7", (503, {}, {}), (429, {}, {"Retry-After": "0"}), PULL)
    assert forge.pull(7).number == 7
    github.answer(f"POST {R}/issues/7/comments", (502, {}, {}))
    with pytest.raises(Unreachable):
        forge.add_comment(7, "once")
    assert len(github.sent(f"POST {R}/issues/7/comments")) == 1
    github.answer(
        f"GET {R}/pulls/7", (403, {}, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 600)})
    )
    with pytest.raises(Unreachable, match="too many requests") as limited:
        forge.pull(7)
    assert 500 < limited.value.seconds <= 600


def test_an_app_signs_for_an_installation_token_and_keeps_it(box, github, monkeypatch):
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    box.write("reprieve.toml", f"forge = {{url = '{github.url}', repository = 'o/r'}}")
    monkeypatch.setenv("REPRIEVE_APP_ID", "12")
    monkeypatch.setenv("REPRIEVE_APP_KEY", "junk")
    with pytest.raises(ReprieveError, match="private key"), open_forge(find_config(box.folder)):
        pass
    monkeypatch.setenv("REPRIEVE_APP_KEY", pem.decode())
    github.answer(f"GET {R}/installation", {"id": 5})
    github.answer("POST /app/installations/5/access_tokens", {"token": "ghs_1"})
    github.answer("GET /app", {"slug": "reprieve"})
    github.answer(f"GET {R}/pulls/7", PULL)
    with open_forge(find_config(box.folder)) as forge:
        assert (forge.pull(7) == forge.pull(7), forge.own_login()) == (True, "reprieve[bot]")
    signed, _, *tokens, _ = (credentials for *_, credentials in github.requests)
    claims = jwt.decode(signed.removeprefix("Bearer "), key.public_key(), ["RS256"])
    assert (claims["iss"], claims["exp"] - time.time() < 600, tokens) == ("12", True, ["token ghs_1"] * 2)


@pytest.mark.parametrize("status", [403, 422])
def test_a_secondary_limit_with_no_header_is_no_refusal(forge, github, status):
    words = "You have exceeded a secondary rate limit" if status == 403 else "was submitted too quickly"
    github.answer(f"POST {R}/issues/7/comments", (status, {"message": words}, {}))
    with pytest.raises(Unreachable) as limited:
        forge.add_comment(7, "text")
    assert limited.value.seconds == 60


def test_a_422_says_what_is_wrong(forge, github):
    errors = [{"code": "custom", "message": "No commits between a and b"}, {"field": "base", "code": "invalid"}]
    github.answer(f"POST {R}/pulls", (422, {"message": "Validation Failed", "errors": errors}, {}))
    with pytest.raises(ReprieveError, match="Validation Failed; No commits between a and b; base invalid"):
        forge.create_pull("a", "b", "title", "body")


def test_a_write_follows_a_renamed_repository_and_git_gets_the_new_name(forge, github):
    github.answer(f"POST {R}/statuses/abc", (307, {}, {"Location": f"{github.url}/api/v3/repos/o/new/statuses/abc"}))
    github.answer("POST /repos/o/new/statuses/abc", {})
    github.answer(f"GET {R}", {"id": 5, "full_name": "o/new"})
    github.answer("GET /repos/o/new/commits/abc/status", {"statuses": [{"context": "old", "state": "failure"}]})
    forge.set_status("abc", CommitStatus("reprieve", "success", "fine"))
    assert github.sent("POST /repos/o/new/statuses/abc")[0]["state"] == "success"
    assert (forge.git_url, forge.number) == (f"{github.url}/o/new.git", 5)
    assert [forge.status_of("abc", name) for name in ("old", "other")] == ["failure", None]


@pytest.mark.parametrize("token", ["ghs_1", "other"])
def test_the_server_refuses_a_token_that_is_nobodys(box, forge, github, token):
    github.answer("GET /user", (403, {"message": "Resource not accessible by integration"}, {}))
    done = box.run(box.python, "-m", "reprieve", "serve", "--port=0", REPRIEVE_FORGE_TOKEN=token)
    done.assert_refused("needs a user's token, or a GitHub App")
