"""What the APIs of GitHub and Gitea have in common, which is most of them."""

import base64
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import Any, ClassVar
from urllib.parse import quote

from reprieve.forges import Comment, CommitStatus, Pull, ReviewVerdict
from reprieve.forges.access import GitHubApp, Token, api_for, page_size
from reprieve.forges.rest import Refused
from reprieve.markdown import fit

MAX_TITLE, _MAX_DESCRIPTION = 250, 140
_WORDS = {"APPROVED": True, "CHANGES_REQUESTED": False, "REQUEST_CHANGES": False}


class RestForge:
    """The methods of `Forge` that are the same on both. A subclass adds teams and labels."""

    kind: ClassVar[str]

    def __init__(self, url: str, repository: str, token: Token) -> None:
        self.repository = repository
        self.number: int | None = None
        self._url = url
        self._token = token
        self._api = api_for(self.kind, url, token)
        self._page = page_size(self.kind)
        self._login = cache(self._ask_login)

    @property
    def git_url(self) -> str:
        """git is not let follow a redirect with the token, so it needs the present name."""
        if self._api.has_been_redirected:
            self.locate()
        return f"{self._url}/{self.repository}.git"

    @property
    def _path(self) -> str:
        return f"repos/{self.repository}"

    def locate(self) -> None:
        found = self._api.get(self._path)
        self._api.has_been_redirected = False
        self.number, self.repository = found["id"], found["full_name"]
        if isinstance(self._token, GitHubApp):
            self._token.repository = self.repository

    def git_variables(self) -> dict[str, str]:
        """Not in the URL or the arguments, where `ps` and git's errors would show the token."""
        secret = base64.b64encode(f"x-access-token:{self._token() or ''}".encode()).decode()
        header = f"http.{self.git_url}.extraHeader"
        # The empty value drops a header that a CI checkout has left.
        settings = [(header, ""), (header, f"Authorization: Basic {secret}")]
        settings += [("http.followRedirects", "false"), ("credential.helper", ""), ("core.hooksPath", "/dev/null")]
        settings += [("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", "120")]
        variables = {"GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_COUNT": str(len(settings))}
        for index, (key, value) in enumerate(settings):
            variables |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return variables

    def own_login(self) -> str:
        return self._login()

    def pull(self, number: int) -> Pull:
        return read_pull(self._api.get(f"{self._path}/pulls/{number}"))

    def open_pulls(self) -> Iterator[Pull]:
        return map(read_pull, self._api.pages(f"{self._path}/pulls", state="open", **self._page))

    def create_pull(self, branch: str, base: str, title: str, body: str) -> Pull:
        fields = {"head": branch, "base": base, "title": title[:MAX_TITLE], "body": fit(body)}
        return read_pull(self._api.send("POST", f"{self._path}/pulls", fields))

    def edit_pull(self, number: int, title: str, body: str, *, is_open: bool = True) -> None:
        fields = {"title": title[:MAX_TITLE], "body": fit(body)}
        if not is_open:
            fields["state"] = "closed"
        self._api.send("PATCH", f"{self._path}/pulls/{number}", fields)

    def comments(self, number: int) -> list[Comment]:
        return list(map(read_comment, self._api.pages(f"{self._path}/issues/{number}/comments", **self._page)))

    def add_comment(self, number: int, body: str) -> None:
        self._api.send("POST", f"{self._path}/issues/{number}/comments", {"body": fit(body)})

    def edit_comment(self, comment: int, body: str) -> None:
        self._api.send("PATCH", f"{self._path}/issues/comments/{comment}", {"body": fit(body)})

    def set_status(self, commit: str, status: CommitStatus) -> None:
        # GitHub refuses a description with a character of four bytes.
        words = "".join(c if ord(c) < 0x10000 else "?" for c in " ".join(status.description.split()))
        words = words if len(words) <= _MAX_DESCRIPTION else words[: _MAX_DESCRIPTION - 3] + "..."
        fields = {"context": status.context, "state": status.state, "description": words}
        if status.url:
            fields["target_url"] = status.url
        self._api.send("POST", f"{self._path}/statuses/{commit}", fields)

    def status_of(self, commit: str, context: str) -> str | None:
        found = self._get_if_there(f"{self._path}/commits/{segment(commit)}/status", **self._page) or {}
        own = (one for one in found.get("statuses") or () if one["context"] == context)
        return next((one.get("state") or one["status"] for one in own), None)  # the second is Gitea's

    def can_write(self, login: str) -> bool:
        found = self._get_if_there(f"{self._path}/collaborators/{segment(login)}/permission")
        return found is not None and found["permission"] in ("write", "admin", "owner")

    def verdicts(self, number: int) -> list[ReviewVerdict]:
        latest: dict[str, ReviewVerdict | None] = {}
        for review in self._api.pages(f"{self._path}/pulls/{number}/reviews", **self._page):
            who = login_of(review.get("user"))
            if review["state"] == "DISMISSED" or review.get("dismissed"):
                latest[who] = None
            elif review["state"] in _WORDS:
                latest[who] = ReviewVerdict(review["id"], who, _WORDS[review["state"]])
        return list(filter(None, latest.values()))

    def close(self) -> None:
        self._api.close()

    def _ask_login(self) -> str:
        return login_of(self._api.get("user"))

    def _get_if_there(self, path: str, **query: str | int) -> Any:
        try:
            return self._api.get(path, **query)
        except Refused as error:
            if error.status != 404:
                raise
            return None


def read_pull(pull: Any) -> Pull:
    head, base = pull["head"], pull["base"]
    return Pull(
        number=int(pull["number"]),
        is_open=pull["state"] == "open",
        author=login_of(pull.get("user")),
        title=pull["title"],
        body=pull.get("body") or "",
        head=head["sha"],
        branch=head["ref"],
        is_from_fork=(head.get("repo") or {}).get("id") != base["repo"]["id"],
        base=base["ref"],
        labels=tuple(label["name"] for label in pull.get("labels") or ()),
        updated=_moment(pull["updated_at"]),
        url=pull["html_url"],
    )


def read_comment(comment: Any) -> Comment:
    created, updated = _moment(comment["created_at"]), _moment(comment["updated_at"])
    author = login_of(comment.get("user"))
    return Comment(int(comment["id"]), author, comment.get("body") or "", created, is_edited=updated > created)


def login_of(user: Any) -> str:
    """Empty for an account that has been deleted."""
    return str(user["login"]) if user else ""


def segment(text: str) -> str:
    return quote(text, safe="")


def _moment(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()
