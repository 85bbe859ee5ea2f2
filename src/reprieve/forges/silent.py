"""A forge that is only read, for a bot in shadow."""

from typing import Any, cast

from reprieve.forges import Forge

# What is not named here is never called, so a method that the protocol gains later cannot write by mistake.
_READING = frozenset(
    [
        "repository",
        "number",
        "git_url",
        "git_variables",
        "locate",
        "own_login",
        "pull",
        "open_pulls",
        "comments",
        "status_of",
        "can_write",
        "is_in_team",
        "verdicts",
        "who_labelled",
        "close",
    ]
)


class _Silent:
    """Passes on the questions, and drops the changes."""

    def __init__(self, forge: Forge) -> None:
        self._forge = forge

    def __getattr__(self, name: str) -> Any:
        return getattr(self._forge, name) if name in _READING else lambda *arguments, **named: None


def silenced(forge: Forge) -> Forge:
    return cast(Forge, _Silent(forge))
