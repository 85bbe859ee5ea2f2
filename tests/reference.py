"""`python -m tests.reference` writes docs/reference.md from the command's own parser and the settings' schema."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, get_args, get_origin

import typer.main

from reprieve.cli.main import make_app
from reprieve.config.reader import settings_of
from reprieve.config.settings import Config, Overrides
from reprieve.pipeline.plan.flags import describe_flags

PATH = Path(__file__).parents[1] / "docs/reference.md"
COMMANDS = typer.main.get_command(make_app([])).commands


def flags_of(name):
    """Each as it is typed, with its help."""
    context = typer.Context(COMMANDS[name])
    records = filter(None, (one.get_help_record(context) for one in COMMANDS[name].params))
    found = [(_plain(typed), " ".join(text.split())) for typed, text in records]
    return found + (list(describe_flags()) if name in ("plan", "run") else [])


def _plain(typed):
    """Without the parser's names for types."""
    return re.sub(
        r" <(?:list\[)?(str|path|int|float)\b[^>]*>", lambda kind: f" {kind[1].upper()}" * typed.startswith("-"), typed
    )


def settings_in(table=Config, prefix="", but_not=None):
    """Every key, with its tables before it."""
    for key, (_, hint) in settings_of(table).items():
        if key == but_not:
            continue
        name = prefix + key
        hint, *extras = get_args(hint) if get_origin(hint) is Annotated else (hint,)
        if extras and callable(extras[0]):
            yield name
        elif extras and isinstance(extras[0], tuple):
            yield from (f"{name}.{one}" for one in extras[0])
        elif get_origin(hint) not in (Mapping, tuple):
            yield from settings_in(hint, f"{name}.")
        elif (inner := get_args(hint)[get_origin(hint) is Mapping]) == Overrides:
            yield from settings_in(table, f"{name}.NAME.", but_not=key)
        elif get_origin(inner) is Annotated:
            yield f"{name}.NAME"
        else:
            yield from settings_in(inner, f"{name}.NAME.")


def reference():
    parts = [
        "# Reference of commands and settings",
        "`make docs` writes this page from the code. [Commands](commands.md) has the exit codes.",
    ]
    for name, command in COMMANDS.items():
        rows = ["| `{}` | {} |".format(*(cell.replace("|", "\\|") for cell in pair)) for pair in flags_of(name)]
        parts += [f"## {name}", re.sub(r"\s+", " ", command.help)]
        parts += ["\n".join(["| Argument | Meaning |", "| --- | --- |", *rows])] if rows else []
    tables = {}
    for name in settings_in():
        table, _, key = name.rpartition(".")
        tables.setdefault(f"`[{table}]`" if table else "The top", []).append(f"`{key}`")
    rows = [f"| {table} | {', '.join(keys)} |" for table, keys in tables.items()]
    parts += ["## Settings", "These are all the keys. [Configuration](configuration.md) leads to their meanings."]
    return "\n\n".join([*parts, "\n".join(["| Table | Keys |", "| --- | --- |", *rows])]) + "\n"


if __name__ == "__main__":
    PATH.write_text(reference(), encoding="utf-8")
