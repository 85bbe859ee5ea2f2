"""The command's entry point, and its one exit for errors."""

import io
import sys
from importlib import import_module
from typing import Annotated

import typer

from reprieve import __version__
from reprieve.cli import output
from reprieve.errors import ReprieveError

COMMANDS = {
    "init": "init.command",
    "list": "listing.command",
    "why": "why.command",
    "waive": "waive.command",
    "unwaive": "unwaive.command",
    "verify": "verify.command",
    "sweep": "sweep.command",
    "evidence": "evidence.command",
    "bisect": "bisect.command",
    "check": "check.command",
    "fmt": "fmt.command",
    "diff": "diff.command",
    "merge": "merge.merge_command",
    "effective": "merge.effective_command",
    "review": "review.command",
    "sign-off": "sign_off.command",
    "ingest": "ingest.command",
    "triage": "triage.command",
    "perf": "perf.command",
    "metrics": "metrics.command",
    "accept": "accept.command",
    "stages": "stages.command",
    "plan": "plan.command",
    "run": "run.command",
    "report": "report.command",
    "serve": "serve.command",
    "prune": "prune.command",
}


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
        module, _, function = COMMANDS[name].partition(".")
        loaded = import_module(f"reprieve.cli.{module}")
        app.command(name, **getattr(loaded, "SETTINGS", {}))(getattr(loaded, function))
    return app


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # test ids can hold any character
    words = sys.argv[1:] if arguments is None else arguments
    try:
        make_app(words)(words, prog_name="reprieve", windows_expand_args=False)
    except ReprieveError as error:
        output.error(str(error))
        sys.exit(output.BAD_INPUT)
