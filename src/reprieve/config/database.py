"""Where the history is. Importing SQLAlchemy takes a while, so commands ask here first."""

import os
from pathlib import Path

from reprieve.config import Config

DATABASE_VARIABLE = "REPRIEVE_DATABASE"
_DEFAULT = "sqlite:///.reprieve/history.db"


def location(config: Config) -> Path | str:
    """The SQLite file, or the URL of a server."""
    from_environment = os.environ.get(DATABASE_VARIABLE)
    url = from_environment or config.database or _DEFAULT
    if "://" in url and not url.startswith("sqlite:///"):
        return url
    return Path(os.path.abspath((Path.cwd() if from_environment else config.folder) / url.removeprefix("sqlite:///")))


def has_history(config: Config) -> bool:
    where = location(config)
    return isinstance(where, str) or where.exists()


def url_of(config: Config) -> str:
    """For settings that are read in another folder."""
    where = location(config)
    return where if isinstance(where, str) else f"sqlite:///{where}"
