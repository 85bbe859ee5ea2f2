"""The issues of GitHub and of Gitea, whose APIs are nearly the same."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from reprieve.errors import ReprieveError
from reprieve.forges.access import Token, api_for, is_hosted, page_size
from reprieve.forges.common import MAX_TITLE
from reprieve.forges.rest import Refused
from reprieve.forges.trackers import BugState, BugStatus, NewBug
from reprieve.markdown import fit, hidden_mark

_NAME = r"(?!\.+/)[\w.-]+/(?!\.+[/#])[\w.-]+"
_DUPLICATE = re.compile(r"(?im)^(?:closing as |closed as )?(?:a )?duplicate of:? +<?(\S*[0-9]+)")
_DUPLICATE_QUERY = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { duplicateOf { url } } }
}"""


class IssueTracker:
    """One repository's issues as a tracker. This is all that Gitea needs."""

    def __init__(self, kind: str, url: str, repository: str, token: Token) -> None:
        self._api = api_for(kind, url, token)
        self._token = token
        self._page = page_size(kind)
        self._url = url
        self._repository = repository
        self._open_issues: list[Any] | None = None

    def read(self, reference: str) -> BugState:
        if not (found := self._locate(reference, self._repository)):
            return BugState(BugStatus.UNKNOWN, note=f"it is not an issue of {self._url}")
        with self._expecting_issues():
            issue = self._api.get(f"repos/{found[0]}/issues/{found[1]}")
            if BugStatus(issue["state"]) is BugStatus.OPEN:
                return BugState(BugStatus.OPEN)
            return BugState(BugStatus.CLOSED, self._original_of(issue, *found))

    def file(self, bug: NewBug) -> tuple[str, bool]:
        path, mark = f"repos/{self._repository}/issues", hidden_mark(bug.key)
        with self._expecting_issues():
            if self._open_issues is None:  # a search would lag behind, and file a bug twice
                listed = self._api.pages(path, state="open", **self._page)
                self._open_issues = [issue for issue in listed if not issue.get("pull_request")]
            for issue in reversed(self._open_issues):
                if _has_mark(issue, mark):
                    return str(issue["html_url"]), False
            body = {"title": bug.title[:MAX_TITLE], "body": fit(f"{mark}\n{bug.body}")}
            self._open_issues.insert(0, self._api.send("POST", path, body))
            return str(self._open_issues[0]["html_url"]), True

    def comment(self, reference: str, key: str, text: str) -> bool:
        found = self._locate(reference, self._repository)
        # A waiver may point at another project's bug, and that project has no use for our news.
        if not found or found[0].lower() != self._repository.lower() or not self._token():
            return False
        path = f"repos/{found[0]}/issues/{found[1]}/comments"
        with self._expecting_issues():
            if any(_has_mark(comment, hidden_mark(key)) for comment in self._api.pages(path, **self._page)):
                return False
        self._api.send("POST", path, {"body": fit(f"{hidden_mark(key)}\n{text}")})
        return True

    def close(self) -> None:
        self._api.close()

    def _original_of(self, issue: Any, repository: str, number: int) -> str | None:
        """By the last comment that begins a line with "Duplicate of"."""
        if not issue["comments"]:
            return None
        comments = self._api.pages(f"repos/{repository}/issues/{number}/comments", **self._page)
        named = [name for one in comments for name in _DUPLICATE.findall(one["body"])]
        found = self._locate(named[-1], repository) if named else None
        return f"{self._url}/{found[0]}/issues/{found[1]}" if found else None

    def _locate(self, reference: str, repository: str) -> tuple[str, int] | None:
        host = re.escape(self._url.partition("://")[2])
        spellings = rf"(?:https?://(?:www\.)?{host}/({_NAME})/(?:issues|pulls?)/|({_NAME})?#|gh-)"
        found = re.fullmatch(rf"{spellings}([0-9]{{1,9}})(?:[/#?.].*)?", reference, re.IGNORECASE | re.ASCII)
        return (found[1] or found[2] or repository, int(found[3])) if found else None

    @contextmanager
    def _expecting_issues(self) -> Iterator[None]:
        try:
            yield
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ReprieveError(f"{self._url} answered with something other than issues") from None


class GitHubIssueTracker(IssueTracker):
    """Also follows GitHub's "Close as duplicate"."""

    def _original_of(self, issue: Any, repository: str, number: int) -> str | None:
        if issue.get("state_reason") == "duplicate" and (original := self._marked_original(repository, number)):
            return original
        return super()._original_of(issue, repository, number)

    def _marked_original(self, repository: str, number: int) -> str | None:
        """Only GraphQL says what "Close as duplicate" pointed at. It needs a token."""
        owner, name = repository.split("/")
        body = {"query": _DUPLICATE_QUERY, "variables": {"owner": owner, "name": name, "number": number}}
        try:
            answer = self._api.send("POST", "graphql" if is_hosted(self._url) else "../graphql", body)
            return str(answer["data"]["repository"]["issue"]["duplicateOf"]["url"])
        except (Refused, KeyError, TypeError):
            return None


def _has_mark(post: Any, mark: str) -> bool:
    return str(post.get("body") or "").startswith(mark)  # at the very start: the rest holds users' text
