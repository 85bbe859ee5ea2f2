"""`python -m tests.reference` writes docs/reference.md from the command's own parser and the settings' schema."""

import re
from pathlib import Path

import typer.main

from reprieve.cli.main import make_app
from reprieve.config.schema import ANY_KEY, SCHEMA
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


def settings_in(schema, prefix=""):
    for key, reader in schema.items():
        name = prefix + ("NAME" if key == ANY_KEY else key)
        yield from settings_in(reader, f"{name}.") if isinstance(reader, dict) else [name]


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
    for name in settings_in(SCHEMA):
        table, _, key = name.rpartition(".")
        tables.setdefault(f"`[{table}]`" if table else "The top", []).append(f"`{key}`")
    rows = [f"| {table} | {', '.join(keys)} |" for table, keys in tables.items()]
    parts += ["## Settings", "These are all the keys. [Configuration](configuration.md) leads to their meanings."]
    return "\n\n".join([*parts, "\n".join(["| Table | Keys |", "| --- | --- |", *rows])]) + "\n"


if __name__ == "__main__":
    PATH.write_text(reference(), encoding="utf-8")
