"""Reading `reprieve.toml` or `[tool.reprieve]`, with errors that point at a line."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from reprieve.config import DEFAULT_WAIVERS, Config, values
from reprieve.config.policies import (
    BotPolicy,
    Build,
    ForgeSettings,
    KindRule,
    PathRules,
    PerfPolicy,
    RetryPolicy,
    ReviewPolicy,
    RunnerSettings,
    ServeSettings,
    SlurmPool,
    SlurmSettings,
    TrackerSettings,
    TriagePolicy,
)
from reprieve.config.schema import ANY_KEY, SCHEMA, Schema
from reprieve.errors import ReprieveError
from reprieve.files import TextFile
from reprieve.machine.models import with_ranges
from reprieve.text import did_you_mean, excerpt


def read_config(path: Path) -> Config | None:
    """The settings in `path`; None for a `pyproject.toml` that has none."""
    file = TextFile.read(path)
    config = config_in(file)
    for root in config.roots if config else ():
        if not os.path.isdir(root):
            raise _error(file, ("root",), f"the root {excerpt(os.path.relpath(root, path.parent))} is not a folder")
    return config


def with_forge(config: Config, forge: ForgeSettings) -> Config:
    """Its issues are the tracker, unless another is named."""
    return config._replace(
        forge=forge, tracker=config.tracker or TrackerSettings(forge.kind, forge.url, forge.repository)
    )


def config_in(file: TextFile) -> Config | None:
    """The same for a file that need not be on disk."""
    path, table = file.path, _parse(file)
    if path.name == "pyproject.toml":
        tools = table.get("tool")
        if not isinstance(tools, dict) or "reprieve" not in tools:
            return None
        table = tools["reprieve"]
    settings = _read_table(file, table, SCHEMA, ())
    _check_names(file, settings)
    folder = path.parent
    defaults = Config.default(folder)
    config = Config(
        folder=folder,
        source=path,
        waivers=_below(folder, settings.get("waivers", DEFAULT_WAIVERS)),
        waivers_are_named="waivers" in settings,
        roots=tuple(_below(folder, name) for name in settings.get("root") or (".",)),
        matching=settings.get("matching", defaults.matching),
        platforms={name: with_ranges(names) for name, names in settings.get("platforms", {}).items()},
        bug_patterns=settings.get("bugs", {}),
        pytest_args=settings.get("pytest-args", ()),
        trial_seconds=settings.get("verify", {}).get("timeout", defaults.trial_seconds),
        test_db=_below(folder, settings["test-db"]) if "test-db" in settings else None,
        test_lists=tuple(glob.replace("\\", "/") for glob in settings.get("test-lists", ())),
        database=settings.get("database"),
        main_branches=settings.get("main-branch", ()),
        triage=_triage_policy(file, settings.get("triage", {})),
        perf=PerfPolicy(**_as_fields(settings.get("perf", {}))),
        severities=settings.get("check", {}).get("severity", {}),
        review=ReviewPolicy(**_as_fields(settings.get("review", {}))),
        sweep_seconds=settings.get("sweep", {}).get("budget", defaults.sweep_seconds),
        tracker=_tracker(file, settings.get("tracker", {})),
        **_as_fields(settings.get("release", {})),
        **_for_pipelines(file, settings),
        serve=ServeSettings(**_as_fields(settings.get("serve", {}))),
        bot=BotPolicy(**_as_fields(settings.get("bot", {}))),
    )
    if "forge" not in settings:
        return config
    if (forge := ForgeSettings(**settings["forge"])).kind == "gitea" and not forge.url:
        raise _error(file, ("forge", "kind"), "a Gitea forge needs its url")
    return with_forge(config, forge)


def _for_pipelines(file: TextFile, settings: dict[str, Any]) -> dict[str, Any]:
    folder = file.path.parent
    for name, build in settings.get("builds", {}).items():
        if "command" not in build:
            raise _error(file, ("builds", name), f"the build {excerpt(name)} needs a command")
    retry, slurm = (_as_fields(settings.get(name, {})) for name in ("retry", "slurm"))
    overrides = retry.pop("stages", {})
    pools = {name: SlurmPool(**_as_fields(pool)) for name, pool in slurm.pop("pools", {}).items()}
    return {
        "stages": tuple(_below(folder, name) for name in settings.get("stages", ())),
        "maintenance": _below(folder, settings["maintenance"]) if "maintenance" in settings else None,
        "path_rules": PathRules(**_as_fields(settings.get("paths", {}))),
        "builds": tuple(Build(name, **build) for name, build in settings.get("builds", {}).items()),
        "retry": {
            pattern: RetryPolicy(**retry | _as_fields(own))
            for pattern, own in (overrides | {"*": overrides.get("*", {})}).items()
        },
        "runner": RunnerSettings(**_as_fields(settings.get("runner", {}))),
        "slurm": SlurmSettings(**slurm, pools=pools),
    }


def _as_fields(table: dict[str, Any]) -> dict[str, Any]:
    return {key.replace("-", "_"): value for key, value in table.items()}


def _tracker(file: TextFile, table: dict[str, Any]) -> TrackerSettings | None:
    tracker = TrackerSettings(**_as_fields(table))
    if table and tracker.kind == "command" and not tracker.command:
        raise _error(file, ("tracker",), 'the tracker needs a command, or kind = "github" or "gitea"')
    if tracker.kind == "gitea" and not tracker.url:
        raise _error(file, ("tracker", "kind"), "a Gitea tracker needs its url")
    return tracker if table else None


def _triage_policy(file: TextFile, table: dict[str, Any]) -> TriagePolicy:
    for name, rule in table.get("kinds", {}).items():
        if "pattern" not in rule:
            raise _error(file, ("triage", "kinds", name), f"the kind {excerpt(name)} needs a pattern")
    kinds = tuple(KindRule(name, **rule) for name, rule in table.get("kinds", {}).items())
    return TriagePolicy(**_as_fields(table))._replace(kinds=kinds)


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


def _read_table(file: TextFile, table: object, schema: Schema, keys: tuple[str, ...]) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise _error(file, keys or ("reprieve",), f"{'.'.join(keys) or 'tool.reprieve'} must be a table")
    settings: dict[str, Any] = {}
    for key, value in table.items():
        here = (*keys, key)
        reader = schema.get(key, schema.get(ANY_KEY))
        if reader is None:
            raise _error(file, here, f"unknown key {excerpt('.'.join(here))}{_hint(key, schema)}")
        if isinstance(reader, dict):
            settings[key] = _read_table(file, value, reader, here)
            continue
        try:
            settings[key] = reader(value)
        except ValueError as error:
            shown = "" if "@" in str(value) and reader is values.address else f", not {excerpt(str(value))}"
            raise _error(file, here, f"{'.'.join(here)} {error}{shown}") from None
    return settings


def _hint(key: str, schema: Schema) -> str:
    if key in SCHEMA and not did_you_mean(key, schema, cutoff=80):
        return "; it belongs above the first [table]"
    return did_you_mean(key, schema) or f"; the keys are {', '.join(schema)}"


def _check_names(file: TextFile, settings: dict[str, Any]) -> None:
    """Check the tables whose keys users choose."""
    for group in settings.get("platforms", {}):
        try:
            values.platform_name(group)
        except ValueError as error:
            raise _error(file, ("platforms", group), f"{excerpt(group)} {error}") from None
    for pattern, identity in settings.get("bugs", {}).items():
        try:
            re.compile(pattern).sub(identity, "")
        except (re.error, IndexError) as error:
            raise _error(file, ("bugs", pattern), f"bad bug pattern {excerpt(pattern)}: {error}") from None


def _below(folder: Path, name: str) -> Path:
    return Path(os.path.normpath(folder / name.replace("\\", "/")))


def _error(file: TextFile, keys: tuple[str, ...], message: str) -> ReprieveError:
    """An error at the line that sets `keys`. tomllib keeps no positions, so this searches the text."""
    if file.path.name == "pyproject.toml":
        keys = ("reprieve", *keys)
    index = 0
    for key in keys:
        setter = re.compile(rf"""^(?:\s*|[^#]*[\[.{{,]\s*)["']?{re.escape(key)}["']?\s*[=.\]]""")
        index = next((i for i in range(index, len(file.lines)) if setter.match(file.lines[i])), index)
    return ReprieveError(message, file.path, index + 1)
