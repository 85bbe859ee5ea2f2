"""The command's entry point, and its one exit for errors."""

import atexit
import gc
import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from reprieve import __version__
from reprieve.cli import output
from reprieve.errors import ReprieveError

# In the order of the help. Each is the function `command`, or `NAME_command`, in the module of its name.
COMMANDS = (
    *("init", "list", "why", "waive", "unwaive", "verify", "sweep", "audit", "reproduce", "evidence", "bisect"),
    *("check", "fmt", "diff", "merge", "effective", "review", "sign-off"),
    *("ingest", "triage", "perf", "metrics", "accept", "stages", "plan", "run", "report", "serve"),
    *("sync", "prune", "inside", "work"),
)
_MODULES = {"list": "listing", "sign-off": "sign_off", "effective": "merge"}


def _show_version(asked: bool) -> None:
    if asked:
        output.say(f"reprieve {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Waive failing tests, prove them healthy, and get them back.

    Exit codes: 0 fine, 1 findings or failures, 2 bad input or usage, 3 inconclusive.
    """


def make_app(arguments: list[str]) -> typer.Typer:
    """Only the command that is asked for is loaded: `check` runs on every commit, and should start fast."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback(context_settings={"help_option_names": ["-h", "--help"]})(_options)
    for name in [word for word in arguments[:1] if word in COMMANDS] or COMMANDS:
        module = import_module(f"reprieve.cli.{_MODULES.get(name, name)}")
        function = getattr(module, f"{name}_command", None) or module.command
        app.command(name, **getattr(module, "SETTINGS", {}))(function)
    return app


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # test ids can hold any character
    words = arguments
    if words is None:
        words = sys.argv[1:]
        # The process is ours alone. It builds large tables with few cycles, which are dear to scan, even at exit.
        gc.set_threshold(200_000, 20, 20)
        atexit.register(gc.freeze)
    try:
        make_app(words)(words, prog_name="reprieve", windows_expand_args=False)
    except ReprieveError as error:
        output.error(str(error))
        sys.exit(output.BAD_INPUT)
