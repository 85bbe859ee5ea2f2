"""Reading `reprieve.toml` or `[tool.reprieve]` as `settings.py` declares it, with errors that point at a line."""

import os
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from reprieve.config import values
from reprieve.config.settings import Config, Host, Key, Overrides
from reprieve.errors import ReprieveError
from reprieve.files import TextFile
from reprieve.text import did_you_mean, excerpt

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Keys = tuple[str, ...]


def read_config(path: Path) -> Config | None:
    """The settings in `path`; None for a `pyproject.toml` that has none."""
    file = TextFile.read(path)
    if (config := config_in(file)) is None:
        return None
    for root in config.roots:
        if not os.path.isdir(root):
            raise _error(file, ("root",), f"the root {excerpt(os.path.relpath(root, path.parent))} is not a folder")
    for start in config.starts:
        if not os.path.exists(path.parent / start.path):
            raise _error(file, ("start", start.path), f"there is no {excerpt(start.path)} for this start")
        if not os.path.isdir(path.parent / start.folder):
            raise _error(file, ("start", start.path, "folder"), f"{excerpt(start.folder)} is not a folder")
    return config


def config_in(file: TextFile) -> Config | None:
    """The same for a file that need not be on disk."""
    table = _parse(file)
    if file.path.name == "pyproject.toml":
        tools = table.get("tool")
        if not isinstance(tools, dict) or "reprieve" not in tools:
            return None
        table = tools["reprieve"]
    if isinstance(table, dict):  # an empty list of roots, or an empty [tracker], sets nothing
        table = {key: value for key, value in table.items() if (key, value) not in (("root", []), ("tracker", {}))}
    fields = _read_fields(file, Config, table, ())
    config = Config.default(file.path.parent)._replace(**fields, source=file.path, waivers_are_named="waivers" in table)
    for keys, message in _faults(config):
        raise _error(file, keys, message)
    return config.with_forge(config.forge) if config.forge else config


def settings_of(table: Any) -> dict[str, tuple[str, Any]]:
    """By key: the name and the annotation of each field of a settings class that users may set."""
    found = {}
    for name, hint in table.__annotations__.items():
        if get_origin(hint) in (Union, UnionType):  # `| None`, for one that may be unset
            hint = get_args(hint)[0]
        if hint not in (str, bool, Path, Host):  # these have no reader
            keys = [extra for extra in getattr(hint, "__metadata__", ()) if isinstance(extra, Key)]
            found[str(keys[0]) if keys else name.replace("_", "-")] = name, hint
    return found


def _read_fields(file: TextFile, table: Any, given: object, keys: Keys, but_not: str | None = None) -> dict[str, Any]:
    known = {key: field for key, field in settings_of(table).items() if key != but_not}
    return {
        known[key][0]: _read(file, known[key][1], value, (*keys, key), table)
        for key, value in _entries(file, given, keys, known)
    }


def _read(file: TextFile, hint: Any, given: object, keys: Keys, around: Any) -> Any:
    """One setting or table. `around` is the class of the table that holds it."""
    if hint == Overrides:
        return _read_fields(file, around, given, keys, but_not=keys[-2])
    hint, *extras = get_args(hint) if get_origin(hint) is Annotated else (hint,)
    if extras and callable(extras[0]):
        return _read_value(file, extras[0], given, keys)
    if get_origin(hint) is Mapping:
        known = next((extra for extra in extras if isinstance(extra, tuple)), None)
        entries = _entries(file, given, keys, known)
        return {key: _read(file, get_args(hint)[1], value, (*keys, key), around) for key, value in entries}
    if get_origin(hint) is tuple:
        entries = _entries(file, given, keys)
        return tuple(_read_table(file, get_args(hint)[0], value, (*keys, key), key) for key, value in entries)
    return _read_table(file, hint, given, keys)


def _read_table(file: TextFile, table: Any, given: object, keys: Keys, *name: str) -> Any:
    fields = _read_fields(file, table, given, keys)
    for key, (field, _) in settings_of(table).items():
        if field not in fields and field not in table._field_defaults:
            raise _error(file, keys, f"{'.'.join(keys)} needs a {key}")
    return table(*name, **fields)


def _read_value(file: TextFile, reader: Any, given: object, keys: Keys) -> Any:
    try:
        value = reader(given)
    except ValueError as error:
        may_hold_a_password = reader is values.address and "@" in str(given)
        shown = "" if may_hold_a_password else f", not {excerpt(str(given))}"
        raise _error(file, keys, f"{'.'.join(keys)} {error}{shown}") from None
    if reader is values.paths:
        return tuple(_below(file, path) for path in value)
    return _below(file, value) if reader is values.path else value


def _entries(file: TextFile, given: object, keys: Keys, known: Collection[str] | None = None) -> list[tuple[str, Any]]:
    if not isinstance(given, dict):
        raise _error(file, keys or ("reprieve",), f"{'.'.join(keys) or 'tool.reprieve'} must be a table")
    for key in given:
        if known is not None and key not in known:
            raise _error(file, (*keys, key), f"unknown key {excerpt('.'.join((*keys, key)))}{_hint(key, known)}")
    return list(given.items())


def _hint(key: str, known: Collection[str]) -> str:
    if key in settings_of(Config) and not did_you_mean(key, known, cutoff=80):
        return "; it belongs above the first [table]"
    return did_you_mean(key, known) or f"; the keys are {', '.join(known)}"


def _faults(config: Config) -> Iterator[tuple[Keys, str]]:
    """What no single value shows."""
    for group in config.platforms:
        try:
            values.platform_name(group)
        except ValueError as error:
            yield ("platforms", group), f"{excerpt(group)} {error}"
    for pattern, identity in config.bug_patterns.items():
        try:
            re.compile(pattern).sub(identity, "")
        except (re.error, IndexError) as error:
            yield ("bugs", pattern), f"bad bug pattern {excerpt(pattern)}: {error}"
    for branch in config.main_branches:
        if re.search(r"[\s*?\[~^:\\]", branch):
            yield ("main-branch",), f"{excerpt(branch)} is no branch's name; name each one, since there are no patterns"
    for build in config.builds:
        if build.cpu and not build.outputs:
            yield ("builds", build.name), f"builds.{build.name} has a cpu, and so needs outputs to keep for it"
    if config.tracker and config.tracker.kind == "command" and not config.tracker.command:
        yield ("tracker",), 'the tracker needs a command, or kind = "github" or "gitea"'
    for key, service in (("tracker", config.tracker), ("forge", config.forge)):
        if service and service.kind == "gitea" and not service.url:
            yield (key, "kind"), f"a Gitea {key} needs its url"


def _parse(file: TextFile) -> dict[str, Any]:
    try:
        return tomllib.loads(file.text)
    except tomllib.TOMLDecodeError as error:
        cause, _, where = str(error).partition(" (at ")
        line = re.match(r"line (\d+)", where)
        number = int(line[1]) if line else len(file.lines)
        raise ReprieveError(f"not valid TOML: {cause}", file.path, number) from None
    except RecursionError:
        raise ReprieveError("not valid TOML: nested too deeply", file.path) from None


def _below(file: TextFile, path: Path) -> Path:
    return Path(os.path.normpath(file.path.parent / path))


def _error(file: TextFile, keys: tuple[str, ...], message: str) -> ReprieveError:
    """An error at the line that sets `keys`. tomllib keeps no positions, so this searches the text."""
    if file.path.name == "pyproject.toml":
        keys = ("reprieve", *keys)
    index = 0
    for key in keys:
        setter = re.compile(rf"""^(?:\s*|[^#]*[\[.{{,]\s*)["']?{re.escape(key)}["']?\s*[=.\]]""")
        index = next((i for i in range(index, len(file.lines)) if setter.match(file.lines[i])), index)
    return ReprieveError(message, file.path, index + 1)
