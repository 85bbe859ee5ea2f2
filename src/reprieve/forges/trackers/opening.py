"""The tracker that the settings name."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from reprieve.config import Config
from reprieve.errors import ReprieveError
from reprieve.forges.access import GITHUB, forge_token, repository_of, token_from
from reprieve.forges.trackers import Tracker
from reprieve.forges.trackers.command import CommandTracker
from reprieve.forges.trackers.issues import GitHubIssueTracker, IssueTracker

TOKEN_VARIABLE = "REPRIEVE_TRACKER_TOKEN"


@contextmanager
def open_tracker(config: Config) -> Iterator[Tracker]:
    with closing(_tracker(config)) as tracker:
        yield tracker


def _tracker(config: Config) -> Tracker:
    settings = config.tracker
    if settings is None:
        raise ReprieveError("no tracker is set up; add a [tracker] table to the settings")
    if settings.kind == "command":
        return CommandTracker(settings, config.folder)
    url, repository = settings.url or GITHUB, repository_of(config, settings.repository, "tracker")
    own = token_from(TOKEN_VARIABLE, settings.kind, url)
    is_the_forge = config.forge is not None and (config.forge.url or GITHUB) == url
    shares_token = is_the_forge and not os.environ.get(TOKEN_VARIABLE)
    token = forge_token(settings.kind, url, repository) if shares_token else lambda: own
    return (GitHubIssueTracker if settings.kind == "github" else IssueTracker)(settings.kind, url, repository, token)
