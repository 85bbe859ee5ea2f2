"""pytest's own settings, read without starting pytest."""

import configparser
import os
import shlex
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from reprieve.errors import ReprieveError
from reprieve.files import TextFile

_OWN_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")  # they count even when they are empty
_FILES = (*_OWN_FILES, "pyproject.toml", "tox.ini", "setup.cfg")  # in pytest's order of preference


class PytestSettings(NamedTuple):
    """The values in one of pytest's settings files, and the folder that it is in."""

    folder: Path
    values: dict[str, Any]

    def words(self, key: str, default: list[str]) -> list[str]:
        value = self.values.get(key, default)
        try:
            return shlex.split(value) if isinstance(value, str) else [str(word) for word in value]
        except (TypeError, ValueError):
            raise ReprieveError(f"pytest's setting {key} is not a list of words", self.folder) from None

    def flag(self, key: str, default: bool = False) -> bool:
        return str(self.values.get(key, default)).strip().lower() in ("true", "1", "yes", "on", "y", "t")


def find_pytest_settings(start: Path) -> PytestSettings | None:
    """The settings that pytest would use for tests in `start`."""
    for folder in (start, *start.parents):
        for name in _FILES:
            if os.path.isfile(folder / name) and (values := _read(folder / name)) is not None:
                return PytestSettings(folder, values)
    return None


def _read(path: Path) -> dict[str, Any] | None:
    text = TextFile.read(path).text
    try:
        values = _from_toml(text, path.name) if path.suffix == ".toml" else _from_ini(text, path.name)
    except (tomllib.TOMLDecodeError, configparser.Error, AttributeError, TypeError) as error:
        cause = " ".join(str(error).split())
        raise ReprieveError(f"pytest's settings cannot be read: {cause}", path) from None
    return {} if values is None and path.name in _OWN_FILES else values


def _from_toml(text: str, name: str) -> dict[str, Any] | None:
    table = tomllib.loads(text)
    values = table.get("tool", {}).get("pytest") if name == "pyproject.toml" else table.get("pytest")
    return None if values is None else dict(values.get("ini_options", values))


def _from_ini(text: str, name: str) -> dict[str, Any] | None:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    section = "tool:pytest" if name == "setup.cfg" else "pytest"
    return dict(parser[section]) if parser.has_section(section) else None
