"""Where Gitea differs."""

from itertools import chain, count, takewhile

from reprieve.forges.common import RestForge, login_of, segment

_COLOUR = "#2da44e"


class Gitea(RestForge):
    """A repository on Gitea."""

    kind = "gitea"

    def is_in_team(self, team: str, login: str) -> bool:
        organisation, _, name = team.partition("/")
        teams = self._api.pages(f"orgs/{segment(organisation)}/teams", **self._page)
        number = next((one["id"] for one in teams if one["name"].lower() == name.lower()), None)
        return number is not None and self._get_if_there(f"teams/{number}/members/{segment(login)}") is not None

    def who_labelled(self, number: int, label: str) -> str | None:
        # The timeline comes in pages, with no link to the next.
        pages = (self._api.get(f"{self._path}/issues/{number}/timeline", page=page, **self._page) for page in count(1))
        events = chain.from_iterable(takewhile(bool, pages))
        additions = [one for one in events if one["type"] == "label" and one["body"] == "1"]
        added = [one for one in additions if (one["label"] or {}).get("name") == label]
        return login_of(added[-1].get("user")) if added else None

    def add_label(self, number: int, label: str) -> None:
        """Gitea answers 200 to a name that it does not know, and does nothing."""
        path = f"{self._path}/issues/{number}/labels"
        if all(one["name"] != label for one in self._api.send("POST", path, {"labels": [label]})):
            made = self._api.send("POST", f"{self._path}/labels", {"name": label, "color": _COLOUR})
            self._api.send("POST", path, {"labels": [made["id"]]})

    def remove_label(self, number: int, label: str) -> None:
        for one in self._api.get(f"{self._path}/issues/{number}/labels"):
            if one["name"] == label:
                self._api.send("DELETE", f"{self._path}/issues/{number}/labels/{one['id']}", None)
