"""Where GitHub differs."""

from reprieve.forges.access import App
from reprieve.forges.common import RestForge, login_of, segment


class GitHub(RestForge):
    kind = "github"

    def is_in_team(self, team: str, login: str) -> bool:
        organisation, _, name = team.partition("/")
        found = self._get_if_there(f"orgs/{segment(organisation)}/teams/{segment(name)}/memberships/{segment(login)}")
        return found is not None and found["state"] == "active"

    def who_labelled(self, number: int, label: str) -> str | None:
        events = self._api.pages(f"{self._path}/issues/{number}/events", **self._page)
        adders = [
            login_of(one.get("actor")) for one in events if one["event"] == "labeled" and one["label"]["name"] == label
        ]
        return adders[-1] if adders else None

    def add_label(self, number: int, label: str) -> None:
        self._api.send("POST", f"{self._path}/issues/{number}/labels", {"labels": [label]})

    def remove_label(self, number: int, label: str) -> None:
        self._api.send("DELETE", f"{self._path}/issues/{number}/labels/{segment(label)}", None)

    def _ask_login(self) -> str:
        return self._token.login() if isinstance(self._token, App) else super()._ask_login()
