"""The project: where it is, and its settings."""

import os
from collections.abc import Iterator
from pathlib import Path

from reprieve.config.settings import DEFAULT_WAIVERS, Config
from reprieve.errors import ReprieveError

__all__ = ["Config", "find_config"]

_PROJECT_MARKS = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py", ".git")


def find_config(start: Path) -> Config:
    """The settings for work done in `start`. Without a file of settings, the defaults."""
    folders = list(_upward(start))
    for folder in folders:
        for path in (folder / "reprieve.toml", folder / "pyproject.toml"):
            if _may_hold_settings(path):
                from reprieve.config.reader import read_config

                if config := read_config(path):
                    return config
    for names in ((DEFAULT_WAIVERS,), _PROJECT_MARKS):
        for folder in folders:
            if any(os.path.exists(folder / name) for name in names):
                return Config.default(folder)
    return Config.default(start)


def _upward(start: Path) -> Iterator[Path]:
    for folder in (start, *start.parents):
        yield folder
        if os.path.exists(folder / ".git"):  # what lies above belongs to another project
            return


def _may_hold_settings(path: Path) -> bool:
    if not os.path.isfile(path):
        return False
    if path.name == "reprieve.toml":
        return True
    try:
        # Most projects have no settings, and should not pay for a TOML parser on each pytest run.
        return b"reprieve" in path.read_bytes()
    except OSError as error:
        raise ReprieveError(f"cannot be read: {error.strerror}", path) from None
