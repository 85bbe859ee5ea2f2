"""Where GitHub differs."""

import os

from reprieve.forges.access import GitHubApp
from reprieve.forges.common import RestForge, login_of, segment
from reprieve.forges.rest import Refused

_WORKFLOWS_LOGIN = "github-actions[bot]"


class GitHub(RestForge):
    """A repository on GitHub or GitHub Enterprise."""

    kind = "github"

    def is_in_team(self, team: str, login: str) -> bool:
        organisation, _, name = team.partition("/")
        found = self._get_if_there(f"orgs/{segment(organisation)}/teams/{segment(name)}/memberships/{segment(login)}")
        return found is not None and found["state"] == "active"

    def who_labelled(self, number: int, label: str) -> str | None:
        events = self._api.pages(f"{self._path}/issues/{number}/events", **self._page)
        added = [one for one in events if one["event"] == "labeled" and one["label"]["name"] == label]
        return login_of(added[-1].get("actor")) if added else None

    def add_label(self, number: int, label: str) -> None:
        self._api.send("POST", f"{self._path}/issues/{number}/labels", {"labels": [label]})

    def remove_label(self, number: int, label: str) -> None:
        self._api.send("DELETE", f"{self._path}/issues/{number}/labels/{segment(label)}", None)

    def _ask_login(self) -> str:
        if isinstance(self._token, GitHubApp):
            return self._token.login()
        try:
            return super()._ask_login()
        except Refused as error:  # a workflow's token is no user's, and may not ask
            if error.status == 403 and self._token() == os.environ.get("GITHUB_TOKEN", "").strip():
                return _WORKFLOWS_LOGIN
            raise
