"""The forge that the settings name."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from reprieve.config import Config
from reprieve.config.settings import ForgeSettings
from reprieve.errors import ReprieveError
from reprieve.forges import Forge
from reprieve.forges.access import APP_ID_VARIABLE, GITHUB, TOKEN_VARIABLE, forge_token, repository_of
from reprieve.forges.gitea import Gitea
from reprieve.forges.github import GitHub


def forge_settings(config: Config) -> ForgeSettings | None:
    """GitHub Actions says which repository it is, so there it needs no settings."""
    if config.forge is None and os.environ.get("GITHUB_SERVER_URL") and not os.environ.get("GITEA_ACTIONS"):
        return ForgeSettings("github", os.environ["GITHUB_SERVER_URL"], os.environ.get("GITHUB_REPOSITORY"))
    return config.forge


@contextmanager
def open_forge(config: Config) -> Iterator[Forge]:
    if (settings := forge_settings(config)) is None:
        raise ReprieveError("no forge is set up; add a [forge] table to the settings")
    url, repository = settings.url or GITHUB, repository_of(config, settings.repository, "forge")
    token = forge_token(settings.kind, url, repository)
    if not os.environ.get(APP_ID_VARIABLE) and not token():
        raise ReprieveError(f"the forge needs a token in {TOKEN_VARIABLE}")
    forge: Forge = GitHub(url, repository, token) if settings.kind == "github" else Gitea(url, repository, token)
    with closing(forge):
        yield forge
