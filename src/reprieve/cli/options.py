"""Options that several commands share."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from reprieve.config import Config, values
from reprieve.config.policies import RunnerSettings
from reprieve.errors import ReprieveError
from reprieve.files import MAX_FILE_BYTES, TextFile
from reprieve.text import excerpt

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
WaivesFile = Annotated[
    Path | None, typer.Option("--waives-file", "-S", metavar="FILE", help="Use this list, not the project's.")
]
Tests = Annotated[
    list[str] | None,
    typer.Argument(metavar="[TEST]...", help="Node ids, classes, files or folders.", show_default=False),
]
MaxRate = Annotated[float | None, typer.Option(help="The failure rate to rule out. Default: 0.05.")]
Confidence = Annotated[float | None, typer.Option(help="How sure to be of that. Default: 0.95.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", min=1, max=1024, help="Jobs at a time.")]
Runner = Annotated[str | None, typer.Option(metavar="local|slurm", help="Where to run. Default: the settings'.")]
Timeout = Annotated[
    str | None, typer.Option(metavar="TIME", help="Limit for each trial of a test, as 90s or 30m. Default: 1h.")
]
Seed = Annotated[int | None, typer.Option(help="Choose hash seeds and orders from this number.")]
PytestArgs = Annotated[str | None, typer.Option(metavar="ARGS", help="More arguments for pytest.")]


class Format(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"


def duration(flag: str, typed: str | None, default: float) -> float:
    try:
        return default if typed is None else values.duration(typed)
    except ValueError as error:
        raise ReprieveError(f"{flag} {error}, not {excerpt(typed or '')}") from None


def for_trials(config: Config, timeout: str | None, pytest_args: str | None) -> Config:
    try:
        arguments = config.pytest_args + values.arguments(pytest_args or "")
    except ValueError as error:
        raise ReprieveError(f"--pytest-args {error}") from None
    return config._replace(trial_seconds=duration("--timeout", timeout, config.trial_seconds), pytest_args=arguments)


def with_runner(config: Config, kind: str | None) -> Config:
    if kind not in (None, "local", "slurm"):
        raise ReprieveError(f"--runner must be local or slurm, not {excerpt(kind or '')}")
    return config._replace(runner=(config.runner or RunnerSettings())._replace(kind=kind)) if kind else config


def platform_name(typed: str, flag: str = "--platform") -> str:
    try:
        return values.platform_name(typed)
    except ValueError as error:
        raise ReprieveError(f"{flag} {error}, not {excerpt(typed)}") from None


def optional_platform(typed: str | None) -> str | None:
    return None if typed is None else platform_name(typed)


def read_text(path: Path) -> TextFile:
    """A file, or standard input for `-`."""
    if str(path) == "-":
        return TextFile(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), Path("<stdin>"))
    return TextFile.read(path)
